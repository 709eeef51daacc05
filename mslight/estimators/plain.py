"""Fitting and reading any scikit-learn or XGBoost estimator, whatever the target."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.stats import rankdata
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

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
            if balanced and has_fit_parameter(estimator, "sample_weight"):
                return estimator.fit(x, outcomes, sample_weight=target.weights(outcomes))
            return estimator.fit(x, outcomes)  # calibration then evens the classes out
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
    if not hasattr(estimator, "predict_proba"):
        return (estimator.predict(x)[:, None] == estimator.classes_).astype(np.float64)
    return np.log(estimator.predict_proba(x).astype(np.float64) + 0.01)
