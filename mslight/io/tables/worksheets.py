"""Finding the samples in a workbook, whose other worksheets may list them or the features."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import SEARCHED, Ids, Location, find, locate
from mslight.io.tables.layout import Layout
from mslight.io.tables.layouts import LAYOUTS
from mslight.io.tables.lines import marked_row
from mslight.io.tables.reading import Options


def choose_worksheets(sheets: list[Cells], options: Options, layout: Layout | None) -> list[Cells]:
    """The one that the user or a layout names, else all."""
    if options.worksheet is not None:
        if chosen := [cells for cells in sheets if cells.worksheet == str(options.worksheet)]:
            return chosen
        raise InputError(
            f"{sheets[0].name.split(' (worksheet')[0]} has no worksheet {options.worksheet!r}. "
            f"Set data.worksheet to one of {listing(cells.worksheet for cells in sheets)}."
        )
    by_title = {cells.worksheet: cells for cells in sheets}
    for each in [layout] if layout else LAYOUTS:
        for title in (title for title in each.worksheets if title in by_title):
            marked = (marked_row(cells) for cells in sheets)
            if layout or any(found and found[1] is each for found in marked):
                return [by_title[title]]
    return sheets


def find_samples(
    sheets: list[Cells], samples: Sequence[str], options: Options, layout: Layout | None
) -> Location:
    chosen = choose_worksheets(sheets, options, layout)
    try:
        at = locate(chosen, samples, options.measure, options.samples_in, options.id_header)
    except InputError:
        others = [cells for cells in sheets if not any(cells is each for each in chosen)]
        for ids in chain(_aliases(chosen[0], samples), _other_ids(others, samples)):
            with suppress(InputError):
                at = find_samples(chosen, ids, replace(options, id_header=None), layout)
                return replace(at, places=dict(zip(samples, at.places.values(), strict=True)))
        raise
    if options.trained_on in at.other_measures and not options.measure:
        return find_samples(sheets, samples, replace(options, measure=options.trained_on), layout)
    return at


def _aliases(cells: Cells, samples: Sequence[str]) -> Iterator[list[str]]:
    """LipidSearch heads its columns with keys, and lists their files above the header."""
    first = cells.text(None, [0])[:, 0]
    remarks = first[cells.filled == 1]
    for pattern in filter(None, (layout.aliases for layout in LAYOUTS)):
        ids, said = Ids(samples), filter(None, map(re.compile(pattern).fullmatch, remarks))
        keys = {hit.sample: each["key"] for each in said if (hit := ids.match(each["file"]))}
        if len(keys) == len(samples) and set(keys.values()) != set(samples):
            yield [keys[sample] for sample in samples]


def _other_ids(others: list[Cells], samples: Sequence[str]) -> Iterator[list[str]]:
    """Metabolon's values stand under its own ids, and another worksheet has the client's."""
    for listed in find(others, samples, None, "rows"):
        if len(listed.places) < len(samples) or any(len(p) > 1 for p in listed.places.values()):
            continue
        rows = [listed.places[sample][0] for sample in samples]
        for ids in listed.cells.text(rows, range(listed.cells.shape[1])[:SEARCHED]).T:
            if len(set(ids)) == len(ids) and all(id_ and not id_.isdigit() for id_ in ids):
                yield list(ids)


def has_samples(cells: Cells, samples: Sequence[str], at: Location) -> bool:
    """Whether a worksheet is about the samples, and so is no list of features."""
    ids = set(at.across([at.line], at.positions)[0]) | set(samples)
    words = {each for each in ids if not each.isdigit()}
    if words:
        return bool(find([cells], sorted(words), None, None))
    return any(headers.SAMPLE_IDS.fullmatch(c) and len(c) > 4 for c in cells.top(5, SEARCHED).flat)
