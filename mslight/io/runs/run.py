"""What every format of run offers: all its headers, and the peaks of the scans that are wanted."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from mslight.io.runs.arrays import Encoding
from mslight.io.runs.terms import Header, Kind, Ranges

# An array is its encoding (-1 if there is none), its start in the file and its length.
SCAN = np.dtype(
    [("kind", "i8"), ("time", "f8"), ("points", "i8"), ("ranges", "i8"), ("arrays", "i8", (2, 3))]
)
VENDOR = "vendor"  # the `processing` of a run that is read as the instrument wrote it
_FIELDS = 10  # numbers in a SCAN
_NO_ARRAY = (-1, 0, 0)


class Batch(NamedTuple):
    """The peaks of some scans, end to end."""

    indices: np.ndarray
    points: list[int]  # of each scan
    mz: np.ndarray
    intensity: np.ndarray


class Headers:
    """Gathers the headers of a run's scans, at 80 bytes each."""

    def __init__(self) -> None:
        self.kinds: dict[Kind, int] = {}
        self.ranges: dict[Ranges, int] = {}
        self.encodings: dict[Encoding, int] = {}
        self._numbers = array("d")  # exact for files of under 9 PB

    def __len__(self) -> int:
        return len(self._numbers) // _FIELDS

    def add(self, header: Header) -> None:
        """Its arrays, if any, come with their (start, length)."""
        kind, time, points, ranges, arrays = header
        row = [
            self.kinds.setdefault(kind, len(self.kinds)),
            time,
            points if kind.level > 0 else 0,
            self.ranges.setdefault(ranges, len(self.ranges)),
        ]
        for encoding, (start, length) in arrays:
            row += self.encodings.setdefault(encoding, len(self.encodings)), start, length
        row += _NO_ARRAY * (2 - len(arrays))
        self._numbers.fromlist(row)

    def extend(self, later: "Headers") -> None:
        def renumber(ours: dict[Any, int], theirs: dict[Any, int], column: np.ndarray) -> None:
            numbers = [ours.setdefault(key, len(ours)) for key in theirs]
            column[...] = np.array([*numbers, -1])[column.astype(int)]

        rows = np.array(later._numbers).reshape(-1, _FIELDS)
        renumber(self.kinds, later.kinds, rows[:, 0])
        renumber(self.ranges, later.ranges, rows[:, 3])
        renumber(self.encodings, later.encodings, rows[:, 4::3])
        self._numbers.frombytes(rows.tobytes())

    def table(self) -> np.ndarray:
        return unstructured_to_structured(np.frombuffer(self._numbers).reshape(-1, _FIELDS), SCAN)


class Run(ABC):
    """`scans` has one SCAN per spectrum, whose `kind` and `ranges` index the lists so named."""

    divisible = False  # whether several workers gain from each reading a part
    processing = VENDOR  # or what a converted file says was done to its peaks, if anything

    def __init__(self, path: Path, headers: Headers) -> None:
        self.path, self.scans = path, headers.table()
        self.kinds, self.ranges = list(headers.kinds), list(headers.ranges)

    @property
    def levels(self) -> np.ndarray:
        """Each scan's MS level; 0 if it is not a mass spectrum of the sample."""
        return np.array([kind.level for kind in self.kinds], int)[self.scans["kind"]]

    @abstractmethod
    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        """The scans in the mask `wanted`, in order, at most about so many points or spectra at
        once. Scans without peaks may be passed over."""
