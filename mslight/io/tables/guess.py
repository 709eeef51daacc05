"""Which of a wide table's headers are samples, when there is no sheet to say."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import SEARCHED, measure_headings
from mslight.io.numbers import are_numbers, are_words, is_number, matches, to_numbers
from mslight.io.tables.layout import Headers, fold
from mslight.io.tables.lines import GLANCE, NAME_HEADERS, marked_row, recognise
from mslight.io.tables.reading import Options

_CLEARLY = 2  # times
# Numeric columns that describe a feature, where nothing else shows which columns are samples.
_ABOUT_FEATURES = re.compile(
    r"(.*[ _.])?(id|score|charge|mass|weight|length|coverage|count|peptides|sequences|probability)"
    r"([ _.].*)?|#.*|mw|ri|ccs|pep|intensity|ibaq|proteotypic|(mz|rt)(min|max)|npeaks|pcgroup"
    r"|tstat|max ?intensity",
    re.IGNORECASE,
)
_RUNS = "Run|Raw file|Raw file name|File name|R.FileName|R.Condition|Replicate|Replicate name"
_NO_RUN = re.compile(r".*__\d|Group \d+|Avg\.?")  # MaxQuant's parts of a site; PEAKS' means
_NO_SAMPLE = re.compile(r"\w*lod\b.*|[lu]loq.*|missing data.*|normalization|assay warning", re.I)


def guess_ids(cells: Cells, options: Options) -> tuple[list[str], bool]:
    """The ids, and whether they head rows."""
    marked = marked_row(cells)
    enough = max(0.6 * cells.filled.max(), min(2, cells.shape[1] - 1))
    header = marked[0] if marked else int(np.argmax(cells.filled >= enough))
    titles = cells.row(header)
    shown = cells.text(header + 1 + np.flatnonzero(cells.filled[header + 1 :] > 1)[:GLANCE])
    numeric = are_numbers(shown).sum(axis=0) >= are_words(shown).sum(axis=0)
    id_column = _id_column(titles, shown, options.id_header)
    if (runs := _run_column(titles, shown, numeric)) is not None and not options.samples_in:
        return list(shown[:, runs]), True
    in_rows = _in_rows(cells, titles, shown, numeric, id_column, options)
    if in_rows:
        below = np.flatnonzero(cells.filled > 1)
        below = below[below > _last_header_row(cells, header, id_column or 0)]
        ids = cells.text(below, [id_column or 0])[:, 0]
        summary = headers.SUMMARY.fullmatch
        return [s for s in ids if s and not (_NO_SAMPLE.fullmatch(s) or summary(s))], True
    return _column_ids(
        cells, header, numeric & are_numbers(shown).any(axis=0), shown, options
    ), False


def _run_column(titles: np.ndarray, shown: np.ndarray, numeric: np.ndarray) -> int | None:
    """In a long report of no known layout, runs repeat beside the features' names."""
    top = Headers(titles[: 2 * SEARCHED])
    places = top.every(_RUNS) if top.every(NAME_HEADERS) else []
    repeated = (p for p in places if not numeric[p] and 2 * len(set(shown[:, p])) <= len(shown))
    return next(repeated, None)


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
    # XCMS counts a peak's samples under the name of their class, which is "sample" by default.
    if id_column is not None and not (numeric[id_column] and top.every("npeaks")):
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
    values = to_numbers(
        pa.array(block.ravel(), pa.string()), "," if cells.separator == ";" else ".", lenient=True
    )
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
    ids = next(distinct, [])
    # Beside "1 plexA" and "1 plexB", MaxQuant's "1" is their sum.
    sums = {found[1] for each in ids if (found := re.match(r"(\d\d?|[LMH])[ .]", each))}
    return [i for i in ids if i not in sums and not _NO_RUN.fullmatch(i)] or ids


def _column_ids(
    cells: Cells, header: int, numeric: np.ndarray, shown: np.ndarray, options: Options
) -> list[str]:
    titles = cells.row(header)
    if ids := _wrapped(titles, options.measure):
        return shortened(ids)
    if files := [title for title in titles if headers.EXTENSION.search(title)]:
        return shortened(files)
    heading, spans = measure_headings(cells)
    layout = recognise(Headers(titles))
    above = cells.top(header)[cells.filled[:header] > 2]
    below = cells.text(range(cells.shape[0])[header + 1 :][:1])
    if spans and heading < header:  # Progenesis
        blocks = [span for span in dict.fromkeys(spans) if span]
        starts = [spans.index(span) for span in blocks[:2]]
        return list(titles[starts[0] : starts[1]])
    if len(above):  # MS-DIAL and Metabolon describe each sample above its header
        described = np.flatnonzero((above != "").any(axis=0))
        labels = list(filter(None, above[:, described[0]]))
        if not numeric[described[0]] or not any(map(is_number, labels)):
            described = described[1:]  # it says what the rows hold, unless it has been removed
        samples = [p for p in described if not headers.SUMMARY.fullmatch(above[-1, p])]
        rows = [*above[:, samples], titles[samples]]
        if any(map(headers.LABEL.fullmatch, labels)):
            rows = rows[-1:]
        worded = [row for row in rows if len(set(row)) == len(row) and not all(map(is_number, row))]
        return list((worded or rows)[0 if worded else -1])
    if len(below) and below[0, 0].startswith("#!{Type}"):  # Perseus
        return [t for t, kind in zip(titles, below[0], strict=True) if kind[-1:] == "E"]
    if (last := Headers(titles).first(layout.last_description)) is not None:
        numeric = numeric & (np.arange(len(titles)) > last)
    numeric = numeric & [_could_be_sample(title) for title in titles]
    counts = matches(shown, r"\d{0,3}").all(axis=0) & matches(shown, r"[1-9]\d*").any(axis=0)
    large = matches(shown[:, numeric], r"\d{5}.*").any(axis=0)
    # Among intensities, a column of small whole numbers counts something.
    return list(titles[numeric & ~counts if large.sum() > numeric.sum() / 2 else numeric])


def _could_be_sample(title: str) -> bool:
    patterns = (
        *headers.ANNOTATIONS.values(),
        *(headers.ROW_NUMBER, headers.SUMMARY, headers.SPREAD),
        *(headers.STATISTIC, headers.FALSE_DISCOVERY, _ABOUT_FEATURES),
    )
    named = Headers([title]).every(NAME_HEADERS)
    return not named and not any(pattern.fullmatch(title) for pattern in patterns)


def shortened(ids: list[str]) -> list[str]:
    stems = list(map(headers.stem, ids))
    return stems if len(set(stems)) == len(set(ids)) else ids
