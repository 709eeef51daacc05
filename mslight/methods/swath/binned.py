"""Peaks that are columns of a run's images, where there are no ions or a model's axes say so."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mslight.methods.swath.alignment import find_shifts, fingerprint, warp
from mslight.methods.swath.axes import RunAxes, unique_names, window_columns
from mslight.methods.swath.views import edges, profile_of


@dataclass(frozen=True)
class BinnedPeaks:
    """Measured in the profiles, as `RunAxes.shape` cuts them.

    Args:
        peaks: (peak, 5) channel, m/z column, first row, apex, and the row after the last.
        reference: The mean run's profile, if runs are aligned to it.
    """

    peaks: np.ndarray
    reference: dict[str, np.ndarray] | None

    @classmethod
    def whole_columns(cls, axes: RunAxes) -> "BinnedPeaks":
        """Each column of each profile, over the whole run."""
        rows, columns = axes.shape
        channel, column = np.divmod(np.arange(len(axes.channels) * columns), columns)
        limits = np.tile([0, rows // 2, rows], (len(channel), 1))
        return cls(np.c_[channel, column, limits], None)

    @property
    def apex(self) -> np.ndarray:
        return self.peaks[:, 3]

    def measure(self, profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A run's shifts (time,) in rows, and its areas (peak,)."""
        shifts = np.zeros(profile.shape[1])
        if self.reference is not None:
            shifts = find_shifts(fingerprint(profile), fingerprint(profile_of(self.reference)))
        channel, column, start, _, stop = self.peaks.T
        aligned, areas = warp(profile, shifts), np.zeros(len(self.peaks), np.float32)
        for offset in range((stop - start).max(initial=0)):
            at = np.flatnonzero(start + offset < stop)
            areas[at] += aligned[channel[at], start[at] + offset, column[at]]
        return shifts, areas

    def features(self, axes: RunAxes) -> pd.DataFrame:
        channel, column, start, _, stop = self.peaks.T
        minutes, mz = (
            low + (high - low) * edges(size, parts) / size
            for (low, high), size, parts in zip(
                (np.divide(axes.time_range, 60), axes.mz_range), axes.size, axes.shape, strict=True
            )
        )
        frame = window_columns(axes.channels, channel)
        frame["mz_low"], frame["mz_high"] = mz[column].round(2), mz[column + 1].round(2)
        frame["minutes_low"], frame["minutes_high"] = minutes[[start, stop]].round(3)
        names = [
            f"{f.window}, m/z {f.mz_low:.1f}-{f.mz_high:.1f}, "
            f"{f.minutes_low:.1f}-{f.minutes_high:.1f} min"
            for f in frame.itertuples()
        ]
        frame.insert(0, "feature", unique_names(names))
        return frame
