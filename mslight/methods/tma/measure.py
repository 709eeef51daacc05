"""From imzML slides and their sheet or map to the cores of a cohort."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from mslight.cache import Cache
from mslight.cohort import Measurements, is_study
from mslight.errors import InputError, counted, listing
from mslight.io.files import write_csv
from mslight.io.imzml import find_ibd
from mslight.io.sheet import Sheet
from mslight.io.tma_map import cores_from_map, map_cells
from mslight.methods.base import Context
from mslight.methods.imaging.study import VERSION as SLIDE_VERSION
from mslight.methods.imaging.study import (
    Peaks,
    SlideSettings,
    binnings,
    coarsest_pixel,
    compare_slides,
    fix_peaks,
    slide_names,
)
from mslight.methods.tma import core_sheet
from mslight.methods.tma import pictures as draw
from mslight.methods.tma.core_summary import MEASURES, summarize_core
from mslight.methods.tma.cores import MIN_DIAMETER
from mslight.methods.tma.map_fit import ORIENTATIONS, MapMismatch, is_symmetric
from mslight.methods.tma.survey import (
    MAX_DIAMETER,
    Survey,
    check_places,
    cut_cores,
    match_sheet,
    survey_slide,
)
from mslight.progress import map_files, track

VERSION = 2  # of the cached cores


@dataclass(frozen=True, kw_only=True)
class TMASettings(SlideSettings):
    """How cores are found and described.

    Args:
        map: A grid of patient ids. `samples` then has a row per patient and slide.
        orientation: How the map must be turned or flipped to look like the slide's picture.
        diameter: Of a core, in pixels; by default, estimated.
        detector: `window` is the published one.
        log: Take logs of the intensities.
        spatial: Describe each peak by its patchiness and rim, besides its level.
        inputs: What the network sees. `measured` is as published: no log, no standardising.
    """

    map: Path | None = None
    orientation: str = "as_drawn"
    diameter: Annotated[float, Field(ge=MIN_DIAMETER)] | None = None
    detector: Literal["disc", "window"] = "disc"
    log: bool = True
    spatial: bool = True
    inputs: Literal["standardised", "measured"] = "standardised"

    def __post_init__(self) -> None:
        if self.orientation not in ORIENTATIONS:
            raise InputError(f"data.orientation is one of {listing(ORIENTATIONS)}.")


@dataclass(frozen=True)
class TMAAxes:
    """What all slides share: the `peaks` and the `polarity`; and, once pixels are binned, a core's
    `diameter` in pixels and the `pixel_size` in micrometres, if the files state it."""

    peaks: Peaks
    polarity: str
    diameter: float
    pixel_size: list[float] | None = None


@dataclass(frozen=True, kw_only=True)
class Cores(Measurements):
    """A row per core. `table` has each peak's level, and then its patchiness and rim.

    Args:
        surveys: What is known of each slide.
        names: The slides' names.
        lost: The sheet's rows whose core was not found.
        places: Where each row's cube lies in the cache: a file, and a position in it.
    """

    surveys: list[Survey]
    names: dict[Path, str]
    lost: pd.DataFrame
    places: list[tuple[Path, int]]

    def core(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The cube (peak, y, x), and the mask (y, x) of the core's own tissue."""
        return _read_core(*self.places[row])

    def files(self) -> list[Path]:
        return [file for survey in self.surveys for file in (survey.path, find_ibd(survey.path))]


@lru_cache(64)
def _mapped(path: Path) -> np.ndarray:
    """Opening a file takes longer than reading a core, and a cache entry never changes."""
    return np.load(path, mmap_mode="r")


def _read_core(path: Path, position: int) -> tuple[np.ndarray, np.ndarray]:
    layers = np.array(_mapped(path)[position])
    return layers[:-1], layers[-1] > 0


def measure_cores(sheet: Sheet, settings: TMASettings, context: Context) -> Cores:
    sheet, notes = _from_map(sheet, settings.map) if settings.map else (sheet, [])
    slides, saved = core_sheet.split_by_slide(sheet), context.axes
    for path, rows in slides.items():
        find_ibd(path)
        if context.purpose == "train" or not core_sheet.names_whole_slide(rows):
            check_places(rows)
    names = slide_names(list(slides))
    peaks = saved.peaks if saved else fix_peaks(list(slides), settings, notes)
    options: dict[str, Any] = {"diameter": settings.diameter, "detector": settings.detector}
    survey = partial(survey_slide, settings=settings.reading(peaks), **options)
    surveys = map_files(survey, list(slides), "Reading slides")
    polarity = compare_slides(surveys, names, peaks, settings, saved, notes)
    axes = saved or _axes(surveys, names, peaks, polarity)
    _set_binning(surveys, names, axes, notes)
    _match(surveys, slides, names, settings, context.output)
    if settings.map:
        symmetric = [names[path] for path, rows in slides.items() if is_symmetric(map_cells(rows))]
        lead = "The map's outline looks the same turned or mirrored, so compare it with the slides"
        notes += counted(lead, symmetric)
    return _cut(sheet, surveys, names, axes, settings, notes)


def _from_map(patients: Sheet, drawn: Path) -> tuple[Sheet, list[str]]:
    sheet = cores_from_map(drawn, patients)
    undrawn = is_study(patients) & ~patients.frame.index.isin(sheet.frame.index[is_study(sheet)])
    controls = np.unique(sheet.text("patient")[~is_study(sheet)])
    lead = "Rows of the sheet whose patient is not in the map, left out"
    notes = counted(lead, patients.frame.index[undrawn])
    return sheet, notes + counted("Ids in the map but not in the sheet, left out", controls)


def _axes(surveys: list[Survey], names: dict[Path, str], peaks: Peaks, polarity: str) -> TMAAxes:
    size = coarsest_pixel(surveys)
    finer = binnings(surveys, names, size, [])
    typical = float(np.median([survey.diameter / finer.get(survey.path, 1) for survey in surveys]))
    binning = float(np.ceil(typical / MAX_DIAMETER))
    return TMAAxes(peaks, polarity, typical / binning, size and [side * binning for side in size])


def _set_binning(
    surveys: list[Survey], names: dict[Path, str], axes: TMAAxes, notes: list[str]
) -> None:
    """By the size of a slide's pixels or, if that is not known, of its cores."""
    stated, diameter = binnings(surveys, names, axes.pixel_size, notes), axes.diameter
    for survey in surveys:
        survey.binning = stated.get(survey.path, max(1, round(survey.diameter / diameter)))
    other = [
        f"{names[survey.path]} {survey.diameter:.0f}"
        for survey in surveys
        if not 0.7 < survey.diameter / survey.binning / diameter < 1.4
    ]
    notes += counted(f"Slides whose cores are not about {diameter:.0f} pixels wide", other)


def _match(
    surveys: list[Survey],
    slides: dict[Path, Sheet],
    names: dict[Path, str],
    settings: TMASettings,
    output: Path | None,
) -> None:
    faults = []
    for survey in surveys:
        rows = slides[survey.path]
        if core_sheet.names_whole_slide(rows):
            rows = core_sheet.list_all_cores(survey, rows)
        try:
            match_sheet(survey, rows, settings.orientation)
        except MapMismatch as cause:
            faults.append(f"{survey.path}: {cause}.")
            if output:
                faults[-1] += _show_mismatch(survey, rows, names[survey.path], settings, output)
    if faults:
        raise InputError(
            f"The cores of {settings.map or settings.samples} cannot be placed with certainty.\n"
            + "\n".join(faults)
            + "\nList every core (controls too, without a label), delete a row or column that"
            " is lost from the slide's edge, leave a blank line in the map for each gap, and "
            "check data.orientation and data.diameter. Or give each core's x and y."
        )


def _show_mismatch(
    survey: Survey, rows: Sheet, name: str, settings: TMASettings, output: Path
) -> str:
    # The user may have begun to fill in an earlier one.
    stems = (f"mismatch_{name}.{n}" if n > 1 else f"mismatch_{name}" for n in count(1))
    taken = {file.stem for file in output.glob("mismatch_*")}
    free = next(stem for stem in stems if stem not in taken)
    picture = replace(draw.mismatch(survey, rows, name, settings.orientation), name=free)
    found = core_sheet.list_all_cores(survey, rows).frame.assign(patient="", label="")
    write_csv(found, output / f"{free}.csv")
    return f" See {picture.save(output)}; the cores found are in {free}.csv."


def _cached_cores(survey: Survey, axes: TMAAxes, settings: TMASettings) -> Path:
    """(row of the slide's sheet, peak + 1, y, x). The last layer is the mask, empty if lost."""
    reading, matrix = settings.reading(axes.peaks), np.array(axes.peaks.matrix)

    def compute() -> np.ndarray:
        assert survey.sheet is not None
        size = round(1.4 * axes.diameter)
        layers = np.zeros((len(survey.sheet), len(matrix) + 1, size, size), np.float32)
        cores = cut_cores(survey, reading, settings.normalize, matrix, axes.diameter)
        for row, (cube, mask) in cores.items():
            layers[row, :-1], layers[row, -1] = cube, mask
        return layers

    cutting: dict[str, Any] = {
        "cores": [
            survey.centres,
            survey.entry,
            survey.diameter,
            survey.binning,
            len(survey.sheet or ()),
        ],
        "normalize": [settings.normalize, matrix],
        "diameter": axes.diameter,
        "versions": [VERSION, SLIDE_VERSION],
    }
    return Cache().array("cores", [survey.path, find_ibd(survey.path)], reading | cutting, compute)


def _cut(
    sheet: Sheet,
    surveys: list[Survey],
    names: dict[Path, str],
    axes: TMAAxes,
    settings: TMASettings,
    notes: list[str],
) -> Cores:
    frames, lost, places = [], [], []
    for survey in track(surveys, "Cutting out cores"):
        rows, path = (
            core_sheet.placed_rows(survey, names[survey.path]),
            _cached_cores(survey, axes, settings),
        )
        present = np.load(path, mmap_mode="r")[:, -1].any(axis=(1, 2))
        frames.append(rows[present])
        lost.append(rows[~present])
        places += [(path, int(position)) for position in np.flatnonzero(present)]
    notes += counted("Cores not found on their slide, left out", pd.concat(lost)["sample"])
    if unnamed := sum(int((survey.entry < 0).sum()) for survey in surveys):
        notes.append(f"Cores found that the sheet does not name, left out: {unnamed}.")
    sheet = core_sheet.join_slides(sheet, frames)
    if not is_study(sheet).any():
        raise InputError(f"{sheet.path}: none of its cores has tissue. Check x and y.")
    measures = MEASURES if settings.spatial else MEASURES[:1]
    features = [
        (name if measure == "level" else f"{name} ({measure})", mz, measure)
        for measure in measures
        for name, mz in zip(axes.peaks.labels, axes.peaks.mz, strict=True)
    ]
    return Cores(
        sheet=sheet,
        table=np.array(
            [summarize_core(*_read_core(*at))[: len(measures)].ravel() for at in places]
        ),
        features=pd.DataFrame(features, columns=["feature", "mz", "measure"]),
        axes=axes,
        notes=notes,
        kind="MALDI images of tissue-microarray cores",
        surveys=surveys,
        names=names,
        lost=pd.concat(lost),
        places=places,
    )
