"""The list of ions that a cohort is measured on, and how a run is measured against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from joblib import Parallel, delayed

from mslight.methods.features.alignment import Reference
from mslight.methods.features.groups import Groups, Window, group_ions
from mslight.methods.features.peaks import PEAK, Aligned, Rows, find_peaks
from mslight.methods.features.tolerance import LEAST
from mslight.methods.features.traces import Traces, channel_and_mz

MOST_SUMMED = 100  # runs in which the ions are found
INFUSED = 0.2  # Runs in which a smaller share of the strong ions elutes apart are infusions.
AVERAGED = 0.7  # A trace's m/z is a mean over scans, so it needs only this share of the tolerance.


NO_IONS = (
    "No ion is seen in neighbouring scans of several runs, so there are no peaks. Check the files "
    "and data.mz_range, or give the mass tolerance as data.ppm."
)


class NoIons(Exception):
    """The runs hold nothing but noise, or have too few scans for a trace."""


@dataclass(frozen=True)
class Ions:
    """A cohort's ions. A saved model keeps them, and they hold no single run's values.

    Args:
        reference: What each run is aligned to.
        columns: (ion, field) the fields of `PEAK`, ascending by key.
        groups: Which ions are one compound's.
        infusion: Whether an area is that of the whole run.
    """

    reference: Reference
    columns: np.ndarray
    groups: Groups
    infusion: bool

    @classmethod
    def find(
        cls,
        runs: Sequence[Traces],
        typical: Traces,
        channels: Sequence[Window],
        most: int,
        align: bool = True,
        infusion: bool | None = None,
        mz_range: Sequence[float] | None = None,
        jobs: int = 1,
    ) -> tuple[Self, np.ndarray]:
        """The `most` highest ions in the aligned sum of `runs`, and their areas (run, ion).

        The runs are first aligned to the `typical` one. `infusion` is judged if it is None.
        """
        if infusion is None:
            infusion = bool(np.median([run.separated for run in runs]) < INFUSED)
        reference = _reference(runs, typical, channels, align and not infusion)
        aligned = [Aligned(run, reference.drift(run.landmarks)) for run in runs]
        peaks = find_peaks(aligned, reference, _rows(aligned, infusion), most, jobs)
        if mz_range:
            mz = channel_and_mz(peaks["key"])[1]
            peaks = peaks[(mz_range[0] <= mz) & (mz < mz_range[1])]
        if not len(peaks):
            raise NoIons
        if infusion:
            peaks["start"], peaks["apex"], peaks["stop"] = -1e9, 0, 1e9
        work = Parallel(jobs, prefer="threads")
        areas = np.array(
            work(delayed(Aligned.areas)(run, peaks, reference.tolerance) for run in aligned)
        )
        groups = group_ions(peaks, areas, reference.tolerance, channels)
        return cls(reference, peaks.view("f8").reshape(len(peaks), -1), groups, infusion), areas

    @cached_property
    def peaks(self) -> np.ndarray:
        return np.ascontiguousarray(self.columns).view(PEAK).ravel()

    @cached_property
    def leaders(self) -> np.ndarray:
        """The ion that names each group."""
        return np.unique(self.groups.leader)

    @cached_property
    def group(self) -> np.ndarray:
        """Each ion's index among the groups."""
        return np.searchsorted(self.leaders, self.groups.leader)

    def aligned(self, run: Traces) -> Aligned:
        return Aligned(run, self.reference.drift(run.landmarks))

    @property
    def apex(self) -> np.ndarray:
        """(group,) seconds."""
        return self.peaks["apex"][self.leaders]


def _reference(
    runs: Sequence[Traces], typical: Traces, channels: Sequence[Window], in_time: bool
) -> Reference:
    tolerance = np.median([run.tolerance for run in runs], axis=0)
    accurate = tolerance[:, 0] == 0
    tolerance[accurate, 1] = np.maximum(AVERAGED * tolerance[accurate, 1], LEAST)
    marks = typical.landmarks
    highest = marks[np.argsort(-marks["height"])[: 1 + len(marks) // 4]]
    width = float(np.median(highest["width"]) if len(marks) else typical.cycle)
    levels = np.array([channel.level for channel in channels])
    first = Reference(marks["key"], marks["apex"].astype(float), levels, tolerance, width, in_time)
    return first.averaged([run.landmarks for run in runs])


def _rows(runs: Sequence[Aligned], infusion: bool) -> Rows:
    ends = [run.drift.times(np.quantile(run.traces.edges, [0, 1])) for run in runs]
    start, span = float(np.min(ends)), float(np.ptp(ends))
    step = span if infusion else float(np.median([run.traces.cycle for run in runs]))
    return Rows(start, step, int(np.ceil(span / step)))
