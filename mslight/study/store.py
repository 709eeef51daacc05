"""A saved model's folder: JSON and safetensors, with checksums. No code is run from it."""

import hashlib
import json
import zipfile
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from mslight.errors import InputError
from mslight.io.files import plain, sha256, write_json

# What loading a damaged folder raises.
DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    RuntimeError,
    SafetensorError,
    zipfile.BadZipFile,
)
_OWN = ("mslight.datamodules", "mslight.estimators", "mslight.models")


def write_content(content: dict[str, Any], folder: Path) -> None:
    """`content` holds JSON types, arrays and dataclasses of those, nested at will."""
    arrays: dict[str, np.ndarray] = {}
    text = plain(without_arrays(content, arrays))
    # The library's own `save_file` would make a file that only its owner can read.
    (folder / "preprocessing.safetensors").write_bytes(safetensors.numpy.save(arrays))
    text["files"] = {file.name: sha256(file) for file in sorted(folder.iterdir())}
    write_json(text | {"checksum": _checksum(text)}, folder / "model.json")


def without_arrays(content: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`content` with each array moved to `arrays`, and a reference left in its place."""
    if isinstance(content, np.ndarray):
        arrays[key := str(len(arrays))] = np.array(content, order="C")
        return {"$array": key}
    if is_dataclass(content):
        content = {field.name: getattr(content, field.name) for field in fields(content)}
    if isinstance(content, dict):
        return {key: without_arrays(value, arrays) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [without_arrays(value, arrays) for value in content]
    return content


def with_arrays(text: str, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON `text` of `without_arrays`, with the arrays back in their places."""
    return json.loads(text, object_hook=lambda it: arrays[it["$array"]] if "$array" in it else it)


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def checksum_of(folder: Path) -> str:
    """That which model.json states, which covers the other files; or else of model.json itself."""
    file = folder / "model.json"
    return json.loads(file.read_text(encoding="utf-8")).get("checksum") or sha256(file)


def read_content(folder: Path, newest: int) -> dict[str, Any]:
    text = (folder / "model.json").read_text(encoding="utf-8")
    if (content := json.loads(text))["format"] > newest:
        raise InputError(f"{folder} has format {content['format']}. Upgrade mslight to open it.")
    if content["format"] > 1 or "checksum" in content:
        if content.pop("checksum") != _checksum(content):
            raise ValueError("model.json was changed")
        for name, digest in content["files"].items():
            if sha256(folder / name) != digest:
                raise ValueError(f"{name} was changed")
    return with_arrays(text, safetensors.numpy.load_file(folder / "preprocessing.safetensors"))


@dataclass(frozen=True)
class Registry:
    """Finds mslight's own DataModules, estimators and models, and classes that are `trusted`."""

    trusted: list[str]

    def find(self, name: str) -> Any:
        if name in self.trusted:
            module, _, attribute = name.rpartition(".")
            try:
                return getattr(import_module(module), attribute)
            except ImportError as error:
                message = f"{name} cannot be imported ({error}). Run from its folder."
                raise InputError(message) from None
        for package in map(import_module, _OWN):
            if name in package.__all__:
                return getattr(package, name)
        raise InputError(
            f"The model needs the class {name!r}, which is not part of mslight. "
            "If it is your own code, allow it with trust=[NAME]."
        )
