"""Standardising columns by what the training rows show."""

import warnings
from dataclasses import dataclass

import numpy as np

CLIP = 5.0  # standard deviations; one wild value must not decide a prediction


@dataclass
class Scaling:
    mean: np.ndarray
    scale: np.ndarray  # infinite for a constant column, which then always reads 0

    @classmethod
    def fit(cls, training: np.ndarray) -> "Scaling":
        with warnings.catch_warnings(action="ignore"):  # a wholly missing column is constant
            mean, spread = np.nanmean(training, axis=0), np.nanstd(training, axis=0)
        varies = spread > 1e-6 * np.abs(mean)
        return cls(np.nan_to_num(mean), np.where(varies, spread, np.inf))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """float32 z-scores; a missing value gets the training mean."""
        return np.nan_to_num((values - self.mean) / self.scale).clip(-CLIP, CLIP).astype(np.float32)
