"""The binary arrays of spectra, from base64 text to numbers."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import deflate
import numpy as np
import pybase64

from mslight.errors import InputError
from mslight.io.runs.numpress import decode_numpress

MAX_POINTS = 20_000_000  # in one spectrum


class Encoding(NamedTuple):
    content: str  # "mz", "intensity", or "pairs" of the two
    dtype: str
    zlib: bool
    numpress: str = ""  # "linear", "pic" or "slof"


Text = bytes | memoryview
Encoded = tuple[Encoding, Sequence[Text]]  # the same array of each of several spectra
Peaks = tuple[np.ndarray, np.ndarray]  # m/z and intensity


def decode_peaks(arrays: Sequence[Encoded], points: Sequence[int]) -> Peaks:
    """The peaks of spectra end to end, from their arrays of pairs or from two each, m/z first."""
    if len(arrays) == 1:
        pairs = _decode(*arrays[0], [2 * count for count in points])
        return pairs[::2], pairs[1::2]
    return _decode(*arrays[0], points), _decode(*arrays[1], points)


def _decode(encoding: Encoding, texts: Sequence[Text], lengths: Sequence[int]) -> np.ndarray:
    """Each step takes all the arrays in one go, so that threads seldom wait for the GIL."""
    dtype = np.dtype(encoding.dtype)
    sizes = [length * dtype.itemsize for length in lengths]
    data: list[Any] = list(map(_from_base64, texts))
    if encoding.zlib:
        most = [5 * length + 16 for length in lengths] if encoding.numpress else sizes
        try:  # Inflating stops at the declared length, so a bomb cannot go off.
            data = list(map(deflate.zlib_decompress, data, most))
        except deflate.DeflateError:
            raise InputError("a zlib array is damaged, or longer than declared") from None
    if encoding.numpress:
        with np.errstate(over="ignore"):  # A damaged scale gives infinities, refused below.
            numbers = decode_numpress(encoding.numpress, data, lengths)
    else:
        for held, size in zip(map(len, data), sizes, strict=True):
            if held != size:
                raise InputError(f"an array holds {held} bytes where {size} are declared")
        numbers = np.frombuffer(b"".join(data), dtype).astype(dtype.newbyteorder("="), copy=False)
    if not np.isfinite(numbers).all():
        raise InputError("it holds values that are not finite numbers")
    return numbers


def _from_base64(text: Text) -> bytes:
    try:
        return pybase64.b64decode(text, validate=True)
    except ValueError:  # Some writers wrap the text in lines.
        joined = "".join(html.unescape(str(text, "latin-1")).split())
    try:
        return pybase64.b64decode(joined, validate=True)
    except ValueError:
        raise InputError("an array is not valid base64") from None
