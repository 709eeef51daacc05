"""Finding a sheet's header and its roles, also in a file that is the table too."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mslight.io import headers
from mslight.io.cells import Cells, to_cells
from mslight.io.numbers import are_numbers, are_words

MAX_CELLS = 2_000_000  # a larger sheet is a table too, and keeps only what could describe samples
_WITHIN = 50  # rows
_OUTER = 60  # columns from either side
_SEARCHED = 500  # columns from the left
_FEWEST_FEATURES = 3
# How files that are a table too head these roles.
_USUAL = {"sample": headers.SAMPLE_IDS, "label": headers.LABEL, "patient": headers.PATIENT}
# What a header counts for: a role by its own name, by a usual one, and the ids by either.
_OWN_NAME, _USUAL_NAME, _IDS = 4, 2, 3


@dataclass(frozen=True)
class _Candidate:
    claim: int
    cells: Cells
    row: int
    turned: bool = False


def fold(header: str) -> str:
    return " ".join(header.casefold().split())


def find_header(worksheets: list[Cells], wanted: set[str]) -> tuple[Cells, int]:
    """The row with most of the `wanted` headers. If a first column has more, it is turned."""
    found = (candidate for cells in worksheets for candidate in _candidates(cells, wanted))
    best = max(found, key=lambda candidate: candidate.claim)
    return (_turned(best.cells, best.row, wanted), 0) if best.turned else (best.cells, best.row)


def _candidates(cells: Cells, wanted: set[str]) -> Iterator[_Candidate]:
    cells = cells.with_row_names_headed() if cells.separator == " " else cells
    rows, columns = map(range, cells.shape)
    top = cells.text(rows[:_WITHIN], sorted({*columns[:_SEARCHED], *columns[-_OUTER:]}))
    # A word that recurs down its column, as Sample does under SampleType, is no header.
    distinct = dict.fromkeys(map(tuple, top))  # the header itself may come again
    counts = [Counter(column) for column in zip(*distinct, strict=True)]
    titles = [[c if n[c] == 1 else "" for c, n in zip(row, counts, strict=True)] for row in top]
    yield from (_Candidate(_claim(row, wanted), cells, n) for n, row in enumerate(titles))
    first = int(np.argmax(cells.filled >= 0.6 * cells.filled.max()))
    side = [row[0] for row in titles[first + 1 :]]
    if _claim(side, wanted) and cells.shape[1] > 2:
        claim = _claim(["sample", *side], wanted | {"sample"}) - 1  # a tie goes to a row
        yield _Candidate(claim, cells, first, turned=True)


def _claim(titles: Iterable[str], wanted: set[str]) -> int:
    """How much like a sheet's header these are. A word that recurs is a class, not a header."""
    folded = {title for title, count in Counter(map(fold, titles)).items() if count == 1}
    others = [title for title in folded - wanted - {"id", "name"} if title[:1].isalpha()]
    usual = {role for role, pattern in _USUAL.items() if any(map(pattern.fullmatch, others))}
    ids = _IDS if "sample" in usual | folded else 0
    return _OWN_NAME * len(folded & wanted) + _USUAL_NAME * len(usual - folded) + ids


def _turned(cells: Cells, first: int, wanted: set[str]) -> Cells:
    """MetaboAnalyst's layout with samples in columns: ids, then a row of classes."""
    rows = first + np.flatnonzero(cells.filled[first:])
    if len(rows) * cells.shape[1] > MAX_CELLS:
        rows = rows[_could_describe(cells.text(rows, [0, cells.shape[1] - 1]).T, wanted)]
    block = cells.text(rows)
    if fold(block[0, 0]) not in wanted or fold(block[0, 0]) in map(fold, block[1:, 0]):
        block[0, 0] = "sample"
    about_features = headers.ANNOTATIONS.values()
    turned = [list(c) for c in block.T if not any(p.fullmatch(c[0]) for p in about_features)]
    return to_cells(turned, cells.name, cells.separator)


def kept_columns(cells: Cells, header: int, rows: np.ndarray, wanted: set[str]) -> np.ndarray:
    """All, unless the sheet is a large table, whose features would fill memory as text."""
    if len(rows) * cells.shape[1] <= MAX_CELLS:
        return np.arange(cells.shape[1])
    return np.flatnonzero(_could_describe(cells.text([header, *rows[:3]]), wanted))


def _could_describe(top: np.ndarray, wanted: set[str]) -> np.ndarray:
    """Given a table's first rows, its roles, its text and its outer columns."""
    keep = np.array([fold(title) in wanted for title in top[0]])
    keep[:_OUTER] = keep[-_OUTER:] = True
    return keep | are_words(top[1:]).any(axis=0)


def holds_features(block: np.ndarray) -> bool:
    """Whether a sheet's cells are mostly numbers, as a table's are."""
    numbers = are_numbers(block[:_WITHIN, -_OUTER:]).any(axis=0)
    return bool(numbers.sum() >= max(_FEWEST_FEATURES, numbers.size / 2))


def usual_roles(
    frame: pd.DataFrame, named: Collection[str], roles: Collection[str]
) -> dict[str, str]:
    """In a file that is a table too, the headers that can only be the roles that it lacks."""
    titles = list(frame.columns[:_OUTER])
    lacking = _USUAL.keys() - set(named) - set(map(fold, frame.columns))
    if not lacking or not holds_features(frame.iloc[:_WITHIN].to_numpy()):
        return {}
    fitting = {role: list(filter(_USUAL[role].fullmatch, titles)) for role in lacking}
    found = {role: each[0] for role, each in fitting.items() if len(each) == 1 and role != "sample"}
    worded = [title for title in titles if are_words(frame[title].to_numpy()).mean() > 0.5]
    # A sheet that names files is no table, and may have no ids.
    if "sample" in lacking and "file" not in map(fold, titles):
        plainest = sorted(fitting["sample"], key=lambda title: fold(title) in ("id", "name"))
        first = [t for t in titles[:1] if t in worded or headers.OTHER_IDS.fullmatch(t)]
        distinct = (t for t in (*plainest, *first) if frame[t].is_unique and frame[t].all())
        if ids := next(distinct, None):
            found["sample"] = ids
    # MetaboAnalyst takes the second column for the class, under any header.
    if (
        "label" in lacking
        and not fitting["label"]
        and [t for t in worded if t != titles[0]] == titles[1:2]
    ):
        second = titles[1]
        taken = headers.CLINICAL.fullmatch(second) or headers.BOOKKEEPING.fullmatch(second)
        if not taken and fold(second) not in roles and not frame[second].is_unique:
            found["label"] = second
    return found
