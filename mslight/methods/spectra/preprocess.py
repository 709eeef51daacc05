"""What a fold learns of spectra: the spread of each peak and of each bin."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from mslight.cohort import Cohort
from mslight.methods.base import Prepared, Preprocessing, View
from mslight.methods.spectra.measure import Spectra, SpectraSettings
from mslight.transforms.scaling import Moments, Scaling

FLANKS = 3  # peak widths on each side, within which a bin's attribution goes to a peak
DAMPING = 1.0  # of the columns' root-mean-square spread


def _scaling(columns: np.ndarray, rows: np.ndarray) -> Scaling:
    """z-scores would raise the noise floor, which is most of a spectrum, to the peaks' level."""
    moments = Moments.of(columns.__getitem__, rows)
    variance = (moments.squares / moments.count - moments.mean.astype(float) ** 2).clip(0)
    scale = np.sqrt(variance + DAMPING**2 * variance.mean())
    return Scaling(moments.mean, np.where(moments.high > moments.low, scale, np.inf).astype("f4"))


@dataclass(frozen=True, kw_only=True)
class PreparedSpectra(Prepared):
    """Inputs are the spectra themselves (row, bin), and `values` their peaks; both standardised.

    Args:
        spectra: As measured.
        bin_scaling: Standardises the bins.
        shifts: Gives so many shifts, in bins, by which `inputs` moves its spectra.
    """

    inputs_follow_values: ClassVar[bool] = False

    spectra: Spectra
    bin_scaling: Scaling
    shifts: Callable[[int], np.ndarray] | None = None

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        bins = self.spectra.bins[rows]
        if self.shifts:
            place = np.arange(bins.shape[1])
            for row, shift in zip(bins, self.shifts(len(rows)), strict=True):
                row[:] = np.interp(place - shift, place, row)
        return self.bin_scaling(bins)

    def views(self) -> dict[str, View]:
        return super().views() | {"bins": self.inputs}

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        """A bin counts for its nearest peak, if there is one close by."""
        grid, peaks = self.spectra.axes.treatment.grid, self.spectra.axes.peaks
        nearest = np.searchsorted((peaks[1:] + peaks[:-1]) / 2, grid.mz)
        distance = np.abs(np.arange(grid.bins) - grid.bin_of(peaks)[nearest])
        close = distance <= FLANKS * max(grid.bins_a_peak, 1)
        return np.array([np.bincount(nearest, row * close, len(peaks)) for row in x])


@dataclass(frozen=True)
class SpectraPreprocessing(Preprocessing[SpectraSettings, Spectra]):
    """`scaling` standardises the peaks, and `bin_scaling` the bins."""

    bin_scaling: Scaling

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: SpectraSettings) -> Self:
        spectra: Any = cohort.measured
        return cls(_scaling(spectra.table, rows), _scaling(spectra.bins, rows))

    def __call__(self, measured: Spectra) -> PreparedSpectra:
        # A flat spectrum measured nothing, and so gets no call.
        missing = np.broadcast_to(measured.quality[["flat"]].to_numpy(), measured.table.shape)
        return PreparedSpectra(
            values=self.scaling(measured.table),
            missing=missing,
            spectra=measured,
            bin_scaling=self.bin_scaling,
        )
