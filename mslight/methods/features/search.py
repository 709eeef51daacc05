"""Two searches that every step uses: for valleys in a curve, and for values in intervals."""

import numpy as np
from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def hill_end(curve: np.ndarray, start: int, stop: int, valley: float) -> int:
    """Where the first hill of `curve[start:stop]` ends.

    A dip parts two hills if it is below `valley` times the height of both.
    """
    top = low = curve[start]
    lowest = start
    for at in range(start + 1, stop):
        height = curve[at]
        if low < valley * top and low < valley * height:
            return lowest + 1
        if height >= top:
            top = low = height
            lowest = at
        elif height < low:
            low, lowest = height, at
    return stop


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
