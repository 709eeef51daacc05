"""Where each pixel's arrays lie, from one streaming pass over an imzML file's XML.

pyimzML builds a tree for every spectrum, which takes most of the time of reading a slide, and it
drops the encoded lengths that compressed arrays need. So it gets the header, and expat the rest.
"""

import codecs
from array import array
from pathlib import Path
from xml.parsers import expat

import numpy as np

from mslight.errors import InputError

MAX_DEPTH = 50
MAX_HEADER_BYTES = 8 * 2**20  # also the most that one spectrum's XML may take
MAX_PIXELS = 20_000_000

_POSITION = {"IMS:1000050": 0, "IMS:1000051": 1, "IMS:1000052": 2}  # x, y, z
_PLACE = {"IMS:1000102": 0, "IMS:1000103": 1, "IMS:1000104": 2}  # offset, length, bytes
_POLARITY = {"MS:1000129": "negative", "MS:1000130": "positive"}
ABSENT = -(2**62)


class Index:
    """Positions, array places and polarities of all spectra, and the XML up to the first's end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.polarities: set[str] = set()
        self._positions = array("q")
        self._places: dict[str, array[int]] = {}
        self._position = [ABSENT, ABSENT, 1]
        self._place = [ABSENT] * 3
        self._group = ""
        self._open: list[str] = []
        self._closing = ""
        self._first_end = self._last_end = 0
        # Only ASCII values are used, and vendors put Latin-1 into files declared as UTF-8.
        self._parser = expat.ParserCreate("ISO-8859-1")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entities
        self.header = self._scan()

    @property
    def positions(self) -> np.ndarray:
        """(pixel, 3): x, y, z."""
        return np.array(self._positions).reshape(-1, 3)

    def places(self, group: str) -> np.ndarray:
        """(pixel, 3): offset, length and encoded bytes of the arrays of one parameter group."""
        return np.array(self._places.get(group, ()), np.int64).reshape(-1, 3)

    def _scan(self) -> str:
        with open(self.path, "rb") as file:
            start = 3 if file.read(3) == codecs.BOM_UTF8 else 0
            file.seek(start)
            try:
                while chunk := file.read(2**20):
                    self._parser.Parse(chunk, False)
                    if file.tell() - self._last_end > MAX_HEADER_BYTES:
                        raise self._error("has over 8 MB of XML without a spectrum, the limit")
                self._parser.Parse(b"", True)
            except expat.ExpatError as error:
                raise self._error(f"is cut short or is not XML ({error})") from None
            if not self._positions:
                raise self._error("holds no spectra")
            file.seek(start)
            return file.read(self._first_end).decode("latin-1") + self._closing

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            raise self._error(f"is nested over {MAX_DEPTH} levels deep, the limit")
        if tag == "cvParam":
            accession = attributes.get("accession")
            if accession in _PLACE:
                self._place[_PLACE[accession]] = self._integer(attributes)
            elif accession in _POSITION:
                self._position[_POSITION[accession]] = self._integer(attributes)
            elif accession in _POLARITY:
                self.polarities.add(_POLARITY[accession])
        elif tag == "referenceableParamGroupRef":
            self._group = attributes.get("ref", "")

    def _end(self, tag: str) -> None:
        if tag == "binaryDataArray":
            self._places.setdefault(self._group, array("q")).extend(self._place)
            self._place, self._group = [ABSENT] * 3, ""
        elif tag == "spectrum":
            self._end_spectrum()
        self._open.pop()

    def _end_spectrum(self) -> None:
        if ABSENT in self._position:
            raise self._error(f"has no pixel position near line {self._parser.CurrentLineNumber}")
        if len(self._positions) >= 3 * MAX_PIXELS:
            raise self._error(f"has over {MAX_PIXELS:,} pixels, the limit")
        self._positions.extend(self._position)
        self._position = [ABSENT, ABSENT, 1]
        self._last_end = self._parser.CurrentByteIndex
        if not self._first_end:
            self._first_end = self._last_end
            self._closing = "".join(f"</{tag}>" for tag in reversed(self._open))

    def _integer(self, attributes: dict[str, str]) -> int:
        text = attributes.get("value", "")
        try:
            value = float(text)  # R writes 100000 as 1e+05
        except ValueError:
            value = np.nan
        if not (value.is_integer() and abs(value) < 2**53):
            line, name = self._parser.CurrentLineNumber, attributes.get("name", "value")
            raise self._error(f"has {text[:30]!r} as {name} on line {line}, not a whole number")
        return int(value)

    def _refuse_entities(self, *_: object) -> None:
        raise self._error("declares XML entities, which imzML never needs")

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.path} {cause}. Copy it again, or export it again as imzML.")
