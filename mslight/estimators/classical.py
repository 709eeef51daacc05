"""Any scikit-learn estimator, tuned and calibrated in inner folds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.base import is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model import Ridge as RidgeRegression
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC, SVR

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    against_the_rest,
)
from mslight.estimators.plain import CoxRidge, fit_plain, plain_scores
from mslight.estimators.plain_files import keeps_samples, load_plain, save_plain
from mslight.evaluate.scorers import quick_score
from mslight.evaluate.splits import inner_folds
from mslight.targets import Calibration, Kind, Target

MOST_EXPLAINED = 100  # features of a sample, each of which costs a prediction
_IGNORE_ROTATION = (LogisticRegression, PLSRegression, SVC, SVR, RidgeRegression, CoxRidge)


@dataclass(frozen=True)
class _Trial:
    settings: dict[str, Any]
    calibration: Calibration
    score: float
    held_out: np.ndarray  # (row, output) uncalibrated scores


@dataclass(frozen=True)
class Tuned(Estimator):
    """Picks the settings with the best score in inner folds that keep patients apart.

    Args:
        estimator: An unfitted scikit-learn estimator.
        grid: The settings to try, as `ParameterGrid` takes them.
        view: The name of the data's view that it sees.
        target: The kind that it predicts.
        folds: Inner folds.
        repeats: Of those.
        while_tuning: Cheaper settings for the inner folds.
        balanced: Weight the samples so that all classes count equally.
        calibrated: Fit the probabilities to the inner folds' held-out scores.
        calibration: That fit, once there is one.
        inner: Held-out predictions for the training part.
    """

    calibrates_itself = True

    estimator: Any
    grid: dict[str, list] | list[dict[str, list]] = field(default_factory=dict)
    view: str = "values"
    target: Kind = "classification"
    folds: int = 3
    repeats: int = 1
    while_tuning: dict[str, Any] = field(default_factory=dict)
    balanced: bool = True
    calibrated: bool = True
    calibration: Calibration | None = None
    inner: np.ndarray | None = None

    def assumes_equal_classes(self) -> bool:
        return self.balanced or self.calibrated

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        rows, cohort = data.fold.training, data.cohort
        x = data.views[self.view](rows)
        parts = inner_folds(
            cohort.labels[rows], cohort.groups[rows], self.folds, seed, self.repeats
        )
        fixed = self._fixed_settings(x, seed)
        compact = _rotate(x) if isinstance(self.estimator, _IGNORE_ROTATION) else x
        trials = [
            self._try(fixed | each, compact, data, parts) for each in ParameterGrid(self.grid)
        ]
        best = max(trials, key=lambda trial: (round(trial.score, 9), -trial.calibration.loss))
        calibration = best.calibration if self.calibrated else Calibration(1.0, np.zeros(1), 0.0)
        estimator = self._fit(best.settings, x, cohort.outcomes[rows], cohort.target)
        inner = cohort.target.link(calibration.slope * best.held_out + calibration.bias)
        return replace(self, estimator=estimator, calibration=calibration, inner=inner)

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        assert self.inner is not None
        return self.inner

    def _fixed_settings(self, x: np.ndarray, seed: int) -> dict[str, Any]:
        own = self.estimator.get_params()
        fixed: dict[str, Any] = {"random_state": seed} if "random_state" in own else {}
        # These go by the number of columns, which a rotation changes.
        if own.get("gamma") in ("scale", "auto"):
            variance = x.var() if own["gamma"] == "scale" else 1
            fixed["gamma"] = float(1 / (x.shape[1] * variance or 1))
        return fixed

    def _try(
        self,
        settings: dict[str, Any],
        x: np.ndarray,
        data: CohortDataModule,
        parts: list[tuple[np.ndarray, np.ndarray]],
    ) -> _Trial:
        rows, target, quick = data.fold.training, data.cohort.target, self.while_tuning | settings
        outcomes, groups = data.cohort.outcomes[rows], data.cohort.groups[rows]
        scores = [
            plain_scores(self._fit(quick, x[fit], outcomes[fit], target), x[held])
            for fit, held in parts
        ]
        held = np.concatenate([part for _, part in parts])
        slope, bias, loss = target.calibrate(np.vstack(scores), outcomes[held], groups[held])
        found = [
            quick_score(target, target.link(slope * score + bias), outcomes[part], groups[part])
            for score, (_, part) in zip(scores, parts, strict=True)
        ]
        by_row = pd.DataFrame(np.vstack(scores)).groupby(held).mean()  # over the repeats
        held_out = by_row.reindex(range(len(rows))).fillna(by_row.mean()).to_numpy()
        return _Trial(settings, Calibration(slope, bias, loss), float(np.nansum(found)), held_out)

    def _fit(
        self, settings: dict[str, Any], x: np.ndarray, outcomes: np.ndarray, target: Target
    ) -> Any:
        estimator = clone(self.estimator).set_params(**settings)
        return fit_plain(estimator, x, outcomes, target, self.balanced)

    def _scores(self, x: np.ndarray) -> np.ndarray:
        assert self.calibration is not None
        return self.calibration.slope * plain_scores(self.estimator, x) + self.calibration.bias

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return data.cohort.target.link(self._scores(data.views[self.view](rows)))

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        """How far the score falls when one feature is set to its mean.

        All zero if its view does not start with the features.
        """
        x, values = data.views[self.view](rows), data.prepared.values[rows]
        found, estimator = np.zeros(values.shape), self.estimator
        if not np.array_equal(x, values[:, : x.shape[1]]):
            return found
        weights = getattr(estimator, "coef_", getattr(estimator, "feature_importances_", 1))
        promise = np.abs(x) * np.abs(np.atleast_2d(weights)).max(axis=0)
        for row, output in enumerate(outputs):
            tried = np.argsort(-promise[row], kind="stable")[:MOST_EXPLAINED]
            copies = np.tile(x[row], (len(tried) + 1, 1))
            copies[np.arange(len(tried)), tried] = 0
            scores = against_the_rest(self._scores(copies))[:, output]
            found[row, tried] = scores[-1] - scores[:-1]
        return found

    def summary(self) -> FitSummary:
        return FitSummary(f"scikit-learn's {type(self.estimator).__name__}")

    def holds_samples(self) -> bool:
        return keeps_samples(self.estimator)

    def save(self, folder: Path) -> dict[str, Any]:
        assert self.calibration is not None
        return {
            "file": save_plain(self.estimator, folder),
            "view": self.view,
            "balanced": self.assumes_equal_classes(),
            **self.calibration._asdict(),
        }

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        return cls(
            load_plain(folder / Path(saved["file"]).name, classes.trusted),
            view=saved["view"],
            balanced=saved["balanced"],
            calibrated=saved["balanced"],
            calibration=Calibration(saved["slope"], np.array(saved["bias"]), saved["loss"]),
        )


def as_estimator(given: Any) -> Estimator:
    """One of mslight's estimators as it is; one of scikit-learn's with no settings to tune."""
    if hasattr(given, "get_params"):
        return Tuned(given, target="classification" if is_classifier(given) else "regression")
    return given


def _rotate(x: np.ndarray) -> np.ndarray:
    """Wide data in as many columns as it has rows, with all distances kept: tuning is quick."""
    if x.shape[1] <= len(x):
        return x
    variances, directions = np.linalg.eigh((x @ x.T).astype(np.float64))
    return directions * np.sqrt(variances.clip(0))
