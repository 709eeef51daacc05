"""A weighted sum of estimators' scores, such as their log-probabilities."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing
from mslight.estimators.base import Attribution, Estimator, Finder, stable_name
from mslight.targets import Target

TRUST = 0.03  # in a difference of log loss, for each patient; 0 would weight all members equally


@dataclass(frozen=True)
class Stack(Estimator):
    """Weighted and calibrated on held-out predictions of the whole training part.

    Args:
        members: The estimators, by name.
        weights: Of each one's scores, once fitted.
        bias: (class,) added to their sum.
        shares: Each member's share of the say, which does not depend on its calibration.
        inner: Each member's held-out predictions for the training part.
    """

    members: dict[str, Estimator]
    weights: dict[str, float] = field(default_factory=dict)
    bias: np.ndarray = field(default_factory=lambda: np.zeros(1))
    shares: dict[str, float] = field(default_factory=dict)
    inner: dict[str, np.ndarray] = field(default_factory=dict)

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        members = {name: member.fit(data, seed) for name, member in self.members.items()}
        inner = {name: member.held_out(data, seed) for name, member in members.items()}
        return replace(self, members=members, inner=inner).without(data)

    def without(self, data: CohortDataModule, *left_out: str) -> Self:
        """Weighted anew, as if those members had never been there."""
        rows, names = data.fold.training, [name for name in self.members if name not in left_out]
        target, outcomes, groups = (
            data.cohort.target,
            data.cohort.outcomes[rows],
            data.cohort.groups[rows],
        )
        scores = np.array([target.unlink(self.inner[name]) for name in names])
        fits = [target.calibrate(each, outcomes, groups) for each in scores]
        priors = np.log([self.members[name].prior for name in names])
        shares = softmax([-TRUST * len(set(groups)) * fit.loss for fit in fits] + priors)
        weights = shares * [fit.slope for fit in fits]
        slope, bias, _ = target.calibrate(np.tensordot(weights, scores, 1), outcomes, groups)
        return replace(
            self,
            members={name: self.members[name] for name in names},
            weights=dict(zip(names, (slope * weights).tolist(), strict=True)),
            bias=bias,
            shares=dict(zip(names, shares.tolist(), strict=True)),
        )

    def combine(self, target: Target, predictions: dict[str, np.ndarray]) -> np.ndarray:
        parts = (weight * target.unlink(predictions[n]) for n, weight in self.weights.items())
        return target.link(sum(parts, self.bias))

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        each = {name: member.predict(data, rows) for name, member in self.members.items()}
        return self.combine(data.cohort.target, each)

    def predict_parts(self, data: CohortDataModule, inputs: np.ndarray) -> np.ndarray | None:
        found = (member.predict_parts(data, inputs) for member in self.members.values())
        return next((parts for parts in found if parts is not None), None)

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        return self.combine(data.cohort.target, self.inner)

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        found = [
            w * self.members[n].explain(data, rows, outputs, method)
            for n, w in self.weights.items()
        ]
        return np.sum(found, axis=0)

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray | None:
        found = (member.embed(data, rows) for member in self.members.values())
        return next((vectors for vectors in found if vectors is not None), None)

    def needs(self) -> list[str]:
        each = [member.needs() for member in self.members.values()]
        return sorted(set().union(*each)) if all(each) else []

    def calls(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        return {k: v for each in self.members.values() for k, v in each.calls(data, rows).items()}

    def describe(self) -> str:
        parts = listing(
            f"({n}) {each.describe()}" for n, each in enumerate(self.members.values(), 1)
        )
        return f"a stack, weighted and calibrated on held-out training patients, of {parts}"

    def holds_samples(self) -> bool:
        return any(member.holds_samples() for member in self.members.values())

    def save(self, folder: Path, name: str) -> dict[str, Any]:
        members = {key: save_estimator(each, folder, key) for key, each in self.members.items()}
        return {"members": members, "weights": self.weights, "bias": self.bias}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], find: Finder) -> Self:
        members = {
            key: load_estimator(folder, each, find) for key, each in saved["members"].items()
        }
        return cls(members, saved["weights"], saved["bias"])


def save_estimator(estimator: Estimator, folder: Path, name: str) -> dict[str, Any]:
    return {"class": stable_name(type(estimator)), "saved": estimator.save(folder, name)}


def load_estimator(folder: Path, saved: dict[str, Any], find: Finder) -> Estimator:
    return find(saved["class"]).load(folder, saved["saved"], find)
