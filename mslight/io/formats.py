"""Knowing a file by how it begins, so that a sound one is never called damaged."""

import gzip
import json
import re
import zlib
from pathlib import Path

from mslight.errors import InputError

MZML, NETCDF, ZIP, WORKBOOK, IMZML = "mzML or mzXML", "netCDF", "ZIP", "workbook", "imzML"
GZIP_START = b"\x1f\x8b"
_LOOKED_AT = 2**14  # bytes
# Patterns for a file's first bytes.
_BINARY = {
    NETCDF: rb"CDF[\x01\x02]",
    WORKBOOK: rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)",
    ZIP: rb"PK\x03\x04",
    "OLE (.xls, .wiff, .lcd or .qgd)": rb"\xd0\xcf\x11\xe0",
    "HDF5 (mz5, mzMLb or netCDF-4)": rb"\x89HDF",
    "SQLite (mzDB or a maker's own)": rb"SQLite format 3",
    "Parquet": rb"PAR1",
    "PDF": rb"%PDF",
    "MATLAB": rb"MATLAB \d",
    "R data": rb"RD[XA]\d\n|X\n\0\0\0",
    "picture": rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*|GIF8",
}
_ARCHIVES = {
    "7z": rb"7z\xbc\xaf", "RAR": rb"Rar!", "bzip2": rb"BZh\d", "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd", "tar": rb".{257}ustar",
}  # fmt: skip
_TEXT = {"MGF": "^BEGIN IONS", "JCAMP-DX": "^##XYDATA ?="}
_XML_ROOTS = {"indexedmzML": MZML, "mzML": MZML, "mzXML": MZML, "msRun": MZML, "mSD": "mMass"}
_XML_ROOTS |= {"spectrum": "Ciphergen XML", "mzData": "mzData", "html": "HTML"}


def format_of(path: Path) -> str:
    """Its name, also where the file is gzipped. Empty for plain text and for what is unknown."""
    try:
        with open(path, "rb") as file:
            start = file.read(_LOOKED_AT)
        if start.startswith(GZIP_START):
            with gzip.open(path) as packed:
                start = packed.read(_LOOKED_AT)
    except (OSError, EOFError, zlib.error):
        return ""  # its reader says what is wrong
    for name, pattern in (_BINARY | _ARCHIVES).items():
        if re.match(pattern, start, re.DOTALL):
            return name
    text = start.decode(json.detect_encoding(start), "replace")
    text = re.sub(r"<\?.*?\?>|<!--.*?-->", "", text, flags=re.DOTALL)
    if root := re.match(r"\s*(?:<!DOCTYPE[^>]*>\s*)?<(?:\w+:)?(\w+)[\s>]", text, re.IGNORECASE):
        imaging = path.suffix.lower() == ".imzml"
        return IMZML if imaging else _XML_ROOTS.get(root[1], f"{root[1]} XML")
    return next((n for n, sign in _TEXT.items() if re.search(sign, text, re.MULTILINE)), "")


def not_read(path: Path, name: str, wanted: str) -> InputError:
    """For a sound file in the format `name`."""
    if name == IMZML:
        return InputError(f"{path} is an image. Slides go to experiment=tma or experiment=tissue.")
    if name == ZIP or name in _ARCHIVES:
        return InputError(f"{path} is a {name} archive. Unpack it, and name what it holds.")
    return InputError(f"{path} is in {name} format, which is not read. Export it as {wanted}.")
