"""ANDI-MS runs (ASTM E2077): netCDF files with the points of all scans end to end."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from mslight.errors import InputError
from mslight.io.runs.run import Batch, Headers, Run
from mslight.io.runs.stream import blocks
from mslight.io.runs.terms import Header, Kind

MAX_BYTES = 2**31  # the format's own limit, until its variant for large files
_NO_VALUE = -9999
_DAMAGE = (ValueError, TypeError, LookupError, OSError, EOFError, OverflowError)


class NetcdfRun(Run):
    """All scans count as MS1, since the format has no levels. The file is held in memory."""

    def __init__(self, path: Path) -> None:
        try:
            file = _open(path)
            if "mass_values" not in file.variables:
                raise InputError("it is netCDF with no mass spectra. Export the run as ANDI-MS")
            self._mz, self._intensity = (
                _values(file, f"{n}_values") for n in ("mass", "intensity")
            )
            times, self._starts, counts = (
                _values(file, n) for n in ("scan_acquisition_time", "scan_index", "point_count")
            )
            ends, held = self._starts + counts, min(len(self._mz), len(self._intensity))
            if not ((counts >= 0) & (self._starts >= 0) & (ends <= held) | (counts == 0)).all():
                raise ValueError("its scans point past its values")
            if not (np.isfinite(times).all() and np.isfinite(self._mz + self._intensity).all()):
                raise ValueError("it has values that are no numbers")
        except InputError as error:
            raise InputError(f"{path}: {error}.") from None
        except (*_DAMAGE, isal_zlib.error) as error:  # type: ignore[misc]
            raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None
        headers, kind, ranges = Headers(), _kind(file), _ranges(file)
        for time, count in zip(times.tolist(), counts.tolist(), strict=True):
            headers.add(Header(kind, time, int(count), ranges, ()))
        super().__init__(path, headers)

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        for index in np.flatnonzero(wanted & (self.scans["points"] > 0)):
            start, count = int(self._starts[index]), int(self.scans["points"][index])
            own = slice(start, start + count)
            mz, intensity = self._mz[own].astype(float), self._intensity[own].astype(float)
            yield Batch(np.array([index]), [count], mz, intensity)


def _open(path: Path) -> Any:
    from scipy.io import netcdf_file

    content = io.BytesIO()
    for block in blocks(path):
        content.write(block)
        if content.tell() > MAX_BYTES:
            raise InputError("it is over the limit of 2 GB for netCDF. Convert it to mzML")
    content.seek(0)
    return netcdf_file(content, mmap=False)


def _values(file: Any, name: str) -> np.ndarray:
    variable = file.variables[name]
    scale, offset = getattr(variable, "scale_factor", 1), getattr(variable, "add_offset", 0)
    if scale in (0, 1) and not offset:
        return variable.data
    return variable.data * float(scale or 1) + float(offset)


def _kind(file: Any) -> Kind:
    def said(name: str) -> bytes:
        return bytes(getattr(file, name, b"")).lower()

    polarity = {b"pos": "+", b"neg": "-"}.get(said("test_ionization_polarity")[:3], "")
    mode = {b"cent": "centroid", b"cont": "profile"}.get(said("experiment_type")[:4], "")
    return Kind(1, polarity, mode)


def _ranges(file: Any) -> tuple[tuple[float, float], ...]:
    """Writers give each scan the range that was scanned, or that of its peaks: so the widest."""
    if not {"mass_range_min", "mass_range_max"} <= file.variables.keys():
        return ()
    low, high = (_values(file, f"mass_range_{end}") for end in ("min", "max"))
    stated = (low > _NO_VALUE) & (high > low)
    return ((float(low[stated].min()), float(high[stated].max())),) if stated.any() else ()
