"""What the terms of an imzML file say about its arrays, its pixels and its .ibd."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

Terms = dict[str, Mapping[str, str]]  # the attributes of cvParams, by accession

MZ, INTENSITY = "MS:1000514", "MS:1000515"
_TYPES = {  # by name, the NumPy type and the accessions
    "32-bit float": ("<f4", "MS:1000521"),
    "64-bit float": ("<f8", "MS:1000523"),
    "8-bit integer": ("<i1", "IMS:1100000"),
    "16-bit integer": ("<i2", "IMS:1100001"),
    "32-bit integer": ("<i4", "MS:1000519", "IMS:1000141"),
    "64-bit integer": ("<i8", "MS:1000522", "IMS:1000142"),
}
PLAIN, ZLIB = "no compression", "zlib compression"
_COMPRESSIONS = {"MS:1000576": PLAIN, "MS:1000574": ZLIB}
# The quickest first. Each has its accession and its number of hexadecimal digits.
_CHECKSUMS = {
    "sha1": ("IMS:1000091", 40),
    "sha256": ("IMS:1000092", 64),
    "md5": ("IMS:1000090", 32),
}
_MICROMETRES = {"nanometer": 1e-3, "micrometer": 1, "millimeter": 1e3, "centimeter": 1e4}
_MICROMETRES |= {"UO:0000018": 1e-3, "UO:0000017": 1, "UO:0000016": 1e3, "UO:0000015": 1e4}
_MICROMETRES |= {"meter": 1e6, "UO:0000008": 1e6}


class Encoding(NamedTuple):
    content: str  # MZ, INTENSITY, or "" for an array of no use here
    dtype: str  # "" if unknown
    compression: str


def encoding(terms: Terms) -> Encoding:
    content = next((accession for accession in (MZ, INTENSITY) if accession in terms), "")
    names = {_COMPRESSIONS.get(key) or term.get("name", "") for key, term in terms.items()}
    # Some writers give the right name with the other width's accession, so names come first.
    dtypes = [dtype for name, (dtype, *_) in _TYPES.items() if name in names]
    dtypes += [dtype for dtype, *accessions in _TYPES.values() if terms.keys() & accessions]
    methods = sorted({name for name in names if "compression" in name} - {PLAIN})
    return Encoding(content, dtypes[0] if dtypes else "", " and ".join(methods) or PLAIN)


def is_profile(terms: Terms) -> bool:
    # One writer gives this accession to its polarity.
    return "MS:1000128" in terms and terms["MS:1000128"].get("name") != "positive scan"


def uuid(terms: Terms) -> str:
    return _hexadecimal(terms, "IMS:1000080")


def checksums(terms: Terms) -> dict[str, str]:
    """Those of the .ibd, by hashlib's names. Placeholders, such as all zeros, are passed over."""
    stated = {name: (_hexadecimal(terms, key), n) for name, (key, n) in _CHECKSUMS.items()}
    return {name: text for name, (text, n) in stated.items() if len(text) == n and text.strip("0")}


def pixel_size(terms: Terms) -> tuple[float, float]:
    """x and y in micrometres; NaN where the file does not say. Without y, pixels are square."""
    x, y = (_micrometres(terms.get(accession, {})) for accession in ("IMS:1000046", "IMS:1000047"))
    return x, x if np.isnan(y) else y


def _micrometres(term: Mapping[str, str]) -> float:
    # The name first, as writers have paired "micrometer" with the centimetre's accession.
    units = [term.get("unitName", "").lower().replace("metre", "meter"), term.get("unitAccession")]
    known = [_MICROMETRES[unit] for unit in units if unit in _MICROMETRES]
    if any(units) and not known:
        return np.nan
    try:
        size = float(term.get("value", "").replace(",", ".")) * (known[0] if known else 1)
    except ValueError:
        return np.nan
    return size if 0 < size < np.inf else np.nan


def _hexadecimal(terms: Terms, accession: str) -> str:
    return re.sub("[^0-9a-f]", "", terms.get(accession, {}).get("value", "").lower())
