"""Peaks in the aligned sum of a cohort's runs, and their areas in each run.

The m/z axis is cut into overlapping tracks, a tolerance apart. Only the stretches of a track in
which several runs have a trace are summed, so the work follows the signal and not the resolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed
from scipy.ndimage import gaussian_filter1d

from mslight.methods.features.alignment import MASS_REACH, Drift, Reference
from mslight.methods.features.hills import compiled, hill_end
from mslight.methods.features.traces import CHANNEL, Traces, allowed, channel_and_mz
from mslight.transforms.intervals import pairs_within

# Times are seconds on the reference's axis, and `width` is at half height.
PEAK = np.dtype([(name, "f8") for name in ("key", "start", "apex", "stop", "width", "height")])
SLAB_BYTES = 24e6  # of all runs' traces, that are summed at once
RARE, USUAL = 0.04, 0.4  # shares of the runs that must have a peak: in clear traces, or in any
SIGNIFICANT = 5.0  # the rise of a peak on a background, in deviations of the sum's noise
SMOOTHING = 0.15  # the deviation of the Gaussian, in usual peak widths
VALLEY, FOOT = 0.85, 0.05  # of a peak's height: a dip that parts two peaks, and where one ends
STRAY = 0.03  # A lower peak within two tolerances of another is that one's scatter.
LONGEST = 2.0  # widths, its own or the usual one, that a peak reaches to either side
OWN = 0.75  # tolerances from a track's centre, within which its peaks are kept


@dataclass(frozen=True)
class Rows:
    """The sum's time axis: `count` rows of `step` seconds from `start`. An infusion has one."""

    start: float
    step: float
    count: int


@dataclass(frozen=True)
class Aligned:
    """A run with its drift."""

    traces: Traces
    drift: Drift

    def between(self, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """As `Traces.between`, with corrected keys."""
        traces, values = self.traces.between(low, high)
        traces["key"] = self.drift.keys(traces)
        return traces, values

    def areas(self, peaks: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
        """Intensity times seconds, within the limits of each peak. Peaks ascend by key.

        NaN for one that elutes before the run's first scan or after its last.
        """
        low, high = _widened(peaks["key"][0], peaks["key"][-1], tolerance)
        (traces, values), edges = self.between(low, high), self.traces.edges
        reach, keys = allowed(traces["key"], tolerance), np.ascontiguousarray(peaks["key"])
        first, last = (np.searchsorted(keys, traces["key"] + side * reach) for side in (-1, 1))
        limits = np.c_[peaks["start"], peaks["stop"]]
        limits += self.drift.delays(limits)  # in the run's own time, since a warp changes areas
        areas = _integrate(traces, values, edges, first, last, limits).astype(np.float32)
        areas[(limits[:, 1] <= edges.min()) | (limits[:, 0] >= edges.max())] = np.nan
        return areas

    def chromatogram(self, key: float, tolerance: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The mean intensity at one key, between each of the `seconds` and the next."""
        slices = np.zeros(len(seconds) - 1, PEAK)
        slices["key"], slices["start"], slices["stop"] = key, seconds[:-1], seconds[1:]
        return self.areas(slices, tolerance) / np.diff(seconds + self.drift.delays(seconds))


def _widened(low: float, high: float, tolerance: np.ndarray) -> tuple[float, float]:
    """The range of keys, as measured, that can matter to peaks between two corrected ones."""
    keys = np.array([low, high])
    margin = 2 * MASS_REACH * channel_and_mz(keys)[1] + 6 * allowed(keys, tolerance)
    return low - margin[0], high + margin[1]


def find_peaks(
    runs: Sequence[Aligned], reference: Reference, rows: Rows, most: int, jobs: int
) -> np.ndarray:
    """The `most` highest PEAKs, ascending by key."""
    slabs = _slabs(runs, len(reference.levels))
    work = Parallel(jobs, prefer="threads", return_as="generator")
    found = np.zeros(0, PEAK)
    for more in work(delayed(_slab_peaks)(runs, reference, rows, *slab) for slab in slabs):
        found = np.concatenate([found, more])
        if len(found) > 2 * most:
            found = _highest(found, most)
    return _highest(found, most)


def _highest(peaks: np.ndarray, most: int) -> np.ndarray:
    return peaks[np.sort(np.argsort(-peaks["height"], kind="stable")[:most])]


def _slabs(runs: Sequence[Aligned], channels: int) -> list[tuple[float, float]]:
    """Ranges of keys that each hold about as much of the runs as is worked on at once."""
    sizes = [sum(file.stat().st_size for file in run.traces.files) for run in runs]
    keys = np.load(runs[int(np.argmax(sizes))].traces.files[0], mmap_mode="r")["key"]
    every = 1 + len(keys) // (1 + int(sum(sizes) / SLAB_BYTES))
    return list(pairwise([0.0, *keys[every::every].tolist(), channels * CHANNEL - 1]))


class _Tracks:
    """From keys to positions on an axis whose unit is the tolerance, and back."""

    def __init__(self, tolerance: np.ndarray) -> None:
        self.offset, self.relative = tolerance[:, 0] / tolerance[:, 1], tolerance[:, 1]
        self.span = np.ceil(np.log(CHANNEL + self.offset.max()) / self.relative.min())

    def position(self, keys: np.ndarray) -> np.ndarray:
        channel, mz = channel_and_mz(keys)
        return channel * self.span + np.log1p(mz + self.offset[channel]) / self.relative[channel]

    def key(self, positions: np.ndarray) -> np.ndarray:
        channel = (positions // self.span).astype(int)
        mz = np.expm1((positions - channel * self.span) * self.relative[channel])
        return channel * CHANNEL + mz - self.offset[channel]


def _slab_peaks(
    runs: Sequence[Aligned], reference: Reference, rows: Rows, low: float, high: float
) -> np.ndarray:
    tracks, deviation = _Tracks(reference.tolerance), SMOOTHING * reference.width / rows.step
    # A peak needs votes that come to 1, from the runs' faint traces and their clear ones.
    needed = [max(1, USUAL * len(runs)), max(1 + (len(runs) > 7), RARE * len(runs))]
    votes = 1.0001 / np.array(needed)
    parts = []
    for run in runs:
        traces, values = run.between(*_widened(low, high, reference.tolerance))
        edges = run.drift.times(run.traces.edges)
        traces["key"] = tracks.position(traces["key"])
        parts.append((traces, values, ((edges - rows.start) / rows.step).clip(0, rows.count)))
    margin = 1 + int(3 * deviation)
    stretches, origins = _stretches(parts, rows.count, margin, votes)
    # The columns: the sum of roots, its moment in m/z, the runs' votes, and the last to vote.
    sums = np.zeros((stretches[:, 2].sum(), 4), np.float32)
    for number, (part, origin) in enumerate(zip(parts, origins, strict=True), 1):
        _add_run(*part, origin, number, votes, sums)
    # Roots keep one strong run from deciding for the cohort.
    curve = gaussian_filter1d(sums[:, 0] / len(runs), max(deviation, 0.01), truncate=3) ** 2
    damping = 1 / len(runs) / max(1, 3.5 * deviation) ** 0.5
    found = _pick(curve, sums, stretches, damping, reference.width / rows.step)
    peaks = np.zeros(len(found), PEAK)
    peaks["key"], peaks["height"] = tracks.key(found[:, 0]), found[:, 5]
    peaks["width"] = rows.step * found[:, 4]
    for column, name in enumerate(("start", "apex", "stop"), 1):
        peaks[name] = rows.start + rows.step * found[:, column]
    peaks = _without_twins(peaks[np.argsort(peaks["key"])], reference.tolerance)
    return peaks[(low <= peaks["key"]) & (peaks["key"] < high)]


def _stretches(
    parts: Sequence[tuple[np.ndarray, ...]], rows: int, margin: int, votes: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The stretches of tracks that enough traces cover, to be laid end to end.

    Returns (stretch, 3): track, first row and length. And for each run (trace, 2): where row 0
    of the track below and of the track above would lie in that layout, or `_NOWHERE`.
    """
    line = rows + 2 * margin + 2
    starts, stops, cast = [], [], []
    for traces, _, edges in parts:
        origin = traces["key"].astype(np.int64) * line
        starts.append(origin + edges[traces["first"]].astype(np.int64))
        stops.append(origin + edges[traces["first"] + traces["length"]].astype(np.int64))
        cast.append(votes[traces["clear"].view(np.uint8)])
    start, stop = (np.concatenate(each)[:, None] + [0, line] for each in (starts, stops))
    if not len(start):
        return np.zeros((0, 3), np.int64), [np.zeros((0, 2), np.int64)] * len(parts)
    order = np.argsort(start.ravel())
    start, reached = start.ravel()[order], np.maximum.accumulate(stop.ravel()[order])
    opens = np.r_[True, start[1:] > reached[:-1] + 1]
    firsts, stretch = np.flatnonzero(opens), np.cumsum(opens) - 1
    kept = np.add.reduceat(np.concatenate(cast)[order >> 1], firsts) >= 1
    track, row = np.divmod(start[firsts], line)
    length = (reached[np.r_[firsts[1:], len(start)] - 1] - start[firsts] + 1 + 2 * margin) * kept
    origins = np.empty(len(start), np.int64)
    origins[order] = np.where(kept, np.cumsum(length) - length + margin - row, _NOWHERE)[stretch]
    by_run = np.split(origins.reshape(-1, 2), np.cumsum([len(each) for each in starts])[:-1])
    return np.c_[track, row - margin, length][kept], by_run


_NOWHERE = -(1 << 62)


@compiled
def _add_run(
    traces: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    origins: np.ndarray,
    run: int,
    votes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds each trace to the two tracks beside it. Its key is a position, and `edges` are rows."""
    for number, trace in enumerate(traces):
        vote = votes[1] if trace["clear"] else votes[0]
        for side in range(2):
            origin, distance = origins[number, side], trace["key"] % 1 - side
            if origin == _NOWHERE:
                continue
            for step in range(trace["length"]):
                begins, ends = edges[trace["first"] + step], edges[trace["first"] + step + 1]
                root = (1 - distance**2) * np.sqrt(values[trace["offset"] + step])
                for row in range(int(begins), int(ends) + 1):
                    at, share = origin + row, min(ends, row + 1) - max(begins, row)
                    sums[at, 0] += root * share
                    sums[at, 1] += root * share * distance
                    sums[at, 2] += vote * (sums[at, 3] != run)
                    sums[at, 3] = run


@compiled
def _pick(
    curve: np.ndarray, sums: np.ndarray, stretches: np.ndarray, damping: float, usual: float
) -> np.ndarray:
    """(peak, 6): position; the rows of start, apex and stop; width in rows; and height.

    `damping` takes the noise of the sum of roots to that of the root of the smoothed `curve`.
    `usual` is the usual width, in rows.
    """
    found, count, start = np.empty((len(curve) // 2 + 1, 6)), 0, 0
    for number in range(len(stretches)):
        stop, to_row = start + stretches[number, 2], stretches[number, 1] - start
        while start < stop:
            end, top = hill_end(curve, start, stop, VALLEY), start
            for at in range(start, end):
                top = at if curve[at] > curve[top] else top
            # The crest is the upper half of what rises above both ends of the hill.
            level = (curve[top] + max(curve[max(start - 1, 0)], curve[end - 1])) / 2
            first, last = _above(curve, top, start, level), _above(curve, top, end - 1, level)
            roots = mass = weights = moment = votes = 0.0
            for at in range(first, last + 1):
                roots, mass = roots + sums[at, 0], mass + sums[at, 1]
                weight, votes = curve[at] - level, max(votes, sums[at, 2])
                weights, moment = weights + weight, moment + weight * (at + 0.5)
            own = votes >= 1 and weights > 0 and abs(mass) < OWN * roots
            if own and _stands_out(curve, sums, start, top, end, damping):
                width = last - first + 1
                reach = int(LONGEST * max(width, usual))
                peak = found[count]
                peak[0], peak[2] = stretches[number, 0] + mass / roots, moment / weights + to_row
                peak[1] = _foot(curve, top, max(start, top - reach)) + to_row
                peak[3] = _foot(curve, top, min(end - 1, top + reach)) + 1 + to_row
                peak[4], peak[5] = max(width, usual / 2), curve[top]
                count += 1
            start = end
    return found[:count]


@compiled
def _stands_out(
    curve: np.ndarray, sums: np.ndarray, start: int, top: int, end: int, damping: float
) -> bool:
    """Whether a hill is more than a ripple of its background."""
    base = min(curve[start], curve[end - 1])
    if base < 0.1 * curve[top]:
        return True
    bends = 0.0
    for at in range(start + 1, end - 1):
        bends += abs(sums[at - 1, 0] - 2 * sums[at, 0] + sums[at + 1, 0])
    noise = damping * bends / max(end - start - 2, 1) / 2  # white noise bends by 2 deviations
    return np.sqrt(curve[top]) - np.sqrt(base) > SIGNIFICANT * noise


@compiled
def _above(curve: np.ndarray, top: int, limit: int, level: float) -> int:
    """The last row from `top` towards `limit` that is above `level`."""
    at, step = top, 1 if limit > top else -1
    while at != limit and curve[at + step] > level:
        at += step
    return at


@compiled
def _foot(curve: np.ndarray, top: int, limit: int) -> int:
    """Where a peak ends on the side of `limit`. It may stand on a background."""
    base = curve[top]
    for at in range(min(top, limit), max(top, limit) + 1):
        base = min(base, curve[at])
    last = _above(curve, top, limit, base + FOOT * (curve[top] - base))
    return last + (limit > last) - (limit < last)


def _without_twins(peaks: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Neighbouring tracks find the same peak, or its strays. The higher one stays."""
    keys, reach = np.ascontiguousarray(peaks["key"]), allowed(peaks["key"], tolerance)
    one, other = pairs_within(keys, keys - 2 * reach, keys + 2 * reach)
    rank, apex = np.argsort(np.argsort(peaks["height"], kind="stable")), peaks["apex"]
    near = (rank[one] < rank[other]) & (peaks["start"][other] <= apex[one])
    near &= apex[one] <= peaks["stop"][other]
    one, other = one[near], other[near]
    twin = abs(keys[one] - keys[other]) <= reach[one]
    twin &= abs(apex[one] - apex[other]) <= 0.6 * peaks["width"][other]
    return np.delete(peaks, one[twin | (peaks["height"][one] < STRAY * peaks["height"][other])])


@compiled
def _integrate(
    traces: np.ndarray,
    values: np.ndarray,
    edges: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    limits: np.ndarray,
) -> np.ndarray:
    """Each trace adds to the peaks from its `first` to before its `last`, within their limits."""
    areas = np.zeros(len(limits))
    for number, trace in enumerate(traces):
        scan, length = trace["first"], trace["length"]
        for peak in range(first[number], last[number]):
            start, stop = limits[peak, 0], limits[peak, 1]
            if start < edges[scan + length] and edges[scan] < stop:
                for step in range(length):
                    seconds = min(stop, edges[scan + step + 1]) - max(start, edges[scan + step])
                    areas[peak] += values[trace["offset"] + step] * max(seconds, 0.0)
    return areas
