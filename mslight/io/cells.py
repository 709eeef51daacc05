"""CSV, TSV and Excel files, gzipped or not, as grids of text. Every table reader starts here."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook

from mslight.errors import InputError
from mslight.io.files import unescape
from mslight.io.numbers import UnreadableNumber, parse_numbers

MAX_BYTES = 1024**3  # after unpacking
MAX_CELLS = 100_000_000
_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class Cells:
    """One worksheet. Cells are stripped text; empty rows are kept, so row i is line i + 1."""

    name: str  # the file, and the worksheet if there are several
    grid: np.ndarray  # (row, column) of str
    widths: np.ndarray  # cells written on each row, before padding
    separator: str = ""  # empty for Excel
    worksheet: str = ""

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, row {row + 1}, column {column + 1}"

    def numbers(
        self,
        rows: Sequence[int] | np.ndarray,
        columns: Sequence[int] | np.ndarray,
        decimal: str | None = None,
    ) -> np.ndarray:
        """The block (rows, columns) as floats, NaN where missing, with one decimal mark."""
        block = self.grid[np.ix_(np.asarray(rows, int), np.asarray(columns, int))]
        try:
            return parse_numbers(block.ravel(), self.separator, decimal).reshape(block.shape)
        except UnreadableNumber as error:
            row, column = divmod(error.index, block.shape[1])
            raise InputError(f"{self.place(rows[row], columns[column])}: {error}") from None


def read_cells(path: str | Path) -> Cells:
    """The first worksheet that has any content."""
    return read_worksheets(path)[0]


def read_worksheets(path: str | Path) -> list[Cells]:
    content = _read_bytes(Path(path))
    read = _read_excel if content.startswith(_EXCEL) else _read_text
    sheets = [sheet for sheet in read(content, str(path)) if (sheet.grid != "").any()]
    if not sheets:
        raise InputError(f"{path} is empty. Export it again.")
    return sheets


def _read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path and the file.") from None
    _check_size(len(content), str(path))
    return content


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} unpacks to over 1 GB, the limit for a table. Export less.")


def _check_cells(rows: int, columns: int, name: str) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells, the limit. Export less.")


def _read_excel(content: bytes, name: str) -> list[Cells]:
    try:
        if content.startswith(b"PK"):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            _check_size(sum(part.file_size for part in parts), name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = []
        for title in book.sheet_names:
            rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            where = f"{name} (worksheet {title})" if len(book.sheet_names) > 1 else name
            sheets.append(_to_cells((map(_excel_text, row) for row in rows), where))
            sheets[-1].worksheet = title
        return sheets
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is not a readable workbook: {error}. Save it again.") from None


def _excel_text(value: object) -> str:
    # Excel holds the id 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _read_text(content: bytes, name: str) -> list[Cells]:
    # In a fixed order, after any byte-order mark: a statistical guess misreads short UTF-8 files.
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{name} is not text or a workbook. Save it as CSV (UTF-8) or XLSX.")
    csv.field_size_limit(2**24)  # MS-DIAL keeps whole spectra in a cell
    try:
        separator = _find_separator(text)
        _check_cells(1, text.count(separator), name)
        return [_to_cells(_split(text, separator), name, separator)]
    except csv.Error as error:
        raise InputError(f"{name} is not valid CSV: {error}. Look for a stray quote.") from None


def _split(text: str, separator: str) -> Iterable[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _find_separator(text: str) -> str:
    """The separator under which most rows are equally wide; a title or a note is outvoted."""
    head = text[: 2**22]
    if re.fullmatch(r"[^,\n]*\n(\s*-?\d+(,\d+)?\s*?(\n|\Z))+\s*", head[:2000].rsplit("\n", 1)[0]):
        return ";"  # one column of numbers with decimal commas

    def agreeing_rows(separator: str) -> int:
        rows = islice(filter(any, _split(head, separator)), 200)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    return max("\t;,|", key=agreeing_rows)  # on a tie, commas are decimal marks


def _to_cells(rows: Iterable[Iterable[str]], name: str, separator: str = "") -> Cells:
    lines = [[unescape(cell.strip()) for cell in row] for row in rows]
    widths = np.array([len(line) for line in lines], int)
    _check_cells(len(lines), int(widths.max(initial=0)), name)
    grid = np.full((len(lines), widths.max(initial=0)), "", object)
    for row, line in enumerate(lines):
        grid[row, : len(line)] = line
    return Cells(name, grid, widths, separator)
