"""What a fold learns of barcodes: each peak's cell, and the shades."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mslight.cohort import Cohort
from mslight.errors import InputError
from mslight.methods.barcode import layout
from mslight.methods.barcode.measure import BarcodeSettings
from mslight.methods.base import Prepared
from mslight.methods.table.measure import TableMeasurements
from mslight.methods.table.preprocess import TablePreprocessing
from mslight.transforms.scaling import Scaling


@dataclass(frozen=True)
class Drawing:
    """From z-scores to barcodes.

    Args:
        order: The feature in each cell, row by row.
        greys: Quantiles of the training z-scores.
        tints: The same for each marker that colours.
        transposed: Whether the grid's rows become columns.
        scaling: With `inputs=measured`, gives those z-scores.
    """

    order: np.ndarray
    greys: np.ndarray
    tints: list[np.ndarray]
    transposed: bool
    scaling: Scaling | None


@dataclass(frozen=True, kw_only=True)
class Barcodes(Prepared):
    """Inputs are RGB barcodes (row, 3, height, width), a pixel per peak.

    Args:
        drawn: (row, feature) z-scores.
        drawing: How they are drawn.
        colouring: The columns of the markers that colour.
    """

    drawn: np.ndarray
    drawing: Drawing
    colouring: np.ndarray

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        values, drawing = self.drawn[rows], self.drawing
        markers = values[:, self.colouring]
        for index, steps in enumerate(drawing.tints):
            markers[:, index] = layout.level(markers[:, index], steps)
        return self._turned(
            layout.draw(layout.level(values[:, drawing.order], drawing.greys), markers)
        )

    def _turned(self, images: np.ndarray) -> np.ndarray:
        return images.swapaxes(2, 3).copy() if self.drawing.transposed else images

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        """A channel that a marker tints is credited to the marker, the others to the peaks."""
        cells = self._turned(x).reshape(len(x), 3, -1)
        found, order = np.zeros((len(cells), self.values.shape[1])), self.drawing.order
        found[:, order] = cells[:, len(self.colouring) :, : len(order)].sum(axis=1)
        found[:, self.colouring] = cells[:, : len(self.colouring)].sum(axis=2)
        return found

    def only(self, features: np.ndarray) -> Self:
        return replace(super().only(features), drawn=self.drawn * features)


@dataclass(frozen=True)
class BarcodePreprocessing(TablePreprocessing):
    """Prepares the table, then draws it as `drawing` says."""

    drawing: Drawing

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: BarcodeSettings) -> Self:  # type: ignore[override]
        table, measured = TablePreprocessing.fit(cohort, rows, settings), cohort.measured
        assert isinstance(measured, TableMeasurements)
        training = table(measured).inputs(rows)
        scaling = Scaling.fit(training) if settings.inputs == "measured" else None
        training = _z_scores(training, scaling)
        if settings.layout == "pca":
            order = layout.pca_order(training[:, table.kept])
        elif "time" in measured.axes.annotations:
            order = np.argsort(measured.axes.annotations["time"][table.kept], kind="stable")
        else:
            raise InputError(f"{measured.source} has no retention times. Use data.layout=pca.")
        markers = training[:, len(measured.axes.names) :].T
        drawing = Drawing(
            table.kept[order],
            layout.quantiles(training[:, table.kept]),
            [layout.quantiles(levels) for levels in markers] if settings.colour else [],
            settings.layout == "pca" and settings.groups_in == "columns",
            scaling,
        )
        return cls(**vars(table), drawing=drawing)

    def __call__(self, measured: TableMeasurements) -> Barcodes:
        table = super().__call__(measured)
        return Barcodes(
            values=table.values,
            missing=table.missing,
            notes=table.notes,
            drawn=_z_scores(table.inputs(np.arange(len(table.values))), self.drawing.scaling),
            drawing=self.drawing,
            colouring=len(measured.axes.names) + np.arange(len(self.drawing.tints)),
        )


def _z_scores(inputs: np.ndarray, scaling: Scaling | None) -> np.ndarray:
    """As published, they are not clipped."""
    return inputs if scaling is None else (inputs - scaling.mean) / scaling.scale
