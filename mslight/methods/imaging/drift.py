"""How far the mass axis has drifted, from where known peaks turn up in a run of pixels."""

import numpy as np

from mslight.io.imzml import Spectra

SEARCH_PPM = 300.0
SEARCH_DA = 0.45  # any wider would reach the next isotope
STRONGEST = 30  # peaks that are absent would only add noise


def estimate_drift(
    block: list[Spectra], references: np.ndarray, mz: np.ndarray, profile: bool
) -> np.ndarray | None:
    """The shift in ppm at each of `mz`; None if the reference peaks do not agree on one."""
    search = np.minimum(references * SEARCH_PPM * 1e-6, SEARCH_DA)
    found, height = _locate(block, references, search, profile)
    strong = np.argsort(-height)[:STRONGEST]
    strong = strong[height[strong] > 0.02 * height.max()]
    if len(strong) < 3:
        return None
    at, search = references[strong], search[strong]
    ppm = (found[strong] / at - 1) * 1e6
    slope = _median_slope(at, ppm) if len(at) >= 8 else 0.0
    level = np.median(ppm - slope * at)
    agree = np.abs(ppm - slope * at - level) * 1e-6 * at < 0.15 * search
    if agree.sum() < max(3, 0.6 * len(at)):
        return None
    return level + slope * np.clip(mz, at[agree].min(), at[agree].max())


def _locate(
    block: list[Spectra], references: np.ndarray, search: np.ndarray, profile: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and height of the tallest peak near each reference."""
    mz, intensity = _points_near(block, references, search)
    nearest = np.searchsorted((references[1:] + references[:-1]) / 2, mz)
    near = np.abs(mz - references[nearest]) <= search[nearest]
    mz, intensity, nearest = mz[near], intensity[near], nearest[near]
    if profile:  # a baseline would pull every centre to the middle of its window
        baseline = np.full(len(references), np.inf)
        np.minimum.at(baseline, nearest, intensity)
        intensity = intensity - baseline[nearest]
    apex = np.zeros(len(references))
    np.maximum.at(apex, nearest, intensity)
    weight = np.maximum(intensity - apex[nearest] / 3, 0)  # the top of the peak only
    total = np.bincount(nearest, weight, len(references))
    return np.bincount(nearest, weight * mz, len(references)) / np.maximum(total, 1e-300), total


def _points_near(
    block: list[Spectra], references: np.ndarray, search: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The m/z and summed intensity of the points within `search` of a reference, each once."""
    starts, ends = references - search, np.nextafter(references + search, np.inf)
    edges = np.c_[starts, np.minimum(ends, np.r_[starts[1:], np.inf])].ravel()
    offsets = np.cumsum([0, *(len(spectra.mz) for spectra in block[:-1])])
    places = np.array([spectra.mz.searchsorted(edges) for spectra in block]) + offsets[:, None]
    first, counts = places[:, ::2].ravel(), (places[:, 1::2] - places[:, ::2]).ravel()
    index = np.repeat(first - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    mz = np.concatenate([spectra.mz for spectra in block])
    intensity = np.concatenate([spectra.intensity for spectra in block], axis=1)
    return mz[index], intensity[:, index].sum(0, np.float64)


def _median_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Theil and Sen's estimate. SciPy's also works out an interval, at ten times the cost."""
    left, right = np.triu_indices(len(x), 1)
    return float(np.median((y[right] - y[left]) / (x[right] - x[left])))
