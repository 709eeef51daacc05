"""Telling vendors' formats apart, and the command that converts those that are not read."""

import re
import shlex
from pathlib import Path

from mslight.errors import InputError
from mslight.io.formats import MZML, NETCDF, format_of

THERMO, TIMSTOF = "Thermo", "timsTOF"
CENTROID = '--filter "peakPicking vendor msLevel=1-"'
COMBINE = "--combineIonMobilitySpectra"  # without it, each mobility step is a spectrum
_THERMO_START = b"\x01\xa1" + "Finnigan".encode("utf-16-le")
_BY_SUFFIX = {".wiff": "Sciex", ".wiff2": "Sciex", ".scan": "Sciex", ".lcd": "Shimadzu"}
_BY_SUFFIX |= {".baf": "Bruker BAF", ".tsf": "Bruker TSF", ".yep": "Bruker YEP"}
_BY_MEMBER = {"analysis.tdf": TIMSTOF, "acqdata": "Agilent", "analysis.baf": "Bruker BAF"}
_BY_MEMBER |= {"analysis.tsf": "Bruker TSF", "analysis.yep": "Bruker YEP"}


def vendor_of(path: Path) -> str:
    """THERMO, TIMSTOF, or "" for no vendor's format. Other vendors' formats are refused."""
    suffix = path.suffix.lower()
    if path.is_dir():
        members = {member.name.lower() for member in path.iterdir()}
        vendor = next((name for member, name in _BY_MEMBER.items() if member in members), "")
        vendor = vendor or {".raw": "Waters", ".d": "unknown"}.get(suffix, "")
    elif path.is_file() and _starts_with(path, _THERMO_START):
        vendor = THERMO
    elif path.is_file() and format_of(path) in (MZML, NETCDF):
        vendor = ""
    elif suffix in (".tdf", ".tdf_bin"):
        raise InputError(f"{path} is only a part of a run. Name its folder, {path.parent}.")
    else:
        vendor = "unknown" if suffix in (".d", ".raw") else _BY_SUFFIX.get(suffix, "")
    if vendor == "unknown":
        raise refusal(path, "it is neither a whole Thermo file nor a whole timsTOF folder")
    if vendor not in (THERMO, TIMSTOF, ""):
        main = path.with_suffix("") if suffix == ".scan" else path  # run.wiff.scan
        raise refusal(main, f"it is in {vendor} format, which needs the vendor's own library")
    return vendor


def _starts_with(path: Path, start: bytes) -> bool:
    with open(path, "rb") as file:
        return file.read(len(start)) == start


def refusal(path: Path, cause: str, options: str = CENTROID) -> InputError:
    return InputError(
        f"{path} is not read: {cause}. Convert it with ProteoWizard, and give the mzML:\n"
        f"  {msconvert(path, options)}"
    )


def damage(path: Path, cause: object, options: str = CENTROID) -> InputError:
    return InputError(
        f"{path} is damaged or cut short ({cause}). Copy it again. If the vendor's software opens "
        f"it, convert it with ProteoWizard, and give the mzML:\n  {msconvert(path, options)}"
    )


def msconvert(path: Path | str, options: str = CENTROID) -> str:
    # Windows' cmd knows only double quotes, within which other shells would run these characters.
    name = shlex.quote(str(path)) if re.search('["$`!]', str(path)) else f'"{path}"'
    return f"msconvert {name} --mzML --zlib {options}"
