"""What a spectrum's header means. Both readers find the words; this file interprets them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from mslight.errors import InputError
from mslight.io.runs.arrays import MAX_POINTS, Encoding

Term = tuple[str, str]  # a cvParam's value and unit


class Kind(NamedTuple):
    """What many scans of a run have in common. Zero and "" stand for unknown."""

    level: int = 0  # 0: not a mass spectrum
    polarity: str = ""
    mode: str = ""  # "centroid" or "profile"
    precursors: int = 0
    centre: float = 0.0
    width: float = 0.0
    voltage: float = 0.0  # FAIMS or SelexION
    function: int = 0  # Waters
    mobility: bool = False  # whether the scan has one ion mobility, and so may be a step of many
    calibration: bool = False  # a spectrum of a calibrant, not of the sample; its level is 0


Arrays = Sequence[tuple[Encoding, Any]]  # each with its text, or with the text's place
Ranges = tuple[tuple[float, float], ...]  # of m/z, that an MS1 scan states: scanned, or with peaks


class Header(NamedTuple):
    kind: Kind
    time: float  # seconds
    points: int
    ranges: Ranges
    arrays: Arrays  # pairs, or m/z then intensity, or none


TIME = "MS:1000016"
LEVEL, MS1, LIGHT = "MS:1000511", "MS:1000579", "MS:1000804"
TARGET, BELOW, ABOVE, SELECTED = "MS:1000827", "MS:1000828", "MS:1000829", "MS:1000744"
OLD_TARGET, OLD_WIDTH = "MS:1000040", "MS:1000023"  # of mzML 1.0
FAIMS, SELEXION, CALIBRATION = "MS:1001581", "MS:1003371", "MS:1000928"
# The terms whose values make a Kind.
VALUED = (LEVEL, TARGET, BELOW, ABOVE, SELECTED, OLD_TARGET, OLD_WIDTH, FAIMS, SELEXION)
MOBILITIES = ("MS:1002476", "MS:1002815")  # drift time, 1/K0
SCAN_LOW, SCAN_HIGH = "MS:1000501", "MS:1000500"
POLARITIES = {"MS:1000130": "+", "MS:1000129": "-"}
MODES = {"MS:1000127": "centroid", "MS:1000128": "profile"}

CONTENTS = {"MS:1000514": "mz", "MS:1000515": "intensity", "MS:1000617": "wavelength"}
DTYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
PLAIN, ZLIB = "MS:1000576", "MS:1000574"
TRUNCATED_ZLIB = "MS:1003088"  # The writer zeroed low bits, which asks nothing of a reader.
PREDICTED = ("MS:1003089", "MS:1003090")  # zlib, but of differences
NUMPRESS = {"MS:1002312": "linear", "MS:1002313": "pic", "MS:1002314": "slof"}
NUMPRESS_ZLIB = {"MS:1002746": "linear", "MS:1002747": "pic", "MS:1002748": "slof"}

# What changes intensities from those of the vendor's file, by accession or by ProteoWizard's words.
PROCESSING = {
    "deisotoping": ("MS:1000033", "deisotop"),
    "charge deconvolution": ("MS:1000034", "MS:1003370", "deconvolut"),
    "smoothing": ("MS:1000592", "MS:1000782", "MS:1000783", "MS:1000784", "MS:1000785", "smooth"),
    "baseline reduction": ("MS:1000593", "baseline reduction"),
    "filtering": ("MS:1001486", "MS:1000594", "MS:1000746", "data filtering", "intensitycutoff"),
    "scaling": ("MS:1001484", "MS:1003240", "intensity normalization"),
    "peak picking other than the vendor's": ("peak picker",),
}

SECONDS = {"second": 1, "minute": 60, "millisecond": 1e-3, "hour": 3600}
SECONDS |= {"UO:0000010": 1, "UO:0000031": 60, "UO:0000028": 1e-3, "UO:0000032": 3600}
SECONDS |= {"MS:1000039": 1, "MS:1000038": 60}  # obsolete, but still met
_AMOUNT = r"([\d.,]+(?:[eE][+-]?\d+)?)"
_DURATION = re.compile(rf"(-?)P(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?")


def number(text: str, what: str) -> float:
    try:
        value = float(text.replace(",", "."))  # Some converters follow the computer's locale.
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"its {what} is {text[:40]!r}, not a number")
    return value


def point_count(text: str) -> int:
    points = int(number(text, "number of points"))
    if not 0 <= points <= MAX_POINTS:
        raise InputError(f"it declares {points:,} points, and the limit is {MAX_POINTS:,}")
    return points


def term(param: Mapping[str, str]) -> Term:
    return param.get("value", ""), param.get("unitAccession") or param.get("unitName", "")


def mzml_time(term: Term | None) -> float:
    if term is None:
        return math.nan
    value, unit = term
    time = number(value, "scan start time")
    if time and unit not in SECONDS:
        raise InputError(f"its scan start time has {f'the unit {unit!r}' if unit else 'no unit'}")
    return time and time * SECONDS[unit]


def scan_ranges(lows: Sequence[str], highs: Sequence[str]) -> Ranges:
    """None if they make no sense, as a run can be read without them."""
    try:
        pairs = zip(lows, highs, strict=True)
        ranges = [(number(low, "scan range"), number(high, "scan range")) for low, high in pairs]
    except ValueError:
        return ()
    return tuple(ranges) if all(low < high for low, high in ranges) else ()


def processing(words: Collection[str]) -> str:
    """The steps that changed a run's peaks, from the words of its processing methods."""
    text = " ".join(words).lower()
    return ", ".join(
        step for step, signs in PROCESSING.items() if any(sign.lower() in text for sign in signs)
    )


def waters_function(spectrum_id: str) -> int:
    found = re.search(r"\bfunction=(\d{1,6})\b", spectrum_id)
    return int(found[1]) if found else 0


def _mzml_kind(terms: Mapping[str, Term], precursors: int, function: int) -> Kind:
    def value(accession: str, what: str, default: float = 0) -> float:
        return number(terms[accession][0], what) if accession in terms else default

    level = 0 if LIGHT in terms else int(value(LEVEL, "MS level", MS1 in terms))
    kind = Kind(level, _pick(POLARITIES, terms), _pick(MODES, terms), function=function)
    voltage = value(FAIMS, "FAIMS voltage") or value(SELEXION, "SelexION voltage")
    kind = kind._replace(voltage=voltage, mobility=any(term in terms for term in MOBILITIES))
    if level < 2:
        return kind
    target = value(TARGET, "isolation target") or value(SELECTED, "precursor m/z")
    target = target or value(OLD_TARGET, "precursor m/z")
    half = value(OLD_WIDTH, "isolation width") / 2
    below, above = value(BELOW, "isolation offset", half), value(ABOVE, "isolation offset", half)
    if target / 2 < below < target < above:  # bounds, written where offsets belong
        below, above = target - below, above - target
    centre = target + (above - below) / 2
    return kind._replace(precursors=precursors, centre=centre, width=below + above)


def _mzml_encoding(terms: Collection[str]) -> Encoding | None:
    """None for an array of no use here, such as ion mobility or charge."""
    content = _pick(CONTENTS, terms)
    if not content:
        return None
    zlib = ZLIB in terms or TRUNCATED_ZLIB in terms or bool(_pick(NUMPRESS_ZLIB, terms))
    if numpress := _pick(NUMPRESS | NUMPRESS_ZLIB, terms):
        return Encoding(content, "<f8", zlib, numpress)
    if not (zlib or PLAIN in terms) or any(term in terms for term in PREDICTED):
        raise InputError("an array's compression is not one of none, zlib and numpress")
    if not (dtype := _pick(DTYPES, terms)):
        raise InputError("an array's numbers are not of 32 or 64 bits")
    return Encoding(content, dtype, zlib)


def mzml_meaning(
    terms: Mapping[str, Term],
    precursors: int,
    function: int,
    arrays: Sequence[tuple[Collection[str], Any]],
) -> tuple[Kind, Arrays]:
    """From the terms of a spectrum, and the terms and text of each of its arrays."""
    if CALIBRATION in terms:
        return Kind(calibration=True), ()
    kind = _mzml_kind(terms, precursors, function)
    encoded = [(_mzml_encoding(array), text) for array, text in arrays if kind.level]
    found = {encoding.content: (encoding, text) for encoding, text in encoded if encoding}
    if kind.level == 0 or "wavelength" in found:
        return Kind(), ()
    return kind, (found["mz"], found["intensity"]) if len(found) == 2 else ()


def mzxml_time(text: str | None) -> float:
    """Seconds in an XML duration such as PT1M30.5S."""
    if text is None:
        return math.nan
    if text.startswith("PT") and text.endswith("S") and "M" not in text and "H" not in text:
        return number(text[2:-1], "retentionTime")
    found = _DURATION.fullmatch(text.strip())
    if not found:
        raise InputError(f"its retentionTime {text[:40]!r} has no unit, as in PT90.5S")
    parts = zip(found.groups()[1:], (86400, 3600, 60, 1), strict=True)
    seconds = sum(number(part, "retentionTime") * unit for part, unit in parts if part)
    return -seconds if found[1] else seconds


def mzxml_meaning(
    scan: Mapping[str, str],
    precursors: Sequence[tuple[Mapping[str, str], str]],
    peaks: Sequence[tuple[Mapping[str, str], Any]],
) -> tuple[Kind, Arrays]:
    """From the attributes of a scan, and the attributes and text of its children."""
    level = int(number(scan.get("msLevel", "0"), "MS level"))
    if scan.get("scanType", "").lower() == "calibration":
        return Kind(calibration=True), ()
    if level == 0:
        return Kind(), ()
    polarity = {"+": "+", "-": "-"}.get(scan.get("polarity", ""), "")
    mode = {"1": "centroid", "true": "centroid", "0": "profile", "false": "profile"}
    window: tuple[int, float, float] = (0, 0, 0)
    if level > 1 and precursors:
        attributes, centre = precursors[0]
        width = number(attributes.get("windowWideness", "0"), "window width")
        window = (len(precursors), number(centre, "precursor m/z"), width)
    voltage = number(scan.get("compensationVoltage", "0"), "FAIMS voltage")
    kind = Kind(level, polarity, mode.get(scan.get("centroided", ""), ""), *window, voltage)
    return kind, [(_mzxml_encoding(attributes), text) for attributes, text in peaks[:1]]


def _mzxml_encoding(peaks: Mapping[str, str]) -> Encoding:
    bits, compression = peaks.get("precision", "32"), peaks.get("compressionType", "none")
    content = peaks.get("contentType", peaks.get("pairOrder", "m/z-int"))
    if bits not in ("32", "64") or compression not in ("none", "zlib") or content != "m/z-int":
        raise InputError("its peaks are not m/z-intensity pairs of 32 or 64 bits, plain or zlib")
    order = "<" if peaks.get("byteOrder") == "little" else ">"
    return Encoding("pairs", f"{order}f{int(bits) // 8}", compression == "zlib")


def _pick(meanings: Mapping[str, str], terms: Collection[str]) -> str:
    return next((meaning for accession, meaning in meanings.items() if accession in terms), "")
