"""Finding the sheet's samples in a table, along a row of headers or down a column of ids."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells, Places
from mslight.io.numbers import are_numbers, are_words, is_number, matches
from mslight.io.tables.layout import fold

SEARCHED = 60  # rows from the top, and columns from either side
_MEASURE = ".*(abundance|volume|intensity|counts).*"
_NO_HEADER = r"x(\.\d+)?|unnamed: \d+"  # as R and pandas save an empty one
LONG_HINT = (
    "If it has a row for each sample and feature, name its columns with "
    "data.long=[SAMPLE,FEATURE,VALUE]."
)


@dataclass(frozen=True)
class Hit:
    """A header that stands for a sample."""

    sample: str
    measure: str
    rank: int  # of the measure; the lowest is the best
    exact: bool


class Ids:
    """Exact spelling wins. Another letter case, extension or R's punctuation is accepted where it
    fits one sample alone."""

    def __init__(self, samples: Sequence[str], measure: str | None = None) -> None:
        self.exact, self.measure = set(samples), measure
        self.loose: dict[str, list[str]] = defaultdict(list)
        for sample in samples:
            stem = headers.stem(sample)
            as_in_r = stem if is_number(stem) else re.sub(r"[^\w.]", ".", stem)
            for spelling in {sample.casefold(), stem.casefold(), as_in_r.casefold()}:
                self.loose[spelling].append(sample)

    def match(self, header: str) -> Hit | None:
        for text, name, rank in headers.readings(header, self.measure):
            if text in self.exact:
                return Hit(text, name, rank, True)
            if len(same := self.loose.get(text.casefold(), [])) == 1:
                return Hit(same[0], name, rank, False)
        return None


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

    @cached_property
    def titles(self) -> list[str]:
        """The words above a column of ids."""
        above = self.cells.text(range(min(self.positions))[:SEARCHED], [self.line])
        return [cell for cell in above.ravel() if not is_number(cell)]

    def across(self, lines: Places, places: Places) -> np.ndarray:
        """(line, place) of str, where lines run like that of the ids."""
        return self.cells.text(places, lines).T if self.in_rows else self.cells.text(lines, places)


def find(
    sheets: Sequence[Cells], samples: Sequence[str], measure: str | None, samples_in: str | None
) -> list[Location]:
    """Every line that holds any of the samples."""
    ids = Ids(samples, measure)
    return [
        location
        for cells in sheets
        for location in _candidates(cells, ids, samples_in)
        if samples_in or not _numbers_features(location)
    ]


def locate(
    sheets: Sequence[Cells],
    samples: Sequence[str],
    measure: str | None,
    samples_in: str | None,
    id_header: str | None,
) -> Location:
    """The one line that holds every sample exactly once, in the order asked."""
    found = find(sheets, samples, measure, samples_in)
    if not found:
        raise _nowhere(sheets, samples, measure, samples_in)
    most = max(len(location.places) for location in found)
    found = [location for location in found if len(location.places) == most]
    best = _most_plausible(_in_one_worksheet(found), id_header)
    _check_complete(best, samples)
    best.places = {sample: best.places[sample] for sample in samples}
    return best


def _nowhere(
    sheets: Sequence[Cells], samples: Sequence[str], measure: str | None, samples_in: str | None
) -> InputError:
    if measure and (found := find(sheets, samples, None, samples_in)):
        known = [name for name in (found[0].measure, *found[0].other_measures) if name]
        remedy = f"Choose from {listing(known)}" if known else "It has one block: leave the key out"
        return InputError(f"{found[0].cells.name} has no data.measure={measure}. {remedy}.")
    top = [cell for cell in sheets[0].top(2, 2000).ravel() if cell]
    if not is_number(samples[0]) and (around := _around(sheets, samples)):
        remedy = (
            f"The ids stand in longer headers, with {listing(map(repr, around), 20)}. "
            f"Choose one, as in \"data.measure='{around[0]}'\"."
        )
    else:
        other_way = " Or leave out data.samples_in." if samples_in else ""
        remedy = f"Use the table's own names as sample ids.{other_way}"
    return AbsentSamples(
        f"{sheets[0].name}: no row or column holds the sheet's samples ({listing(samples, 3)}). "
        f"It begins with {listing(top, 5)}. {remedy}",
        samples,
    )


def _around(sheets: Sequence[Cells], samples: Sequence[str]) -> list[str]:
    """The texts that stand around each of the first ids in some header."""
    cells = {c: 0 for sheet in sheets for c in sheet.top(SEARCHED, 5000).flat if not is_number(c)}
    rests = [[rest for c in cells if (rest := headers.without(c, s))] for s in samples[:3]]
    return [rest for rest in dict.fromkeys(rests[0]) if all(rest in each for each in rests)]


def _candidates(cells: Cells, ids: Ids, samples_in: str | None) -> Iterator[Location]:
    rows, columns = map(range, cells.shape)
    heading, spans = measure_headings(cells)
    lines: list[tuple[bool, int, dict[int, Hit]]] = []
    if samples_in != "rows":
        top = rows[: cells.header_rows or SEARCHED]
        for row, hits in _hits(cells, top, columns, ids, in_rows=False).items():
            # MS-DIAL heads each class average with the class's name, which may also be a sample's.
            above = cells.text([row - 1], list(hits))[0] if row else [""] * len(hits)
            summary = [headers.SUMMARY.fullmatch(c) or headers.SPREAD.fullmatch(c) for c in above]
            kept = {p: hit for (p, hit), s in zip(hits.items(), summary, strict=True) if not s}
            lines.append((False, row, kept))
    if samples_in != "columns":
        sides = sorted({*columns[:SEARCHED], *columns[-SEARCHED:]})
        lines += [(True, c, h) for c, h in _hits(cells, rows, sides, ids, in_rows=True).items()]
    for in_rows, line, hits in lines:
        blocks = _blocks(hits, spans if line > heading and not in_rows else [])
        names = sorted(blocks, key=lambda key: (key[0], -len(blocks[key])))
        wanted = [key for key in names if not ids.measure or _is_measure(key, ids.measure)]
        if wanted:
            others = [key[1] for key in names if key != wanted[0] and key[1]]
            yield Location(cells, in_rows, line, blocks[wanted[0]], wanted[0][1], others)


def _is_measure(block: tuple[int, str], wanted: str) -> bool:
    rank, name = block
    level = headers.WRAPPERS[rank].measure.level if 0 <= rank < len(headers.WRAPPERS) else ""
    return fold(wanted) in (fold(name), level)


def _hits(
    cells: Cells, rows: Places, columns: Places, ids: Ids, in_rows: bool
) -> dict[int, dict[int, Hit]]:
    """By line and place, the cells that stand for samples. A number must be spelt as the id is."""
    spellings = pa.array([*ids.exact, *ids.loose], pa.string())
    found: dict[int, dict[int, Hit]] = defaultdict(dict)
    for part, texts in cells.chunks(rows, columns):
        possible = pc.not_equal(pc.ascii_ltrim(texts, "0123456789.,-+eE"), "")
        places = np.flatnonzero(pc.or_(possible, pc.is_in(texts, spellings)))
        words = texts.take(places).dictionary_encode()
        hits = [ids.match(word) for word in words.dictionary.to_pylist()]
        codes = words.indices.to_numpy()
        for index in np.flatnonzero(np.array([hit is not None for hit in hits], bool)[codes]):
            row, column = divmod(int(places[index]), len(columns))
            row, column = int(rows[part[row]]), int(columns[column])
            line, place = (column, row) if in_rows else (row, column)
            found[line][place] = hits[codes[index]]
    return dict(sorted(found.items()))


def _blocks(hits: dict[int, Hit], spans: list[str]) -> dict[tuple[int, str], dict[str, list[int]]]:
    """The samples on a line, by (rank, name) of the measure that their columns hold."""
    spelt = {(hit.sample, hit.measure) for hit in hits.values() if hit.exact}
    blocks: dict[tuple[int, str], dict[str, list[int]]] = {}
    for place, hit in hits.items():
        if hit.exact or (hit.sample, hit.measure) not in spelt:
            key = hit.rank, hit.measure
            if not hit.measure and spans and spans[place]:
                key = -2 if re.search("normali[sz]", spans[place], re.I) else -1, spans[place]
            blocks.setdefault(key, {}).setdefault(hit.sample, []).append(place)
    return blocks


def measure_headings(cells: Cells) -> tuple[int, list[str]]:
    """Progenesis and SameSpots head each block of samples once, at its first column.

    Gives that row, and each column's heading.
    """
    for number in np.union1d([0], np.flatnonzero(cells.filled[:10] < cells.shape[1])):
        row = cells.row(int(number))
        if row[0] in ("X", "Unnamed: 0"):
            row[matches(row, _NO_HEADER)] = ""
        if not row.all() and matches(row, _MEASURE).sum() > 1:
            starts = np.maximum.accumulate(np.where(row != "", np.arange(len(row)), 0))
            return int(number), list(row[starts])
    return 0, []


def _numbers_features(location: Location) -> bool:
    """Whether a column that holds the ids 1, 2, 3 counts the table's peaks."""
    if not location.in_rows or not all(map(is_number, location.places)):
        return False
    top = location.cells.top(min(5, *location.positions), 2 * SEARCHED).ravel()
    named = any(title.lower() in headers.FEATURE_IDS for title in location.titles)
    return named or any(map(headers.ANNOTATIONS["mz"].fullmatch, top))


def _in_one_worksheet(found: list[Location]) -> list[Location]:
    """A small or wordy worksheet only describes the samples. A second table is a choice."""
    if len({location.cells.worksheet for location in found}) == 1:
        return found
    tables = [location for location in found if _plausibility(location)[0]] or found
    sizes = [np.prod(location.cells.shape) for location in tables]
    large = [t for t, size in zip(tables, sizes, strict=True) if 10 * size > max(sizes)]
    names = {location.cells.worksheet: location.cells.name for location in large}
    if len(names) > 1:
        raise InputError(
            f"{next(iter(names.values()))} is one of several with these samples: {listing(names)}. "
            "Choose with data.worksheet=NAME, or join them into one."
        )
    return [location for location in found if location.cells.worksheet in names]


def _most_plausible(found: list[Location], id_header: str | None) -> Location:
    """Ids such as 1, 2, 3 also turn up as row numbers, injection orders and values."""
    if len(found) == 1:
        return found[0]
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
    return max(tied, key=lambda t: sum(not is_number(c) for c in t.cells.row(t.line) if c))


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
    cells, line, first = location.cells, location.line, min(location.positions)
    if location.in_rows:
        values = np.delete(cells.text([first], range(cells.shape[1])[: line + 201])[0], line)
        headed = bool((cells.filled[:first] >= min(2, cells.shape[1] - 1)).any())
        named = _claim(location, None) >= 2
        before = cells.text(range(cells.shape[0])[:200], range(line)).astype(bool).any()
    else:
        values = cells.text(range(cells.shape[0])[line + 1 :][:200], [first])[:, 0]
        headed, before = True, cells.filled[:line].any()
        named = any(
            title.lower() in headers.FEATURE_IDS or headers.ANNOTATIONS["mz"].fullmatch(title)
            for title in cells.text([line], range(first))[0]
        )
    numeric = are_numbers(values).sum() >= are_words(values).sum() and len(values) > 0
    once = all(len(places) == 1 for places in location.places.values())
    return bool(headed and numeric), named, once, not before and not named


def _check_complete(location: Location, samples: Sequence[str]) -> None:
    line, across = ("column", "rows") if location.in_rows else ("row", "columns")
    where = location.cells.name
    if location.cells.header_rows is None:  # else the ids come from several places in the file
        where += f", {line} {location.line + 1}"
    if lost := [sample for sample in samples if sample not in location.places]:
        length = location.cells.shape[0 if location.in_rows else 1]
        spare = np.setdiff1d(np.arange(length), location.positions)[:5000]
        raise absent(where, lost, list(location.across([location.line], spare)[0]))
    for sample, places in location.places.items():
        if len(places) > 1:
            repeated = np.mean([len(found) > 1 for found in location.places.values()]) > 0.5
            titles = location.cells.row(int(np.argmax(location.cells.filled[:SEARCHED] > 2)))
            hint = f"{LONG_HINT} It has {listing(filter(None, titles), 20)}."
            raise InputError(
                f"{where}: sample {sample!r} is in {across} {listing(np.add(places, 1))}. "
                + (hint if location.in_rows and repeated else "Rename or remove all but one.")
            )


class AbsentSamples(InputError):
    """A table lacks the samples `lost`."""

    def __init__(self, message: str, lost: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.lost = lost


def absent(where: str, lost: Sequence[str], spare: Sequence[str], more: str = "") -> InputError:
    close = get_close_matches(lost[0], spare, 1)
    return AbsentSamples(
        f"{where}: {len(lost)} of the sheet's samples are not there: {listing(lost)}. "
        + (f"The table has {close[0]!r}. " if close else "")
        + "Correct the ids, or take these rows off the sheet."
        + more,
        lost,
    )
