"""What a user is shown of slides and their cores."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.errors import listing
from mslight.figure import Picture
from mslight.io.files import write_csv
from mslight.methods.base import Maps, NewSample, Portrait, Presentation, dark_on_white
from mslight.methods.imaging import maps
from mslight.methods.imaging.pictures import drift
from mslight.methods.tma import pictures as draw
from mslight.methods.tma.core_sheet import placed_rows
from mslight.methods.tma.measure import Cores, TMASettings
from mslight.methods.tma.survey import Survey
from mslight.targets import Classes
from mslight.transforms.intensities import plain_logs

SLIDES_IN_REPORT = 12
MORE = {"level": "higher", "patchiness": "patchier", "rim": "nearer the rim"}
_DETECTORS = {"disc": "a disc-and-ring filter", "window": "a sliding window"}


class TMAPresentation(Presentation[TMASettings, Cores]):
    map_files = maps.FILES

    def measured_logs(self) -> np.ndarray:
        return plain_logs(self.measured.table[:, : len(self.measured.axes.peaks.mz)])

    def describe(self) -> str:
        settings, cores = self.settings, self.measured
        scale = "log-transformed and standardised" if settings.log else "standardised"
        measures = listing(cores.features["measure"].unique())
        exempt = "" if self.preprocessing.unit is None else ", but not for the network"
        return (
            f"{settings.describe(cores.axes.peaks)} Cores were found with "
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
        return drift({self.measured.names[s.path]: s.drift for s in self.measured.surveys})

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        return [*map(self._slide, self.measured.surveys[:SLIDES_IN_REPORT]), *self._drift()]

    def arrange(self, importance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        """A row per peak. mNet sees no measures, so the one named is that which differs most."""
        peaks, rows = self.measured.axes.peaks, cohort.labelled
        effects = cohort.target.effect_sizes(self.prepared.values[rows], cohort.outcomes[rows])
        clearest = self.measured.features.assign(effect=effects).sort_values("effect")
        named = importance[importance["feature"].isin(clearest.groupby("mz")["feature"].last())]
        table = importance.drop_duplicates("mz", ignore_index=True)
        table = table.assign(
            **{key: table["mz"].map(named.set_index("mz")[key]) for key in ("direction", "measure")}
        )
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

    def export_maps(
        self, folder: Path, calls: pd.DataFrame, located: dict[str, Any], target: Classes
    ) -> Maps:
        """A map for each slide. Every pixel of a core bears the core's call."""
        drawn = (self._map(survey, calls, target) for survey in self.measured.surveys)
        return Maps(maps.write_maps(folder, filter(None, drawn), target))

    def _map(self, survey: Survey, calls: pd.DataFrame, target: Classes) -> maps.PixelMap | None:
        name, owners = self.measured.names[survey.path], survey.owners()
        samples = np.r_[placed_rows(survey, name)["sample"], [""]][survey.entry]
        call = np.r_[pd.Index(calls["sample"]).get_indexer(samples), -1]  # of each centre
        y, x = np.nonzero(call[owners] >= 0)
        if not len(x):
            return None
        p = calls[[f"p_{each}" for each in target.names]].to_numpy()
        called = pd.Index(target.names).get_indexer(calls["predicted"])
        called = np.where(calls.get("unlike_training", False), -1, called)
        chance, own = p[:, target.names.index(target.positive)], call[owners[y, x]]
        centres = zip(survey.centres + survey.origin, call, strict=False)
        return maps.PixelMap(
            name,
            f"Slide {name}",
            np.c_[x, y] + survey.origin,
            samples[owners[y, x]],
            p[own],
            called[own],
            survey.pixel_size,
            maps.own_grid(survey.origin),
            tuple((*centre, f"{chance[row]:.2f}") for centre, row in centres if row >= 0),
        )

    def _export_slides(self, folder: Path) -> None:
        for survey in self.measured.surveys:
            self._slide(survey).save(folder)
        write_csv(self.measured.sheet.frame, folder / "cores.csv")

    def portrait(self, sample: NewSample) -> Portrait | None:
        cube, mask = self.measured.core(sample.row)
        peaks = self.measured.axes.peaks
        shown = list(dict.fromkeys(sample.leading % len(peaks.mz)))[:4]
        images = [np.pad(cube[peak] * mask / (cube[peak].max() or 1), 1) for peak in shown]
        return Portrait(
            f"The core's ion images at {listing(np.array(peaks.labels)[shown])}; dark is high.",
            image=dark_on_white(np.hstack(images)),
        )

    def export(self, folder: Path, rows: np.ndarray) -> None:
        cores, peaks = self.measured, self.measured.axes.peaks
        self._export_slides(folder)
        for picture in self._drift():
            picture.save(folder)
        write_csv(cores.lost, folder / "missing_cores.csv")
        write_csv(peaks.frame(), folder / "peaks.csv")
        spectra = pd.DataFrame(cores.table[:, : len(peaks.mz)], columns=peaks.labels)
        spectra.insert(0, "sample", cores.sheet.text("sample"))
        write_csv(spectra, folder / "mean_spectra.csv")
