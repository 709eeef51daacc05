"""What the slides of a study share: a list of peaks, a polarity, and how they are read."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat

from mslight.cache import Cache
from mslight.errors import InputError, counted
from mslight.io.imzml import find_ibd
from mslight.io.mz_list import MAX_PEAKS, read_mz_list
from mslight.io.sheet import Sheet
from mslight.methods.base import Settings
from mslight.methods.imaging.peak_picking import mean_spectrum, pick_peaks
from mslight.methods.imaging.slides import (
    check_normalization,
    half_widths,
    overlap_note,
    read_slide,
)
from mslight.methods.imaging.tissue import tissue_image
from mslight.progress import map_files

VERSION = 3  # of what is cached
SAME_SIZE = 0.05  # the share by which two pixel sizes may differ


@dataclass(frozen=True)
class Peaks:
    """Each peak's `mz` (ascending), its `name`, and whether it comes from the `matrix`.

    Windows that overlap are `parted` midway, or else each has the whole of its width.
    """

    mz: list[float]
    name: list[str]
    matrix: list[bool]
    parted: bool = False

    def frame(self) -> pd.DataFrame:
        """peaks.csv, which serves as `data.peaks`."""
        role = np.where(self.matrix, "matrix", "analyte")
        return pd.DataFrame({"mz": self.mz, "name": self.name, "role": role})

    @property
    def labels(self) -> list[str]:
        return [f"m/z {mz:.4f} {name}".strip() for mz, name in zip(self.mz, self.name, strict=True)]


@dataclass(frozen=True, kw_only=True)
class SlideSettings(Settings):
    """How imzML slides are read.

    Args:
        peaks: A list of m/z values. Without one, peaks are picked.
        n_peaks: How many to pick, at most.
        tolerance: Summed on either side of a peak.
        unit: Of the tolerance: Da or ppm.
        drift: Correct mass drift on the strongest peaks.
        normalize: Divide each pixel by its whole spectrum, or by its matrix peaks.
        check_uuid: Refuse an .ibd that belongs to another slide.
        duplicates: What to do with pixels that were measured twice.
    """

    training_only = (*Settings.training_only, "check_uuid", "duplicates")

    peaks: Path | None = None
    n_peaks: Annotated[int, Field(ge=1, le=MAX_PEAKS)] = 200
    tolerance: PositiveFloat = 0.1
    unit: str = "Da"
    drift: bool = True
    normalize: Literal["tic", "matrix", "none"] | None = "tic"
    check_uuid: bool = True
    duplicates: Literal["refuse", "first", "mean"] = "refuse"

    @property
    def windows(self) -> dict[str, Any]:
        return {"tolerance": self.tolerance, "unit": self.unit, "check_uuid": self.check_uuid}

    def masses(self, features: pd.DataFrame, polarity: str) -> pd.DataFrame:
        """For a library, whose m/z fits if it lies in the window that was summed."""
        tolerance = half_widths(features["mz"].to_numpy(), self.tolerance, self.unit)
        sign = {"positive": "+", "negative": "-"}.get(polarity, "")
        return features.assign(tolerance=tolerance, polarity=sign)

    def reading(self, peaks: Peaks) -> dict[str, Any]:
        """The arguments of `read_slide`."""
        references = peaks.mz if self.drift else ()
        return self.windows | {
            "mz": peaks.mz,
            "duplicates": self.duplicates,
            "references": references,
            "split_overlaps": peaks.parted,
        }

    def describe(self, peaks: Peaks) -> str:
        source = "listed" if self.peaks else "picked without labels on all slides' mean spectrum"
        drift = ", after correcting any mass drift on those peaks" if self.drift else ""
        divisors = {"tic": "its total ion count", "matrix": "its matrix peaks"}
        return (
            f"Spectra were summed within {self.tolerance:g} {self.unit} of {len(peaks.mz)} m/z "
            f"values ({source}){drift}. Each pixel was divided by "
            f"{divisors.get(str(self.normalize), 'nothing')}."
        )


@dataclass
class Scan:
    """What is known of a slide, short of its cube. Positions are pixels from `origin`."""

    path: Path
    tissue: np.ndarray  # (y, x), about 1 on tissue
    measured: np.ndarray
    drift: np.ndarray
    origin: np.ndarray  # x, y
    pixel_size: np.ndarray  # x, y in micrometres; NaN when the file does not say
    polarity: str
    silent: np.ndarray  # (peak,), whether a peak has no signal at all

    @classmethod
    def of(cls, path: Path, slide: dict[str, np.ndarray], **more: Any) -> Self:
        """From what `cached_slide` gives."""
        same = ("tissue", "measured", "drift", "origin", "pixel_size")
        found: dict[str, Any] = {name: slide[name] for name in same}
        found |= {"polarity": str(slide["polarity"]), "silent": ~slide["cube"].any((0, 1))}
        return cls(path, **found | more)


def slide_files(sheet: Sheet) -> np.ndarray:
    """Each row's slide, by its full path."""
    return np.array([file.resolve() for file in sheet.files()])


def slide_names(slides: list[Path]) -> dict[Path, str]:
    """The files' stems, numbered if two are the same."""
    if len({slide.stem.casefold() for slide in slides}) == len(slides):
        return {slide: slide.stem for slide in slides}
    return {slide: f"{slide.stem}_{number}" for number, slide in enumerate(slides, 1)}


def fix_peaks(slides: list[Path], settings: SlideSettings, notes: list[str]) -> Peaks:
    half_widths(np.ones(1), settings.tolerance, settings.unit)
    if settings.peaks is not None:
        peaks = Peaks(**read_mz_list(settings.peaks).to_dict("list"), parted=True)
        check_normalization(settings.normalize, np.array(peaks.matrix))
        if note := overlap_note(peaks.mz, settings.tolerance, settings.unit):
            notes.append(note)
        return peaks
    check_normalization(settings.normalize, np.zeros(0, bool))
    spectra = map_files(partial(_cached_mean_spectrum, **settings.windows), slides, "Averaging")
    mz = pick_peaks(spectra, settings.tolerance, settings.unit, settings.n_peaks).tolist()
    notes.append(f"No data.peaks was given: {len(mz)} peaks were picked.")
    return Peaks(mz, [""] * len(mz), [False] * len(mz), parted=True)


def _cached_mean_spectrum(path: Path, **settings: Any) -> dict[str, np.ndarray]:
    files, key = [path, find_ibd(path)], settings | {"version": VERSION}
    return Cache().arrays("spectra", files, key, lambda: mean_spectrum(path, **settings))


def cached_slide(path: Path, settings: dict[str, Any]) -> dict[str, np.ndarray]:
    """The fields of `read_slide`, not normalised, and `tissue`."""

    def read() -> dict[str, np.ndarray]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # said once, as a note
            slide = read_slide(path, normalize=None, **settings)
        if not slide.cube.any():
            raise InputError(
                f"{path} has no signal at any of the peaks (m/z {slide.mz.min():g} to "
                f"{slide.mz.max():g}). Check the peak list, data.tolerance and data.unit."
            )
        arrays = {name: np.asarray(value) for name, value in vars(slide).items()}
        return arrays | {"tissue": tissue_image(slide.cube, slide.measured)}

    return Cache().arrays("slides", [path, find_ibd(path)], settings | {"version": VERSION}, read)


def compare_slides(
    slides: Sequence[Scan],
    names: dict[Path, str],
    peaks: Peaks,
    settings: SlideSettings,
    saved: Any,
    notes: list[str],
) -> str:
    """The study's one polarity."""
    polarity = saved.polarity if saved else ""
    for slide in slides:
        polarity = polarity or slide.polarity
        if slide.polarity not in ("", polarity):
            raise InputError(
                f"{slide.path} was measured in {slide.polarity} mode, and the study in "
                f"{polarity} mode. Use slides of one polarity."
            )
        silent = np.array(peaks.mz)[slide.silent]
        notes += counted(f"Peaks with no signal on {names[slide.path]}", silent)
    if settings.drift:
        drifts = {names[slide.path]: slide.drift[np.isfinite(slide.drift)] for slide in slides}
        sizes = [f"{name} {_span(drift)} ppm" for name, drift in drifts.items() if drift.any()]
        failed = [name for name, found in drifts.items() if not len(found)]
        notes += counted("Slides corrected for mass drift", sizes)
        notes += counted("Slides on which too few peaks agree to correct mass drift", failed)
    return polarity


def coarsest_pixel(slides: Sequence[Scan]) -> list[float] | None:
    """x and y in micrometres; None if no file says."""
    known = [slide.pixel_size.tolist() for slide in slides if np.isfinite(slide.pixel_size).all()]
    return max(known, key=lambda size: size[0] * size[1], default=None)


def binnings(
    slides: Sequence[Scan], names: dict[Path, str], size: list[float] | None, notes: list[str]
) -> dict[Path, int]:
    """How many pixels a side make one of `size`, for each slide that says how large its own are."""
    found: dict[Path, int] = {}
    if size is None:
        return found
    for slide in slides:
        if not np.isfinite(ratio := size / slide.pixel_size).all():
            continue
        found[slide.path] = max(1, round(ratio[0]))
        if (np.abs(ratio / found[slide.path] - 1) > SAME_SIZE).any():
            raise InputError(
                f"{slide.path} has pixels of {_micrometres(slide.pixel_size)}, and the study of "
                f"{_micrometres(size)}. Measure at that pixel size, or at a whole fraction of it."
            )
    finer = [f"{names[path]} {count} x {count}" for path, count in found.items() if count > 1]
    unknown = [names[slide.path] for slide in slides if slide.path not in found]
    notes += counted(f"Slides whose pixels were averaged to {_micrometres(size)}", finer)
    notes += counted("Slides that do not state their pixel size", unknown)
    return found


def _micrometres(size: Sequence[float] | np.ndarray) -> str:
    return f"{size[0]:g} x {size[1]:g} µm"


def _span(drift: np.ndarray) -> str:
    return " to ".join(dict.fromkeys(f"{end:+.0f}" for end in (drift.min(), drift.max())))
