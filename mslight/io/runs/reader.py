"""A run is read twice: its headers first, then only the arrays that are wanted."""

import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import BadGzipFile
from pathlib import Path
from typing import BinaryIO, NamedTuple
from xml.parsers import expat

import numpy as np
from isal import isal_zlib
from numpy.lib.recfunctions import unstructured_to_structured

from mslight.errors import InputError
from mslight.io.runs import tuned
from mslight.io.runs.arrays import Encoded, Encoding, Peaks, decode_peaks
from mslight.io.runs.stream import open_bytes
from mslight.io.runs.templates import Unusual
from mslight.io.runs.terms import Kind, Spectrum

VENDOR_SUFFIXES = {".wiff", ".wiff2", ".scan", ".raw", ".d", ".tdf", ".baf", ".lcd"}
# An array is its encoding (-1 if there is none), its start in the file and its length.
SCAN = np.dtype([("kind", "i8"), ("time", "f8"), ("points", "i8"), ("arrays", "i8", (2, 3))])
SKIP = 1 << 16  # bytes between wanted spectra that are better sought over than read


class Batch(NamedTuple):
    """Spectra that are encoded alike."""

    indices: np.ndarray
    points: list[int]
    arrays: list[Encoded]


@dataclass
class Run:
    path: Path
    scans: np.ndarray  # one SCAN per spectrum; `kind` and `encoding` index the lists below
    kinds: list[Kind]
    encodings: list[Encoding]
    tuned: bool

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        """The spectra with peaks in the mask `wanted`, about so many points or spectra at once."""
        wanted = wanted & (self.scans["points"] > 0)
        if not self.tuned:
            for index, spectrum in enumerate(_general(self.path)):
                if wanted[index]:
                    arrays: list[Encoded] = [(how, [text]) for how, text in spectrum.arrays]
                    yield Batch(np.array([index]), [spectrum.points], arrays)
            return
        indices = np.flatnonzero(wanted)
        load = np.cumsum(np.maximum(self.scans["points"][indices], points // spectra)) // points
        breaks = np.diff(load) > 0
        breaks |= np.diff(self.scans["arrays"][indices, 0, 1]) > SKIP
        breaks |= np.diff(self.scans["arrays"][indices, :, 0], axis=0).any(axis=1)
        with open_bytes(self.path) as file:
            for part in np.split(indices, 1 + np.flatnonzero(breaks)):
                if len(part):
                    yield self._batch(file, part)

    def _batch(self, file: BinaryIO, indices: np.ndarray) -> Batch:
        scans = self.scans[indices]
        encodings = [self.encodings[e] for e in scans["arrays"][0, :, 0] if e >= 0]
        _, starts, lengths = scans["arrays"][:, : len(encodings)].T
        starts = starts - file.seek(starts.min())
        ends = starts + lengths
        data = memoryview(file.read(ends.max()))
        arrays: list[Encoded] = [
            (encoding, [data[start:end] for start, end in zip(*places, strict=True)])
            for encoding, *places in zip(encodings, starts.tolist(), ends.tolist(), strict=True)
        ]
        return Batch(indices, scans["points"].tolist(), arrays)


def decode_batch(path: Path, batch: Batch) -> Peaks:
    """The batch's peaks, end to end. A batch that fails is gone through to name the spectrum."""
    try:
        return decode_peaks(batch.arrays, batch.points)
    except InputError:
        for n, index in enumerate(batch.indices):
            with naming(path, [index]):
                alone = [(encoding, [texts[n]]) for encoding, texts in batch.arrays]
                decode_peaks(alone, [batch.points[n]])
        raise


def check_run_path(path: Path) -> None:
    if path.suffix.lower() in VENDOR_SUFFIXES:
        raise InputError(
            f"{path} is in a vendor's format. Convert it with ProteoWizard, and give the mzML:\n"
            f'  msconvert "{path}" --mzML --zlib --filter "peakPicking vendor msLevel=1-"'
        )
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give the path of an mzML or mzXML file.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} may not be read. Check its permissions.")


def open_run(path: Path, general: bool = False) -> Run:
    """Read and check every header. `general` passes over the tuned reader."""
    check_run_path(path)
    if not general:
        try:
            return _index(path, tuned.spectra(path), True)
        except Unusual:
            pass
    return _index(path, _general(path), False)


def _general(path: Path) -> Iterator[Spectrum]:
    from mslight.io.runs.general import spectra  # pyteomics is slow to import

    return spectra(path)


def _index(path: Path, spectra: Iterable[Spectrum], tuned: bool) -> Run:
    kinds: dict[Kind, int] = {}
    encodings: dict[Encoding, int] = {}
    numbers, place = array("d"), [0]  # compact, and exact for files of under 9 PB
    with naming(path, place):
        for kind, time, points, arrays in spectra:
            if kind.level and points and (time != time or not arrays):
                raise InputError("it lacks its time, its m/z array or its intensity array")
            row = [kinds.setdefault(kind, len(kinds)), time, points if kind.level > 0 else 0]
            for encoding, text in arrays:
                start, length = text if tuned else (0, len(text))
                row += encodings.setdefault(encoding, len(encodings)), start, length
                if not points and length > 100:  # An empty array may hold a placeholder.
                    raise InputError("it has peaks but declares none")
            numbers.fromlist(row + [-1, 0, 0] * (2 - len(arrays)))
            place[0] += 1
    table = np.frombuffer(numbers).reshape(-1, 9)
    scans = unstructured_to_structured(table, SCAN)
    return Run(path, scans, list(kinds), list(encodings), tuned)


@contextmanager
def naming(path: Path, place: list[int]) -> Iterator[None]:
    """Give a fault its file, its remedy, and the spectrum whose index `place` then holds."""
    try:
        yield
    except InputError as error:
        cause = str(error)
    except EOFError:
        cause = "it is cut short"
    except expat.ExpatError as error:
        cause = f"it is damaged, or not mzML or mzXML ({expat.ErrorString(error.code)})"
    except (BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        cause = f"its gzip data are damaged ({error})"
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the file.") from None
    else:
        return
    where = f", at spectrum {place[0] + 1}" if place[0] else ""
    raise InputError(f"{path}{where}: {cause}. Copy it again, or convert it again with msconvert.")
