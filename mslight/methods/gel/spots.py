"""Finding and measuring the spots of one gel."""

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import watershed

from mslight.methods.gel.images import (
    as_gel,
    curvatures,
    gel_area,
    noise_level,
    rescale,
    shrink,
    summit,
)

# Lengths are in spot sizes: the Gaussian sigma of the gel's smaller spots.
WORKING_SIZE = 2.5  # pixels; finer scans are shrunk to it
SCALES = (0.72, 1.44, 2.9)
STREAK = 18  # what runs this far in a straight line is background
WHOLE_GEL = 80  # a smaller image is a crop, and has no borders
# Noise levels of curvature. A whole gel has more places where noise can pass for a spot.
SIGNIFICANT, SIGNIFICANT_IN_CROP = 3.8, 2.8
ROUND = 0.28  # weaker over stronger curvature
POINTED = 0.04  # weaker curvature over height: the rim of a flat-topped spot has less
FLAT = 0.75  # of a wide spot's height
OUTLINE = 0.1  # of a spot's height


def spot_size(image: np.ndarray) -> float:
    """In pixels, from the scales at which the clearest spots answer most."""
    found, small = [], shrink(image, max(image.shape) / 1200)
    while min(small.shape) >= 12:
        height, sigma = _blobs(small)
        found.append((height, sigma * image.shape[1] / small.shape[1]))
        small = shrink(small, 2)
    heights, sigmas = np.hstack(found) if found else np.empty((2, 0))
    if not len(heights):
        return WORKING_SIZE
    best = np.argsort(-heights)[:150]
    clear = best[heights[best] > 0.15 * heights[best[:5]].min()]
    return float(np.quantile(sigmas[clear], 0.25))


def _blobs(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Strength and sigma of the round features within one octave of scale."""
    sigmas = 2 ** np.arange(-0.25, 1.5, 0.5)
    stack = np.array([curvatures(image, sigma)[0] for sigma in sigmas])
    scale, y, x = ((stack == ndimage.maximum_filter(stack, 3)) & (stack > 0))[1:-1].nonzero()
    below, height, above = (stack[scale + step, y, x] for step in range(3))
    return height, sigmas[scale + 1] * 2 ** (summit(below, height, above) / 2)


def find_spots(image: np.ndarray, size: float | None = None) -> pd.DataFrame:
    """x, y, area (pixels), volume and density (the peak) above the background, a row per spot.

    `size` is the sigma of the smaller spots in pixels, and is estimated if not given.
    """
    image = as_gel(image)
    size = size or spot_size(image)
    small = shrink(image, size / WORKING_SIZE)
    size *= small.shape[1] / image.shape[1]
    whole = min(small.shape) > WHOLE_GEL * size
    inside = gel_area(small) if whole else np.ones(small.shape, bool)
    signal = small - _background(small, size)
    smooth = ndimage.gaussian_filter(signal, 0.3 * size)
    xy = _centres(signal, smooth, inside, size, SIGNIFICANT if whole else SIGNIFICANT_IN_CROP)
    spots = _measure(signal, smooth, xy, inside, size)
    spots[["x", "y"]] = rescale(spots[["x", "y"]].to_numpy(), small.shape, image.shape)
    spots[["area", "volume"]] *= image.size / small.size
    return spots


def _background(image: np.ndarray, size: float) -> np.ndarray:
    """Stain and streaks: the highest level that holds along a row, plus that along a column."""
    rest, length = ndimage.gaussian_filter(image, 0.5 * size), 2 * round(STREAK * size / 2) + 1
    background = np.zeros_like(rest)
    for shape in ((1, length), (length, 1)):
        level = ndimage.grey_opening(rest, shape)
        level = ndimage.gaussian_filter(level, [size * (side > 1) for side in shape])
        background, rest = background + level, rest - level
    return background


def _centres(
    signal: np.ndarray, smooth: np.ndarray, inside: np.ndarray, size: float, significant: float
) -> np.ndarray:
    """(spot, 2) as x, y. Curvature finds shoulders that have no summit of their own."""
    found, least = np.empty((0, 2)), 0.0
    for sigma in np.multiply(SCALES, size):
        weak, strong = curvatures(signal, sigma)
        response, height = (weak + strong) / 2, ndimage.gaussian_filter(signal, sigma)
        if not least:  # wide spots must stand out as much as narrow ones
            floor = 0.002 * np.quantile(response, 0.999)  # for an image without noise
            least = significant * max(noise_level(response[inside]), floor)
        peaks = inside & (response == ndimage.maximum_filter(response, 3)) & (response > least)
        peaks &= (weak > ROUND * strong) & (weak > POINTED * height)
        new = _refine(response, *peaks.nonzero())
        new = np.delete(new, KDTree(new).query_pairs(1.5, output_type="ndarray")[:, 1], axis=0)
        found = _add_wider(found, new, 2 * sigma, smooth)
    return found


def _add_wider(found: np.ndarray, wider: np.ndarray, reach: float, image: np.ndarray) -> np.ndarray:
    """A wide spot counts where nothing was found, or in place of the corners of its flat top."""
    heights, summits = (
        ndimage.map_coordinates(image, xy.T[::-1], order=1) for xy in (found, wider)
    )
    kept, added = np.ones(len(found), bool), np.zeros(len(wider), bool)
    for index, near in enumerate(KDTree(found).query_ball_point(wider, reach)):
        level = (heights[near] > FLAT * summits[index]) & (heights[near] < summits[index])
        if not near or (level.sum() > 1 and heights[near].max() < summits[index]):
            kept[np.array(near, int)[level]], added[index] = False, True
    return np.vstack([found[kept], wider[added]])


def _refine(response: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    padded, offsets = np.pad(response, 1, "reflect"), []
    for dx, dy in ((1, 0), (0, 1)):
        offsets.append(summit(*(padded[y + 1 + s * dy, x + 1 + s * dx] for s in (-1, 0, 1))))
    return np.c_[x, y] + np.transpose(offsets)


def _measure(
    signal: np.ndarray, smooth: np.ndarray, xy: np.ndarray, inside: np.ndarray, size: float
) -> pd.DataFrame:
    x, y = xy.round().astype(int).clip(0, np.array(signal.shape[::-1]) - 1).T
    markers, height = np.zeros(signal.shape, np.int32), np.r_[np.inf, smooth[y, x]]
    markers[y, x] = np.arange(len(xy)) + 1
    # Touching spots part along the crease between them, which a shoulder has too.
    crease = ndimage.gaussian_laplace(signal, size)
    reach = ndimage.distance_transform_edt(crease > 0) < 2 * size
    basins = watershed(crease, markers, mask=inside & reach & (smooth > 0), compactness=1e-9)
    basins[smooth < OUTLINE * height[basins]] = 0
    area, volume = (np.bincount(basins.ravel(), w, len(height))[1:] for w in (None, signal.ravel()))
    columns = {"x": xy[:, 0], "y": xy[:, 1], "area": area, "volume": volume, "density": height[1:]}
    spots = pd.DataFrame(columns, dtype=float)
    return spots[spots["volume"] > 0].sort_values(["y", "x"], ignore_index=True)
