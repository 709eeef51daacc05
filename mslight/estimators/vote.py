"""Classifying each part of a sample on its own, such as a core's pixels, and letting them vote."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator
from mslight.targets import balanced_weights


@dataclass(frozen=True)
class Vote(Estimator):
    """A class's probability is its share of the votes.

    Args:
        estimator: An unfitted scikit-learn estimator.
        view: The name of a view that gives a matrix (part, column) for each row in turn.
        most: Parts to train on. Those of one sample are much alike.
    """

    can_be_saved = False

    estimator: Any
    view: str = "pixels"
    most: int = 5000

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        rows, rng = data.fold.training, np.random.default_rng(seed)
        each = max(1, self.most // len(rows))
        parts = [rng.permutation(matrix)[:each].copy() for matrix in data.views[self.view](rows)]
        labels = np.repeat(data.cohort.labels[rows], [len(matrix) for matrix in parts])
        estimator = clone(self.estimator).set_params(random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(np.vstack(parts), labels, sample_weight=balanced_weights(labels))
        return replace(self, estimator=estimator)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        classes, matrices = len(self.estimator.classes_), data.views[self.view](rows)
        votes = np.array(
            [np.bincount(self.estimator.predict(m), minlength=classes) for m in matrices]
        )
        return (votes + 0.5) / (votes + 0.5).sum(axis=1, keepdims=True)  # never quite certain
