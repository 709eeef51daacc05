"""A table's file: text, a workbook or Parquet, gzipped or not, as rows of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import chardet
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, CellError

from mslight.errors import InputError
from mslight.io.formats import GZIP_START, format_of, not_read
from mslight.io.numbers import is_number

_SIGNATURES = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"PAR1": "parquet"}
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_PIECE = 2**20  # bytes
_MOST_PIECES = 64
_LONGEST_CELL = 2**24  # MS-DIAL keeps whole spectra in one


@dataclass(frozen=True)
class Source:
    path: Path
    kind: str  # text, workbook or parquet
    encoding: str = ""
    separator: str = ""
    head: str = ""  # how the text begins
    plain_lines: bool = False  # each line ends with the byte 10

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with _open(self.path) as file:
            yield io.TextIOWrapper(file, self.encoding, errors="replace")

    def chunks(self, skip: int, size: int) -> Iterator[bytes]:
        """The text after `skip` lines, as UTF-8, in whole lines of about `size` bytes together."""
        opened: AbstractContextManager[IO] = _open(self.path) if self.plain_lines else self.text()
        with opened as file:
            for _ in range(skip):
                file.readline()
            while chunk := file.read(size):
                chunk += file.readline(_LONGEST_CELL)
                if isinstance(chunk, bytes) and not chunk.isascii():
                    chunk = chunk.decode(self.encoding, "replace")
                chunk = chunk.encode() if isinstance(chunk, str) else chunk
                yield chunk if chunk.endswith(b"\n") else chunk + b"\n"

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        csv.field_size_limit(_LONGEST_CELL)
        try:
            yield from csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        except csv.Error as error:
            raise InputError(
                f"{self.path} is not valid CSV: {error}. Look for a stray quote."
            ) from None

    @contextmanager
    def parquet(self) -> Iterator[pq.ParquetFile]:
        try:
            with _open(self.path) as file:
                yield pq.ParquetFile(file, buffer_size=_PIECE, pre_buffer=False)
        except pa.ArrowException as error:
            raise InputError(
                f"{self.path} is not readable Parquet: {error} Export it again."
            ) from None

    def worksheets(
        self, most_bytes: int, errors: bool
    ) -> Iterator[tuple[str, Iterator[list[str]]]]:
        """Each worksheet's title and rows."""
        try:
            with _open(self.path) as file:
                content = file.read(most_bytes + 1)
            check_size(len(content), most_bytes, self.path)
            if content.startswith(b"PK"):
                parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
                check_size(sum(part.file_size for part in parts), most_bytes, self.path)
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            for title in book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                if sheet.start is not None:
                    rows = sheet.iter_rows(preserve_errors=errors)
                    yield title, _excel_rows(rows, margin=sheet.start[1])
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path} is not a readable workbook: {error}. "
                "Save it again, or unpack it if it is a ZIP archive."
            ) from None


def open_source(path: str | Path) -> Source:
    """Look at how a file begins."""
    path = Path(path)
    with _open(path) as file:
        start = file.read(_PIECE)
        if kind := _SIGNATURES.get(start[:4]):
            return Source(path, kind)
        # Only bytes beyond ASCII tell encodings apart, and the first may come late.
        later = islice(iter(partial(file.read, _PIECE), b""), _MOST_PIECES)
        telling = next((p for p in later if not p.isascii()), start) if start.isascii() else start
    encoding = chardet.detect(telling, max_bytes=_PIECE, include_encodings=_ENCODINGS)["encoding"]
    head = start.decode(encoding or "utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")
    if encoding is None or "\0" in head:
        if name := format_of(path):
            raise not_read(path, name, "CSV or XLSX")
        raise InputError(
            f"{path} is not text, a workbook or Parquet. Save it as CSV (UTF-8) or XLSX."
        )
    if re.match(r'\s*(\[?\s*\{\s*"|<\?xml|<!doctype|<html)', head, re.IGNORECASE):
        raise InputError(
            f"{path} is JSON, XML or a web page. Download or export the table as text; "
            "mwTab and mzTab have a text form."
        )
    plain_lines = b"\n" in start and b"\0" not in start
    source = Source(path, "text", encoding, head=head, plain_lines=plain_lines)
    return replace(source, separator=_find_separator(source))


def check_size(size: int, most_bytes: int, path: Path) -> None:
    if size > most_bytes:
        raise InputError(f"{path} unpacks to over 1 GB, the limit for a table. Export less.")


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    try:
        with open(path, "rb") as file:
            packed = file.peek().startswith(GZIP_START)
            yield gzip.GzipFile(fileobj=file) if packed else file  # type: ignore[misc]
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path and the file.") from None


def _excel_rows(rows: Iterable[list], margin: int) -> Iterator[list[str]]:
    """Calamine keeps the empty rows above the first cell, but not the columns to its left."""
    for row in rows:
        yield [""] * margin + list(map(_excel_text, row))


def _excel_text(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    # Excel holds the id 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _find_separator(source: Source) -> str:
    """The separator under which most rows are equally wide; a title or a note is outvoted."""
    head = source.head
    if re.fullmatch(
        r"[^,\n]*\n(\s*-?\d+(,\d+)?[^\S\n]*(\n|\Z))+\s*", head[:2000].rsplit("\n", 1)[0]
    ):
        return ";"  # one column of numbers with decimal commas
    lines = [line for line in head.split("\n", 1000)[:1000] if line.strip()][:200]
    if lines and re.fullmatch(r'("[^"]*" )+"[^"]*"\s*', lines[0]):
        return " "  # R's write.table
    if len(lines) < 3 and len(head) > _PIECE / 2:  # too few whole rows to compare
        return max("\t;,|", key=lines[0].count)

    def agreeing_rows(separator: str) -> int:
        if separator not in head:
            return 0
        rows = list(filter(any, replace(source, separator=separator).split(lines)))
        if separator == "\t" and all(len(row) > 3 for row in rows):
            return len(rows)  # no cell holds so many tabs, though rows may end at their last value
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    agreeing = {separator: agreeing_rows(separator) for separator in "\t;,|"}
    best = max(agreeing, key=agreeing.__getitem__)  # on a tie, commas are decimal marks
    if 2 * agreeing[best] < len(lines) < 2 * agreeing_rows(" "):
        words = " ".join(line[:1000] for line in lines[1:]).split()
        if 2 * sum(map(is_number, words)) > len(words):
            return " "
    return best
