"""Matching values to intervals, without a loop."""

import numpy as np


def pairs_within(
    ascending: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The indices (interval, value) of each value that lies in an interval from `low` to `high`."""
    first = np.searchsorted(ascending, low)
    counts = np.searchsorted(ascending, high, "right") - first
    interval = np.repeat(np.arange(len(counts)), counts)
    return interval, np.arange(len(interval)) + (first - np.cumsum(counts) + counts)[interval]


def best_of_each(owner: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """For each distinct `owner`, the index at which its cost is lowest."""
    order = np.lexsort((cost, owner))
    return order[np.diff(owner[order], prepend=-1) != 0]
