"""The bytes of a run, gzipped or not, and the limits that any run must keep."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers import expat

from isal import igzip

from mslight.errors import InputError
from mslight.io.runs import parallel

MAX_DEPTH = 64  # mzML needs 12
MAX_EXPANSION = 500  # of gzip; real runs reach about 20, and the format 1,030
MAX_MARKUP = 16 << 20  # bytes before the first spectrum
MAX_TEXT = 256 << 20  # bytes in one spectrum
BLOCK = 1 << 20
_METHODS = ("processingMethod", "dataProcessing")
_UNSET = ("0", "0.0", "false")


class _SmallReads(io.FileIO):
    """Keeps gzip from reading far ahead, so that its expansion can be watched."""

    def readinto(self, buffer: Any) -> int | None:
        return super().readinto(memoryview(buffer)[: 32 << 10])


def is_gzipped(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


def is_divisible(path: Path) -> bool:
    """gzip can only be read from its start."""
    return path.stat().st_size >= parallel.WORTH_SHARING and not is_gzipped(path)


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    if is_gzipped(path):
        with _SmallReads(path) as packed, igzip.IGzipFile(fileobj=packed) as file:
            yield file
    else:
        with open(path, "rb") as plain:
            yield plain


def blocks(path: Path, start: int = 0) -> Iterator[bytes]:
    with open_bytes(path) as file:
        file.seek(start)
        packed = getattr(file, "fileobj", file)
        while block := file.read(BLOCK):
            if file.tell() > max(MAX_EXPANSION * packed.tell(), 8 * BLOCK):
                raise InputError(f"it unpacks to over {MAX_EXPANSION} times its size")
            yield block


class XmlCheck:
    """Refuses XML that is malformed, too deep, has entities, or is not a format that we read."""

    def __init__(self) -> None:
        self.open: list[str] = []  # the elements around the current place
        self.format = ""
        self.spectra = 0
        self.groups: dict[str, list[dict[str, str]]] = {}  # mzML's shared cvParams
        self.processing: set[str] = set()  # the accessions and names of what was done to the run
        self._parser: Any = None

    def feed(self, data: bytes) -> None:
        if self._parser is None:
            # Only ASCII matters here, and writers often misdeclare a sample's accented name.
            wide = b"\0" in data[:4]
            self._parser = expat.ParserCreate(None if wide else "ISO-8859-1")
            self._parser.StartElementHandler = self._start
            self._parser.EndElementHandler = lambda name: self.open.pop()
            self._parser.StartDoctypeDeclHandler = self._doctype
            data = data.removeprefix(codecs.BOM_UTF8)
        self._parser.Parse(data)

    def close(self) -> None:
        if self.open:
            raise InputError("it is cut short")
        if not self.format:
            raise InputError("it is not an mzML or mzXML file")

    def _doctype(self, *declaration: object) -> None:
        raise InputError("it has a DOCTYPE, which mzML and mzXML never do")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if not self.open:
            self.format = _format(name)
        self.open.append(name)
        if len(self.open) > MAX_DEPTH:
            raise InputError(f"its XML is nested over {MAX_DEPTH} deep")
        if name == "mzML" and attributes.get("version", "").startswith("0."):
            raise InputError(f"it is mzML {attributes['version']}, a draft older than the standard")
        if name == "referenceableParamGroup":
            self._group = self.groups.setdefault(attributes.get("id", ""), [])
        elif name == "cvParam" and self.open[-2] == "referenceableParamGroup":
            self._group.append(attributes)
        elif name == "dataProcessing":  # mzXML's flags
            self.processing |= {key for key, value in attributes.items() if value not in _UNSET}
        elif name in ("cvParam", "userParam", "processingOperation") and self.open[-2] in _METHODS:
            self.processing |= {attributes.get("accession", ""), attributes.get("name", "")}
        self.spectra += name == ("spectrum" if self.format == "mzML" else "scan")


def _format(root: str) -> str:
    if root not in ("mzML", "indexedmzML", "mzXML", "msRun"):
        raise InputError(f"it is not an mzML or mzXML file, as it opens with <{root[:40]}>")
    return "mzML" if root.endswith("mzML") else "mzXML"


def check_xml(path: Path) -> XmlCheck:
    """Check the whole file."""
    check, spectra, since = XmlCheck(), 0, 0
    for block in blocks(path):
        check.feed(block)
        since = since + len(block) if check.spectra == spectra else 0
        spectra = check.spectra
        if since > (MAX_TEXT if spectra else MAX_MARKUP):
            raise InputError(f"{since >> 20} MB of it pass without a spectrum")
    check.close()
    return check
