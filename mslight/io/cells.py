"""CSV, TSV, Excel and Parquet files as grids of text. Every table reader starts here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mslight.errors import InputError
from mslight.io.files import unescape
from mslight.io.numbers import (
    SET_DECIMAL,
    UnreadableNumber,
    count_errors,
    plain_numbers,
    settle_mark,
    to_numbers,
)
from mslight.io.source import Source, check_size, open_source

MAX_BYTES = 1024**3  # after unpacking
MAX_CELLS = 100_000_000
BLOCK_CELLS = 250_000
UNPACKED_CELLS = 4_000_000  # the rest of a worksheet is kept compressed

Places = Sequence[int] | np.ndarray


class _Block:
    """The cells of some rows, end to end, and one empty cell that stands for all padding.

    A Python string per cell would take seven times the memory of its number.
    """

    def __init__(self, rows: list[list[str]], packed: bool) -> None:
        self.widths = np.fromiter(map(len, rows), np.int64, len(rows))
        self.starts = np.cumsum(self.widths) - self.widths
        texts = pc.utf8_trim_whitespace(pa.array([*chain.from_iterable(rows), ""], pa.string()))
        if pc.any(pc.starts_with(texts, "'")).as_py():
            texts = pa.array(map(unescape, texts.to_pylist()), pa.string())
        self.errors = count_errors(texts)
        lengths = pc.binary_length(texts).to_numpy()
        seen = np.append(0, np.cumsum(lengths > 0))
        self.filled = seen[self.starts + self.widths] - seen[self.starts]
        last_filled = np.searchsorted(seen, seen[self.starts + self.widths])
        self.reach = np.maximum(last_filled - self.starts, 0)
        self._count, self._size = len(texts), int(lengths.sum())
        self._texts = None if packed else texts
        parts = (lengths, texts.buffers()[2][: self._size]) if packed else ()
        self._packed = [pa.compress(part, "zstd", asbytes=True) for part in parts]

    def take(self, rows: np.ndarray, columns: np.ndarray) -> pa.Array:
        written = columns < self.widths[rows, None]
        places = np.where(written, self.starts[rows, None] + columns, self._count - 1)
        return (self._unpack() if self._texts is None else self._texts).take(places.ravel())

    def _unpack(self) -> pa.Array:
        offsets = np.zeros(self._count + 1, np.int32)
        lengths = pa.decompress(self._packed[0], 4 * self._count, "zstd")
        np.cumsum(np.frombuffer(lengths, np.int32), out=offsets[1:])
        content = pa.decompress(self._packed[1], self._size, "zstd")
        return pa.StringArray.from_buffers(self._count, pa.py_buffer(offsets), content)


@dataclass
class Cells:
    """One worksheet. Cells are stripped text; empty rows are kept, so row i is line i + 1."""

    name: str  # the file, and the worksheet if there are several
    blocks: list[_Block]  # the first holds the first row alone
    separator: str = ""  # empty for Excel and Parquet
    worksheet: str = ""
    lines_above: int = 0  # for a section of a file
    header_rows: int | None = None  # how many, where the format says

    @cached_property
    def widths(self) -> np.ndarray:
        """Cells written on each row."""
        return np.concatenate([block.widths for block in self.blocks])

    @cached_property
    def filled(self) -> np.ndarray:
        """Cells that are not empty on each row."""
        return np.concatenate([block.filled for block in self.blocks])

    @cached_property
    def reach(self) -> np.ndarray:
        """Cells on each row up to the last that is not empty."""
        return np.concatenate([block.reach for block in self.blocks])

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.widths), int(self.widths.max(initial=0))

    @cached_property
    def grid(self) -> np.ndarray:
        """(row, column) of str. For a file that may be large, ask `text` for a part."""
        return self.text()

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, row {row + 1 + self.lines_above}, column {column + 1}"

    def row(self, row: int) -> np.ndarray:
        return self.text([row])[0]

    def top(self, rows: int, columns: int = MAX_CELLS) -> np.ndarray:
        """The corner at the top left, at most this large."""
        return self.text(range(self.shape[0])[:rows], range(self.shape[1])[:columns])

    def text(self, rows: Places | None = None, columns: Places | None = None) -> np.ndarray:
        """The block (rows, columns) as an array of str. By default, all rows or columns."""
        rows = range(self.shape[0]) if rows is None else rows
        columns = range(self.shape[1]) if columns is None else columns
        block = np.empty((len(rows), len(columns)), object)
        for part, texts in self.chunks(rows, columns):
            block[part] = texts.to_numpy(zero_copy_only=False).reshape(len(part), len(columns))
        return block

    def chunks(self, rows: Places, columns: Places) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """The block (rows, columns) in parts: positions within `rows`, and their cells flat."""
        rows, columns = _indices(rows), _indices(columns)
        order = np.argsort(rows, kind="stable")
        starts = np.cumsum([0, *(len(block.widths) for block in self.blocks)])
        cuts = np.searchsorted(rows[order], starts)
        for number in np.flatnonzero(np.diff(cuts)):
            part = order[cuts[number] : cuts[number + 1]]
            yield part, self.blocks[number].take(rows[part] - starts[number], columns)

    def numbers(
        self, rows: Places, columns: Places, decimal: str | None = None, limits: bool = False
    ) -> np.ndarray:
        """The block (rows, columns) as floats, NaN where missing, with one decimal mark.

        A feature table has `limits`: `< LOD` is NaN and `> ULOQ` is infinite.
        """
        values = np.empty((len(rows), len(columns)))
        if decimal is None and self.separator != ";":
            for part, texts in self.chunks(rows, columns):
                if (found := plain_numbers(texts, limits)) is None:
                    break
                values[part] = found.reshape(len(part), len(columns))
            else:
                return values
        part = np.argsort(_indices(rows), kind="stable")
        try:
            chunks = (texts for _, texts in self.chunks(rows, columns))
            mark = decimal or settle_mark(chunks, self.separator, SET_DECIMAL if limits else "")
            for part, texts in self.chunks(rows, columns):
                values[part] = to_numbers(texts, mark, limits).reshape(len(part), len(columns))
        except UnreadableNumber as error:
            row, column = divmod(error.index, len(columns))
            raise InputError(f"{self.place(rows[part[row]], columns[column])}: {error}") from None
        return values

    def errors(self, rows: Places, columns: Places) -> int:
        """How many of these cells hold a spreadsheet's error."""
        if not any(block.errors for block in self.blocks):
            return 0
        return sum(count_errors(texts) for _, texts in self.chunks(rows, columns))

    def with_row_names_headed(self) -> "Cells":
        """R's write.table leaves out the header of the row names, which shifts all the others."""
        widths = self.widths[self.widths > 0]
        short = self.widths[0] == widths[-1] - 1 > 1 and (widths[1:] == widths[-1]).all()
        if not short or self.reach.max() < widths[-1]:
            return self
        return replace(self, blocks=[_Block([["", *self.row(0)[:-1]]], False), *self.blocks[1:]])


def read_cells(path: str | Path) -> Cells:
    """The first worksheet that has any content."""
    return read_worksheets(path)[0]


def read_worksheets(path: str | Path | Source, errors: bool = False) -> list[Cells]:
    """A workbook's error cells are empty, or with `errors` are as Excel shows them."""
    source = path if isinstance(path, Source) else open_source(path)
    name = str(source.path)
    if source.kind == "workbook":
        sheets = [
            replace(to_cells(rows, f"{name} (worksheet {title})"), worksheet=title)
            for title, rows in source.worksheets(MAX_BYTES, errors)
        ]
        sheets = [replace(sheets[0], name=name)] if len(sheets) == 1 else sheets
    elif source.kind == "parquet":
        sheets = [to_cells(_parquet_rows(source), name)]
    else:
        check_size(source.path.stat().st_size, MAX_BYTES, source.path)
        sheets = [to_cells(source.split(text_lines(source)), name, source.separator)]
    sheets = [sheet for sheet in sheets if sheet.filled.any()]
    if not sheets:
        raise InputError(f"{name} is empty. Export it again.")
    return sheets


def text_lines(source: Source) -> Iterator[str]:
    """A text file's lines, as far as the limits allow."""
    size = 0
    with source.text() as file:
        while line := file.readline(MAX_BYTES + 1):
            size += len(line)
            check_size(size, MAX_BYTES, source.path)
            if len(line) > MAX_CELLS:
                check_cells(1, line.count(source.separator), str(source.path))
            yield line


def to_cells(rows: Iterable[list[str]], name: str, separator: str = "") -> Cells:
    blocks: list[_Block] = []
    waiting: list[list[str]] = []
    count = widest = cells = stored = 0
    for row in rows:
        waiting.append(row)
        count, widest, cells = count + 1, max(widest, len(row)), cells + len(row) + 1
        if cells - stored > BLOCK_CELLS or not blocks:
            check_cells(count, max(widest, 1), name)
            blocks.append(_Block(waiting, packed=cells > UNPACKED_CELLS))
            waiting, stored = [], cells
    check_cells(count, widest, name)
    return Cells(name, [*blocks, _Block(waiting, packed=False)], separator)


def check_cells(rows: int, columns: int, name: str) -> None:
    if rows * columns > MAX_CELLS:
        raise InputError(f"{name} has over {MAX_CELLS:,} cells, the limit. Export less.")


def as_text(column: pa.Array) -> pa.Array:
    """A typed column as it would be written. A nested one has no such form, and is empty."""
    if pa.types.is_nested(column.type):
        return pa.repeat("", len(column))
    return pc.cast(column, pa.string()).fill_null("")


def _parquet_rows(source: Source) -> Iterator[list[str]]:
    with source.parquet() as file:
        names = file.schema_arrow.names
        check_cells(file.metadata.num_rows, len(names), str(source.path))
        # pandas stores its index last.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        order = sorted(range(len(names)), key=lambda column: names[column] not in index)
        yield ["" if names[c].startswith("__index_level_") else names[c] for c in order]
        for batch in file.iter_batches(4 * BLOCK_CELLS // max(len(names), 1) + 1):
            columns = [as_text(batch.column(column)).to_pylist() for column in order]
            yield from map(list, zip(*columns, strict=True))


def _indices(places: Places) -> np.ndarray:
    if isinstance(places, range):
        return np.arange(places.start, places.stop, places.step)
    return np.asarray(places, np.int64)
