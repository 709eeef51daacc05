"""Per-sample peak lists to one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.peak_list import read_peak_list
from mslight.methods.matching import nearest_values, shared_places

STANDARD_REACH = 4  # tolerances within which the internal standard is sought


@dataclass
class PeakMatcher:
    mz_tolerance: float  # Da
    time_tolerance: float  # minutes
    standard: Sequence[float] | None  # the internal standard's true (m/z, time)

    def _points(self, peaks: pd.DataFrame) -> np.ndarray:
        return peaks[["mz", "time"]].to_numpy() / [self.mz_tolerance, self.time_tolerance]

    def read(self, path: Path) -> pd.DataFrame:
        """A peak list, its times shifted and its m/z scaled onto the internal standard."""
        peaks = read_peak_list(path)
        if self.standard is None:
            return peaks
        mz, time = self.standard
        offsets = self._points(peaks) - [mz / self.mz_tolerance, time / self.time_tolerance]
        near = peaks[np.abs(offsets).max(axis=1) <= STANDARD_REACH].dropna(subset="area")
        if near.empty:
            raise InputError(
                f"{path} has no peak near the internal standard (m/z {mz}, {time} min). "
                "Check data.standard and the unit of time, or take the sample off the sheet."
            )
        seen = near.loc[near["area"].idxmax()]
        return peaks.assign(
            mz=peaks["mz"] * mz / seen["mz"], time=peaks["time"] + time - seen["time"]
        )

    def consensus(self, lists: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """Places (mz, time) where two or more samples have a peak."""
        peaks = pd.concat(lists, keys=range(len(lists))).sort_values(["mz", "time"])
        sample = peaks.index.get_level_values(0).to_numpy()
        axis = shared_places(peaks.drop(columns="area"), self._points(peaks), sample)
        axis = axis.sort_values(["time", "mz"])
        if axis.empty:
            raise InputError("The peak lists share no peak. Check their units and the tolerances.")
        return axis.set_axis([f"mz{p.mz:.4f}_t{p.time:.3f}" for p in axis.itertuples()])

    def areas(self, peaks: pd.DataFrame, axis: pd.DataFrame) -> np.ndarray:
        """For each place on the axis, the area of the sample's nearest peak; NaN if none."""
        return nearest_values(peaks["area"], self._points(peaks), self._points(axis))
