"""The binary arrays of a spectrum, from base64 text to numbers."""

import html
from collections.abc import Sequence
from typing import NamedTuple

import deflate
import numpy as np
import pybase64

from mslight.errors import InputError

MAX_POINTS = 20_000_000  # in one spectrum


class Encoding(NamedTuple):
    content: str  # "mz", "intensity", or "pairs" of the two
    dtype: str
    zlib: bool
    numpress: str = ""  # "linear", "pic" or "slof"


Encoded = tuple[Encoding, bytes | memoryview]


def decode_peaks(arrays: Sequence[Encoded], points: int) -> tuple[np.ndarray, np.ndarray]:
    """m/z and intensity, each (points,), from one array of pairs or from two, m/z first."""
    if len(arrays) == 1:
        pairs = _decode(*arrays[0], 2 * points)
        return pairs[::2], pairs[1::2]
    return _decode(*arrays[0], points), _decode(*arrays[1], points)


def _decode(encoding: Encoding, text: bytes | memoryview, length: int) -> np.ndarray:
    data: bytes | bytearray = _from_base64(text)
    dtype = np.dtype(encoding.dtype)
    size = length * dtype.itemsize
    if encoding.zlib:
        try:  # Inflating stops at the declared length, so a bomb cannot go off.
            data = deflate.zlib_decompress(data, 5 * length + 16 if encoding.numpress else size)
        except deflate.DeflateError:
            raise InputError("a zlib array is damaged, or longer than declared") from None
    if encoding.numpress:
        from mslight.io.runs.numpress import decode_numpress  # numba is slow to import

        return decode_numpress(encoding.numpress, data, length)
    if len(data) != size:
        raise InputError(f"an array holds {len(data)} bytes where {size} are declared")
    return np.frombuffer(data, dtype)


def _from_base64(text: bytes | memoryview) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:  # Some writers wrap the text in lines.
        joined = "".join(html.unescape(str(text, "latin-1")).split())
    try:
        return pybase64.b64decode(joined, validate=True)
    except ValueError:
        raise InputError("an array is not valid base64") from None
