"""What held-out patients say of a model's calls: conformal sets, intervals and thresholds."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from mslight.errors import InputError
from mslight.targets import Target, by_unit

THRESHOLD_HOLDS = 0.8  # the chance that a wanted sensitivity or specificity holds in new patients
_ROUNDING = 1e-9


@dataclass(frozen=True)
class HeldOut:
    """Predictions for patients that their fit never saw, in an order that hides the sheet's.

    Args:
        scores: For each class, every row's probability. For a value, the size of its error.
        labels: Each row's true class; -1 where that is not known.
        weights: A patient's rows sum to 1, since replicates are no further evidence.
    """

    scores: list[np.ndarray]
    labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, target: Target, predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray
    ) -> Self:
        """`predictions` is (row, output), and `patients` numbers each row's patient."""
        scores = target.conformal_scores(predictions, outcomes)
        labels = outcomes if target.has_classes else np.zeros(len(outcomes), int)
        replicates = pd.Series(labels).groupby([patients, labels]).transform("size").to_numpy()
        order = np.lexsort([*scores.T, labels]) if scores.size else labels[:0]
        return cls(list(scores[order].T), labels[order], 1 / replicates[order])

    def patients(self, k: int) -> int:
        return round(self.weights[self.labels == k].sum())

    def candidates(self, probabilities: np.ndarray, confidence: float) -> np.ndarray:
        """(row, class): the classes that are plausible, the leading one always among them."""
        leading = probabilities == probabilities.max(axis=1, keepdims=True)
        return leading | (probabilities >= self._least_plausible(confidence))

    def _least_plausible(self, confidence: float) -> np.ndarray:
        """(class,) the probability from which each is a candidate (Vovk's Mondrian rule).

        A class with too few patients for that takes its own lowest held-out probability, or the
        limit of all classes together if that is lower.
        """
        known = self.labels >= 0
        table, labels = np.column_stack(self.scores)[known], self.labels[known]
        own, weights = table[np.arange(len(table)), labels], self.weights[known]
        own = np.where(own >= table.max(axis=1), np.inf, own)  # it leads, so needs no limit
        pooled, limits = _lower_bound(own, weights, confidence), []
        for rows in (labels == k for k in range(len(self.scores))):
            limit = _lower_bound(own[rows], weights[rows], confidence)
            limits.append(limit if limit > -np.inf else own[rows].min(initial=pooled))
        return np.array(limits)

    def margin(self, confidence: float) -> float:
        """How far a predicted value may be off; NaN if the patients are too few to say."""
        bound = _lower_bound(-self.scores[0], self.weights, confidence)
        return -bound if np.isfinite(bound) else np.nan

    def threshold(self, k: int, sensitivity: float | None, specificity: float | None) -> float:
        """The probability of class `k` from which it is called, for the one rate that is wanted.

        It leaves room for chance in the held-out patients, as a tolerance limit does.
        """
        wanted = sensitivity or specificity or 1.0
        rows, sign = (self.labels == k, -1) if specificity is None else (self.labels != k, 1)
        if not rows.any():
            raise InputError("The model's held-out samples lack a class, so give no threshold.")
        order = np.argsort(sign * self.scores[k][rows])
        scores, reached = self.scores[k][rows][order], self.weights[rows][order].cumsum()
        needed = stats.binom.ppf(THRESHOLD_HOLDS, round(reached[-1]), wanted) + 1
        edge = scores[min(np.searchsorted(reached, needed - _ROUNDING), len(scores) - 1)]
        return float(edge if specificity is None else np.nextafter(edge, np.inf))


@dataclass(frozen=True)
class Evidence:
    """Held-out predictions by sample and by patient. A mean of replicates errs less than one does.

    Args:
        samples: A row for each.
        patients: A row for each patient's mean.
        replicates: How many samples a patient usually had.
    """

    samples: HeldOut
    patients: HeldOut
    replicates: int

    @classmethod
    def of(
        cls, target: Target, predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray
    ) -> Self:
        means, own = by_unit(predictions, outcomes, patients)
        return cls(
            HeldOut.of(target, predictions, outcomes, patients),
            HeldOut.of(target, means, own, np.arange(len(own))),
            round(len(outcomes) / len(own)),
        )


def fewest_patients(confidence: float) -> int:
    """That a class needs for its candidates to hold at that confidence."""
    return int(np.ceil(confidence / (1 - confidence) - _ROUNDING))


def _lower_bound(scores: np.ndarray, weights: np.ndarray, confidence: float) -> float:
    """A score that a new patient reaches with that chance; -inf if the patients are too few."""
    order = np.argsort(scores)
    below = weights[order].cumsum() - weights[order]
    allowed = (weights.sum() + 1) * (1 - confidence) - 1 + _ROUNDING
    return float(scores[order][below <= allowed].max(initial=-np.inf))
