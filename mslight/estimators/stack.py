"""A weighted sum of estimators' log-probabilities."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing
from mslight.estimators.base import Attribution, Estimator, Finder, stable_name
from mslight.evaluate.calibrate import calibrate

TRUST = 0.1  # in a difference of log loss, for each patient; 0 would weight all members equally


@dataclass(frozen=True)
class Stack(Estimator):
    """Weighted and calibrated on held-out predictions of the whole training part.

    Args:
        members: The estimators, by name.
        weights: Of each one's log-probabilities, once fitted.
        bias: (class,) added to their sum.
        shares: Each member's share of the say, which does not depend on its calibration.
        inner: Each member's held-out probabilities for the training part.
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
        labels, groups = data.cohort.labels[rows], data.cohort.groups[rows]
        scores = np.array([_logs(self.inner[name]) for name in names])
        fits = [calibrate(each, labels, groups) for each in scores]
        shares = softmax([-TRUST * len(set(groups)) * fit.loss for fit in fits])
        weights = shares * [fit.slope for fit in fits]
        slope, bias, _ = calibrate(np.tensordot(weights, scores, 1), labels, groups)
        return replace(
            self,
            members={name: self.members[name] for name in names},
            weights=dict(zip(names, (slope * weights).tolist(), strict=True)),
            bias=bias,
            shares=dict(zip(names, shares.tolist(), strict=True)),
        )

    def combine(self, probabilities: dict[str, np.ndarray]) -> np.ndarray:
        total = sum(weight * _logs(probabilities[name]) for name, weight in self.weights.items())
        return softmax(total + self.bias, axis=1)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self.combine({name: each.predict(data, rows) for name, each in self.members.items()})

    def predict_parts(self, data: CohortDataModule, inputs: np.ndarray) -> np.ndarray | None:
        found = (member.predict_parts(data, inputs) for member in self.members.values())
        return next((parts for parts in found if parts is not None), None)

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        return self.combine(self.inner)

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, labels: np.ndarray, method: Attribution
    ) -> np.ndarray:
        found = [
            w * self.members[n].explain(data, rows, labels, method) for n, w in self.weights.items()
        ]
        return np.sum(found, axis=0)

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


def _logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(1e-300))


def save_estimator(estimator: Estimator, folder: Path, name: str) -> dict[str, Any]:
    return {"class": stable_name(type(estimator)), "saved": estimator.save(folder, name)}


def load_estimator(folder: Path, saved: dict[str, Any], find: Finder) -> Estimator:
    return find(saved["class"]).load(folder, saved["saved"], find)
