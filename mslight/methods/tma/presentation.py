"""What a user is shown of slides and their cores."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.errors import listing
from mslight.figure import Picture
from mslight.io.files import write_csv
from mslight.methods.base import Presentation
from mslight.methods.tma import pictures as draw
from mslight.methods.tma.survey import Survey

SLIDES_IN_REPORT = 12
MORE = {"level": "higher", "patchiness": "patchier", "rim": "nearer the rim"}
_DIVISORS = {"tic": "its total ion count", "matrix": "its matrix peaks"}
_DETECTORS = {"disc": "a disc-and-ring filter", "window": "a sliding window"}


class TMAPresentation(Presentation):
    def describe(self) -> str:
        settings, cores = self.settings, self.measured
        source = (
            "listed" if settings.peaks else "picked without labels on all slides' mean spectrum"
        )
        drift = ", after correcting mass drift on those peaks" if settings.drift else ""
        scale = "log-transformed and standardised" if settings.log else "standardised"
        measures = listing(cores.features["measure"].unique())
        exempt = "" if self.preprocessing.unit is None else ", but not for the network"
        return (
            f"Spectra were summed within {settings.tolerance:g} {settings.unit} of "
            f"{len(cores.axes.peaks.mz)} m/z values ({source}){drift}. Each pixel was divided by "
            f"{_DIVISORS.get(settings.normalize, 'nothing')}. Cores were found with "
            f"{_DETECTORS[settings.detector]} and cut to {len(cores.core(0)[1])} pixels a side, a "
            f"size fixed for the cohort. Intensities were {scale} on the training cores{exempt}. "
            f"Each peak of a core was summarised by its {measures}; "
            "patchiness is the correlation between neighbouring pixels, and rim that with the "
            "distance from the centre. Baselines saw the mean spectrum, except those on pixels "
            "(with a majority vote) and the spatial one (all the summaries)."
        )

    def _slide(self, survey: Survey) -> Picture:
        sheet = self.measured.sheet
        cores = sheet.frame[sheet.text("file") == str(survey.path)]
        return draw.slide(survey, cores, self.measured.names[survey.path])

    def _drift(self) -> list[Picture]:
        return draw.drift({self.measured.names[s.path]: s.drift for s in self.measured.surveys})

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        return [*map(self._slide, self.measured.surveys[:SLIDES_IN_REPORT]), *self._drift()]

    def arrange(self, importance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        """One row per peak: that of its most important measure."""
        table, peaks = importance.drop_duplicates("mz", ignore_index=True), self.measured.axes.peaks
        pairs = zip(table["direction"], table["measure"], strict=True)
        return table.assign(
            feature=np.array(peaks.labels)[np.searchsorted(peaks.mz, table["mz"])],
            direction=[text.replace("higher", MORE[measure], 1) for text, measure in pairs],
            rank=table.index + 1,
        )

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        top, shown = importance.head(6), {}
        peaks = np.searchsorted(self.measured.axes.peaks.mz, top["mz"])
        for name, patients in cohort.frame.drop_duplicates(["group", "label"]).groupby("label"):
            cores = map(self.measured.core, patients.index[:: max(1, len(patients) // 8)][:8])
            shown[name] = np.stack([np.where(mask, cube[peaks], np.nan) for cube, mask in cores], 1)
        names = [f"{peak.feature}\n{peak.direction}" for peak in top.itertuples()]
        return [draw.ion_images(names, shown)]

    def export_calls(self, folder: Path, calls: pd.DataFrame) -> None:
        self._export_slides(folder)

    def _export_slides(self, folder: Path) -> None:
        for survey in self.measured.surveys:
            self._slide(survey).save(folder)
        write_csv(self.measured.sheet.frame, folder / "cores.csv")

    def export(self, folder: Path, rows: np.ndarray) -> None:
        cores, peaks = self.measured, self.measured.axes.peaks
        self._export_slides(folder)
        for picture in self._drift():
            picture.save(folder)
        write_csv(cores.lost, folder / "missing_cores.csv")
        role = np.where(peaks.matrix, "matrix", "analyte")
        write_csv(
            pd.DataFrame({"mz": peaks.mz, "name": peaks.name, "role": role}), folder / "peaks.csv"
        )
        spectra = pd.DataFrame(cores.table[:, : len(peaks.mz)], columns=peaks.labels)
        spectra.insert(0, "sample", cores.sheet.text("sample"))
        write_csv(spectra, folder / "mean_spectra.csv")
