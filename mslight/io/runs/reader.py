"""Opening a run in any format that is read."""

import os
import re
from pathlib import Path

import numpy as np

from mslight.errors import InputError
from mslight.io import formats
from mslight.io.heap import keep_freed_memory
from mslight.io.runs.converted import open_converted
from mslight.io.runs.netcdf import NetcdfRun
from mslight.io.runs.run import Run
from mslight.io.runs.thermo import ThermoRun
from mslight.io.runs.timstof import TimsRun
from mslight.io.runs.vendors import THERMO, TIMSTOF, vendor_of

_FORMATS = "an mzML, mzXML or netCDF file, a Thermo .raw file or a timsTOF .d folder"
_USE_SPECTRA = "For one spectrum per sample, as from MALDI-TOF, use experiment=spectra."


def check_run_path(path: Path) -> str:
    """Refuse what is plainly no run that is read. Returns the vendor, or "" for a converted run."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Give the path of {_FORMATS}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} may not be read. Check its permissions.")
    vendor = vendor_of(path)
    kind = "" if vendor or not path.is_file() else formats.format_of(path)
    if kind not in ("", formats.MZML, formats.NETCDF):
        raise formats.not_read(path, kind, "mzML, or convert it with ProteoWizard's msconvert")
    # Under such a name, what does not begin as XML is damaged, and its reader says how.
    named = path.is_file() and re.search(r"\.mzx?ml(\.gz)?$", path.name, re.IGNORECASE)
    if not (vendor or kind or named):
        raise InputError(f"{path} is not {_FORMATS}. {_USE_SPECTRA}")
    return vendor


def open_run(path: Path, jobs: int = 1, exception_peaks: bool = True) -> Run:
    """Read and check every header, on up to `jobs` cores. Without `exception_peaks`, Thermo's
    profiles lack the peaks that the instrument flagged, as in old conversions."""
    keep_freed_memory()
    vendor = check_run_path(path)
    if vendor == THERMO:
        return ThermoRun(path, exception_peaks)
    if vendor == TIMSTOF:
        return TimsRun(path)
    if formats.format_of(path) == formats.NETCDF:
        return NetcdfRun(path)
    run = open_converted(path, jobs)
    untimed = np.isnan(run.scans["time"]) & (run.scans["points"] > 0)
    if untimed.any():
        check_has_time_axis(run)
    run.refuse(untimed, "it lacks its time")
    return run


def check_has_time_axis(run: Run) -> None:
    """Refuse mass spectra that were not measured one after another."""
    times = run.scans["time"][run.levels > 0]
    if len(times) and len(np.unique(times[~np.isnan(times)])) < 2:
        held = "a single spectrum" if len(times) == 1 else f"{len(times):,} spectra of one time"
        raise InputError(f"{run.path} holds {held}, so it is no LC-MS run. {_USE_SPECTRA}")
