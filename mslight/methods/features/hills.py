"""Cutting a curve into hills, in m/z or in time, and the compiler of this package's loops."""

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
