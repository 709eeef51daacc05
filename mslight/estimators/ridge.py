"""Ridge regression on the standardised values.

With hundreds of patients and thousands of features it is hard to beat. Several are scored on
held-out training patients, and averaged by how well they did: linear ones that lean more or less
on each feature's effect size, and on request one with a radial-basis kernel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.metrics.pairwise import rbf_kernel

from mslight.arguments import convert
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    against_the_rest,
)
from mslight.evaluate.splits import INNER_FOLDS, inner_folds
from mslight.targets import Target

PENALTIES = np.array([0.01, 0.1, 1.0, 10.0])  # against a kernel whose diagonal averages 1
POWERS = (0, 1, 2, 4)  # of the effect size: 0 keeps all features, 4 only the clearest few
KERNEL_FEATURES = 10_000  # bounds what a saved model holds
GAMMA = 0.5
MOST_FEATURES = 2000  # for a cohort of more samples than this, so that time grows linearly


@dataclass(frozen=True)
class Radial:
    """A radial-basis term. Its `support` is the training samples' `kept` values times `scale`."""

    kept: np.ndarray
    scale: np.ndarray
    support: np.ndarray
    dual: np.ndarray

    def kernel(self, x: np.ndarray) -> np.ndarray:
        return rbf_kernel(x[:, self.kept] * self.scale, self.support, GAMMA)

    def slopes(self, x: np.ndarray, labels: np.ndarray) -> np.ndarray:
        pull = self.kernel(x) * against_the_rest(self.dual).T[labels]
        towards = pull @ self.support - pull.sum(axis=1)[:, None] * x[:, self.kept] * self.scale
        found = np.zeros(x.shape)
        found[:, self.kept] = 2 * GAMMA * self.scale * towards
        return found


@dataclass(frozen=True)
class Regression:
    """Scores (row, output) from a `weight` (feature, output), a `bias` and a `radial` term."""

    weight: np.ndarray
    bias: np.ndarray
    radial: Radial | None = None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        scores = x @ self.weight + self.bias
        return scores + self.radial.kernel(x) @ self.radial.dual if self.radial else scores

    def mixed(self, mix: np.ndarray) -> "Regression":
        """With its outputs combined by `mix` (output, class)."""
        radial = self.radial and replace(self.radial, dual=self.radial.dual @ mix)
        return Regression(self.weight @ mix, self.bias @ mix, radial)


@dataclass(frozen=True)
class Ridge(Estimator):
    """The average of ridge regressions, calibrated.

    Args:
        kernel: Add the radial-basis one. It holds the training samples' values, and its cost
            grows with the cube of their number.
        regression: The result.
        inner: Its held-out probabilities for the training part.
    """

    calibrates_itself = True

    kernel: bool = False
    regression: Regression | None = None
    inner: np.ndarray | None = None

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        rows, cohort, sets = data.fold.training, data.cohort, data.prepared.feature_sets()
        values, target = data.prepared.values, cohort.target
        outcomes, groups = cohort.outcomes[rows], cohort.groups[rows]
        classes = len(target.predicted)
        count = (len(sets) * len(POWERS) + self.kernel) * len(PENALTIES)
        held_out = np.zeros((len(rows), count, classes))
        for fit, held in inner_folds(cohort.labels[rows], groups, INNER_FOLDS, seed):
            fits, x = (
                self._regressions(values[rows[fit]], outcomes[fit], target, sets),
                values[rows[held]],
            )
            held_out[held] = np.hstack([each(x) for each in fits]).reshape(
                len(held), count, classes
            )
        blend = _blend(held_out, outcomes, groups, target)
        scores = np.einsum("e,rec->rc", blend, held_out)
        slope, bias, _ = target.calibrate(scores, outcomes, groups)
        mixes = np.kron(slope * blend[:, None], np.eye(classes)).reshape(
            -1, len(PENALTIES) * classes, classes
        )
        fits = self._regressions(values[rows], outcomes, target, sets)
        parts = [regression.mixed(mix) for regression, mix in zip(fits, mixes, strict=True)]
        weight = np.sum([part.weight for part in parts], axis=0)
        whole = Regression(weight, bias + sum(part.bias for part in parts), parts[-1].radial)
        return replace(self, regression=whole, inner=target.link(slope * scores + bias))

    def _regressions(
        self, x: np.ndarray, outcomes: np.ndarray, target: Target, sets: np.ndarray
    ) -> Iterator[Regression]:
        """Each has an output for every penalty and class."""
        effect = target.effect_sizes(x, outcomes)
        targets, weights = target.linear(outcomes), target.weights(outcomes)
        for mask in sets:
            yield from regressions(x, effect * mask, targets, weights)
        if self.kernel:
            kept = np.flatnonzero((effect >= np.sort(effect)[-KERNEL_FEATURES:][0]) & (effect > 0))
            support = x[:, kept] * _unit(effect[kept])
            dual = _duals(rbf_kernel(support, gamma=GAMMA), targets, weights)
            radial = Radial(kept, _unit(effect[kept]), support, dual)
            yield Regression(np.zeros((x.shape[1], dual.shape[1])), dual.sum(axis=0), radial)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        assert self.regression is not None
        return data.cohort.target.link(self.regression(data.prepared.values[rows]))

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        assert self.inner is not None
        return self.inner

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        assert self.regression is not None
        x, radial, at_sample = (
            data.prepared.values[rows],
            self.regression.radial,
            method == "sensitivity",
        )
        slopes = against_the_rest(self.regression.weight).T[outputs]
        if radial:  # half way from the mean, which is 0, stands for the whole way
            slopes = slopes + radial.slopes(x if at_sample else x / 2, outputs)
        return slopes if at_sample else slopes * x

    def summary(self) -> FitSummary:
        kinds = "linear and radial-basis" if self.kernel else "linear"
        return FitSummary(f"an average of {kinds} ridge regressions on the values")

    def holds_samples(self) -> bool:
        return self.kernel

    def save(self, folder: Path) -> dict[str, Any]:
        assert self.regression is not None
        return asdict(self.regression)

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        regression = convert(saved, Regression)
        return cls(regression.radial is not None, regression)


def _unit(scale: np.ndarray) -> np.ndarray:
    return (scale / (np.linalg.norm(scale) or 1)).astype(np.float32)


def _duals(kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(row, penalty x class). Adding 1 to the kernel gives an intercept."""
    gram = kernel.astype(np.float64) + 1
    return np.hstack([np.linalg.solve(gram + np.diag(p / weights), targets) for p in PENALTIES])


def regressions(
    x: np.ndarray,
    effect: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    powers: Sequence[float] = POWERS,
) -> Iterator[Regression]:
    """One per power of the effect sizes, solved among rows or features, whichever are fewer."""
    most = MOST_FEATURES if len(x) > MOST_FEATURES else None
    kept = np.sort(np.argsort(-effect, kind="stable")[: (effect > 0).sum()][:most])
    own, tall = x[:, kept], len(x) > len(kept)
    if tall:
        rooted = np.c_[own, np.ones(len(x), own.dtype)] * np.sqrt(weights, dtype=own.dtype)[:, None]
        gram, pull = rooted.T @ rooted, rooted.T @ (np.sqrt(weights)[:, None] * targets)
    for power in powers:
        scale = _unit(effect[kept] ** power)
        if tall:
            both = np.r_[scale, 1.0][:, None]
            systems = (both * gram * both.T + p * np.eye(len(both)) for p in PENALTIES)
            solved = both * np.hstack([np.linalg.solve(each, both * pull) for each in systems])
        else:
            scaled = own * scale
            dual = _duals(scaled @ scaled.T, targets, weights)
            solved = np.vstack([scale[:, None] * (scaled.T @ dual.astype("f4")), dual.sum(axis=0)])
        weight = np.zeros((x.shape[1], solved.shape[1]), np.float32)
        weight[kept] = solved[:-1]
        yield Regression(weight, solved[-1])


def _blend(
    held_out: np.ndarray, outcomes: np.ndarray, groups: np.ndarray, target: Target
) -> np.ndarray:
    """A coefficient for each regression, from their held-out scores (row, regression, class)."""
    fits = [target.calibrate(scores, outcomes, groups) for scores in held_out.swapaxes(0, 1)]
    slope, loss = np.array([(fit.slope, fit.loss) for fit in fits]).T
    # Likelihood weights, tempered: picking the single best is noisy with few patients.
    return slope * softmax(-0.25 * len(set(groups)) * loss)
