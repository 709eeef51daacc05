"""The axis on which a cohort's spectra are treated, judged from some of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.signal import find_peaks, peak_widths

from mslight.errors import InputError
from mslight.io.spectra.reader import Spectrum
from mslight.methods.spectra import steps
from mslight.methods.warping import ReferencePeaks, landmarks

MOST_BINS, FEWEST_BINS = 6000, 16
MOST_CELLS = 1 << 19
BINS_A_PEAK, CELLS_A_PEAK = 2, 8  # across its width at half height
COVERED = 0.8  # of the cohort's m/z range, by every spectrum
LOWEST_MZ = 1.0
WIDTH_PEAKS, WIDTH_SPECTRA = 20, 25  # the most prominent peaks, and in so many spectra


@dataclass(frozen=True)
class Grid:
    """Bins that are even in the root of m/z, as a TOF detector's points are.

    Args:
        low, high: The m/z range.
        bins: What the network sees.
        fineness: Cells in a bin. Spectra are smoothed, and their peaks picked, on cells.
        width: Of a usual peak at half height, in the root of m/z.
        profile: False if the spectra are lists of peaks.
    """

    low: float
    high: float
    bins: int
    fineness: int
    width: float
    profile: bool

    @classmethod
    def fit(
        cls, spectra: Sequence[Spectrum], mz_range: Sequence[float] | None, bins: int | None
    ) -> Self:
        profile = 2 * sum(each.profile for each in spectra) >= len(spectra)
        spectra = [each for each in spectra if each.profile == profile]
        low, high = mz_range or _common_range(spectra, profile)
        if not (low := max(low, LOWEST_MZ)) < high:
            raise InputError(f"The m/z range {low:g}-{high:g} is empty. Set data.mz_range.")
        span = high**0.5 - low**0.5
        width = _peak_width(spectra, low, high) if profile else _list_width(spectra, low, high)
        bins = bins or int(np.clip(BINS_A_PEAK * span / width, FEWEST_BINS, MOST_BINS))
        fineness = np.clip(round(CELLS_A_PEAK * span / width / bins), 1, MOST_CELLS // bins or 1)
        return cls(float(low), float(high), bins, int(fineness) if profile else 1, width, profile)

    @cached_property
    def cell_edges(self) -> np.ndarray:
        return np.linspace(self.low**0.5, self.high**0.5, self.bins * self.fineness + 1)

    @property
    def bin_edges(self) -> np.ndarray:
        return self.cell_edges[:: self.fineness]

    @property
    def cell(self) -> float:
        return float(self.cell_edges[1] - self.cell_edges[0])

    @property
    def bins_a_peak(self) -> float:
        return self.width / (self.cell * self.fineness)

    @property
    def mz(self) -> np.ndarray:
        """Of the bins' centres."""
        return ((self.bin_edges[1:] + self.bin_edges[:-1]) / 2) ** 2

    def cell_mz(self, places: np.ndarray) -> np.ndarray:
        return (self.cell_edges[0] + (places + 0.5) * self.cell) ** 2

    def bin_of(self, mz: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.bin_edges, np.sqrt(mz)) - 1).clip(0, self.bins - 1)

    def share_covered(self, spectrum: Spectrum) -> float:
        first, last = spectrum.mz[[0, -1]].clip(self.low, self.high) ** 0.5
        return float((last - first) / (self.high**0.5 - self.low**0.5))


def _common_range(spectra: Sequence[Spectrum], profile: bool) -> tuple[float, float]:
    """What all profiles cover, or where one ends would tell them apart; all of the lists."""
    ends = np.array([each.mz[[0, -1]] for each in spectra]).clip(0)
    if not profile:
        return np.floor(0.995 * ends.min()), np.ceil(1.005 * ends.max())
    usual = np.median(ends, axis=0)
    covered = np.diff(ends.clip(*usual) ** 0.5)[:, 0] >= COVERED * np.diff(usual**0.5)
    ends = ends[covered] if covered.any() else usual[None]  # The others are refused later.
    return np.ceil(ends[:, 0].max()), np.floor(ends[:, 1].min())


def _peak_width(spectra: Sequence[Spectrum], low: float, high: float) -> float:
    widths = []
    for spectrum in spectra[:: 1 + len(spectra) // WIDTH_SPECTRA]:
        inside = (spectrum.mz >= low) & (spectrum.mz <= high)
        roots, signal = np.sqrt(spectrum.mz[inside]), spectrum.intensity[inside]
        # Within a window, so that a peak on a slope is not as wide as the slope.
        window = max(len(signal) // 50, 101)
        signal = steps.smoothed(signal, 2)
        index, found = find_peaks(signal, prominence=0, wlen=window, plateau_size=(1, window // 2))
        if len(index := index[np.argsort(-found["prominences"])[:WIDTH_PEAKS]]):
            sides = np.interp(peak_widths(signal, index, wlen=window)[2:], range(len(roots)), roots)
            weights = np.sort(found["prominences"])[::-1][: len(index)]
            widths.append(
                np.quantile(sides[1] - sides[0], 0.5, weights=weights, method="inverted_cdf")
            )
    if not widths:
        raise InputError(
            f"The spectra have no peak between m/z {low:g} and {high:g}. "
            "Check the files and data.mz_range."
        )
    return float(np.median(widths))


def _list_width(spectra: Sequence[Spectrum], low: float, high: float) -> float:
    """A listed peak is drawn as wide as it strays."""
    marks = [landmarks(each.mz[each.mz > 0], each.intensity[each.mz > 0]) for each in spectra]
    return float(ReferencePeaks.fit(marks).tolerance * (low**0.5 + high**0.5) / 2)
