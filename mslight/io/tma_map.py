"""Where a sheet or a drawn map says that each core is, as a sheet with a row per core."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.cells import Cells, read_worksheets
from mslight.io.sheet import Sheet

MAX_LINES = 200  # rows or columns of a map
_BLANK = ("", "-", "–", "empty", "blank", "none", "n/a")


def grid_places(sheet: Sheet) -> np.ndarray:
    """(core, 2): row and column from 1, where A counts as 1; 0 where not given."""
    places = np.zeros((len(sheet), 2), int)
    for axis, role in enumerate(("row", "column")):
        for index, text in enumerate(sheet.text(role)):
            places[index, axis] = number = _line_number(text)
            if text and not 1 <= number <= MAX_LINES:
                raise InputError(
                    f"{sheet.path}, row {sheet.frame.index[index]}: {role} is {text!r}. "
                    f"Count from 1 (or A) at the top left, up to {MAX_LINES}."
                )
    return places


def map_cells(sheet: Sheet) -> np.ndarray:
    """(row, column): the position in one slide's sheet of the core there, or -1."""
    places = grid_places(sheet)
    cells, listed = np.full(places.max(0, initial=1), -1), np.flatnonzero(places.all(1))
    cells[tuple(places[listed].T - 1)] = listed
    return cells


def _line_number(text: str) -> int:
    if re.fullmatch(r"[A-Za-z]", text):
        return ord(text.upper()) - ord("A") + 1
    whole = re.fullmatch(r"([0-9]{1,4})([.,]0*)?", text)
    return int(whole[1]) if whole else 0


def cores_from_map(path: Path, patients: Sheet) -> Sheet:
    """A row for each cell of the map of each slide. Ids that `patients` lacks are controls."""
    key = "sample" if patients.has("sample") and not patients.has("patient") else "patient"
    patients.require(key)
    worksheets, files = read_worksheets(path), np.array(patients.files())
    slides = []
    for file in dict.fromkeys(files):
        rows = patients.frame[files == file]
        ids = rows[key].str.casefold()
        if ids.duplicated().any():
            raise InputError(
                f"{patients.path} lists {listing(rows[key][ids.duplicated()].unique())} twice for "
                f"{file.name}. With data.map, give one row per patient and slide."
            )
        drawn = _trim(_choose_worksheet(worksheets, file, set(ids)), set(ids))
        row, column = np.nonzero(drawn != "")
        found = pd.Index(ids).get_indexer([text.casefold() for text in drawn[row, column]])
        cores = rows.iloc[found].drop(columns=["x", "y"], errors="ignore").astype(object)
        cores.iloc[found < 0] = ""
        cores["file"] = rows["file"].iloc[0]
        cores["patient"] = np.where(found < 0, drawn[row, column], cores[key])
        cores["role"] = np.where(found < 0, "qc", cores.get("role", ""))
        cores["row"], cores["column"] = (row + 1).astype(str), (column + 1).astype(str)
        cores["sample"] = [
            f"{patient}_{file.stem}_r{r + 1}c{c + 1}"
            for patient, r, c in zip(cores["patient"], row, column, strict=True)
        ]
        slides.append(cores)
    return replace(patients, frame=pd.concat(slides).astype(object))


def _choose_worksheet(worksheets: list[Cells], file: Path, ids: set[str]) -> Cells:
    """The worksheet named after the slide, or else the one that has most of its patients."""
    title = f"(worksheet {file.stem})".casefold()
    choices = [cells for cells in worksheets if cells.name.casefold().endswith(title)] or worksheets
    hits = [len(ids & {text.casefold() for text in cells.grid.ravel()}) for cells in choices]
    if not max(hits):
        raise InputError(
            f"{choices[0].name} has none of the patients of {file.name} ({listing(sorted(ids), 3)})"
            ". Write the same ids in the map as in the sheet."
        )
    if hits.count(max(hits)) > 1:
        raise InputError(
            f"{choices[np.argmax(hits)].name} is not the only worksheet that could be the map of "
            f"{file.name}. Name the right one {file.stem}."
        )
    return choices[np.argmax(hits)]


def _trim(cells: Cells, ids: set[str]) -> np.ndarray:
    """The grid of ids, without margins, titles, or row and column numbers and all above them."""
    grid = cells.grid.copy()
    grid[np.isin(np.char.lower(grid.astype(str)), _BLANK)] = ""
    for line in grid:
        texts = [text for text in line if text]
        if len(texts) > 1 or (texts and (texts[0].casefold() in ids or texts[0].isalnum())):
            break  # a single word may be a control core
        line[:] = ""
    grid = _crop(grid)
    for top, left in np.ndindex(min(len(grid), 5), min(grid.shape[1], 3)):
        if _counts_up(grid[top, left + 1 :]) and _counts_up(grid[top + 1 :, left]):
            grid = _crop(grid[top + 1 :, left + 1 :])
            break
    if not 0 < max(grid.shape) <= MAX_LINES:
        raise InputError(f"{cells.name} is not a grid of at most {MAX_LINES} ids a side. Trim it.")
    return grid


def _crop(grid: np.ndarray) -> np.ndarray:
    row, column = np.nonzero(grid != "")
    return grid[row.min() : row.max() + 1, column.min() : column.max() + 1] if len(row) else grid


def _counts_up(line: np.ndarray) -> bool:
    """1, 2, 3 or A, B, C, perhaps with gaps between sectors."""
    numbers = np.array([_line_number(text) for text in line if text])
    return len(numbers) > 1 and numbers[0] == 1 and set(np.diff(numbers)) <= {1, 2, 3}
