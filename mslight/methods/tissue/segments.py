"""A section parted by its spectra, without labels."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

COMPONENTS = 10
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


def segment(patches: np.ndarray, mask: np.ndarray, count: int) -> Segments:
    """k-means on the principal components of log spectra, each smoothed over its neighbours."""
    spectra = np.asarray(patches[mask], float)
    logs = np.log(spectra.clip(0) + 0.1 * np.abs(spectra).mean(0) + 1e-30)
    logs -= logs.mean(0)
    components = np.zeros((*mask.shape, min(COMPONENTS, logs.shape[1])))
    components[mask] = logs @ np.linalg.eigh(logs.T @ logs)[1][:, -COMPONENTS:]
    cover = ndimage.gaussian_filter(mask.astype(float), 1)
    smooth = ndimage.gaussian_filter(components, (1, 1, 0))[mask] / cover[mask, None]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal spectra
        found = KMeans(min(count, len(smooth)), n_init=3, random_state=0).fit_predict(smooth)
    numbers = np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
    image = np.full(mask.shape, -1)
    image[mask] = numbers
    members = [numbers == number for number in range(numbers.max() + 1)]
    rise = np.array([logs[own].mean(0) for own in members]) / (logs.std(0) + 1e-9)
    means = np.array([spectra[own].mean(0) for own in members])
    return Segments(image, means, np.argsort(-rise, axis=1)[:, :LEADING])
