"""What the runs of a cohort share: a window scheme, a time axis and a list of peaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.methods.swath.channels import Channel, scheme_difference
from mslight.methods.swath.views import RunSummary, edges

Scheme = tuple[list[Channel], list[str]]  # the channels, and whether each is centroided


@dataclass
class RunAxes:
    channels: list[Channel]
    modes: list[str]
    time_range: list[float]  # of the typical run, in seconds
    mz_range: list[float]
    size: list[int]  # of the images
    shape: list[int]  # of the profiles, in which peaks are found
    peaks: np.ndarray  # as from `find_peaks`

    @property
    def apex(self) -> np.ndarray:
        return self.peaks[:, 3]

    @property
    def row_seconds(self) -> float:
        return float(np.ptp(self.time_range)) / self.shape[0]

    def cells(self, rows: int, columns: int) -> np.ndarray:
        """For each peak, its place in a flat (channel, rows, columns) grid."""
        row, column = self.apex * rows // self.shape[0], self.peaks[:, 1] * columns // self.shape[1]
        return (self.peaks[:, 0] * rows + row) * columns + column

    @cached_property
    def features(self) -> pd.DataFrame:
        channel, column, start, _, stop = self.peaks.T
        minutes, mz = (
            low + (high - low) * edges(size, parts) / size
            for (low, high), size, parts in zip(
                (np.divide(self.time_range, 60), self.mz_range), self.size, self.shape, strict=True
            )
        )
        windows = [(c.lower, c.upper) if c.level > 1 else (np.nan,) * 2 for c in self.channels]
        frame = pd.DataFrame({"window": np.array([str(c) for c in self.channels])[channel]})
        frame[["window_low", "window_high"]] = np.round(windows, 2)[channel]
        frame["mz_low"], frame["mz_high"] = mz[column].round(2), mz[column + 1].round(2)
        frame["minutes_low"], frame["minutes_high"] = minutes[[start, stop]].round(3)
        names = pd.Series(
            f"{f.window}, m/z {f.mz_low:.1f}-{f.mz_high:.1f}, "
            f"{f.minutes_low:.1f}-{f.minutes_high:.1f} min"
            for f in frame.itertuples()
        )
        again = names.groupby(names).cumcount()  # Rounding can make two names alike.
        frame.insert(
            0, "feature", names.where(again == 0, names + " (" + (again + 1).map(str) + ")")
        )
        return frame

    def describe(self, aligned: bool) -> str:
        windows = sum(channel.level > 1 for channel in self.channels)
        timing = "aligned in time to their mean" if aligned else "not aligned in time"
        return (
            f"Each run was binned into images of {self.size[0]} times by {self.size[1]} m/z "
            f"({self.mz_range[0]:g}-{self.mz_range[1]:g}): {len(self.channels) - windows} for MS1 "
            f"and {windows} for isolation windows. The images were {timing}, and the areas of "
            f"{len(self.peaks):,} peaks of their mean were corrected for sensitivity, logged "
            "and standardised; these are the values. The window scheme, the mean run and the "
            "peak list were fixed once for the cohort, without labels."
        )


def typical_run(coarse: np.ndarray) -> int:
    """The row of (run, pixel) that correlates best with the mean: not a blank, nor far shifted."""
    mean = coarse.mean(axis=0, dtype=float)
    mean -= mean.mean()
    return int(np.argmax([run @ mean / (run.std() or np.inf) for run in coarse]))


def usual_scheme(runs: Sequence[RunSummary]) -> Scheme:
    """The scheme that most runs have, so that it is the odd ones that are named."""
    schemes = {(tuple(run.channels), tuple(run.modes)): run for run in runs}.values()
    usual = max(
        list(schemes)[:20],
        key=lambda one: (
            sum(not _difference(run, (one.channels, one.modes)) for run in runs),
            sum(bool(c.polarity) + bool(c.width) for c in one.channels) + sum(map(bool, one.modes)),
        ),
    )
    return usual.channels, usual.modes


def check_alike(
    files: Sequence[Path], runs: Sequence[RunSummary], scheme: Scheme, saved: bool
) -> None:
    faults = {file: _difference(run, scheme) for file, run in zip(files, runs, strict=True)}
    odd = [f"  {file} has {fault}" for file, fault in faults.items() if fault]
    if odd:
        whose = "the model's training runs" if saved else "the others"
        remedy = "" if saved else " Take them off the sheet, or use MS1 alone with data.levels=ms1."
        raise InputError(
            f"Some runs do not share the window scheme or peak mode of {whose}:\n"
            + "\n".join(odd[:30] + [f"  and {len(odd) - 30} more"] * (len(odd) > 30))
            + f"\nAll runs must be acquired and converted in the same way.{remedy}"
        )


def _difference(run: RunSummary, scheme: Scheme) -> str:
    for ours, theirs in zip(run.modes, scheme[1], strict=False):
        if ours and theirs and ours != theirs:
            return f"{ours} spectra in place of {theirs} spectra"
    return scheme_difference(run.channels, scheme[0])
