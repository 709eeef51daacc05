"""scikit-learn's and XGBoost's models, tuned and calibrated in inner folds."""

import json
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import clone, config_context
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator, Finder
from mslight.evaluate.calibrate import Calibration, by_unit, calibrate
from mslight.evaluate.metrics import auc
from mslight.evaluate.splits import inner_folds
from mslight.targets import balanced_weights

_IGNORE_ROTATION = (LogisticRegression, PLSRegression, SVC)
_TRUSTED = ["sklearn.tree._tree.Tree"]  # besides what skops itself trusts


@dataclass(frozen=True)
class _Trial:
    settings: dict[str, Any]
    calibration: Calibration
    auc: float


@dataclass(frozen=True)
class Tuned(Estimator):
    """Picks the settings with the best AUC in inner folds that keep patients apart.

    Args:
        estimator: An unfitted scikit-learn estimator.
        grid: The settings to try, as `ParameterGrid` takes them.
        view: The name of the data's view that it sees.
        folds: Inner folds.
        repeats: Of those.
        while_tuning: Cheaper settings for the inner folds.
        balanced: Weight the samples so that all classes count equally.
        calibrated: Fit the probabilities to the inner folds' held-out scores.
        calibration: That fit, once there is one.
    """

    estimator: Any
    grid: dict[str, list] | list[dict[str, list]] = field(default_factory=dict)
    view: str = "values"
    folds: int = 3
    repeats: int = 1
    while_tuning: dict[str, Any] = field(default_factory=dict)
    balanced: bool = True
    calibrated: bool = True
    calibration: Calibration | None = None

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        rows = data.fold.training
        x, labels, groups = (
            data.views[self.view](rows),
            data.cohort.labels[rows],
            data.cohort.groups[rows],
        )
        parts = inner_folds(labels, groups, self.folds, seed, self.repeats)
        fixed = self._fixed_settings(x, seed)
        compact = _rotate(x) if isinstance(self.estimator, _IGNORE_ROTATION) else x
        trials = [
            self._try(fixed | settings, compact, labels, groups, parts)
            for settings in ParameterGrid(self.grid)
        ]
        best = max(trials, key=lambda trial: (round(trial.auc, 9), -trial.calibration.loss))
        calibration = best.calibration if self.calibrated else Calibration(1.0, np.zeros(1), 0.0)
        return replace(self, estimator=self._fit(best.settings, x, labels), calibration=calibration)

    def _fixed_settings(self, x: np.ndarray, seed: int) -> dict[str, Any]:
        own = self.estimator.get_params()
        fixed: dict[str, Any] = {"random_state": seed} if "random_state" in own else {}
        if own.get("gamma") in (
            "scale",
            "auto",
        ):  # They go by the columns, which a rotation changes.
            fixed["gamma"] = float(
                1 / (x.shape[1] * (x.var() if own["gamma"] == "scale" else 1) or 1)
            )
        return fixed

    def _try(
        self,
        settings: dict[str, Any],
        x: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        parts: list[tuple[np.ndarray, np.ndarray]],
    ) -> _Trial:
        quick = self.while_tuning | settings
        scores = [_scores(self._fit(quick, x[fit], labels[fit]), x[held]) for fit, held in parts]
        held = np.concatenate([part for _, part in parts])
        calibration = calibrate(np.vstack(scores), labels[held], groups[held])
        areas = [
            auc(*by_unit(softmax(calibration.slope * score, axis=1), labels[part], groups[part]))
            for score, (_, part) in zip(scores, parts, strict=True)
        ]
        return _Trial(settings, calibration, float(np.nansum(areas)))

    def _fit(self, settings: dict[str, Any], x: np.ndarray, labels: np.ndarray) -> Any:
        estimator = clone(self.estimator).set_params(**settings)
        # Checking the settings of each tree is slow.
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # in poor corners of a grid
            if not isinstance(estimator, PLSRegression):
                weights = balanced_weights(labels) if self.balanced else None
                return estimator.fit(x, labels, sample_weight=weights)
            warnings.filterwarnings("ignore", "y residual is constant|invalid value")
            rank = np.linalg.matrix_rank((x - x.mean(axis=0))[:200, :2000])
            estimator.n_components = max(1, min(estimator.n_components, rank))
            return estimator.fit(x, np.eye(labels.max() + 1)[labels])

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        assert self.calibration is not None
        scores = _scores(self.estimator, data.views[self.view](rows))
        return softmax(self.calibration.slope * scores + self.calibration.bias, axis=1)

    def holds_samples(self) -> bool:
        return isinstance(self.estimator, SVC)

    def save(self, folder: Path, name: str) -> dict[str, Any]:
        import skops.io

        if hasattr(self.estimator, "save_model"):
            self.estimator.save_model(folder / (file := "xgboost.json"))
        else:
            skops.io.dump(self.estimator, folder / (file := "estimator.skops"))
        assert self.calibration is not None
        return {"file": file, "view": self.view, **self.calibration._asdict()}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], find: Finder) -> Self:
        if saved["file"] == "xgboost.json":
            estimator = load_boosted(folder / "xgboost.json")
        else:
            import skops.io

            estimator = skops.io.load(folder / "estimator.skops", trusted=_TRUSTED)
            for tree in getattr(estimator, "estimators_", ()):
                nodes = tree.tree_.__getstate__()["nodes"]
                if len(nodes) != tree.tree_.node_count:
                    raise ValueError("a tree has lost nodes")
                links = (nodes[key] for key in ("left_child", "right_child", "feature"))
                _check_tree(*links, features=estimator.n_features_in_)
        calibration = Calibration(saved["slope"], np.array(saved["bias"]), saved["loss"])
        return cls(estimator, view=saved["view"], calibration=calibration)


def load_boosted(file: Path) -> Any:
    from xgboost import XGBClassifier

    for tree in json.loads(file.read_bytes())["learner"]["gradient_booster"]["model"]["trees"]:
        links = (
            np.array(tree[key]) for key in ("left_children", "right_children", "split_indices")
        )
        _check_tree(*links, features=int(tree["tree_param"]["num_feature"]))
    estimator = XGBClassifier()
    estimator.load_model(file)
    return estimator


def _check_tree(*links: np.ndarray, features: int) -> None:
    """The libraries follow a tree's indices unchecked, out of their memory or round in a circle."""
    forks, count = np.flatnonzero(links[0] != -1), len(links[0])
    left, right, feature = (each[forks] for each in links)
    onward = (np.minimum(left, right) > forks) & (np.maximum(left, right) < count)
    if not (count and onward.all() and ((feature >= 0) & (feature < features)).all()):
        raise ValueError("a tree's nodes point outside it")


def _rotate(x: np.ndarray) -> np.ndarray:
    """Wide data in as many columns as it has rows, with all distances kept: tuning is quick."""
    if x.shape[1] <= len(x):
        return x
    variances, directions = np.linalg.eigh((x @ x.T).astype(np.float64))
    return directions * np.sqrt(variances.clip(0))


def _scores(estimator: Any, x: np.ndarray) -> np.ndarray:
    """Something like logits (row, class), whatever the estimator offers."""
    if isinstance(estimator, PLSRegression):
        return np.nan_to_num(estimator.predict(x)).astype(np.float64)
    if hasattr(estimator, "decision_function"):
        margin = estimator.decision_function(x).astype(np.float64)
        return np.c_[-margin, margin] / 2 if margin.ndim == 1 else margin
    return np.log(estimator.predict_proba(x).astype(np.float64) + 0.01)
