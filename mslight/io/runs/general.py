"""The general reader: pyteomics, for any valid XML, at a fraction of the tuned reader's speed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree
from pyteomics import mzml, mzxml, xml

from mslight.errors import InputError
from mslight.io.runs import terms
from mslight.io.runs.stream import open_bytes
from mslight.io.runs.terms import Header, Term


class _MzML(mzml.MzML):
    """Leaves terms under their accessions and arrays encoded, for `terms` to interpret."""

    _converters: dict[str, Any] = {}
    _structures_to_flatten: set[str] = set()

    def _handle_param(self, element: Any, **kwargs: Any) -> Any:
        return xml._XMLParam(element.get("accession", ""), terms.term(element.attrib), None)

    def _get_info_smart(self, element: Any, **kwargs: Any) -> Any:
        return self._get_info(element, **(kwargs | {"recursive": True}))


class _MzXML(mzxml.MzXML):
    _converters: dict[str, Any] = {}

    def _decode_peaks(self, info: Any) -> None:
        """Leave them encoded."""


def spectra(path: Path, format: str) -> Iterator[Header]:
    """Every spectrum's header. Its arrays come with their text. Check the XML first."""
    # The index is not used, as it passes over cut files and repeated ids without a word.
    options = {"use_index": False, "huge_tree": True, "read_schema": False}
    with open_bytes(path) as file:
        try:
            if format == "mzML":
                # Without a `cv`, pyteomics would download the vocabulary.
                yield from map(_mzml, _MzML(file, cv={}, **options))
            else:
                yield from map(_mzxml, _MzXML(file, **options).iterfind("//scan"))
        except (etree.XMLSyntaxError, KeyError) as error:
            raise InputError(f"its XML is damaged ({error})") from None


def _mzml(spectrum: dict[str, Any]) -> Header:
    head = {k: v for k, v in spectrum.items() if k not in ("productList", "binaryDataArrayList")}
    listed_terms = list(_terms(head))
    found = dict(reversed(listed_terms))
    precursors = len(_children(spectrum, "precursorList", "precursor"))
    function = terms.waters_function(spectrum.get("id", ""))
    listed = _children(spectrum, "binaryDataArrayList", "binaryDataArray")
    encoded = [(array, _text(array, "binary").encode()) for array in listed]
    kind, arrays = terms.mzml_meaning(found, precursors, function, encoded)
    time = terms.mzml_time(found.get(terms.TIME) if kind.level else None)
    points = terms.point_count(spectrum.get("defaultArrayLength", ""))
    lows, highs = (
        [value for accession, (value, _) in listed_terms if accession == limit and kind.level == 1]
        for limit in (terms.SCAN_LOW, terms.SCAN_HIGH)
    )
    return Header(kind, time, points, terms.scan_ranges(lows, highs), arrays)


def _terms(node: Any, accession: str = "") -> Iterator[tuple[str, Term]]:
    if isinstance(node, tuple):
        yield accession, node
    elif isinstance(node, list):
        for child in node:
            yield from _terms(child, accession)
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _terms(child, key)


def _mzxml(scan: dict[str, Any]) -> Header:
    precursors = [(p, _text(p, "precursorMz")) for p in _children(scan, "precursorMz")]
    peaks = [(p, _text(p, "peaks").encode()) for p in _children(scan, "peaks")]
    kind, arrays = terms.mzxml_meaning(scan, precursors, peaks)
    time = terms.mzxml_time(scan.get("retentionTime") if kind.level else None)
    low, high = ("startMz", "endMz") if "startMz" in scan else ("lowMz", "highMz")
    ranges = terms.scan_ranges([scan.get(low, "")], [scan.get(high, "")]) if kind.level == 1 else ()
    return Header(kind, time, terms.point_count(scan.get("peaksCount", "")), ranges, arrays)


def _children(node: dict[str, Any], name: str, *deeper: str) -> list[dict[str, Any]]:
    """pyteomics gives a child as a list, a dict, or (with no attributes) its bare text."""
    found = node.get(name, [])
    listed = found if isinstance(found, list) else [found]
    children = [child if isinstance(child, dict) else {name: child} for child in listed]
    return [d for child in children for d in _children(child, *deeper)] if deeper else children


def _text(node: dict[str, Any], name: str) -> str:
    return node.get(name) or ""
