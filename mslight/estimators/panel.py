"""A few markers and a formula on their measured values, all chosen from the training part."""

import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

from mslight.arguments import convert
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    against_the_rest,
)
from mslight.estimators.formula import Formula
from mslight.estimators.plain import fit_plain, plain_scores
from mslight.evaluate.scorers import quick_score
from mslight.evaluate.splits import INNER_FOLDS, inner_folds
from mslight.targets import Target
from mslight.transforms.intensities import Imputation, Logarithm, Normalizer
from mslight.transforms.scaling import Scaling

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20)  # that `auto` tries
HALVES = 40  # random halves of the patients, in each of which the lasso picks markers
SHORTLIST = 200  # features with the largest effects in a half, which it picks from


@dataclass(frozen=True)
class Panel(Estimator):
    """Stability selection (Meinshausen and Bühlmann), then a linear model.

    Args:
        size: How many markers. `auto` takes the fewest within one standard error of the best.
        estimator: An unfitted linear estimator for the target.
        formula: The result.
        inner: Held-out predictions for the training part, with markers chosen without them.
    """

    size: int | Literal["auto"]
    estimator: Any = None
    formula: Formula | Any = None
    inner: np.ndarray | None = None

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        cohort, rows, target = data.cohort, data.fold.training, data.cohort.target
        usable = _usable(data)
        sizes: Any = [n for n in SIZES if n <= len(usable)] if self.size == "auto" else [self.size]
        check_size(self.size, data)
        logarithms, fill, logs = _logs(data, usable)
        outcomes, groups = cohort.outcomes[rows], cohort.groups[rows]
        parts = inner_folds(cohort.labels[rows], groups, INNER_FOLDS, seed)
        held_out = np.zeros((len(sizes), len(rows), len(target.predicted)))
        for fit, held in parts:
            votes = _votes(logs[fit], outcomes[fit], groups[fit], target, sizes, seed)
            for scores, chosen in zip(held_out, _leading(votes, sizes), strict=True):
                weight, bias = self._regress(logs[np.ix_(fit, chosen)], outcomes[fit], target)
                scores[held] = logs[np.ix_(held, chosen)] @ weight + bias
        fits = [target.calibrate(scores, outcomes, groups) for scores in held_out]
        inner = [target.link(f.slope * s + f.bias) for f, s in zip(fits, held_out, strict=True)]
        found = [
            [quick_score(target, p[h], outcomes[h], groups[h]) for _, h in parts] for p in inner
        ]
        curve = pd.DataFrame(found).agg(["mean", "sem"], axis=1).fillna(0)
        enough = curve["mean"].max() - curve["sem"][curve["mean"].idxmax()]
        best = int(np.argmax(curve["mean"] >= enough))
        chosen = _leading(_votes(logs, outcomes, groups, target, sizes, seed), sizes)[best]
        weight, bias = self._regress(logs[:, chosen], outcomes, target)
        formula = Formula(
            cohort.measured.features["feature"].to_numpy()[usable[chosen]].tolist(),
            [logarithms[index] for index in chosen],
            fill[chosen],
            logs[:, chosen].mean(axis=0),
            weight,
            bias,
            {"size": sizes, "score": list(curve["mean"]), "error": list(curve["sem"])},
        )
        calibrated = formula.rescaled(fits[best].slope, fits[best].bias)
        return replace(self, formula=calibrated, inner=inner[best])

    def _regress(
        self, logs: np.ndarray, outcomes: np.ndarray, target: Target
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weight and bias on the logs themselves, from a fit to their z-scores."""
        scaling, count = Scaling.fit(logs), logs.shape[1]
        fitted = fit_plain(clone(self.estimator), scaling(logs), outcomes, target)
        scores = plain_scores(fitted, np.eye(count + 1, count, -1))  # at 0, then at each unit step
        weight = (scores[1:] - scores[0]) / scaling.scale[:, None]
        return weight, scores[0] - scaling.mean @ weight

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        formula = self.formula
        return data.cohort.target.link(
            formula.logs(data.cohort, rows) @ formula.weight + formula.bias
        )

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        assert self.inner is not None
        return self.inner

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        formula, found = self.formula, np.zeros((len(rows), data.prepared.values.shape[1]))
        steps = 1 if method == "sensitivity" else formula.logs(data.cohort, rows) - formula.mean
        found[:, formula.columns(data.cohort)] = against_the_rest(formula.weight).T[outputs] * steps
        return found

    def as_formula(self) -> Formula:
        return self.formula

    def summary(self) -> FitSummary:
        size = "as few markers as do well" if self.size == "auto" else f"{self.size} markers"
        return FitSummary(
            f"a linear formula on the logs of {size}, chosen in each training part by how often "
            f"the lasso picked them in {HALVES} random halves of its patients"
        )

    def save(self, folder: Path) -> dict[str, Any]:
        return asdict(self.formula)

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        return cls(len(saved["features"]), formula=convert(saved, Formula))


def check_size(size: int | Literal["auto"], data: CohortDataModule) -> None:
    if size != "auto" and size > (usable := len(_usable(data))):
        raise InputError(
            f"panel.size={size} is larger than the table: it has {usable} features that vary and "
            "pass the filters. Choose a smaller size, or auto."
        )


def _usable(data: CohortDataModule) -> np.ndarray:
    """The measured features that pass the fold's filters."""
    count = data.cohort.measured.intensities.shape[1]
    return np.flatnonzero(np.ptp(data.uncorrected.values[data.fold.training, :count], axis=0) > 0)


def _logs(data: CohortDataModule, usable: np.ndarray) -> tuple[list, np.ndarray, np.ndarray]:
    """For those columns: their logarithms, what a gap gets, and the training rows' filled logs."""
    measured = data.cohort.measured.intensities[data.fold.training]
    logs, fill = np.zeros(measured.shape), np.zeros(measured.shape[1])
    logarithms, given = np.empty(len(fill), object), getattr(data.settings, "logged", None)
    for name, mask in (data.prepared.sources() or {"": np.ones(len(fill), bool)}).items():
        own = np.flatnonzero(mask[: len(fill)])
        logged = data.cohort.measured.logged(name) if given is None else given
        logarithm = Logarithm.fit(measured[:, own], logged)
        logs[:, own], logarithms[own] = logarithm(measured[:, own]), logarithm
        if logarithm.scale != "presence":  # where a gap is a 0
            # A sample that lacks a whole table says nothing about how faint its markers are.
            rows, columns = ~np.isnan(measured[:, own]).all(axis=1), np.intersect1d(own, usable)
            imputation: Imputation = "lowest" if rows.all() else "median"
            fill[columns] = Normalizer.fit(logs[np.ix_(rows, columns)], None, imputation).fill
    filled = np.where(np.isnan(logs), fill, logs)
    return list(logarithms[usable]), fill[usable], filled[:, usable]


def _votes(
    logs: np.ndarray,
    outcomes: np.ndarray,
    groups: np.ndarray,
    target: Target,
    sizes: list[int],
    seed: int,
) -> np.ndarray:
    """(size, feature): in how many halves each is among the lasso's first so many."""
    z, wanted = Scaling.fit(logs)(logs), target.linear(outcomes)
    root, patients = np.sqrt(target.weights(outcomes))[:, None], np.unique(groups)
    votes = np.tile(1e-3 * np.tanh(target.effect_sizes(z, outcomes)), (len(sizes), 1))  # for ties
    rng = np.random.default_rng(seed)
    for half in range(HALVES):
        rows = np.isin(groups, rng.permutation(patients)[: (len(patients) + 1) // 2])
        both = np.c_[z[rows], wanted[rows, half % wanted.shape[1]]]  # classes take turns
        both = root[rows] * (both - np.average(both, axis=0, weights=root[rows, 0] ** 2))
        x, y = both[:, :-1], both[:, -1]
        short = np.argsort(-np.abs(y @ x), kind="stable")[: max(SHORTLIST, sizes[-1])]
        for tally, chosen in zip(votes, _lasso_sets(x[:, short], y, sizes), strict=True):
            tally[short[chosen]] += 1
    return votes


def _lasso_sets(x: np.ndarray, y: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """For each size, the columns that the lasso holds when it first holds so many."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        active = lars_path(x, y, method="lasso", max_iter=2 * sizes[-1])[2] != 0  # (column, step)
    counts = np.maximum.accumulate(active.sum(axis=0))
    steps = np.searchsorted(counts, np.minimum(sizes, counts[-1]))
    return [np.flatnonzero(active[:, step]) for step in steps]


def _leading(votes: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    return [np.argsort(-v, kind="stable")[:size] for v, size in zip(votes, sizes, strict=True)]
