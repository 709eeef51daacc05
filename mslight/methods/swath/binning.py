"""The spectra of a run, summed into the rows and m/z columns of its images."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mslight.io.runs.reader import Run, decode_batch
from mslight.io.runs.stream import is_gzipped

BATCH = 40_000  # points binned at once, few enough to stay in the processor's cache
BANDS = 32  # of rows, for threads to share


def add_spectra(
    run: Run,
    images: np.ndarray,
    channel: np.ndarray,
    row: np.ndarray,
    mz_range: Sequence[float],
    jobs: int,
) -> None:
    """Add each scan to `images[channel, row]`, unless its channel is -1.

    A row is summed by one thread, in the file's order, so `jobs` does not change the result.
    """
    _, rows, columns = images.shape
    lines, line = images.reshape(-1, columns), channel * rows + row

    def add(wanted: np.ndarray) -> None:
        for batch in run.batches(wanted, BATCH, max(1, BATCH // columns)):
            spectra = _bin(*decode_batch(run.path, batch), batch.points, columns, mz_range)
            for at, spectrum in zip(line[batch.indices].tolist(), spectra, strict=True):
                lines[at] += spectrum

    # gzip and the general reader can only start at the top of a file.
    if jobs == 1 or not run.tuned or is_gzipped(run.path):
        return add(channel >= 0)
    band = np.where(channel >= 0, row * BANDS // rows, -1)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda n: add(band == n), range(BANDS)))


def _bin(
    mz: np.ndarray,
    intensity: np.ndarray,
    points: Sequence[int],
    columns: int,
    mz_range: Sequence[float],
) -> np.ndarray:
    """(spectra, columns), from the peaks of spectra end to end."""
    width = columns + 2  # A spare column at each end takes the peaks out of range.
    step = (mz_range[1] - mz_range[0]) / columns
    place = np.subtract(mz, mz_range[0] - step, dtype=float)
    place /= step
    cell = np.clip(place, 0, width - 1, out=place).astype(np.intp)
    cell += np.repeat(np.arange(len(points)) * width, points)
    spectra = np.bincount(cell, intensity, len(points) * width).reshape(-1, width)
    return spectra[:, 1:-1].astype(np.float32)
