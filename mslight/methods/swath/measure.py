"""From a sheet of raw runs to aligned peak areas, with each run's images in the cache."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

from mslight.cache import Arrays
from mslight.cohort import Measurements, is_study
from mslight.errors import InputError
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.swath.alignment import warp
from mslight.methods.swath.axes import (
    RunAxes,
    check_alike,
    cohort_processing,
    typical_run,
    usual_scheme,
)
from mslight.methods.swath.cached import PROFILE, CachedRuns, Encoder
from mslight.methods.swath.findings import run_notes
from mslight.methods.swath.images import check_image_settings
from mslight.methods.swath.mz_range import cohort_mz_range
from mslight.methods.swath.views import RunSummary
from mslight.methods.table.measure import (
    ExportSettings,
    TableMeasurements,
    read_export,
    table_fields,
)

MOST_FOR_TYPICAL = 200  # runs among which the typical one is sought
MOST_PEAKS, MOST_AREAS = 100_000, 50_000_000  # in a run and in a cohort, which is held in memory


@dataclass(frozen=True, kw_only=True)
class EncoderSettings:
    """The frozen network that turns each image into a vector.

    Args:
        encoder: Any timm model.
        pretrained: False leaves its weights random.
        weights: A state dict in a local file, instead of a download.
        pooling: `grid` averages an early stage over cells, which keeps position. `global` gives
            the last pooled layer, as published.
        grid: Those cells, in time and in m/z.
        stage: That stage.
        pixels: A side of the encoder's input; by default, the size that it was trained at.
    """

    encoder: str = "resnet50"
    pretrained: bool = True
    weights: Path | None = None
    pooling: Literal["grid", "global"] = "grid"
    grid: tuple[PositiveInt, PositiveInt] = (4, 16)
    stage: int = 2
    pixels: PositiveInt | None = None


@dataclass(frozen=True, kw_only=True)
class SwathSettings(ExportSettings, EncoderSettings):
    """How runs become images and peaks. A `table` of proteins is scored beside them.

    Args:
        size: Pixels a side, or [times, mz].
        mz_range: Peaks outside it are dropped. By default, where the cohort has its signal.
        reduce: A bin's summed intensity over the scans in its row (`mean`), or the plain sum.
        levels: MS1 and every window, or MS1 alone.
        scale: What the encoder sees: a log scale with its own normalisation, or raw intensities.
        align: Align retention times before peaks are measured.
        max_peaks: The strongest are kept: 100,000 by default, and fewer beyond 500 runs.
        skip: Serve the peaks too, before the vectors, in one flat input.
        finetune: If set, serve the encoder's aligned images in place of its vectors.
        keep_images: In the cache, for other encoders; by default, if they come to under 2 GB.
        jobs: Runs read at once; by default, one per core.
    """

    training_only = (*ExportSettings.training_only, "jobs", "keep_images")

    size: int | tuple[int, int] = 512
    mz_range: tuple[float, float] | None = None
    reduce: Literal["mean", "sum"] = "mean"
    levels: Literal["all", "ms1"] = "all"
    scale: Literal["log", "raw"] = "log"
    align: bool = True
    max_peaks: PositiveInt | None = None
    skip: bool = False
    finetune: PositiveInt | Literal["all"] | None = None
    keep_images: bool | None = None
    jobs: PositiveInt | None = None

    def __post_init__(self) -> None:
        if self.finetune and self.scale == "raw":
            raise InputError("An encoder cannot be trained on raw intensities. Set data.scale=log.")


@dataclass(frozen=True)
class SwathAxes:
    """What all runs are measured against.

    Args:
        runs: The windows, the time axis and the peaks.
        reference: The mean run's profile, if runs are aligned to it.
        encoder: The frozen encoder's weights.
        processing: How the training runs' peaks came to be, which new runs must match.
    """

    runs: RunAxes
    reference: dict[str, np.ndarray] | None
    encoder: dict[str, np.ndarray]
    processing: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Runs(Measurements):
    """`table` holds the peak areas.

    Args:
        cached: Gives each run's images and vectors.
        summaries: Each run's windows and length.
        shifts: (row, time) what alignment took out.
        typical: The row of the run whose times are used.
        proteins: The study samples' rows of `data.table`, if there is one.
        encoder: What made the vectors; None for `mslight-prepare`.
        skip, finetuned: What the network takes, as in `SwathSettings`.
    """

    may_hold_label: ClassVar[bool] = False  # A peak that parts the classes was measured.

    cached: CachedRuns
    summaries: list[RunSummary]
    shifts: np.ndarray
    typical: int
    proteins: TableMeasurements | None
    encoder: Any
    skip: bool
    finetuned: bool

    def coarse(self, rows: np.ndarray) -> np.ndarray:
        return np.array([self.cached.views(row, "coarse")["coarse"].ravel() for row in rows])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """(row, channel, width)."""
        if self.encoder is None:
            return np.zeros((len(rows), len(self.axes.runs.channels), 0), np.float32)
        return np.array([self.cached.vectors(row) for row in rows])

    def images(self, rows: np.ndarray) -> np.ndarray:
        """The encoder's input (row, channel, pixels, pixels), aligned in time."""
        pixels, times = self.encoder.pixels, self.shifts.shape[1]
        there = (np.arange(pixels) + 0.5) * times / pixels - 0.5
        shifts = [np.interp(there, range(times), self.shifts[row]) * pixels / times for row in rows]
        return np.array(list(map(warp, map(self.cached.pixels, rows), shifts)))


def measure_runs(
    sheet: Sheet, settings: SwathSettings, context: Context, encoder: Encoder | None
) -> Runs:
    sheet, saved = context.needed(sheet), context.axes
    proteins = _proteins(sheet, settings) if settings.table and context.purpose == "train" else None
    mz_range = saved.runs.mz_range if saved else _mz_range(sheet, settings)
    shape = check_image_settings(settings.size, mz_range, settings.reduce, settings.levels)
    imaging = {"size": shape, "mz_range": mz_range, "reduce": settings.reduce}
    cached = CachedRuns(sheet.files(), imaging | {"levels": settings.levels})
    cached.read(encoder, settings.keep_images, settings.jobs, bool(settings.finetune))
    summaries = [RunSummary.of(cached.views(row, "summary")) for row in range(len(sheet))]
    scheme = (saved.runs.channels, saved.runs.modes) if saved else usual_scheme(summaries)
    check_alike(cached.files, summaries, scheme, bool(saved), saved.processing if saved else ())
    notes = run_notes(sheet.text("sample"), summaries, saved.runs.time_range if saved else None)
    if saved:
        axes, typical, found = saved, 0, cached.measure_peaks(saved.reference, saved.runs.peaks)
    else:
        axes, typical, found = _fix_axes(sheet, cached, summaries, settings)
        axes = replace(axes, encoder=encoder.state() if encoder else {})
    return Runs(
        sheet=sheet,
        table=found["areas"],
        features=axes.runs.features,
        axes=axes,
        notes=[*(proteins.notes if proteins else ()), *notes],
        kind="raw LC-MS runs",
        cached=cached,
        summaries=summaries,
        shifts=found["shifts"],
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
    sheet: Sheet, cached: CachedRuns, summaries: list[RunSummary], settings: SwathSettings
) -> tuple[SwathAxes, int, Arrays]:
    study = np.flatnonzero(is_study(sheet) | ~is_study(sheet).any())
    some = study[:: 1 + len(study) // MOST_FOR_TYPICAL]
    row = int(
        some[typical_run(np.array([cached.views(r, "coarse")["coarse"].ravel() for r in some]))]
    )
    most = settings.max_peaks or min(MOST_PEAKS, MOST_AREAS // len(sheet))
    found = cached.fix_peaks(row if settings.align else None, study, most)
    runs = RunAxes(
        *usual_scheme(summaries),
        time_range=summaries[row].time_range,
        mz_range=cached.settings["mz_range"],
        size=summaries[row].size,
        shape=list(found["profile"].shape[1:]),
        peaks=found["peaks"],
    )
    reference = {name: np.asarray(found[name]) for name in PROFILE} if settings.align else None
    return SwathAxes(runs, reference, {}, cohort_processing(summaries)), row, found
