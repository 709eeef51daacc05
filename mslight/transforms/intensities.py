"""A feature table to standardised values: log scale, normalisation and imputation."""

import warnings
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from mslight.io.tables.reading import LARGEST_LOG as LARGEST_LOG

Imputation = Literal["lowest", "median"]
FAINT = 0.1  # share of gaps from which a feature is taken to be near the limit of detection
BLUR = 0.25  # standard deviations
FEWEST_TO_NORMALIZE = 30  # in a smaller panel, the typical feature may itself be the signal


@dataclass(frozen=True)
class Logarithm:
    """Brings a table to a log scale.

    Args:
        scale: What the table holds: intensities, their logs, or only whether a peak was seen.
        offset: What is added to an intensity first.
    """

    scale: Literal["linear", "log", "presence"]
    offset: float = 0.0

    @classmethod
    def fit(cls, training: np.ndarray, logged: bool | None) -> Self:
        if logged is None and (np.isnan(training) | (training == 0) | (training == 1)).all():
            return cls("presence")
        if _looks_logged(training) if logged is None else logged:
            return cls("log")
        # The more zeros, the more of the low range is noise.
        seen = training[np.isfinite(training)]
        zeros = (seen <= 0).mean()
        offset = np.quantile(seen[seen > 0], min(zeros, 0.5)) if 0 < zeros < 1 else 0
        return cls("linear", float(f"{offset:.1e}"))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if self.scale != "linear":
            return np.nan_to_num(values) if self.scale == "presence" else values.copy()
        shifted = values.clip(0) + self.offset
        return np.log2(np.where(shifted > 0, shifted, np.nan))

    def measured(self, values: np.ndarray) -> np.ndarray:
        """Logs without the offset, which would shrink a fold change; NaN where nothing was seen."""
        return values.copy() if self.scale == "log" else plain_logs(values)

    def written(self, name: str) -> str:
        """As a term of a formula."""
        plus = f" + {self.offset:g}" if self.offset else ""
        return f"log2({name}{plus})" if self.scale == "linear" else name

    def undo(self, logs: np.ndarray) -> np.ndarray:
        return 2**logs - self.offset if self.scale == "linear" else logs

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """Where nothing was measured."""
        if self.scale == "presence":
            return np.zeros(values.shape, bool)
        return ~(values > 0) if self.scale == "linear" else np.isnan(values)


def plain_logs(intensities: np.ndarray) -> np.ndarray:
    return np.log2(np.where(intensities > 0, intensities, np.nan))


def blurred(statistic: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Each feature's minimum or median is some patient's value, which a model must not hold."""
    with warnings.catch_warnings(action="ignore"):
        mean, step = np.nanmean(training, axis=0), BLUR * np.nanstd(training, axis=0)
    return mean + step * np.round((statistic - mean) / np.where(step > 0, step, 1))


def _looks_logged(values: np.ndarray) -> bool:
    """Logs are small, and either often negative or all of one size; percentages are skewed."""
    seen = values[np.isfinite(values) & (values != 0)]
    if not len(seen) or np.abs(seen).max() > LARGEST_LOG:
        return False
    return bool((seen < 0).mean() > 0.01 or np.quantile(seen, 0.99) < 3 * np.median(seen))


def median(values: np.ndarray, axis: int) -> np.ndarray:
    """Of what is not missing. Sorting is many times quicker than `np.nanmedian`."""
    if not values.shape[axis]:
        return np.full(values.shape[1 - axis], np.nan)
    ordered, count = np.sort(values, axis), (~np.isnan(values)).sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, axis) for at in ((count - 1) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)


@dataclass(frozen=True)
class Normalizer:
    """Brings each sample, alone, to the level of the training samples, then fills its gaps.

    Args:
        method: `quotient`, `quantile` or None.
        reference: For quotients each feature's median; for quantiles the mean distribution.
        fill: (feature,) what a gap gets.
    """

    method: str | None
    reference: np.ndarray
    fill: np.ndarray

    @classmethod
    def fit(cls, logs: np.ndarray, method: str | None, impute: Imputation = "lowest") -> Self:
        if method == "quantile":
            reference = np.nanmean(np.nanquantile(logs, np.linspace(0, 1, 1001), axis=1), axis=1)
        else:
            reference = median(logs, axis=0)
            # A feature that mostly sits at the floor says nothing about a sample's level.
            reference[reference <= np.nanmin(logs)] = np.nan
            reference = blurred(reference, logs)
            method = method if np.isfinite(reference).sum() >= FEWEST_TO_NORMALIZE else None
        # Missing mostly means too faint to see, so it gets the faintest value that was seen.
        # A gap in a feature that training nearly always had is an accident, and gets the middle.
        seen = cls(method, reference, np.empty(0)).levelled(logs)
        fill, gappy = seen.mean(axis=0), np.isnan(seen).any(axis=0)
        seen = seen[:, gappy]
        faint = (np.isnan(seen).mean(axis=0) >= FAINT) & (impute == "lowest")
        level = np.fmin.reduce(seen, axis=0)
        level[~faint] = median(seen[:, ~faint], axis=0)
        fill[gappy] = blurred(level, seen)
        return cls(method, reference, fill)

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        logs = self.levelled(logs)
        return np.where(np.isnan(logs), self.fill, logs)

    def levelled(self, logs: np.ndarray) -> np.ndarray:
        if self.method == "quotient":
            logs = logs - np.nan_to_num(median(logs - self.reference, axis=1))[:, None]
        elif self.method == "quantile":
            ranks = pd.DataFrame(logs).rank(axis=1, pct=True).to_numpy()
            logs = np.interp(ranks, np.linspace(0, 1, len(self.reference)), self.reference)
        return logs
