"""Each peak of a core in three numbers, none of which changes when the core is turned."""

import numpy as np

MEASURES = ("level", "patchiness", "rim")


def summarize_core(cube: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(measure, peak) from a cube (peak, y, x).

    Level is the mean spectrum. Patchiness is the correlation between neighbouring pixels (Moran's
    I), and rim the correlation with the distance from the core's centre.
    """
    root = np.sqrt(cube[:, mask].clip(0), dtype=np.float64)  # evens out counting noise
    spread = root.std(1, keepdims=True)
    varies = spread > 1e-6 * root.mean(1, keepdims=True)
    z = np.zeros(cube.shape)
    z[:, mask] = (root - root.mean(1, keepdims=True)) / np.where(varies, spread, np.inf)
    products = (z[:, 1:] * z[:, :-1]).sum((1, 2)) + (z[:, :, 1:] * z[:, :, :-1]).sum((1, 2))
    pairs = (mask[1:] & mask[:-1]).sum() + (mask[:, 1:] & mask[:, :-1]).sum()
    place = np.argwhere(mask)
    radius = np.linalg.norm(place - place.mean(0), axis=1)
    rim = z[:, mask] @ (radius - radius.mean()) / (len(radius) * radius.std() + 1e-9)
    return np.stack([cube[:, mask].mean(1), products / max(pairs, 1), rim])
