"""Peaks in aligned run images: where they are, their areas, and a run's sensitivity."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

FOOT = 0.45  # a peak ends at this share of its height, on the square-root scale
LONGEST = 12  # rows to either side of the apex
BLOCKS = 8  # stretches of the gradient, each with a sensitivity of its own
PER_BLOCK = 150  # the strong peaks that one needs


def find_peaks(mean: np.ndarray, most: int) -> np.ndarray:
    """The `most` highest maxima in time of the cohort's mean (channel, time, m/z) square root.

    Returns (peak, 5): channel, m/z column, first row, apex, and the row after the last.
    """
    traces = gaussian_filter1d(mean.transpose(0, 2, 1), 0.7, axis=2)
    traces = np.pad(traces, ((0, 0), (0, 0), (1, 1)), constant_values=-1)
    middle = traces[..., 1:-1]
    found = np.argwhere((middle > traces[..., :-2]) & (middle >= traces[..., 2:]) & (middle > 0))
    highest = np.argsort(-middle[tuple(found.T)], kind="stable")[:most]
    channel, column, apex = found[np.sort(highest)].T
    ends = []
    for step in (-1, 1):
        end = apex + 1
        foot = FOOT * traces[channel, column, end]
        for _ in range(LONGEST):
            further = traces[channel, column, end + step]
            end = end + step * ((further >= foot) & (further <= traces[channel, column, end]))
        ends.append(end)
    return np.stack([channel, column, ends[0] - 1, apex, ends[1]], axis=1).astype(np.int32)


def peak_areas(images: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """(peak,) from one run's aligned (channel, time, m/z)."""
    channel, column, start, _, stop = peaks.T
    areas = np.zeros(len(peaks), np.float32)
    for offset in range((stop - start).max(initial=0)):
        at = np.flatnonzero(start + offset < stop)
        areas[at] += images[channel[at], start[at] + offset, column[at]]
    return areas


@dataclass(frozen=True)
class PeakLevels:
    """Logs peak areas, and takes out each run's sensitivity as it drifts along the gradient.

    Args:
        strong: The peaks that gauge it, in order of time.
        usual: Their log areas in the training runs.
        floor: The log flattens below this area, where there is mostly noise.
    """

    strong: np.ndarray
    usual: np.ndarray
    floor: float

    @classmethod
    def fit(cls, areas: np.ndarray, apex: np.ndarray) -> "PeakLevels":
        typical = np.median(areas, axis=0)
        seen = np.flatnonzero(typical > 0)
        strong = seen[np.argsort(-typical[seen])[: max(PER_BLOCK, len(seen) // 5)]]
        strong = strong[np.argsort(apex[strong], kind="stable")]
        floor = 0.5 * np.median(typical[seen]) if len(seen) else areas.mean()
        # Rounded, since a median is some patient's value.
        return cls(strong, np.log(typical[strong]).round(1), float(f"{floor:.2e}") or 1.0)

    def __call__(self, areas: np.ndarray, apex: np.ndarray) -> np.ndarray:
        """float32 (run, peak). Each run is treated alone."""
        count = np.clip(len(self.strong) // PER_BLOCK, 1, BLOCKS)
        # Among a few peaks, a change in one could not be told from a change in sensitivity.
        blocks = np.array_split(np.arange(len(self.strong)), count) if len(self.strong) > 9 else []
        times = [apex[self.strong[block]].mean() for block in blocks]
        logs = np.empty_like(areas)
        for row, run in enumerate(areas):
            ratios = np.log(run[self.strong] + 1e-3 * self.floor) - self.usual
            gain = np.interp(apex, times, [np.median(ratios[b]) for b in blocks]) if blocks else 0
            logs[row] = np.log1p(run / np.exp(gain) / self.floor)
        return logs
