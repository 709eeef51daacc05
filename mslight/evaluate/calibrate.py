"""Turning held-out scores into probabilities, with every class counting equally."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from mslight.targets import balanced_weights


def by_unit(
    values: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mean of `values` (row, k) over each patient's rows of one label, and those labels."""
    means = pd.DataFrame(values).groupby([groups, labels]).mean()
    return means.to_numpy(np.float64), means.index.get_level_values(1).to_numpy()


class Calibration(NamedTuple):
    slope: float
    bias: np.ndarray
    loss: float


def calibrate(scores: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Calibration:
    """A slope and a bias such that softmax(slope * scores + bias) fits the held-out patients.

    The slope stays positive, so the ranking is kept. Targets are softened as in Platt scaling,
    so that a few perfectly separated patients do not give certainty.
    """
    scores, labels = by_unit(scores, labels, groups)
    classes = scores.shape[1]
    scores = scores - scores.mean(axis=1, keepdims=True)
    spread = scores.std() or 1.0
    counts = np.bincount(labels, minlength=classes)[labels, None]
    targets = (np.eye(classes)[labels] * counts + 1) / (counts + classes)
    weights = balanced_weights(labels)[:, None] / len(labels)
    shrink = 1 / len(labels)  # a standard normal prior on each bias

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, bias = parameters[0], parameters[1:]
        log_p = log_softmax(slope * scores / spread + bias, axis=1)
        error = weights * (np.exp(log_p) - targets)
        gradient = np.r_[(error * scores).sum() / spread, error.sum(axis=0) + shrink * bias]
        return -(weights * targets * log_p).sum() + shrink * bias @ bias / 2, gradient

    bounds = [(0.02, 50), *[(None, None)] * classes]
    best = minimize(loss, np.r_[1.0, np.zeros(classes)], jac=True, bounds=bounds)
    return Calibration(float(best.x[0] / spread), best.x[1:], float(best.fun))
