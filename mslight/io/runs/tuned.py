"""The fast reader, for XML as converters write it. It gives up on anything else.

Nearly all of a run is base64, and its headers come in a few forms. An XML parser checks the first
spectrum of each form; the others are matched against it, and their arrays are stepped over.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

from mslight.errors import InputError
from mslight.io.runs import parallel
from mslight.io.runs.run import Headers
from mslight.io.runs.stream import MAX_MARKUP, MAX_TEXT, XmlCheck, blocks, is_divisible
from mslight.io.runs.templates import Template, Unusual

MAX_FORMS = 200
MAX_TAGS = 2000  # in a form
# What may follow a spectrum: another, or the end of the list.
FOLLOWERS = {"mzML": r"<(?:spectrum\s|/spectrumList>)", "mzXML": r"<(?:scan\s|/msRun>)"}
_OFFSETS = re.compile(
    rb"(?:<offset [^<>]*+>\d++</offset>\s*+)++"
)  # of the index, which is not used


class _Window:
    """The part of a file that is in memory, from `offset` on, and our place `at` in it."""

    def __init__(self, path: Path, start: int = 0) -> None:
        self.blocks = blocks(path, start)
        self.data, self.offset, self.at = next(self.blocks, b""), start, 0

    @property
    def place(self) -> int:
        return self.offset + self.at

    def grow(self) -> bool:
        """Drop what is behind, and at least double what is ahead. False at the end of the file."""
        parts: list[bytes | memoryview] = [memoryview(self.data)[self.at :]]
        while sum(map(len, parts)) <= 2 * len(parts[0]) and (block := next(self.blocks, b"")):
            parts.append(block)
        self.data, self.offset, self.at = b"".join(parts), self.offset + self.at, 0
        return len(parts) > 1


@dataclass
class _Part:
    """The spectra in a stretch of a file."""

    headers: Headers
    outlines: list[bytes] = field(default_factory=list)  # that an XML parser has yet to check
    end: int = 0
    fault: Exception | None = None  # raised once it is known how many spectra came before


def read_headers(path: Path, headers: Headers, jobs: int) -> XmlCheck:
    """Add every spectrum to `headers`, with the (start, length) of its arrays in the file."""
    window, check = _Window(path), XmlCheck()
    follower = _read_head(window, check)
    if jobs > 1 and parallel.may_fork() and is_divisible(path):
        window = _Window(path, _read_in_parts(path, window.place, follower, check, headers, jobs))
    else:
        for outline in _read_spectra(window, check, headers):
            _feed(check, outline, 1)
    for block in chain([window.data[window.at :]], window.blocks):
        _feed(check, _OFFSETS.sub(b"", block), 0)
    check.close()
    return check


def _read_in_parts(
    path: Path, start: int, follower: re.Pattern[bytes], check: XmlCheck, whole: Headers, jobs: int
) -> int:
    """Returns where the spectra end."""

    def read(bounds: tuple[int, int]) -> _Part:
        part, window = _Part(Headers()), _Window(path, bounds[0])
        try:
            part.outlines += _read_spectra(window, check, part.headers, bounds[1])
        except (InputError, Unusual) as fault:
            part.fault = fault
        part.end = window.place
        return part

    size, cuts = path.stat().st_size, {start}
    for job in range(1, jobs):
        window = _Window(path, start + (size - start) * job // jobs)
        if found := follower.search(window.data) or window.grow() and follower.search(window.data):
            cuts.add(window.offset + found.start())
    stretches = list(pairwise([*sorted(cuts), size]))
    parts = list(parallel.share(read, stretches, jobs))
    for (first, _), part in zip(stretches, parts, strict=True):
        if first != start:  # The cut was not between two spectra of the list.
            raise Unusual
        for outline in part.outlines:
            _feed(check, outline, 1)
        whole.extend(part.headers)
        if part.fault:
            raise part.fault
        start = part.end
    return start


def _read_spectra(
    window: _Window, check: XmlCheck, headers: Headers, stop: float = float("inf")
) -> Iterator[bytes]:
    """Read on to `stop` or the end of the list. Yields the outlines that `check` must be fed."""
    follower = re.compile(FOLLOWERS[check.format].encode())
    forms: list[Template] = []
    while window.offset + window.at < stop and not window.data.startswith(b"</", window.at):
        for template in forms:
            if found := template.read(window.data, window.at, window.offset):
                header, window.at = found
                if template.depth:  # In mzXML, a scan may stay open around the next ones.
                    yield template.outline
                if template is not forms[0]:
                    forms.remove(template)
                    forms.insert(0, template)
                headers.add(header)
                break
        else:
            if end := follower.search(window.data, window.at + 1):
                forms.insert(0, _learn(window.data[window.at : end.start()], check, len(forms)))
                if not forms[0].depth:
                    yield forms[0].outline
            elif len(window.data) - window.at > MAX_TEXT:
                raise InputError(f"it is over the limit of {MAX_TEXT >> 20} MB for one spectrum")
            elif not window.grow():
                raise InputError("it is cut short")


def _read_head(window: _Window, check: XmlCheck) -> re.Pattern[bytes]:
    """Check the text before the first spectrum, and return the pattern that parts spectra."""
    sniff = XmlCheck()
    sniff.feed(window.data[:4096])
    if not sniff.format:
        raise Unusual
    follower = re.compile(FOLLOWERS[sniff.format].encode())
    while not (first := follower.search(window.data)):
        if len(window.data) > MAX_MARKUP or not window.grow():
            raise Unusual
    window.at = first.start()
    _feed(check, window.data[: window.at], 0)
    if check.open[-1:] not in (["spectrumList"], ["msRun"]):
        raise Unusual
    return follower


def _learn(text: bytes, check: XmlCheck, known: int) -> Template:
    if known >= MAX_FORMS or text.count(b"<") > MAX_TAGS:
        raise Unusual
    return Template(text.decode("latin-1"), check.format, check.groups, FOLLOWERS[check.format])


def _feed(check: XmlCheck, text: bytes, spectra: int) -> None:
    before = check.spectra
    check.feed(text)
    if check.spectra - before != spectra:
        raise Unusual
