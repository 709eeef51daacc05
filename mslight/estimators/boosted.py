"""Boosted trees for a stack: they find thresholds and interactions that smooth models miss."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import xgboost

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    against_the_rest,
    new_file,
)
from mslight.estimators.plain import fit_plain
from mslight.estimators.plain_files import load_boosted
from mslight.evaluate.splits import INNER_FOLDS, inner_folds

STEP = 0.25  # standard deviations. Trees cut at values that they saw, which must be no patient's
MOST_FEATURES = 500
_OBJECTIVES = {"regression": "reg:squarederror", "survival": "survival:cox"}


@dataclass(frozen=True)
class Boosted(Estimator):
    """The average of XGBoost models that each leave out one part of the patients.

    Args:
        settings: Arguments of XGBoost's estimators.
        models: Once fitted.
        columns: The features that each of them sees: those with the largest effects.
        inner: Held-out predictions for the training part.
    """

    prior = 0.4  # in most small cohorts, trees do worse than smooth models

    settings: dict[str, Any] = field(default_factory=dict)
    models: list[Any] = field(default_factory=list)
    columns: list[np.ndarray] = field(default_factory=list)
    inner: np.ndarray | None = None

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        rows, cohort, target = data.fold.training, data.cohort, data.cohort.target
        x, outcomes = _rounded(data, rows), cohort.outcomes[rows]
        models, columns, scores = [], [], np.zeros((len(rows), len(target.predicted)))
        for fit, held in inner_folds(cohort.labels[rows], cohort.groups[rows], INNER_FOLDS, seed):
            effects = target.effect_sizes(x[fit], outcomes[fit])
            kept = np.sort(np.argsort(-effects, kind="stable")[:MOST_FEATURES])
            model = fit_plain(self._new(target.kind, seed), x[fit][:, kept], outcomes[fit], target)
            scores[held] = _margins(model, x[held][:, kept])
            models.append(model)
            columns.append(kept)
        return replace(self, models=models, columns=columns, inner=target.link(scores))

    def _new(self, kind: str, seed: int) -> Any:
        if kind in _OBJECTIVES:
            objective = _OBJECTIVES[kind]
            return xgboost.XGBRegressor(objective=objective, random_state=seed, **self.settings)
        return xgboost.XGBClassifier(random_state=seed, **self.settings)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        x, members = _rounded(data, rows), zip(self.models, self.columns, strict=True)
        return data.cohort.target.link(np.mean([_margins(m, x[:, c]) for m, c in members], axis=0))

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        assert self.inner is not None
        return self.inner

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        """Shapley values. Trees have no derivative: for sensitivity, the slope from the mean."""
        x = _rounded(data, rows)
        found = np.zeros(x.shape)
        for model, kept in zip(self.models, self.columns, strict=True):
            shares = model.get_booster().predict(xgboost.DMatrix(x[:, kept]), pred_contribs=True)
            by_output = _by_output(model, shares.reshape(len(x), -1, len(kept) + 1).swapaxes(1, 2))
            found[:, kept] += against_the_rest(by_output)[np.arange(len(x)), :-1, outputs]
        return found / len(self.models) / (np.abs(x).clip(1) if method == "sensitivity" else 1)

    def summary(self) -> FitSummary:
        return FitSummary(f"an average of {len(self.models)} sets of boosted trees")

    def save(self, folder: Path) -> dict[str, Any]:
        files = []
        for model in self.models:
            model.save_model(file := new_file(folder, "trees.json"))
            files.append(file.name)
        return {"columns": self.columns, "files": files}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        models = [load_boosted(folder / Path(file).name) for file in saved["files"]]
        return cls(models=models, columns=saved["columns"])


def _rounded(data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
    return np.round(data.prepared.values[rows] / STEP) * STEP


def _margins(model: Any, x: np.ndarray) -> np.ndarray:
    return _by_output(model, model.predict(x, output_margin=True).reshape(len(x), -1))


def _by_output(model: Any, margins: np.ndarray) -> np.ndarray:
    """For two classes, XGBoost gives one margin along the last axis."""
    two = isinstance(model, xgboost.XGBClassifier) and margins.shape[-1] == 1
    return margins * np.array([-0.5, 0.5] if two else 1.0)
