"""mzML and mzXML. A file is read twice: its headers first, then only the arrays that are wanted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import BinaryIO
from xml.parsers import expat

import numpy as np
from isal import isal_zlib

from mslight.errors import InputError
from mslight.io.runs import terms, tuned
from mslight.io.runs.arrays import Encoded, decode_peaks
from mslight.io.runs.run import Batch, Headers, Run
from mslight.io.runs.stream import XmlCheck, check_xml, is_divisible, open_bytes
from mslight.io.runs.templates import Unusual

SKIP = 1 << 16  # bytes between wanted spectra that are better sought over than read
PLACEHOLDER = 100  # bytes of text that an empty array may hold


class ConvertedRun(Run):
    def __init__(self, path: Path, headers: Headers, check: XmlCheck) -> None:
        super().__init__(path, headers)
        self.encodings = list(headers.encodings)
        self.processing = terms.processing(check.processing)
        has_peaks, arrays = self.scans["points"] > 0, self.scans["arrays"]
        self.refuse(has_peaks & (arrays[:, 0, 0] < 0), "it lacks its m/z or intensity array")
        self.refuse(
            ~has_peaks & (arrays[:, :, 2] > PLACEHOLDER).any(axis=1),
            "it has peaks but declares none",
        )

    def refuse(self, faulty: np.ndarray, cause: str) -> None:
        """Name the first scan in the mask, if there is one."""
        if faulty.any():
            with _naming(self.path, faulty.argmax):
                raise InputError(cause)

    def _decode(self, indices: np.ndarray, arrays: list[Encoded]) -> Batch:
        """A batch that fails is gone through to name the spectrum."""
        points = self.scans["points"][indices].tolist()
        try:
            return Batch(indices, points, *decode_peaks(arrays, points))
        except InputError:
            for n, index in enumerate(indices):
                with _naming(self.path, index.item):
                    decode_peaks([(how, [texts[n]]) for how, texts in arrays], [points[n]])
            raise


class TunedRun(ConvertedRun):
    """Knows where in the file each array is."""

    def __init__(self, path: Path, jobs: int) -> None:
        headers = Headers()
        with _naming(path, headers.__len__):
            check = tuned.read_headers(path, headers, jobs)
        super().__init__(path, headers, check)
        self.divisible = is_divisible(path)

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        indices = np.flatnonzero(wanted & (self.scans["points"] > 0))
        load = np.cumsum(np.maximum(self.scans["points"][indices], points // spectra)) // points
        breaks = np.diff(load) > 0
        breaks |= np.diff(self.scans["arrays"][indices, 0, 1]) > SKIP
        breaks |= np.diff(self.scans["arrays"][indices, :, 0], axis=0).any(axis=1)
        with open_bytes(self.path) as file:
            for part in np.split(indices, 1 + np.flatnonzero(breaks)):
                if len(part):
                    yield self._decode(part, self._texts(file, self.scans["arrays"][part]))

    def _texts(self, file: BinaryIO, places: np.ndarray) -> list[Encoded]:
        """Of spectra that are encoded alike."""
        encodings = [self.encodings[e] for e in places[0, :, 0] if e >= 0]
        _, starts, lengths = places[:, : len(encodings)].T
        starts = starts - file.seek(starts.min())
        ends = starts + lengths
        data = memoryview(file.read(ends.max()))
        return [
            (encoding, [data[start:end] for start, end in zip(*bounds, strict=True)])
            for encoding, *bounds in zip(encodings, starts.tolist(), ends.tolist(), strict=True)
        ]


class GeneralRun(ConvertedRun):
    """Any valid XML, parsed anew for its arrays."""

    def __init__(self, path: Path) -> None:
        from mslight.io.runs.general import spectra  # pyteomics is slow to import

        headers = Headers()
        with _naming(path, headers.__len__):
            check = check_xml(path)
            self._spectra = lambda: spectra(path, check.format)
            for header in self._spectra():
                places = [(encoding, (0, len(text))) for encoding, text in header.arrays]
                headers.add(header._replace(arrays=places))
        super().__init__(path, headers, check)

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        for index, header in enumerate(self._spectra()):
            if wanted[index] and self.scans["points"][index]:
                arrays: list[Encoded] = [(how, [text]) for how, text in header.arrays]
                yield self._decode(np.array([index]), arrays)


def open_converted(path: Path, jobs: int = 1) -> ConvertedRun:
    try:
        return TunedRun(path, jobs)
    except Unusual:
        return GeneralRun(path)


@contextmanager
def _naming(path: Path, index: Callable[[], int | np.integer]) -> Iterator[None]:
    """Give a fault its file, its remedy, and the spectrum that `index` then gives."""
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
    where = f", at spectrum {index() + 1}" if index() else ""
    raise InputError(f"{path}{where}: {cause}. Copy it again, or convert it again with msconvert.")
