"""The list of m/z values to image: a column of numbers, perhaps with names and roles."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.cells import Cells, read_cells

MAX_PEAKS = 10_000
_MZ_HEADERS = (r"(?<![a-z])m[/._ ]?z(?![a-z])", r"(?<![a-z])(mass|centroid)(es|s)?(?![a-z])")
_NUMBER = r"\d[\d.,]*([eE][+-]?\d+)?"


def read_mz_list(path: str | Path) -> pd.DataFrame:
    """Columns mz (ascending, each once), name, and matrix (whether `role` or `type` says so)."""
    cells = read_cells(path)
    rows = [i for i, row in enumerate(cells.grid) if any(row) and not re.match("#.", row[0])]
    first = next((i for i in rows if any(re.fullmatch(_NUMBER, c) for c in cells.grid[i])), None)
    if first is None:
        raise InputError(f"{path} holds no m/z values. Give one per row, under the header mz.")
    above = [i for i in rows if i < first]
    # Of a title, the header and a subheading, the header is the fullest.
    header = max(above, key=lambda i: np.count_nonzero(cells.grid[i]), default=-1)
    headers = [text.lower() for text in cells.grid[header]] if above else []
    column = _mz_column(cells, headers, first)
    rows = [i for i in rows if i > header and cells.grid[i, column]]
    if not 0 < len(rows) <= MAX_PEAKS:
        raise InputError(f"{path} lists {len(rows):,} peaks. Give from 1 to {MAX_PEAKS:,}.")
    # 933.320 is never a third of a million here.
    commas = all(re.fullmatch(r"\d+(,\d+)?", text) for text in cells.grid[rows, column])
    points = all(re.fullmatch(r"\d+(\.\d+)?", text) for text in cells.grid[rows, column])
    mz = cells.numbers(rows, [column], "." if points else "," if commas else None)[:, 0]
    if not (good := np.isfinite(mz) & (mz > 0)).all():
        place = cells.place(rows[np.argmin(good)], column)
        raise InputError(f"{place}: an m/z must be a number above 0. Correct or delete the row.")

    def text_under(pattern: str) -> np.ndarray:
        found = [i for i, header in enumerate(headers) if re.search(pattern, header)]
        return cells.grid[rows, found[0]] if found else np.full(len(rows), "")

    peaks = pd.DataFrame({"mz": mz, "name": text_under("name|composition|annotation|compound")})
    peaks["matrix"] = [text.lower() == "matrix" for text in text_under("^(role|type|kind)$")]
    return peaks[~peaks["mz"].round(4).duplicated()].sort_values("mz", ignore_index=True)


def _mz_column(cells: Cells, headers: list[str], first: int) -> int:
    for pattern in _MZ_HEADERS:
        named = [i for i, header in enumerate(headers) if re.search(pattern, header)]
        exact = [i for i in named if re.fullmatch(pattern, headers[i])]
        if len(exact or named) == 1:
            return (exact or named)[0]
    numeric = [i for i, text in enumerate(cells.grid[first]) if re.fullmatch(_NUMBER, text)]
    if len(numeric) != 1:
        raise InputError(f"{cells.name}: several columns could be the m/z. Head the right one mz.")
    return numeric[0]
