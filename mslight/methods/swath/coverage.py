"""How many scans a pixel's summed intensity came from."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from mslight.io.runs.run import Run
from mslight.io.runs.terms import Ranges

MOBILITY_STEPS = 20  # scans of one time, from which a file need not say that they are steps
MAX_RANGES = 1000  # in a channel; more are not a method's settings
SAME_MZ = 0.06  # between a scan's stated range and its outermost peaks; converters round to 0.1
# For ranges that are told from the peaks alone.
LONGEST_CYCLE, FEWEST_CYCLES = 6, 8
APART = 0.1  # of the whole range


def whole_scans(run: Run, scans: np.ndarray) -> np.ndarray:
    """A channel's `scans`, with one for all the ion mobility steps that share a time."""
    _, first, steps = np.unique(run.scans["time"][scans], return_index=True, return_counts=True)
    if len(first) == len(scans):
        return scans
    stated = any(run.kinds[kind].mobility for kind in np.unique(run.scans["kind"][scans]))
    return scans[np.sort(first)] if stated or np.median(steps) >= MOBILITY_STEPS else scans


def scan_counts(
    run: Run, scans: np.ndarray, row: np.ndarray, shape: tuple[int, int], mz_range: Sequence[float]
) -> Iterator[tuple[slice, np.ndarray]]:
    """Stretches of columns, each with the number of a channel's `scans` that cover it, by row."""
    rows, columns = shape
    ranges, which = method_ranges(run, scans)
    if len(ranges) < 2:
        yield slice(None), np.bincount(row[scans], minlength=rows)
        return
    shares = _shares(ranges, columns, mz_range)
    starts = np.flatnonzero(np.diff(shares, prepend=-1).any(axis=0))
    for start, stop in zip(starts, [*starts[1:], columns], strict=True):
        yield slice(start, stop), np.bincount(row[scans], shares[which, start], rows)


def method_ranges(run: Run, scans: np.ndarray) -> tuple[list[Ranges], np.ndarray]:
    """The scan ranges that the method used, as far as they are known, and each scan's index."""
    used, which = np.unique(run.scans["ranges"][scans], return_inverse=True)
    stated = [run.ranges[index] for index in used]
    recur = len(stated) <= np.clip(len(scans) / 2, 10, MAX_RANGES)
    if len(stated) == 1 or (recur and all(stated) and not _follow_the_peaks(run, scans)):
        return stated, which
    extents = np.array([own[0] if own else (np.nan, np.nan) for own in stated])[which]
    cycle = _cycle_of_ranges(extents)
    return cycle, np.arange(len(scans)) % max(len(cycle), 1)


def _follow_the_peaks(run: Run, scans: np.ndarray) -> bool:
    """Many converters give each scan's lowest and highest peak as its range."""
    follow = []
    for batch in islice(run.batches(np.isin(np.arange(len(run.scans)), scans), 1, 1), 10):
        stated = run.ranges[run.scans["ranges"][batch.indices[0]]][0]
        if len(peaks := batch.mz[batch.intensity > 0]):
            follow.append(np.allclose([peaks.min(), peaks.max()], stated, 0, SAME_MZ))
    return 2 * sum(follow) > len(follow)


def _cycle_of_ranges(extents: np.ndarray) -> list[Ranges]:
    """From each scan's lowest and highest peak: the ranges of scans that take turns, if they do.

    They do if, in every turn, one of them reaches well past where another ever has a peak.
    """
    for period in range(2, min(LONGEST_CYCLE, len(extents) // FEWEST_CYCLES) + 1):
        turns = [extents[start::period] for start in range(period)]
        turns = [own[~np.isnan(own[:, 0])] for own in turns]
        if min(map(len, turns)) < FEWEST_CYCLES:
            continue
        least, most = (np.array([end(own, axis=0) for own in turns]) for end in (np.min, np.max))
        lows, highs = np.floor(least[:, 0]), np.ceil(most[:, 1])
        if (least.max(axis=0) - most.min(axis=0)).max() > APART * (highs.max() - lows.min()):
            return [(limits,) for limits in zip(lows.tolist(), highs.tolist(), strict=True)]
    return []


def _shares(ranges: Sequence[Ranges], columns: int, mz_range: Sequence[float]) -> np.ndarray:
    """(ranges, column): how much each covers, of the part of the column that any of them does."""
    edges = np.linspace(mz_range[0], mz_range[1], columns + 1)
    cuts = np.union1d(edges, np.clip(np.concatenate(ranges), edges[0], edges[-1]))
    middles = (cuts[1:] + cuts[:-1]) / 2
    covers = np.array(
        [np.any([(low < middles) & (middles < high) for low, high in own], 0) for own in ranges]
    )
    widths = np.vstack([covers, covers.any(axis=0)]) * np.diff(cuts)
    *each, whole = np.add.reduceat(widths, cuts.searchsorted(edges[:-1]), axis=1)
    return np.divide(each, whole, out=np.ones((len(ranges), columns)), where=whole > 0)
