"""Classify clinical samples from mass-spectrometry and proteomics data."""

from importlib import import_module
from typing import Any

from mslight.errors import InputError as InputError

# Loaded on first use, so that reading a file never pays for importing torch.
_PUBLIC = {
    "read_table": "io.table",
    "rasterize_run": "methods.swath.images",
    "read_spectrum": "io.spectra.reader",
    "read_slide": "methods.imaging.slides",
    "find_cores": "methods.tma.cores",
    "read_gel": "io.gel",
    "find_spots": "methods.gel.spots",
    "align_gel": "methods.gel.alignment",
    "read_annotated_table": "io.table",
    "train": "commands.train",
    "load_model": "study.saved",
}


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'mslight' has no attribute {name!r}")
    return getattr(import_module(f"mslight.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return ["InputError", *_PUBLIC]
