"""From imzML slides and their sheet or map to the cores of a cohort."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import is_study
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.io.files import write_csv
from mslight.io.imzml import find_ibd
from mslight.io.mz_list import MAX_PEAKS, read_mz_list
from mslight.io.sheet import Sheet
from mslight.io.tma_map import cores_from_map, map_cells
from mslight.methods.imaging.peak_picking import pick_peaks
from mslight.methods.imaging.slides import check_normalization, half_widths
from mslight.methods.tma import core_sheet
from mslight.methods.tma import pictures as draw
from mslight.methods.tma.cores import MIN_DIAMETER
from mslight.methods.tma.map_fit import ORIENTATIONS, MapMismatch, is_symmetric
from mslight.methods.tma.survey import (
    Survey,
    cached_mean_spectrum,
    check_places,
    cut_cores,
    match_sheet,
    survey_slide,
)
from mslight.progress import map_files, track

MAX_DIAMETER = 20  # pixels; wider cores are binned


class CoreCohort(CohortDataModule):
    """`measure` leaves a cube and a mask per core. conf/data/tma.yaml explains the arguments."""

    TRAINING_ONLY = (*CohortDataModule.TRAINING_ONLY, "check_uuid", "duplicates")

    def __init__(
        self,
        samples: str | Path,
        peaks: str | Path | None = None,
        map: str | Path | None = None,
        orientation: str = "as_drawn",
        n_peaks: int = 200,
        tolerance: float = 0.1,
        unit: str = "Da",
        drift: bool = True,
        normalize: str | None = "tic",
        diameter: float | None = None,
        detector: str = "disc",
        check_uuid: bool = True,
        duplicates: str = "refuse",
        **options: Any,
    ) -> None:
        super().__init__(samples, **options)
        _check_choice("orientation", orientation, ORIENTATIONS)
        _check_choice("detector", detector, ("disc", "window"))
        _check_choice("duplicates", duplicates, ("refuse", "first", "mean"))
        if not (isinstance(n_peaks, int) and 1 <= n_peaks <= MAX_PEAKS):
            raise InputError(f"data.n_peaks is a whole number from 1 to {MAX_PEAKS:,}.")
        if diameter is not None and (isinstance(diameter, str) or not diameter >= MIN_DIAMETER):
            raise InputError(f"data.diameter is a number of pixels, {MIN_DIAMETER} or more.")
        half_widths(np.ones(1), tolerance, unit)
        self.peak_list, self.map, self.orientation = peaks, map, orientation
        self.n_peaks, self.drift, self.normalize = n_peaks, drift, normalize
        self.diameter, self.detector = diameter, detector
        self.reading: dict[str, Any] = {
            "tolerance": tolerance,
            "unit": unit,
            "check_uuid": check_uuid,
        }
        self.duplicates = duplicates
        # Fixed for the cohort by `measure`, or by `restore`.
        self.peaks: pd.DataFrame = pd.DataFrame()
        self.polarity, self.core_diameter = "", 0.0

    def measure(self, sheet: Sheet) -> Sheet:
        if self.map is not None:
            patients, sheet = sheet, cores_from_map(Path(self.map), sheet)
            undrawn = ~patients.frame.index.isin(sheet.frame.index[is_study(sheet)])
            self._note(
                "Rows of the sheet whose patient is not in the map, left out",
                patients.frame.index[undrawn & is_study(patients)],
            )
            controls = np.unique(sheet.text("patient")[~is_study(sheet)])
            self._note("Ids in the map but not in the sheet, left out", controls)
        slides = core_sheet.split_by_slide(sheet)
        for path, rows in slides.items():
            find_ibd(path)
            if self.purpose == "train" or not core_sheet.names_whole_slide(rows):
                check_places(rows)
        self.names = core_sheet.slide_names(list(slides))
        self._fix_peaks(list(slides))
        settings = self.reading | {"mz": self.peaks["mz"].to_numpy(), "duplicates": self.duplicates}
        settings["references"] = settings["mz"] if self.drift else ()
        survey = partial(
            survey_slide, settings=settings, diameter=self.diameter, detector=self.detector
        )
        self.surveys = map_files(survey, list(slides), "Reading slides")
        self._compare_slides()
        self._match(slides)
        return self._cut(sheet, settings)

    def _fix_peaks(self, slides: list[Path]) -> None:
        if self.peaks.empty and self.peak_list is not None:
            self.peaks = read_mz_list(self.peak_list)
        elif self.peaks.empty:
            check_normalization(self.normalize, np.zeros(0, bool))
            spectra = map_files(partial(cached_mean_spectrum, **self.reading), slides, "Averaging")
            mz = pick_peaks(spectra, *self._tolerance, self.n_peaks)
            self.peaks = pd.DataFrame({"mz": mz, "name": "", "matrix": False})
            self.notes.append(f"No data.peaks was given: {len(mz)} peaks were picked.")
        check_normalization(self.normalize, self.peaks["matrix"].to_numpy())

    @property
    def _tolerance(self) -> tuple[Any, Any]:
        return self.reading["tolerance"], self.reading["unit"]

    def _compare_slides(self) -> None:
        for survey in self.surveys:
            self.polarity = self.polarity or survey.polarity
            if survey.polarity not in ("", self.polarity):
                raise InputError(
                    f"{survey.path} was measured in {survey.polarity} mode, and the study in "
                    f"{self.polarity} mode. Use slides of one polarity."
                )
            silent = self.peaks["mz"][survey.silent]
            self._note(f"Peaks with no signal on {self.names[survey.path]}", silent)
        if self.drift:
            drifts = {self.names[s.path]: s.drift[np.isfinite(s.drift)] for s in self.surveys}
            sizes = [f"{n} {d.min():+.0f} to {d.max():+.0f}" for n, d in drifts.items() if len(d)]
            self._note("Mass drift corrected, in ppm", sizes, counted=False)
            failed = [name for name, found in drifts.items() if not len(found)]
            self._note("Too few peaks agree to correct mass drift on", failed, counted=False)
        typical = float(np.median([survey.diameter for survey in self.surveys]))
        self.core_diameter = self.core_diameter or typical / np.ceil(typical / MAX_DIAMETER)
        other = [
            f"{self.names[s.path]} {s.diameter:.0f}"
            for s in self.surveys
            if not 0.7 < s.diameter / s.binning(self.core_diameter) / self.core_diameter < 1.4
        ]
        lead = f"Cores are not about {self.core_diameter:.0f} pixels wide, as the study's are, on"
        self._note(lead, other, counted=False)

    def _match(self, slides: dict[Path, Sheet]) -> None:
        faults = []
        for survey in self.surveys:
            rows = slides[survey.path]
            if core_sheet.names_whole_slide(rows):
                rows = core_sheet.list_all_cores(survey, rows)
            try:
                match_sheet(survey, rows, self.orientation)
            except MapMismatch as cause:
                faults.append(f"{survey.path}: {cause}.{self._show_mismatch(survey, rows)}")
        if faults:
            raise InputError(
                f"The cores of {self.map or self.samples} cannot be placed with certainty.\n"
                + "\n".join(faults)
                + "\nList every core (controls too, without a label), delete a row or column that"
                " is lost from the slide's edge, leave a blank line in the map for each gap, and "
                "check data.orientation and data.diameter. Or give each core's x and y."
            )
        if self.map is not None:
            self._note(
                "The map's outline looks the same turned or mirrored, so compare the slide's "
                "picture with it",
                [
                    self.names[path]
                    for path, rows in slides.items()
                    if is_symmetric(map_cells(rows))
                ],
                counted=False,
            )

    def _show_mismatch(self, survey: Survey, rows: Sheet) -> str:
        if self.output is None:
            return ""
        name = self.names[survey.path]
        # The user may have begun to fill in an earlier one.
        stems = (f"mismatch_{name}.{n}" if n > 1 else f"mismatch_{name}" for n in count(1))
        taken = {file.stem for file in self.output.glob("mismatch_*")}
        free = next(stem for stem in stems if stem not in taken)
        picture = replace(draw.mismatch(survey, rows, name, self.orientation), name=free)
        found = core_sheet.list_all_cores(survey, rows).frame.assign(patient="", label="")
        write_csv(found, self.output / f"{free}.csv")
        return f" See {picture.save(self.output)}; the cores found are in {free}.csv."

    def _cut(self, sheet: Sheet, settings: dict[str, Any]) -> Sheet:
        frames, self.lost = [], []
        self.cubes: list[np.ndarray] = []
        self.masks: list[np.ndarray] = []
        matrix = self.peaks["matrix"].to_numpy()
        for survey in track(self.surveys, "Cutting out cores"):
            rows = core_sheet.placed_rows(survey, self.names[survey.path])
            cores = cut_cores(survey, settings, self.normalize, matrix, self.core_diameter)
            present = np.isin(np.arange(len(rows)), list(cores))
            frames.append(rows[present])
            self.lost.append(rows[~present])
            self.cubes += [cores[row][0] for row in sorted(cores)]
            self.masks += [cores[row][1] for row in sorted(cores)]
        self._note("Cores not found on their slide, left out", pd.concat(self.lost)["sample"])
        if unnamed := sum(int((survey.entry < 0).sum()) for survey in self.surveys):
            self.notes.append(f"Cores found that the sheet does not name, left out: {unnamed}.")
        sheet = core_sheet.join_slides(sheet, frames)
        if not is_study(sheet).any():
            raise InputError(f"{sheet.path}: none of its cores has tissue. Check x and y.")
        return sheet

    def _note(self, lead: str, items: Any, counted: bool = True) -> None:
        if len(items):
            self.notes.append(f"{lead}{f' ({len(items)})' * counted}: {listing(items)}.")


def _check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"data.{key}={value} is unknown. Choose from {listing(choices, 8)}.")
