"""Fitting and reading any scikit-learn or XGBoost estimator, whatever the target."""

import json
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning

from mslight.targets import Target
from mslight.targets.survival import partial_likelihood


class CoxRidge(BaseEstimator):
    """Cox's proportional hazards, with a penalty of `alpha` / 2 on the squared coefficients."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def fit(self, x: np.ndarray, outcomes: np.ndarray) -> Self:
        """`outcomes` are (time, event)."""
        x = x.astype(np.float64)

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            value, slopes = partial_likelihood(x @ coefficients, outcomes)
            pull = self.alpha * coefficients
            return value + pull @ coefficients / 2, slopes @ x + pull

        self.coef_ = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x @ self.coef_


def fit_plain(
    estimator: Any, x: np.ndarray, outcomes: np.ndarray, target: Target, balanced: bool = True
) -> Any:
    # Checking the settings of each tree is slow.
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)  # in poor corners of a grid
        if is_classifier(estimator):
            weights = target.weights(outcomes) if balanced else None
            return estimator.fit(x, outcomes, sample_weight=weights)
        if isinstance(estimator, CoxRidge):
            return estimator.fit(x, outcomes)
        if getattr(estimator, "objective", "") == "survival:cox":  # negative stands for censored
            return estimator.fit(x, rankdata(outcomes[:, 0]) * (2 * outcomes[:, 1] - 1))
        if isinstance(estimator, PLSRegression):
            warnings.filterwarnings("ignore", "y residual is constant|invalid value")
            rank = np.linalg.matrix_rank((x - x.mean(axis=0))[:200, :2000])
            estimator.n_components = max(1, min(estimator.n_components, rank))
        return estimator.fit(x, target.linear(outcomes).squeeze())


def plain_scores(estimator: Any, x: np.ndarray) -> np.ndarray:
    """Something like logits (row, output), whatever the estimator offers."""
    if not is_classifier(estimator):
        options = {"output_margin": True} if hasattr(estimator, "get_booster") else {}
        found = np.nan_to_num(estimator.predict(x, **options))
        return found.astype(np.float64).reshape(len(x), -1)
    if hasattr(estimator, "decision_function"):
        margin = estimator.decision_function(x).astype(np.float64)
        return np.c_[-margin, margin] / 2 if margin.ndim == 1 else margin
    return np.log(estimator.predict_proba(x).astype(np.float64) + 0.01)


def load_boosted(file: Path) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    learner = json.loads(file.read_bytes())["learner"]
    for tree in learner["gradient_booster"]["model"]["trees"]:
        keys = ("left_children", "right_children", "split_indices")
        links = (np.array(tree[key]) for key in keys)
        check_tree(*links, features=int(tree["tree_param"]["num_feature"]))
    has_classes = learner["objective"]["name"].startswith(("binary", "multi"))
    estimator = XGBClassifier() if has_classes else XGBRegressor()
    estimator.load_model(file)
    return estimator


def check_tree(*links: np.ndarray, features: int) -> None:
    """The libraries follow a tree's indices unchecked, out of their memory or round in a circle."""
    forks, count = np.flatnonzero(links[0] != -1), len(links[0])
    left, right, feature = (each[forks] for each in links)
    onward = (np.minimum(left, right) > forks) & (np.maximum(left, right) < count)
    if not (count and onward.all() and ((feature >= 0) & (feature < features)).all()):
        raise ValueError("a tree's nodes point outside it")
