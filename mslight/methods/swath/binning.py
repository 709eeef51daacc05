"""The spectra of a run, summed into the rows and m/z columns of its images."""

from collections.abc import Callable, Sequence

import numpy as np

from mslight.io.runs import parallel
from mslight.io.runs.run import Batch, Run

BATCH = 40_000  # points binned at once, few enough to stay in the processor's cache
BANDS, BAND_BYTES = 32, 8 << 20  # Workers share at least so many bands of rows, at most so large.


def add_spectra(
    run: Run,
    images: np.ndarray,
    channel: np.ndarray,
    row: np.ndarray,
    mz_range: Sequence[float],
    jobs: int,
    also: Callable[[Batch], None] | None = None,
) -> np.ndarray:
    """Add each scan to `images[channel, row]`, which start at zero, unless its channel is -1.

    Returns the total intensity below, within and above `mz_range`. A row is summed by one worker,
    in the file's order, so `jobs` does not change the images. `also` is given each batch, so that
    a run is decoded once for all its uses; it needs `jobs` to be 1.
    """
    _, rows, columns = images.shape
    lines, line = images.reshape(-1, columns), channel * rows + row
    if jobs == 1 or not run.divisible:
        return _add(run, channel >= 0, lines, line, mz_range, also)
    bands = min(rows, max(BANDS, images.nbytes // BAND_BYTES))
    band = np.where(channel >= 0, row * bands // rows, -1)

    def add_band(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        wanted = band == number
        own_line = np.zeros_like(line)
        filled, own_line[wanted] = np.unique(line[wanted], return_inverse=True)
        sums = np.zeros((len(filled), columns), np.float32)
        return filled, sums, _add(run, wanted, sums, own_line, mz_range)

    totals = np.zeros(3)
    for filled, sums, signal in parallel.share(add_band, range(bands), jobs):
        lines[filled] = sums
        totals += signal
    return totals


def _add(
    run: Run,
    wanted: np.ndarray,
    lines: np.ndarray,
    line: np.ndarray,
    mz_range: Sequence[float],
    also: Callable[[Batch], None] | None = None,
) -> np.ndarray:
    columns = lines.shape[1]
    totals = np.zeros(columns + 2)
    for batch in run.batches(wanted, BATCH, max(1, BATCH // columns)):
        if also:
            also(batch)
        spectra = _bin(batch, columns, mz_range)
        totals += spectra.sum(axis=0)
        inside = spectra[:, 1:-1].astype(np.float32)
        places = line[batch.indices]
        if len(set(places.tolist())) == len(places):
            lines[places] += inside
        else:
            for at, spectrum in zip(places.tolist(), inside, strict=True):
                lines[at] += spectrum
    return np.add.reduceat(totals, [0, 1, columns + 1])


def _bin(batch: Batch, columns: int, mz_range: Sequence[float]) -> np.ndarray:
    """(spectra, columns + 2). The column at each end takes the peaks out of range."""
    width, count = columns + 2, len(batch.points)
    step = (mz_range[1] - mz_range[0]) / columns
    place = np.subtract(batch.mz, mz_range[0] - step, dtype=float)
    place /= step
    cell = place.clip(0, width - 1, out=place).astype(np.int32)
    cell += np.repeat(np.arange(0, count * width, width, dtype=np.int32), batch.points)
    return np.bincount(cell, batch.intensity, count * width).reshape(-1, width)
