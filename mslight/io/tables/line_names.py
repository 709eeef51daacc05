"""Which of the things that a wide table says about its lines are their names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import SEARCHED
from mslight.io.numbers import are_numbers, are_words
from mslight.io.tables.layout import Headers, Measure
from mslight.io.tables.layouts import PLAIN
from mslight.io.tables.lines import NAME_HEADERS, Lines, first_full_row, recognise
from mslight.io.tables.names import Naming, joined

# A column of numbers under such a header is an axis or an id. Under another it may be a sample.
_NUMERIC_NAME = re.compile(
    r"(?i)(.*[ _.])?(id|name|mass(es)?|mw|bins?|ppm|shift|number|variable|index)"
)
_LISTED_NAMES = f"Label|{headers.FEATURE_NAMES}|Compound|Name|Description"
_ION = "Modified Sequence|Modified Peptide|ProForma|Peptide|Sequence+Charge|z"


def name_lines(lines: Lines, measure: Measure | None, asked: str | int | None) -> Naming:
    """The column that the user or the layout gives, else the best that names every line."""
    if asked is not None:
        return _under(lines, [_asked_place(lines, asked)], counts=True)
    if places := lines.titles.parts([*(measure.names if measure else ()), *lines.layout.names]):
        return _under(lines, places)
    if lines.at.in_rows:
        return Naming(lines[lines.header], "the header")
    first = None
    for naming in _candidates(lines):
        if naming.complete:
            return naming
        first = first or naming
    return first or _by_order(lines)


def _asked_place(lines: Lines, asked: str | int) -> int:
    place = lines.titles.named(str(asked))
    if place is None and str(asked).isdigit() and 0 < int(asked) <= len(lines.titles.titles):
        place = int(asked) - 1
    if place is None or place in lines.at.positions:
        raise InputError(
            f"{lines.at.cells.name} has no data.feature_names={asked}. "
            f"Choose from {listing(filter(None, lines.titles.titles), 20)}, or give its number."
        )
    return place


def _under(lines: Lines, places: Sequence[int], counts: bool = False) -> Naming:
    titles = [lines.titles.titles[place] for place in places]
    names = joined([lines[place] for place in places])
    anonymous = counts and headers.ROW_NUMBER.fullmatch(titles[0]) is not None
    source = "+".join(titles) or f"{'row' if lines.at.in_rows else 'column'} {places[0] + 1}"
    return Naming(names, source, anonymous and _count_rows(names))


def _candidates(lines: Lines) -> Iterator[Naming]:
    """Best first: text, then ids that are numbers, then positions, then row numbers."""
    wordy = lines.wordy_places()
    known = lines.titles.every("|".join(headers.FEATURE_IDS))
    placed = lines.annotation_places.values()
    leading = [place for place in wordy if place < min(lines.at.positions)]
    text = [*known, *leading[:1], *lines.titles.every(headers.FEATURE_NAMES), *leading]
    text = [place for place in dict.fromkeys(text) if place in wordy]
    trailing = [place for place in wordy if place not in text]
    numeric = [place for place in known if place not in wordy]
    first = next((p for p in range(min(*lines.at.positions, SEARCHED)) if lines[p].any()), None)
    if first is not None and first not in (*wordy, *placed) and _numbers_name(lines, first):
        numeric.append(first)
    lines.fetch([*text, *numeric])
    by_number = [_under(lines, [place], counts=True) for place in numeric]
    yield from (_under(lines, [place]) for place in text)
    yield from _ions(lines)
    yield from (naming for naming in by_number if not naming.positional)
    if (place := position_names(lines)) is not None:
        yield Naming(place, " and ".join(lines.titles.titles[p] for p in _position(lines).values()))
    others = (_under(lines, [place]) for place in trailing)
    yield from (naming for naming in others if naming.complete)
    if not text:  # repeated names are for the user to settle
        yield from by_number


def _ions(lines: Lines) -> Iterator[Naming]:
    """A peptide with its charge."""
    if len(places := lines.titles.parts([_ION])) == 2:
        yield _under(lines, places)


def _numbers_name(lines: Lines, place: int) -> bool:
    title = lines.titles.titles[place]
    if headers.ROW_NUMBER.fullmatch(title) or lines.titles.first(NAME_HEADERS) == place:
        return True
    values = pd.to_numeric(pd.Series(lines[place]).str.replace(",", "."), errors="coerce")
    axis = len(values) > 8 and (values.diff()[1:] > 0).all() and _evenly_spaced(values.to_numpy())
    return bool(axis or _NUMERIC_NAME.fullmatch(title))


def _evenly_spaced(values: np.ndarray) -> bool:
    """Unlike a sample that the table was sorted by."""
    steps = np.diff(values)
    return bool(np.isclose(steps, np.median(steps), rtol=0.05).mean() > 0.5)


def _count_rows(names: np.ndarray) -> bool:
    """Whole numbers about as many as the lines. R keeps the old ones when rows are filtered."""
    return all(n.isascii() and n.isdigit() and int(n[:18]) <= 10 * len(names) for n in names if n)


def _by_order(lines: Lines) -> Naming:
    names = np.array([f"feature_{number + 1}" for number in range(len(lines))], object)
    return Naming(names, "their order alone", True)


def _position(lines: Lines) -> dict[str, int]:
    return {n: place for n, place in lines.annotation_places.items() if n != "signal_to_noise"}


def position_names(lines: Lines, places: dict[str, int] | None = None) -> np.ndarray | None:
    """Such as mz90.055_time1.12, if the table has m/z and time, or x and y."""
    places = _position(lines) if places is None else places
    parts = [[name + cell.replace(",", ".") for cell in lines[p]] for name, p in places.items()]
    return (
        np.array(["_".join(each) for each in zip(*parts, strict=True)], object) if parts else None
    )


def qualifiers(lines: Lines) -> Iterator[np.ndarray]:
    """What can tell apart lines of one name, best first."""
    if (time := lines.titles.first(lines.layout.time_first)) is not None:
        yield position_names(lines, {"t": time})  # type: ignore[misc]
    for name, place in _position(lines).items():
        known = are_numbers(lines[place])
        yield np.where(known, position_names(lines, {name: place}), "")  # type: ignore[arg-type]
    for header in lines.layout.qualifiers:
        if (found := lines.titles.first(header)) is not None:
            yield lines[found]


def other_namings(lines: Lines) -> Iterator[Naming]:
    """All else that a list of features may go by, such as the names in another export."""
    if lines.at.in_rows:
        yield Naming(lines[first_full_row(lines.at)], "the header")
        return
    position = _position(lines)
    leading = range(min(*lines.at.positions, SEARCHED))
    places = [*lines.titles.every(NAME_HEADERS), *leading]
    lines.fetch(places)
    # An m/z or a place on the gel lets a model check what a row number stands for.
    checked = ("mz" in position or "x" in position) and not lines.layout.renumbers
    for place in dict.fromkeys(places):
        naming = _under(lines, [place])
        if naming.complete or (place == 0 and are_words(naming.names).any()):
            yield replace(naming, positional=not checked and _count_rows(naming.names))
    yield from _ions(lines)
    for part in (position, *({name: place} for name, place in position.items())):
        if (names := position_names(lines, part)) is not None:
            yield Naming(names, "their position")
    yield _by_order(lines)


def from_worksheet(lines: Lines, naming: Naming, worksheets: Sequence[Cells]) -> Naming | None:
    """The names that a workbook's own list of features gives; empty for a line that it lacks.

    The list's other columns then describe the lines, and can show the layout.
    """
    written = [name.casefold() for name in naming.names]
    for cells in worksheets:
        for header, row in enumerate(cells.top(5, SEARCHED)):
            titles = Headers(row)
            if not titles.every(_LISTED_NAMES):
                continue
            block = cells.text(range(header + 1, cells.shape[0]), range(len(row)))
            shared = [len(set(written) & set(map(str.casefold, filter(None, c)))) for c in block.T]
            key, listed = int(np.argmax(shared)), int(block.astype(bool).any(axis=1).sum())
            if 2 * shared[key] <= max(min(listed, len(lines)), 2):
                continue
            rows = {name.casefold(): n for n, name in enumerate(block[:, key]) if name}
            block = np.vstack([block, np.full(len(row), "", object)])
            block = block[[rows.get(name, -1) for name in written]]
            layout = recognise(titles) if recognise(titles).worksheets else PLAIN
            if lines.layout is PLAIN:
                lines.layout = layout
            lines.join({title: block[:, place] for place, title in enumerate(row) if title})
            places = [*titles.parts(layout.names), *titles.every(_LISTED_NAMES)]
            place = next((p for p in places if are_words(block[:, p]).any()), key)
            names = np.where(block[:, place] == "", block[:, key], block[:, place])
            return Naming(names, f"{row[place]} of the worksheet {cells.worksheet}")
    return None
