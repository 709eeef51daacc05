"""Long reports, with a row for each sample and feature: knowing one, and what to take."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mslight.errors import InputError, listing
from mslight.io.cells import Cells
from mslight.io.source import Source
from mslight.io.tables import stream
from mslight.io.tables.layout import OTHER, Headers, Layout, Measure, fold
from mslight.io.tables.layouts import LAYOUTS, PLAIN, PROTEINS
from mslight.io.tables.reading import Options

LONG_KEY = "data.long=[SAMPLE,FEATURE,VALUE]"
_HEADER_WITHIN = 50  # rows
_MOST_COLUMNS = 2000  # a wider table has a column for each sample or feature


@dataclass
class Report:
    name: str
    titles: Headers
    batches: Callable[[Sequence[int]], Iterator[stream.Batch]]  # of the columns asked for
    separator: str = ""
    layout: Layout = PLAIN

    def sample_columns(self) -> list[list[int]]:
        """Each way in which the report names a run, best first."""
        ways = (self.titles.parts([choice]) for choice in self.layout.samples)
        return [list(way) for way in dict.fromkeys(tuple(way) for way in ways if way)]

    def measures(self) -> list[tuple[int, Measure]]:
        """The columns of values, best first, each as the first measure that fits it."""
        found: dict[int, Measure] = {}
        for measure in (m for m in self.layout.measures if self.titles.parts(m.names)):
            pattern = re.compile(measure.pattern, re.IGNORECASE)
            for place, title in enumerate(self.titles.titles):
                if pattern.fullmatch(title) or pattern.fullmatch(fold(title)):
                    found.setdefault(place, measure)
        return list(found.items())


@dataclass(frozen=True)
class Quantity:
    """What to take from a report."""

    column: int
    names: list[int]
    qualifiers: list[int]
    measure: Measure
    summed_by: int | None = None  # the column of proteins, if the values are to be added up


def find_report(source: Source, sheets: Sequence[Cells], options: Options) -> Report | None:
    """The report, if the file is one. `sheets` are a workbook's; other files are not read yet."""
    headers: list[list[str]] = []
    for report in _candidates(source, sheets):
        headers.append(report.titles.titles)
        known = (replace(report, layout=layout) for layout in LAYOUTS if not layout.blocks)
        fitting = (r for r in known if r.layout.fits(r.titles) and r.sample_columns())
        found = next((each for each in fitting if each.measures()), None)
        if options.long is None and found:
            return found
        if options.long and not _lacking(report.titles, options.long):
            return _as_named(found or report, *map(str, options.long))
    if options.long:
        long = options.long
        titles = min(headers, key=lambda row: len(_lacking(Headers(row), long)), default=[])
        raise InputError(
            f"{source.path} has no column {listing(_lacking(Headers(titles), long))} for "
            f"data.long. Its columns are {listing(titles, 20)}."
        )
    return None


def _lacking(titles: Headers, named: Sequence[str]) -> list[str]:
    return [
        name
        for name in map(str, named)
        if titles.first(name) is None and not titles.has(name.split("+"))
    ]


def _as_named(report: Report, sample: str, feature: str, value: str) -> Report:
    """A maker's filters and flags still hold when the user names the columns."""

    def literal(name: str) -> str:
        return name if report.titles.first(name) is None else fold(name) or name

    title = report.titles.titles[report.titles.parts([literal(value)])[0]]
    known = {report.titles.titles[place]: each.logged for place, each in report.measures()}
    measure = replace(Measure.literal(title, literal(feature)), logged=known.get(title))
    layout = replace(
        report.layout, samples=(literal(sample),), measures=(measure,), largest_of_repeats=False
    )
    return replace(report, layout=layout)


def choose_quantities(report: Report, options: Options) -> list[Quantity]:
    """What the user names by its header or its level, or a model was trained on; else all of the
    layout's measures. The best is first."""
    measures, titles = report.measures(), report.titles
    wanted = fold(str(options.measure or ""))
    if wanted:
        chosen = [(p, m) for p, m in measures if wanted in (m.level, fold(titles.titles[p]))]
    else:
        chosen = [(p, m) for p, m in measures if m.level != OTHER]
        _check_measure_known(report, options, chosen)
    proteins = titles.first(PROTEINS)
    summed = not chosen and wanted == "protein" and proteins is not None
    if not chosen and not summed:
        choices = [
            *(m.level for _, m in measures if m.level not in ("", OTHER)),
            *(titles.titles[p] for p, _ in measures),
        ]
        other = "" if report.layout.blocks else f", or name any columns with {LONG_KEY}"
        raise InputError(
            f"{report.name} has no data.measure={options.measure}. Choose from "
            f"{listing(dict.fromkeys(choices), 20)}{other}."
        )
    if summed:
        chosen = [(p, m) for p, m in measures if not m.optional] or measures
    trained = [
        (p, m) for p, m in chosen if fold(titles.titles[p]) == fold(options.trained_on or "")
    ]
    summed_by = proteins if summed else None
    return [_quantity(report, options, *each, summed_by) for each in trained[:1] or chosen]


def _check_measure_known(report: Report, options: Options, known: list) -> None:
    titles = [report.titles.titles[place] for place, _ in report.measures()]
    unclear = report.layout.blocks or any(measure.optional for _, measure in known[:1])
    unrecorded = options.trained_on == "" and unclear and len(titles) > 1
    if unrecorded or not known:
        why = (
            "The model does not record which it was trained on. If its table had several columns "
            "under each sample, it learnt the first, and should be trained again. "
        )
        raise InputError(
            f"{report.name} has the measures {listing(titles, 20)}. {why if unrecorded else ''}"
            "Choose one with data.measure=NAME."
        )


def _quantity(
    report: Report, options: Options, column: int, measure: Measure, summed_by: int | None
) -> Quantity:
    titles = report.titles
    names = titles.parts(
        measure.names if options.feature_names is None else [str(options.feature_names)]
    )
    if not names:
        raise InputError(
            f"{report.name} has no data.feature_names={options.feature_names}. "
            f"Choose from {listing(titles.titles, 20)}."
        )
    qualifiers = titles.every("|".join((*report.layout.qualifiers, *measure.qualifiers)))
    return Quantity(column, names, qualifiers, measure, summed_by)


def _candidates(source: Source, sheets: Sequence[Cells]) -> Iterator[Report]:
    """Each of the first rows as the header."""
    name = str(source.path)
    if source.kind == "parquet":
        with source.parquet() as file:
            titles = file.schema_arrow.names
        yield Report(name, Headers(titles), partial(stream.from_parquet, source, titles))
    for cells in sheets:
        for number, row in enumerate(cells.top(_HEADER_WITHIN, _MOST_COLUMNS)):
            if _could_head(row):
                yield Report(
                    cells.name, Headers(row), partial(stream.from_worksheet, cells, number)
                )
    if source.kind == "text":
        lines = source.head.split("\n", 2 * _HEADER_WITHIN)[: 2 * _HEADER_WITHIN]
        for number, line in enumerate(lines[:_HEADER_WITHIN]):
            if 2 <= line.count(source.separator) < _MOST_COLUMNS:
                row = [cell.strip() for cell in next(source.split([line]))]
                if _could_head(row):
                    yield _text_report(source, number, row, lines[number + 1 : number + 6])


def _could_head(row: Sequence[str]) -> bool:
    return sum(cell[:1].isalpha() for cell in row) >= 3


def _text_report(source: Source, header: int, titles: list[str], below: list[str]) -> Report:
    rows = [row for row in source.split(below) if len(row) > 1]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(titles)
    if width == len(titles) + 1 and any(row[-1] for row in rows):
        titles = ["", *titles]  # R's write.table gives row names no header
    elif width < len(titles) and any(titles[width:]):
        width = len(titles)
    trimmed = sum(len(row) < width for row in rows) > 1  # one such row is a fault
    batches = partial(stream.from_text, source, header + 1, width, trimmed)
    return Report(str(source.path), Headers(titles), batches, source.separator)
