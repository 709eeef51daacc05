"""From a sheet of spectra to their bins and the heights of their common peaks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import InstanceOf, PositiveFloat, PositiveInt

from mslight.cohort import Measurements, is_study
from mslight.errors import InputError, listing
from mslight.io.memory import as_text
from mslight.io.sheet import Sheet
from mslight.io.spectra.reader import Spectrum, read_spot, spectrum_files
from mslight.io.spot import Spot
from mslight.methods.base import Context, Settings
from mslight.methods.spectra.grid import FEWEST_BINS, MOST_CELLS, Grid
from mslight.methods.spectra.peaks import common_peaks, peak_heights
from mslight.methods.spectra.quality import quality_notes, quality_table
from mslight.methods.spectra.treatment import Treatment
from mslight.methods.warping import ReferencePeaks
from mslight.progress import map_files

SURVEYED = 50  # spectra from which the grid and the reference peaks are judged
FOR_WORKERS = 500  # spectra, below which starting other processes takes longer than it saves


@dataclass(frozen=True, kw_only=True)
class SpectraSettings(Settings):
    """How spectra are treated. null turns a step off.

    Args:
        spectra: In place of the sheet's files: by sample, a `Spectrum` or (m/z, intensity).
        mz_range: By default, what all the spectra cover.
        variance: Evens out the noise of strong and weak signals.
        smoothing: The Savitzky-Golay window, in widths of a usual peak.
        baseline: How far SNIP reaches to each side, in the same widths. Wider humps are removed.
        normalize: Divide by the total ion current.
        warp: The largest drift that warping to the reference peaks corrects, as a share of m/z.
        bins: By default two across a usual peak, and at most 6,000.
        snr: Peaks are picked from this signal-to-noise ratio.
        max_peaks: The most frequent are kept.
        shift: Training shifts each spectrum at random by about so many widths of a peak.
        jobs: Spectra read at once; by default, one per core in a large cohort.
    """

    training_only = (*Settings.training_only, "shift", "jobs")

    spectra: InstanceOf[Mapping] | None = None
    mz_range: tuple[float, float] | None = None
    variance: Literal["sqrt", "log"] | None = "sqrt"
    smoothing: PositiveFloat | None = 1.0
    baseline: PositiveFloat | None = 8.0
    normalize: bool = True
    warp: PositiveFloat | None = 0.002
    bins: PositiveInt | None = None
    snr: PositiveFloat = 3.0
    max_peaks: PositiveInt = 1000
    shift: PositiveFloat | None = 0.15
    jobs: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.bins and not FEWEST_BINS <= self.bins <= MOST_CELLS:
            raise InputError(f"data.bins is a number from {FEWEST_BINS} to {MOST_CELLS:,}.")


@dataclass(frozen=True)
class SpectraAxes:
    """What all spectra are measured on.

    Args:
        treatment: The grid, the steps and the reference peaks.
        peaks: The m/z of the cohort's peaks, ascending.
    """

    treatment: Treatment
    peaks: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Spectra(Measurements):
    """`table` holds the heights of the peaks.

    Args:
        bins: (row, bin) float32.
        quality: A row for each spectrum, as in spectra.csv.
        spots: Where each was read from.
    """

    may_hold_label: ClassVar[bool] = False  # A peak that parts the classes was measured.

    bins: np.ndarray
    quality: pd.DataFrame
    spots: list[Spot]

    def files(self) -> list[Path]:
        spots = [spot for spot in self.spots if spot.points is None]
        return list(dict.fromkeys(file for spot in spots for file in spectrum_files(spot)))


def measure_spectra(sheet: Sheet, settings: SpectraSettings, context: Context) -> Spectra:
    sheet, axes = context.needed(sheet), context.axes
    files = sheet.spots() if settings.spectra is None else _in_memory(sheet, settings.spectra)
    study = np.flatnonzero(is_study(sheet) | ~is_study(sheet).any())
    treatment = axes.treatment if axes else _survey([files[row] for row in study], settings)
    jobs = settings.jobs or (1 if len(files) < FOR_WORKERS else None)
    treated = map_files(treatment, files, "Reading spectra", jobs)
    if not axes:
        lists = [treated[row].peaks for row in study]
        axes = SpectraAxes(treatment, common_peaks(lists, treatment.grid, settings.max_peaks))
    bins = np.array([each.bins for each in treated])
    heights = peak_heights(bins, axes.peaks, treatment.grid)
    quality = quality_table(treated, heights)
    quality["outlying"] &= (
        context.purpose != "predict"
    )  # New samples are held to the training ones.
    return Spectra(
        sheet=sheet,
        table=heights,
        features=_features(axes.peaks),
        axes=axes,
        notes=quality_notes(sheet.text("sample")[study], quality.iloc[study]),
        kind="single spectra",
        bins=bins,
        quality=quality,
        spots=files,
    )


def _in_memory(sheet: Sheet, spectra: Mapping) -> list[Spot]:
    by_id = dict(zip(as_text(pd.Index(spectra)), spectra.values(), strict=True))
    if lost := [sample for sample in sheet.text("sample") if sample not in by_id]:
        raise InputError(f"spectra has no entry for {listing(lost)}. Its keys are the sheet's ids.")
    return [Spot(Path(sample), points=by_id[sample]) for sample in sheet.text("sample")]


def _survey(files: Sequence[Spot], settings: SpectraSettings) -> Treatment:
    """The grid and the reference peaks, from an even share of the files in the order of names."""
    some = sorted(files, key=lambda spot: (spot.path, spot.name, spot.sample))
    some = some[:: 1 + (len(files) - 1) // SURVEYED]
    spectra = [spectrum for spectrum in map(_readable, some) if spectrum]
    if not spectra:
        map_files(read_spot, some, "Reading spectra", jobs=1)  # says why
    grid = Grid.fit(spectra, settings.mz_range, settings.bins)
    treatment = Treatment(
        grid, settings.variance, settings.smoothing, settings.baseline, settings.normalize,
        settings.snr,
    )  # fmt: skip
    usable = [each for each in spectra if treatment.fault(each) is None]
    if not settings.warp or not usable:
        return treatment
    marks = [treatment.treat(each).landmarks for each in usable]
    return replace(treatment, reference=ReferencePeaks.fit(marks, settings.warp))


def _readable(spot: Spot) -> Spectrum | None:
    """A bad file is named later, with all the others."""
    try:
        return read_spot(spot)
    except InputError:
        return None


def _features(peaks: np.ndarray) -> pd.DataFrame:
    """Named with as few decimals as tell all peaks apart."""
    decimals = next(d for d in range(1, 16) if len({f"{mz:.{d}f}" for mz in peaks}) == len(peaks))
    names = [f"m/z {mz:.{decimals}f}" for mz in peaks]
    return pd.DataFrame({"feature": names, "mz": peaks.round(max(decimals, 3))})
