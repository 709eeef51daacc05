"""The peaks that a cohort's spectra share, and their heights in each."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import convolve1d, gaussian_filter1d
from scipy.signal import find_peaks

from mslight.errors import InputError
from mslight.methods.spectra.grid import Grid

FREQUENT = 0.01  # share of the spectra that must have a peak; low, for a class among dozens


def _reach(grid: Grid) -> int:
    """Bins on each side of a peak's own that belong to it."""
    return max(round(grid.bins_a_peak / 2), 1)


def common_peaks(lists: Sequence[np.ndarray], grid: Grid, most: int) -> np.ndarray:
    """The ascending m/z of the `most` frequent peaks, each the mean of those that were picked."""
    mz, window = np.concatenate(lists), np.ones(2 * _reach(grid) + 1)
    picked = np.bincount(grid.bin_of(mz), minlength=grid.bins).astype(float)
    counts = convolve1d(picked, window, mode="constant")
    sums = convolve1d(np.bincount(grid.bin_of(mz), mz, grid.bins), window, mode="constant")
    density = np.pad(gaussian_filter1d(picked, _reach(grid) * 0.7), 1)
    index = find_peaks(density, distance=len(window))[0] - 1
    chance = np.median(counts)  # noise is picked now and then, anywhere
    fewest = max(FREQUENT * len(lists), min(2, len(lists)), chance + 4 * chance**0.5)
    index = index[counts[index] >= fewest]
    if not len(index):
        raise InputError("The spectra share no peak. Check them, data.mz_range and data.snr.")
    index = index[np.argsort(-counts[index], kind="stable")[:most]]
    return np.sort(sums[index] / counts[index])


def peak_heights(bins: np.ndarray, peaks: np.ndarray, grid: Grid) -> np.ndarray:
    """(row, peak): the mean across each peak, whether or not it was picked in that spectrum."""
    offsets = range(-_reach(grid), _reach(grid) + 1)
    index = grid.bin_of(peaks)
    total = sum(bins[:, (index + offset).clip(0, grid.bins - 1)] for offset in offsets)
    return np.asarray(total) / np.float32(len(offsets))
