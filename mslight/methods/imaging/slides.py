"""A slide as a cube of ion images, in one pass over its spectra."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from mslight.errors import InputError, listing
from mslight.io.imzml import ImzML, Spectra
from mslight.methods.imaging.drift import estimate_drift

MAX_CUBE_VALUES = 2_000_000_000  # 8 GB
MAX_GRID_CELLS = 100_000_000

Values = Sequence[float] | np.ndarray


@dataclass
class Slide:
    cube: np.ndarray  # (y, x, peak); 0 where not measured
    measured: np.ndarray  # (y, x)
    mz: np.ndarray  # (peak,)
    tic: np.ndarray  # (y, x), the sum of the whole spectrum
    origin: tuple[int, int]  # the file's x, y of cube[0, 0]
    drift: np.ndarray  # (y, x), ppm corrected; NaN where none was found or asked for
    polarity: str  # empty when the file does not say
    pixel_size: tuple[float, float]  # x, y in micrometres; NaN when the file does not say


def read_slide(
    path: str | Path,
    mz: Values,
    tolerance: float = 0.1,
    normalize: str | None = "tic",
    *,
    unit: str = "Da",
    references: Values = (),
    matrix: Values = (),
    check_uuid: bool = True,
    duplicates: str = "refuse",
    split_overlaps: bool = True,
) -> Slide:
    """Sum each spectrum within +-`tolerance` (`unit`: Da or ppm) of every m/z.

    `normalize` divides a pixel by its whole spectrum ("tic"), by the peaks of `mz` that are also
    in `matrix` ("matrix"), or not at all (None). Mass drift is corrected if `references` lists
    known peaks. Pixels measured twice are refused, unless `duplicates` is "first" or "mean".
    Windows that overlap are parted midway, unless `split_overlaps` is false. `check_uuid=False`
    reads an .ibd whose UUID or checksum is not the one that the .imzML gives.
    """
    mz = np.atleast_1d(np.asarray(mz, float))
    if not (mz.size and np.isfinite(mz).all()):
        raise InputError(f"{path}: no m/z values, or missing ones, were asked for. List them.")
    width = half_widths(mz, tolerance, unit)
    is_matrix = np.isin(mz, matrix)
    check_normalization(normalize, is_matrix)
    if split_overlaps and (note := overlap_note(mz, tolerance, unit)):
        warnings.warn(note, stacklevel=2)
    file = ImzML(path, check_uuid)
    cell, share, shape = _place_pixels(file, len(mz), duplicates)
    cube: np.ndarray = np.zeros((shape[0] * shape[1], len(mz)), np.float32)
    tic, drift = np.zeros(len(cube)), np.full(len(cube), np.nan, np.float32)
    known, ppm, repeats = np.unique(references), np.zeros(len(mz)), (share < 1).any()
    for pixels, block in file.blocks():
        estimate = estimate_drift(block, known, mz, file.profile) if len(known) else None
        if estimate is not None:
            ppm = estimate  # otherwise the last estimate stands
            drift[cell[pixels]] = np.median(ppm)
        edges = _edges(mz * (1 + ppm * 1e-6), width, split_overlaps)
        if estimate is not None and file.shared_axis and not file.profile:
            # Centroids on one axis cannot drift. They may all lie off the listed peaks, though.
            places = block[0].mz.searchsorted([edges, _edges(mz, width, split_overlaps)])
            if np.array_equal(*places):
                drift[cell[pixels]] = 0
        sums = _sum_windows(block, edges)
        if repeats:
            sums *= share[pixels, None]
            np.add.at(cube, cell[pixels], sums[:, :-1])
        else:
            cube[cell[pixels]] = sums[:, :-1]
        np.add.at(tic, cell[pixels], sums[:, -1])
    cube /= divisor(cube, tic, normalize, is_matrix)[:, None]
    measured = np.bincount(cell, minlength=len(cube)).reshape(shape) > 0
    x, y = file.xy.min(0).tolist()
    cube, tic, drift = cube.reshape(*shape, -1), tic.reshape(shape), drift.reshape(shape)
    return Slide(cube, measured, mz, tic, (x, y), drift, file.polarity, file.pixel_size)


def half_widths(mz: np.ndarray, tolerance: float, unit: str) -> np.ndarray:
    """The tolerance in Da at each m/z."""
    positive = isinstance(tolerance, Real) and float(tolerance) > 0
    if str(unit).lower() not in ("da", "ppm") or not positive:
        raise InputError(
            f"A tolerance of {tolerance} {unit} cannot be used. Give a number above 0 as "
            "data.tolerance, and Da or ppm as data.unit."
        )
    return mz * tolerance * 1e-6 if unit.lower() == "ppm" else np.full(len(mz), float(tolerance))


def overlap_note(mz: Values, tolerance: float, unit: str) -> str:
    """What to tell the user of peaks whose windows overlap; "" if none do."""
    mz = np.unique(mz)
    width = half_widths(mz, tolerance, unit)
    overlap = np.flatnonzero((mz + width)[:-1] > (mz - width)[1:])
    if not len(overlap):
        return ""
    pairs = listing([f"{mz[n]:.8g}/{mz[n + 1]:.8g}" for n in overlap], 5)
    return f"Peaks whose windows overlap were parted midway, so that no ion counts twice: {pairs}."


def check_normalization(normalize: str | None, is_matrix: np.ndarray) -> None:
    if normalize not in ("tic", "matrix", "none", None):
        raise InputError(f"normalize={normalize} is unknown. Choose tic, matrix or none.")
    if normalize == "matrix" and not is_matrix.any():
        raise InputError(
            "normalize=matrix needs matrix peaks. Add a column `role` to the peak list, "
            "and write `matrix` in it beside each of them."
        )


def divisor(
    cube: np.ndarray, tic: np.ndarray, normalize: str | None, is_matrix: np.ndarray
) -> np.ndarray:
    """What each pixel of `cube` (..., peak) is divided by; infinite where there is nothing."""
    if normalize in (None, "none"):
        return np.ones_like(tic)
    total = tic if normalize == "tic" else cube[..., is_matrix].sum(-1)
    return np.where(total > 0, total, np.inf)


def _place_pixels(
    file: ImzML, peaks: int, duplicates: str
) -> tuple[np.ndarray, np.ndarray, tuple[int, int]]:
    """Each spectrum's cell in the flattened image, its share of that cell, and the shape."""
    x, y = (file.xy - file.xy.min(0)).T
    height, width = int(y.max()) + 1, int(x.max()) + 1
    if height * width > min(MAX_GRID_CELLS, MAX_CUBE_VALUES / peaks):
        raise InputError(
            f"{file.path} spans {width:,} x {height:,} pixels, which with {peaks:,} peaks is over "
            f"the limit ({MAX_GRID_CELLS:,} pixels, 8 GB). Export a region, or list fewer peaks."
        )
    cell = y * width + x
    _, first, inverse, count = np.unique(cell, True, True, True)
    if duplicates == "first":
        return cell, 1.0 * (first[inverse] == np.arange(len(cell))), (height, width)
    if count.max() > 1 and duplicates != "mean":
        raise InputError(
            f"{file.path} has several spectra at {(count > 1).sum()} positions, such as x, y = "
            f"{file.xy[first[count.argmax()]].tolist()}. Set data.duplicates=first or mean."
        )
    return cell, 1 / count[inverse], (height, width)


def _edges(centre: np.ndarray, width: np.ndarray, split_overlaps: bool) -> np.ndarray:
    """Each window's start and end in turn, and last those of the whole spectrum."""
    centre, first, place = np.unique(centre, return_index=True, return_inverse=True)
    start, end = centre - width[first], np.nextafter(centre + width[first], np.inf)
    if split_overlaps:
        left = np.flatnonzero(end[:-1] > start[1:])
        # Windows in ppm differ in width, so that one can end before the midpoint.
        midway = np.clip((centre[left] + centre[left + 1]) / 2, start[left + 1], end[left])
        end[left] = start[left + 1] = midway
    return np.r_[np.c_[start, end][place].ravel(), -np.inf, np.inf]


def _sum_windows(block: list[Spectra], edges: np.ndarray) -> np.ndarray:
    """(pixel, window). Pixels with axes of their own are summed end to end, in one call."""
    rows = [spectra.intensity for spectra in block]
    spare = np.zeros((len(rows[0]), 1))  # reduceat takes no index past the last point
    ends = np.array([spectra.mz.searchsorted(edges) for spectra in block])
    ends += np.cumsum([0, *(row.shape[1] for row in rows[:-1])])[:, None]
    sums = np.add.reduceat(np.concatenate([*rows, spare], axis=1), ends.ravel(), 1)
    return sums.reshape(-1, len(edges))[:, ::2] * (ends[:, 1::2] > ends[:, ::2])
