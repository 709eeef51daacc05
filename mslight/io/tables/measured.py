"""Which lines of a wide table are measurements."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.numbers import are_numbers, matches
from mslight.io.tables.layout import Headers
from mslight.io.tables.layouts import CONTAMINANT_ID, DECOY_ID, FLAGS
from mslight.io.tables.lines import GLANCE, Lines

_NOT_MEASURED = "|".join(
    pattern.pattern
    for pattern in (headers.BOOKKEEPING, headers.CLINICAL, headers.LABEL, headers.SUMMARY)
)
_SMALL_WHOLE = r"|\d{1,3}(\.0)?|na"  # a grade, a stage or an age


def flagged(lines: Lines, names: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The lines that the file marks as no feature, by what they are."""
    if not lines.at.in_rows:
        yield "Perseus annotation rows", matches(lines[0], r"#!\{.*")
    for flag in (*lines.layout.flags, *FLAGS):
        if (place := lines.titles.first(flag.header)) is not None:
            yield flag.what, matches(lines[place], flag.pattern)
    yield "decoys", matches(names, DECOY_ID)
    yield "contaminants", matches(names, CONTAMINANT_ID)


def describing(lines: Lines, names: np.ndarray) -> np.ndarray:
    """Which lines describe the samples, by their name, their place or their text."""
    found = matches(names, _NOT_MEASURED)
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
