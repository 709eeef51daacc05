"""What is done to one spectrum, on an axis that is even in flight time: the root of m/z."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d
from scipy.signal import savgol_coeffs

NOISE_STRETCHES = 16  # of a spectrum, each with its own noise level


class Peaks(NamedTuple):
    place: np.ndarray  # in cells, from the centre of the first
    height: np.ndarray
    snr: np.ndarray


def cell_means(places: np.ndarray, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of a curve between each two edges, and 0 beyond its ends. Area is kept."""
    area = np.r_[0, np.cumsum((values[1:] + values[:-1]) * np.diff(places))] / 2
    return (np.diff(np.interp(edges, places, area)) / np.diff(edges)).astype(np.float32)


def stabilised(signal: np.ndarray, method: str) -> np.ndarray:
    """Noise grows with intensity; a root evens that out. Negative values become 0."""
    signal = np.maximum(signal, 0)
    if method == "log" and signal.any():
        return np.log1p(signal / np.median(signal[signal > 0]))
    return np.sqrt(signal) if method == "sqrt" else signal


def smoothed(signal: np.ndarray, half_window: int) -> np.ndarray:
    """By a cubic Savitzky-Golay filter, which needs five points."""
    if half_window < 2:
        return signal
    return convolve1d(signal, _savitzky_golay(half_window), mode="nearest")


@lru_cache
def _savitzky_golay(half_window: int) -> np.ndarray:
    return savgol_coeffs(2 * half_window + 1, 3)


def snip_baseline(signal: np.ndarray, half_window: int) -> np.ndarray:
    """SNIP (Ryan et al. 1988), with a shrinking window (Morhac 2009)."""
    baseline = signal.copy()
    for reach in range(min(half_window, (len(signal) - 1) // 2), 0, -1):
        between = baseline[: -2 * reach] + baseline[2 * reach :]
        between *= 0.5
        np.minimum(baseline[reach:-reach], between, out=baseline[reach:-reach])
    return baseline


def pick_peaks(signal: np.ndarray, half_window: int, snr: float) -> Peaks:
    """The highest points of their windows that stand `snr` deviations above their stretch."""
    tops = signal == maximum_filter1d(signal, 2 * half_window + 1)
    index = 1 + np.flatnonzero(tops[1:-1] & (signal[1:-1] > signal[:-2]))
    sample = signal[np.linspace(0, len(signal) - 1, NOISE_STRETCHES * 201).astype(int)]
    sample = sample.reshape(NOISE_STRETCHES, -1)
    # One deviation below the median, and the median: peaks disturb the lower half least.
    lower, level = np.sort(sample)[:, [32, 100]].T
    noise = level - lower
    stretch, middles = index * NOISE_STRETCHES / len(signal), np.arange(NOISE_STRETCHES) + 0.5
    noise = np.maximum(np.interp(stretch, middles, noise), 1e-4 * signal.max())
    ratio = (signal[index] - np.interp(stretch, middles, level)) / noise
    index, ratio = index[ratio >= snr], ratio[ratio >= snr]
    before, top, after = signal[index - 1], signal[index], signal[index + 1]
    # The apex of the parabola through the three points.
    return Peaks(index + (after - before) / (2 * ((top - before) + (top - after))), top, ratio)


def is_saturated(intensity: np.ndarray) -> bool:
    """Whether the detector's ceiling cut a peak: the top is level, and then falls steeply."""
    top = intensity == intensity.max()
    level = top[:-2] & top[1:-1] & top[2:]
    if not level.any() or top.mean() > 0.5:
        return False
    # A rounded top of whole numbers is level too, but it falls by one count or so.
    around = intensity[maximum_filter1d(top, 5)]
    return bool(np.ptp(around) > 10 * np.diff(np.unique(intensity)).min())
