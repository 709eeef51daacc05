"""Standardised values to barcodes: a cell per peak, dark for strong."""

import math

import numpy as np
from sklearn.decomposition import PCA

LEVELS = np.linspace(0, 1, 65)


def grid_shape(count: int) -> tuple[int, int]:
    """The smallest near-square (rows, columns) that fits: 41 x 42 for 1,712 peaks."""
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def pca_order(training: np.ndarray) -> np.ndarray:
    """Peaks sorted into grid rows by their first loading, and within a row by their second."""
    loadings = np.zeros((2, training.shape[1]))
    # scikit-learn fixes each component's sign: its largest loading is positive.
    components = PCA(min(2, *training.shape), svd_solver="full").fit(training).components_
    loadings[: len(components)] = components
    first = np.argsort(loadings[0], kind="stable")
    row = np.arange(len(first)) // grid_shape(len(first))[1]
    return first[np.lexsort((loadings[1][first], row))]


def quantiles(training: np.ndarray) -> np.ndarray:
    """Of z-scores. Rounded, or those of one marker would be its patients' values."""
    return np.nanquantile(training, LEVELS).round(1)


def level(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """0 to 1, by where a value falls among the training `quantiles`."""
    distinct, tie = np.unique(steps, return_inverse=True)
    return np.interp(values, distinct, np.bincount(tie, LEVELS) / np.bincount(tie))


def draw(peaks: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Levels (row, peak) in grid order and (row, marker) to RGB (row, 3, height, width) in 0..1.

    The first marker takes red away and the second green, from the blank spare cells too.
    """
    height, width = grid_shape(peaks.shape[1])
    grey = 1 - np.pad(peaks, [(0, 0), (0, height * width - peaks.shape[1])])
    tint = 1 - np.pad(markers, [(0, 0), (0, 3 - markers.shape[1])])
    return (tint[:, :, None] * grey[:, None]).reshape(-1, 3, height, width).astype(np.float32)
