"""Bruker flex spectra: counts by time of flight in `fid`, and their calibration in `acqu`.

Bruker publishes no specification. The formulas are those that users have worked out, and agree
with what Bruker's CompassXport writes.
"""

import os
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.polynomial.polynomial import polyval

from mslight.errors import InputError
from mslight.io.formats import ZIP, not_read
from mslight.io.runs.arrays import MAX_POINTS, Peaks
from mslight.io.runs.terms import number
from mslight.io.spot import Spot

NAMES = ("fid", "acqu", "acqus")
MAX_FOLDERS = 10_000  # searched for a fid
MAX_PARAMETER_BYTES = 1 << 20  # real files have 20 kB
# A value runs to the end of its line or, within < and >, over several.
_PARAMETER = re.compile(
    r"##\$(TD|DELAY|DW|ML[123]|BYTORDA|DTATYPE|SPType|TLift|NTBCal|HPCStr|HPCl\w+)="
    r"[ \t]*(<[^<>#]*>|[^\r\n]*)"
)
_CUBIC = "V1.0CTOF2CalibrationConstants"

File = Path | zipfile.Path
Parameters = dict[str, str]


def in_folder(spot: Spot) -> tuple[File, File]:
    """The spot's `fid` at or below its path, and the parameters beside it."""
    top = spot.path if spot.path.is_dir() else spot.path.parent
    files: list[str] = []
    for count, (folder, folders, names) in enumerate(os.walk(top)):
        folders[:] = [name for name in folders if top == spot.path and not name.startswith(".")]
        files += [Path(folder, name).relative_to(top).as_posix() for name in names]
        if count >= MAX_FOLDERS:
            raise InputError(f"{top} has over {MAX_FOLDERS:,} folders. Name the spectrum's own.")
    fid, parameters = _choose(spot, files)
    return top / fid, top / parameters


def in_zip(spot: Spot) -> tuple[File, File]:
    """As `in_folder`. Nothing is unpacked beyond the limits of those two files."""
    try:
        archive = zipfile.ZipFile(spot.path)
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"{spot.path} is a damaged ZIP archive ({error}). Copy it again."
        ) from None
    files = {name.replace("\\", "/"): name for name in archive.namelist()}
    if not any(PurePosixPath(name).name.lower() == "fid" for name in files):
        raise not_read(spot.path, ZIP, "")
    fid, parameters = _choose(spot, list(files))
    return zipfile.Path(archive, files[fid]), zipfile.Path(archive, files[parameters])


def _choose(spot: Spot, files: list[str]) -> tuple[str, str]:
    by_name = {(path.parent, path.name.lower()): str(path) for path in map(PurePosixPath, files)}
    folders = sorted(folder for folder, name in by_name if name == "fid")
    if not folders:
        raise InputError(
            f"{spot.path} holds no Bruker spectrum (fid). Name the spectrum's own file."
        )
    # A sample's folder holds a spot's, such as 0_A1, and that the numbered acquisitions.
    names = [(str(folder), *(p for p in folder.parts if not p.isdigit())) for folder in folders]
    folder = folders[spot.among(names)]
    if not (parameters := by_name.get((folder, "acqu")) or by_name.get((folder, "acqus"))):
        raise InputError(f"{spot.path} has no acqu or acqus beside its fid. Copy its whole folder.")
    return by_name[folder, "fid"], parameters


def _read(file: File, most: int) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(most)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file} cannot be unpacked ({error}). Unpack it yourself.") from None


def read_flex(fid: File, acqu: File, rounded_delay: bool = False) -> Peaks:
    """A cubic calibration has its own delay. With `rounded_delay`, that of `DELAY` is taken, as
    MALDIquant does, which makes the masses up to 54 ppm too low."""
    text = _read(acqu, MAX_PARAMETER_BYTES + 1).decode("latin-1")
    parameters = {name: value.strip("<> \t") for name, value in _PARAMETER.findall(text)}
    try:
        if len(text) > MAX_PARAMETER_BYTES:
            raise InputError("it is over the limit of 1 MB")
        _check_kind(parameters)
        counts = _counts(fid, parameters)
        with np.errstate(all="ignore"):
            mz = _high_precision(_masses(len(counts), parameters, rounded_delay), parameters)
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


def _counts(fid: File, parameters: Parameters) -> np.ndarray:
    points = int(_value(parameters, "TD"))
    if not 0 < points <= MAX_POINTS:
        raise InputError(f"it declares {points:,} points, and the limit is 1 to {MAX_POINTS:,}")
    content = _read(fid, 4 * points)
    if (held := len(content) // 4) < points:
        raise InputError(f"its fid is cut short, with {held:,} of {points:,} points")
    return np.frombuffer(content, ">i4" if parameters.get("BYTORDA") == "1" else "<i4", points)


def _masses(points: int, parameters: Parameters, rounded_delay: bool) -> np.ndarray:
    """The time of flight is a quadratic or cubic in the root of the mass."""
    delay, dwell = _value(parameters, "DELAY"), _value(parameters, "DW")
    ml1, start, square = (_value(parameters, name) for name in ("ML1", "ML2", "ML3"))
    cube = offset = 0.0
    if _CUBIC in parameters.get("NTBCal", ""):
        *clock, start, ml1, square, cube, offset = _numbers_after(_CUBIC, parameters["NTBCal"], 7)
        delay, dwell = (delay, dwell) if rounded_delay else clock
    time = delay + dwell * np.arange(points)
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
