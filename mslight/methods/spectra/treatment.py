"""From one spectrum's file to its bins and peaks. No other spectrum plays a part."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mslight.errors import InputError
from mslight.io.spectra.reader import Spectrum, read_spot
from mslight.io.spot import Spot
from mslight.methods.spectra import steps
from mslight.methods.spectra.grid import COVERED, Grid
from mslight.methods.warping import Drift, ReferencePeaks, landmarks

FLAT = 7  # signal-to-noise of a spectrum's best peak; noise alone stays below it
FWHM_TO_SD = 2.355


class Treated(NamedTuple):
    bins: np.ndarray  # (bin,) float32
    peaks: np.ndarray  # their m/z, after warping
    landmarks: np.ndarray  # the m/z of the strongest, before warping
    shift_ppm: float  # what warping took out in the middle of the range
    best_snr: float
    saturated: bool
    covered: float  # share of the range

    @property
    def flat(self) -> bool:
        return self.best_snr < FLAT


@dataclass(frozen=True)
class Treatment:
    """The steps, in MALDIquant's order. `SpectraSettings` explains the arguments, and `read_flex`
    explains `rounded_delay`."""

    grid: Grid
    variance: Literal["sqrt", "log"] | None
    smoothing: float | None
    baseline: float | None
    normalize: bool
    snr: float
    reference: ReferencePeaks | None = None
    rounded_delay: bool = False

    def __call__(self, spot: Spot) -> Treated:
        spectrum = read_spot(spot, self.rounded_delay)
        if fault := self.fault(spectrum):
            raise InputError(f"{spot} {fault}")
        return self.treat(spectrum)

    def fault(self, spectrum: Spectrum) -> str | None:
        """Why it cannot be put on the grid."""
        grid = self.grid
        if spectrum.profile != grid.profile:
            ours, theirs = ("a peak list", "profiles") if grid.profile else ("a profile", "lists")
            return f"is {ours}, and the cohort's spectra are {theirs}. Export all in one way."
        if grid.profile and grid.share_covered(spectrum) < COVERED:
            return (
                f"covers m/z {spectrum.mz[0]:.0f}-{spectrum.mz[-1]:.0f}, and the cohort "
                f"{grid.low:g}-{grid.high:g}. Measure it in the same way, or train with a "
                "narrower data.mz_range."
            )
        return None

    def _cells(self, peak_widths: float | None) -> int:
        return round((peak_widths or 0) * self.grid.width / self.grid.cell)

    def stages(self, spectrum: Spectrum) -> dict[str, np.ndarray]:
        """A profile on the grid's cells, after each step."""
        roots = np.sqrt(spectrum.mz.clip(0))
        trimmed = steps.cell_means(roots, spectrum.intensity, self.grid.cell_edges)
        # A spectrum that ends early is carried on level, or its end would look like a peak.
        first, last = np.searchsorted(self.grid.cell_edges, roots[[0, -1]])
        trimmed[:first], trimmed[last - 1 :] = trimmed[first], trimmed[last - 2]
        stabilised = steps.stabilised(trimmed, self.variance or "")
        smoothed = steps.smoothed(stabilised, self._cells((self.smoothing or 0) / 2))
        signal = smoothed
        if self.baseline:
            signal = smoothed - steps.snip_baseline(smoothed, max(self._cells(self.baseline), 1))
            signal[signal < 1e-5 * smoothed.max()] = 0  # rounding errors must not become peaks
        return {"trimmed": trimmed, "stabilised": stabilised, "smoothed": smoothed, "net": signal}

    def treat(self, spectrum: Spectrum) -> Treated:
        return self._profile(spectrum) if self.grid.profile else self._list(spectrum)

    def _profile(self, spectrum: Spectrum) -> Treated:
        grid, signal = self.grid, self.stages(spectrum)["net"]
        peaks = steps.pick_peaks(signal, max(self._cells(1), 1), min(self.snr, FLAT))
        picked = peaks.snr >= self.snr
        mz = grid.cell_mz(peaks.place[picked])
        marks = landmarks(mz, peaks.height[picked])
        drift = self._drift(marks)
        centres = (grid.cell_edges[1:] + grid.cell_edges[:-1]) / 2
        edges = grid.bin_edges * np.exp(drift(grid.bin_edges**2) / 2)
        inside = spectrum.intensity[slice(*np.searchsorted(spectrum.mz, [grid.low, grid.high]))]
        return Treated(
            self._normalised(steps.cell_means(centres, signal, edges)),
            drift.removed(mz),
            marks,
            self._ppm(drift),
            float(peaks.snr.max(initial=0)),
            len(inside) > 0 and steps.is_saturated(inside),
            grid.share_covered(spectrum),
        )

    def _list(self, spectrum: Spectrum) -> Treated:
        """Each listed peak is drawn into the bins."""
        grid = self.grid
        kept = (spectrum.mz >= grid.low) & (spectrum.mz <= grid.high) & (spectrum.intensity > 0)
        heights = steps.stabilised(spectrum.intensity[kept], self.variance or "")
        marks = landmarks(spectrum.mz[kept], heights)
        mz = (drift := self._drift(marks)).removed(spectrum.mz[kept])
        sticks = np.bincount(grid.bin_of(mz), heights, grid.bins).astype(np.float32)
        bins = gaussian_filter1d(sticks, max(grid.bins_a_peak, 2) / FWHM_TO_SD)
        best = np.inf if len(mz) else 0
        return Treated(self._normalised(bins), mz, marks, self._ppm(drift), best, False, 1.0)

    def _drift(self, marks: np.ndarray) -> Drift:
        return self.reference.drift(marks) if self.reference else Drift()

    def _ppm(self, drift: Drift) -> float:
        return float(1e6 * drift(self.grid.bin_edges[self.grid.bins // 2] ** 2))

    def _normalised(self, bins: np.ndarray) -> np.ndarray:
        """To the total ion current: the mean bin is 1."""
        bins = np.maximum(bins, 0)
        return bins / (bins.mean() or 1) if self.normalize else bins
