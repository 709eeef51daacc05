"""95% intervals for scores from cross-validation. docs/validation.md cites the methods.

A score's variance comes from each patient's influence on it. Folds share training patients, so
their scores are correlated; Nadeau and Bengio take that correlation to be the share of patients
in a test set. Scores that are shares get Wilson's interval, which stays honest at 0 and at 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Z = 1.959964
# Repeats reuse the same patients. However many there are, on noise the variance stays this many
# times that of one test set as large as the cohort.
REPEATS_FLOOR = 1.5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNDEFINED = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Statistic:
    """A score of some rows.

    Args:
        value: The score; NaN if these rows do not define it.
        influence: (row,) how far each row moves the score.
        scale: The range of the score, which decides the interval's shape.
        trials: For a share, how many independent coin tosses it is worth at most.
    """

    value: float
    influence: np.ndarray
    scale: Literal["share", "positive", "explained", "any"] = "share"
    trials: float = np.inf

    def among(self, rows: np.ndarray) -> "Statistic":
        """The same score, as one of a larger table in which `rows` masks its own."""
        influence = np.zeros(len(rows))
        influence[rows] = self.influence
        return Statistic(self.value, influence, self.scale, self.trials)


def ratio(top: np.ndarray, bottom: np.ndarray, patients: np.ndarray) -> Statistic:
    """The share sum(top) / sum(bottom)."""
    if not (total := bottom.sum()):
        return Statistic(np.nan, np.zeros(len(top)))
    value = top.sum() / total
    trials = len(np.unique(patients[bottom > 0]))
    return Statistic(value, (top - value * bottom) / total, trials=trials)


def mean_loss(losses: np.ndarray) -> Statistic:
    return Statistic(losses.mean(), (losses - losses.mean()) / len(losses), "positive")


def average(statistics: Sequence[Statistic]) -> Statistic:
    """The mean of those that are defined."""
    defined = [each for each in statistics if not np.isnan(each.value)]
    if not defined:
        return statistics[0]
    variance = sum(1 / each.trials for each in defined) / len(defined) ** 2
    return Statistic(
        float(np.mean([each.value for each in defined])),
        sum((each.influence for each in defined), np.zeros(1)) / len(defined),
        defined[0].scale,
        1 / variance if variance else np.inf,
    )


@dataclass(frozen=True)
class Design:
    """How the rows of a table of held-out predictions depend on each other.

    Args:
        patients: (row,) a number that the rows of one patient and repeat share.
        folds: The number of test folds.
        test_share: The share of the cohort in one test fold.
    """

    patients: np.ndarray
    folds: int = 1
    test_share: float = 0.0

    @property
    def inflation(self) -> float:
        """The variance of a mean of correlated folds, over that of independent ones."""
        if self.folds == 1:
            return 1.0
        correlated = 1 + (self.folds - 1) * self.test_share
        return max(correlated, REPEATS_FLOOR * self.folds * self.test_share)

    def _by_patient(self, statistic: Statistic) -> np.ndarray:
        return np.bincount(self.patients, statistic.influence)

    def interval(self, statistic: Statistic, z: float = Z) -> Estimate:
        value = float(statistic.value)
        if np.isnan(value):
            return UNDEFINED
        variance = float(np.square(self._by_patient(statistic)).sum())
        if statistic.scale == "share":
            seen = value * (1 - value) / variance if variance > 1e-12 else np.inf
            return _wilson(value, min(seen, statistic.trials) / self.inflation, z)
        reach = z * float(np.sqrt(variance * self.inflation))
        if statistic.scale == "positive" and value > 0:
            factor = float(np.exp(reach / value))
            return Estimate(value, value / factor, value * factor)
        if statistic.scale == "explained" and value < 1:  # what is left unexplained is positive
            factor = float(np.exp(reach / (1 - value)))
            return Estimate(value, 1 - (1 - value) * factor, 1 - (1 - value) / factor)
        return Estimate(value, value - reach, value + reach)

    def difference(self, first: Statistic, second: Statistic, z: float = Z) -> Estimate:
        """First minus second, from their own intervals and their correlation (Zou and Donner)."""
        a, b = self.interval(first, z), self.interval(second, z)
        u, v = self._by_patient(first), self._by_patient(second)
        # One patient's worth is held back: in a few patients, two models often rank alike.
        count = max(len(u), 1)
        correlation = u @ v / (np.linalg.norm(u) * np.linalg.norm(v) or 1) * (1 - 1 / count)

        def reach(x: float, y: float) -> float:
            return float(np.sqrt(x**2 + y**2 - 2 * correlation * x * y))

        gap = a.value - b.value
        below = reach(a.value - a.low, b.high - b.value)
        return Estimate(gap, gap - below, gap + reach(a.high - a.value, b.value - b.low))


def _wilson(share: float, trials: float, z: float) -> Estimate:
    pull = z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4) / (1 + pull))
    return Estimate(
        share, min(share, max(centre - reach, 0.0)), max(share, min(centre + reach, 1.0))
    )
