"""A section parted by its spectra, without labels."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

COMPONENTS = 10
LEVELLINGS = 3
LEADING = 5  # ions


@dataclass(frozen=True)
class Segments:
    """Numbered from the largest.

    Args:
        image: (y, x) each patch's segment; -1 off the tissue.
        spectra: (segment, peak) mean spectra.
        leading: (segment, 5) the peaks that rise most above the rest of the section.
    """

    image: np.ndarray
    spectra: np.ndarray
    leading: np.ndarray


def _cluster(points: np.ndarray, count: int) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal spectra
        return KMeans(min(count, len(points)), n_init=3, random_state=0).fit_predict(points)


def segment(patches: np.ndarray, mask: np.ndarray, count: int) -> Segments:
    """k-means on the principal components of log spectra, each smoothed over its neighbours.

    Matrix and sensitivity change steadily across a slide, which would part one tissue into a left
    and a right. So the slope that the segments have in common is taken out.
    """
    spectra = np.asarray(patches[mask], float)
    logs = np.log(spectra.clip(0) + np.abs(spectra).mean(0) + 1e-30)
    logs -= logs.mean(0)
    components = np.zeros((*mask.shape, min(COMPONENTS, logs.shape[1])))
    components[mask] = logs @ np.linalg.eigh(logs.T @ logs)[1][:, -COMPONENTS:]
    cover = ndimage.gaussian_filter(mask.astype(float), 1)
    smooth = ndimage.gaussian_filter(components, (1, 1, 0))[mask] / cover[mask, None]
    found, places = _cluster(smooth, count), np.argwhere(mask)
    for _ in range(LEVELLINGS):
        slope = np.linalg.lstsq(np.c_[places, np.eye(count)[found]], smooth)[0][:2]
        found = _cluster(smooth - places @ slope, count)
    numbers = np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
    image = np.full(mask.shape, -1)
    image[mask] = numbers
    members = [numbers == number for number in range(numbers.max() + 1)]
    rise = np.array([logs[own].mean(0) for own in members]) / (logs.std(0) + 1e-9)
    means = np.array([spectra[own].mean(0) for own in members])
    return Segments(image, means, np.argsort(-rise, axis=1)[:, :LEADING])
