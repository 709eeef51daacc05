"""Tissue microarrays: imzML slides and a map, served as one cube per core."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.tma_cores import CoreCohort
from mslight.errors import listing
from mslight.evaluate.baselines import Baseline
from mslight.evaluate.pixel_vote import SETTINGS, PixelVote
from mslight.figure import Picture
from mslight.io.files import write_csv
from mslight.io.imzml import find_ibd
from mslight.io.sheet import Sheet
from mslight.methods.tma import pictures as draw
from mslight.methods.tma.core_summary import MEASURES, summarize_core
from mslight.methods.tma.survey import Survey
from mslight.transforms.scaling import Scaling

SLIDES_IN_REPORT = 12
MORE = {"level": "higher", "patchiness": "patchier", "rim": "nearer the rim"}


class TMADataModule(CoreCohort):
    """conf/data/tma.yaml explains the arguments."""

    kind = "MALDI images of tissue-microarray cores"

    def __init__(
        self, samples: str | Path, log: bool = True, spatial: bool = True, **options: Any
    ) -> None:
        super().__init__(samples, **options)
        self.log, self.measures = log, MEASURES if spatial else MEASURES[:1]
        self._standardised: dict[int, np.ndarray] = {}

    def measure(self, sheet: Sheet) -> Sheet:
        sheet = super().measure(sheet)
        summaries = list(map(summarize_core, self.cubes, self.masks))
        self.summaries = np.stack(summaries)[:, : len(self.measures)]  # (core, measure, peak)
        self._standardised.clear()
        return sheet

    # What a fold learns, and what models see.

    def fit(self, rows: np.ndarray) -> None:
        typical = self.summaries[rows, 0].mean(0).clip(0)
        self.floor = np.where(typical > 0, 0.1 * typical, 1).astype(np.float32)
        self.scaling = Scaling.fit(self._summary(rows))
        pixels = np.vstack([self._pixels(row)[::3] for row in rows])
        self.pixel_scaling = Scaling.fit(pixels)
        self._standardised.clear()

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
        if row not in self._standardised:  # kept, since every epoch asks again
            self._standardised[row] = self.pixel_scaling(self._pixels(row))
        return self._standardised[row]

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

    def views(self) -> np.ndarray:
        """Levels alone too, so that spatial summaries that hold nothing do not dilute them."""
        level = (self.features()["measure"] == "level").to_numpy()
        return np.unique([level, np.ones_like(level)], axis=0)

    def _peak_names(self) -> list[str]:
        return [f"m/z {mz:.4f} {name}".strip() for mz, name in self.peaks[["mz", "name"]].values]

    def features(self) -> pd.DataFrame:
        rows = [
            (name + f" ({measure})" * (measure != "level"), mz, measure)
            for measure in self.measures
            for name, mz in zip(self._peak_names(), self.peaks["mz"], strict=True)
        ]
        return pd.DataFrame(rows, columns=["feature", "mz", "measure"])

    def arrange_importance(self, importance: pd.DataFrame) -> pd.DataFrame:
        """One row per peak: that of its most important measure."""
        peaks = importance.drop_duplicates("mz", ignore_index=True)
        pairs = zip(peaks["direction"], peaks["measure"], strict=True)
        return peaks.assign(
            feature=np.array(self._peak_names())[self.peaks["mz"].searchsorted(peaks["mz"])],
            direction=[text.replace("higher", MORE[measure], 1) for text, measure in pairs],
            rank=peaks.index + 1,
        )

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
            "patchiness is the correlation between neighbouring pixels, and rim that with the "
            "distance from the centre. Baselines saw the mean spectrum, except those on pixels "
            "(with a majority vote) and the spatial one (all the summaries)."
        )

    def _slide_picture(self, survey: Survey) -> Picture:
        cores = self.sheet.frame[self.sheet.text("file") == str(survey.path)]
        return draw.slide(survey, cores, self.names[survey.path])

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        slides = [self._slide_picture(survey) for survey in self.surveys[:SLIDES_IN_REPORT]]
        return slides + self._drift_pictures()

    def _drift_pictures(self) -> list[Picture]:
        return draw.drift({self.names[s.path]: s.drift for s in self.surveys})

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        top = importance.head(6)
        peaks = self.peaks["mz"].searchsorted(top["mz"])
        shown = {}
        for number, name in enumerate(self.classes):
            rows = np.flatnonzero(self.labels == number)
            rows = rows[np.unique(self.groups[rows], return_index=True)[1]]
            rows = rows[:: max(1, len(rows) // 8)][:8]
            images = [np.where(self.masks[row], self.cubes[row][peaks], np.nan) for row in rows]
            shown[name] = np.stack(images, 1)
        names = [f"{peak.feature}\n{peak.direction}" for peak in top.itertuples()]
        return [draw.ion_images(names, shown)]

    def export_placement(self, folder: Path) -> None:
        for survey in self.surveys:
            self._slide_picture(survey).save(folder)
        write_csv(self.sheet.frame, folder / "cores.csv")

    def export(self, folder: Path) -> None:
        self.export_placement(folder)
        for picture in self._drift_pictures():
            picture.save(folder)
        write_csv(pd.concat(self.lost), folder / "missing_cores.csv")
        role = np.where(self.peaks["matrix"], "matrix", "analyte")
        write_csv(self.peaks[["mz", "name"]].assign(role=role), folder / "peaks.csv")
        spectra = pd.DataFrame(self.summaries[:, 0], columns=self._peak_names())
        spectra.insert(0, "sample", self.sheet.text("sample"))
        write_csv(spectra, folder / "mean_spectra.csv")
