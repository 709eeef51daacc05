"""Which lines of a wide table are measurements."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.numbers import are_numbers, matches
from mslight.io.tables.layout import Flag, Headers
from mslight.io.tables.layouts import CONTAMINANT_ID, DECOY_ID
from mslight.io.tables.lines import GLANCE, Lines
from mslight.io.tables.reading import Options

PERSEUS_ROWS = "Perseus annotation rows"
_NOT_MEASURED = "|".join(
    pattern.pattern
    for pattern in (headers.BOOKKEEPING, headers.CLINICAL, headers.LABEL, headers.SUMMARY)
)
_SMALL_WHOLE = r"|\d{1,3}(\.0)?|na"  # a grade, a stage or an age


def flagged(lines: Lines, names: np.ndarray, options: Options) -> Iterator[tuple[Flag, np.ndarray]]:
    """Each flag that the file has, with the lines that it marks."""
    if not lines.at.in_rows:
        yield Flag(PERSEUS_ROWS, ""), matches(lines[0], r"#!\{.*")
    for flag in options.flags(lines.layout):
        if (place := lines.titles.first(flag.header)) is not None:
            yield flag, matches(lines[place], flag.pattern)
    for place, most in options.limits(lines.layout, lines.titles).items():
        cells = pd.Series(lines[place]).str.replace(",", ".")
        what = f"{lines.titles.titles[place]} over {most:g}"
        yield (
            Flag(what, "", effect="gap"),
            (pd.to_numeric(cells, errors="coerce") > most).to_numpy(),
        )
    yield Flag("decoys", ""), matches(names, DECOY_ID)
    yield Flag("contaminants", ""), matches(names, CONTAMINANT_ID)


def flagged_samples(
    lines: Lines, names: np.ndarray, chosen: np.ndarray, options: Options
) -> Iterator[tuple[Flag, np.ndarray]]:
    """Where samples are rows, each flag among the columns, with the cells (sample, chosen line)
    that it marks. Olink has such a column for each panel."""
    if not (lines.at.in_rows and lines.layout.flags):
        return
    titles, panel = Headers(names), lines.titles.first("Panel")
    panels = np.zeros(len(lines)) if panel is None else lines[panel]
    for flag in (flag for flag in options.flags(lines.layout) if flag.effect != "drop"):
        for line in titles.every(flag.header):
            marked = matches(lines.cells(np.array([line]))[0], flag.pattern)
            own = panels[chosen] == panels[line]
            yield flag, np.outer(marked, own | ~np.isin(panels[line], panels[chosen]))


def describing(lines: Lines, names: np.ndarray) -> np.ndarray:
    """Which lines describe the samples, by their name, their place or their text."""
    found = matches(names, _NOT_MEASURED)
    if not lines.at.in_rows:  # a row of totals may have got a name from its other cells
        found |= matches(lines[0], "total|sum")
    if matches(names, headers.MEAN.pattern).any():
        found |= matches(names, headers.SPREAD.pattern)
    first = lines.cells(np.arange(len(lines)), slice(1))[:, 0]
    if lines.at.in_rows:
        found |= _before_measurements(lines, names, first)
    doubtful = np.flatnonzero(~found & ~are_numbers(first))
    words, numbers = lines.count(doubtful)
    # One word among gaps is more likely a slip in a feature, and is refused as that.
    found[doubtful] = (words > numbers) & (words >= min(2, len(lines.at.positions)))
    return found


def _before_measurements(lines: Lines, names: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Columns up to the layout's last description, and counters to the left of the ids."""
    found = np.zeros(len(lines), bool)
    ends = Headers(names[:GLANCE]).every(lines.layout.last_description)
    if ends and lines.at.line < lines.numbers[max(ends)] < lines.numbers[-1]:  # else moved
        found[: max(ends) + 1] = True
    left = lines.numbers < lines.at.line
    if 2 * left.sum() < len(lines):
        found |= left & matches(first, r"\d+")
    return found


def check_own_sheet(lines: Lines, names: np.ndarray, kept: np.ndarray) -> None:
    """In a file that is also the sheet, a tumour's grade looks like any other number.

    The headers settle it if the features are one series (M1, M2...), or if nothing shows that the
    file holds clinical values at all, as in MetaboAnalyst's layout.
    """
    features = np.flatnonzero(kept)
    shapes = np.array([re.sub(r"\d[\d.,]*", "#", name) for name in names[features]], object)
    shape, count = Counter(shapes).most_common(1)[0]
    series = features[shapes == shape]
    unbroken = np.ptp(np.flatnonzero(shapes == shape)) < count
    if "#" in shape and unbroken and 2 * count > len(features):
        doubtful = features[(features < series[0]) | (features > series[-1])]
        remedy = f"data.features={names[series[0]]}:{names[series[-1]]}"
    else:
        clinical = np.flatnonzero(matches(names, headers.CLINICAL.pattern))
        doubtful = np.union1d(clinical, _graded_edges(lines, features))
        remedy = "data.features=FIRST:LAST"
    if len(doubtful):
        raise InputError(
            f"{lines.at.cells.name} is both the sheet and the table, and its headers do not show "
            f"which are measurements: {listing(names[doubtful])} may describe the patients. "
            f"Name the features with a range ({remedy}) or a pattern (\"data.features='M*'\")."
        )


def _graded_edges(lines: Lines, features: np.ndarray) -> np.ndarray:
    """The first or last feature, if it has small whole numbers where most others do not."""
    shown = np.union1d(features[:GLANCE], features[-1:])
    cells = lines.cells(shown, slice(GLANCE))
    whole = matches(cells, _SMALL_WHOLE).all(axis=1)
    whole &= are_numbers(cells).any(axis=1)
    edges = np.isin(shown, features[[0, -1]])
    return shown[whole & edges] if whole.mean() <= 0.5 else shown[:0]
