"""Finding the samples in a workbook, whose other worksheets may list them or the features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import SEARCHED, Location, find, locate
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
        if not (found := _through_other_ids(chosen, others, samples, options)):
            raise
        at = found
    if options.format_1_measure in at.other_measures and not options.measure:
        return find_samples(
            sheets, samples, replace(options, measure=options.format_1_measure), layout
        )
    return at


def _through_other_ids(
    tables: list[Cells], others: list[Cells], samples: Sequence[str], options: Options
) -> Location | None:
    """Metabolon's values stand under its own ids, and another worksheet has the client's."""
    for listed in find(others, samples, None, "rows"):
        if len(listed.places) < len(samples) or any(len(p) > 1 for p in listed.places.values()):
            continue
        rows = [listed.places[sample][0] for sample in samples]
        for ids in listed.cells.text(rows, range(listed.cells.shape[1])[:SEARCHED]).T:
            if len(set(ids)) == len(ids) and all(id_ and not id_.isdigit() for id_ in ids):
                with suppress(InputError):
                    at = locate(tables, list(ids), options.measure, options.samples_in, None)
                    return replace(at, places=dict(zip(samples, at.places.values(), strict=True)))
    return None


def has_samples(cells: Cells, samples: Sequence[str], at: Location) -> bool:
    """Whether a worksheet is about the samples, and so is no list of features."""
    ids = set(at.across([at.line], at.positions)[0]) | set(samples)
    words = {each for each in ids if not each.isdigit()}
    if words:
        return bool(find([cells], sorted(words), None, None))
    return any(headers.SAMPLE_IDS.fullmatch(c) and len(c) > 4 for c in cells.top(5, SEARCHED).flat)
