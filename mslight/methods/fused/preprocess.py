"""What a fold learns of several tables: each is prepared on its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mslight.cohort import Cohort
from mslight.errors import InputError
from mslight.methods.base import Prepared
from mslight.methods.fused.measure import Fused, FusedSettings
from mslight.methods.table.preprocess import TablePreprocessing

SUSPICIOUS = 1.5  # standard errors of the correlation between having a table and the outcome


@dataclass(frozen=True, kw_only=True)
class SideBySide(Prepared):
    """A sample that lacks a table has that table's training means.

    Args:
        tables: (feature,) the name of each one's table.
    """

    tables: np.ndarray

    def sources(self) -> dict[str, np.ndarray]:
        return {name: self.tables == name for name in dict.fromkeys(self.tables)}

    def feature_sets(self) -> np.ndarray:
        return np.vstack([super().feature_sets(), *self.sources().values()])


@dataclass(frozen=True)
class FusedPreprocessing:
    """The preprocessing of each of the `tables`, by name."""

    tables: dict[str, TablePreprocessing]

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: FusedSettings) -> Self:
        parts = _parts(cohort, rows).items()
        return cls({n: TablePreprocessing.fit(*part, settings.of(None)) for n, part in parts})

    def __call__(self, measured: Fused) -> SideBySide:
        tables, notes = measured.features["table"].to_numpy(), []
        values, missing = np.zeros(measured.table.shape, "f4"), np.ones(measured.table.shape, bool)
        for name, part in measured.parts.items():
            prepared, cells = self.tables[name](part), np.ix_(measured.rows[name], tables == name)
            values[cells], missing[cells] = prepared.values, prepared.missing
            notes += prepared.notes
        return SideBySide(values=values, missing=missing, notes=notes, tables=tables)

    def for_training(self, prepared: SideBySide, cohort: Cohort, rows: np.ndarray) -> Prepared:
        assert isinstance(cohort.measured, Fused)
        values = prepared.values.copy()
        for name, (own, training) in _parts(cohort, rows).items():
            cells = np.ix_(cohort.measured.rows[name], prepared.tables == name)
            part = self.tables[name].for_training(Prepared(values=values[cells]), own, training)
            values[cells] = part.values
            has_table = np.isin(rows, cohort.measured.rows[name])
            if _goes_with_outcome(has_table, cohort, rows):
                # A model would learn rows of plain means by heart. Noise looks like any other row.
                used = (prepared.tables == name) & values.any(axis=0)
                size = (np.count_nonzero(~has_table), np.count_nonzero(used))
                values[np.ix_(rows[~has_table], used)] = np.random.default_rng(0).normal(size=size)
        return replace(prepared, values=values)

    def check(self, measured: Fused) -> None:
        for name, part in measured.parts.items():
            self.tables[name].check(part)


def _goes_with_outcome(has_table: np.ndarray, cohort: Cohort, rows: np.ndarray) -> bool:
    if has_table.all() or (cohort.labels[rows] < 0).any():
        return False
    outcomes = cohort.target.linear(cohort.outcomes[rows])
    correlations = np.corrcoef(has_table, outcomes.T)[0, 1:]
    return bool(np.abs(correlations).max() * np.sqrt(len(rows)) > SUSPICIOUS)


def _parts(cohort: Cohort, rows: np.ndarray) -> dict[str, tuple[Cohort, np.ndarray]]:
    """Each table as a cohort of its own, with its positions of those of `rows` that it has."""
    assert isinstance(measured := cohort.measured, Fused)
    found = {}
    for name, part in measured.parts.items():
        own = measured.rows[name]
        if len(training := np.flatnonzero(np.isin(own, rows))) < 2:
            raise InputError(
                f"A training part has under two samples in {part.source}. Leave it out."
            )
        found[name] = Cohort(part, cohort.target, cohort.labels[own], cohort.groups[own]), training
    return found
