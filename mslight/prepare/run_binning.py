"""The spectra of a run, summed into m/z columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from mslight.errors import InputError
from mslight.io.runs.arrays import decode_peaks
from mslight.io.runs.reader import Batch, Run, check_run_path, naming, open_run
from mslight.io.runs.stream import is_gzipped

BATCH = 40_000  # points binned at once, few enough to stay in the processor's cache
TASK = 1_500_000  # points sent to a worker at once
WORTH_SHARING = 100 << 20  # bytes; a smaller run is done before workers have started

Binned = tuple[np.ndarray, np.ndarray]  # scan indices (n,), and their spectra (n, columns)


def open_with_workers(path: Path, jobs: int | None) -> tuple[Run, int]:
    """Open a run, and say how many processes should bin it. They start while it is opened."""
    check_run_path(path)
    jobs = jobs or (min(4, cpu_count()) if path.stat().st_size > WORTH_SHARING else 1)
    if jobs == 1 or is_gzipped(path):  # gzip can only be read from its start
        return open_run(path), 1
    started = _workers(jobs)(delayed(_start)() for _ in range(jobs))
    try:
        run = open_run(path)
    finally:
        list(started)
    return run, jobs if run.tuned else 1


def binned(
    run: Run, wanted: np.ndarray, columns: int, mz_range: Sequence[float], jobs: int = 1
) -> Iterator[Binned]:
    """The spectra in the mask `wanted`, in the file's order however many jobs there are."""
    if jobs == 1:
        return _bin_here(run, wanted, columns, mz_range)
    load = np.cumsum(np.maximum(run.scans["points"], columns) * wanted) // TASK
    starts = np.flatnonzero(np.diff(load, prepend=-1)).tolist()
    parts = map(slice, starts, [*starts[1:], None])
    return _workers(jobs)(
        delayed(_bin_part)(
            replace(run, scans=run.scans[part], kinds=[], first=part.start),
            wanted[part],
            columns,
            mz_range,
        )
        for part in parts
    )


def _workers(jobs: int) -> Parallel:
    # Processes, since threads spend what they gain on passing the GIL around for each array.
    return Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)


def _start() -> None:
    """Makes a worker import this module."""


def _bin_part(run: Run, wanted: np.ndarray, columns: int, mz_range: Sequence[float]) -> Binned:
    nothing = (np.empty(0, int), np.empty((0, columns), np.float32))
    indices, spectra = zip(nothing, *_bin_here(run, wanted, columns, mz_range), strict=True)
    return np.concatenate(indices), np.concatenate(spectra)


def _bin_here(
    run: Run, wanted: np.ndarray, columns: int, mz_range: Sequence[float]
) -> Iterator[Binned]:
    width = columns + 2  # A spare column at each end takes the peaks out of range.
    step = (mz_range[1] - mz_range[0]) / columns
    # Reused, as fresh memory would cost more than the binning itself.
    scratch = np.empty((3, BATCH + run.scans["points"].max(initial=0)))
    for batch in run.batches(wanted, BATCH, max(1, BATCH // columns)):
        indices, points, _ = zip(*batch, strict=True)
        mz, intensity, spare = scratch[:, : sum(points)]
        _decode(run.path, batch, mz, intensity)
        mz -= mz_range[0] - step
        mz /= step
        cell = spare.view(np.int64)
        cell[:] = np.clip(mz, 0, width - 1, out=mz)
        cell += np.repeat(np.arange(len(batch)) * width, points)
        spectra = np.bincount(cell, intensity, len(batch) * width).reshape(-1, width)
        yield np.array(indices), spectra[:, 1:-1].astype(np.float32)


def _decode(path: Path, batch: Batch, mz: np.ndarray, intensity: np.ndarray) -> None:
    """Fill `mz` and `intensity` with the batch's peaks, end to end."""
    place, end = [0], 0
    with naming(path, place):
        for place[0], points, arrays in batch:
            part = slice(end, end := end + points)
            mz[part], intensity[part] = decode_peaks(arrays, points)
        if not np.isfinite(mz.sum() + intensity.sum()):
            ends = np.cumsum([points for _, points, _ in batch])
            place[0] = batch[ends.searchsorted(np.isfinite(mz + intensity).argmin(), "right")][0]
            raise InputError("it holds values that are not finite numbers")
