"""Bruker flex spectra: counts by time of flight in `fid`, and their calibration in `acqu`.

Bruker publishes no specification. The formulas are those that users have worked out, and agree
with what Bruker's CompassXport writes.
"""

import os
import re
from pathlib import Path

import numpy as np
from numpy.polynomial.polynomial import polyval

from mslight.errors import InputError, listing
from mslight.io.runs.arrays import MAX_POINTS, Peaks
from mslight.io.runs.terms import number

NAMES = ("fid", "acqu", "acqus")
MAX_FOLDERS = 10_000  # searched for a fid
MAX_PARAMETER_BYTES = 1 << 20  # real files have 20 kB
# A value runs to the end of its line or, within < and >, over several.
_PARAMETER = re.compile(
    r"##\$(TD|DELAY|DW|ML[123]|BYTORDA|DTATYPE|SPType|TLift|NTBCal|HPCStr|HPCl\w+)="
    r"[ \t]*(<[^<>#]*>|[^\r\n]*)"
)
_CUBIC = "V1.0CTOF2CalibrationConstants"

Parameters = dict[str, str]


def find_files(path: Path) -> list[Path]:
    """The one `fid` at or below `path`, and the parameters beside it."""
    fids = _find_fids(path) if path.is_dir() else _named(path.parent, "fid")
    if len(fids) > 1:
        examples = listing([fid.parent.relative_to(path) for fid in fids[:2]])
        raise InputError(
            f"{path} holds several spectra, such as {examples}. Give each its own row of the "
            "sheet, with the same patient."
        )
    if not fids:
        raise InputError(f"{path} holds no Bruker spectrum (fid). Name the spectrum's own file.")
    parameters = _named(fids[0].parent, "acqu") or _named(fids[0].parent, "acqus")
    if not parameters:
        raise InputError(f"{fids[0]} has no acqu or acqus beside it. Copy its whole folder.")
    return [fids[0], parameters[0]]


def _named(folder: Path, name: str) -> list[Path]:
    return [folder / found for found in sorted(os.listdir(folder)) if found.lower() == name][:1]


def _find_fids(top: Path) -> list[Path]:
    """The search ends at the second."""
    fids: list[Path] = []
    for count, (folder, folders, files) in enumerate(os.walk(top)):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        fids += [Path(folder, name) for name in files if name.lower() == "fid"]
        if len(fids) > 1:
            break
        if count >= MAX_FOLDERS:
            raise InputError(f"{top} has over {MAX_FOLDERS:,} folders. Name the spectrum's own.")
    return fids


def read_flex(fid: Path, acqu: Path) -> Peaks:
    with open(acqu, "rb") as file:
        text = file.read(MAX_PARAMETER_BYTES + 1).decode("latin-1")
    parameters = {name: value.strip("<> \t") for name, value in _PARAMETER.findall(text)}
    try:
        if len(text) > MAX_PARAMETER_BYTES:
            raise InputError("it is over the limit of 1 MB")
        _check_kind(parameters)
        counts = _counts(fid, parameters)
        with np.errstate(all="ignore"):
            mz = _high_precision(_masses(len(counts), parameters), parameters)
        if not (np.isfinite(mz).all() and (mz[1:] > mz[:-1]).all()):
            raise InputError("its calibration gives no rising m/z axis")
    except InputError as error:
        remedy = (
            "Copy the spectrum's folder again, or export it from flexAnalysis as mzXML or text."
        )
        raise InputError(f"{acqu}: {error}. {remedy}") from None
    return mz, counts


def _value(parameters: Parameters, name: str) -> float:
    if name not in parameters:
        raise InputError(f"it lacks {name}")
    return number(parameters[name], name)


def _check_kind(parameters: Parameters) -> None:
    if any(number(parameters.get(name, "0"), name) for name in ("SPType", "TLift")):
        raise InputError("it is of a fragment spectrum (LIFT or PSD), whose calibration is unknown")
    if number(parameters.get("DTATYPE", "0"), "DTATYPE"):
        raise InputError("its fid is not of whole numbers")


def _counts(fid: Path, parameters: Parameters) -> np.ndarray:
    points, held = int(_value(parameters, "TD")), fid.stat().st_size // 4
    if not 0 < points <= MAX_POINTS:
        raise InputError(f"it declares {points:,} points, and the limit is 1 to {MAX_POINTS:,}")
    if held < points:
        raise InputError(f"its fid is cut short, with {held:,} of {points:,} points")
    return np.fromfile(fid, ">i4" if parameters.get("BYTORDA") == "1" else "<i4", points)


def _masses(points: int, parameters: Parameters) -> np.ndarray:
    """The time of flight is a quadratic or cubic in the root of the mass."""
    time = _value(parameters, "DELAY") + _value(parameters, "DW") * np.arange(points)
    ml1, start, square = (_value(parameters, name) for name in ("ML1", "ML2", "ML3"))
    cube = offset = 0.0
    if _CUBIC in parameters.get("NTBCal", ""):
        start, ml1, square, cube, offset = _numbers_after(_CUBIC, parameters["NTBCal"], 7)[2:]
    linear, flight = np.sqrt(np.divide(1e12, ml1)), time - start
    # This form of the quadratic's root holds where `square` is zero, or nearly.
    root = 2 * flight / (linear + np.sqrt(np.maximum(linear**2 + 4 * square * flight, 0)))
    for _ in range(8 if cube else 0):  # Newton's method
        late = polyval(root, [0, linear, square, cube]) - flight
        root -= late / polyval(root, [linear, 2 * square, 3 * cube])
    if not np.abs(polyval(root, [0, linear, square, cube]) - flight).max() < 1e-3:
        raise InputError("its calibration does not reach all its times of flight")
    return root * np.abs(root) - offset


def _high_precision(mz: np.ndarray, parameters: Parameters) -> np.ndarray:
    """A polynomial of the mass is taken off within its limits, and fades over 2 m/z past them."""
    if parameters.get("HPClUse") != "yes" or not _value(parameters, "HPClOrd"):
        return mz
    low, high = _value(parameters, "HPClBLo"), _value(parameters, "HPClBHi")
    if not 0 < low < high:
        return mz
    text = parameters.get("HPCStr") or parameters.get("NTBCal", "")
    count = int(_numbers_after("V1.0VectorDouble", text, 1)[0])
    coefficients = _numbers_after("V1.0VectorDouble", text, 1 + max(count, 1))[1:]
    within = mz.clip(low, high)
    return mz - polyval(within, coefficients) * np.exp(-((mz - within) ** 2))


def _numbers_after(word: str, text: str, count: int) -> list[float]:
    words = text.partition(word)[2].split()
    if len(words) < count:
        raise InputError("its calibration is cut short")
    return [number(found, "calibration") for found in words[:count]]
