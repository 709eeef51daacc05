"""The fast reader, for XML as converters write it. It gives up on anything else.

Nearly all of a run is base64, and its headers come in a few forms. An XML parser checks the first
spectrum of each form; the others are matched against it, and their arrays are stepped over.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from mslight.errors import InputError
from mslight.io.runs.stream import MAX_MARKUP, MAX_TEXT, XmlCheck, blocks
from mslight.io.runs.templates import Template, Unusual
from mslight.io.runs.terms import Spectrum

MAX_FORMS = 200
MAX_TAGS = 2000  # in a form
# What may follow a spectrum: another, or the end of the list.
FOLLOWERS = {"mzML": r"<(?:spectrum\s|/spectrumList>)", "mzXML": r"<(?:scan\s|/msRun>)"}


class _Window:
    """The part of a file that is in memory, from `offset` on, and our place `at` in it."""

    def __init__(self, path: Path) -> None:
        self.blocks = blocks(path)
        self.data, self.offset, self.at = next(self.blocks, b""), 0, 0

    def grow(self) -> bool:
        """Drop what is behind, and at least double what is ahead. False at the end of the file."""
        parts = [self.data[self.at :]]
        while sum(map(len, parts)) <= 2 * len(parts[0]) and (block := next(self.blocks, b"")):
            parts.append(block)
        self.data, self.offset, self.at = b"".join(parts), self.offset + self.at, 0
        return len(parts) > 1


def spectra(path: Path) -> Iterator[Spectrum]:
    """Every spectrum's header. Its arrays come with their (start, length) in the file."""
    window, check = _Window(path), XmlCheck()
    follower = _read_head(window, check)
    forms: list[Template] = []
    while not window.data.startswith(b"</", window.at):
        for template in forms:
            if found := template.read(window.data, window.at, window.offset):
                spectrum, window.at = found
                if template.depth:  # In mzXML, a scan may stay open around the next ones.
                    _feed(check, template.outline, 1)
                if template is not forms[0]:
                    forms.remove(template)
                    forms.insert(0, template)
                yield spectrum
                break
        else:
            if end := follower.search(window.data, window.at + 1):
                forms.insert(0, _learn(window.data[window.at : end.start()], check, len(forms)))
            elif len(window.data) - window.at > MAX_TEXT:
                raise InputError(f"it is over the limit of {MAX_TEXT >> 20} MB for one spectrum")
            elif not window.grow():
                raise InputError("it is cut short")
    _feed(check, window.data[window.at :], 0)
    for block in window.blocks:
        _feed(check, block, 0)
    check.close()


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
    template = Template(text.decode("latin-1"), check.format, check.groups, FOLLOWERS[check.format])
    if not template.depth:
        _feed(check, template.outline, 1)
    return template


def _feed(check: XmlCheck, text: bytes, spectra: int) -> None:
    before = check.spectra
    check.feed(text)
    if check.spectra - before != spectra:
        raise Unusual
