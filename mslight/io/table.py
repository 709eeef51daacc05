"""Feature tables, as peak-picking, proteomics and gel software exports them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells, read_worksheets
from mslight.io.locate import Location, is_number, locate
from mslight.io.numbers import MISSING

_DECIMAL = {None: None, "point": ".", "comma": ","}


@dataclass
class Table:
    values: pd.DataFrame  # samples x features, NaN where missing
    annotations: pd.DataFrame  # by feature, where known: mz, time (minutes), x, y, signal_to_noise
    notes: list[str] = field(default_factory=list)  # what was chosen or left out
    measure: str = ""  # such as "LFQ intensity", where the headers say
    all_names: Collection[str] = ()  # in lower case, with those that are not taken as features


def read_table(path: str | Path, samples: Sequence[str], **options: str | None) -> pd.DataFrame:
    """Samples x features, in the order asked. Takes the options of `read_annotated_table`."""
    return read_annotated_table(path, samples, **options).values  # type: ignore[arg-type]


def read_annotated_table(
    path: str | Path,
    samples: Sequence[str],
    features: str | Sequence[str] | None = None,
    measure: str | None = None,
    samples_in: str | None = None,
    decimal: str | None = None,
    worksheet: str | None = None,
    id_header: str | None = None,
    exclude: Collection[str] = (),
    allow_absent: bool = False,
) -> Table:
    """Read the named samples, wherever they are.

    `features` is a list, a range `first:last` or a pattern; `measure` picks one of several
    blocks; `samples_in` (rows, columns), `decimal` (point, comma), `worksheet` and `id_header`
    settle an ambiguous file; `exclude` names headers that are not features. With `allow_absent`,
    listed `features` that the file lacks are left out instead of refused.
    """
    samples = [str(sample) for sample in samples]
    if twice := [sample for sample, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{path}: the samples {listing(twice)} are asked for twice.")
    if decimal not in _DECIMAL or samples_in not in (None, "rows", "columns"):
        raise InputError("data.decimal is point or comma, and data.samples_in is rows or columns.")
    sheets = [_align_header(cells) for cells in read_worksheets(path)]
    chosen = [s for s in sheets if worksheet is None or s.worksheet == str(worksheet)]
    if not chosen:
        raise InputError(f"{path} has no worksheet {worksheet!r}. Correct data.worksheet.")
    at = locate(chosen, samples, measure, samples_in, id_header)
    lines, names, notes = _feature_columns(at) if at.in_rows else _feature_rows(at)
    all_names = {name.casefold() for name in names}
    if allow_absent and isinstance(features, list):
        present = set(names)
        features = [name for name in features if name in present] or features
    keep = _measured(at, lines, names, features, exclude, notes)
    lines, names = lines[keep], [names[index] for index in keep]
    _check_names(at, lines, names)
    if at.in_rows:
        values = at.cells.numbers(at.positions, lines, _DECIMAL[decimal])
        annotations = pd.DataFrame(index=names)
    else:
        values = at.cells.numbers(lines, at.positions, _DECIMAL[decimal]).T
        annotations = pd.DataFrame(_annotations(at, lines, _DECIMAL[decimal]), index=names)
    if re.search("intensity|ibaq|quantity", at.measure, re.IGNORECASE):
        values[values == 0] = np.nan  # proteomics software writes 0 for "not quantified"
    if at.other_measures:
        notes.append(
            f"The table's {at.measure!r} block is used; data.measure can choose "
            f"{listing(at.other_measures)} instead."
        )
    frame = pd.DataFrame(values, pd.Index(samples, name="sample"), names)
    return Table(frame, annotations, notes, at.measure, all_names)


def _align_header(cells: Cells) -> Cells:
    """R's write.table leaves out the header of the row names, which shifts all the others."""
    widths = cells.widths[cells.widths > 0]
    short = cells.widths[0] == widths[-1] - 1 > 1 and (widths[1:] == widths[-1]).all()
    if short and cells.grid[1:, -1].any():
        cells.grid[0] = np.roll(cells.grid[0], 1)
        cells.widths[0] += 1
    return cells


def _check_widths(cells: Cells, header: int, rows: Sequence[int] | np.ndarray, last: int) -> None:
    for row in rows:
        if cells.widths[row] <= last or cells.grid[row, cells.widths[header] :].any():
            raise InputError(
                f"{cells.name}, row {row + 1} has {cells.widths[row]} cells and the header "
                f"{cells.widths[header]}. The file may be cut short, or a cell holds the "
                "separator without quotes. Export it again."
            )


def _feature_columns(at: Location) -> tuple[np.ndarray, list[str], list[str]]:
    """One sample per row: the header is the first row about as full as the samples' rows."""
    grid = at.cells.grid
    filled = (grid != "").sum(axis=1)
    enough = max(min(2, grid.shape[1] - 1), 0.6 * filled[at.positions].max())
    above = np.flatnonzero(filled[: min(at.positions)] >= enough)
    if not len(above):
        raise InputError(f"{at.cells.name} has no header above its samples. Add feature names.")
    header = above[0]
    columns = np.setdiff1d(np.flatnonzero(grid[header] != ""), [at.line])
    _check_widths(at.cells, header, at.positions, columns.max(initial=0))
    return columns, list(grid[header, columns]), []


def _feature_rows(at: Location) -> tuple[np.ndarray, list[str], list[str]]:
    cells, titles = at.cells, at.cells.grid[at.line]
    filled = (cells.grid != "").sum(axis=1)
    footnote = (filled == 1) & (cells.widths <= max(at.positions))
    footnote &= ~np.char.isdigit(cells.grid[:, 0].astype("U1"))  # a cut row, not a remark
    rows = np.flatnonzero((filled > 0) & ~footnote & (cells.grid != titles).any(axis=1))
    rows = rows[rows > at.line]
    if len(rows) and not cells.grid[rows[0], 0] and not any(map(is_number, cells.grid[rows[0]])):
        rows = rows[1:]  # units
    _check_widths(cells, at.line, rows, max(at.positions))
    names = _row_names(at, rows)
    flags = [c for c, title in enumerate(titles) if title.lower() in headers.DECOY_FLAGS]
    decoy = (cells.grid[np.ix_(rows, np.array(flags, int))] == "+").any(axis=1)
    decoy |= np.array([bool(headers.DECOY_ID.match(name)) for name in names], bool)
    notes = [f"{decoy.sum()} decoy and contaminant rows are left out."] if decoy.any() else []
    if tests := [title for title in titles if headers.STATISTIC.fullmatch(title)]:
        notes.append(
            f"The table carries statistics ({listing(tests)}), which are not used. If its rows "
            "were selected by them, the test patients took part and every score is too high."
        )
    return rows[~decoy], list(np.array(names, object)[~decoy]), notes


def _row_names(at: Location, rows: np.ndarray) -> list[str]:
    """A known id column, else the first column, else the position (m/z and time, or x and y)."""
    grid, titles = at.cells.grid[rows], [title.lower() for title in at.cells.grid[at.line]]
    known = [titles.index(name) for name in headers.FEATURE_IDS if name in titles]
    placed = {n: c for n, c in _annotation_columns(at).items() if n != "signal_to_noise"}
    leading = [
        column
        for column in range(min(at.positions))
        if grid[:, column].any()
        and column not in placed.values()
        and (column == 0 or not grid[:, :column].any() or not is_number(grid[0, column]))
    ]
    choices = [list(grid[:, column]) for column in [*known, *leading[:1]]]
    if placed:
        columns = [[n + t.replace(",", ".") for t in grid[:, c]] for n, c in placed.items()]
        choices.append(["_".join(parts) for parts in zip(*columns, strict=True)])
    choices = choices or [[f"feature_{number + 1}" for number in range(len(rows))]]
    return next((n for n in choices if len(set(n)) == len(n) and all(n)), choices[0])


def _annotation_columns(at: Location) -> dict[str, int]:
    columns: dict[str, int] = {}
    for name, pattern in headers.ANNOTATIONS.items():
        for column, title in enumerate(at.cells.grid[at.line]):
            below = at.cells.grid[at.line + 1 :, column]
            if (
                pattern.fullmatch(title)
                and column not in at.positions
                and any(map(is_number, below))
            ):
                columns.setdefault(name, column)
    return columns


def _annotations(at: Location, rows: np.ndarray, decimal: str | None) -> dict[str, np.ndarray]:
    columns = _annotation_columns(at)
    # Read beside a sample's values, so that both settle on one decimal mark.
    block = at.cells.numbers(rows, [*columns.values(), at.positions[0]], decimal)
    found = dict(zip(columns, block.T, strict=False))
    if "time" in found:
        found["time"] = in_minutes(found["time"], at.cells.grid[at.line, columns["time"]])
    return found


def in_minutes(times: np.ndarray, header: str) -> np.ndarray:
    """With no unit in the header, times beyond three hours' worth of minutes are seconds."""
    stated = re.search(r"min|(?<![a-z])s(ec)?\b", header.lower())
    seconds = stated[0] != "min" if stated else np.nanmax(times, initial=0) > 180
    return times / 60 if seconds else times


def _measured(
    at: Location,
    lines: np.ndarray,
    names: list[str],
    features: str | Sequence[str] | None,
    exclude: Collection[str],
    notes: list[str],
) -> list[int]:
    """Which lines are measurements: those asked for, else all but text and bookkeeping."""
    excluded = {name.casefold() for name in exclude}
    if features is not None:
        chosen = headers.select(names, features, at.cells.name)
        return [index for index in chosen if names[index].casefold() not in excluded]
    grid = (at.cells.grid.T if at.in_rows else at.cells.grid)[:, at.positions]
    describes = [
        name.casefold() in excluded or _describes_sample(name, grid[line])
        for name, line in zip(names, lines, strict=True)
    ]
    if any(describes):
        notes.append(f"Not taken as features: {listing(np.array(names)[describes])}.")
    return [index for index, drop in enumerate(describes) if not drop]


def _describes_sample(name: str, cells: np.ndarray) -> bool:
    if headers.BOOKKEEPING.fullmatch(name) or headers.SUMMARY.fullmatch(name):
        return True
    if is_number(cells[0]) and not headers.LABEL.fullmatch(name):
        return False
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    words = [cell for cell in filled if not is_number(cell) and cell[0] != "#"]  # not #DIV/0!
    return bool(words) if headers.LABEL.fullmatch(name) else len(words) == len(filled) > 1


def _check_names(at: Location, lines: np.ndarray, names: list[str]) -> None:
    across = "columns" if at.in_rows else "rows"
    if not names:
        raise InputError(f"{at.cells.name} has no numeric features for these samples.")
    for name, count in Counter(names).items():
        if count > 1 or not name:
            places = listing(lines[np.array(names) == name] + 1)
            fault = f"the feature {name!r} is repeated" if name else "a feature has no name"
            raise InputError(f"{at.cells.name}, {across} {places}: {fault}. Give each its own.")
