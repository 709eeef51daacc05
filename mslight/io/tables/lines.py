"""The lines of a table that run across its samples, and what the file says about each.

A line is a row where samples are columns, and a column where they are rows. Most are features.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mslight.errors import InputError
from mslight.io import headers
from mslight.io.cells import Cells, Places
from mslight.io.locate import SEARCHED, Location
from mslight.io.numbers import are_numbers, are_words, is_number
from mslight.io.tables.layout import Headers, Layout
from mslight.io.tables.layouts import LAYOUTS, PLAIN

GLANCE = 200  # lines that show what kind of cells a column has
NAME_HEADERS = "|".join([*headers.FEATURE_IDS, headers.FEATURE_NAMES])
_MOST_HEADER_ROWS = 12


@dataclass
class Lines:
    """`titles` head what describes the lines: the other columns, or the rows above the samples."""

    at: Location
    header: int  # the row of headers
    numbers: np.ndarray  # the lines, as rows or columns of the worksheet
    titles: Headers
    layout: Layout
    skipped: dict[str, np.ndarray] = field(default_factory=dict)  # other rows, by what they are
    _read: dict[int, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, place: int) -> np.ndarray:
        """Each line's cell under a title."""
        self.fetch([place])
        return self._read[place]

    def fetch(self, places: Iterable[int]) -> None:
        """Read several at once, since each reading walks the whole worksheet."""
        if new := sorted(set(places) - self._read.keys()):
            block = self.at.across(self.numbers, new)
            self._read |= dict(zip(new, block.T, strict=True))

    def join(self, described: dict[str, np.ndarray]) -> None:
        """Add descriptions from elsewhere, such as another worksheet."""
        self._read |= dict(enumerate(described.values(), len(self.titles.titles)))
        self.titles = Headers([*self.titles.titles, *described])
        self.__dict__.pop("annotation_places", None)

    @cached_property
    def annotation_places(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for name, pattern in headers.ANNOTATIONS.items():
            for place, title in enumerate(self.titles.titles):
                if pattern.fullmatch(title) and any(map(is_number, self[place])):
                    places.setdefault(name, place)
        return places

    def wordy_places(self) -> list[int]:
        """The columns beside the samples that hold text."""
        places = np.setdiff1d(np.arange(len(self.titles.titles)), self.at.positions)
        places = places[places < self.at.cells.shape[1]]
        words = np.zeros(len(places), int)
        for part, texts in self.at.cells.chunks(self.numbers[:GLANCE], places):
            found = are_words(texts).astype(int) - are_numbers(texts)
            words += found.reshape(len(part), len(places)).sum(axis=0)
        return [int(place) for place in places[words > 0]]

    def count(self, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of these positions among the lines, the samples with a word, and a number."""
        words, numbers = counts = np.zeros((2, len(lines)), int)
        rows, columns = self.block(lines)
        for part, texts in self.at.cells.chunks(rows, columns):
            for total, test in zip(counts, (are_words, are_numbers), strict=True):
                found = test(texts).reshape(len(part), len(columns))
                if self.at.in_rows:
                    total += found.sum(axis=0)
                else:
                    total[part] = found.sum(axis=1)
        return words, numbers

    def block(self, lines: np.ndarray) -> tuple[Places, Places]:
        """The worksheet's rows and columns where these lines meet the samples."""
        if self.at.in_rows:
            return self.at.positions, self.numbers[lines]
        return self.numbers[lines], self.at.positions

    def cells(self, lines: np.ndarray, samples: slice = slice(None)) -> np.ndarray:
        """(line, sample) of str."""
        return self.at.across(self.numbers[lines], self.at.positions[samples])

    def place(self, lines: np.ndarray) -> str:
        """For a message."""
        numbers = (
            self.numbers[lines][:10] + 1 + (0 if self.at.in_rows else self.at.cells.lines_above)
        )
        kind = "columns" if self.at.in_rows else "rows"
        return f"{self.at.cells.name}, {kind} {', '.join(map(str, numbers))}"


def recognise(titles: Headers) -> Layout:
    """The first layout of wide tables whose marks are all among the headers."""
    wide = (layout for layout in LAYOUTS if layout.names or layout.last_description)
    return next((each for each in wide if each.marks and each.fits(titles)), PLAIN)


def marked_row(cells: Cells, rows: int = SEARCHED) -> tuple[int, Layout] | None:
    """The row of headers that shows a maker's layout."""
    for number, row in enumerate(cells.top(rows, 2 * SEARCHED)):
        words = [cell for cell in row if cell and not cell[0].isdigit()]
        if words and (layout := recognise(Headers(words))) is not PLAIN:
            return number, layout
    return None


def find_lines(at: Location, layout: Layout | None = None) -> Lines:
    lines = _columns(at) if at.in_rows else _rows(at)
    lines.layout = layout or lines.layout
    return lines


def first_full_row(at: Location) -> int:
    """With a sample in each row, the first row about as full as theirs."""
    cells = at.cells
    enough = max(min(2, cells.shape[1] - 1), 0.6 * cells.filled[at.positions].max())
    above = np.flatnonzero(cells.filled[: min(at.positions)] >= enough)
    if not len(above):
        raise InputError(f"{cells.name} has no header above its samples. Add feature names.")
    return int(above[0])


def _columns(at: Location) -> Lines:
    cells, header = at.cells, first_full_row(at)
    above = range(min(*at.positions, header + _MOST_HEADER_ROWS))
    titles = cells.text(above, [at.line])[:, 0]
    # Pathways or units may stand above the names.
    full = [row for row in above[header:] if 2 * cells.filled[row] > cells.filled[header]]
    header = next((row for row in full if headers.SAMPLE_IDS.fullmatch(titles[row])), header)
    described = Headers("" if title.lower() in ("x", "y") else title for title in titles)
    layout = recognise(described)
    if layout is PLAIN and (marked := marked_row(cells, len(above))) and marked[1].last_description:
        header, layout = marked
    columns = np.setdiff1d(np.flatnonzero(cells.row(header) != ""), [at.line])
    _check_widths(cells, header, at.positions, columns.max(initial=0))
    lines = Lines(at, header, columns, described, layout)
    if layout.flags:  # Olink flags its assays in a row below the samples
        side = Headers(cells.text(None, [at.line])[:, 0])
        below = [r for flag in layout.flags for r in side.every(flag.header) if r not in above]
        lines.join({side.titles[row]: cells.text([row], columns)[0] for row in below})
    return lines


def _rows(at: Location) -> Lines:
    cells, header = at.cells, _header_row(at)
    titles = cells.row(header)
    first, sample = cells.text(None, [0, at.positions[0]]).T
    footnote = (cells.filled == 1) & (cells.widths <= max(at.positions))
    footnote &= ~np.char.isdigit(first.astype("U1"))  # a cut row, not a remark
    repeated = (first == titles[0]) & (sample == titles[at.positions[0]])
    repeated[repeated] = (cells.text(np.flatnonzero(repeated)) == titles).all(axis=1)
    rows = np.flatnonzero((cells.filled > 0) & ~footnote & ~repeated)
    rows = rows[rows > max(header, at.line)]
    if len(rows) and not first[rows[0]] and not any(map(is_number, cells.row(rows[0]))):
        rows = rows[1:]  # units
    nested = _nested(cells, titles, rows[first[rows] == ""])
    rows = np.setdiff1d(rows, nested)
    # Excel breaks a row with a very long cell into pieces, which end before the samples begin.
    pieces = (cells.widths[rows] <= min(at.positions)) & (rows < rows.max(initial=0))
    skipped = {"rows of nested tables": nested, "rows that end before the samples": rows[pieces]}
    rows = rows[~pieces]
    widest = max(header, at.line, key=lambda row: cells.widths[row])
    _check_widths(cells, widest, rows, max(at.positions))
    _check_one_column_each(at, rows)
    titles[at.positions] = ""
    described = Headers(titles)
    return Lines(at, header, rows, described, recognise(described), skipped, {0: first[rows]})


def _check_one_column_each(at: Location, rows: np.ndarray) -> None:
    """An id that heads several columns of numbers would silently stand for the first."""
    ids = at.cells.row(at.line)
    beside = 1 + np.flatnonzero((ids[:-1] != "") & (ids[1:] == ""))
    beside = beside[are_numbers(at.cells.text(rows[:GLANCE], beside)).any(axis=0)]
    if len(beside) > 1 and np.isin(np.add(at.positions, 1), beside).all():
        raise InputError(
            f"{at.cells.name}: each sample in row {at.line + 1} has several columns of numbers. "
            "Head them in the next row, with the same words under each sample, or keep one."
        )


def _nested(cells: Cells, titles: np.ndarray, indented: np.ndarray) -> np.ndarray:
    """Thermo's software can put a table under each row, indented and with a header of its own."""
    if not titles[0] or not len(indented):
        return indented[:0]
    below = cells.row(indented[0])
    headed = len(set(below) & set(titles) - {""}) > 1 and not any(map(is_number, below))
    return indented if headed else indented[:0]


def _header_row(at: Location) -> int:
    """That of the ids, unless they stand above the headers, as Metabolon writes them."""
    left = range(min(*at.positions, SEARCHED))
    below = range(at.cells.shape[0])[at.line :][:SEARCHED]
    block = at.cells.text(below, left)
    unheaded = block[0] == ""
    if not unheaded.any() or _names_features(Headers(block[0])):
        return at.line
    if unheaded.sum() == 1:  # the corner above row names, one of which may be "Glycan"
        below, block = below[:2], block[:2]
        if are_numbers(at.cells.text(below[1:], at.positions).ravel()).any():
            return at.line
    for number, row in zip(below[1:], block[1:], strict=True):
        found = Headers(row[unheaded])
        if are_numbers(row[unheaded]).any():
            break
        if recognise(found) is not PLAIN or _names_features(found):
            return number
    return at.line


def _names_features(titles: Headers) -> bool:
    mz = any(map(headers.ANNOTATIONS["mz"].fullmatch, titles.titles))
    return mz or titles.first(NAME_HEADERS) is not None


def _check_widths(cells: Cells, header: int, rows: Sequence[int] | np.ndarray, last: int) -> None:
    rows = np.asarray(rows, int)
    for row in rows[(cells.widths[rows] <= last) | (cells.reach[rows] > cells.widths[header])]:
        raise InputError(
            f"{cells.name}, row {row + 1 + cells.lines_above} has {cells.widths[row]} cells and "
            f"the header {cells.widths[header]}. The file may be cut short, or a cell holds the "
            "separator without quotes. Export it again."
        )


def in_minutes(times: np.ndarray, header: str) -> np.ndarray:
    """With no unit in the header, times beyond three hours' worth of minutes are seconds."""
    stated = re.search(r"min|(?<![a-z])s(ec(onds)?)?\b", header.lower())
    seconds = stated[0] != "min" if stated else np.nanmax(times, initial=0) > 180
    return times / 60 if seconds else times
