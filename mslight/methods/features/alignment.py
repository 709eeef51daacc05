"""Each run's drift in time and in m/z, against the strong ions that a cohort has in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mslight.methods.features.traces import allowed, channel_and_mz
from mslight.transforms.intervals import best_of_each, pairs_within

TIME_REACH = 0.3  # the largest shift, as a share of the run
MASS_REACH = 100e-6  # the largest drift, as a share of the m/z; or two tolerances, if that is more
BLOCKS, MOST_SHIFTS = 32, 300  # the grid of times and shifts on which the rough shift is sought
BEND = 2.0  # what a change of the shift by a block's length costs, in a usual block's votes
FEWEST, FEWEST_SHARE = 3, 0.05  # matched landmarks, without which a run is left as it is
PER_TIME_KNOT, TIME_KNOTS, PER_MASS_KNOT, MASS_KNOTS = 12, 40, 30, 12
COMMON = 1 / 3  # share of the runs that have a landmark of the reference
SCATTERS = 6  # median errors of the landmarks, that the cohort's tolerance must cover


@dataclass(frozen=True)
class Curve:
    """Straight lines between knots, and level beyond them. By default, zero."""

    x: np.ndarray = field(default_factory=lambda: np.zeros(1))
    y: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, per_knot: int, most: int) -> Self:
        """Through running medians, so that up to half of the points may be wrong."""
        if len(x) < FEWEST:
            return cls()
        order, knots = np.argsort(x), int(np.clip(len(x) // per_knot, 1, most))
        size = len(x) // knots
        parts = order[np.linspace(0, len(x) - size, knots).astype(int)[:, None] + np.arange(size)]
        return cls(np.median(x[parts], axis=1), np.median(y[parts], axis=1))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self.x, self.y)


@dataclass(frozen=True)
class Drift:
    """How one run differs from the reference.

    Args:
        shift: By how many seconds it is later, at each of its times.
        levels: (channel,) MS levels. Each level has its own calibration.
        mass: By MS level, the relative error of m/z as a curve in m/z plus a curve in time.
    """

    shift: Curve
    levels: np.ndarray
    mass: dict[int, tuple[Curve, Curve]]

    def times(self, times: np.ndarray) -> np.ndarray:
        return times - self.shift(times)

    def delays(self, times: np.ndarray) -> np.ndarray:
        """By how many seconds each of the reference's times comes later in this run."""
        return np.interp(times, self.times(self.shift.x), self.shift.y)

    def errors(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """In m/z."""
        channel, mz = channel_and_mz(keys)
        errors = np.zeros(len(keys))
        for level, (by_mz, by_time) in self.mass.items():
            own = self.levels[channel] == level if len(self.mass) > 1 else slice(None)
            errors[own] = (by_mz(mz[own]) + by_time(times[own])) * mz[own]
        return errors

    def keys(self, traces: np.ndarray) -> np.ndarray:
        return traces["key"] - self.errors(traces["key"], traces["apex"])


@dataclass(frozen=True)
class Reference:
    """What each run is aligned to, on its own.

    Args:
        keys: The landmarks' channels and m/z, ascending.
        times: Their apexes, in seconds.
        levels: (channel,) MS levels.
        tolerance: (channel, 2) absolute and relative, between corrected runs.
        width: A usual peak's seconds at half height.
        in_time: Whether times are aligned too, or only the m/z.
    """

    keys: np.ndarray
    times: np.ndarray
    levels: np.ndarray
    tolerance: np.ndarray
    width: float
    in_time: bool

    def averaged(self, runs: Sequence[np.ndarray]) -> Self:
        """From one run's landmarks to those that `runs` share, at their usual m/z and time."""
        mz, times = np.full((2, len(runs), len(self.keys)), np.nan)
        errors, shifts = np.zeros((2, *mz.shape))
        for row, marks in enumerate(runs):
            drift, ours, theirs = self._match(marks)
            mz[row, ours] = drift.keys(marks[theirs])
            times[row, ours] = drift.times(marks["apex"][theirs])
            shifts[row] = drift.delays(self.times)
            errors[row] = drift.errors(self.keys, self.times + shifts[row])
        common = np.isfinite(mz).sum(axis=0) >= max(COMMON * len(runs), min(2, len(runs)))
        if not common.any():
            return replace(self, keys=self.keys[:0], times=self.times[:0])
        mz, times = mz[:, common], times[:, common]
        keys = np.nanmean(mz, axis=0) + _trimmed_mean(errors[:, common])
        apex = np.nanmean(times, axis=0) + _trimmed_mean(shifts[:, common])
        left = np.nanmedian(abs(mz - np.nanmean(mz, axis=0)) / allowed(keys, self.tolerance))
        # At unit resolution, a wider tolerance would take in the next mass.
        wider = np.where(self.tolerance[:, :1] > 0, 1, max(1, SCATTERS * left))
        order = np.argsort(keys)
        return replace(self, keys=keys[order], times=apex[order], tolerance=self.tolerance * wider)

    def drift(self, marks: np.ndarray) -> Drift:
        """From a run's landmarks."""
        return self._match(marks)[0]

    def _match(self, marks: np.ndarray) -> tuple[Drift, np.ndarray, np.ndarray]:
        """Also the indices of the matched landmarks: the reference's, and the run's."""
        drift = Drift(Curve(), self.levels, {})
        tolerance, mz = allowed(self.keys, self.tolerance), channel_and_mz(self.keys)[1]
        reach = np.maximum(MASS_REACH * mz, 2 * tolerance)
        ours, theirs = pairs_within(marks["key"], self.keys - reach, self.keys + reach)
        if len(ours) < FEWEST:
            return drift, ours, theirs
        time = marks["apex"][theirs].astype(float)
        later, error = time - self.times[ours], marks["key"][theirs] - self.keys[ours]
        window = np.inf
        if self.in_time:
            shift, window = _rough_shift(time, later, 1 / np.bincount(ours)[ours], self.width)
            drift = replace(drift, shift=shift)
        # The first round takes any m/z within reach, and the others only those that then fit.
        for bounds in (reach, 3 * tolerance, 2 * tolerance):
            off_time = abs(later - drift.shift(time)) / window
            off_mass = abs(error - drift.errors(self.keys[ours], time)) / bounds[ours]
            near = np.flatnonzero((off_time <= 1) & (off_mass <= 1))
            near = near[best_of_each(ours[near], (off_time + off_mass)[near])]
            if len(near) < max(FEWEST, FEWEST_SHARE * min(len(marks), len(self.keys))):
                return Drift(Curve(), self.levels, {}), ours[:0], theirs[:0]
            mass = self._mass_drift(self.keys[ours[near]], time[near], error[near])
            shift = _time_drift(time[near], later[near]) if self.in_time else Curve()
            drift = Drift(shift, self.levels, mass)
        return drift, ours[near], theirs[near]

    def _mass_drift(
        self, keys: np.ndarray, time: np.ndarray, error: np.ndarray
    ) -> dict[int, tuple[Curve, Curve]]:
        channel, mz = channel_and_mz(keys)
        found = {}
        for level in np.unique(self.levels).tolist():
            own = self.levels[channel] == level
            own |= own.sum() < 2 * FEWEST  # It then borrows the other level's.
            relative, by_time = error[own] / mz[own], Curve()
            for _ in range(2):
                by_mz = Curve.fit(mz[own], relative - by_time(time[own]), PER_MASS_KNOT, MASS_KNOTS)
                by_time = Curve.fit(time[own], relative - by_mz(mz[own]), PER_MASS_KNOT, MASS_KNOTS)
            found[level] = by_mz, by_time
        return found


def _trimmed_mean(by_run: np.ndarray) -> np.ndarray:
    """Of each column, without its lowest and highest tenth."""
    cut = len(by_run) // 10
    return np.sort(by_run, axis=0)[cut : len(by_run) - cut].mean(axis=0)


def _time_drift(time: np.ndarray, later: np.ndarray) -> Curve:
    """Its slope is bounded, so that corrected times keep their order."""
    curve = Curve.fit(time, later, PER_TIME_KNOT, TIME_KNOTS)
    shifts = curve.y.copy()
    for knot, seconds in enumerate(np.diff(curve.x), 1):
        shifts[knot] = np.clip(shifts[knot], *shifts[knot - 1] + np.array([-1, 0.5]) * seconds)
    return Curve(curve.x, shifts)


def _rough_shift(
    time: np.ndarray, later: np.ndarray, weight: np.ndarray, width: float
) -> tuple[Curve, float]:
    """The smooth path through the most votes of candidate pairs, and its precision in seconds."""
    span = max(float(np.ptp(time)), width)
    step = max(width / 2, 2 * TIME_REACH * span / MOST_SHIFTS)
    shifts = step * np.arange(-(reach := int(TIME_REACH * span / step) + 1), reach + 1)
    blocks = np.linspace(time.min(), time.min() + span, BLOCKS + 1)
    bins = np.r_[shifts - step / 2, shifts[-1] + step / 2]
    votes = np.histogram2d(time, later, [blocks, bins], weights=weight)[0]
    distance = abs(shifts[:, None] - shifts)
    votes = votes @ np.exp(-0.5 * (distance / step) ** 2)
    cost = BEND * votes.max(axis=1).mean() * distance / (span / BLOCKS)
    total, came_from = votes[0] - 1e-9 * abs(shifts), []
    for block in votes[1:]:
        options = total - cost
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + block
    path = [total.argmax()]
    for before in reversed(came_from):
        path.append(before[path[-1]])
    return Curve((blocks[1:] + blocks[:-1]) / 2, shifts[path[::-1]]), 3 * step
