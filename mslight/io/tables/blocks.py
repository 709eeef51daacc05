"""Exports with a block of results for each compound or sample, made into long reports."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells, to_cells
from mslight.io.locate import SEARCHED, Ids, measure_headings
from mslight.io.numbers import are_numbers, are_words, matches
from mslight.io.tables import stream
from mslight.io.tables.layout import OTHER, Blocks, Headers, Layout, Measure
from mslight.io.tables.layouts import LAYOUTS
from mslight.io.tables.reading import Options
from mslight.io.tables.reports import Report

_HEADINGS_WITHIN = 20  # rows
_MOST_MEASURES = 200  # columns of a block
_HEADING = "Heading"
_MEASURE_WORDS = r".*(area|height|intensity|conc|amount|\brt\b).*"


@dataclass
class _Block:
    name: str
    columns: dict[str, int] = field(default_factory=dict)  # by header
    rows: list[int] = field(default_factory=list)


def find_blocks(sheets: list[Cells], samples: Sequence[str], options: Options) -> Report | None:
    """None if the worksheets have no such blocks. `samples` is empty for a draft."""
    for layout in LAYOUTS:
        if layout.blocks and layout.blocks.of == "rows" and (found := _stacked(sheets, layout)):
            return found
    reports = {
        cells.worksheet: found
        for cells in sheets
        if (found := _side_by_side(cells, samples, options))
    }
    if len(reports) > 1:
        raise InputError(
            f"{sheets[0].name} is one of several tables: {listing(reports)}. "
            "Choose with data.worksheet=NAME, or join them into one."
        )
    return next(iter(reports.values()), None)


def _stacked(sheets: list[Cells], layout: Layout) -> Report | None:
    found = [(cells, block) for cells in sheets for block in _blocks_of_rows(cells, layout)]
    return _as_report(found, layout, {}) if found else None


def _blocks_of_rows(cells: Cells, layout: Layout) -> Iterator[_Block]:
    """Each has a heading, a row of headers, and then its results."""
    assert (blocks := layout.blocks) is not None
    if not matches(cells.top(SEARCHED, 2), blocks.heading).any():
        return
    grid, name, block = cells.grid, "", None
    for number in np.flatnonzero(cells.filled).tolist():
        place = int(np.argmax(grid[number] != ""))
        if heading := re.fullmatch(blocks.heading, grid[number, place], re.IGNORECASE):
            below = "".join(grid[number + 1 : number + 2, place])
            name, block = heading[1] if heading.groups() else below or cells.worksheet, None
        elif re.fullmatch(blocks.aside, grid[number, place], re.IGNORECASE):
            name, block = "", None
        elif block:
            if cells.filled[number] > 1:  # else a remark
                block.rows.append(number)
        elif name and layout.fits(titles := Headers(grid[number])):
            block = _Block(name, {t: titles.titles.index(t) for t in titles.titles if t})
            yield block


def _side_by_side(cells: Cells, samples: Sequence[str], options: Options) -> Report | None:
    """A row of headings, over a row of headers that come again under each."""
    top, full = cells.top(SEARCHED, 2 * _MOST_MEASURES), np.flatnonzero(cells.filled > 1)
    worded = are_words(top).sum(axis=1) > are_numbers(top).sum(axis=1)
    for place, (above, number) in enumerate(pairwise(full[full < len(top)][:_HEADINGS_WITHIN])):
        if not worded[number]:
            continue
        headings, titles = cells.text([above, number])
        headings[matches(headings, r"unnamed: \d+.*")] = ""  # as pandas saves an empty one
        corner = Headers(headings[headings != ""][:1])
        known = (each for each in LAYOUTS if each.blocks and each.blocks.of == "columns")
        rows = full[place + 2 :]
        rows = rows[~matches(cells.text(rows, [0])[:, 0], headers.SUMMARY.pattern)].tolist()
        for layout in (*(each for each in known if each.fits(corner)), None):
            blocks = _blocks_of_columns(headings, titles, layout, rows)
            if not (blocks and rows):
                continue
            first = min(blocks[0].columns.values())
            left = {title: place for place, title in enumerate(titles[:first]) if title}
            if layout:  # the corner's own columns, without those of a method
                end = np.flatnonzero(headings != "")[1]
                left = {title: place for title, place in left.items() if place < end}
            if layout := layout or _unknown_layout(cells, blocks, left, samples, options):
                return _as_report([(cells, block) for block in blocks], layout, left)
    return None


def _blocks_of_columns(
    headings: np.ndarray, titles: np.ndarray, layout: Layout | None, rows: list[int]
) -> list[_Block]:
    """A block ends with its heading, or where a header comes again: two samples may share one."""
    shape = layout.blocks if layout and layout.blocks else Blocks("columns", "(.+)", _HEADING)
    blocks: list[_Block] = []
    name = ""
    for place in np.flatnonzero((headings != "") | (titles != "")).tolist():
        if heading := headings[place]:
            found = re.fullmatch(shape.heading, heading, re.IGNORECASE)
            aside = re.fullmatch(shape.aside, heading, re.IGNORECASE)
            name = found[1] if found and not aside else ""
        if name and (title := titles[place]):
            if not blocks or blocks[-1].name != name or title in blocks[-1].columns:
                blocks.append(_Block(name, rows=rows))
            blocks[-1].columns[title] = place
    if layout:
        return blocks
    # What stands before the first of the like blocks describes the rows.
    like = [b for b in blocks if len(b.columns.keys() & blocks[-1].columns.keys()) > 1]
    return like if len(like) > 1 and len(like[-1].columns) <= _MOST_MEASURES else []


def _unknown_layout(
    cells: Cells,
    blocks: list[_Block],
    left: dict[str, int],
    samples: Sequence[str],
    options: Options,
) -> Layout | None:
    """Of no known maker, so the measure is the user's choice. None if it is no such table."""
    titles, rows = blocks[0].columns, blocks[0].rows
    numeric = are_numbers(cells.text(rows[:SEARCHED], list(titles.values())))
    measures = [title for title, own in zip(titles, numeric.T, strict=True) if own.any()]
    columns = dict(zip(left, cells.text(rows, list(left.values())).T, strict=True))
    columns = {_HEADING: np.array([block.name for block in blocks], object)} | columns
    if samples:
        ids = Ids(samples)
        hits = {t: {hit.sample for hit in map(ids.match, c) if hit} for t, c in columns.items()}
        ways = [title for title, found in hits.items() if len(found) == len(samples)]
        ways = [] if any(map(ids.match, titles)) else ways
    elif (
        measure_headings(cells)[1] or not matches(np.array(measures, object), _MEASURE_WORDS).any()
    ):
        return None
    else:
        ways = [t for t in left if headers.SAMPLE_IDS.fullmatch(t) and t.lower() != "name"]
        ways = ways or (list(left)[:1] if options.samples_in == "rows" else [_HEADING])
    worded = [title for title in left if are_words(columns[title]).any()]
    if not (ways and measures and left):
        return None
    if samples and len(measures) > 1 and not (options.measure or options.trained_on in measures):
        raise InputError(
            f"{cells.name} has several columns of numbers under each heading: "
            f"{listing(measures, 20)}. Choose one with data.measure=NAME."
        )
    names = (worded or list(left))[0] if ways[0] == _HEADING else _HEADING
    return Layout(
        "plain",
        blocks=Blocks("columns", "", _HEADING),
        measures=tuple(Measure.literal(title, names) for title in measures),
        samples=(ways[0],),
        largest_of_repeats=False,
    )


def _as_report(found: list[tuple[Cells, _Block]], layout: Layout, left: dict[str, int]) -> Report:
    """A row for each row of each block. `left` are the columns that all blocks share."""
    assert layout.blocks is not None
    own = list(dict.fromkeys(title for _, block in found for title in block.columns))
    titles, first = [layout.blocks.column, *left, *own], found[0][0]

    def rows() -> Iterator[list[str]]:
        yield titles
        for cells, block in found:
            places = [*left.values(), *(block.columns.get(title, -1) for title in own)]
            part = np.where(np.array(places) < 0, "", cells.grid[np.ix_(block.rows, places)])
            yield from ([block.name, *row] for row in part.tolist())

    name = first.name.split(" (worksheet")[0]
    batches = partial(stream.from_worksheet, to_cells(rows(), name), 0)
    report = Report(name, Headers(titles), batches, first.separator, layout)
    if not report.sample_columns():
        raise InputError(
            f"{name} is an export of {layout.name} that does not name its samples. "
            f"Export it with one of the columns {listing(layout.samples)}."
        )
    # Any other column of a block may be asked for, but is never taken by default.
    others = (Measure.literal(t, layout.measures[0].names[0], OTHER) for t in own)
    return replace(report, layout=replace(layout, measures=(*layout.measures, *others)))
