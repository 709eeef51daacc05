"""Round cores in an image of tissue."""

import numpy as np
import pandas as pd
from scipy import ndimage, signal
from scipy.spatial import KDTree
from skimage.filters import threshold_otsu

from mslight.errors import InputError
from mslight.methods.tma.grid import OFF_GRID, fit_grid

MAX_CORES = 3000
CLEAR, FAINT = 0.6, 0.21  # of a typical core's response; faint cores must also lie on the grid
GAIN = 1.8  # how soon brightness stops counting
RING = 0.6  # how much tissue around a disc counts against it; cores may touch
APART = 0.7  # diameters between centres, at least
MIN_DIAMETER = 3


def find_cores(
    tissue: np.ndarray, diameter: float | None = None, method: str = "disc"
) -> pd.DataFrame:
    """Centres `x`, `y` (pixels, from 0) and `row`, `column` (from 1, top left) of the cores.

    `tissue` is (y, x), higher on tissue. `diameter` is in pixels, and estimated if not given.
    `method` is "disc", a matched filter, or "window", the published sliding window.
    """
    xy = find_centres(tissue, diameter, method)
    grid = fit_grid(xy)
    row, column = grid.numbers().T
    cores = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "row": row, "column": column})
    return cores[grid.placed()].sort_values(["row", "column"], ignore_index=True)


def find_centres(tissue: np.ndarray, diameter: float | None, method: str = "disc") -> np.ndarray:
    """(core, 2): x, y."""
    if np.ndim(tissue) != 2 or (diameter is not None and not diameter >= MIN_DIAMETER):
        raise InputError(f"Give a 2D image, and a diameter of at least {MIN_DIAMETER} pixels.")
    if method not in ("disc", "window"):
        raise InputError(f"The core detector {method} is unknown. Choose disc or window.")
    image = _filled(tissue)
    if not np.ptp(image):
        return np.zeros((0, 2))
    diameter = diameter or estimate_diameter(image)
    return _match_discs(image, diameter) if method == "disc" else _slide_window(image, diameter)


def estimate_diameter(tissue: np.ndarray) -> float:
    """Twice the depth of the thickest tissue around a typical tissue pixel."""
    image = _compress(_filled(tissue))
    solid = image > threshold_otsu(image)
    solid |= ndimage.median_filter(solid, 3) & ndimage.binary_fill_holes(solid)  # pinholes
    depth = ndimage.distance_transform_edt(np.pad(solid, 1))
    summits = depth[(depth == ndimage.maximum_filter(depth, 5)) & (depth > 1.5)]
    if not len(summits):
        return MIN_DIAMETER
    # Weighted by area, so that specks count for little; torn cores only ever measure too small.
    rough = 2 * np.quantile(summits, 0.7, weights=summits**2, method="inverted_cdf")
    sizes = np.maximum(rough * np.geomspace(0.75, 1.5, 15), MIN_DIAMETER)
    count = max(1, int(solid.sum() / rough**2 / 3))
    fits = [_peaks(_response(image, size), size)[1][:count].sum() for size in sizes]
    return float(sizes[np.argmax(fits)])


def _filled(tissue: np.ndarray) -> np.ndarray:
    image = np.asarray(tissue, float)
    known = np.isfinite(image)
    return np.where(known, image, image[known].min() if known.any() else 0)


def _compress(image: np.ndarray) -> np.ndarray:
    """0 on background and near 1 on tissue, so that shape counts for more than brightness."""
    smooth = ndimage.uniform_filter(image, 3)
    low, high = np.quantile(smooth, [0.05, 0.99])
    clipped = np.clip(smooth, low, high if high > low else None)
    bright = clipped > threshold_otsu(clipped)
    if not bright.any():
        return np.zeros_like(image)
    background, level = np.quantile(smooth[~bright], 0.3), np.median(smooth[bright])
    return np.tanh((image - background) / (level - background) * GAIN)


def _response(image: np.ndarray, diameter: float, ring_weight: float = 1.0) -> np.ndarray:
    """The mean within a disc, less that in a thin ring around it."""
    radius, width = diameter / 2, max(1.0, diameter / 8)
    reach = int(radius + width + 1)
    distance = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
    disc = np.clip(radius + 0.5 - distance, 0, 1)
    ring = np.clip(radius + width + 0.5 - distance, 0, 1) - disc
    return signal.fftconvolve(image, disc / disc.sum() - ring_weight * ring / ring.sum(), "same")


def _peaks(response: np.ndarray, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """Centres and heights of the maxima, highest first, no two within a core of each other."""
    y, x = np.nonzero((response == ndimage.maximum_filter(response, 3)) & (response > 0.02))
    order = np.argsort(-response[y, x], kind="stable")
    xy = np.stack([x, y], 1)[order]
    x, y = xy[_spaced(xy, APART * diameter)].T
    padded = np.pad(response, 1, "reflect")
    top, centres = response[y, x], []
    for at, before, after in (
        (x, padded[y + 1, x], padded[y + 1, x + 2]),
        (y, padded[y, x + 1], padded[y + 2, x + 1]),
    ):
        centres.append(at + (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9))
    return np.stack(centres, 1), top


def _spaced(xy: np.ndarray, apart: float) -> np.ndarray:
    """Which points to keep, earlier ones first, so that all are at least `apart`."""
    keep, tree = np.ones(len(xy), bool), KDTree(xy)
    for point in range(len(xy)):
        if keep[point]:
            keep[tree.query_ball_point(xy[point], apart - 1e-9)] = False
            keep[point] = True
    return keep


def _match_discs(image: np.ndarray, diameter: float) -> np.ndarray:
    image = _compress(image)
    response = _response(image, 0.9 * diameter, RING)
    xy, height = _peaks(response, diameter)
    if not len(xy):
        return xy
    strength = height / np.quantile(height, 0.5, weights=height**2, method="inverted_cdf")
    noise = 1.3 * np.median(np.abs(np.diff(image))) / diameter  # of a mean over a disc
    kept = (strength > FAINT) & (height > 7 * noise)
    xy, strength = xy[kept], strength[kept]
    _check_count(len(xy))
    # Cores that overlap look like a streak too, but share a row and a column with clear ones.
    streak = _on_streak(response, xy, diameter)
    clear = (strength > CLEAR) & ~streak
    grid = fit_grid(xy)
    on_grid = (grid.misfit < OFF_GRID) & grid.placed()
    for lines in grid.line.T:
        count = np.bincount(lines)[lines]  # a few specks do not make a row
        beside = np.bincount(lines, clear)[lines]
        on_grid &= np.where(
            streak, beside >= 3, (beside > 0) | (count > 0.6 * count.max(initial=0))
        )
    return xy[clear | on_grid]


def _on_streak(response: np.ndarray, xy: np.ndarray, diameter: float) -> np.ndarray:
    """Scratches and the slide's edge: the response stays up along a line through the point."""
    turns = np.exp(1j * np.linspace(0, np.pi, 24, endpoint=False))
    points = (xy @ [1, 1j])[:, None, None] + turns[:, None] * np.linspace(-1, 1, 9) * diameter
    along = ndimage.map_coordinates(response, [points.imag, points.real], order=1, mode="nearest")
    return along.min(2).max(1) > 0.75 * along[:, 0, 4]


def _slide_window(image: np.ndarray, diameter: float) -> np.ndarray:
    """As published for 10-pixel cores: enough tissue in 14 x 14, a solid 7 x 7, 14 apart."""
    solid = (image > threshold_otsu(image)).astype(float)
    window, middle = round(1.4 * diameter), round(0.7 * diameter)
    covered = ndimage.uniform_filter(solid, window, mode="constant")
    whole = ndimage.minimum_filter(solid, middle, mode="constant") > 0
    y, x = np.nonzero((covered > 0.3) & whole)
    xy = np.stack([x, y], 1)[np.argsort(-covered[y, x].round(6), kind="stable")]
    xy = xy[_spaced(xy, window)]
    _check_count(len(xy))
    return xy.astype(float)


def _check_count(count: int) -> None:
    if count > MAX_CORES:
        raise InputError(f"Over {MAX_CORES:,} cores were found, the limit. Check the diameter.")
