"""Estimators that are made from another one, to be scored beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mslight.datamodules.base import COVARIATES, CohortDataModule
from mslight.estimators.base import Estimator, against_the_rest
from mslight.methods.base import Prepared
from mslight.transforms.scaling import Scaling


@dataclass(frozen=True)
class Prefitted(Estimator):
    """Stands for an `estimator` that this fold has fitted already."""

    estimator: Estimator

    def is_distributed(self) -> bool:
        return True  # every process has it, so there is nothing to send

    def fit(self, data: CohortDataModule, seed: int) -> Estimator:
        return self.estimator


@dataclass(frozen=True)
class OnFeatures(Estimator):
    """An estimator that sees only some of the features.

    Args:
        estimator: Unfitted.
        choose: Gives a mask of the features, from the training part alone.
        mask: What it gave.
    """

    estimator: Estimator
    choose: Callable[[CohortDataModule], np.ndarray]
    mask: np.ndarray | None = None

    def is_distributed(self) -> bool:
        return self.estimator.is_distributed()

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        chosen = replace(self, mask=self.choose(data))
        return replace(chosen, estimator=self.estimator.fit(chosen._masked(data), seed))

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self.estimator.predict(self._masked(data), rows)

    def _masked(self, data: CohortDataModule) -> CohortDataModule:
        assert self.mask is not None
        return data.replace(prepared=data.prepared.only(self.mask))


@dataclass(frozen=True)
class WithCovariates(Estimator):
    """A linear model on the covariates and on another model's score.

    Args:
        model: Fitted. The linear model is trained on its held-out scores.
        linear: Unfitted.
        scaling: Standardises those scores.
    """

    model: Estimator
    linear: Estimator
    scaling: Scaling | None = None

    def is_distributed(self) -> bool:
        return self.model.is_distributed()

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        scores = against_the_rest(data.cohort.target.unlink(self.model.held_out(data, seed)))
        scaled = replace(self, scaling=Scaling.fit(scores))
        joined = scaled._joined(data, data.fold.training, scores)
        return replace(scaled, linear=self.linear.fit(joined, seed))

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        scores = against_the_rest(data.cohort.target.unlink(self.model.predict(data, rows)))
        return self.linear.predict(self._joined(data, rows, scores), rows)

    def _joined(
        self, data: CohortDataModule, rows: np.ndarray, scores: np.ndarray
    ) -> CohortDataModule:
        """`data` with the scores and the covariates as the values of `rows`."""
        assert self.scaling is not None
        both = np.c_[self.scaling(scores), data.views[COVARIATES](rows)]
        values = np.zeros((len(data.cohort.labels), both.shape[1]), both.dtype)
        values[rows] = both
        return data.replace(prepared=Prepared(values=values))
