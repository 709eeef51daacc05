"""MS-Numpress decoding (Teleman et al. 2014).

pynumpress is not used, as it refuses spectra of one point and aborts Python on damaged data.
"""

import binascii
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import numpy as np

from mslight.errors import InputError

# An integer opens with a half byte that counts its leading half bytes that are 0 (or, past 8, that
# are f). The others follow, lowest first. These tables go by that opening half byte.
_WRITTEN = np.array([8 - head if head <= 8 else 16 - head for head in range(16)])
_LENGTH = bytes.maketrans(b"0123456789abcdef", bytes((1 + _WRITTEN).tolist()))  # in half bytes
_MASK = ((1 << 4 * _WRITTEN) - 1).astype(np.uint32)
_LEADING = np.where(np.arange(16) > 8, ~_MASK, 0).astype(np.uint32)


def decode_numpress(method: str, arrays: Sequence[bytes], lengths: Sequence[int]) -> np.ndarray:
    """The float64 values of arrays end to end, by the method "linear", "pic" or "slof"."""
    if method == "pic":
        return _integers(arrays, lengths).astype(np.float64)
    if method == "slof":
        _require(all(len(data) == 8 + 2 * n for data, n in zip(arrays, lengths, strict=True)))
        logs = np.frombuffer(b"".join(data[8:] for data in arrays), "<u2")
        return np.expm1(logs / np.repeat(_scales(arrays), lengths))
    return _linear(arrays, lengths)


def _linear(arrays: Sequence[bytes], lengths: Sequence[int]) -> np.ndarray:
    """After a scale and two whole values, each integer is the departure from a straight line."""
    whole = [min(length, 2) for length in lengths]
    _require(all(len(data) >= 8 + 4 * n for data, n in zip(arrays, whole, strict=True)))
    counts = np.subtract(lengths, whole)
    packed = [data[8 + 4 * n :] for data, n in zip(arrays, whole, strict=True)]
    bends = np.split(_integers(packed, counts.tolist()).view(np.int32), counts.cumsum()[:-1])
    values = []
    for data, n, own in zip(arrays, whole, bends, strict=True):
        first = np.frombuffer(data, "<u4", n, 8).astype(np.int64)
        steps = np.concatenate([first[1:] - first[:1], own]).cumsum()
        values.append(np.concatenate([first[:1], steps]).cumsum())
    return np.concatenate(values) / np.repeat(_scales(arrays), lengths)


def _scales(arrays: Sequence[bytes]) -> np.ndarray:
    scales = np.frombuffer(b"".join(data[:8] for data in arrays), ">f8").astype(np.float64)
    _require(bool((scales > 0).all()))
    return scales


def _integers(arrays: Sequence[bytes], counts: Sequence[int]) -> np.ndarray:
    starts, offset = [], 0
    for data, count in zip(arrays, counts, strict=True):
        starts.append(offset + _starts(data, count))
        offset += 2 * len(data)
    at, stored = np.concatenate(starts), np.frombuffer(b"".join([*arrays, bytes(8)]), np.uint8)
    swapped = stored >> 4 | stored << 4  # so that the half bytes count as one little-endian number
    words = np.ndarray(len(swapped) - 7, "<i8", swapped, strides=1)[at >> 1]
    words >>= (at & 1) << 2
    heads = words & 15
    return (words >> 4).astype(np.uint32) & _MASK[heads] | _LEADING[heads]


def _starts(data: bytes, count: int) -> np.ndarray:
    """The half byte at which each integer opens. Each follows from the last, so this is a loop."""
    length_at = binascii.hexlify(data).translate(_LENGTH)
    lengths, at = bytearray(), 0
    with suppress(IndexError):
        for _ in repeat(None, count):
            length = length_at[at]
            lengths.append(length)
            at += length
    _require(len(lengths) == count and (at + 1) // 2 == len(data))
    steps = np.frombuffer(lengths, np.uint8)
    return steps.cumsum(dtype=np.intp) - steps


def _require(sound: bool) -> None:
    if not sound:
        raise InputError("a numpress array is damaged, or not of the declared length")
