"""Finding the sheet's samples in a table, along a row of headers or down a column of ids."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.numbers import MISSING

_SEARCHED = 60  # rows from the top, and columns from either side
_MEASURE = re.compile("abundance|volume|intensity|counts", re.IGNORECASE)
_NUMBER = re.compile(r"[+\-\u2212]?[\d.,\s']*\d[.,]?([eE][+-]?\d+)?")


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


@dataclass
class Location:
    cells: Cells
    in_rows: bool  # one sample per row
    line: int  # the row of headers, or the column of ids
    places: dict[str, list[int]]  # where along that line each sample is
    measure: str
    other_measures: list[str]

    @property
    def positions(self) -> list[int]:
        return [found[0] for found in self.places.values()]

    @property
    def titles(self) -> list[str]:
        """The words above a column of ids."""
        return [c for c in self.cells.grid[: min(self.positions), self.line] if not is_number(c)]


def locate(
    sheets: Sequence[Cells],
    samples: Sequence[str],
    measure: str | None,
    samples_in: str | None,
    id_header: str | None,
) -> Location:
    """The one line that holds every sample exactly once, in the order asked."""
    ids = _Ids(samples)
    found = [
        location
        for cells in sheets
        for location in _candidates(cells, ids, measure)
        if samples_in == ("rows" if location.in_rows else "columns")
        or not (samples_in or _numbers_features(location))
    ]
    if not found:
        raise InputError(
            f"{sheets[0].name}: no row or column holds the sheet's samples ({listing(samples, 3)})"
            + (f" with data.measure={measure}" if measure else "")
            + f". It begins with {listing(filter(None, sheets[0].grid[:2].ravel()), 5)}. "
            "Use the table's own names as sample ids, or set data.samples_in=rows."
        )
    most = max(len(location.places) for location in found)
    found = [location for location in found if len(location.places) == most]
    best = _most_plausible(_in_one_worksheet(found), id_header)
    _check_complete(best, samples)
    best.places = {sample: best.places[sample] for sample in samples}
    return best


class _Ids:
    """Exact spelling wins; another letter case is accepted where it fits one sample alone."""

    def __init__(self, samples: Sequence[str]) -> None:
        self.exact = set(samples)
        self.folded: dict[str, list[str]] = defaultdict(list)
        for sample in samples:
            self.folded[sample.casefold()].append(sample)

    def match(self, header: str, measure: str | None) -> tuple[str, str, int, bool] | None:
        for text, name, rank in headers.readings(header, measure):
            if text in self.exact:
                return text, name, rank, True
            if len(same := self.folded.get(text.casefold(), [])) == 1:
                return same[0], name, rank, False
        return None


def _candidates(cells: Cells, ids: _Ids, measure: str | None) -> Iterator[Location]:
    for in_rows, grid in ((False, cells.grid), (True, cells.grid.T)):
        lines = {*range(len(grid))[:_SEARCHED], *(range(len(grid))[-_SEARCHED:] if in_rows else ())}
        heading, spans = _measure_headings(grid[: 0 if in_rows else 10], grid.shape[1])
        for line in sorted(lines):
            above = grid[:0] if in_rows else grid[:line]
            blocks = _blocks(grid[line], above, spans if line > heading else [], ids, measure)
            names = sorted(blocks, key=lambda key: (key[0], -len(blocks[key])))
            wanted = [k for k in names if not measure or k[1].casefold() == measure.casefold()]
            if wanted:
                others = [key[1] for key in names if key != wanted[0] and key[1]]
                yield Location(cells, in_rows, line, blocks[wanted[0]], wanted[0][1], others)


def _blocks(
    line: np.ndarray, above: np.ndarray, spans: list[str], ids: _Ids, measure: str | None
) -> dict[tuple[int, str], dict[str, list[int]]]:
    """The samples on a line, by (rank, name) of the measure that their columns hold."""
    hits = {}
    for place, text in enumerate(line):
        hit = (text in ids.exact or (text and not is_number(text))) and ids.match(text, measure)
        # MS-DIAL heads each class average with the class's name, which may also be a sample's.
        if hit and not any(headers.SUMMARY.fullmatch(cell) for cell in above[-1:, place]):
            hits[place] = hit
    spelt = {(sample, name) for sample, name, _, exact in hits.values() if exact}
    blocks: dict[tuple[int, str], dict[str, list[int]]] = {}
    for place, (sample, name, rank, exact) in hits.items():
        if exact or (sample, name) not in spelt:
            if not name and spans and spans[place]:
                name, rank = spans[place], 0 if re.search("normali[sz]", spans[place], re.I) else 1
            blocks.setdefault((rank, name), {}).setdefault(sample, []).append(place)
    return blocks


def _measure_headings(top: np.ndarray, width: int) -> tuple[int, list[str]]:
    """Progenesis and SameSpots head each block of samples once, at its first column."""
    for number, row in enumerate(top):
        if sum(bool(_MEASURE.search(cell)) for cell in row) > 1:
            starts = np.maximum.accumulate(np.where(row != "", np.arange(width), 0))
            return number, list(row[starts])
    return 0, []


def _numbers_features(location: Location) -> bool:
    """Whether a column that holds the ids 1, 2, 3 counts the table's peaks."""
    if not location.in_rows or not all(map(is_number, location.places)):
        return False
    top = location.cells.grid[: min(location.positions)][:5].ravel()
    named = any(title.lower() in headers.FEATURE_IDS for title in location.titles)
    return named or any(map(headers.ANNOTATIONS["mz"].fullmatch, top))


def _in_one_worksheet(found: list[Location]) -> list[Location]:
    """A small or wordy worksheet only describes the samples. A second table is a choice."""
    tables = [location for location in found if _plausibility(location)[0]] or found
    largest = max(location.cells.grid.size for location in tables)
    names = {t.cells.worksheet: t.cells.name for t in tables if 10 * t.cells.grid.size > largest}
    if len(names) > 1:
        raise InputError(
            f"{next(iter(names.values()))} is one of several with these samples: {listing(names)}. "
            "Choose with data.worksheet=NAME, or join them into one."
        )
    return [location for location in found if location.cells.worksheet in names]


def _most_plausible(found: list[Location], id_header: str | None) -> Location:
    """Ids such as 1, 2, 3 also turn up as row numbers, injection orders and values."""
    scores = [_plausibility(location) for location in found]
    tied = [each for each, score in zip(found, scores, strict=True) if score == max(scores)]
    if len({location.in_rows for location in tied}) > 1:
        raise InputError(
            f"{tied[0].cells.name}: the sample ids fit both a row and a column. "
            "Set data.samples_in=rows or data.samples_in=columns."
        )
    if tied[0].in_rows:
        alike = (f for f, s in zip(found, scores, strict=True) if s[0::2] == max(scores)[0::2])
        return _id_column([location for location in alike if location.in_rows], id_header)
    return max(tied, key=lambda t: sum(not is_number(c) for c in t.cells.grid[t.line] if c))


def _id_column(columns: list[Location], id_header: str | None) -> Location:
    """Of columns that each hold all the ids, the one whose header says so most clearly."""
    claim = partial(_claim, id_header=id_header)
    best = max(columns, key=claim)
    rivals = [c for c in columns if claim(c) == claim(best) and c.places != best.places]
    if rivals:
        raise InputError(
            f"{best.cells.name}: the sample ids are in columns {best.line + 1} and "
            f"{rivals[0].line + 1}, in different orders. Give the right one the header sample."
        )
    return best


def _claim(column: Location, id_header: str | None) -> int:
    title = next(filter(None, column.titles[::-1]), "")
    if id_header and title.casefold() == id_header.casefold():
        return 4
    if headers.SAMPLE_IDS.fullmatch(title):
        return 3
    return 2 if headers.OTHER_IDS.fullmatch(title) else not headers.BOOKKEEPING.fullmatch(title)


def _plausibility(location: Location) -> tuple[bool, bool, bool, bool]:
    grid, line, first = location.cells.grid, location.line, min(location.positions)
    if location.in_rows:
        values = np.delete(grid[first], line)
        headed = bool(((grid[:first] != "").sum(axis=1) >= min(2, grid.shape[1] - 1)).any())
        named = _claim(location, None) >= 2
    else:
        titles, values = grid[line, :first], grid[line + 1 :, first]
        headed = True
        named = any(
            title.lower() in headers.FEATURE_IDS or headers.ANNOTATIONS["mz"].fullmatch(title)
            for title in titles
        )
    filled = [text for text in values[:200] if text.lower() not in MISSING]
    numeric = 2 * sum(map(is_number, filled)) >= len(filled) and len(values) > 0
    once = all(len(places) == 1 for places in location.places.values())
    outermost = not (grid[:, :line] if location.in_rows else grid[:line]).astype(bool).any()
    return headed and numeric, named, once, outermost and not named


def _check_complete(location: Location, samples: Sequence[str]) -> None:
    grid = location.cells.grid.T if location.in_rows else location.cells.grid
    line, across = ("column", "rows") if location.in_rows else ("row", "columns")
    where = f"{location.cells.name}, {line} {location.line + 1}"
    if lost := [sample for sample in samples if sample not in location.places]:
        spare = np.delete(grid[location.line], location.positions)
        close = get_close_matches(lost[0], list(spare[:5000]), 1)
        raise InputError(
            f"{where}: {len(lost)} of the sheet's samples are not there: {listing(lost)}. "
            + (f"The table has {close[0]!r}. " if close else "")
            + "Correct the ids, or take these rows off the sheet."
        )
    for sample, places in location.places.items():
        if len(places) > 1:
            raise InputError(
                f"{where}: sample {sample!r} is in {across} {listing(np.add(places, 1))}. "
                "Rename or remove all but one."
            )
