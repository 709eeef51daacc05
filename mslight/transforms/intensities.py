"""A feature table to standardised values: log scale, normalisation and imputation."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mslight.errors import InputError

LARGEST_LOG = 64  # no log2 of an intensity is larger
BLUR = 0.25  # standard deviations
NORMALIZATIONS = ("quotient", "quantile", None)
FEWEST_TO_NORMALIZE = 30  # in a smaller panel, the typical feature may itself be the signal


def is_presence(values: np.ndarray) -> bool:
    """Whether a table only says which peaks were seen."""
    return bool((np.isnan(values) | (values == 0) | (values == 1)).all())


def blurred(statistic: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each feature's minimum or median is some patient's value, which a model must not hold."""
    with warnings.catch_warnings(action="ignore"):
        mean, step = np.nanmean(training, axis=0), BLUR * np.nanstd(training, axis=0)
    return mean + step * np.round((statistic - mean) / np.where(step > 0, step, 1))


def looks_logged(values: np.ndarray) -> bool:
    """Logs are small, and either often negative or all of one size; percentages are skewed."""
    seen = values[np.isfinite(values) & (values != 0)]
    if not len(seen) or np.abs(seen).max() > LARGEST_LOG:
        return False
    return bool((seen < 0).mean() > 0.01 or np.quantile(seen, 0.99) < 3 * np.median(seen))


def log_offset(values: np.ndarray) -> float:
    """What to add before the log. The more zeros, the more of the low range is noise."""
    seen = values[np.isfinite(values)]
    zeros = (seen <= 0).mean()
    return float(f"{np.quantile(seen[seen > 0], min(zeros, 0.5)):.1e}") if 0 < zeros < 1 else 0.0


def to_log(values: np.ndarray, offset: float) -> np.ndarray:
    shifted = values.clip(0) + offset
    return np.log2(np.where(shifted > 0, shifted, np.nan))


def median(values: np.ndarray, axis: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # all missing stays missing
        return np.nanmedian(values, axis=axis)


@dataclass
class Normalizer:
    """Brings each sample, alone, to the level of the training samples, then fills its gaps."""

    method: str | None
    reference: np.ndarray  # quotient: each feature's median; quantile: the mean distribution
    fill: np.ndarray

    @classmethod
    def fit(cls, logs: np.ndarray, method: str | None) -> "Normalizer":
        if method not in NORMALIZATIONS:
            raise InputError("data.normalize is quotient, quantile or null.")
        if method == "quantile":
            reference = np.nanmean(np.nanquantile(logs, np.linspace(0, 1, 1001), axis=1), axis=1)
        else:
            reference = median(logs, axis=0)
            # A feature that mostly sits at the floor says nothing about a sample's level.
            reference[reference <= np.nanmin(logs)] = np.nan
            reference = blurred(reference, logs)
            method = method if np.isfinite(reference).sum() >= FEWEST_TO_NORMALIZE else None
        fitted = cls(method, reference, np.full(logs.shape[1], np.nan))
        # Missing mostly means too faint to see, so it gets the faintest value that was seen.
        # A gap in a feature that training always had says nothing, so it gets the mean.
        seen = fitted(logs)
        lowest = blurred(np.fmin.reduce(seen, axis=0), seen)
        fitted.fill = np.where(np.isnan(seen).any(axis=0), lowest, seen.mean(axis=0))
        return fitted

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        if self.method == "quotient":
            logs = logs - np.nan_to_num(median(logs - self.reference, axis=1))[:, None]
        elif self.method == "quantile":
            ranks = pd.DataFrame(logs).rank(axis=1, pct=True).to_numpy()
            logs = np.interp(ranks, np.linspace(0, 1, len(self.reference)), self.reference)
        return np.where(np.isnan(logs), self.fill, logs)
