"""Taking batch effects out of a training part (row, feature).

A tested or new sample is never corrected. Its batch's own mean would depend on the samples beside
it, and at a site with only controls, centring would turn half of them into cases.
"""

from typing import Literal

import numpy as np
import pandas as pd

Correction = Literal["none", "centre", "combat"]
UNEVEN = 0.2  # between two batches' shares of samples with a feature
SMALLEST = 8  # samples; a smaller batch is left as it is, and has no say


def large_batches(batches: np.ndarray) -> list[np.ndarray]:
    """The positions of each batch that is large enough to be judged."""
    found = pd.Series(batches).groupby(batches).indices
    return [rows for name, rows in found.items() if name != "" and len(rows) >= SMALLEST]


def rare_in_a_batch(gaps: np.ndarray, batches: np.ndarray, least: float) -> np.ndarray:
    """Features that one batch saw in a smaller share of its samples, and another in far more."""
    parts = large_batches(batches) or [np.arange(len(gaps))]
    seen = np.array([1 - gaps[rows].mean(axis=0) for rows in parts])
    return (seen.min(axis=0) < least) & (np.ptp(seen, axis=0) > UNEVEN)


def corrected(x: np.ndarray, batches: np.ndarray, method: Correction) -> np.ndarray:
    """Labels play no part: if they did, they would be written into the values."""
    parts, x = large_batches(batches), x.copy()
    if method == "none" or len(parts) < 2:
        return x
    mean = x[np.concatenate(parts)].mean(axis=0)
    pooled = np.average([x[rows].var(axis=0) for rows in parts], 0, [len(rows) for rows in parts])
    varies = np.flatnonzero(pooled > 0)
    for rows in parts:
        if method == "centre":
            x[rows] += mean - x[rows].mean(axis=0)
        elif len(varies) > 1:
            cells, spread = np.ix_(rows, varies), np.sqrt(pooled[varies])
            x[cells] = mean[varies] + spread * _combat((x[cells] - mean[varies]) / spread)
    return x


def _combat(z: np.ndarray) -> np.ndarray:
    """One batch, with each feature's shift and scale shrunk towards those of all (Johnson 2007)."""
    count, shifts, variances = len(z), z.mean(axis=0), z.var(axis=0, ddof=1)
    between, level = shifts.var(ddof=1), variances.mean()
    shape = 2 + level**2 / (variances.var(ddof=1) + 1e-12)  # of an inverse gamma prior
    shift, variance = shifts, variances + 1e-12
    for _ in range(30):
        shift = (count * between * shifts + variance * shifts.mean()) / (count * between + variance)
        squares = (count - 1) * variances + count * (shifts - shift) ** 2
        variance = (level * (shape - 1) + squares / 2) / (count / 2 + shape - 1) + 1e-12
    return (z - shift) / np.sqrt(variance)
