"""A linear model for each feature, without its gaps, and limma's moderation of their variances.

Smyth, Statistical Applications in Genetics and Molecular Biology 2004;3:3.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from mslight.transforms.scaling import chunks

REDUNDANT = 1e-9  # of a column's sum of squares: with less left, the earlier columns hold it
CELLS = 2**21  # worked on at once


@dataclass(frozen=True)
class Fit:
    """What some tested columns explain of each feature, beyond the columns adjusted for.

    Args:
        effects: (feature, tested) each column's slope without the other tested ones; NaN if the
            data cannot tell it from what is adjusted for.
        precision: (feature, tested) the residual variance over that of the slope.
        explained: (feature,) the sum of squares of all tested columns together.
        rank: (feature,) its degrees of freedom.
        residual: (feature,) the sum of squares that is left.
        df: (feature,) its degrees of freedom.
    """

    effects: np.ndarray
    precision: np.ndarray
    explained: np.ndarray
    rank: np.ndarray
    residual: np.ndarray
    df: np.ndarray

    def moderated(self) -> tuple[np.ndarray, np.ndarray]:
        """Each residual variance, drawn towards the usual one; and its degrees of freedom."""
        known = (self.df > 0) & (self.residual > 0)
        if known.sum() < 2:
            return np.where(known, self.residual / self.df.clip(1), np.nan), self.df
        df = self.df[known]
        prior, prior_df = _prior(self.residual[known] / df, df)
        variance = prior + (self.residual - self.df * prior) / (prior_df + self.df)
        return variance, np.minimum(self.df + prior_df, df.sum())

    def p(self, variance: np.ndarray, df: np.ndarray) -> np.ndarray:
        """Of the F-test, which for one column is the two-sided t-test."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return stats.f.sf(self.explained / self.rank / variance, self.rank, df)


def _prior(variances: np.ndarray, df: np.ndarray) -> tuple[float, float]:
    """The typical variance and its degrees of freedom, from the moments of the logs."""
    variances = variances.clip(1e-5 * np.median(variances))
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    excess = logs.var(ddof=1) - polygamma(1, df / 2).mean()
    if excess < 1e-8:
        return variances.mean(), np.inf
    half = brentq(lambda x: polygamma(1, x) - excess, 1e-4, 1e9)
    return np.exp(logs.mean() + digamma(half) - np.log(half)), 2 * half


def fit(
    y: np.ndarray, adjusted: np.ndarray, tested: np.ndarray, weights: np.ndarray | None = None
) -> Fit:
    """Least squares for each column of `y` (row, feature), on the rows where it is not NaN.

    `adjusted` and `tested` are (row, column), and may be redundant. `weights` is like `y`.
    """
    design, count = np.hstack([adjusted, tested]).astype(np.float64), tested.shape[1]
    order = np.argsort(np.isnan(y).any(axis=0), kind="stable")  # whole features share their work
    parts = []
    for part in chunks(order, max(1, CELLS // (len(y) + design.shape[1] ** 2))):
        own = y[:, part].astype(np.float64)
        weight = np.where(np.isnan(own), 0.0, 1 if weights is None else weights[:, part])
        parts.append(_eliminate(np.nan_to_num(own), weight, design, count))
    return Fit(*(np.concatenate(each)[np.argsort(order)] for each in zip(*parts, strict=True)))


def _eliminate(
    y: np.ndarray, weight: np.ndarray, design: np.ndarray, tested: int
) -> tuple[np.ndarray, ...]:
    """The fields of `Fit`, by Gaussian elimination of all features' normal equations at once."""
    width, shared = design.shape[1], weight[:, :1] if (weight == 1).all() else weight
    gram = np.empty((shared.shape[1], width, width))
    for column in range(width):
        rows = np.flatnonzero(design[:, column])
        gram[:, column] = shared[rows].T @ (design[rows] * design[rows, column, None])
    cross, total = (weight * y).T @ design, (weight * y * y).sum(axis=0)
    least = REDUNDANT * np.einsum("fii->fi", gram)
    taken, counted = np.zeros((2, len(total), width))
    for at in range(width):
        if at == width - tested:
            left = np.einsum("fii->fi", gram)[:, at:]
            precision = np.where(left > least[:, at:], left, np.nan) * np.ones((len(total), 1))
            effects = cross[:, at:] / precision
        pivot = np.where(gram[:, at, at] > least[:, at], gram[:, at, at], np.inf)
        taken[:, at], counted[:, at] = cross[:, at] ** 2 / pivot, np.isfinite(pivot)
        factors = gram[:, at + 1 :, at] / pivot[:, None]
        cross[:, at + 1 :] -= factors * cross[:, at, None]
        gram[:, at + 1 :, at + 1 :] -= factors[:, :, None] * gram[:, None, at, at + 1 :]
    residual = total - taken.sum(axis=1)
    residual[residual < 1e-13 * total] = 0  # only rounding is left
    df = (weight > 0).sum(axis=0) - counted.sum(axis=1)
    return effects, precision, taken[:, -tested:].sum(1), counted[:, -tested:].sum(1), residual, df


def columns_of(factor: pd.Series) -> np.ndarray:
    """(row, column) for a design. Rows without a value form a group of their own."""
    if not pd.api.types.is_numeric_dtype(factor):
        return pd.get_dummies(factor.fillna("")).to_numpy(np.float64)
    scores = (factor - factor.mean()) / (factor.std() or 1)
    return np.column_stack([scores.fillna(0), scores.isna()]).astype(np.float64)


def design_of(factors: pd.DataFrame) -> np.ndarray:
    """An intercept, and the columns of each factor."""
    return np.hstack([np.ones((len(factors), 1)), *(columns_of(f) for _, f in factors.items())])


def q_values(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, over the features that were tested."""
    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = stats.false_discovery_control(p[tested])
    return q
