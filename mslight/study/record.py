"""config.yaml: what a run was asked to do, on which files, with which libraries."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import yaml

from mslight.cache import file_digest
from mslight.errors import InputError
from mslight.io.files import plain, write_text
from mslight.io.memory import Frame, InMemorySpectra

_LIBRARIES = ("mslight", "torch", "pytorch-lightning", "timm", "scikit-learn", "numpy", "pandas")
_NO_SETTING = ("resume", "report", "output", "logger", "versions", "checksums")


def _recorded(content: Any) -> Any:
    """As JSON types. Data in memory is stood for by its checksum."""
    if isinstance(content, Frame):
        return f"{content}, sha256 {content.digest()}"
    if isinstance(content, InMemorySpectra):
        return f"in memory, checksum {joblib.hash(dict(content))}"
    if isinstance(content, dict):
        return {str(key): _recorded(value) for key, value in content.items()}
    return [*map(_recorded, content)] if isinstance(content, list) else plain(content)


def settings(config: dict[str, Any]) -> dict[str, Any]:
    """The part of a config that decides the results."""
    return _recorded({key: value for key, value in config.items() if key not in _NO_SETTING})


def fingerprint(config: dict[str, Any], checksums: dict[str, str]) -> str:
    content = json.dumps([settings(config), checksums, version("mslight")], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()


def write_record(config: dict[str, Any], checksums: dict[str, str], folder: Path) -> None:
    versions = {name: version(name) for name in _LIBRARIES}
    record = _recorded({**config, "versions": versions, "checksums": checksums})
    text = yaml.safe_dump(record, sort_keys=False, allow_unicode=True)
    write_text(f"# Simulated data.\n{text}" if config["demo"] else text, folder / "config.yaml")


def read_record(output: Path) -> dict[str, Any]:
    file = output / "config.yaml"
    record = yaml.safe_load(file.read_text(encoding="utf-8")) if file.exists() else None
    if not isinstance(record, dict) or "checksums" not in record:
        raise InputError(f"{output} holds results that are not a training run's. Choose another.")
    return record


def check_same_run(config: dict[str, Any], output: Path) -> None:
    """Refuse to pass off a finished run as the answer to another question."""
    record = read_record(output)
    files = {Path(name): digest for name, digest in record["checksums"].items()}
    same_files = all(f.exists() and file_digest(f) == digest for f, digest in files.items())
    if not same_files or settings(record) != settings(config):
        other = "settings" if same_files else "input files"
        raise InputError(
            f"{output} holds a finished run with other {other}. Choose another output."
        )
