"""The m/z range in which a cohort's runs have their signal."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mslight.cache import Arrays, Cache
from mslight.errors import InputError
from mslight.io.runs.reader import check_run_path, open_run
from mslight.io.runs.run import Run

RUNS_SAMPLED, SCANS_SAMPLED = 8, 200
NEGLIGIBLE = 1e-4  # of the signal, at either end of the range
ROUNDING = 50  # m/z
VERSION = 1  # of what is cached


def cohort_mz_range(files: Sequence[Path], levels: str = "all") -> tuple[float, float] | None:
    """The m/z range that holds the runs' signal, rounded outwards to 50, whatever their order.

    It is judged from 200 scans of each MS level in each of eight runs, and cached. Runs that cannot
    be read are passed over, to be named when all are read; None if that leaves nothing.
    """
    distinct = sorted(set(files), key=lambda file: (file.name, file))
    found = []
    for index in np.unique(np.linspace(0, len(distinct) - 1, RUNS_SAMPLED).round().astype(int)):
        with suppress(InputError):
            found += _cached_limits(distinct[index], levels).tolist()
    if not found:
        return None
    return float(max(min(found), 0) // ROUNDING * ROUNDING), (max(found) // ROUNDING + 1) * ROUNDING


def _cached_limits(file: Path, levels: str) -> np.ndarray:
    def compute() -> Arrays:
        run = open_run(file)
        wanted = (1,) if levels == "ms1" else (1, 2)
        return {"mz": np.concatenate([_signal_limits(run, level) for level in wanted])}

    check_run_path(file)
    return Cache().arrays("run-ranges", [file], {"levels": levels, "version": VERSION}, compute)[
        "mz"
    ]


def _signal_limits(run: Run, level: int) -> np.ndarray:
    """The lowest and highest m/z of note, to the whole number; nothing if there is no signal."""
    scans = np.flatnonzero(run.levels == level)
    # At random, as evenly spaced scans could all belong to one window.
    scans = np.random.default_rng(0).permutation(scans)[:SCANS_SAMPLED]
    mz: np.ndarray = np.zeros(0)
    signal: np.ndarray = np.zeros(0)
    for batch in run.batches(np.isin(np.arange(len(run.scans)), scans), 1, 1):
        mz, place = np.unique(np.r_[mz, np.floor(batch.mz)], return_inverse=True)
        signal = np.bincount(place, np.r_[signal, batch.intensity.clip(0)])
    if not signal.any():
        return np.zeros(0)
    return np.quantile(mz, [NEGLIGIBLE, 1 - NEGLIGIBLE], weights=signal, method="inverted_cdf")
