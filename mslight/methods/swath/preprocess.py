"""What a fold learns of runs: their sensitivity, and the spread of peaks, images and vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mslight.cohort import Cohort, is_study
from mslight.methods.base import Prepared, Preprocessing, View
from mslight.methods.features.levels import PeakLevels, usual_areas
from mslight.methods.swath.measure import Runs, SwathSettings
from mslight.methods.swath.views import shrink
from mslight.methods.table.measure import TableSettings
from mslight.methods.table.preprocess import TablePreprocessing
from mslight.transforms.scaling import Moments, Scaling, chunks


@dataclass(frozen=True)
class SwathPreprocessing(Preprocessing[SwathSettings, Runs]):
    """`scaling` standardises the logs of the peaks.

    Args:
        levels: Takes out each run's sensitivity.
        coarse: Standardises the coarse images.
        vectors: Standardises the encoder's vectors.
        span: Their range, for the published heads.
        shares: (peak,) by how much each differs between the classes, to share out attributions.
        proteins: Prepares `data.table`.
    """

    levels: PeakLevels
    coarse: Scaling
    vectors: Scaling
    span: Scaling
    shares: np.ndarray
    proteins: TablePreprocessing | None

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: SwathSettings) -> Self:
        runs: Any = cohort.measured
        apex, labels = runs.axes.peaks.apex, cohort.labels[rows]
        levels = PeakLevels.fit(runs.table[rows], apex)
        usual = np.log1p(usual_areas(runs.table[rows]) / levels.floor)

        def logs(rows: np.ndarray) -> np.ndarray:
            found = levels(runs.table[rows], apex)
            return np.where(np.isnan(found), usual, found)

        classes = [Moments.of(logs, rows[labels == label]) for label in np.unique(labels)]
        scaling, vectors = sum(classes[1:], classes[0]).damped(), Moments.of(runs.vectors, rows)
        shares = np.var([scaling(each.mean) for each in classes], axis=0) + 1e-9
        coarse = Moments.of(runs.coarse, rows).damped()
        proteins = _fit_proteins(cohort, rows) if runs.proteins else None
        return cls(scaling, levels, coarse, vectors.damped(), vectors.span(), shares, proteins)

    def __call__(self, measured: Runs) -> "PreparedRuns":
        values = np.empty(measured.table.shape, np.float32)
        for rows in chunks(np.arange(len(values))):
            values[rows] = self.scaling(self.levels(measured.table[rows], measured.axes.peaks.apex))
        missing = np.isnan(measured.table)
        return PreparedRuns(values=values, missing=missing, runs=measured, fitted=self)


def _table_rows(runs: Any) -> np.ndarray:
    return np.cumsum(is_study(runs.sheet)) - 1


def _fit_proteins(cohort: Cohort, rows: np.ndarray) -> TablePreprocessing:
    runs: Any = cohort.measured
    settings = TableSettings(samples=runs.sheet.path, normalize="quantile", coeluting=False)
    study = is_study(runs.sheet)
    table = replace(
        cohort, measured=runs.proteins, labels=cohort.labels[study], groups=cohort.groups[study]
    )
    return TablePreprocessing.fit(table, _table_rows(runs)[rows], settings)


@dataclass(frozen=True, kw_only=True)
class PreparedRuns(Prepared):
    """Inputs are the encoder's vectors (row, channel, width) or its images, read from the cache.

    With `skip`, a batch also has the `values` as `peaks`.
    """

    inputs_follow_values: ClassVar[bool] = False

    runs: Runs
    fitted: SwathPreprocessing

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        runs = self.runs
        return runs.images(rows) if runs.finetuned else self.fitted.vectors(runs.vectors(rows))

    def extras(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"peaks": self.values[rows]} if self.runs.skip else {}

    def views(self) -> dict[str, View]:
        runs, fitted = self.runs, self.fitted
        varies = np.isfinite(fitted.span.scale)

        def min_max(rows: np.ndarray) -> np.ndarray:
            return ((runs.vectors(rows) - fitted.span.mean) / fitted.span.scale)[:, varies]

        views = {"coarse_image": _in_chunks(lambda rows: fitted.coarse(runs.coarse(rows)))}
        if runs.encoder:
            views["encoder"] = _in_chunks(min_max)
        if fitted.proteins and runs.proteins:
            table = fitted.proteins(runs.proteins).values
            views["table"] = lambda rows: table[_table_rows(runs)[rows]]
        return super().views() | views

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        """A vector speaks for a whole window or grid cell, and so the peaks there share it."""
        if self.runs.encoder is None:
            return extras["peaks"]
        axes, grid, shares = self.runs.axes.runs, self.runs.encoder.cells, self.fitted.shares
        cell, cells = axes.cells(self.runs.features, *grid), len(axes.channels) * grid[0] * grid[1]
        read = x
        if self.runs.finetuned:
            pixels = self.runs.encoder.pixels
            read = shrink(read.reshape(-1, pixels, pixels), grid) * pixels**2 / np.prod(grid)
        by_cell = read.reshape(len(x), cells, -1).sum(axis=2)
        shared = by_cell[:, cell] * shares / np.bincount(cell, shares)[cell]
        return shared + extras.get("peaks", 0)


def _in_chunks(view: Callable[[np.ndarray], np.ndarray]) -> View:
    """A large cohort's view takes a gigabyte, so no second copy of it is made."""

    def whole(rows: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), view(rows[:1]).shape[1]), np.float32)
        for part in chunks(np.arange(len(rows))):
            matrix[part] = view(rows[part])
        return matrix

    return whole
