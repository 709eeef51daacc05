"""The config keys that name a user's files. Imports nothing slow."""

from pathlib import Path
from typing import Any

FILE_KEYS = ("samples", "table", "peaks", "map", "weights", "library")
PRIVATE_KEYS = (*FILE_KEYS, "reference", "spectra")  # kept out of saved models and dashboards


def inputs(config: dict[str, Any]) -> dict[str, Any]:
    """By key: each a path, or a `Frame` in memory."""
    found: dict[str, Any] = {}
    for group in (group for group in ("data", "model") if isinstance(config.get(group), dict)):
        for key, value in config[group].items():
            if key == "table" and isinstance(value, list):
                found |= {f"data.table[{n}]": each for n, each in enumerate(value)}
            elif key in FILE_KEYS and not isinstance(value, list):
                found[f"{group}.{key}"] = value
    return {key: value for key, value in found.items() if value is not None}


def input_paths(config: dict[str, Any]) -> dict[str, Path]:
    """Those that are files."""
    found = inputs(config).items()
    return {key: Path(str(value)) for key, value in found if not hasattr(value, "digest")}


def without_private(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in PRIVATE_KEYS}
