"""What the slides of a study share: a list of peaks, a polarity, and how they are read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from mslight.cache import Cache
from mslight.errors import InputError, counted
from mslight.io.imzml import find_ibd
from mslight.io.mz_list import MAX_PEAKS, read_mz_list
from mslight.methods.base import Settings
from mslight.methods.imaging.peak_picking import mean_spectrum, pick_peaks
from mslight.methods.imaging.slides import check_normalization, half_widths, read_slide
from mslight.methods.imaging.tissue import tissue_image
from mslight.progress import map_files

VERSION = 1  # of what is cached


@dataclass(frozen=True)
class Peaks:
    """Each peak's `mz` (ascending), its `name`, and whether it comes from the `matrix`."""

    mz: list[float]
    name: list[str]
    matrix: list[bool]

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

    def reading(self, peaks: Peaks) -> dict[str, Any]:
        """The arguments of `read_slide`."""
        references = peaks.mz if self.drift else ()
        return self.windows | {
            "mz": peaks.mz,
            "duplicates": self.duplicates,
            "references": references,
        }


def fix_peaks(slides: list[Path], settings: SlideSettings, notes: list[str]) -> Peaks:
    half_widths(np.ones(1), settings.tolerance, settings.unit)
    if settings.peaks is not None:
        peaks = Peaks(**read_mz_list(settings.peaks).to_dict("list"))
        check_normalization(settings.normalize, np.array(peaks.matrix))
        return peaks
    check_normalization(settings.normalize, np.zeros(0, bool))
    spectra = map_files(partial(_cached_mean_spectrum, **settings.windows), slides, "Averaging")
    mz = pick_peaks(spectra, settings.tolerance, settings.unit, settings.n_peaks).tolist()
    notes.append(f"No data.peaks was given: {len(mz)} peaks were picked.")
    return Peaks(mz, [""] * len(mz), [False] * len(mz))


def _cached_mean_spectrum(path: Path, **settings: Any) -> dict[str, np.ndarray]:
    files, key = [path, find_ibd(path)], settings | {"version": VERSION}
    return Cache().arrays("spectra", files, key, lambda: mean_spectrum(path, **settings))


def cached_slide(path: Path, settings: dict[str, Any]) -> dict[str, np.ndarray]:
    """The fields of `read_slide`, not normalised, and `tissue`."""

    def read() -> dict[str, np.ndarray]:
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
    slides: Sequence[Any],
    names: dict[Path, str],
    peaks: Peaks,
    settings: SlideSettings,
    saved: Any,
    notes: list[str],
) -> str:
    """The study's one polarity. Each slide has a `path`, `polarity`, `silent` and `drift`."""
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
        sizes = [f"{n} {d.min():+.0f} to {d.max():+.0f} ppm" for n, d in drifts.items() if len(d)]
        failed = [name for name, found in drifts.items() if not len(found)]
        notes += counted("Slides corrected for mass drift", sizes)
        notes += counted("Slides on which too few peaks agree to correct mass drift", failed)
    return polarity
