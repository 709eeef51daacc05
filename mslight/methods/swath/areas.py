"""The areas of a cohort's peaks in each of its cached runs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mslight.arguments import convert
from mslight.cache import Arrays
from mslight.methods.features.ions import Ions
from mslight.methods.swath.axes import RunAxes
from mslight.methods.swath.binned import BinnedPeaks
from mslight.methods.swath.cached import CachedRuns
from mslight.methods.swath.views import RunSummary
from mslight.progress import map_files, track

VERSION = 2  # raise it when the ions that are found would change


@dataclass(frozen=True)
class Areas:
    """What was measured in each run.

    Args:
        features: (row, feature) the areas of groups of ions, or of binned peaks.
        ions: (row, ion) those of single ions, where they are kept.
        delays: (row, time) by how many seconds each row of the typical run's profile comes later.
        shifts: The same in rows of the run's own profile, which is stretched to its length.
    """

    features: np.ndarray
    ions: np.ndarray | None
    delays: np.ndarray
    shifts: np.ndarray


def find_ions(
    cached: CachedRuns, rows: np.ndarray, typical: int, options: dict[str, Any], jobs: int
) -> tuple[Ions, np.ndarray]:
    """`Ions.find` on some rows with these `options`, through the cache."""

    def compute() -> Arrays:
        runs = [cached.traces(row) for row in rows]
        ions, areas = Ions.find(runs, cached.traces(typical), **options, jobs=jobs)
        parts = asdict(ions)
        for name in ("reference", "groups"):
            parts |= {f"{name}.{key}": value for key, value in parts.pop(name).items()}
        return {key: np.asarray(value) for key, value in parts.items()} | {"areas": areas}

    files = [cached.files[row] for row in (*rows, typical)]
    settings = options | {"tracing": cached.tracing, "version": VERSION}
    found = cached.cache.arrays("run-ions", files, settings, compute)
    areas, parts = found.pop("areas"), dict[str, Any]()
    for key, value in found.items():
        outer, _, name = key.rpartition(".")
        owner = parts.setdefault(outer, {}) if outer else parts
        owner[name] = value if value.ndim else value.item()
    return convert(parts, Ions), areas


def measure_ions(
    cached: CachedRuns,
    summaries: Sequence[RunSummary],
    axes: RunAxes,
    ions: Ions,
    known: dict[int, np.ndarray],
    jobs: int,
) -> Areas:
    """Each run is measured alone. `known` has the areas of some rows already."""
    count, rows = len(summaries), axes.shape[0]
    middles = np.arange(rows) + 0.5
    seconds = axes.time_range[0] + middles * axes.row_seconds
    areas = np.empty((count, len(ions.peaks)), np.float32)
    features = np.empty((count, len(ions.leaders)), np.float32)
    delays, shifts = np.empty((2, count, rows))

    def measure(row: int) -> None:
        run, (first, last) = ions.aligned(cached.traces(row)), summaries[row].time_range
        areas[row] = known[row] if row in known else run.areas(ions.peaks, ions.reference.tolerance)
        features[row] = np.bincount(ions.group, areas[row])
        delays[row] = run.drift.delays(seconds)
        shifts[row] = (seconds + delays[row] - first) * rows / (last - first) - middles

    map_files(measure, range(count), "Measuring peaks", jobs, threads=True)
    return Areas(features, areas, delays, shifts * ions.reference.in_time)


def measure_binned(cached: CachedRuns, axes: RunAxes, peaks: BinnedPeaks) -> Areas:
    rows = track(range(len(cached.files)), "Measuring peaks")
    found = [peaks.measure(cached.profile(row)) for row in rows]
    shifts, areas = map(np.array, zip(*found, strict=True))
    return Areas(areas, None, shifts * axes.row_seconds, shifts)
