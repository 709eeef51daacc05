"""One spectrum of one sample, in any format that is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mslight.errors import InputError
from mslight.io import formats
from mslight.io.runs.converted import open_converted
from mslight.io.runs.netcdf import NetcdfRun
from mslight.io.runs.run import Run
from mslight.io.runs.stream import open_bytes
from mslight.io.runs.vendors import vendor_of
from mslight.io.spectra import flex, text
from mslight.io.spot import Names, Spot

FEWEST_IN_PROFILE = 20  # points
FINE_STEP = 0.2  # m/z; closer than the isotopes of a MALDI peak list
_CONVERTED = re.compile(r".*\.mzx?ml(\.gz)?", re.IGNORECASE)

Points = tuple[np.ndarray, np.ndarray, str]  # m/z, intensity, and the mode if the file says
Contents = list[tuple[Names, Callable[[], Points]]]


@dataclass
class Spectrum:
    mz: np.ndarray  # (point,), float64, ascending
    intensity: np.ndarray  # (point,), float64, as measured
    profile: bool  # false for a list of picked peaks


def read_spectrum(path: str | Path, spectrum: str | int | None = None) -> Spectrum:
    """Read a Bruker flex spectrum, zipped or not, an mzML or mzXML file, or columns of numbers.

    For Bruker, `path` is the `fid` or any folder above it. If it holds several spectra, `spectrum`
    is the name of one, or its number from 1. Where a file does not say whether it is a profile,
    the spacing of its points does.
    """
    return read_spot(Spot(Path(path), "" if spectrum is None else str(spectrum)))


def read_spot(spot: Spot, rounded_delay: bool = False) -> Spectrum:
    """`flex.read_flex` explains `rounded_delay`."""
    try:
        if spot.points is not None:
            mz, intensity, mode = _from_memory(spot)
        elif parts := _flex_parts(spot):
            fid, acqu = parts
            mz, intensity, mode = *flex.read_flex(fid, acqu, rounded_delay), "profile"
        else:
            contents = spot.parsed(_contents)
            mz, intensity, mode = contents[spot.among([names for names, _ in contents])][1]()
    except OSError as error:
        raise InputError(f"{spot.path} cannot be read: {error.strerror or error}.") from None
    mz, intensity = mz.astype(np.float64), intensity.astype(np.float64)
    if (mz[1:] < mz[:-1]).any():
        order = np.argsort(mz, kind="stable")
        mz, intensity = mz[order], intensity[order]
    return Spectrum(mz, intensity, mode == "profile" if mode else _is_evenly_sampled(mz))


def _from_memory(spot: Spot) -> Points:
    given = spot.points
    if isinstance(given, Spectrum):
        return given.mz, given.intensity, "profile" if given.profile else "centroid"
    try:
        pair = np.asarray(given, float)
        mz, intensity = pair if len(pair) == 2 else pair.T
    except ValueError:
        raise InputError(f"The spectrum {spot} is not a pair of m/z and intensities.") from None
    if not np.isfinite(pair).all():
        raise InputError(f"The spectrum {spot} has missing or infinite values. Leave them out.")
    return mz, intensity, ""


def spectrum_files(spot: Spot | Path) -> list[Path]:
    """The files that are read: the one file, or a `fid` and its parameters."""
    spot = spot if isinstance(spot, Spot) else Spot(spot)
    return [part for part in _flex_parts(spot) if isinstance(part, Path)] or [spot.path]


def _flex_parts(spot: Spot) -> tuple[flex.File, ...]:
    """Its `fid` and parameters; none for another format."""
    path = spot.path
    try:
        path.stat()
        if vendor := vendor_of(path):
            raise InputError(f"{path} is a {vendor} run. Runs go to experiment=swath.")
        if path.is_dir() or path.name.lower() in flex.NAMES:
            return flex.in_folder(spot)
        return flex.in_zip(spot) if formats.format_of(path) == formats.ZIP else ()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _contents(path: Path) -> Contents:
    kind = formats.IMZML if path.suffix.lower() == ".ibd" else formats.format_of(path)
    if kind == formats.NETCDF:
        return _scans(NetcdfRun(path), named=False)
    if kind == formats.MZML or (not kind and _CONVERTED.fullmatch(path.name)):
        return _scans(open_converted(path), named=True)
    if kind == formats.WORKBOOK or path.suffix.lower() in (".xls", ".xlsx"):
        found = text.read_workbook(path)
    elif kind:
        raise formats.not_read(path, kind, "mzML, mzXML, or text with columns of m/z and intensity")
    else:
        found = text.read_text(path)
    return [(names, partial(_unstated, *peaks)) for names, peaks in found]


def _unstated(mz: np.ndarray, intensity: np.ndarray) -> Points:
    return mz, intensity, ""


def _scans(run: Run, named: bool) -> Contents:
    wanted = np.flatnonzero(run.levels == 1 if (run.levels == 1).any() else run.levels > 0)
    if not len(wanted):
        raise InputError(f"{run.path} holds no mass spectrum with any points. Export it again.")
    names = _scan_names(run.path) if named and len(wanted) > 1 else []
    names = names if len(names) == len(run.scans) else [()] * len(run.scans)
    return [(names[index], partial(_scan, run, index)) for index in wanted.tolist()]


def _scan(run: Run, index: int) -> Points:
    for batch in run.batches(np.arange(len(run.scans)) == index, 1, 1):
        return batch.mz, batch.intensity, run.kinds[run.scans["kind"][index]].mode
    raise InputError(f"{run.path} holds no mass spectrum with any points. Export it again.")


def _scan_names(path: Path) -> list[Names]:
    """Each spectrum's spot, id and title. The file's XML has been checked by now."""
    from lxml import etree

    names: list[Names] = []
    with open_bytes(path) as file:
        tags = ("{*}spectrum", "{*}scan", "{*}cvParam", "{*}binary", "{*}peaks")
        for event, found in etree.iterparse(file, ("start", "end"), tag=tags, huge_tree=True):
            if event == "end":
                found.clear()
            elif found.tag.endswith("spectrum") or found.get("num"):
                names.append(tuple(found.get(key, "") for key in ("spotID", "id", "num")))
            elif found.get("accession") == "MS:1000796" and names:  # the title
                names[-1] += (found.get("value", ""),)
    return names


def _is_evenly_sampled(mz: np.ndarray) -> bool:
    """In a profile each step is like the last. Those of a peak list are so a third of the time."""
    steps = np.diff(mz)
    steps = steps[steps > 0]
    if len(steps) < FEWEST_IN_PROFILE:
        return False
    change = np.abs(np.log(steps[1:] / steps[:-1]))
    rounded = change < np.log(2.1)  # m/z written with few decimals steps by one unit or two
    # A profile without its zeros is evenly and finely sampled within its peaks.
    return bool(rounded.mean() > 0.85 or ((change < 0.2) & (steps[1:] < FINE_STEP)).mean() > 0.3)
