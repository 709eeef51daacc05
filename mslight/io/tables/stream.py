"""A few columns of a very long file, some rows at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from mslight.errors import InputError
from mslight.io.cells import Cells, as_text
from mslight.io.source import Source

CHUNK = 2**20  # bytes parsed at a time, which stay in the processor's cache
BATCH = 2**18  # rows
_AHEAD = 32  # chunks
_THREADS = min(4, os.cpu_count() or 1)


class Batch:
    """Some rows of a report, by column."""

    def __init__(self, columns: Iterable[int], cells: Iterable[pa.Array]) -> None:
        self._cells = dict(zip(columns, cells, strict=True))
        self._encoded: dict[int, pa.DictionaryArray] = {}

    def __getitem__(self, column: int) -> pa.Array:
        return self._cells[column]

    def encoded(self, column: int) -> pa.DictionaryArray:
        """As its distinct texts, which are few, and each row's place among them."""
        if column not in self._encoded:
            self._encoded[column] = as_text(self[column]).dictionary_encode()
        return self._encoded[column]


def from_text(
    source: Source, skip: int, width: int, trimmed: bool, columns: Sequence[int]
) -> Iterator[Batch]:
    """After `skip` lines, rows of `width` cells, or if `trimmed` without their last empty ones."""
    columns = sorted(columns)

    def parse(chunk: bytes) -> list[pa.Array]:
        chunk = _padded(chunk, source.separator.encode(), width) if trimmed else chunk
        parts = _unquoted(chunk, source.separator, width, columns)
        return parts or _any_csv(chunk, source, width, columns)

    waiting: list[list[pa.Array]] = []
    rows = 0
    for parts in _in_threads(parse, source.chunks(skip, CHUNK)):
        waiting.append(parts)
        rows += len(parts[0])
        if rows >= BATCH:
            yield _joined(waiting, columns)
            waiting, rows = [], 0
    if rows:
        yield _joined(waiting, columns)


def _padded(chunk: bytes, separator: bytes, width: int) -> bytes:
    rows = chunk.splitlines()
    return b"".join(row + separator * (width - 1 - row.count(separator)) + b"\n" for row in rows)


def _in_threads(parse: Callable[[bytes], list], chunks: Iterator[bytes]) -> Iterator[list]:
    """In order. `Executor.map` would read the whole file first."""
    with ThreadPoolExecutor(_THREADS) as threads:
        running = deque(threads.submit(parse, chunk) for chunk in islice(chunks, _AHEAD))
        while running:
            running.extend(threads.submit(parse, chunk) for chunk in islice(chunks, 1))
            yield running.popleft().result()


def _joined(chunks: list[list[pa.Array]], columns: Sequence[int]) -> Batch:
    return Batch(columns, map(pa.concat_arrays, zip(*chunks, strict=True)))


def _unquoted(
    chunk: bytes, separator: str, width: int, columns: Sequence[int]
) -> list[pa.Array] | None:
    """Full rows with no quotes, as makers write them, are cut at their separators. Else None.

    That takes half the time of Arrow's parser, which also walks the columns that are not needed.
    """
    if b'"' in chunk:
        return None
    content = np.frombuffer(chunk, np.uint8)
    breaks = content == ord("\n")
    rows = np.count_nonzero(breaks)
    breaks |= content == ord(separator)
    ends = np.flatnonzero(breaks)
    if len(ends) != rows * width or (content[ends[width - 1 :: width]] != ord("\n")).any():
        return None
    cells = (np.arange(rows)[:, None] * width + columns).ravel()
    starts, stops = np.where(cells > 0, ends[cells - 1] + 1, 0), ends[cells]
    # Arrow's strings lie end to end, so every other one is the text between two needed cells.
    bounds = np.column_stack([starts, stops]).astype(np.int32)
    spans = pa.StringArray.from_buffers(bounds.size - 1, pa.py_buffer(bounds), pa.py_buffer(chunk))
    texts = spans.take(np.arange(0, bounds.size, 2).reshape(rows, -1).T.ravel())
    edges = np.minimum(content[starts].view(np.int8), content[stops - 1].view(np.int8))
    if ((edges <= ord(" ")) & (starts < stops)).any():  # a space, or beyond ASCII
        texts = pc.utf8_trim_whitespace(texts)
    return [texts[start : start + rows] for start in range(0, len(texts), rows)]


def _any_csv(chunk: bytes, source: Source, width: int, columns: Sequence[int]) -> list[pa.Array]:
    wanted = [str(column) for column in columns]
    ragged: list[csv.InvalidRow] = []

    def on_ragged(row: csv.InvalidRow) -> str:
        if row.actual_columns > 1 and row.text.strip(f"{source.separator} "):
            ragged.append(row)
            return "error"
        return "skip"  # a remark or an empty row

    names = [str(column) for column in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(chunk),
            csv.ReadOptions(use_threads=False, block_size=len(chunk) + 1, column_names=names),
            csv.ParseOptions(delimiter=source.separator, invalid_row_handler=on_ragged),
            csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        cause = f"cannot be read: {error}"
        for row in ragged[:1]:
            cause = f"has a row of {row.actual_columns} cells, not {width}: {row.text[:80]!r}"
        raise InputError(
            f"{source.path} {cause}. The file may be cut short, or a cell holds the "
            "separator without quotes. Export it again."
        ) from None
    return [pc.utf8_trim_whitespace(table[name].combine_chunks()) for name in wanted]


def from_parquet(source: Source, titles: list[str], columns: Sequence[int]) -> Iterator[Batch]:
    with source.parquet() as file:
        wanted = [titles[place] for place in columns]
        for batch in file.iter_batches(BATCH, columns=wanted, use_threads=False):
            yield Batch(columns, (batch[title] for title in wanted))


def from_worksheet(cells: Cells, header: int, columns: Sequence[int]) -> Iterator[Batch]:
    rows = range(header + 1, cells.shape[0])
    for parts in zip(*(cells.chunks(rows, [place]) for place in columns), strict=True):
        yield Batch(columns, (texts for _, texts in parts))
