"""Per-sample peak lists to one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.peak_list import read_peak_list
from mslight.io.spot import Spot
from mslight.methods.matching import nearest_values, shared_places
from mslight.methods.warping import ReferencePeaks, landmarks

STANDARD_REACH = 4  # tolerances within which the internal standard is sought
MZ_TOLERANCE = 0.08  # Da, for lists with times
CLOSE = 0.02  # quantile of the gaps between the peaks of one list
WIDENING = 10  # at most, of the tolerance that strong peaks need


def _landmarks(peaks: pd.DataFrame) -> np.ndarray:
    return landmarks(peaks["mz"].to_numpy(), peaks["area"].fillna(0).to_numpy())


def reference_of(lists: Sequence[pd.DataFrame]) -> ReferencePeaks:
    """Weak peaks stray furthest, so the tolerance widens as far as close neighbours allow."""
    found = ReferencePeaks.fit([_landmarks(peaks) for peaks in lists])
    gaps = np.concatenate([np.diff(np.log(np.unique(peaks["mz"]))) for peaks in lists])
    allowed = np.quantile(gaps, CLOSE) / 3 if len(gaps) else found.reach
    widest = min(WIDENING * found.tolerance, found.reach)
    return replace(found, tolerance=float(np.clip(allowed, found.tolerance, widest)))


@dataclass
class PeakMatcher:
    """Matches by m/z and time. Lists without times, as from MALDI, are warped to `reference`."""

    mz_tolerance: float | None  # Da
    time_tolerance: float  # minutes
    standard: Sequence[float] | None  # the internal standard's true (m/z, time)
    reference: ReferencePeaks | None = None

    def _points(self, peaks: pd.DataFrame) -> np.ndarray:
        if self.reference and self.mz_tolerance is None:
            return np.log(peaks[["mz"]].to_numpy()) / self.reference.tolerance
        places = peaks.filter(["mz", "time"]).to_numpy()
        return places / [self.mz_tolerance or MZ_TOLERANCE, self.time_tolerance][: places.shape[1]]

    def warped(self, peaks: pd.DataFrame) -> pd.DataFrame:
        assert self.reference is not None
        drift = self.reference.drift(_landmarks(peaks))
        return peaks.assign(mz=drift.removed(peaks["mz"].to_numpy()))

    def note(self) -> str:
        assert self.reference is not None
        judged = f"{self.reference.tolerance * 1e6:.0f} ppm (data.mz_tolerance sets it, in Da)"
        return (
            f"The peak lists have no times. Each was warped to the {len(self.reference.mz)} strong "
            "peaks that half of the cohort has, and matched within "
            f"{f'{self.mz_tolerance} Da' if self.mz_tolerance else judged}."
        )

    def read(self, path: Spot) -> pd.DataFrame:
        """A peak list, its times shifted and its m/z scaled onto the internal standard."""
        peaks = read_peak_list(path)
        if self.standard is None:
            return peaks
        if "time" not in peaks:
            raise InputError(f"{path} has no times, and is warped without data.standard. Drop it.")
        mz, time = self.standard
        offsets = self._points(peaks) - self._points(pd.DataFrame({"mz": [mz], "time": [time]}))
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
        peaks = pd.concat(lists, keys=range(len(lists)))
        peaks = peaks.sort_values(place := list(peaks.filter(["mz", "time"])))
        sample = peaks.index.get_level_values(0).to_numpy()
        axis = shared_places(peaks.drop(columns="area"), self._points(peaks), sample)
        axis = axis.sort_values(place[::-1])
        if axis.empty:
            raise InputError("The peak lists share no peak. Check their units and the tolerances.")
        names = axis["mz"].map("mz{:.4f}".format)
        if "time" in axis:
            names += axis["time"].map("_t{:.3f}".format)
        return axis.set_axis(list(names))

    def areas(self, peaks: pd.DataFrame, axis: pd.DataFrame) -> np.ndarray:
        """For each place on the axis, the area of the sample's nearest peak; NaN if none."""
        return nearest_values(peaks["area"], self._points(peaks), self._points(axis))
