"""What the runs of a cohort share: a window scheme, and the axes of their images."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.runs.run import VENDOR
from mslight.io.runs.vendors import msconvert
from mslight.methods.swath.channels import Channel, scheme_difference
from mslight.methods.swath.views import RunSummary

Scheme = tuple[list[Channel], list[str]]  # the channels, and whether each is centroided


@dataclass
class RunAxes:
    channels: list[Channel]
    modes: list[str]
    time_range: list[float]  # of the typical run, in seconds
    mz_range: list[float]
    size: list[int]  # of the images
    shape: list[int]  # of the profiles, which are the images at a smaller size

    @property
    def row_seconds(self) -> float:
        return float(np.ptp(self.time_range)) / self.shape[0]

    def cells(self, features: pd.DataFrame, rows: int, columns: int) -> np.ndarray:
        """For each feature, its place in a flat (channel, rows, columns) grid."""

        def place(name: str, unit: float, limits: list[float], parts: int) -> np.ndarray:
            middle = unit * (features[f"{name}_low"] + features[f"{name}_high"]).to_numpy() / 2
            share = np.nan_to_num((middle - limits[0]) / np.ptp(limits))
            return (share * parts).astype(int).clip(0, parts - 1)

        channel = pd.Index(channel_names(self.channels)).get_indexer(features["window"])
        row = place("minutes", 60, self.time_range, rows)
        return (channel * rows + row) * columns + place("mz", 1, self.mz_range, columns)

    def describe(self) -> str:
        windows = sum(channel.level > 1 for channel in self.channels)
        return (
            f"images of {self.size[0]} times by {self.size[1]} m/z ({self.mz_range[0]:g}-"
            f"{self.mz_range[1]:g}), {len(self.channels) - windows} for MS1 and {windows} for "
            "isolation windows"
        )


def unique_names(names: Sequence[str]) -> pd.Series:
    """Rounding can make two names alike."""
    given = pd.Series(names, dtype=object)
    twins = given[given.duplicated()]
    numbers = twins.groupby(twins).cumcount() + 2
    given[twins.index] = [f"{name} ({n})" for name, n in zip(twins, numbers, strict=True)]
    return given


def channel_names(channels: Sequence[Channel]) -> np.ndarray:
    return unique_names([str(channel) for channel in channels]).to_numpy()


def window_columns(channels: Sequence[Channel], channel: np.ndarray) -> pd.DataFrame:
    """`window`, `window_low` and `window_high`, for features of these channel numbers."""
    windows = [(c.lower, c.upper) if c.level > 1 else (np.nan,) * 2 for c in channels]
    frame = pd.DataFrame({"window": channel_names(channels)[channel]})
    frame[["window_low", "window_high"]] = np.round(windows, 2)[channel]
    return frame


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


def cohort_processing(runs: Sequence[RunSummary]) -> list[str]:
    """How the runs' peaks came to be, for a saved model to give back to `check_alike`."""
    return sorted({_processing(run) for run in runs})


def check_alike(
    files: Sequence[Path],
    runs: Sequence[RunSummary],
    scheme: Scheme,
    saved: bool,
    trained_on: Sequence[str] = (),
) -> None:
    """`trained_on` is the `cohort_processing` of a saved model's training runs."""
    others = {*trained_on, *cohort_processing(runs)}
    faults = {
        file: _difference(run, scheme) or _processing_difference(run, others, trained_on)
        for file, run in zip(files, runs, strict=True)
    }
    odd = [f"  {file} has {fault}" for file, fault in faults.items() if fault]
    if not odd:
        return
    whose = "the model's training runs" if saved else "the others"
    lines = [f"Some runs do not share the window scheme or peak mode of {whose}:", *odd[:30]]
    if len(odd) > 30:
        lines.append(f"  and {len(odd) - 30} more")
    lines.append("All runs must be acquired and converted in the same way.")
    if not saved:
        lines[-1] += " Take them off the sheet, or use MS1 alone with data.levels=ms1."
    if VENDOR in others and len(others) > 1:
        lines.append(f"Vendor files match runs converted by: {msconvert('RUN')}")
    raise InputError("\n".join(lines))


def _processing(run: RunSummary) -> str:
    return run.processing or ("" if all(run.modes) else "a conversion that names no peak mode")


def _processing_difference(run: RunSummary, others: set[str], trained_on: Sequence[str]) -> str:
    """Vendor files go only with converted runs whose peaks are known to be the vendor's own."""
    ours, altered = _processing(run), sorted(set(trained_on) - {VENDOR, ""})
    if ours == VENDOR and altered:
        return f"the vendor's own peaks in place of peaks after {altered[0]}"
    if ours not in (VENDOR, "") and VENDOR in others:
        return f"peaks after {ours} in place of the vendor's own peaks"
    return ""


def _difference(run: RunSummary, scheme: Scheme) -> str:
    for ours, theirs in zip(run.modes, scheme[1], strict=False):
        if ours and theirs and ours != theirs:
            return f"{ours} spectra in place of {theirs} spectra"
    return scheme_difference(run.channels, scheme[0])
