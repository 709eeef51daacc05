"""Standardising columns by what the training rows show."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

CLIP = 5.0  # standard deviations; one wild value must not decide a prediction


@dataclass(frozen=True)
class Scaling:
    """z-scores.

    Args:
        mean: Of each column.
        scale: Its standard deviation; infinite for a constant column, which then always reads 0.
    """

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, training: np.ndarray) -> "Scaling":
        with warnings.catch_warnings(action="ignore"):  # a wholly missing column is constant
            mean, spread = np.nanmean(training, axis=0), np.nanstd(training, axis=0)
        varies = spread > 1e-6 * np.abs(mean)
        return cls(np.nan_to_num(mean), np.where(varies, spread, np.inf))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """float32 z-scores; a missing value gets the training mean."""
        return np.nan_to_num((values - self.mean) / self.scale).clip(-CLIP, CLIP).astype(np.float32)


def chunks(rows: np.ndarray, size: int = 32) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@dataclass(frozen=True)
class Moments:
    """The `count`, `total`, sum of `squares`, `low` and `high` of columns too large to hold."""

    count: int
    total: np.ndarray
    squares: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, read: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> "Moments":
        parts = (read(part).astype(np.float64) for part in chunks(rows))
        return reduce(
            add, (cls(len(x), x.sum(0), (x * x).sum(0), x.min(0), x.max(0)) for x in parts)
        )

    def __add__(self, other: "Moments") -> "Moments":
        sums = self.count + other.count, self.total + other.total, self.squares + other.squares
        return Moments(*sums, np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    @property
    def mean(self) -> np.ndarray:
        return (self.total / self.count).astype(np.float32)

    def damped(self) -> Scaling:
        """z-scores, damped where the spread is small: an image's empty parts must not blow up."""
        spread = np.sqrt((self.squares / self.count - (self.total / self.count) ** 2).clip(0))
        varies = spread > 1e-5 * np.abs(self.mean)
        damping = 0.5 * np.median(spread[varies]) if varies.any() else 0
        return Scaling(self.mean, np.where(varies, np.hypot(spread, damping), np.inf).astype("f4"))

    def span(self) -> Scaling:
        """The lowest value, and the range."""
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        return Scaling(self.low.astype(np.float32), span.astype(np.float32))
