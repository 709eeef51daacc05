"""Is a new sample like those that a model was trained on?"""

import numpy as np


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
