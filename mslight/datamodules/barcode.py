"""Peak tables, or a peak list per sample, as barcodes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.table import TableDataModule
from mslight.errors import InputError
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.io.sheet import Sheet
from mslight.io.table import Table
from mslight.methods.barcode import layout as barcode
from mslight.methods.barcode.pictures import gallery, save_barcode
from mslight.methods.table.peak_matching import PeakMatcher
from mslight.progress import map_files


class BarcodeDataModule(TableDataModule):
    """Inputs are RGB barcodes (row, 3, height, width), a pixel per peak."""

    def __init__(
        self,
        layout: str = "pca",
        colour: bool = True,
        mz_tolerance: float = 0.08,
        time_tolerance: float = 0.5,
        standard: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if layout not in ("pca", "time") or (standard is not None and np.shape(standard) != (2,)):
            raise InputError("data.layout is pca or time, and data.standard is [m/z,minutes].")
        if colour and len(self.markers) > 2:
            raise InputError(
                "Two markers at most can colour. Name fewer, or set data.colour=false."
            )
        self.layout, self.colours = layout, len(self.markers) if colour else 0
        self.matcher = PeakMatcher(mz_tolerance, time_tolerance, standard)

    def read_files(self, sheet: Sheet) -> Table:
        if "file" not in sheet.frame or (self.restored and "mz" not in self.annotations):
            raise InputError(
                "Give data.table=FILE, or name a peak list in the sheet's file column."
            )
        lists = map_files(self.matcher.read, sheet.files(), "Reading peak lists", threads=True)
        axis = self.annotations.dropna() if self.restored else self.matcher.consensus(lists)
        areas = [self.matcher.areas(peaks, axis) for peaks in lists]
        return Table(pd.DataFrame(areas, sheet.text("sample"), axis.index), axis)

    def fit(self, rows: np.ndarray) -> None:
        super().fit(rows)
        training = self.values(rows)
        if self.layout == "pca":
            order = barcode.pca_order(training[:, self.kept])
        elif "time" in self.annotations:
            order = np.argsort(self.annotations["time"].to_numpy()[self.kept], kind="stable")
        else:
            raise InputError(f"{self.table} has no retention times. Use data.layout=pca.")
        self.order = self.kept[order]
        self.greys = barcode.quantiles(training[:, self.kept])
        self.tints = [barcode.quantiles(training[:, column]) for column in self._colouring]

    @property
    def _colouring(self) -> np.ndarray:
        """Columns of `values` for the markers that colour."""
        return len(self.annotations) + np.arange(self.colours)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        values = self.values(rows)
        markers = values[:, self._colouring]
        for index, steps in enumerate(self.tints):
            markers[:, index] = barcode.level(markers[:, index], steps)
        return barcode.draw(barcode.level(values[:, self.order], self.greys), markers)

    def to_features(self, attribution: np.ndarray) -> np.ndarray:
        """A channel that a marker tints is credited to the marker, the others to the peaks."""
        cells = attribution.reshape(len(attribution), 3, -1)
        found = np.zeros((len(cells), self.standardised.shape[1]))
        found[:, self.order] = cells[:, self.colours :, : len(self.order)].sum(axis=1)
        found[:, self._colouring] = cells[:, : self.colours].sum(axis=2)
        return found

    def state(self) -> dict[str, Any]:
        return super().state() | {"order": self.order, "greys": self.greys, "tints": self.tints}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.order, self.greys, self.tints = state["order"], state["greys"], state["tints"]

    def describe(self) -> str:
        height, width = barcode.grid_shape(len(self.order))
        order = "retention time" if self.layout == "time" else "PCA loadings of the training part"
        shade = f"coloured by {' and '.join(self.markers)}" if self.colours else "grey"
        matched = "Peak lists were matched to one list of m/z and times for the cohort. "
        return (
            f"{'' if self.table else matched}{super().describe()} Each sample became a "
            f"{height} x {width} barcode, {shade}, ordered by {order}."
        )

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        ids, names = self.sheet.text("sample")[rows], self._class_names(rows)
        return [gallery(self.inputs(rows), ids, names), *super().pictures(rows)]

    def export(self, folder: Path) -> None:
        super().export(folder)
        files = []
        for row, sample in zip(
            self.study.tolist(), self.sheet.text("sample")[self.study], strict=True
        ):
            files.append((sample, f"barcodes/{numbered_name(row, sample)}.png"))
            save_barcode(self.inputs(np.array([row]))[0], folder / files[-1][1])
        write_csv(pd.DataFrame(files, columns=["sample", "file"]), folder / "barcodes.csv")
        down, across = np.divmod(np.arange(len(self.order)), barcode.grid_shape(len(self.order))[1])
        cells = self.features().iloc[self.order].assign(row=down + 1, column=across + 1)
        write_csv(cells, folder / "layout.csv")
