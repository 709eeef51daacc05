"""From samples to independent comparisons: replicates averaged, and pairs taken within patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import helmert

from mslight.statistics.linear import Fit, fit

FEWEST_DF = 5  # from which a kind of comparison has a variance of its own


def unit_means(values: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """(unit, column): the mean of each unit's rows, without their gaps. Units count from 0."""
    member = sparse.csr_array((np.ones(len(unit), "f4"), (unit, np.arange(len(unit)))))
    with np.errstate(invalid="ignore"):
        return (member @ np.nan_to_num(values)) / (member @ ~np.isnan(values))


@dataclass(frozen=True)
class Comparison:
    """How units, each a patient's samples of one class, are compared.

    Args:
        strata: One or two matrices (row, unit) that give independent rows: the differences within
            patients, and the units of patients who have only one.
        adjusted: (unit, column) the intercept, batches and covariates.
        tested: (unit, column) the outcome.
        paired: How many patients are compared with themselves.
    """

    strata: list[sparse.csr_array]
    adjusted: np.ndarray
    tested: np.ndarray
    paired: int

    @classmethod
    def of(cls, units: pd.DataFrame, adjusted: np.ndarray, tested: np.ndarray) -> Self:
        """`units` has each one's `patient`, in order, and its `label`."""
        sizes, every = units.groupby("patient").size(), sparse.eye_array(len(units), format="csr")
        blocks = [helmert(size) if size > 1 else np.zeros((0, 1)) for size in sizes]
        within = sparse.csr_array(sparse.block_diag(blocks))
        design = np.hstack([adjusted, tested])

        def df(stratum: sparse.csr_array) -> int:
            rows = (stratum @ design).round(9)
            return len(rows) - int(np.linalg.matrix_rank(rows)) if len(rows) else 0

        alone = every[np.flatnonzero(units["patient"].map(sizes) == 1)]
        if df(within) >= FEWEST_DF or df(within) > df(alone):
            strata = [within, alone] if df(alone) >= FEWEST_DF else [within]
            return cls(strata, adjusted, tested, int((sizes > 1).sum()))
        # Too few pairs to compare within: each such patient counts for their rarer class.
        commonness = units.groupby("label")["label"].transform("size")
        rarer = commonness.groupby(units["patient"]).idxmin().to_numpy()
        return cls([every[rarer]], adjusted, tested, 0)

    def fit(self, y: np.ndarray) -> Fit:
        """Of `y` (unit, feature). Two strata are each weighted by their own moderated variance."""
        parts = [
            (each @ y, (each @ self.adjusted).round(9), (each @ self.tested).round(9))
            for each in self.strata
        ]
        if len(parts) == 1:
            return fit(*parts[0])
        within, between = (fit(*part).moderated()[0] for part in parts)
        ratio = np.nan_to_num(between / within, nan=1.0)
        weights = np.vstack([np.broadcast_to(ratio, parts[0][0].shape), np.ones_like(parts[1][0])])
        rows, adjusted, tested = map(np.vstack, zip(*parts, strict=True))
        return fit(rows, adjusted, tested, weights)
