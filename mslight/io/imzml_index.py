"""Where each pixel's arrays lie, from one streaming pass over an imzML file's XML.

expat parses the header and a few spectra. A spectrum whose text differs only in its numbers from
the last one parsed is read by a pattern, many times faster than a tree could be built for it.
"""

import codecs
import re
from array import array
from pathlib import Path
from typing import BinaryIO
from xml.parsers import expat

import numpy as np

from mslight.errors import InputError
from mslight.io.imzml_terms import Encoding, Terms, encoding

MAX_DEPTH = 50
MAX_HEADER_BYTES = 8 * 2**20  # also the most that one spectrum's XML may take
MAX_PIXELS = 20_000_000
MAX_PATTERNS, MAX_PATTERN_BYTES = 20, 20_000  # compiling one costs as much as fifty spectra
ABSENT = -(2**62)

_POSITION = ("IMS:1000050", "IMS:1000051", "IMS:1000052")  # x, y, z
_PLACE = ("IMS:1000102", "IMS:1000103", "IMS:1000104")  # offset, length, bytes
_NUMBERS = frozenset(_POSITION + _PLACE)
_POLARITY = {"MS:1000129": "negative", "MS:1000130": "positive"}
_END = b"</spectrum>"

_NAMESPACE = "http://psi.hupo.org/ms/mzml"

Key = tuple[Encoding | None, str]  # of a number: its array's encoding, if any, and its accession


class Index:
    """Positions, array places and polarities of all spectra, and `terms` up to the first's end."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self.polarities: set[str] = set()
        self.terms: Terms = {}
        self._groups: dict[str, Terms] = {}
        self._local: Terms = {}  # of the parameter group or array that is open
        # By their keys, the numbers of spectra, each after its index.
        self._tables: dict[tuple[Key, ...], array[int]] = {}
        self._table = array("q")  # that of the last spectrum parsed
        self._keys: list[Key] = []
        self._numbers: list[int] = []
        self._parsed: list[int] = []
        self._open: list[str] = []
        self._patterns = self._array_start = 0
        # Only ASCII values are used, and vendors put Latin-1 into files declared as UTF-8.
        self._parser = expat.ParserCreate("ISO-8859-1")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entities
        with open(path, "rb") as file:
            file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
            try:
                self._scan(file)
            except expat.ExpatError as error:
                cause = f"{expat.ErrorString(error.code)} after {self.count:,} spectra"
                raise self._error(f"is cut short or is not XML ({cause})") from None
        if not self.count:
            raise self._error("holds no spectra")

    @property
    def positions(self) -> np.ndarray:
        """(pixel, 3): x, y, z."""
        positions = self._columns(None, _POSITION)
        positions[positions[:, 2] == ABSENT, 2] = 1
        return positions

    @property
    def encodings(self) -> set[Encoding]:
        return {owner for layout in self._tables for owner, _ in layout if owner}

    def places(self, encoded: Encoding) -> np.ndarray:
        """(pixel, 3): offset, length and encoded bytes of the arrays that are encoded so."""
        return self._columns(encoded, _PLACE)

    def _columns(self, encoded: Encoding | None, accessions: tuple[str, ...]) -> np.ndarray:
        found = np.full((self.count, len(accessions)), ABSENT, np.int64)
        for layout, table in self._tables.items():
            rows = np.frombuffer(table, np.int64).reshape(-1, len(layout) + 1)
            for column, (owner, accession) in enumerate(layout, 1):
                if owner == encoded and accession in accessions:
                    found[rows[:, 0], accessions.index(accession)] = rows[:, column]
        return found

    def _scan(self, file: BinaryIO) -> None:
        rest, pattern, unused = b"", None, 0
        while chunk := file.read(2**20):
            *pieces, rest = (rest + chunk).split(_END)
            before = self.count
            for piece in pieces:
                if pattern and (match := pattern.fullmatch(piece)):
                    self._table.extend([self.count, *map(int, match.groups())])
                    self.count += 1
                else:
                    pattern = self._parse(piece)
            if len(rest) > 2**20:  # no spectrum of the usual kind; expat may still find some
                self._parser.Parse(rest, False)
                rest, pattern = b"", None
            unused = (unused + len(chunk)) * (self.count == before)
            if unused >= MAX_HEADER_BYTES:
                raise self._error("has over 8 MB of XML without a spectrum, the limit")
            if self.count > MAX_PIXELS:
                raise self._error(f"has over {MAX_PIXELS:,} pixels, the limit")
        self._parser.Parse(rest, True)

    def _parse(self, piece: bytes) -> re.Pattern[bytes] | None:
        """Give expat the text up to a spectrum's end. Returns a pattern for spectra like it."""
        before, stack = self.count, self._open.copy()
        self._parser.Parse(piece + _END, False)
        alone = self.count == before + 1 and self._open == stack and b"<!" not in piece
        if not alone or len(piece) > MAX_PATTERN_BYTES or self._patterns >= MAX_PATTERNS:
            return None
        self._patterns += 1
        pattern = _pattern(piece)
        match = pattern.fullmatch(piece)
        return pattern if match and list(map(int, match.groups())) == self._parsed else None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(tag)
        if len(self._open) > MAX_DEPTH:
            raise self._error(f"is nested over {MAX_DEPTH} levels deep, the limit")
        if len(self._open) == 1 and attributes.get("xmlns") != _NAMESPACE:
            raise self._error("has no valid imzML header")
        if tag == "cvParam":
            accession = attributes.get("accession", "")
            self._local[accession] = attributes
            if not self.count:
                self.terms.setdefault(accession, attributes)
            if accession in _NUMBERS:
                self._keys.append((None, accession))
                self._numbers.append(self._integer(attributes))
            elif accession in _POLARITY:
                self.polarities.add(_POLARITY[accession])
        elif tag == "referenceableParamGroupRef":
            self._local |= self._groups.get(attributes.get("ref", ""), {})
        elif tag == "referenceableParamGroup":
            self._local = self._groups[attributes.get("id", "")] = {}
        elif tag == "binaryDataArray":
            self._local, self._array_start = {}, len(self._keys)

    def _end(self, tag: str) -> None:
        if tag == "binaryDataArray":
            own, encoded = self._keys[self._array_start :], encoding(self._local)
            self._keys[self._array_start :] = [(encoded, accession) for _, accession in own]
        elif tag == "referenceableParamGroup":
            self._local = {}
        elif tag == "spectrum":
            self._end_spectrum()
        self._open.pop()

    def _end_spectrum(self) -> None:
        if any((None, accession) not in self._keys for accession in _POSITION[:2]):
            raise self._error(f"has no pixel position in spectrum {self.count + 1}")
        self._table = self._tables.setdefault(tuple(self._keys), array("q"))
        self._table.extend([self.count, *self._numbers])
        self._keys, self._numbers, self._parsed = [], [], self._numbers
        self.count += 1

    def _integer(self, attributes: dict[str, str]) -> int:
        text = attributes.get("value", "")
        try:
            value = float(text)  # R writes 100000 as 1e+05
        except ValueError:
            value = np.nan
        if not (value.is_integer() and abs(value) < 2**53):
            place = f"{attributes.get('name', 'value')} of spectrum {self.count + 1}"
            raise self._error(f"has {text[:30]!r} as {place}, not a whole number")
        return int(value)

    def _refuse_entities(self, *_: object) -> None:
        raise self._error("declares XML entities, which imzML never needs")

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.path} {cause}. Copy it again, or export it again as imzML.")


def _pattern(spectrum: bytes) -> re.Pattern[bytes]:
    """The same text with any values, but for accessions and groups. Captures the wanted numbers."""
    parts = []
    for tag in re.split(rb"(?=<)", spectrum):
        wanted = any(accession.encode() in tag for accession in _NUMBERS)
        *texts, last = tag.split(b'"')
        for name, value in zip(texts[::2], texts[1::2], strict=False):
            if wanted and name.strip() == b"value=":
                value = rb"(-?\d{1,15}+)"
            elif re.search(rb"\d", value) and not re.search(rb"(ccession|ref)\s*=\s*$", name):
                value = rb'[^"]*+'
            else:
                value = re.escape(value)
            parts += [re.escape(name), b'"', value, b'"']
        parts.append(re.escape(last))
    return re.compile(b"".join(parts))
