"""A spectrum's markup as a pattern, which then reads every spectrum written the same way."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

from mslight.io.runs import terms
from mslight.io.runs.arrays import Encoding
from mslight.io.runs.terms import Header, Kind, Ranges, Term

Groups = Mapping[str, Sequence[Mapping[str, str]]]  # the cvParams of each parameter group

_TAG = re.compile(r'<(/?\w+)((?:\s+[\w:]+="[^"<]*")*+)(\s*/?>)[^<]*')
_ATTRIBUTE = re.compile(r'(\s+([\w:]+)=")([^"]*)"')
_ARRAYS = ("binary", "peaks")
_CV_FIXED = {"accession", "name", "cvRef", "unitAccession", "unitName", "unitCvRef"}
_MZXML_READ = {"msLevel", "polarity", "centroided", "compensationVoltage", "windowWideness"}
_MZXML_READ |= {"precision", "compressionType", "contentType", "pairOrder", "byteOrder", "scanType"}
_LIMITS = {terms.SCAN_LOW: "low", terms.SCAN_HIGH: "high", "startMz": "low", "endMz": "high"}
_LIMITS |= {"lowMz": "lowest peak", "highMz": "highest peak"}


class Unusual(Exception):
    """The file needs the general reader."""


@dataclass
class Tag:
    name: str  # "/name" for a closing tag
    attributes: dict[str, str]
    array: int | None = None  # which of the spectrum's arrays follows the tag


class Template:
    """Learnt from one spectrum, given as the text from its start to the `follower` pattern."""

    def __init__(self, text: str, format: str, groups: Groups, follower: str) -> None:
        self.format, self.groups = format, groups
        self.tags: list[Tag] = []
        # The captured values in order, each as a tag's index and an attribute ("" for its text).
        self.slots: list[tuple[int, str]] = []
        self.outline = b""  # the tags alone
        self.depth = 0  # how many elements it leaves open
        parts, end = [""], 0
        while found := _TAG.match(text, end):
            name, attributes, closing = found.groups()
            tag = Tag(name, {key: value for _, key, value in _ATTRIBUTE.findall(attributes)})
            self.tags.append(tag)
            parts[-1] += f"<{name}{''.join(self._attribute_patterns(attributes, tag))}{closing}"
            self.outline += f"<{name}{attributes}{closing}".encode("latin-1")
            self.depth += -1 if name.startswith("/") else "/" not in closing
            if name in _ARRAYS:
                tag.array = len(parts) - 1
                parts.append("")
            elif name == "precursorMz":
                self.slots.append((len(self.tags) - 1, ""))
                parts[-1] += "([^<]*+)"
            else:
                parts[-1] += "[^<]*+"
            end = found.end()
        if end < len(text):  # a comment, single quotes, a namespace prefix...
            raise Unusual
        parts[-1] += f"(?={follower})"
        self._first, *self._rest = (re.compile(part.encode("latin-1")).match for part in parts)
        self._plan()

    def _attribute_patterns(self, attributes: str, tag: Tag) -> Iterator[str]:
        for lead, key, value in _ATTRIBUTE.findall(attributes):
            if _is_read(tag, key):
                self.slots.append((len(self.tags) - 1, key))
                yield f'{lead}([^"]*+)"'
            elif key == "ref" or (tag.name == "cvParam" and key in _CV_FIXED):
                yield f'{lead}{re.escape(value)}"'
            else:
                yield f'{lead}[^"]*+"'

    def _plan(self) -> None:
        """Time, length, id and range can change with each spectrum; other slots give its kind."""
        roles = [_role(self.tags[tag], key) for tag, key in self.slots]
        if "points" not in roles:
            raise Unusual
        self._points = roles.index("points")
        self._time = roles.index("time") if "time" in roles else None
        self._id = roles.index("id") if "id" in roles else None
        self._is_setting = [not role for role in roles]
        ends = ("low", "high") if "low" in roles else ("lowest peak", "highest peak")
        self._is_low, self._is_high = ([role == end for role in roles] for end in ends)
        self._meaning = lru_cache(maxsize=4096)(self._interpret)
        timed = self.tags[self.slots[self._time][0]].attributes if self._time is not None else {}
        self._unit = terms.term(timed)[1]
        self._seconds = terms.SECONDS.get(self._unit) if self.format == "mzML" else None

    def read(self, data: bytes, at: int, offset: int) -> tuple[Header, int] | None:
        """The spectrum at `at` and its end, if it fits. `offset` is where `data` is in the file."""
        if not (found := self._first(data, at)):
            return None
        values, places = found.groups(), []
        for match in self._rest:
            start = found.end()
            end = data.find(b"<", start)
            if end < 0 or not (found := match(data, end)):
                return None
            values += found.groups()
            places.append((offset + start, end - start))
        name = b"" if self._id is None else values[self._id]
        function = terms.waters_function(name.decode("latin-1")) if b"function" in name else 0
        kind, arrays = self._meaning(tuple(compress(values, self._is_setting)), function)
        time = (
            math.nan
            if self._time is None or not kind.level
            else self._read_time(values[self._time])
        )
        count = values[self._points]
        # Seven digits are within the limit. Anything else is checked the slow way.
        plain = len(count) < 8 and count.isdigit()
        points = int(count) if plain else terms.point_count(count.decode("latin-1"))
        ranges: Ranges = ()
        if kind.level == 1:
            lows, highs = compress(values, self._is_low), compress(values, self._is_high)
            ranges = _ranges(tuple(lows), tuple(highs))
        return Header(kind, time, points, ranges, [(e, places[i]) for e, i in arrays]), found.end()

    def _read_time(self, text: bytes) -> float:
        if self._seconds and len(text) < 30 and text.replace(b".", b"", 1).isdigit():
            return float(text) * self._seconds
        if self.format == "mzML":
            return terms.mzml_time((text.decode("latin-1"), self._unit))
        return terms.mzxml_time(text.decode("latin-1"))

    def _interpret(
        self, settings: Sequence[bytes], function: int
    ) -> tuple[Kind, Sequence[tuple[Encoding, int]]]:
        for (tag, key), value in zip(compress(self.slots, self._is_setting), settings, strict=True):
            self.tags[tag].attributes[key] = value.decode("latin-1")
        if self.format == "mzML":
            return _mzml(self.tags, self.groups, function)
        precursors = [
            (t.attributes, t.attributes[""]) for t in self.tags if t.name == "precursorMz"
        ]
        peaks = [(t.attributes, t.array) for t in self.tags if t.name == "peaks"]
        return terms.mzxml_meaning(self.tags[0].attributes, precursors, peaks)


@lru_cache(maxsize=256)
def _ranges(lows: Sequence[bytes], highs: Sequence[bytes]) -> Ranges:
    return terms.scan_ranges(*([text.decode("latin-1") for text in ends] for ends in (lows, highs)))


def _role(tag: Tag, key: str) -> str:
    if limit := _LIMITS.get(tag.attributes.get("accession", "") if key == "value" else key):
        return limit
    if key in ("defaultArrayLength", "peaksCount"):
        return "points"
    if key == "retentionTime" or (key == "value" and tag.attributes.get("accession") == terms.TIME):
        return "time"
    return "id" if (tag.name, key) == ("spectrum", "id") else ""


def _is_read(tag: Tag, key: str) -> bool:
    if tag.name == "cvParam" and key == "value":
        return tag.attributes.get("accession") in (terms.TIME, *_LIMITS, *terms.VALUED)
    return tag.name != "userParam" and (key in _MZXML_READ or bool(_role(tag, key)))


def _mzml(
    tags: Sequence[Tag], groups: Groups, function: int
) -> tuple[Kind, Sequence[tuple[Encoding, int]]]:
    head: dict[str, Term] = {}
    current, arrays, precursors = head, [], 0
    for tag in tags:
        precursors += tag.name == "precursor"
        if tag.name in ("productList", "binaryDataArray"):  # Products have windows of their own.
            current = {}
        elif tag.name == "binary":
            arrays.append((current, tag.array))
        elif tag.name == "cvParam":
            current.setdefault(tag.attributes.get("accession", ""), terms.term(tag.attributes))
        elif tag.name == "referenceableParamGroupRef":
            group = groups.get(tag.attributes.get("ref", ""))
            if group is None or any(param.get("accession") == terms.TIME for param in group):
                raise Unusual
            for param in group:
                current.setdefault(param.get("accession", ""), terms.term(param))
    return terms.mzml_meaning(head, precursors, function, arrays)
