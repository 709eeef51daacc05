"""Spectra as columns of text, after any titles and comments: one, side by side, or stacked."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

import numpy as np
from pyarrow import csv as arrow_csv

from mslight.errors import InputError
from mslight.io.formats import GZIP_START
from mslight.io.runs.arrays import Peaks
from mslight.io.spot import SPOT_COLUMN, Names

MAX_BYTES = 128 << 20  # after unpacking
MAX_HEADING = 1000  # lines above the numbers
MAX_LINE = 100_000  # characters that are looked at
SHORTEST = 8  # points of a spectrum that follows another with nothing between
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,' \u00a0\u202f]*([eE][+-]?\d+)?")
_MZ = re.compile(r"(?<![a-z])(m[/._ ]?z|mass)(?![a-z])")
_INTENSITY = re.compile(r"(?<![a-z])(int(ens(ity|ities)?)?|height|abundance|counts?)(?![a-z])")
_DERIVED = re.compile(r"rel|norm|base|noise|smooth|%|^r\.")  # another form of the same intensities
_NO_MZ = re.compile(r"(?<![a-z])(bins?|index|time|tof|rt)(?![a-z])")
_COMMENT = re.compile(r"%|#(?!N/A|[A-Z/0]+[!?])")  # not Excel's errors, such as #VALUE!
_BLANK = ",; \t"
_FORMATS = "Give a Bruker folder, mzML, mzXML, or text with columns of m/z and intensity."


Spectra = list[tuple[Names, Peaks]]


def read_text(path: Path) -> Spectra:
    return _read_lines(str(path), _read_text(path).splitlines())


def read_workbook(path: Path) -> Spectra:
    """Those of each worksheet that has any."""
    from mslight.io.cells import read_worksheets  # pandas is slow to import

    found: Spectra = []
    for cells in (sheets := read_worksheets(path)):
        lines = ["\t".join(row) for row in cells.grid]
        if _find_numbers(lines) or (cells is sheets[-1] and not found):
            own = _read_lines(cells.name, lines)
            found += [(names if len(own) > 1 else (cells.worksheet,), xy) for names, xy in own]
    return found


def _read_lines(where: str, lines: list[str]) -> Spectra:
    """Two columns are m/z and intensity, unless headed otherwise. Of more, the header decides."""
    lines = _turned(lines)
    if not (found := _find_numbers(lines)):
        raise InputError(f"{where} is not a spectrum. {_FORMATS}")
    first, separator = found
    row = _split(lines[first], separator)
    while first and _is_faulty_row(_split(lines[first - 1], separator), row):
        first -= 1
    heading = [line.lstrip("#% ") for line in lines[:first] if line.strip(_BLANK)]
    above, header = (_split(line, separator) for line in ["", "", *heading][-2:])
    header = header if heading else []
    if separator != "," and len(row) == len(header) + 1:
        header = ["", *header]  # R's write.table does not head its row names.
    pairs = _choose_columns(where, [title.lower() for title in header], row, len(lines) - first)
    if len(pairs) > 1:
        return _side_by_side(where, lines, first, separator, pairs, [above, header])
    table = _parse_plain(lines[first:], separator, pairs[0])
    if table is None:
        width = max(len(row), len(header))
        table, places = _parse_any(where, lines, first, separator, pairs[0], width)
    elif len(table) == len(lines) - first:
        places = np.arange(first, len(lines))
    else:  # there are empty lines
        places = first + np.flatnonzero(list(map(bool, map(str.strip, lines[first:]))))
    if not table[:, 0].max() > 0:
        raise InputError(f"{where} has no m/z above 0. Export it as columns of m/z and intensity.")
    if len(table) > SHORTEST and np.array_equal(table[:, 0], np.arange(len(table))):
        raise InputError(f"{where} counts its points from 0, in place of m/z. Export it with m/z.")
    label = next((p for p, title in enumerate(header) if SPOT_COLUMN.fullmatch(title)), None)
    if label is not None and label not in pairs[0]:
        spots = np.array(["".join(_split(lines[p], separator)[label : label + 1]) for p in places])
        if len(names := dict.fromkeys(spots.tolist())) > 1:
            return [((n,), (table[spots == n, 0], table[spots == n, 1])) for n in names]
    return _stacked(where, table, lines, places)


def _turned(lines: list[str]) -> list[str]:
    """A plate with a spectrum on each line, under a line of m/z values, as columns."""
    separator = max("\t;,", key=lines[0].count) if lines else ","
    cells = lines[0].replace('"', "").split(separator) if lines else []
    if len(cells) < 2 * SHORTEST or _NUMBER.fullmatch(cells[0]) or len(lines) >= len(cells):
        return lines
    if not all(_NUMBER.fullmatch(cell.strip()) for cell in cells[1:] if cell):
        return lines
    rows = [["m/z", *cells[1:]], *csv.reader(filter(None, lines[1:]), delimiter=separator)]
    return [separator.join(column) for column in zip_longest(*rows, fillvalue="")]


def _side_by_side(
    where: str,
    lines: list[str],
    first: int,
    separator: str | None,
    pairs: list[tuple[int, int]],
    headers: list[list[str]],
) -> Spectra:
    """A spectrum may end before the others."""
    width = max(map(max, pairs)) + 1
    rows = [(_split(line, separator, None) + [""] * width)[:width] for line in lines[first:]]
    above, header = ((titles + [""] * width)[:width] for titles in headers)
    found: Spectra = []
    for mz, intensity in pairs:
        own = [f"{row[mz]}\t{row[intensity]}" if row[intensity] else "" for row in rows]
        table = _parse_plain(list(filter(None, own)), "\t", (0, 1)) if any(own) else None
        if table is None and any(own):
            table = _parse_any(where, [""] * first + own, first, "\t", (0, 1), 2)[0]
        titles = ((header, intensity), (above, intensity), (above, mz), (header, mz))
        names = tuple(row[p] for row, p in titles if row.count(row[p]) == 1)
        found += [] if table is None else [(names, (table[:, 0], table[:, 1]))]
    return found


def _stacked(where: str, table: np.ndarray, lines: list[str], places: np.ndarray) -> Spectra:
    """Another spectrum begins where the m/z starts again. `places` are the points' lines."""
    steps = np.diff(table[:, 0])
    starts = 1 + np.flatnonzero(steps * (np.sign(np.median(steps)) if len(steps) else 1) < 0)
    between = {
        start: [
            line.strip("#% " + _BLANK)
            for line in lines[end + 1 : places[start]]
            if line.strip(_BLANK)
        ]
        for start, end in zip(np.r_[0, starts], np.r_[-1, places[starts - 1]], strict=True)
    }
    parts = np.split(table, starts)
    overlap = all(p[:, 0].min() < np.median(parts[0][:, 0]) < p[:, 0].max() for p in parts)
    apart = all(between[start] for start in starts)
    if not len(starts) or not (apart or (overlap and min(map(len, parts)) >= SHORTEST)):
        parts, between = [table], {0: []}
    for gap in np.setdiff1d(1 + np.flatnonzero(np.diff(places) > 1), list(between)):
        for place in range(places[gap - 1] + 1, places[gap]):
            if (line := lines[place].strip(_BLANK)) and not _COMMENT.match(line):
                raise _bad_line(where, place, line)
    titles = Counter(line for found in between.values() for line in found)
    names = [tuple(line for line in found if titles[line] == 1) for found in between.values()]
    return [(name, (part[:, 0], part[:, 1])) for name, part in zip(names, parts, strict=True)]


def _bad_line(where: str, place: int, line: str) -> InputError:
    return InputError(
        f"{where}, line {place + 1}: {line[:40]!r} is not an m/z and an intensity. Correct or "
        "delete it; if the file is cut short, copy it again."
    )


def _read_text(path: Path) -> str:
    try:
        with open(path, "rb") as plain:
            file = gzip.GzipFile(fileobj=plain) if plain.peek().startswith(GZIP_START) else plain
            content = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Copy it again.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for one spectrum.")
    text = content.decode(json.detect_encoding(content), "replace")
    if "\0" in text:
        raise InputError(
            f"{path} is in a binary format that is not read, or is damaged. {_FORMATS}"
        )
    return text


def _split(line: str, separator: str | None, most: int | None = MAX_LINE) -> list[str]:
    line = line[:most].rstrip(_BLANK)
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    line = line if separator else line.lstrip()
    cells = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_numbers(lines: list[str]) -> tuple[int, str | None] | None:
    """The first line of the numbers, and what parts them: None stands for spaces."""
    for index, line in enumerate(lines[:MAX_HEADING]):
        marks = [mark for mark in "\t;|" if mark in line.strip()]
        if not marks and "," in line and not re.search(r'\d"? +"?[+-]?[\d.]', line):
            marks = [","]
        separator = marks[0] if marks else None
        cells = [cell for cell in _split(line, separator) if cell]
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        above = lines[index - 1].lower() if index else ""
        headed = _MZ.search(above) and _INTENSITY.search(above) and not _COMMENT.match(line)
        if sum(numeric) >= 2 and (numeric[0] or headed) and cells != ["0", "1"]:  # pandas' header
            return index, separator
    return None


def _is_faulty_row(cells: list[str], row: list[str]) -> bool:
    """A line just above the numbers that has one of them is no title, and is not passed over."""
    if not 0 < len(cells) <= len(row) or _COMMENT.match(cells[0]):
        return False
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) == 1


def _choose_columns(
    where: str, header: list[str], row: list[str], rows: int
) -> list[tuple[int, int]]:
    """The m/z and intensity of each spectrum."""
    titles = header[: len(row)] if len(header) >= len(row) else [""] * len(row)
    mz = [column for column, title in enumerate(titles) if _MZ.search(title)]
    words = {
        p: found[0]
        for p, t in enumerate(titles)
        if p not in mz[:1] and (found := _INTENSITY.search(t))
    }
    plain = {p: word for p, word in words.items() if not _DERIVED.search(titles[p])} or words
    intensity = [p for p, word in plain.items() if word == next(iter(plain.values()))]
    filled = [column for column, cell in enumerate(row) if cell]
    if mz and intensity:
        own = mz if len(mz) == len(intensity) else mz[:1] * len(intensity)
        return list(zip(own, intensity, strict=True))
    if len(filled) == 2:
        axis, other = filled[::-1] if filled[1] in mz or filled[0] in intensity else filled
        if not mz and _NO_MZ.search(titles[axis]):
            raise InputError(
                f"{where} has {titles[axis]!r} in place of m/z. Give the spectrum as it was "
                "measured, such as one from DRIAMS' folder raw, with m/z and intensity."
            )
        return [(axis, other)]
    columns = [column for column in filled if mz and column > mz[0] and column not in mz]
    if columns and rows > 1 and all(titles[column] for column in columns):  # a plate
        return [(max(axis for axis in mz if axis < column), column) for column in columns]
    raise InputError(
        f"{where} has {len(filled)} columns. Head two of them mz and intensity, or delete the "
        "others. A table of several samples goes to data.table."
    )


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
    numbers = {f"f{column}": "float64" for column in columns}
    table = arrow_csv.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        arrow_csv.ReadOptions(use_threads=False, autogenerate_column_names=True),
        arrow_csv.ParseOptions(delimiter=separator),
        arrow_csv.ConvertOptions(column_types=numbers),
    )
    return np.column_stack([table[column].to_numpy() for column in columns])


def _parse_any(
    where: str,
    lines: list[str],
    first: int,
    separator: str | None,
    columns: tuple[int, int],
    width: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The points, and the line of each. Lines that begin with no number may be titles."""
    from mslight.io.numbers import UnreadableNumber, parse_numbers  # pandas is slow to import

    cells, places = [], []
    for place, line in enumerate(lines[first:], first):
        row = _split(line, separator)
        title = not any(map(_NUMBER.fullmatch, row)) or (0 in columns and row[0][:1].isalpha())
        if not title and not _COMMENT.match(row[0]):
            if not max(columns) < len(row) <= width:
                raise _bad_line(where, place, line)
            cells += [row[column] for column in columns]
            places.append(place)
    try:
        values = parse_numbers(np.array(cells, object), separator or " ")
    except UnreadableNumber as error:
        raise InputError(f"{where}, line {places[error.index // 2] + 1}: {error}") from None
    if not (finite := np.isfinite(values)).all() or not places:
        place = places[finite.argmin() // 2] if places else first
        raise InputError(f"{where}, line {place + 1}: a value is missing. Correct or delete it.")
    return values.reshape(-1, 2), np.array(places)
