"""What a user is shown of gels."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.methods.base import NewSample, Portrait, dark_on_white
from mslight.methods.gel import pictures as draw
from mslight.methods.gel.reference import gel_table
from mslight.methods.table.presentation import TablePresentation
from mslight.progress import track

MOST_IN_DENDROGRAM = 2000  # samples; it compares all pairs


class GelPresentation(TablePresentation):
    def origin(self) -> str:
        if not self.measured.gels:
            return super().origin()
        return (
            "Spots were detected on each gel, placed on a mean gel by a smooth warp, matched, and "
            f"measured by {self.settings.spot_measure.replace('_', ' ')}. The mean gel and the "
            "list of spots were fixed once for the cohort, without labels."
        )

    def _overlay(self, row: int, name: str) -> Picture:
        gel, sample = self.measured.gels[row], self.measured.sheet.text("sample")[row]
        return draw.overlay(gel, self.measured.axes.reference.preview, sample, name)

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        pictures, gels = super().pictures(rows), self.measured.gels
        if 2 < len(rows) <= MOST_IN_DENDROGRAM:
            samples, labels = self.text("sample", rows), self.text("label", rows)
            pictures.append(draw.dendrogram(self.prepared.values[rows], samples, labels))
        if gels:
            worst = self._overlay(
                min(rows, key=lambda row: gels[row]["alignment"]), "least_aligned"
            )
            worst.caption = f"The gel that aligns least well. {worst.caption}"
            pictures.insert(0, worst)
        return pictures

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        pictures, reference = (
            super().feature_pictures(importance, cohort),
            self.measured.axes.reference,
        )
        if {"x", "y"} <= set(importance):
            pictures.insert(0, draw.spot_map(importance, reference.image if reference else None))
        return pictures

    def portrait(self, sample: NewSample) -> Portrait | None:
        if not self.measured.gels:
            return None
        height, width = self.measured.axes.reference.image.shape
        spots = self.measured.features.iloc[sample.leading][["x", "y"]].to_numpy(float)
        return Portrait(
            "The gel, aligned to the training gels, with the listed spots.",
            image=dark_on_white(self.measured.gels[sample.row]["aligned_preview"]),
            marks=spots / [width, height],
        )

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        measured, samples = self.measured, self.measured.sheet.text("sample")
        if not measured.gels:
            return
        values = pd.DataFrame(measured.intensities.T, measured.axes.names, samples)
        spots = pd.concat([measured.axes.frame, values], axis=1).rename_axis("spot").reset_index()
        write_csv(spots, folder / "spots.csv")
        names = [numbered_name(row, sample) for row, sample in enumerate(samples)]
        for row, name in enumerate(track(names, "Drawing gels")):
            self._overlay(row, name).save(folder / "overlays")
        about = pd.DataFrame({"sample": samples, "overlay": [f"overlays/{n}.png" for n in names]})
        about["reference"] = about.index == measured.reference_row
        write_csv(about.join(gel_table(measured.gels)), folder / "gels.csv")
