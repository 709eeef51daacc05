"""A run as traces: ions followed from scan to scan at their accurate mass."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mslight.cache import Arrays
from mslight.methods.features.centroids import Spectrum
from mslight.methods.features.hills import compiled, hill_end
from mslight.methods.features.tolerance import judge_tolerance

CHANNEL = 2.0**17  # A `key` is channel * CHANNEL + m/z, so one sorted array holds all channels.
# A trace's intensities lie at `offset`, and the limits of its scans at `first` in the run's edges.
# It has a peak in `points` of its `length` scans, and is `clear` if it cannot be noise.
TRACE = np.dtype(
    [("key", "f8"), ("offset", "i8"), ("first", "i4"), ("length", "i4"), ("height", "f4"),
     ("apex", "f4"), ("width", "f4"), ("points", "i2"), ("clear", "?")], align=True
)  # fmt: skip
GAP = 1  # scans that a trace may miss. A peak with no neighbour that near is noise.
MEMORY = 0.8  # the weight that a trace's earlier scans keep in its m/z, for each new one
VALLEY = 0.4  # Traces are cut at such dips, so that ions which follow each other keep their m/z.
CLEAR_POINTS, CLEAR_HEIGHT = 4, 2.0  # the second, in usual heights of the shortest traces
LANDMARKS, BLOCKS, BANDS = 30, 20, 4  # strong traces in each stretch of time and band of m/z
NARROW, APART = 0.3, 0.15  # shares of a run: a peak's width, and its distance from the highest
UNLIKE = 0.3  # the cosine between a peak and the sum of the strong ions
JUDGED = 300  # strong traces that tell chromatography from infusion


class Series(NamedTuple):
    """The spectra of one channel and one scan range, in order of time."""

    channel: int
    level: int
    times: np.ndarray  # seconds
    spectra: list[Spectrum]


@dataclass(frozen=True)
class Traces:
    """One run's traces. The two large arrays stay on disk until a part is asked for.

    Args:
        files: Those of the traces, ascending by key, and of their intensities, end to end.
        edges: The times between scans, for one series after another.
        landmarks: The strong traces, by which runs are aligned.
        tolerance: (channel, 2) absolute and relative, as `judge_tolerance` gives them.
        cycle: The usual seconds between a channel's scans.
        separated: The share of strong ions that elute as peaks of their own.
    """

    files: Sequence[Path]
    edges: np.ndarray
    landmarks: np.ndarray
    tolerance: np.ndarray
    cycle: np.ndarray
    separated: np.ndarray

    def between(self, low: float = 0, high: float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The traces with keys in this range, and the intensities that their offsets index."""
        traces, values = (np.load(file, mmap_mode="r") for file in self.files)
        # NumPy's search would read the whole file, to make the keys contiguous.
        start, stop = (bisect_left(traces["key"], key) for key in (low, high))
        traces = np.array(traces[start:stop])
        begin = traces["offset"][0] if len(traces) else 0
        traces["offset"] -= begin
        return traces, np.array(values[begin : begin + traces["length"].sum()])


def channel_and_mz(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    channel = (keys * (1 / CHANNEL)).astype(np.intp)
    return channel, keys - channel * CHANNEL


def allowed(keys: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """The tolerance at each key, in m/z."""
    channel, mz = channel_and_mz(keys)
    return tolerance[:, 0][channel] + tolerance[:, 1][channel] * mz


def follow_traces(series: list[Series], ppm: float | None = None) -> Arrays:
    """`traces`, `intensities` and the other fields of `Traces`. Frees the spectra as it goes."""
    by_level = {
        level: (0.0, ppm * 1e-6)
        if ppm
        else judge_tolerance([each.spectra for each in series if each.level == level])
        for level in {each.level for each in series}
    }
    tolerance = np.zeros((1 + max(each.channel for each in series), 2))
    levels = np.zeros(len(tolerance), int)
    edges = [_edges(each.times) for each in series]
    found, intensities, verdicts, scans, points = [], [], [], 0, 0
    for each, own_edges in zip(series, edges, strict=True):
        tolerance[each.channel], levels[each.channel] = by_level[each.level], each.level
        traces, values, verdict = _follow(each, own_edges, *by_level[each.level])
        traces["key"] += each.channel * CHANNEL
        traces["first"] += scans
        traces["offset"] += points
        scans, points = scans + len(own_edges), points + len(values)
        found.append(traces)
        intensities.append(values)
        verdicts.append(verdict)
    traces = np.concatenate(found)
    traces = traces.take(np.argsort(traces["key"]))
    heights, apart = np.concatenate(verdicts, axis=1)
    strong = np.argsort(-heights)[:JUDGED]
    weights = np.sqrt(heights[strong])
    return {
        "intensities": _reorder(traces, np.concatenate(intensities)),
        "traces": traces,
        "edges": np.concatenate(edges),
        "landmarks": _landmarks(traces, levels),
        "tolerance": tolerance,
        "cycle": np.median([np.median(np.diff(each)) for each in edges]),
        "separated": apart[strong] @ weights / (weights.sum() or 1),
    }


def _edges(times: np.ndarray) -> np.ndarray:
    """Each scan stands for the time up to halfway to its neighbours."""
    if len(times) < 2:
        return times[0] + np.array([-0.5, 0.5])
    middles = (times[1:] + times[:-1]) / 2
    return np.r_[2 * times[0] - middles[0], middles, 2 * times[-1] - middles[-1]]


def _follow(
    series: Series, edges: np.ndarray, absolute: float, relative: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    stops = np.cumsum([len(mz) for mz, _ in series.spectra])
    mz, intensity = (np.concatenate(part) for part in zip(*series.spectra, strict=True))
    series.spectra.clear()
    most = int(np.diff(stops, prepend=0).max()) * (GAP + 2)
    label, spans = _link(mz, intensity, stops, most, absolute, relative)
    lengths = spans[:, 1] - spans[:, 0] + 1
    offsets = np.cumsum(lengths) - lengths
    values, masses = np.zeros((2, lengths.sum()), np.float32)
    _lay_out(mz, intensity, stops, label, offsets - spans[:, 0], values, masses)
    del mz, intensity, label
    traces = np.empty(len(values) // 2 + len(spans), TRACE)
    count = _cut(values, masses, spans[:, 0].copy(), lengths, edges, traces)
    verdict = _separated(values, spans[:, 0], offsets, lengths, len(stops))
    traces = traces[:count].copy()
    shortest = traces["height"][traces["points"] <= 2]
    # In a clean run, the few short traces are true ions and say nothing of noise.
    noise = np.median(shortest) if len(shortest) > 0.2 * count else 0
    traces["clear"] = (traces["points"] >= CLEAR_POINTS) & (traces["height"] > CLEAR_HEIGHT * noise)
    return traces, values, verdict


@compiled
def _link(
    mz: np.ndarray,
    intensity: np.ndarray,
    stops: np.ndarray,
    most: int,
    absolute: float,
    relative: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each peak's trace, or -1; and each trace's first and last scan.

    The open traces are kept in order of m/z, and merged with each scan's peaks in one sweep.
    """
    label = np.full(len(mz), -1, np.int32)
    spans = np.empty((len(mz) // 2 + 1, 2), np.int32)
    # The columns: m/z, weight, last scan, and first peak. An infinite m/z ends the list.
    old, new = np.full((most + 2, 4), np.inf), np.empty((most + 2, 4))
    traces, start = 0, 0
    for scan, stop in enumerate(stops):
        at = kept = 0
        for peak in range(start, stop + 1):
            x = mz[peak] if peak < stop else 1e30
            reach = absolute + relative * x
            while old[at, 0] < x - reach or old[at + 1, 0] - x < x - old[at, 0]:
                for column in range(4):
                    new[kept, column] = old[at, column]
                kept += scan - old[at, 2] <= GAP
                at += 1
            if peak == stop:
                break
            if old[at, 0] <= x + reach:
                rows, row = old, at
            elif kept and new[kept - 1, 2] == scan and x - new[kept - 1, 0] <= reach:
                rows, row = new, kept - 1
            else:
                new[kept, 0], new[kept, 1] = x, intensity[peak]
                new[kept, 2], new[kept, 3] = scan, peak
                kept += 1
                continue
            opener = int(rows[row, 3])
            if label[opener] < 0:
                label[opener], spans[traces, 0] = traces, rows[row, 2]
                traces += 1
            label[peak] = label[opener]
            spans[label[peak], 1] = rows[row, 2] = scan
            rows[row, 1] = MEMORY * rows[row, 1] + intensity[peak]
            rows[row, 0] += (x - rows[row, 0]) * intensity[peak] / rows[row, 1]
        new[kept, 0] = new[kept + 1, 0] = np.inf
        old, new, start = new, old, stop
    return label, spans[:traces]


@compiled
def _lay_out(
    mz: np.ndarray,
    intensity: np.ndarray,
    stops: np.ndarray,
    label: np.ndarray,
    origins: np.ndarray,
    values: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Fills in each trace's intensity and m/z, scan by scan."""
    start = 0
    for scan, stop in enumerate(stops):
        for peak in range(start, stop):
            if label[peak] >= 0:
                at = origins[label[peak]] + scan
                values[at] += intensity[peak]
                masses[at] += (mz[peak] - masses[at]) * (intensity[peak] / values[at])
        start = stop


@compiled
def _cut(
    values: np.ndarray,
    masses: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    edges: np.ndarray,
    traces: np.ndarray,
) -> int:
    """Cuts the traces at their deep valleys, and describes each piece. Returns their number."""
    smooth, count, start = values.copy(), 0, 0
    for number, length in enumerate(lengths):
        stop, to_scan = start + length, firsts[number] - start
        for at in range(start + 1, stop - 1):
            smooth[at] = (values[at - 1] + values[at] + values[at + 1]) / 3
        while start < stop:
            end = hill_end(smooth, start, stop, VALLEY)
            top = total = mass = area = weights = moment = points = 0.0
            for at in range(start, end):
                top, total = max(top, smooth[at]), total + values[at]
                mass, points = mass + values[at] * float(masses[at]), points + (values[at] > 0)
            for at in range(start, end):
                begins, ends = edges[at + to_scan], edges[at + to_scan + 1]
                weight = max(smooth[at] - top / 2, 0.0)
                weights, moment = weights + weight, moment + weight * (begins + ends) / 2
                area += values[at] * (ends - begins)
            if total > 0:
                trace = traces[count]
                trace["key"], trace["offset"], trace["first"] = mass / total, start, start + to_scan
                trace["length"], trace["height"] = end - start, top
                trace["apex"], trace["width"] = moment / weights, area / top
                trace["points"] = min(points, 30_000)
                count += 1
            start = end
    return count


@compiled
def _reorder(traces: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The intensities in the order of the traces, whose offsets it updates."""
    ordered, count = np.empty_like(values), 0
    for trace in traces:
        for step in range(trace["length"]):
            ordered[count + step] = values[trace["offset"] + step]
        trace["offset"] = count
        count += trace["length"]
    return ordered[:count]


def _separated(
    values: np.ndarray, firsts: np.ndarray, offsets: np.ndarray, lengths: np.ndarray, scans: int
) -> np.ndarray:
    """(2, strong trace): its height, and whether it is a narrow peak apart from the rest.

    An infusion's ions either last long, or all come in one plug.
    """
    if not len(values):
        return np.zeros((2, 0))
    heights = np.maximum.reduceat(values, offsets) * (lengths > 1)
    strong = np.argsort(-heights)[:JUDGED]
    strong = strong[heights[strong] > 1e-3 * heights.max()]
    curves = np.zeros((len(strong), scans))
    for curve, n in zip(curves, strong, strict=True):
        curve[firsts[n] : firsts[n] + lengths[n]] = values[offsets[n] : offsets[n] + lengths[n]]
    total = curves.sum(axis=0)
    cosine = curves @ total / (np.linalg.norm(curves, axis=1) * np.linalg.norm(total))
    narrow = curves.sum(axis=1) / heights[strong] < NARROW * scans
    far = abs(curves.argmax(axis=1) - total.argmax()) > APART * scans
    return np.stack([heights[strong], narrow & (far | (cosine < UNLIKE))])


def _landmarks(traces: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The highest traces of each MS level all over time and m/z, in order of key."""
    usable = np.flatnonzero(traces["points"] > 1)
    channel, mz = channel_and_mz(traces["key"][usable])
    apex, height, level = traces["apex"][usable], traces["height"][usable], levels[channel]

    def parts(values: np.ndarray, count: int) -> np.ndarray:
        return ((values - values.min()) * (count / (np.ptp(values) + 1))).astype(np.int8)

    chosen = [usable[:0]]
    for own in (np.flatnonzero(level == each) for each in set(levels)):
        if not len(own):
            continue
        cell = parts(apex[own], BLOCKS) * np.int8(BANDS) + parts(mz[own], BANDS)
        ends = np.cumsum(np.bincount(cell))[:-1]
        for found in np.split(own[np.argsort(cell, kind="stable")], ends):
            if len(found) > LANDMARKS:
                found = found[np.argpartition(-height[found], LANDMARKS)[:LANDMARKS]]
            chosen.append(usable[found])
    return traces[np.sort(np.concatenate(chosen))]
