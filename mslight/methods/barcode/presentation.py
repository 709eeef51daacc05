"""What a user is shown of barcodes."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.methods.barcode.layout import grid_shape
from mslight.methods.barcode.pictures import gallery, save_barcode
from mslight.methods.barcode.runs import RunTable
from mslight.methods.base import NewSample, Portrait
from mslight.methods.swath.findings import describe_ions
from mslight.methods.swath.presentation import chromatograms, write_markers, write_peaks
from mslight.methods.table.presentation import TablePresentation

_ORDERS = {"time": "retention time", "pca": "PCA loadings of the training part"}


class BarcodePresentation(TablePresentation):
    def describe(self) -> str:
        height, width = self.prepared.inputs(np.arange(1)).shape[2:]
        markers = " and ".join(self.settings.markers)
        shade = f"coloured by {markers}" if self.preprocessing.drawing.tints else "grey"
        return (
            f"{super().describe()} Each sample became a {height} x {width} barcode, {shade}, "
            f"ordered by {_ORDERS[self.settings.layout]}."
        )

    def origin(self) -> str:
        if isinstance(self.measured, RunTable):
            return describe_ions(self.measured.runs.ions)
        return super().origin()

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        pictures = super().feature_pictures(importance, cohort)
        if isinstance(self.measured, RunTable):
            rows, labels = cohort.labelled, self.text("label", cohort.labelled)
            peaks = importance.dropna(subset="mz")  # without the sheet's markers
            pictures.append(chromatograms(self.measured.runs, peaks, rows, labels))
        return pictures

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        ids, names = self.text("sample", rows), self.text("label", rows)
        return [gallery(self.prepared.inputs(rows), ids, names), *super().pictures(rows)]

    def export_features(self, folder: Path, importance: pd.DataFrame) -> None:
        if isinstance(self.measured, RunTable):
            write_markers(self.measured.runs, importance.dropna(subset="mz"), folder)

    def portrait(self, sample: NewSample) -> Portrait | None:
        barcode = self.prepared.inputs(np.array([sample.row]))[0]
        return Portrait("The sample's barcode.", image=barcode.transpose(1, 2, 0))

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        samples, drawing = self.text("sample", rows), self.preprocessing.drawing
        files = [f"barcodes/{name}.png" for name in map(numbered_name, rows, samples)]
        for row, file in zip(rows, files, strict=True):
            save_barcode(self.prepared.inputs(np.array([row]))[0], folder / file)
        write_csv(pd.DataFrame({"sample": samples, "file": files}), folder / "barcodes.csv")
        place = np.divmod(np.arange(len(drawing.order)), grid_shape(len(drawing.order))[1])
        down, across = place[::-1] if drawing.transposed else place
        cells = self.measured.features.iloc[drawing.order].assign(row=down + 1, column=across + 1)
        write_csv(cells, folder / "layout.csv")
        if isinstance(self.measured, RunTable):
            write_peaks(self.measured.runs, folder / "peaks.csv")
