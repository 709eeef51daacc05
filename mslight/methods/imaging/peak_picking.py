"""One list of peaks for all slides, from their mean spectra. Labels play no part."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from mslight.errors import InputError
from mslight.io.imzml import ImzML

BINS_PER_TOLERANCE = 4
BLOCKS_SAMPLED = 40  # of up to 128 pixels each
MAX_BINS = 50_000_000


def mean_spectrum(
    path: Path, tolerance: float, unit: str, check_uuid: bool = True
) -> dict[str, np.ndarray]:
    """`intensity` (summing to 1) on the shared axis, from its bin number `start` on."""
    file = ImzML(path, check_uuid)
    bins: np.ndarray = np.zeros(0, np.int64)
    sums: np.ndarray = np.zeros(0)
    for _, block in file.blocks(BLOCKS_SAMPLED):
        mz = np.concatenate([spectra.mz for spectra in block])
        intensity = np.concatenate([spectra.intensity.sum(0, np.float64) for spectra in block])
        good = np.isfinite(mz) & (mz > 0)
        scale = np.log(mz[good]) * 1e6 if unit.lower() == "ppm" else mz[good]
        new = np.rint(scale / tolerance * BINS_PER_TOLERANCE).astype(np.int64)
        bins, inverse = np.unique(np.r_[bins, new], return_inverse=True)
        sums = np.bincount(inverse, np.r_[sums, intensity[good]])
    if not sums.sum() > 0:
        raise InputError(f"{path} holds no signal. Export the slide again.")
    if int(bins[-1]) - int(bins[0]) > MAX_BINS:
        raise InputError(f"{path}: too wide an m/z range to pick peaks in. Give data.peaks.")
    dense: np.ndarray = np.bincount(bins - bins[0], sums)
    if file.profile:  # points further apart than bins would each look like a peak
        dense = np.interp(np.arange(bins[0], bins[-1] + 1), bins, sums)
    return {"start": bins[:1], "intensity": dense / dense.sum()}


def pick_peaks(
    spectra: Sequence[Mapping[str, np.ndarray]], tolerance: float, unit: str, at_most: int
) -> np.ndarray:
    """The most prominent peaks of the slides' mean spectra, in order of m/z."""
    margin = 4 * BINS_PER_TOLERANCE
    start = min(int(spectrum["start"][0]) for spectrum in spectra) - margin
    stop = max(int(spectrum["start"][0]) + len(spectrum["intensity"]) for spectrum in spectra)
    total = np.zeros(stop + margin - start)
    for spectrum in spectra:
        total[spectrum["start"][0] - start :][: len(spectrum["intensity"])] += spectrum["intensity"]
    smooth = ndimage.gaussian_filter1d(total, BINS_PER_TOLERANCE / 2)
    noise = np.median(np.abs(total - smooth))
    peaks, shape = signal.find_peaks(
        smooth, distance=2 * BINS_PER_TOLERANCE, prominence=10 * noise, wlen=25 * margin
    )
    if not len(peaks):
        raise InputError("No peak stands out in the slides' mean spectrum. Give data.peaks.")
    peaks = np.sort(peaks[np.argsort(-shape["prominences"])[:at_most]])
    left, top, right = smooth[peaks - 1], smooth[peaks], smooth[peaks + 1]
    vertex = (right - left) / np.maximum(2 * (2 * top - left - right), 1e-300)
    scale = (start + peaks + vertex) * tolerance / BINS_PER_TOLERANCE
    return np.round(np.exp(scale * 1e-6) if unit.lower() == "ppm" else scale, 4)
