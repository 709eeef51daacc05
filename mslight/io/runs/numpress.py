"""MS-Numpress decoding (Teleman et al. 2014).

pynumpress is not used, as it refuses spectra of one point and aborts Python on damaged data.
"""

import numba
import numpy as np

from mslight.errors import InputError


def decode_numpress(method: str, data: bytes | bytearray, length: int) -> np.ndarray:
    """`length` float64 values, by the method "linear", "pic" or "slof"."""
    stored = np.frombuffer(bytes(data), np.uint8)
    if method == "pic":
        return _integers(stored, length).astype(np.float64)
    whole = 8 + (2 * length if method == "slof" else 4 * min(length, 2))
    _require(len(stored) == whole if method == "slof" else len(stored) >= whole)
    scale = stored[:8].view(">f8")[0]
    _require(scale > 0)
    if method == "slof":
        return np.expm1(stored[8:].view("<u2") / scale)
    first = stored[8:whole].view("<u4").astype(np.int64)
    bends = _integers(stored[whole:], length - len(first)).view(np.int32)
    steps = np.cumsum(np.concatenate([np.diff(first), bends]))
    return np.cumsum(np.concatenate([first[:1], steps])) / scale


def _require(sound: bool) -> None:
    if not sound:
        raise InputError("a numpress array is damaged, or not of the declared length")


def _integers(stored: np.ndarray, count: int) -> np.ndarray:
    values = np.empty(count, np.uint32)
    used = _unpack(stored, values)
    _require((used + 1) // 2 == len(stored))
    return values


@numba.njit(cache=True, nogil=True)
def _unpack(stored: np.ndarray, values: np.ndarray) -> int:
    """Fill `values`; return the half bytes used, or -2 if they run out.

    Each integer opens with a count of its leading half bytes that are 0 (or, past 8, that are f).
    """
    at = 0
    for index in range(len(values)):
        if at >= 2 * len(stored):
            return -2
        head = (stored[at >> 1] >> (4 - 4 * (at & 1))) & 15
        written = 8 - head if head <= 8 else 16 - head
        if at + written >= 2 * len(stored):
            return -2
        value = 0 if head <= 8 else 0xFFFFFFFF << (4 * written)
        for place in range(written):
            at += 1
            value |= ((stored[at >> 1] >> (4 - 4 * (at & 1))) & 15) << (4 * place)
        values[index] = value & 0xFFFFFFFF
        at += 1
    return at
