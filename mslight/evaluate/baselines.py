"""Classical models, tuned and calibrated in inner folds that keep patients apart."""

import warnings
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC

from mslight.errors import InputError
from mslight.evaluate.calibrate import balanced_weights, by_unit, calibrate
from mslight.evaluate.metrics import auc
from mslight.evaluate.splits import inner_folds

Grid = dict[str, list[Any]] | list[dict[str, list[Any]]]

GRIDS: dict[str, Grid] = {
    "logistic": {"C": [0.001, 0.01, 0.1, 1, 10, 100]},
    "plsda": {"n_components": [1, 2, 3, 5, 8]},
    "svm": [
        {"kernel": ["rbf"], "C": [1, 10, 100]},
        {"kernel": ["linear"], "C": [0.001, 0.01, 0.1]},
    ],
    "forest": {"min_samples_leaf": [1, 3]},
    "xgboost": {"max_depth": [2, 4]},
}
_IGNORE_ROTATION = ("logistic", "plsda", "svm")
_WHILE_TUNING = {"forest": {"n_estimators": 60}}  # else the forest takes most of a small run
_TRUSTED = ["sklearn.tree._tree.Tree"]  # besides what skops itself trusts


def make_estimator(method: str, seed: int, **settings: Any) -> Any:
    if method == "xgboost":
        from xgboost import XGBClassifier

        usual = {"n_estimators": 150, "learning_rate": 0.1, "colsample_bytree": 0.3}
        small = {"max_bin": 32, "min_child_weight": 0.5}  # cohorts are dozens, not thousands
        return XGBClassifier(random_state=seed, **(usual | small | settings))
    return {
        "logistic": LogisticRegression(max_iter=2000),
        "plsda": PLSRegression(scale=False),
        "svm": SVC(),
        "forest": RandomForestClassifier(200, random_state=seed),
    }[method].set_params(**settings)


@dataclass
class Baseline:
    """A method of `GRIDS` on a view: a function from rows to a (row, feature) matrix.

    Subclass and override `fit` and `predict` for a baseline of another shape.
    """

    method: str
    view: Callable[[np.ndarray], np.ndarray]
    grid: Grid | None = None
    folds: int = 3
    repeats: int = 1
    portable: bool = True  # whether the view works on new samples, so that `save` may pick it
    chosen: dict[str, Any] = field(default_factory=dict, init=False)

    def fit(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int) -> Self:
        """`labels` (class numbers) and `groups` run alongside `rows`."""
        x = self.view(rows)
        parts = inner_folds(labels, groups, self.folds, seed, self.repeats)
        # scikit-learn's own gamma goes by the number of columns, which the rotation changes.
        fixed = {"gamma": float(1 / (x.shape[1] * x.var() or 1))} if self.method == "svm" else {}
        compact = _rotate(x) if self.method in _IGNORE_ROTATION else x
        trials = [
            self._try(fixed | settings, compact, labels, groups, parts, seed)
            for settings in ParameterGrid(GRIDS[self.method] if self.grid is None else self.grid)
        ]
        _, self.chosen, self.slope, self.bias = max(trials, key=lambda trial: trial[0])
        self.estimator = self._fit(self.chosen, x, labels, seed)
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Probabilities (row, class)."""
        return softmax(self.slope * _scores(self.estimator, self.view(rows)) + self.bias, axis=1)

    def _try(
        self,
        settings: dict[str, Any],
        x: np.ndarray,
        labels: np.ndarray,
        groups: np.ndarray,
        parts: list[tuple[np.ndarray, np.ndarray]],
        seed: int,
    ) -> tuple[tuple[float, float], dict[str, Any], float, np.ndarray]:
        """Held-out AUC, then log loss to break ties; and the calibration found on the way."""
        quick = _WHILE_TUNING.get(self.method, {}) | settings
        scores = [_scores(self._fit(quick, x[f], labels[f], seed), x[h]) for f, h in parts]
        held = np.concatenate([part for _, part in parts])
        slope, bias, loss = calibrate(np.vstack(scores), labels[held], groups[held])
        areas = [
            auc(*by_unit(softmax(slope * score, axis=1), labels[part], groups[part]))
            for score, (_, part) in zip(scores, parts, strict=True)
        ]
        return (round(float(np.nansum(areas)), 9), -loss), settings, slope, bias

    def _fit(self, settings: dict[str, Any], x: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        estimator = make_estimator(self.method, seed, **settings)
        # Poor corners of a grid do not converge; checking the settings of each tree is slow.
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.resetwarnings()
            warnings.simplefilter("ignore")
            if self.method != "plsda":
                return estimator.fit(x, labels, sample_weight=balanced_weights(labels))
            rank = np.linalg.matrix_rank((x - x.mean(axis=0))[:200, :2000])
            estimator.n_components = max(1, min(estimator.n_components, rank))
            return estimator.fit(x, np.eye(labels.max() + 1)[labels])

    def save(self, folder: Path) -> dict[str, Any]:
        """Write the estimator, without pickle, and return the rest of what was learnt."""
        import skops.io

        if self.method == "xgboost":
            self.estimator.save_model(folder / "xgboost.json")
        else:
            skops.io.dump(self.estimator, folder / "estimator.skops")
        return {"slope": self.slope, "bias": self.bias.tolist(), "chosen": self.chosen}

    def load(self, folder: Path, learnt: dict[str, Any]) -> Self:
        import skops.io

        self.slope, self.bias = learnt["slope"], np.array(learnt["bias"])
        try:
            if self.method == "xgboost":
                self.estimator = make_estimator("xgboost", 0)
                self.estimator.load_model(folder / "xgboost.json")
            else:
                self.estimator = skops.io.load(folder / "estimator.skops", trusted=_TRUSTED)
                for tree in getattr(self.estimator, "estimators_", ()):
                    _check_tree(tree.tree_, self.estimator.n_features_in_)
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder}: the estimator is damaged or untrusted: {error}") from None
        return self


def _check_tree(tree: Any, features: int) -> None:
    """scikit-learn follows a tree's indices unchecked, out of its memory or round in a circle."""
    nodes = tree.__getstate__()["nodes"]
    forks = np.flatnonzero(nodes["left_child"] != -1)
    children = np.array([nodes[side][forks] for side in ("left_child", "right_child")])
    asked = nodes["feature"][forks]
    onward = ((children > forks) & (children < len(nodes))).all()
    if not (
        onward and len(nodes) == tree.node_count > 0 and ((asked >= 0) & (asked < features)).all()
    ):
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
