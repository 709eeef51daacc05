"""imzML slides: checked when opened, then read block by block."""

import io
import re
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from pyimzml.ImzMLParser import ImzMLParser

from mslight.errors import InputError
from mslight.io.imzml_index import ABSENT, Index

MAX_POINTS = 50_000_000  # in one spectrum
BLOCK_PIXELS = 128
BLOCK_POINTS = 2_000_000
_DTYPES = {"f": "<f4", "d": "<f8", "i": "<i4", "l": "<i8"}  # pyimzML's "l" is 4 bytes on Windows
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
        index = Index(self.path)
        header = self._parse_header(index.header)
        if check_uuid:
            self._check_uuid(header.metadata.file_description)
        if len(index.polarities) > 1:
            raise InputError(f"{path} mixes positive and negative scans. Export one polarity.")
        self.polarity = "".join(index.polarities)  # empty when not stated
        self.profile = "profile spectrum" in header.metadata.file_description
        self.profile |= header.spectrum_mode == "profile"
        positions = index.positions
        if len(np.unique(positions[:, 2])) > 1:
            raise InputError(f"{path} holds several sections (z). Export each to its own file.")
        self.xy = positions[:, :2]  # (pixel, 2), in the file's coordinates
        self._mz = self._arrays(index, header, header.mzGroupId, header.mzPrecision, "m/z")
        self._intensity = self._arrays(
            index, header, header.intGroupId, header.intensityPrecision, "intensity"
        )
        self._require(
            self._mz.length == self._intensity.length,
            f"has m/z and intensity arrays of unequal length. {_AGAIN}",
        )

    def blocks(self, at_most: int | None = None) -> Iterator[tuple[slice, list[Spectra]]]:
        """Runs of consecutive pixels; with `at_most`, about so many, spread over the scan."""
        count = len(self.xy)
        step = int(np.clip(BLOCK_POINTS // max(self._mz.length.max(), 1), 1, BLOCK_PIXELS))
        stride = step * max(1, count // step // at_most) if at_most else step
        # Files that claim to be continuous are not always so: the offsets decide.
        shared = not (np.ptp(self._mz.offset) or np.ptp(self._mz.length))
        with open(self.ibd, "rb") as file:
            axis = self._read(file, self._mz, 0)
            for start in range(0, count, stride):
                pixels = range(start, min(start + step, count))
                rows = [self._read(file, self._intensity, pixel) for pixel in pixels]
                if shared:
                    block = [_tidy(axis, np.stack(rows))]
                else:
                    axes = (self._read(file, self._mz, pixel) for pixel in pixels)
                    block = [_tidy(mz, row[None]) for mz, row in zip(axes, rows, strict=True)]
                yield slice(pixels.start, pixels.stop), block

    def _read(self, file: BinaryIO, arrays: _Arrays, pixel: int) -> np.ndarray:
        file.seek(arrays.offset[pixel])
        content = file.read(arrays.size[pixel])
        expected = int(arrays.length[pixel]) * arrays.dtype.itemsize
        if arrays.compressed:
            try:
                content = zlib.decompressobj().decompress(content, expected + 1)
            except zlib.error:
                content = b""
        if len(content) != expected:
            raise InputError(f"{self.ibd}: spectrum {pixel + 1} is damaged. Copy the file again.")
        return np.frombuffer(content, arrays.dtype)

    def _parse_header(self, header: str) -> ImzMLParser:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about misspelt terms that we do not use
            try:
                return ImzMLParser(io.StringIO(header), parse_lib="ElementTree", ibd_file=None)
            except (AttributeError, IndexError, KeyError, SyntaxError, TypeError, ValueError):
                raise InputError(f"{self.path} has no valid imzML header. {_AGAIN}") from None

    def _check_uuid(self, description: Any) -> None:
        stated = description.param_by_accession.get("IMS:1000080")
        with open(self.ibd, "rb") as file:
            found = file.read(16).hex()
        if stated and re.sub(r"[^0-9a-f]", "", str(stated).lower()) != found:
            raise InputError(
                f"{self.ibd} does not belong to {self.path.name}: its UUID is {found}, not "
                f"{stated}. Find the right .ibd or, if you are sure, set data.check_uuid=false."
            )

    def _arrays(self, index: Index, header: Any, group: str, precision: str, name: str) -> _Arrays:
        offset, length, size = index.places(group).T
        if (offset == ABSENT).all() or precision not in _DTYPES:
            raise InputError(f"{self.path} lacks {name} arrays of a known number type. {_AGAIN}")
        terms = header.metadata.referenceable_param_groups[group].param_by_name
        methods = {term for term in terms if "compression" in term} - {"no compression"}
        if unknown := methods - {"zlib compression"}:
            raise InputError(f"{self.path} uses {unknown.pop()}. Export it with zlib or none.")
        self._require(
            (offset != ABSENT) & (length >= 0) & (length <= MAX_POINTS),
            f"has no {name} array of at most {MAX_POINTS:,} points. {_AGAIN}",
        )
        dtype = np.dtype(_DTYPES[precision])
        if not methods:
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
        return _Arrays(offset, length, size, dtype, bool(methods))

    def _require(self, good: np.ndarray, fault: str) -> None:
        if not good.all():
            raise InputError(f"{self.path}: spectrum {np.argmin(good) + 1} {fault}")


def _tidy(mz: np.ndarray, intensity: np.ndarray) -> Spectra:
    """Sort by m/z (exports with ion mobility are not), and count missing values as no signal."""
    mz = mz.astype(np.float64)
    if not (mz[1:] >= mz[:-1]).all():
        order = np.argsort(mz, kind="stable")
        mz, intensity = mz[order], intensity[:, order]
    if not np.isfinite(intensity).all():
        intensity = np.nan_to_num(intensity, posinf=0, neginf=0)
    return Spectra(mz, intensity)
