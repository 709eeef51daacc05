"""Thermo .raw files, through opentfraw.

A run is read as the centroids that the instrument stored, as a converter gives them with vendor
peak picking. Ion-trap profile scans have none. A run with such scans is read as a converter gives
it without peak picking, so that no image mixes the areas of profiles with the heights of centroids.
Reference and exception peaks are kept, as ProteoWizard and ThermoRawFileParser now keep them.
"""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import opentfraw

from mslight.errors import InputError
from mslight.io.runs.arrays import Peaks
from mslight.io.runs.run import Batch, Headers, Run
from mslight.io.runs.terms import Header, Kind
from mslight.io.runs.vendors import damage, refusal

LOWEST_TARGET = 10  # m/z; opentfraw gives 0.5 for the targets of some Lumos files
EXCEPTION = 1 << 20  # in a peak's descriptor; old converters left such peaks out of a profile
BOXES = 3  # ion injections in one MS1 scan, from which it is taken for BoxCar
NOISE_PEAKS = 5  # A scan with the signal of more base peaks than this cannot be empty.
_PRECURSOR = re.compile(r" (\d+\.\d+)@")
_SOURCE = re.compile(r"\S+ [+-] [cp] (\w+)")


class ThermoRun(Run):
    def __init__(self, path: Path, exception_peaks: bool = True) -> None:
        self.path, self._exception_peaks, headers = path, exception_peaks, Headers()
        self._profiles: set[int] = set()  # the scans that were stored so
        sources, self._as_stored = set(), False
        with self._reading():
            self._raw = raw = opentfraw.RawFile(str(path))
            about = raw.run_info()["extra"]
            if about.get("opentfraw.scan_format") != "PacketHeader":
                raise refusal(path, "it is from a triple quadrupole, or of an unknown layout")
            tribrid = about.get("opentfraw.device_family") == "Tribrid"
            for index in range(raw.num_scans):
                scan = raw.scan(raw.first_scan + index)
                sources.update(_SOURCE.findall(scan["filter_string"] or ""))
                if len(sources) > 1 or _is_misread(scan) or (tribrid and self._hides_ms2(scan)):
                    cause = f"what opentfraw finds about scan {scan['scan_number']} does not add up"
                    raise refusal(path, cause)
                headers.add(self._header(index, scan))
        super().__init__(path, headers)
        if self._as_stored:
            self._mark_profiles()

    def _header(self, index: int, scan: dict[str, Any]) -> Header:
        if scan["scan_mode"] == "profile":
            self._profiles.add(index)
            if not (self._as_stored or len(scan["mz"]) or scan["analyzer"] == "FTMS"):
                self._as_stored = bool(self._raw.profile(scan["scan_number"])[1].any())
        injections = re.split("[;,]", scan["extra"].get("opentfraw.multi_inject_info", ""))
        if scan["ms_level"] == 1 and len(injections) >= BOXES:
            raise refusal(self.path, "its MS1 scans have several m/z ranges, as in BoxCar")
        ranges = ((scan["low_mz"], scan["high_mz"]),) if scan["ms_level"] == 1 else ()
        return Header(_kind(scan), 60 * scan["retention_time"], len(scan["mz"]), ranges, ())

    def _hides_ms2(self, scan: dict[str, Any]) -> bool:
        """opentfraw takes some Tribrids' MS2 scans for MS1. Their trailers still tell."""
        if scan["ms_level"] > 1:
            return False
        width = (self._raw.scan_parameters(scan["scan_number"]) or {}).get("MS2 Isolation Width:")
        return isinstance(width, float) and 0 < width < (scan["high_mz"] - scan["low_mz"]) / 4

    def _mark_profiles(self) -> None:
        scans = list(self._profiles)
        self.scans["kind"][scans] += len(self.kinds)
        self.kinds += [kind._replace(mode="profile") for kind in self.kinds]

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        for index in np.flatnonzero(wanted).tolist():
            with self._reading():
                scan = self._raw.scan(self._raw.first_scan + index)
                profile = self._as_stored and index in self._profiles
                mz, intensity = self._profile(scan) if profile else (scan["mz"], scan["intensity"])
            if not _agrees_with_index(scan, mz, intensity):
                raise damage(self.path, f"scan {scan['scan_number']} is not as its index says")
            yield Batch(np.array([index]), [len(mz)], mz, intensity)

    def _profile(self, scan: dict[str, Any]) -> Peaks:
        number = scan["scan_number"]
        (mz, intensity), chunks = self._raw.profile(number), self._raw.profile_chunks(number)
        if not intensity.any():
            return mz, intensity
        if len(chunks["coefficients"]):  # a Fourier-transform scan, with a chunk for each peak
            if self._exception_peaks:
                return mz, intensity
            flags = self._raw.centroid_labels(number)["descriptor"]
            chunk = np.repeat(np.arange(len(chunks["n_points"])), chunks["n_points"])
            kept = ~np.isin(chunk, np.flatnonzero(flags & EXCEPTION))
            return mz[kept], intensity[kept]
        # opentfraw begins some ion-trap axes a step too low. The stored base peak shows which.
        steps = (scan["base_peak_mz"] - mz[intensity == intensity.max()]) / chunks["step"]
        for shift in (0, 1):
            if (abs(steps - shift) < 0.25).any():
                return mz + shift * chunks["step"], intensity
        raise refusal(self.path, f"the m/z axis of its profile scan {number} is uncertain")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise damage(self.path, error) from None


def _kind(scan: dict[str, Any]) -> Kind:
    faims = scan["extra"].get("opentfraw.faims_voltage_on") != "false" and scan["faims_cv"]
    kind = Kind(scan["ms_level"], scan["polarity"], "centroid", voltage=faims or 0.0)
    if kind.level != 2:
        return kind
    listed = [float(mz) for mz in _PRECURSOR.findall(scan["filter_string"])]
    targets = [scan["isolation_target_mz"] or 0.0, *listed]
    centre = next((target for target in targets if target >= LOWEST_TARGET), 0.0)
    width = max(scan["isolation_width"] or 0.0, 0.0)
    return kind._replace(precursors=max(len(listed), 1), centre=centre, width=width)


def _is_misread(scan: dict[str, Any]) -> bool:
    stated = scan["scan_mode"] and scan["filter_string"] and scan["polarity"] in ("+", "-")
    numbers = ("retention_time", "low_mz", "high_mz", "isolation_target_mz", "isolation_width")
    return not stated or not all(math.isfinite(scan[name] or 0) for name in numbers)


def _agrees_with_index(scan: dict[str, Any], mz: np.ndarray, intensity: np.ndarray) -> bool:
    """The index is stored apart from the peaks. It counts a few noise peaks that they lack."""
    if not len(mz):
        return scan["total_ion_current"] <= NOISE_PEAKS * scan["base_peak_intensity"]
    within = (mz > scan["low_mz"] / 2) & (mz < scan["high_mz"] * 2)
    return bool(within.all() and np.isfinite(intensity).all())
