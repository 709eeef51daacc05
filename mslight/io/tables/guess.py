"""Which of a wide table's headers are samples, when there is no sheet to say.

A maker's layout tells. Without one, plain signs in the headers do, or else the user is asked.
"""

import re
from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import LONG_HINT, SEARCHED, measure_headings
from mslight.io.numbers import are_numbers, are_words, is_number, matches, to_numbers
from mslight.io.tables.layout import Headers, Layout, fold
from mslight.io.tables.layouts import PLAIN
from mslight.io.tables.lines import GLANCE, NAME_HEADERS, marked_row, recognise
from mslight.io.tables.reading import Options

_CLEARLY = 2  # times
# Numeric columns that describe a feature, where nothing else shows which columns are samples.
_ABOUT_FEATURES = re.compile(
    r"(.*[ _.])?(id|score|charge|mass|weight|length|coverage|count|peptides|sequences|probability"
    r"|hash|decoy|angle)([ _.].*)?|#.*|mw|ri|ccs|pep|intensity|ibaq|proteotypic|(mz|rt)(min|max)"
    r"|pcgroup|tstat|max ?intensity|mods|mod_sites",
    re.IGNORECASE,
)
_RUNS = "Run|Raw file|Raw file name|File name|Replicate|Replicate name"


def guess_ids(cells: Cells, options: Options) -> tuple[list[str], bool]:
    """The ids, and whether they head rows."""
    enough = max(0.6 * cells.filled.max(), min(2, cells.shape[1] - 1))
    side = Headers(cells.top(SEARCHED, 1)[:, 0])
    header, layout = marked_row(cells) or (int(np.argmax(cells.filled >= enough)), recognise(side))
    titles = cells.row(header)
    shown = cells.text(header + 1 + np.flatnonzero(cells.filled[header + 1 :] > 1)[:GLANCE])
    top = Headers(titles[: 2 * SEARCHED])
    runs = [p for p in top.every(_RUNS) if 2 * len(set(shown[:, p])) <= len(shown)]
    if runs and top.every(NAME_HEADERS) and are_words(shown[:, runs]).any():
        raise InputError(
            f"{cells.name} repeats its runs. {LONG_HINT} It has {listing(titles, 20)}."
        )
    column = (top.parts(layout.samples) or _id_columns(titles, shown, options.id_header))[:1]
    in_rows = (options.samples_in or _side(cells, layout, top, side, column, options)) == "rows"
    if in_rows:
        # A layout's marks may stand down the side, each heading a row of its own.
        last = max([header, *side.every("|".join(layout.marks))])
        below = np.flatnonzero(cells.filled > 1)
        ids = list(cells.text(below[below > last], column or [0])[:, 0])
        ids = [each for each in ids if each and not headers.SUMMARY.fullmatch(each)]
    else:
        ids = _wrapped(titles, layout, options.measure) or _column_ids(cells, header, shown, layout)
    ids = [each for each in ids if not re.fullmatch(layout.not_samples, each, re.IGNORECASE)]
    return ids if in_rows else shortened(ids), in_rows


def _id_columns(titles: np.ndarray, shown: np.ndarray, asked: str | None) -> list[int]:
    """Those whose header says that they hold samples, best first."""

    def claim(place: int) -> tuple[bool, bool, bool]:
        title = titles[place]
        named = bool(headers.SAMPLE_IDS.fullmatch(title)) and fold(title) not in ("id", "name")
        return (
            bool(asked) and fold(title) == fold(asked),
            named,
            bool(headers.OTHER_IDS.fullmatch(title)),
        )

    places = [place for place in range(len(titles[:SEARCHED])) if any(claim(place))]
    return sorted(places, key=lambda p: (claim(p)[:2], len(set(shown[:, p]))), reverse=True)


def _side(
    cells: Cells, layout: Layout, top: Headers, side: Headers, ids: list[int], options: Options
) -> str:
    """Where the samples are."""
    if layout is not PLAIN:
        return layout.samples_in
    labelled = any(map(headers.LABEL.fullmatch, top.titles))
    if any(map(headers.LABEL.fullmatch, side.titles[1:6])) and not labelled:
        return "columns"  # their classes are in a row
    if ids:
        return "rows"
    placed = any(headers.ANNOTATIONS[n].fullmatch(t) for n in ("mz", "x") for t in top.titles[:6])
    if placed or top.every(NAME_HEADERS) or _wrapped(np.array(top.titles), layout, options.measure):
        return "columns"
    if labelled or any(map(headers.EXTENSION.search, side.titles)):
        return "rows"
    # Features differ in level far more than samples do.
    block = cells.top(GLANCE, GLANCE)[1:, 1:]
    mark = "," if cells.separator == ";" else "."
    values = to_numbers(pa.array(block.ravel(), pa.string()), mark, lenient=True)
    levels = pd.DataFrame(np.arcsinh(values).reshape(block.shape))
    of_columns, of_rows = levels.mean(axis=0).std(), levels.mean(axis=1).std()
    if of_rows > _CLEARLY * of_columns or any(map(headers.EXTENSION.search, top.titles)):
        return "columns"
    if of_columns > _CLEARLY * of_rows:
        return "rows"
    raise InputError(
        f"{cells.name}: nothing shows which are the samples. If they are "
        f"{listing(top.titles[1:], 3)}, set data.samples_in=columns. If they are "
        f"{listing(side.titles[1:], 3)}, set data.samples_in=rows."
    )


def _wrapped(titles: np.ndarray, layout: Layout, measure: str | None) -> list[str]:
    """The ids inside the headers of the best measure, by the layout's own ways first."""
    blocks = defaultdict(list)
    for title in titles:
        for text, name, rank in headers.unwrap(title):
            wrapper = headers.WRAPPERS[rank]
            if not measure or fold(measure) in (fold(name), wrapper.measure.level):
                blocks[wrapper.layout is not layout, rank].append(text)
    ids = next((ids for _, ids in sorted(blocks.items()) if len(set(ids)) == len(ids) > 1), [])
    # Beside the channel 1 of two mixtures, "1 a" and "1 b", the header "1" is their sum.
    sums = {found[1] for each in ids if (found := re.match(r"(\d\d?|[LMH])[ .]", each))}
    return [each for each in ids if each not in sums]


def _column_ids(cells: Cells, header: int, shown: np.ndarray, layout: Layout) -> list[str]:
    titles = cells.row(header)
    numeric = are_numbers(shown).sum(axis=0) >= np.maximum(are_words(shown).sum(axis=0), 1)
    if files := [title for title in titles if headers.EXTENSION.search(title)]:
        return files
    heading, spans = measure_headings(cells)
    if spans and heading < header:  # a block of samples for each measure
        starts = [spans.index(span) for span in dict.fromkeys(spans) if span]
        return list(titles[starts[0] : starts[1]])
    if len(above := cells.top(header)[cells.filled[:header] > 2]):
        return _described_above(above, titles, numeric)
    if len(shown) and shown[0, 0].startswith("#!{Type}"):  # Perseus says which are expressions
        return [t for t, kind in zip(titles, shown[0], strict=True) if kind[-1:] == "E"]
    numeric[: max(Headers(titles).every(layout.last_description), default=-1) + 1] = False
    numeric &= [_could_be_sample(title) for title in titles]
    counts = matches(shown, r"\d{0,3}").all(axis=0) & matches(shown, r"[1-9]\d*").any(axis=0)
    large = matches(shown[:, numeric], r"\d{5}.*").any(axis=0)
    # Among intensities, a column of small whole numbers counts something.
    return list(titles[numeric & ~counts if large.sum() > numeric.sum() / 2 else numeric])


def _described_above(above: np.ndarray, titles: np.ndarray, numeric: np.ndarray) -> list[str]:
    """The samples are the columns that the rows `above` the header describe."""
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
