"""Telling tissue from matrix, and cutting each core's pixels out of a slide."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

SAMPLED_PIXELS = 20_000
FEWEST_TO_COMPARE = 20  # pixels
MANY_IONS = 0.4  # share of the peaks
REFINEMENTS = 3
CLEAR = 0.9  # share of the known matrix that its composition must tell from tissue
MIN_PIXELS = 5  # in a core


def tissue_image(cube: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """(y, x): about 0 on matrix and 1 on typical tissue, from a cube that is not normalised.

    The rim of the measured area is taken for matrix. Tissue may differ from it in composition, in
    intensity (either way) or in both, and each counts by how clearly it differs.
    """
    rim = measured & ~ndimage.binary_erosion(measured)
    sample, edge = (_sample(cube, mask) for mask in (measured, rim))
    floor = 0.3 * sample.mean(0) + 1e-3 * sample.mean() + 1e-30
    sample, edge = _describe(sample, floor), _describe(edge, floor)
    matrix = np.median(edge, 0)
    noise = np.median(np.abs(edge - matrix), 0)
    noise[:-1] = noise[:-1].mean()  # a peak that matrix lacks has no noise there
    noise = noise + 0.05 * noise.mean() + 1e-4
    unlike = np.linalg.norm((sample - matrix) / noise, axis=1)
    direction = ((sample - matrix)[unlike >= threshold_otsu(unlike)].mean(0)) / noise**2
    image = np.stack([(_describe(row, floor) - matrix) @ direction for row in cube]) * measured
    tissue = image > threshold_otsu(image[measured])
    level = np.median(image[tissue]) if tissue.any() else 0.0
    spread = np.median(np.abs(image[rim]))
    # Where only the cores were measured, their rims are tissue, and there is no matrix to find.
    only_cores = tissue[rim].mean() > 0.2 or level < 8 * spread
    if level <= 0 or (only_cores and rim.sum() > 0.1 * measured.sum() and not measured.all()):
        return measured.astype(np.float32)
    return (image / level).astype(np.float32)


def is_on_matrix(cube: np.ndarray, found: np.ndarray, rest: np.ndarray) -> bool:
    """Whether the pixels `found` are tissue, and the `rest` matrix.

    If only tissue was measured, what stands out from the rim is a lesion or a hole instead. Tissue
    differs twofold from matrix in many more ions; or it fills much of a frame that lacks some.
    """
    if min(found.sum(), rest.sum()) < FEWEST_TO_COMPARE:
        return False
    inside, outside = (_sample(cube, mask).mean(0).clip(0) for mask in (found, rest))
    floor = 0.01 * (inside + outside).mean() + 1e-30
    fold = (inside + floor) / (outside + floor)
    higher, lower = (fold > 2).mean(), (fold < 1 / 2).mean()
    hole = lower > higher and found.sum() < rest.sum() / 2
    framed = (found | rest).all() and found[1:-1, 1:-1].sum() == found.sum() > rest.sum() / 3
    return bool(not hole and (higher + lower > MANY_IONS or (framed and (fold > 8).mean() >= 0.1)))


def without_matrix(cube: np.ndarray, found: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The tissue `found`, less the matrix that passed for it because it is unlike the rim's.

    That is whatever adjoins the matrix, and is nearer to it than to the tissue in composition.
    """
    sample = _sample(cube, signal)
    floor = 0.3 * sample.mean(0) + 1e-3 * sample.mean() + 1e-30
    tissue = found
    for _ in range(REFINEMENTS):
        ours, matrix = (
            _describe(_sample(cube, mask), floor)[:, :-1].mean(0)
            for mask in (tissue, signal & ~tissue)
        )
        axis = (ours - matrix) / (np.sum((ours - matrix) ** 2) + 1e-30)
        share = np.stack([(_describe(row, floor)[:, :-1] - matrix) @ axis for row in cube])
        bare = ndimage.median_filter(share, 3) < 0.5
        left = found & ~ndimage.binary_propagation(~found, mask=bare | ~found)
        # Where the two differ in intensity alone, composition is noise, and shows matrix nowhere.
        if bare[signal & ~found].mean() < CLEAR or not left.any():
            return found
        tissue = left
    return tissue


def _sample(cube: np.ndarray, mask: np.ndarray) -> np.ndarray:
    y, x = np.nonzero(mask)
    step = 1 + len(y) // SAMPLED_PIXELS
    return cube[y[::step], x[::step]]


def _describe(spectra: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(pixel, peak + 1): composition, then intensity, both on a log scale."""
    total = spectra.sum(1, keepdims=True).clip(0) + 0.01 * floor.sum()
    return np.log(np.hstack([spectra.clip(0) / total + floor / floor.sum(), total]))


def core_masks(
    tissue: np.ndarray, measured: np.ndarray, centres: np.ndarray, diameter: float
) -> np.ndarray:
    """(y, x): the number of the centre (x, y) that each pixel belongs to, or -1.

    A pixel that two cores could claim goes to neither.
    """
    owner = np.full(tissue.shape, -1)
    if not len(centres):
        return owner
    y, x = np.nonzero(measured)
    distance, nearest = KDTree(centres).query(np.c_[x, y], 2)
    own = (distance[:, 0] <= 0.6 * diameter) & (distance[:, 1] > 0.55 * diameter + 0.5)
    own &= distance[:, 1] - distance[:, 0] > 1
    y, x, nearest = y[own], x[own], nearest[own, 0]
    for core in np.unique(nearest):
        at = y[nearest == core], x[nearest == core]
        # Against the core's own level, so that a faint one keeps its pixels.
        solid = tissue[at] > np.clip(0.4 * np.quantile(tissue[at], 0.8), 0.08, 0.4)
        owner[at[0][solid], at[1][solid]] = core
    return owner


def cut_core(
    cube: np.ndarray, owner: np.ndarray, core: int, centre: np.ndarray, size: int, binning: int
) -> tuple[np.ndarray, np.ndarray]:
    """One core as (peak, size, size), each cell the mean of binning² pixels; and its mask."""
    y, x = np.nonzero(owner == core)
    corner = np.rint(centre - (size * binning - 1) / 2).astype(int)
    column, row = ((np.c_[x, y] - corner) // binning).T
    inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < size)
    cell = (row * size + column)[inside]
    sums = np.zeros((size * size, cube.shape[2]), np.float32)
    np.add.at(sums, cell, cube[y[inside], x[inside]])
    count = np.bincount(cell, minlength=size * size)
    sums /= np.maximum(count, 1)[:, None]
    return sums.T.reshape(-1, size, size), count.reshape(size, size) > 0
