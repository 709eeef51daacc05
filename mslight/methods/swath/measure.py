"""From a sheet of raw runs to the areas of aligned ions, with each run's images in the cache."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from joblib import cpu_count
from pydantic import PositiveFloat, PositiveInt

from mslight.cohort import Measurements, is_study
from mslight.errors import InputError
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.features.ions import MOST_SUMMED, NO_IONS, Ions, NoIons
from mslight.methods.swath.alignment import warp
from mslight.methods.swath.areas import Areas, find_ions, measure_binned, measure_ions
from mslight.methods.swath.axes import (
    RunAxes,
    check_alike,
    cohort_processing,
    typical_run,
    usual_scheme,
)
from mslight.methods.swath.binned import BinnedPeaks
from mslight.methods.swath.cached import CachedRuns, Encoder
from mslight.methods.swath.findings import run_notes
from mslight.methods.swath.images import check_image_settings
from mslight.methods.swath.mz_range import cohort_mz_range
from mslight.methods.swath.naming import group_table, ion_table, spectra_table
from mslight.methods.swath.views import RunSummary
from mslight.methods.table.measure import (
    ExportSettings,
    TableMeasurements,
    read_export,
    table_fields,
)

MOST_PEAKS, MOST_AREAS = 500_000, 50_000_000  # in a run and in a cohort, which is held in memory
MOST_THREADS = 8  # that sum and measure runs


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    """The frozen network that turns each image into a vector.

    Args:
        encoder: Any timm model; None leaves it out.
        pretrained: False leaves its weights random.
        weights: A state dict in a local file, instead of a download.
        pooling: `grid` averages an early stage over cells, which keeps position. `global` gives
            the last pooled layer, as published.
        grid: Those cells, in time and in m/z.
        stage: That stage.
        pixels: A side of the encoder's input; by default, the size that it was trained at.
    """

    encoder: str | None = "resnet50"
    pretrained: bool = True
    weights: Path | None = None
    pooling: Literal["grid", "global"] = "grid"
    grid: tuple[PositiveInt, PositiveInt] = (4, 16)
    stage: int = 2
    pixels: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class FeatureSettings:
    """How the ions of raw runs are found.

    Args:
        levels: MS1 and every window, or MS1 alone.
        align: Align retention times before peaks are measured.
        ppm: How far an ion's m/z may stray between scans; by default, judged from each run.
        infusion: Whether the runs have no chromatography; by default, judged from them.
        max_peaks: The strongest ions are kept: 500,000 by default, and fewer beyond 100 runs.
        jobs: Runs read at once; by default, one per core, as far as 3 GB of memory allow.
    """

    levels: Literal["all", "ms1"] = "all"
    align: bool = True
    ppm: PositiveFloat | None = None
    infusion: bool | None = None
    max_peaks: PositiveInt | None = None
    jobs: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class SwathSettings(ExportSettings, EncoderSettings, FeatureSettings):
    """How runs become images. A `table` of proteins is scored beside them.

    Args:
        size: Pixels a side, or [times, mz].
        mz_range: Peaks outside it are dropped. By default, where the cohort has its signal.
        reduce: A bin's summed intensity over the scans in its row (`mean`), or the plain sum.
        scale: What the encoder sees: a log scale with its own normalisation, or raw intensities.
        skip: Serve the peaks too, as a batch's `peaks`.
        finetune: If set, serve the encoder's aligned images in place of its vectors.
        exception_peaks: Keep those of Thermo's profiles, which old converters left out.
        keep_images: In the cache, for other encoders; by default, if they come to under 2 GB.
    """

    training_only = (*ExportSettings.training_only, "jobs", "keep_images")

    size: int | tuple[int, int] = 512
    mz_range: tuple[float, float] | None = None
    reduce: Literal["mean", "sum"] = "mean"
    scale: Literal["log", "raw"] = "log"
    skip: bool = False
    finetune: PositiveInt | Literal["all"] | None = None
    exception_peaks: bool = True
    keep_images: bool | None = None

    def __post_init__(self) -> None:
        if self.finetune and self.scale == "raw":
            raise InputError("An encoder cannot be trained on raw intensities. Set data.scale=log.")
        if self.encoder is None and (self.finetune or not self.skip):
            raise InputError("This network reads the images. Name a timm model as model.encoder.")


@dataclass(frozen=True)
class SwathAxes:
    """What all runs are measured against.

    Args:
        runs: The windows, and the axes of the images.
        peaks: The ions, whose groups are the features; or columns of the images.
        encoder: The frozen encoder's weights.
        processing: How the training runs' peaks came to be, which new runs must match.
        precision: Lightning's name for that in which the encoder read the training runs.
    """

    runs: RunAxes
    peaks: Ions | BinnedPeaks
    encoder: dict[str, np.ndarray]
    processing: list[str] = field(default_factory=list)
    precision: str = "32-true"

    @property
    def ions(self) -> Ions:
        if not isinstance(self.peaks, Ions):
            raise InputError(NO_IONS)
        return self.peaks

    @cached_property
    def ion_table(self) -> pd.DataFrame:
        return ion_table(self.ions, self.runs.channels)

    @cached_property
    def spectra(self) -> pd.DataFrame:
        """The ions of each feature, as a library is matched with them."""
        if isinstance(self.peaks, Ions):
            return spectra_table(self.peaks, self.ion_table)
        low, high = self.features["mz_low"], self.features["mz_high"]
        return self.features.assign(mz=(low + high) / 2, tolerance=(high - low) / 2)

    @cached_property
    def features(self) -> pd.DataFrame:
        if isinstance(self.peaks, BinnedPeaks):
            return self.peaks.features(self.runs)
        return group_table(self.peaks, self.ion_table)


@dataclass(frozen=True, kw_only=True)
class Runs(Measurements):
    """`table` holds the area of each group of ions; NaN if it elutes outside a run.

    Args:
        cached: Gives each run's images and vectors.
        summaries: Each run's windows and length.
        areas: The areas of single ions, and what alignment took out.
        typical: The row of the run that is most like the others.
        proteins: The study samples' rows of `data.table`, if there is one.
        encoder: What made the vectors; None for `mslight-prepare`.
        skip, finetuned: What the network takes, as in `SwathSettings`.
    """

    may_hold_label: ClassVar[bool] = False  # A peak that parts the classes was measured.

    cached: CachedRuns
    summaries: list[RunSummary]
    areas: Areas
    typical: int
    proteins: TableMeasurements | None
    encoder: Any
    skip: bool
    finetuned: bool

    @property
    def ions(self) -> Ions:
        return self.axes.ions

    def coarse(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self.cached.views(row, "coarse")["coarse"].ravel() for row in rows])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """(row, channel, width)."""
        if self.encoder is None:
            return np.zeros((len(rows), len(self.axes.runs.channels), 0), np.float32)
        return np.array([self.cached.vectors(row) for row in rows])

    def images(self, rows: np.ndarray) -> np.ndarray:
        """The encoder's input (row, channel, pixels, pixels), aligned in time."""
        pixels, by_row = self.encoder.pixels, self.areas.shifts
        times = by_row.shape[1]
        there = (np.arange(pixels) + 0.5) * times / pixels - 0.5
        shifts = [np.interp(there, range(times), by_row[row]) * pixels / times for row in rows]
        return np.array(list(map(warp, map(self.cached.pixels, rows), shifts)))


def measure_runs(
    sheet: Sheet, settings: SwathSettings, context: Context, encoder: Encoder | None
) -> Runs:
    sheet, saved = context.needed(sheet), context.axes
    proteins = _proteins(sheet, settings) if settings.table and context.purpose == "train" else None
    mz_range = saved.runs.mz_range if saved else _mz_range(sheet, settings)
    shape = check_image_settings(settings.size, mz_range, settings.reduce, settings.levels)
    imaging = {"size": shape, "mz_range": mz_range, "reduce": settings.reduce}
    imaging["exception_peaks"] = settings.exception_peaks
    traced = not saved or isinstance(saved.peaks, Ions)
    cached = CachedRuns(sheet.files(), imaging | {"levels": settings.levels}, traced, settings.ppm)
    cached.read(encoder, settings.keep_images, settings.jobs, bool(settings.finetune))
    summaries = [RunSummary.of(cached.views(row, "summary")) for row in range(len(sheet))]
    scheme = (saved.runs.channels, saved.runs.modes) if saved else usual_scheme(summaries)
    check_alike(cached.files, summaries, scheme, bool(saved), saved.processing if saved else ())
    notes = run_notes(sheet.text("sample"), summaries, saved.runs.time_range if saved else None)
    jobs = settings.jobs or min(cpu_count(), MOST_THREADS)
    known: dict[int, np.ndarray] = {}
    if saved:
        axes, typical = saved, 0
    else:
        axes, typical, known = _fix_axes(sheet, cached, summaries, settings, jobs)
        axes = replace(axes, encoder=encoder.state() if encoder else {})
        notes += [] if known else [f"{NO_IONS} Columns of the images stand in for them."]
    if context.purpose != "predict":
        axes = replace(axes, precision=str(context.precision))
    if isinstance(axes.peaks, Ions):
        areas = measure_ions(cached, summaries, axes.runs, axes.peaks, known, jobs)
    else:
        areas = measure_binned(cached, axes.runs, axes.peaks)
    return Runs(
        sheet=sheet,
        table=areas.features,
        features=axes.features,
        axes=axes,
        notes=[*(proteins.notes if proteins else ()), *notes],
        kind="raw LC-MS runs",
        cached=cached,
        summaries=summaries,
        areas=areas if context.purpose == "prepare" else replace(areas, ions=None),
        typical=typical,
        proteins=proteins,
        encoder=encoder,
        skip=settings.skip,
        finetuned=bool(settings.finetune and encoder),
    )


def _mz_range(sheet: Sheet, settings: SwathSettings) -> list[float]:
    study = sheet.where(is_study(sheet) | ~is_study(sheet).any())
    # If no run can be read, any range will do: they are refused as they are read.
    found = settings.mz_range or cohort_mz_range(study.files(), settings.levels) or (0, 2000)
    return [float(mz) for mz in found]


def _proteins(sheet: Sheet, settings: SwathSettings) -> TableMeasurements:
    """QC and blank runs need not be in the table."""
    study, settings = sheet.where(is_study(sheet)), replace(settings, markers=())
    return TableMeasurements(
        **table_fields(read_export(study, settings, None), study, settings, None)
    )


def _fix_axes(
    sheet: Sheet,
    cached: CachedRuns,
    summaries: list[RunSummary],
    settings: SwathSettings,
    jobs: int,
) -> tuple[SwathAxes, int, dict[int, np.ndarray]]:
    """Also the typical run's row, and by row the areas of the runs that the ions were found in."""
    study = np.flatnonzero(is_study(sheet) | ~is_study(sheet).any())
    # At random, as every second row could belong to one class.
    some = np.sort(np.random.default_rng(0).permutation(study)[:MOST_SUMMED])
    coarse = np.array([cached.views(row, "coarse")["coarse"].ravel() for row in some])
    row = int(some[typical_run(coarse)])
    runs = RunAxes(
        *usual_scheme(summaries),
        time_range=summaries[row].time_range,
        mz_range=cached.settings["mz_range"],
        size=summaries[row].size,
        shape=list(cached.views(row, "profile")["profile"].shape[1:]),
    )
    options = {
        "channels": runs.channels,
        "most": settings.max_peaks or min(MOST_PEAKS, MOST_AREAS // len(sheet)),
        "align": settings.align,
        "infusion": settings.infusion,
        "mz_range": settings.mz_range,
    }
    try:
        ions, areas = find_ions(cached, some, row, options, jobs)
    except NoIons:  # The images may still tell the classes apart.
        return (
            SwathAxes(runs, BinnedPeaks.whole_columns(runs), {}, cohort_processing(summaries)),
            row,
            {},
        )
    known = dict(zip(some.tolist(), areas, strict=True))
    return SwathAxes(runs, ions, {}, cohort_processing(summaries)), row, known
