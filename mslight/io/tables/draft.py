"""A first sample sheet, from a table alone."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mslight.errors import InputError
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import LONG_HINT, SEARCHED, measure_headings
from mslight.io.numbers import are_numbers, are_words, is_number, to_numbers
from mslight.io.sheet import ROLES
from mslight.io.tables import line_names, measured, names, wide
from mslight.io.tables.layout import Headers, fold
from mslight.io.tables.lines import GLANCE, NAME_HEADERS, Lines, find_lines, marked_row, recognise
from mslight.io.tables.long import Keys, data_rows
from mslight.io.tables.reading import Options
from mslight.io.tables.reports import Report

_ROLE_HEADERS = {
    "label": re.compile(rf"({headers.LABEL.pattern})( +hmdb.*)?", re.IGNORECASE),
    "patient": headers.PATIENT,
    "batch": re.compile(r"batch([ _.]?id)?|plate[ _.]?(id|bar[ _.]?code)|run_day", re.IGNORECASE),
    "order": re.compile(r"((injection|run)[ _.]?)?order", re.IGNORECASE),
    "role": re.compile(r"(sample|file)[ _.]?type|role", re.IGNORECASE),
}
_CLEARLY = 2
_NO_GROUP = ("not defined", "undefined", "null", "na", "-")
# Numeric columns that describe a feature, where nothing else shows which columns are samples.
_ABOUT_FEATURES = re.compile(
    r"(.*[ _.])?(id|score|charge|mass|weight|length|coverage|count|peptides|sequences|probability)"
    r"([ _.].*)?|#.*|mw|ri|ccs|pep|intensity|ibaq|proteotypic|(mz|rt)(min|max)|npeaks|pcgroup",
    re.IGNORECASE,
)
_NO_SAMPLE = re.compile(r"\w*lod\b.*|[lu]loq.*|missing data.*|normalization|assay warning", re.I)


def as_sheet(found: pd.DataFrame, factors: bool = False) -> pd.DataFrame:
    """`sample`, `patient` and `label`, then the other columns that say something.

    If the columns are a study's `factors`, the first that varies can stand for the label.
    """
    found = found.map(lambda cell: "" if cell.lower() in _NO_GROUP else cell).assign(
        sample=found["sample"]
    )
    found = found.loc[:, (found != "").any()]
    others = [title for title in found if title not in ("sample", "patient")]
    sheet = pd.DataFrame({"sample": found["sample"], "patient": "", "label": ""}, dtype=object)
    used = {"sample"}
    for role, pattern in _ROLE_HEADERS.items():
        titles = [title for title in found if pattern.fullmatch(title)]
        if role == "label" and factors:
            titles = [t for t in (*titles, *others) if 1 < found[t].nunique() < len(found)]
        if titles:
            sheet[role] = found[titles[0]].map(_role) if role == "role" else found[titles[0]]
            used |= {title for title in titles[:1] if role != "role" and not factors}
    for title in (title for title in found if title not in used):
        if title not in sheet:
            # A column that happens to bear a role's name is not that role.
            sheet[f"{title} (table)" if title.casefold() in ROLES else title] = found[title]
    return sheet.reset_index(drop=True).astype(object)


def _role(kind: str) -> str:
    if re.search(r"blank|negative|^pbs$|zero|solvent", kind, re.IGNORECASE):
        return "blank"
    return "qc" if re.search(r"qc|quality|pool|_control", kind, re.IGNORECASE) else "sample"


def from_report(report: Report) -> pd.DataFrame:
    ways = report.sample_columns()
    groups = {role: report.titles.first(header) for role, header in report.layout.groups.items()}
    said = {role: place for role, place in groups.items() if place is not None}
    identity = [column for way in ways for column in way]
    keys = Keys([*identity, *said.values()], report.name)
    for batch in report.batches(keys.columns):
        keys.number(batch, data_rows(report, batch))
    if not len(keys):
        raise InputError(f"{report.name} has no rows below its header. Export it again.")
    runs = pd.DataFrame(keys.cells(), dtype=object).drop_duplicates(identity)
    spellings = [names.joined([runs[column].to_numpy() for column in way]) for way in ways]
    ids = max(spellings, key=lambda each: len(set(each)))
    frame = pd.DataFrame(
        {role: runs[place].to_numpy() for role, place in said.items()}, range(len(ids))
    )
    return frame.assign(sample=_shortened(list(ids))).drop_duplicates("sample")


def _shortened(ids: list[str]) -> list[str]:
    stems = list(map(headers.stem, ids))
    return stems if len(set(stems)) == len(set(ids)) else ids


def from_worksheets(sheets: list[Cells], options: Options) -> pd.DataFrame:
    chosen = wide.choose_worksheets(sheets, options, None)
    cells = max(chosen, key=_count_numbers)
    ids, in_rows = _guess_ids(cells, options)
    if not ids:
        raise InputError(
            f"{cells.name}: no samples are found. Set data.samples_in=rows or "
            "data.samples_in=columns, or write the sheet yourself."
        )
    if in_rows and 2 * len(set(ids)) <= len(ids):
        raise InputError(f"{cells.name} repeats its sample ids. {LONG_HINT}")
    ids = list(dict.fromkeys(ids))
    side = "rows" if in_rows else "columns"
    at = wide.find_samples([cells], ids, replace(options, samples_in=side, worksheet=None), None)
    said = _descriptions(find_lines(at))
    for other in (each for each in sheets if each is not cells):
        said = _from_list(other, ids) | said
    return pd.DataFrame({**said, "sample": ids}, dtype=object)


def _count_numbers(cells: Cells) -> float:
    top = cells.top(GLANCE, GLANCE)
    return are_numbers(_texts(top)).mean() * np.prod(cells.shape)


def _guess_ids(cells: Cells, options: Options) -> tuple[list[str], bool]:
    """The ids, and whether they head rows."""
    marked = marked_row(cells)
    enough = max(0.6 * cells.filled.max(), min(2, cells.shape[1] - 1))
    header = marked[0] if marked else int(np.argmax(cells.filled >= enough))
    titles = cells.row(header)
    shown = cells.text(header + 1 + np.flatnonzero(cells.filled[header + 1 :] > 1)[:GLANCE])
    numeric = _per_column(are_numbers, shown) >= _per_column(are_words, shown)
    id_column = _id_column(titles, shown, options.id_header)
    in_rows = _in_rows(cells, titles, shown, numeric, id_column, options)
    if in_rows:
        below = np.flatnonzero(cells.filled > 1)
        below = below[below > _last_header_row(cells, header, id_column or 0)]
        ids = cells.text(below, [id_column or 0])[:, 0]
        summary = headers.SUMMARY.fullmatch
        return [s for s in ids if s and not (_NO_SAMPLE.fullmatch(s) or summary(s))], True
    return _column_ids(
        cells, header, numeric & (_per_column(are_numbers, shown) > 0), options
    ), False


def _last_header_row(cells: Cells, header: int, column: int) -> int:
    """Olink's header has a row for each thing that it says about an assay."""
    titles = Headers(cells.top(SEARCHED, column + 1)[:, column])
    return max([header, *titles.every("|".join(recognise(titles).marks))])


def _id_column(titles: np.ndarray, shown: np.ndarray, asked: str | None) -> int | None:
    """The column whose header says that it holds samples."""
    named = [
        place
        for place, title in enumerate(titles[:SEARCHED])
        if (asked and fold(title) == fold(asked))
        or (headers.SAMPLE_IDS.fullmatch(title) and fold(title) not in ("id", "name"))
        or headers.OTHER_IDS.fullmatch(title)
    ]
    return max(
        named,
        key=lambda p: (
            fold(titles[p]) == fold(asked or ""),
            bool(headers.SAMPLE_IDS.fullmatch(titles[p])),
            len(set(shown[:, p])),
        ),
        default=None,
    )


def _in_rows(
    cells: Cells,
    titles: np.ndarray,
    shown: np.ndarray,
    numeric: np.ndarray,
    id_column: int | None,
    options: Options,
) -> bool:
    if options.samples_in:
        return options.samples_in == "rows"
    side, top = cells.top(SEARCHED, 1)[:, 0], Headers(titles[: 2 * SEARCHED])
    if recognise(top).names:
        return False
    if recognise(Headers(side)).marks:
        return True
    if any(map(headers.LABEL.fullmatch, side[1:6])) and not any(
        map(headers.LABEL.fullmatch, top.titles)
    ):
        return False  # MetaboAnalyst's second row
    if id_column is not None:
        return True
    placed = any(
        headers.ANNOTATIONS[name].fullmatch(t) for name in ("mz", "x") for t in top.titles[:6]
    )
    if placed or top.every(NAME_HEADERS) or _wrapped(titles, options.measure):
        return False
    if any(map(headers.LABEL.fullmatch, top.titles)):
        return True
    # Features differ in level far more than samples do. If neither do, samples are columns.
    block = shown[:, np.flatnonzero(numeric)[-GLANCE:]]
    values = to_numbers(_texts(block), "," if cells.separator == ";" else ".", lenient=True)
    levels = pd.DataFrame(np.arcsinh(values).reshape(block.shape))
    return bool(levels.mean(axis=0).std() > _CLEARLY * levels.mean(axis=1).std())


def _wrapped(titles: np.ndarray, measure: str | None) -> list[str]:
    """The ids inside the headers of the best measure."""
    blocks = defaultdict(list)
    for title in titles:
        for text, name, rank in headers.unwrap(title):
            if not measure or fold(measure) in (fold(name), headers.WRAPPERS[rank].measure.level):
                blocks[rank].append(text)
    distinct = (ids for _, ids in sorted(blocks.items()) if len(set(ids)) == len(ids) > 1)
    return next(distinct, [])


def _column_ids(cells: Cells, header: int, numeric: np.ndarray, options: Options) -> list[str]:
    titles = cells.row(header)
    if ids := _wrapped(titles, options.measure):
        return _shortened(ids)
    if files := [title for title in titles if headers.EXTENSION.search(title)]:
        return _shortened(files)
    heading, spans = measure_headings(cells)
    layout = recognise(Headers(titles))
    above = cells.top(header)[cells.filled[:header] > 2]
    below = cells.text(range(cells.shape[0])[header + 1 :][:1])
    if spans and heading < header:  # Progenesis
        blocks = [span for span in dict.fromkeys(spans) if span]
        starts = [spans.index(span) for span in blocks[:2]]
        return list(titles[starts[0] : starts[1]])
    if len(above):  # MS-DIAL and Metabolon describe each sample above its header
        samples = np.flatnonzero((above != "").any(axis=0))[1:]
        samples = [p for p in samples if not headers.SUMMARY.fullmatch(above[-1, p])]
        rows = [*above[:, samples], titles[samples]]
        worded = [row for row in rows if len(set(row)) == len(row) and not all(map(is_number, row))]
        return list((worded or rows)[0 if worded else -1])
    if len(below) and below[0, 0].startswith("#!{Type}"):  # Perseus
        return [t for t, kind in zip(titles, below[0], strict=True) if kind[-1:] == "E"]
    if (last := Headers(titles).first(layout.last_description)) is not None:
        numeric = numeric & (np.arange(len(titles)) > last)
    return [title for title in titles[numeric] if _could_be_sample(title)]


def _could_be_sample(title: str) -> bool:
    patterns = (
        *headers.ANNOTATIONS.values(),
        *(headers.ROW_NUMBER, headers.SUMMARY, headers.SPREAD),
        *(headers.STATISTIC, headers.FALSE_DISCOVERY, _ABOUT_FEATURES),
    )
    named = Headers([title]).every(NAME_HEADERS)
    return not named and not any(pattern.fullmatch(title) for pattern in patterns)


def _descriptions(lines: Lines) -> dict[str, np.ndarray]:
    """What the table says about its samples, by title."""
    at, said = lines.at, {}
    own = line_names.name_lines(lines, None, None).names
    found = measured.describing(lines, own)
    if not at.in_rows:
        first = min(at.positions)
        for number, row in enumerate(at.cells.top(max(lines.header, at.line) + 1)):
            title = next(filter(None, row[:first][::-1]), "")
            if number != at.line and row[at.positions].all() and title:
                said[title] = row[at.positions]
        perseus = np.array([cell.startswith("#!{") for cell in lines[0]], bool)
        found &= ~perseus
        for line in np.flatnonzero(perseus):
            title, _, rest = lines[0][line][3:].partition("}")
            if ":" in title:
                row = lines.cells(np.array([line]))[0]
                said[title.partition(":")[2]] = np.where(np.array(at.positions) == 0, rest, row)
    described = np.flatnonzero(found)[:SEARCHED]
    return said | dict(zip(own[described], lines.cells(described), strict=True))


def _from_list(cells: Cells, ids: list[str]) -> dict[str, np.ndarray]:
    """What another worksheet, a list of the samples, says about them."""
    if cells.shape[1] > SEARCHED or are_numbers(_texts(cells.top(GLANCE)[1:])).mean() > 0.6:
        return {}
    block = cells.text(np.flatnonzero(cells.filled > 1))
    for column in block.T:
        rows = {sample: row for row, sample in enumerate(column)}
        if rows.keys() >= set(ids) and column[0] not in ids:
            described = block[[rows[sample] for sample in ids]].T
            return {t: c for t, c in zip(block[0], described, strict=True) if t and list(c) != ids}
    return {}


def _per_column(test: Callable[[pa.Array], np.ndarray], block: np.ndarray) -> np.ndarray:
    return test(_texts(block)).reshape(block.shape).sum(axis=0)


def _texts(block: np.ndarray) -> pa.Array:
    return pa.array(block.ravel(), pa.string())
