"""Tissue microarrays: imzML slides and a map, served as one cube per core."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.evaluate.baselines import Baseline
from mslight.evaluate.pixel_vote import SETTINGS, PixelVote
from mslight.io.files import write_csv
from mslight.io.imzml import find_ibd
from mslight.io.mz_list import read_mz_list
from mslight.io.sheet import Sheet
from mslight.io.tma_map import cores_from_map
from mslight.pictures import tma as draw
from mslight.pictures.figure import Picture
from mslight.prepare import core_sheet
from mslight.prepare.cohort import is_study
from mslight.prepare.core_summary import MEASURES, summarize_core
from mslight.prepare.map_fit import ORIENTATIONS, MapMismatch
from mslight.prepare.peak_picking import pick_peaks
from mslight.prepare.scaling import Scaling
from mslight.prepare.slides import check_normalization, half_widths
from mslight.prepare.survey import (
    Survey,
    cached_mean_spectrum,
    check_places,
    cut_cores,
    match_sheet,
    survey_slide,
)
from mslight.progress import map_files, track

MAX_DIAMETER = 20  # pixels; wider cores are binned
SLIDES_IN_REPORT = 12


class TMADataModule(CohortDataModule):
    """conf/data/tma.yaml explains the arguments."""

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
        log: bool = True,
        spatial: bool = True,
        check_uuid: bool = True,
        duplicates: str = "refuse",
        **options: Any,
    ) -> None:
        super().__init__(samples, **options)
        if orientation not in ORIENTATIONS:
            raise InputError(f"data.orientation is one of {listing(ORIENTATIONS)}.")
        half_widths(np.ones(1), tolerance, unit)
        self.peak_list, self.map, self.orientation = peaks, map, orientation
        self.n_peaks, self.drift, self.normalize = n_peaks, drift, normalize
        self.diameter, self.detector, self.log = diameter, detector, log
        self.measures = MEASURES if spatial else MEASURES[:1]
        self.reading = {"tolerance": tolerance, "unit": unit, "check_uuid": check_uuid}
        self.duplicates = duplicates
        # Fixed for the cohort by `measure`, or by `restore`.
        self.peaks: pd.DataFrame = pd.DataFrame()
        self.polarity, self.core_diameter = "", 0.0

    # Measuring.

    def measure(self, sheet: Sheet) -> Sheet:
        if self.map is not None:
            sheet = cores_from_map(Path(self.map), sheet)
            controls = np.unique(sheet.text("patient")[~is_study(sheet)])
            self._note("Ids in the map but not in the sheet, left out as controls", controls)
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
                + "\nList every core (controls too, without a label), leave a blank line in the map"
                " for each gap, check data.orientation and data.diameter; or give each core's x, y."
            )

    def _show_mismatch(self, survey: Survey, rows: Sheet) -> str:
        if self.output is None:
            return ""
        name = self.names[survey.path]
        picture = draw.mismatch(survey, rows, name, self.orientation).save(self.output)
        found = core_sheet.list_all_cores(survey, rows).frame.assign(patient="", label="")
        write_csv(found, picture.with_suffix(".csv"))
        return f" See {picture}; the cores found are in {picture.with_suffix('.csv').name}."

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
        summaries = list(map(summarize_core, self.cubes, self.masks))
        self.summaries = np.stack(summaries)[:, : len(self.measures)]  # (core, measure, peak)
        return sheet

    def _note(self, lead: str, items: Any, counted: bool = True) -> None:
        if len(items):
            self.notes.append(f"{lead}{f' ({len(items)})' * counted}: {listing(items)}.")

    # What a fold learns, and what models see.

    def fit(self, rows: np.ndarray) -> None:
        typical = self.summaries[rows, 0].mean(0).clip(0)
        self.floor = np.where(typical > 0, 0.1 * typical, 1).astype(np.float32)
        self.scaling = Scaling.fit(self._summary(rows))
        pixels = np.vstack([self._pixels(row)[::3] for row in rows])
        self.pixel_scaling = Scaling.fit(pixels)

    def _compress(self, spectra: np.ndarray) -> np.ndarray:
        """Intensities (..., peak) on the scale that models see."""
        return np.log1p(spectra.clip(0) / self.floor) if self.log else spectra / self.floor

    def _summary(self, rows: np.ndarray) -> np.ndarray:
        summary = self.summaries[rows]
        return np.hstack([self._compress(summary[:, 0]), summary[:, 1:].reshape(len(summary), -1)])

    def _pixels(self, row: int) -> np.ndarray:
        return self._compress(self.cubes[row][:, self.masks[row]].T)

    def pixels(self, row: int) -> np.ndarray:
        """A core's standardised spectra (pixel, peak)."""
        return self.pixel_scaling(self._pixels(row))

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """(core, peak, y, x); 0 off the core's own tissue."""
        batch = np.zeros((len(rows), *self.cubes[0].shape), np.float32)
        for cube, row in zip(batch, rows, strict=True):
            cube[:, self.masks[row]] = self.pixels(row).T
        return batch

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.scaling(self._summary(rows))

    def mean_spectra(self, rows: np.ndarray) -> np.ndarray:
        return self.values(rows)[:, : len(self.peaks)]

    def features(self) -> pd.DataFrame:
        table = pd.concat([self.peaks.assign(measure=m) for m in self.measures], ignore_index=True)
        feature = [
            f"m/z {mz:.4f}" + f" {name}" * bool(name) + f" ({measure})" * (measure != "level")
            for mz, name, measure in zip(table["mz"], table["name"], table["measure"], strict=True)
        ]
        return table.assign(feature=feature)[["feature", "mz", "name", "measure"]]

    def to_features(self, attribution: np.ndarray) -> np.ndarray:
        spatial = len(self.peaks) * (len(self.measures) - 1)
        return np.pad(attribution.sum((2, 3)), ((0, 0), (0, spatial)))

    def baselines(self) -> dict[str, Baseline]:
        """The usual models on the mean spectrum, and the per-pixel votes."""
        found = {name: Baseline(name, self.mean_spectra) for name in super().baselines()}
        if len(self.measures) > 1:
            found["logistic_spatial"] = Baseline("logistic", self.values)
        return found | {f"pixel_{method}": PixelVote(method, self.pixels) for method in SETTINGS}

    def state(self) -> dict[str, Any]:
        return {
            "peaks": self.peaks.to_dict("list"),
            "polarity": self.polarity,
            "core_diameter": self.core_diameter,
            "floor": self.floor,
            "scaling": asdict(self.scaling),
            "pixel_scaling": asdict(self.pixel_scaling),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.peaks, self.floor = pd.DataFrame(state["peaks"]), state["floor"]
        self.polarity, self.core_diameter = state["polarity"], state["core_diameter"]
        self.scaling = Scaling(**state["scaling"])
        self.pixel_scaling = Scaling(**state["pixel_scaling"])

    # What the user sees.

    def input_files(self) -> list[Path]:
        return [file for survey in self.surveys for file in (survey.path, find_ibd(survey.path))]

    def describe(self) -> str:
        tolerance, unit = self._tolerance
        source = (
            "listed" if self.peak_list else "picked without labels on all slides' mean spectrum"
        )
        divided = {"tic": "its total ion count", "matrix": "its matrix peaks"}
        detector = "a disc-and-ring filter" if self.detector == "disc" else "a sliding window"
        return (
            f"Spectra were summed within {tolerance:g} {unit} of {len(self.peaks)} m/z values "
            f"({source}){', after correcting mass drift on those peaks' * self.drift}. Each pixel "
            f"was divided by {divided.get(str(self.normalize), 'nothing')}. Cores were found with "
            f"{detector} and cut to {self.masks[0].shape[0]} pixels a side, a size fixed for the "
            f"cohort. Intensities were {'log-transformed and ' * self.log}standardised on the "
            f"training cores. Each peak of a core was summarised by its {listing(self.measures)}; "
            "baselines saw the mean spectrum, except pixel_* (single pixels, with a majority vote) "
            "and logistic_spatial (all the summaries)."
        )

    def _slide_picture(self, survey: Survey) -> Picture:
        cores = self.sheet.frame[self.sheet.text("file") == str(survey.path)]
        return draw.slide(survey, cores, self.names[survey.path])

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        slides = [self._slide_picture(survey) for survey in self.surveys[:SLIDES_IN_REPORT]]
        return slides + draw.drift({self.names[s.path]: s.drift for s in self.surveys})

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        top = importance.drop_duplicates("mz").head(6)
        peaks = self.peaks["mz"].searchsorted(top["mz"])
        shown = {}
        for number, name in enumerate(self.classes):
            rows = np.flatnonzero(self.labels == number)
            rows = rows[np.unique(self.groups[rows], return_index=True)[1]]
            rows = rows[:: max(1, len(rows) // 8)][:8]
            images = [np.where(self.masks[row], self.cubes[row][peaks], np.nan) for row in rows]
            shown[name] = np.stack(images, 1)
        return [draw.ion_images(list(top["feature"]), shown)]

    def export(self, folder: Path) -> None:
        super().export(folder)
        for survey in self.surveys[SLIDES_IN_REPORT:]:
            self._slide_picture(survey).save(folder)
        write_csv(self.sheet.frame, folder / "cores.csv")
        write_csv(pd.concat(self.lost), folder / "missing_cores.csv")
        role = np.where(self.peaks["matrix"], "matrix", "analyte")
        write_csv(self.peaks[["mz", "name"]].assign(role=role), folder / "peaks.csv")
        spectra = pd.DataFrame(
            self.summaries[:, 0], columns=self.features()["feature"][: len(role)]
        )
        spectra.insert(0, "sample", self.sheet.text("sample"))
        write_csv(spectra, folder / "mean_spectra.csv")
