"""A weighted sum of estimators' scores, such as their log-probabilities."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    fit_once,
    load_estimator,
    save_estimator,
)

TRUST = 0.03  # in a difference of log loss, for each patient; 0 would weight all members equally


@dataclass(frozen=True)
class Stack(Estimator):
    """Weighted and calibrated on held-out predictions of the whole training part.

    Args:
        members: The estimators, by name.
        weights: Of each one's scores, once fitted.
        bias: (class,) added to their sum.
        shares: Each member's share of the weight, which does not depend on its calibration.
        inner: Held-out predictions for the training part.
    """

    calibrates_itself = True

    members: dict[str, Estimator]
    weights: dict[str, float] = field(default_factory=dict)
    bias: np.ndarray = field(default_factory=lambda: np.zeros(1))
    shares: dict[str, float] = field(default_factory=dict)
    inner: np.ndarray | None = None

    def is_distributed(self) -> bool:
        return any(member.is_distributed() for member in self.members.values())

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        fit = fit_once if self.is_distributed() else _fit_here
        members = {name: fit(member, data, seed) for name, member in self.members.items()}
        target, rows = data.cohort.target, data.fold.training
        outcomes, groups = data.cohort.outcomes[rows], data.cohort.groups[rows]
        scores = np.array([target.unlink(each.held_out(data, seed)) for each in members.values()])
        fits = [target.calibrate(each, outcomes, groups) for each in scores]
        priors = np.log([member.prior for member in members.values()])
        shares = softmax([-TRUST * len(set(groups)) * fit.loss for fit in fits] + priors)
        weights = shares * [fit.slope for fit in fits]
        summed = np.tensordot(weights, scores, 1)
        slope, bias, _ = target.calibrate(summed, outcomes, groups)
        return replace(
            self,
            members=members,
            weights=dict(zip(members, (slope * weights).tolist(), strict=True)),
            bias=bias,
            shares=dict(zip(members, shares.tolist(), strict=True)),
            inner=target.link(slope * summed + bias),
        )

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        target = data.cohort.target
        scores = (
            weight * target.unlink(self.members[name].predict(data, rows))
            for name, weight in self.weights.items()
        )
        return target.link(sum(scores, self.bias))

    def predict_pixels(
        self, data: CohortDataModule, inputs: dict[str, np.ndarray]
    ) -> np.ndarray | None:
        found = (member.predict_pixels(data, inputs) for member in self.members.values())
        return next((pixels for pixels in found if pixels is not None), None)

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        assert self.inner is not None
        return self.inner

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        found = [
            w * self.members[n].explain(data, rows, outputs, method)
            for n, w in self.weights.items()
        ]
        return np.sum(found, axis=0)

    def unfamiliar(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return np.any([member.unfamiliar(data, rows) for member in self.members.values()], axis=0)

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray | None:
        found = (member.embed(data, rows) for member in self.members.values())
        return next((vectors for vectors in found if vectors is not None), None)

    def extra_columns(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        found = (member.extra_columns(data, rows) for member in self.members.values())
        return {name: column for columns in found for name, column in columns.items()}

    def components(self) -> dict[str, Estimator]:
        return self.members

    def summary(self) -> FitSummary:
        each = [member.summary() for member in self.members.values()]
        members = listing(f"({n}) {summary.description}" for n, summary in enumerate(each, 1))
        return FitSummary(
            f"a stack, weighted and calibrated on held-out training patients, of {members}",
            [logged for summary in each for logged in summary.curves],
            self.shares,
        )

    def holds_samples(self) -> bool:
        return any(member.holds_samples() for member in self.members.values())

    def save(self, folder: Path) -> dict[str, Any]:
        members = {name: save_estimator(each, folder) for name, each in self.members.items()}
        return {"members": members, "weights": self.weights, "bias": self.bias}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        members = {n: load_estimator(folder, each, classes) for n, each in saved["members"].items()}
        return cls(members, saved["weights"], saved["bias"])


def _fit_here(estimator: Estimator, data: CohortDataModule, seed: int) -> Estimator:
    """For a stack that only the first process fits, while the others wait for all of it."""
    return estimator.fit(data, seed)
