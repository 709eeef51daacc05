"""Spectra as lists of peaks. Whether one is a profile is judged from its points."""

import numpy as np

from mslight.io.runs.run import Batch
from mslight.methods.features.hills import compiled, hill_end

# The widest step between a profile's points, in m/z. Where the file says that it holds centroids,
# evenly spaced ones may be isotopes, so only a finer step overrules it.
PROFILE_STEP, STEP_AGAINST_LABEL = 0.3, 0.11
EVEN = 0.2  # by which neighbouring steps of a profile may differ
VALLEY = 0.75

Spectrum = tuple[np.ndarray, np.ndarray]  # ascending m/z and positive intensity, float32


def centroids(batch: Batch, said_centroid: np.ndarray) -> list[Spectrum]:
    """One for each scan of the batch. `said_centroid` (scan,) is what their headers state."""
    mz, intensity = batch.mz.astype(np.float32), batch.intensity.astype(np.float32)
    stops = np.cumsum(batch.points)
    if not _ascends(mz, stops):
        order = np.lexsort((mz, np.repeat(np.arange(len(stops)), batch.points)))
        mz, intensity = mz[order], intensity[order]
    ends = _pick(mz, intensity, stops, np.where(said_centroid, STEP_AGAINST_LABEL, PROFILE_STEP))
    if ends[-1] < len(mz):  # frees the profile
        mz, intensity = mz[: ends[-1]].copy(), intensity[: ends[-1]].copy()
    bounds = zip([0, *ends[:-1].tolist()], ends.tolist(), strict=True)
    return [(mz[start:stop], intensity[start:stop]) for start, stop in bounds]


def _ascends(mz: np.ndarray, stops: np.ndarray) -> bool:
    falls = np.zeros(len(mz) + 1, bool)
    np.less(mz[1:], mz[:-1], out=falls[1:-1])
    falls[stops] = False
    return not falls.any()


@compiled
def _even(mz: np.ndarray, at: int, widest: float) -> bool:
    """Whether a point lies midway between close neighbours."""
    before, after = mz[at] - mz[at - 1], mz[at + 1] - mz[at]
    return (before > 0) & (before <= widest) & (abs(after - before) <= EVEN * before)


@compiled
def _is_profile(mz: np.ndarray, intensity: np.ndarray, widest: float) -> bool:
    """In a profile, most of the strong points are evenly spaced."""
    total = 0.0
    for height in intensity:
        total += height
    mean, strong, even = total / max(len(mz), 1), 0, 0
    for at in range(1, len(mz) - 1):
        is_strong = intensity[at] > mean
        strong += is_strong
        even += is_strong & _even(mz, at, widest)
    return even >= 3 and even > 0.6 * strong


@compiled
def _pick(
    mz: np.ndarray, intensity: np.ndarray, stops: np.ndarray, widest: np.ndarray
) -> np.ndarray:
    """Writes the peaks over the points, and returns where each scan's now end."""
    ends, count, start = np.empty(len(stops), np.int64), 0, 0
    for scan, stop in enumerate(stops):
        if _is_profile(mz[start:stop], intensity[start:stop], widest[scan]):
            points, heights = mz[start:stop].copy(), intensity[start:stop].copy()
            count += _pick_profile(points, heights, widest[scan], mz[count:], intensity[count:])
        else:
            for at in range(start, stop):
                if intensity[at] > 0 and mz[at] > 0:
                    mz[count], intensity[count] = mz[at], intensity[at]
                    count += 1
        ends[scan], start = count, stop
    return ends


@compiled
def _pick_profile(
    mz: np.ndarray, heights: np.ndarray, widest: float, centres: np.ndarray, sums: np.ndarray
) -> int:
    """Fills in each hill's centre above half its height, and its sum. Returns their number."""
    smooth, count, start, last = heights.copy(), 0, 0, len(mz) - 1
    while start <= last:
        stop = start + 1
        while (
            stop <= last
            and min(heights[stop - 1], heights[stop]) > 0
            and (
                (stop > 1 and _even(mz, stop - 1, widest))
                or (stop < last and _even(mz, stop, widest))
            )
        ):
            stop += 1
        for at in range(start + 1, stop - 1):
            smooth[at] = (heights[at - 1] + 4 * heights[at] + heights[at + 1]) / 6
        while start < stop:
            end = hill_end(smooth, start, stop, VALLEY)
            top = total = weights = moment = 0.0
            for at in range(start, end):
                top, total = max(top, heights[at]), total + heights[at]
            for at in range(start, end):
                weight = max(heights[at] - 0.4 * top, 0.0)
                weights, moment = weights + weight, moment + weight * mz[at]
            if total > 0 and moment > 0:
                centres[count], sums[count] = moment / weights, total
                count += 1
            start = end
    return count
