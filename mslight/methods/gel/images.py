"""What detection and alignment share: resampling, curvature, and where the gel ends."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage

from mslight.errors import InputError

RIM = 0.2  # of the image, on each side: where a border or the dye front may lie
SPAN = 0.6  # of a side: how far an edge must run unbroken to be one
BESIDE = 25  # pixels of 400: the band within an edge that gives the gel's background
LONE_SPOTS, CROWDED_SPOTS = 2, 8  # on that same background beyond an edge, which make it a streak
CLEARANCE = 4  # pixels of that background on either side of such a spot


def as_gel(image: np.ndarray) -> np.ndarray:
    image = np.asarray(image, np.float32)
    if image.ndim != 2 or min(image.shape) < 16 or not np.isfinite(image).all():
        raise InputError("A gel is a finite 2D image of at least 16 pixels a side. Use read_gel.")
    return image


def shrink(image: np.ndarray, factor: float) -> np.ndarray:
    """Smaller by `factor`, with anti-aliasing. A factor below 1 changes nothing."""
    height, width = (max(8, round(side / max(1, factor))) for side in image.shape)
    picture = Image.fromarray(np.ascontiguousarray(image, np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def rescale(xy: np.ndarray, shape: tuple[int, ...], to_shape: tuple[int, ...]) -> np.ndarray:
    """Points (n, 2) of one image, in a resampled copy."""
    return (xy + 0.5) * np.divide(to_shape, shape)[::-1] - 0.5


def curvatures(image: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """(weaker, stronger) downward curvature, times sigma squared. A spot has both, a streak one."""
    smooth = np.pad(ndimage.gaussian_filter(image, sigma), 1, "edge")
    middle = smooth[1:-1, 1:-1]
    xx = 2 * middle - smooth[1:-1, 2:] - smooth[1:-1, :-2]
    yy = 2 * middle - smooth[2:, 1:-1] - smooth[:-2, 1:-1]
    xy = (smooth[2:, 2:] + smooth[:-2, :-2] - smooth[2:, :-2] - smooth[:-2, 2:]) / 4
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return sigma**2 * (mean - spread), sigma**2 * (mean + spread)


def summit(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How many steps from `peak` a parabola through the three is highest."""
    return ((after - before) / (2 * (2 * peak - before - after)).clip(1e-20)).clip(-1, 1)


def noise_level(values: np.ndarray) -> float:
    """The SD of zero-mean values, judged by the quietest third, which spots do not reach."""
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, 1 / 3) / 0.4307) if len(sizes) else 0.0


def gel_area(image: np.ndarray) -> np.ndarray:
    """A mask without the scanner's frame, the gel's edges and the dye front.

    Each of these is an edge that runs along most of a side. All beyond it is cut off,
    unless the gel goes on there, as it does beyond a streak.
    """
    small = shrink(image, max(image.shape) / 400)
    inside, spots = np.ones(small.shape, bool), _clear_spots(small)
    for turn in range(4):
        side = np.rot90(small, turn)
        slope = ndimage.gaussian_filter(side, (1.2, 2), order=(1, 0))
        rim = slope[: round(RIM * len(side))]
        limit = max(5 * noise_level(slope), 0.05 * np.quantile(np.abs(slope), 0.99))
        for depth in (*_long_edges(rim > limit), *_long_edges(rim < -limit)):
            if not _gel_goes_on(side, np.rot90(spots, turn), depth):
                np.rot90(inside, turn)[np.arange(len(side))[:, None] < depth] = False
    return np.asarray(Image.fromarray(inside).resize(image.shape[::-1], Image.Resampling.NEAREST))


def _long_edges(edges: np.ndarray) -> Iterator[np.ndarray]:
    """For each long edge, how many rows from the top of each column lie at or beyond it."""
    columns = np.arange(edges.shape[1])
    labels = ndimage.label(edges, np.ones((3, 3)))[0]
    for number, (_, span) in enumerate(ndimage.find_objects(labels), 1):
        if span.stop - span.start > SPAN * len(columns):
            lowest = len(edges) - (labels[::-1, span] == number).argmax(axis=0)
            line = ndimage.median_filter(lowest, len(columns) // 8)
            if (np.abs(lowest - line) <= 2).sum() > SPAN * len(columns):  # not a chain of spots
                yield np.interp(columns, columns[span], line) + 3


def _clear_spots(image: np.ndarray) -> np.ndarray:
    """A mask of the summits of round spots that stand well out of the noise."""
    weak, strong = curvatures(image, 1.3)
    least = max(6 * noise_level((weak + strong) / 2), 0.05 * np.quantile(weak, 0.999))
    return (weak == ndimage.maximum_filter(weak, 7)) & (weak > least) & (weak > 0.4 * strong)


def _gel_goes_on(image: np.ndarray, spots: np.ndarray, depth: np.ndarray) -> bool:
    """Whether spots lie above an edge, on the background that the gel has below it."""
    edge, columns = depth.astype(int), np.arange(len(depth))
    steps = np.arange(-edge.max(), BESIDE)  # from the edge, so that a slanting one is straight
    rows = (edge + steps[:, None]).clip(0, len(image) - 1)
    background, usual = np.quantile(image[rows, columns], [0.2, 0.5], axis=1)
    within = np.quantile(background[steps > 0], 0.25)
    height = np.abs(usual - within)[np.abs(steps) < BESIDE / 2].max()
    on_gel = (steps < 0) & (np.abs(background - within) < 0.3 * height)
    on_gel = ndimage.binary_erosion(on_gel, iterations=CLEARANCE, border_value=1)
    # The gel's corners and the image's own rim can pass for spots.
    counted = spots[rows, columns] & (rows > 1) & (np.abs(columns / len(columns) - 0.5) < 0.45)
    counted &= on_gel[:, None]
    y, x = rows[counted], counted.nonzero()[1]
    # A lump of the dye front does not fall to the background all round, as a spot does.
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)[:, None]
    ring = [y + 2 * CLEARANCE * np.sin(turns), x + 2 * CLEARANCE * np.cos(turns)]
    around = ndimage.map_coordinates(image, ring, order=1, mode="nearest")
    low = np.abs(around - within) < (image[y, x] - within) / 2
    alone, crowded = (np.count_nonzero(low.mean(axis=0) > share) for share in (0.7, 0.4))
    return bool(alone >= LONE_SPOTS or crowded >= CROWDED_SPOTS)
