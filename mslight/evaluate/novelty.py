"""Is a new sample like those that a model was trained on, or even one of them?"""

import numpy as np
from scipy.spatial import KDTree


def distance(values: np.ndarray) -> np.ndarray:
    """Root mean square of each row's z-scores: about 1 for a training sample."""
    return np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1]).astype(np.float64)


def limit(held_out: np.ndarray) -> float:
    """Beyond what held-out samples reached. Training samples would set it too low."""
    centre = np.median(held_out)
    spread = 1.4826 * np.median(np.abs(held_out - centre))
    return float(
        max(centre + 4 * spread, 1.25 * centre, np.quantile(held_out, 0.98, method="lower"))
    )


def fingerprints(values: np.ndarray) -> np.ndarray:
    """Four sums of each row's z-scores: enough to know it again, too few to rebuild it."""
    count = values.shape[1]
    waves = np.cos(np.outer(np.arange(count), [1, 2, 3, 4])) / np.sqrt(count)
    return np.array([row @ waves for row in values])


def seen(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which rows have one of the `known` fingerprints, but for rounding."""
    telling = values.shape[1] >= 10  # Among fewer features, equal rows arise by chance.
    return (KDTree(known).query(fingerprints(values))[0] < 1e-4) & telling
