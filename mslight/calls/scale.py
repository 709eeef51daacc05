"""Is a new table on the scale of the training one? A model that does not normalise must know."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.stats import trim_mean

from mslight.transforms.intensities import median

FEWEST = 8  # features that show a sample's level
FAR = 3.3  # standard deviations of the training samples' levels
LEAST = 0.3  # in z-scores. A smaller shift moves few calls


@dataclass(frozen=True)
class ScaleCheck:
    """Judges one table's level, by the features that the model hardly uses and by QC injections.

    Args:
        table: The columns of its features.
        witnesses: Those of them that the model hardly uses.
        centre: Their mean z-score in the training samples.
        spread: Its standard deviation between those samples.
        qc: (column of `table`,) the training QC injections' mean z-scores; empty without any.
        qc_spread: The standard deviation of their levels.
    """

    table: np.ndarray
    witnesses: np.ndarray
    centre: float
    spread: float
    qc: np.ndarray
    qc_spread: float

    @classmethod
    def fit(cls, z: np.ndarray, qc: np.ndarray, table: np.ndarray, witnesses: np.ndarray) -> Self:
        """`z` and `qc` are the z-scores (row, feature) of samples and of QC, NaN where missing."""
        levels = _levels(z[:, witnesses])
        usual = median(qc[:, table], axis=0) if len(qc) else np.zeros(0)
        qc_levels = median(qc[:, table] - usual, axis=1) if len(qc) else np.zeros(0)
        centre, spread = _mean_and_sd(levels)
        return cls(table, witnesses, centre, spread, usual, _mean_and_sd(qc_levels)[1])

    def at_site(self, z: np.ndarray, qc: np.ndarray) -> Self:
        """At the level of a few samples of another site, with no less spread than before."""
        site = self.fit(z, qc, self.table, self.witnesses)
        spread = max(site.spread, self.spread) * np.sqrt(1 + 1 / len(z)) if site.spread else 0.0
        return replace(site, spread=spread, qc_spread=max(site.qc_spread, self.qc_spread))

    def by_features(self, z: np.ndarray) -> np.ndarray:
        """(row,) each sample's shift as a share of its limit; NaN with too few other features."""
        if not self.spread:
            return np.full(len(z), np.nan)
        count = np.isfinite(z[:, self.witnesses]).sum(axis=1).clip(1)
        spread = np.sqrt(self.spread**2 + 1 / count - 1 / len(self.witnesses))
        return (_levels(z[:, self.witnesses]) - self.centre) / (FAR * spread).clip(LEAST)

    def by_qc(self, qc: np.ndarray) -> float:
        """The same for the QC injections of one batch; NaN if they cannot say."""
        if not len(qc) or not len(self.qc):
            return np.nan
        shift = median(median(qc[:, self.table], axis=0)[None] - self.qc, axis=1)[0]
        return float(shift / max(FAR * self.qc_spread, LEAST))


def _levels(z: np.ndarray) -> np.ndarray:
    rows = (row[np.isfinite(row)] for row in z)
    return np.array([trim_mean(row, 0.1) if len(row) >= FEWEST else np.nan for row in rows])


def _mean_and_sd(levels: np.ndarray) -> tuple[float, float]:
    levels = levels[np.isfinite(levels)]
    return (float(levels.mean()), float(levels.std(ddof=1))) if len(levels) > 1 else (0.0, 0.0)
