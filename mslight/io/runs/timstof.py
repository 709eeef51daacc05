"""Bruker timsTOF .d folders: the frames' table by SQL, and their peaks through opentimstdf.

A scan is an MS1 frame, or the mobility steps of a frame that belong to one isolation window.
"""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import opentimstdf

from mslight.errors import InputError
from mslight.io.runs import parallel
from mslight.io.runs.arrays import MAX_POINTS
from mslight.io.runs.run import Batch, Headers, Run
from mslight.io.runs.terms import Header, Kind
from mslight.io.runs.vendors import COMBINE, damage, refusal

MAX_SCANS = 20_000_000
MAX_STEPS = 100_000  # of mobility in a frame; instruments make about 1,000
ZSTD = 2  # TimsCompressionType; files from before 2018 have 1
USUAL_ACCUMULATION = 100  # ms, to which Bruker's own library scales all counts

# By MsMsType: the table that says which steps of a frame had which window, and a query of it.
_COLUMNS = "Frame, ScanNumBegin, ScanNumEnd, IsolationMz, IsolationWidth"
_WINDOWS = {
    2: "SELECT Frame, 0, NumScans, TriggerMass, IsolationWidth FROM FrameMsMsInfo "
    "JOIN Frames ON Id = Frame",
    8: f"SELECT {_COLUMNS} FROM PasefFrameMsMsInfo",
    9: f"SELECT {_COLUMNS} FROM DiaFrameMsMsInfo JOIN DiaFrameMsMsWindows USING (WindowGroup)",
    10: f"SELECT {_COLUMNS} FROM PrmFrameMsMsInfo",
}
_MS1 = "SELECT Id, 0, NumScans, 0, 0 FROM Frames WHERE MsMsType = 0"


class TimsRun(Run):
    def __init__(self, path: Path) -> None:
        self.path, headers = path, Headers()
        # Immutable, so that SQLite leaves no file of its own in the user's folder.
        address = f"{(path / 'analysis.tdf').resolve().as_uri()}?immutable=1"
        with self._reading(), closing(sqlite3.connect(address, uri=True)) as database:
            self._check(database)
            windows = self._windows(database)
            columns = "Id, Time, Polarity, MsMsType, NumPeaks"
            frames = {id: rest for id, *rest in database.execute(f"SELECT {columns} FROM Frames")}
            self._frame, self._first, self._stop = windows[:, :3].astype(int).T
            for frame, _, _, centre, width in map(np.ndarray.tolist, windows):
                time, polarity, is_ms2, peaks = frames[frame]
                kind = Kind(1, polarity, "centroid")
                if is_ms2:
                    kind = kind._replace(level=2, precursors=1, centre=centre, width=width)
                headers.add(Header(kind, float(time), peaks, (), ()))
            size = (path / "analysis.tdf_bin").stat().st_size
        super().__init__(path, headers)
        self.divisible = size >= parallel.WORTH_SHARING

    def _check(self, database: sqlite3.Connection) -> None:
        about = dict(database.execute("SELECT Key, Value FROM GlobalMetadata"))
        if str(about.get("TimsCompressionType")) != str(ZSTD):
            raise refusal(self.path, "it is in an old form of the TDF format", COMBINE)
        if str(about.get("ClosedProperly")) == "0":
            raise damage(self.path, "its acquisition did not finish", COMBINE)
        with warnings.catch_warnings(action="ignore"):  # it warns of what is refused here
            exact = opentimstdf.Reader(str(self.path)).mz_calibration_model() == "tables"
        if not exact:
            cause = "its m/z calibration is of a kind, such as ModelType 2, that only Bruker knows"
            raise refusal(self.path, cause, COMBINE)
        query = (
            "SELECT Id FROM Frames WHERE NOT (NumPeaks BETWEEN 0 AND ? AND NumScans BETWEEN 0 AND ?"
            " AND AccumulationTime > 0 AND abs(Time) < 1e9)"
        )
        if frame := database.execute(query, (MAX_POINTS, MAX_STEPS)).fetchone():
            cause = f"frame {frame[0]} has no time, or is over the limit of {MAX_POINTS:,} peaks"
            raise damage(self.path, f"{cause} or {MAX_STEPS:,} mobility steps", COMBINE)

    def _windows(self, database: sqlite3.Connection) -> np.ndarray:
        """(scan, 5): frame, first step, step after the last, and the window's centre and width."""
        types = {type for (type,) in database.execute("SELECT DISTINCT MsMsType FROM Frames")} - {0}
        if types - _WINDOWS.keys():
            raise refusal(self.path, "it has frames of an unknown type", COMBINE)
        query = " UNION ALL ".join([_MS1, *(_WINDOWS[type] for type in types)])
        windows = np.fromiter(database.execute(f"{query} LIMIT {MAX_SCANS + 1}"), (float, 5))
        if len(windows) > MAX_SCANS:
            raise InputError(f"{self.path} is over the limit of {MAX_SCANS:,} scans.")
        return windows[np.lexsort((windows[:, 1], windows[:, 0]))]

    def batches(self, wanted: np.ndarray, points: int, spectra: int) -> Iterator[Batch]:
        indices = np.flatnonzero(wanted & (self.scans["points"] > 0))
        if not len(indices):
            return
        with self._reading():
            reader = opentimstdf.Reader(str(self.path))  # its own, as workers cannot share a file
            mobility = reader.calibration()
            for part in np.split(indices, 1 + np.flatnonzero(np.diff(self._frame[indices]))):
                yield self._batch(reader, mobility, part)

    def _batch(self, reader: Any, mobility: Any, indices: np.ndarray) -> Batch:
        """Scans of one frame, whose peaks come in the order of their mobility steps."""
        frame = reader.frame(int(self._frame[indices[0]]))
        peaks = reader.decode_spectrum(frame)
        step = np.rint((peaks.inv_mobility - mobility.im_intercept) / mobility.im_slope)
        starts, stops = step.searchsorted([self._first[indices], self._stop[indices]])
        mz, counts = (
            np.concatenate([values[start:stop] for start, stop in zip(starts, stops, strict=True)])
            for values in (peaks.mz, peaks.intensity)
        )
        if len(step) != frame.num_peaks or not np.isfinite(mz).all():
            raise ValueError(f"frame {frame.id} is not as its table says")
        intensity = np.floor(counts * (USUAL_ACCUMULATION / frame.accumulation_time) + 0.5)
        return Batch(indices, (stops - starts).tolist(), mz, intensity)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (sqlite3.Error, OSError, RuntimeError, ValueError, TypeError, KeyError) as error:
            raise damage(self.path, error, COMBINE) from None
