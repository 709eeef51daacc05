"""A spectrum as columns of text, after any titles and comments."""

import csv
import gzip
import io
import json
import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
from pyarrow import csv as arrow_csv

from mslight.errors import InputError
from mslight.io.runs.arrays import Peaks

MAX_BYTES = 128 << 20  # after unpacking
MAX_HEADING = 1000  # lines above the numbers
MAX_LINE = 10_000  # characters that are looked at
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?")
_MZ = re.compile(r"(?<![a-z])(m[/._ ]?z|mass)(?![a-z])")
_INTENSITY = re.compile(r"(?<![a-z])(intens(ity|ities)?|height|abundance|counts?)(?![a-z])")
_COMMENT = re.compile(r"%|#(?!N/A|[A-Z/0]+[!?])")  # not Excel's errors, such as #VALUE!
_BLANK = ",; \t"
_FORMATS = "Give a Bruker folder, mzML, mzXML, or text with columns of m/z and intensity."


def read_columns(path: Path) -> Peaks:
    """Two columns are m/z and intensity, unless headed otherwise. Of more, the header decides."""
    lines = _read_text(path).splitlines()
    first, separator = _find_numbers(path, lines)
    row = _split(lines[first], separator)
    while first and _is_faulty_row(_split(lines[first - 1], separator), row):
        first -= 1
    heading = [line for line in lines[:first] if line.strip(_BLANK)]
    header = _split(heading[-1].lstrip("#% ").lower(), separator) if heading else []
    if separator != "," and len(row) == len(header) + 1:
        header = ["", *header]  # R's write.table does not head its row names.
    columns = _choose_columns(path, header, row)
    table = _parse_plain(lines[first:], separator, columns)
    if table is None:
        width = max(len(row), len(header))
        table = _parse_any(path, lines, first, separator, columns, width)
    if not table[:, 0].max() > 0:
        raise InputError(f"{path} has no m/z above 0. Export it as columns of m/z and intensity.")
    return table[:, 0], table[:, 1]


def _read_text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Copy it again.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for one spectrum.")
    text = content.decode(json.detect_encoding(content), "replace")
    if "\0" in text:
        raise InputError(f"{path} is not text, or is damaged. {_FORMATS}")
    return text


def _split(line: str, separator: str | None) -> list[str]:
    line = line[:MAX_LINE].rstrip(_BLANK)
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    line = line if separator else line.lstrip()
    cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_numbers(path: Path, lines: list[str]) -> tuple[int, str | None]:
    """The first line of the numbers, and what parts them: None stands for spaces."""
    for index, line in enumerate(lines[:MAX_HEADING]):
        marks = [mark for mark in "\t;|" if mark in line.strip()]
        if not marks and "," in line and not re.search(r'\d"? +"?[+-]?[\d.]', line):
            marks = [","]
        separator = marks[0] if marks else None
        cells = [cell for cell in _split(line, separator) if cell]
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        if sum(numeric) >= 2 and numeric[0] and cells != ["0", "1"]:  # as pandas heads them
            return index, separator
    raise InputError(f"{path} is not a spectrum. {_FORMATS}")


def _is_faulty_row(cells: list[str], row: list[str]) -> bool:
    """A line just above the numbers that has one of them is no title, and is not passed over."""
    if not 0 < len(cells) <= len(row) or _COMMENT.match(cells[0]):
        return False
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) == 1


def _choose_columns(path: Path, header: list[str], row: list[str]) -> tuple[int, int]:
    mz, intensity = (
        [column for column, title in enumerate(header[: len(row)]) if pattern.search(title)]
        for pattern in (_MZ, _INTENSITY)
    )
    if len(header) >= len(row) and mz and intensity and mz[0] != intensity[0]:
        return mz[0], intensity[0]
    filled = [column for column, cell in enumerate(row) if cell]
    if len(filled) != 2:
        raise InputError(
            f"{path} has {len(filled)} columns. Head two of them mz and intensity, or delete the "
            "others. A table of several samples goes to data.table."
        )
    return filled[0], filled[1]


def _parse_plain(
    lines: list[str], separator: str | None, columns: tuple[int, int]
) -> np.ndarray | None:
    """At C speed; None for text that needs a closer look."""
    if separator != ",":
        text = "\n".join(lines)
        mark = "," if "," in text else "."
        # Unless some number shows it to be a decimal mark, it could part thousands.
        decimal = re.search(rf"\d{{4}}[{mark}]|[{mark}](?!\d{{3}}(?!\d))", text)
        if mark in text and not decimal and (mark == "," or separator == ";"):
            return None
        if mark == "," and "." not in text:
            lines = text.replace(",", ".").split("\n")
    with suppress(ValueError, IndexError):
        if separator:
            table = _separated(lines, separator, columns)
        else:
            table = np.loadtxt(lines, comments=None, quotechar='"', ndmin=2)[:, columns]
        if np.isfinite(table).all():
            return table
    return None


def _separated(lines: list[str], separator: str, columns: tuple[int, int]) -> np.ndarray:
    """Arrow parses numbers several times as fast as NumPy, but knows no runs of spaces."""
    numbers = {f"f{column}": "float64" for column in range(max(columns) + 1)}
    table = arrow_csv.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        arrow_csv.ReadOptions(use_threads=False, autogenerate_column_names=True),
        arrow_csv.ParseOptions(delimiter=separator),
        arrow_csv.ConvertOptions(column_types=numbers),
    )
    return np.column_stack([table[column].to_numpy() for column in columns])


def _parse_any(
    path: Path,
    lines: list[str],
    first: int,
    separator: str | None,
    columns: tuple[int, int],
    width: int,
) -> np.ndarray:
    from mslight.io.numbers import UnreadableNumber, parse_numbers  # pandas is slow to import

    cells, places = [], []
    for place, line in enumerate(lines[first:], first + 1):
        row = _split(line, separator)
        if any(row) and not _COMMENT.match(row[0]):
            if not max(columns) < len(row) <= width:
                raise InputError(
                    f"{path}, line {place}: {line[:40]!r} is not an m/z and an intensity. Correct "
                    "or delete it; if the file is cut short, copy it again."
                )
            cells += [row[column] for column in columns]
            places.append(place)
    try:
        values = parse_numbers(np.array(cells, object), separator or " ")
    except UnreadableNumber as error:
        raise InputError(f"{path}, line {places[error.index // 2]}: {error}") from None
    if not (finite := np.isfinite(values)).all():
        place = places[finite.argmin() // 2]
        raise InputError(f"{path}, line {place}: a value is missing. Correct or delete the line.")
    return values.reshape(-1, 2)
