"""Warping one gel onto another, without landmarks.

A turn, a scale and a shift are found first. Then, from coarse to fine, each block of the reference
says where it lies in the other gel, and a stiff spline is fitted to the blocks that agree.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy import ndimage, signal
from scipy.interpolate import BSpline
from skimage.transform import AffineTransform, warp

from mslight.errors import InputError
from mslight.methods.gel.images import as_gel, gel_area, rescale, shrink, summit

MIN_SCORE, SURE = 0.35, 0.75  # correlations
LEAD = 0.15  # over a mirrored copy, for a gel between the two
# (pixels on the long side, pixels searched either way, stiffness)
LEVELS = ((96, 6, 3.0), (96, 4, 0.3), (192, 5, 0.1), (192, 3, 0.03), (384, 3, 0.01),
          (768, 1, 0.01), (768, 1, 0.01))  # fmt: skip
TURNS = (0, -4, 4, -8, 8)  # degrees
ZOOMS = (1, 0.92, 1.08, 0.84, 1.18)
TOLERANCES = (16, 8, 4, 2)  # pixels by which a block may differ from the spline, in turn
KNOTS = 14  # cubic B-splines a side
BLOCKS = 32  # a side


class Misaligned(InputError):
    """The gel does not resemble the reference under any smooth warp."""


def _basis(positions: np.ndarray, length: int) -> np.ndarray:
    """(position, knot), for pixel positions along a side."""
    share = ((positions + 0.5) / length).clip(0, 1)
    return BSpline(np.arange(-3, KNOTS + 1) / (KNOTS - 3), np.eye(KNOTS), 3)(share)


@dataclass
class Alignment:
    """The reference's point p lies at placement(p + bend(p)) in `source`."""

    source: np.ndarray
    shape: tuple[int, ...]  # of the reference
    placement: AffineTransform
    spline: np.ndarray  # (x or y, knot down, knot across), in the reference's pixels
    score: float = 0.0  # correlation of the two gels' textures, once aligned

    @property
    def zoom(self) -> float:
        """The gel's pixels to one of the reference's."""
        return float(np.sqrt(abs(np.linalg.det(self.placement.params))))

    @cached_property
    def image(self) -> np.ndarray:
        """The gel in the reference's frame."""
        return ndimage.map_coordinates(
            self.source, self.sources(self.shape, self.source.shape), order=1, mode="nearest"
        )

    def to_reference(self, xy: np.ndarray) -> np.ndarray:
        """Points (n, 2) of the gel, in the reference's frame."""
        target = found = self.placement.inverse(np.asarray(xy, float).reshape(-1, 2))
        for _ in range(40):
            down, across = _basis(found[:, 1], self.shape[0]), _basis(found[:, 0], self.shape[1])
            bend = np.einsum("cnj,nj->nc", down @ self.spline, across)
            found = found + 0.7 * (target - bend - found)
        return found

    def sources(self, shape: tuple[int, ...], source_shape: tuple[int, ...]) -> np.ndarray:
        """(2, y, x): for a resampled reference, each pixel's y, x in a resampled source."""
        y, x = (
            (np.arange(n) + 0.5) * full / n - 0.5 for n, full in zip(shape, self.shape, strict=True)
        )
        bend = _basis(y, self.shape[0]) @ self.spline @ _basis(x, self.shape[1]).T
        x, y = bend[0] + x, bend[1] + y[:, None]
        zoom = np.divide(source_shape, self.source.shape)
        rows = zip(self.placement.params[1::-1], zoom, strict=True)
        return np.array([(a * x + b * y + c + 0.5) * z - 0.5 for (a, b, c), z in rows], np.float32)


def align_gel(image: np.ndarray, reference: np.ndarray, min_score: float = MIN_SCORE) -> Alignment:
    """Raises `InputError` if the two correlate below `min_score`, or no better than by chance."""
    image, textures = as_gel(image), _Textures(as_gel(reference))
    found = _align(_Textures(image), textures)
    fault = f"under {min_score}" if found.score < min_score else ""
    if min_score and found.score < SURE:
        # A warp can drag a few spots onto any others; how far that goes shows on a mirror image.
        chance = _align(_Textures(image[:, ::-1]), textures).score
        fault = f"and {chance:.2f} if mirrored" if found.score < chance + LEAD else fault
    if fault:
        raise Misaligned(
            f"does not align with the reference (correlation {found.score:.2f}, {fault})"
        )
    return found


def _align(image: "_Textures", reference: "_Textures") -> Alignment:
    shape = reference.image.shape
    found = Alignment(image.image, shape, _place(image, reference), np.zeros((2, KNOTS, KNOTS)))

    def overlaid(side: int) -> tuple[np.ndarray, np.ndarray]:
        factor = max(1, max(shape) / side)
        moving, fixed = image(factor * found.zoom), reference(factor)
        sources = found.sources(fixed.shape, moving.shape)
        return ndimage.map_coordinates(moving, sources, order=1), fixed

    for side, reach, stiffness in LEVELS:
        moved, fixed = overlaid(side)
        found.spline = _bend(found, fixed.shape, *_match_blocks(moved, fixed, reach), stiffness)
    moved, fixed = overlaid(384)
    lengths = np.linalg.norm(moved) * np.linalg.norm(fixed)
    found.score = float((moved * fixed).sum() / (lengths or 1))
    return found


class _Textures:
    """A gel's spots and streaks at any resolution, without its background or its staining."""

    def __init__(self, image: np.ndarray) -> None:
        self.image, self.inside = image, gel_area(image).astype(np.float32)
        self.made: dict[float, np.ndarray] = {}

    def __call__(self, factor: float) -> np.ndarray:
        if factor not in self.made:
            small, inside = shrink(self.image, factor), shrink(self.inside, factor)
            blur = max(1, max(small.shape) / 500, 1 / factor)
            band = ndimage.gaussian_filter(small, blur) - ndimage.gaussian_filter(small, 3 * blur)
            band *= ndimage.minimum_filter(inside, 3)
            # Faint spots must count too, but empty regions must stay quiet.
            energy = ndimage.uniform_filter(band**2, round(9 * blur)).clip(0)
            self.made[factor] = band / np.sqrt(energy + 0.3 * energy.mean() + 1e-20)
        return self.made[factor]


def _place(image: _Textures, reference: _Textures) -> AffineTransform:
    """From the reference's pixels to the image's. Either may be cropped, or scanned finer."""
    shape, full = image.image.shape, reference.image.shape
    factor, fit = max(1, max(full) / 96), (image.image.size / reference.image.size) ** 0.5
    fixed, trials = reference(factor), []
    for zoom, turn in product([*np.multiply(ZOOMS, fit), *[1.0] * (fit != 1)], TURNS):
        moving = image(factor * zoom)
        centre = AffineTransform(translation=(np.array(moving.shape[::-1]) - 1) / 2)
        turned = centre.inverse + AffineTransform(rotation=np.radians(turn)) + centre
        moved = warp(moving, turned, order=1, preserve_range=True)
        match = signal.correlate(moved, fixed, method="fft") / (np.linalg.norm(moved) + 1e-9)
        match = ndimage.gaussian_filter(match, 1)  # a bent gel matches at several nearby shifts
        lag = np.unravel_index(match.argmax(), match.shape) - np.array(fixed.shape) + 1
        placed = _resampling(full, fixed.shape) + AffineTransform(translation=lag[::-1]) + turned
        trials.append((match.max(), placed + _resampling(moving.shape, shape)))
    return max(trials, key=lambda trial: trial[0])[1]


def _resampling(shape: tuple[int, ...], to_shape: tuple[int, ...]) -> AffineTransform:
    origin = rescale(np.zeros((1, 2)), shape, to_shape)[0]
    return AffineTransform(scale=tuple(np.divide(to_shape, shape)[::-1]), translation=origin)


def _match_blocks(
    moved: np.ndarray, fixed: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each block's best shift and how sharply it is best: both (x or y, block, block)."""
    starts = [np.arange(BLOCKS) * side // BLOCKS for side in fixed.shape]

    def pooled(values: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(np.add.reduceat(values, starts[1], axis=1), starts[0], axis=0)
        return ndimage.gaussian_filter(sums, 1.5 if reach > 2 else 0.7, mode="constant")

    width = 2 * reach + 3
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(moved, reach + 1), fixed.shape)
    own = pooled(fixed**2)
    soft = 0.1 * own.mean() + 1e-9  # an empty block matches nothing
    match = np.array([
        [pooled(fixed * other) / np.sqrt((own + soft) * (pooled(other**2) + soft)) for other in row]
        for row in shifted
    ])  # fmt: skip
    best = match[1:-1, 1:-1].reshape(-1, BLOCKS, BLOCKS).argmax(axis=0)
    y, x = np.add(np.divmod(best, width - 2), 1)
    blocks, shifts, weights = np.indices(best.shape), [], []
    for place, dx, dy in ((x, 1, 0), (y, 0, 1)):
        before, peak, after = (match[y + s * dy, x + s * dx, *blocks] for s in (-1, 0, 1))
        shifts.append(place - reach - 1 + summit(before, peak, after))
        weights.append((2 * peak - before - after).clip(0) * peak.clip(0) ** 4)
    return np.array(shifts), np.array(weights)


def _bend(
    found: Alignment,
    shape: tuple[int, ...],
    shifts: np.ndarray,
    weights: np.ndarray,
    stiffness: float,
) -> np.ndarray:
    """The spline through the blocks. Those that disagree with it, such as at new spots, fade."""
    side = _basis(np.arange(BLOCKS), BLOCKS)
    design, flat = np.kron(side, side), np.eye(KNOTS)
    first, second = np.diff(flat, 1, axis=0), np.diff(flat, 2, axis=0)
    bending = np.vstack(
        [np.kron(second, flat), np.kron(flat, second), 2**0.5 * np.kron(first, first)]
    )
    penalty = stiffness * bending.T @ bending + 1e-8 * np.eye(KNOTS**2)
    pixel = np.divide(found.shape, shape)[::-1, None]
    spline = found.spline.reshape(2, -1) / pixel
    wanted = spline @ design.T + shifts.reshape(2, -1)
    weights = weights.reshape(2, -1) / (weights.mean() + 1e-20)
    for tolerance in TOLERANCES:
        trust = 1 / (1 + ((spline @ design.T - wanted) ** 2).sum(axis=0) / tolerance**2) ** 2
        for axis, weighted in enumerate(design.T * (weights * trust)[:, None]):
            spline[axis] = np.linalg.solve(weighted @ design + penalty, weighted @ wanted[axis])
    return (spline * pixel).reshape(2, KNOTS, KNOTS)
