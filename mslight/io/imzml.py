"""imzML slides: checked when opened, then read block by block."""

import zlib
from collections.abc import Iterator
from itertools import cycle, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mslight.errors import InputError
from mslight.io import imzml_terms as terms
from mslight.io.heap import keep_freed_memory
from mslight.io.ibd import Ibd
from mslight.io.imzml_index import ABSENT, Index

MAX_POINTS = 50_000_000  # in one spectrum
BLOCK_PIXELS = 128
BLOCK_POINTS = 2_000_000
_AGAIN = "Export the slide again."


class Spectra(NamedTuple):
    """Pixels that share an m/z axis."""

    mz: np.ndarray  # (point,), ascending; values may repeat
    intensity: np.ndarray  # (pixel, point)


class _Arrays(NamedTuple):
    offset: np.ndarray
    length: np.ndarray
    size: np.ndarray  # bytes in the file
    dtype: np.dtype
    compressed: bool


def find_ibd(path: Path) -> Path:
    """The binary file beside an imzML file, in any letter case."""
    if path.suffix.lower() != ".imzml":
        raise InputError(f"{path} is not an .imzML file. Export the slide as imzML.")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    exact = path.with_suffix(".ibd")
    if exact.is_file():
        return exact
    for file in path.parent.iterdir():
        if file.name.lower() == exact.name.lower() and file.is_file():
            return file
    raise InputError(f"{path} has no {exact.name} beside it. Copy both files of the slide.")


class ImzML:
    """A slide's pixels in file order. Holds no open file, so it is safe to share."""

    def __init__(self, path: str | Path, check_uuid: bool = True) -> None:
        self.path = Path(path)
        self.ibd = find_ibd(self.path)
        keep_freed_memory()
        index = Index(self.path)
        if check_uuid:
            self._check_uuid(terms.uuid(index.terms))
        self._checksums = terms.checksums(index.terms) if check_uuid else {}
        self.pixel_size = terms.pixel_size(index.terms)
        if len(index.polarities) > 1:
            raise InputError(f"{path} mixes positive and negative scans. Export one polarity.")
        self.polarity = "".join(index.polarities)  # empty when not stated
        self.profile = terms.is_profile(index.terms)
        positions = index.positions
        if len(np.unique(positions[:, 2])) > 1:
            raise InputError(f"{path} holds several sections (z). Export each to its own file.")
        self.xy = positions[:, :2]  # (pixel, 2), in the file's coordinates
        self._mz = self._arrays(index, terms.MZ, "m/z")
        # Files that claim to be continuous are not always so: the offsets decide.
        self.shared_axis = not (np.ptp(self._mz.offset) or np.ptp(self._mz.length))
        self._intensity = self._arrays(index, terms.INTENSITY, "intensity")
        self._require(
            self._mz.length == self._intensity.length,
            f"has m/z and intensity arrays of unequal length. {_AGAIN}",
        )

    def blocks(self, at_most: int | None = None) -> Iterator[tuple[slice, list[Spectra]]]:
        """Runs of consecutive pixels; with `at_most`, about so many, spread over the scan.

        After the last of a whole pass, an .ibd that fails its checksum is refused.
        """
        count = len(self.xy)
        step = int(np.clip(BLOCK_POINTS // max(self._mz.length.max(), 1), 1, BLOCK_PIXELS))
        stride = step * max(1, count // step // at_most) if at_most else step
        with Ibd(self.ibd, {} if at_most else self._checksums) as ibd:
            axis = self._read(ibd, slice(0, 1), self._mz)[0]
            for start in range(0, count, stride):
                pixels = slice(start, min(start + step, count))
                if self.shared_axis:
                    yield pixels, [_tidy(axis, np.stack(self._read(ibd, pixels, self._intensity)))]
                else:
                    arrays = self._read(ibd, pixels, self._mz, self._intensity)
                    yield pixels, _each_pixel(arrays[::2], arrays[1::2])
            ibd.verify()

    def _read(self, ibd: Ibd, pixels: slice, *kinds: _Arrays) -> list[np.ndarray]:
        """Each pixel's arrays of these kinds, in turn."""
        offsets, lengths, sizes = (
            np.stack([getattr(kind, field)[pixels] for kind in kinds], axis=1).ravel()
            for field in ("offset", "length", "size")
        )
        arrays: list[np.ndarray] = []
        for content, length, kind in zip(ibd.read(offsets, sizes), lengths.tolist(), cycle(kinds)):
            expected = length * kind.dtype.itemsize
            data = _inflate(content, expected + 1) if kind.compressed else content
            if len(data) != expected:
                number = pixels.start + len(arrays) // len(kinds) + 1
                raise InputError(f"{self.ibd}: spectrum {number} is damaged. Copy the file again.")
            arrays.append(np.frombuffer(data, kind.dtype))
        return arrays

    def _check_uuid(self, stated: str) -> None:
        with open(self.ibd, "rb") as file:
            found = file.read(16).hex()
        if stated and stated != found:
            raise InputError(
                f"{self.ibd} does not belong to {self.path.name}: its UUID is {found}, not "
                f"{stated}. Find the right .ibd or, if you are sure, set data.check_uuid=false."
            )

    def _arrays(self, index: Index, content: str, name: str) -> _Arrays:
        found = [encoded for encoded in index.encodings if encoded.content == content]
        if len(found) != 1 or not found[0].dtype:
            raise InputError(f"{self.path} lacks {name} arrays of one known number type. {_AGAIN}")
        offset, length, size = index.places(found[0]).T
        dtype, method = np.dtype(found[0].dtype), found[0].compression
        if method not in (terms.PLAIN, terms.ZLIB):
            raise InputError(f"{self.path} uses {method}. Export it with zlib or none.")
        self._require(
            (offset != ABSENT) & (length >= 0) & (length <= MAX_POINTS),
            f"has no {name} array of at most {MAX_POINTS:,} points. {_AGAIN}",
        )
        if method == terms.PLAIN:
            size = np.where(size == ABSENT, length * dtype.itemsize, size)
            self._require(
                size == length * dtype.itemsize,
                f"has a {name} array whose size does not fit its type, {dtype.name}. {_AGAIN}",
            )
        # Some writers count in signed 32 bits, which turn negative after 2 GB.
        offset = offset + 2**32 * np.cumsum((offset < 0) & (np.r_[0, offset[:-1]] >= 0))
        self._require(
            (offset >= 0) & (size >= 0) & (offset + size <= self.ibd.stat().st_size),
            f"lies past the end of {self.ibd.name}, which is cut short. Copy it again.",
        )
        return _Arrays(offset, length, size, dtype, method == terms.ZLIB)

    def _require(self, good: np.ndarray, fault: str) -> None:
        if not good.all():
            raise InputError(f"{self.path}: spectrum {np.argmin(good) + 1} {fault}")


def _inflate(content: memoryview, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(content, most)
    except zlib.error:
        return b""


def _each_pixel(axes: list[np.ndarray], rows: list[np.ndarray]) -> list[Spectra]:
    """For pixels with axes of their own. All are checked at once, as they seldom need tidying."""
    mz, intensity = np.concatenate(axes, dtype=np.float64), np.concatenate(rows)[None]
    ends = np.cumsum([0, *map(len, axes)])
    falls = 1 + np.flatnonzero(~(mz[1:] >= mz[:-1]))
    make = Spectra if np.isin(falls, ends).all() and np.isfinite(intensity).all() else _tidy
    return [make(mz[a:b], intensity[:, a:b]) for a, b in pairwise(ends.tolist())]


def _tidy(mz: np.ndarray, intensity: np.ndarray) -> Spectra:
    """Sort by m/z (exports with ion mobility are not), and count missing values as no signal."""
    mz = mz.astype(np.float64)
    if not (mz[1:] >= mz[:-1]).all():
        order = np.argsort(mz, kind="stable")
        mz, intensity = mz[order], intensity[:, order]
    if not np.isfinite(intensity).all():
        intensity = np.nan_to_num(intensity, posinf=0, neginf=0)
    return Spectra(mz, intensity)
