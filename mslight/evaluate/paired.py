"""Tests between models scored on the same splits."""

import numpy as np
from scipy import stats

from mslight.evaluate.intervals import Estimate, Z


def corrected_t_test(differences: np.ndarray, test_to_train: float) -> float:
    """Two-sided p for per-fold differences (Nadeau and Bengio's correction).

    Folds share training patients, so their scores are correlated and a plain t-test is too
    eager. `test_to_train` is the ratio of test to training patients.
    """
    differences = differences[np.isfinite(differences)]
    count, mean = len(differences), np.mean(differences)
    variance = np.var(differences, ddof=1) * (1 / count + test_to_train)
    if variance < 1e-18:  # the same in every fold: all that remains is a sign test
        return 1.0 if abs(mean) < 1e-12 else 2.0 ** (1 - count)
    return float(2 * stats.t.sf(abs(mean) / np.sqrt(variance), count - 1))


def interval_test(difference: Estimate) -> float:
    """Two-sided p from a difference's 95% interval on one test set."""
    towards_zero = difference.low if difference.value > 0 else difference.high
    error = abs(difference.value - towards_zero) / Z
    return float(2 * stats.norm.sf(abs(difference.value) / error)) if error else 1.0


def holm(p_values: np.ndarray, comparisons: int) -> np.ndarray:
    """Holm's correction of the smallest of `comparisons` p-values; NaN stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (comparisons - np.arange(len(order))))
    return adjusted.clip(max=1)
