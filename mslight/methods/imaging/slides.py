"""A slide as a cube of ion images, in one pass over its spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from mslight.errors import InputError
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
) -> Slide:
    """Sum each spectrum within +-`tolerance` (`unit`: Da or ppm) of every m/z.

    `normalize` divides a pixel by its whole spectrum ("tic"), by the peaks of `mz` that are also
    in `matrix` ("matrix"), or not at all (None). Mass drift is corrected if `references` lists
    known peaks. Pixels measured twice are refused, unless `duplicates` is "first" or "mean".
    """
    mz = np.atleast_1d(np.asarray(mz, float))
    if not (mz.size and np.isfinite(mz).all()):
        raise InputError(f"{path}: no m/z values, or missing ones, were asked for. List them.")
    width = half_widths(mz, tolerance, unit)
    is_matrix = np.isin(mz, matrix)
    check_normalization(normalize, is_matrix)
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
        edges = _edges(mz * (1 + ppm * 1e-6), width)
        sums = np.concatenate([_sum_windows(spectra, edges) for spectra in block])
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
    return Slide(cube, measured, mz, tic, (x, y), drift, file.polarity)


def half_widths(mz: np.ndarray, tolerance: float, unit: str) -> np.ndarray:
    """The tolerance in Da at each m/z."""
    positive = isinstance(tolerance, Real) and float(tolerance) > 0
    if str(unit).lower() not in ("da", "ppm") or not positive:
        raise InputError(
            f"A tolerance of {tolerance} {unit} cannot be used. Give a number above 0 as "
            "data.tolerance, and Da or ppm as data.unit."
        )
    return mz * tolerance * 1e-6 if unit.lower() == "ppm" else np.full(len(mz), float(tolerance))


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


def _edges(centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Each window's start and end in turn, and last those of the whole spectrum."""
    windows = np.c_[centre - width, np.nextafter(centre + width, np.inf)]
    return np.r_[windows.ravel(), -np.inf, np.inf]


def _sum_windows(spectra: Spectra, edges: np.ndarray) -> np.ndarray:
    """(pixel, window)."""
    pixels, points = spectra.intensity.shape
    ends = spectra.mz.searchsorted(edges)
    padded = np.zeros((pixels, points + 1))  # reduceat takes no index past the last point
    padded[:, :-1] = spectra.intensity
    return np.add.reduceat(padded, ends, 1)[:, ::2] * (ends[1::2] > ends[::2])
