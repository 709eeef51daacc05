"""One spectrum of one sample, in any format that is read."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mslight.errors import InputError
from mslight.io.runs.converted import open_converted
from mslight.io.runs.vendors import vendor_of
from mslight.io.spectra import flex
from mslight.io.spectra.text import read_columns

_CONVERTED = re.compile(r".*\.mzx?ml(\.gz)?", re.IGNORECASE)
FEWEST_IN_PROFILE = 20  # points
FINE_STEP = 0.2  # m/z; closer than the isotopes of a MALDI peak list


@dataclass
class Spectrum:
    mz: np.ndarray  # (point,), float64, ascending
    intensity: np.ndarray  # (point,), float64, as measured
    profile: bool  # false for a list of picked peaks


def read_spectrum(path: str | Path) -> Spectrum:
    """Read a Bruker flex spectrum, an mzML or mzXML file of one spectrum, or two columns of text.

    For Bruker, `path` is the `fid` or any folder above it that holds one spectrum. Where a file
    does not say whether it is a profile, the spacing of its points does.
    """
    file, *parameters = spectrum_files(path)
    try:
        if parameters:
            mz, intensity, mode = *flex.read_flex(file, *parameters), "profile"
        elif _CONVERTED.fullmatch(file.name):
            mz, intensity, mode = _read_converted(file)
        else:
            mz, intensity, mode = *read_columns(file), ""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    mz, intensity = mz.astype(np.float64), intensity.astype(np.float64)
    if (mz[1:] < mz[:-1]).any():
        order = np.argsort(mz, kind="stable")
        mz, intensity = mz[order], intensity[order]
    return Spectrum(mz, intensity, mode == "profile" if mode else _is_evenly_sampled(mz))


def spectrum_files(path: str | Path) -> list[Path]:
    """The files that `read_spectrum(path)` reads: the one file, or a `fid` and its parameters."""
    path = Path(path)
    try:
        path.stat()
        if vendor := vendor_of(path):
            raise InputError(f"{path} is a {vendor} run. Runs go to experiment=swath.")
        if path.is_dir() or path.name.lower() in flex.NAMES:
            return flex.find_files(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if path.suffix.lower() in (".imzml", ".ibd"):
        raise InputError(f"{path} is an image. Slides go to experiment=tma or experiment=tissue.")
    return [path]


def _read_converted(path: Path) -> tuple[np.ndarray, np.ndarray, str]:
    run = open_converted(path)
    wanted = run.levels == 1 if (run.levels == 1).any() else run.levels > 0
    if wanted.sum() > 1:
        raise InputError(
            f"{path} holds {wanted.sum():,} spectra. Export each to a file of its own; "
            "LC-MS runs go to experiment=swath."
        )
    for batch in run.batches(wanted, 1, 1):
        return batch.mz, batch.intensity, run.kinds[run.scans["kind"][batch.indices[0]]].mode
    raise InputError(f"{path} holds no mass spectrum with any points. Export it again.")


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
