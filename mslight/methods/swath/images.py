"""An LC-MS run as images of time by m/z: one for MS1, and one for each isolation window."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from joblib import cpu_count

from mslight.errors import InputError
from mslight.io.runs.reader import open_run
from mslight.io.runs.run import Batch, Run
from mslight.methods.swath.binning import add_spectra
from mslight.methods.swath.channels import Channel, assign_channels
from mslight.methods.swath.coverage import scan_counts, whole_scans

MAX_PIXELS = 1 << 31  # in all the images of a run: 8 GB
NOTABLE_LOSS = 0.01  # of the signal, outside the m/z range


@dataclass
class RunImages:
    images: np.ndarray  # (channel, time, m/z), float32
    channels: list[Channel]
    time_range: tuple[float, float]  # seconds, from the first scan to the last
    mz_range: tuple[float, float]
    modes: list[str]  # "centroid", "profile" or "" (not stated), for each channel
    notes: list[str]  # what was left out, and why


def rasterize_run(
    path: str | Path,
    size: int | Sequence[int] = (512, 512),
    mz_range: Sequence[float] = (0, 2000),
    reduce: str = "mean",
    levels: str = "all",
    jobs: int | None = None,
) -> RunImages:
    """Bin a run (mzML, mzXML, Thermo .raw or timsTOF .d) into images of `size` = (times, m/z).

    `reduce="mean"` divides a bin's summed intensity by the scans in its row; `"sum"` keeps the
    total. `levels="ms1"` leaves out MS2. Peaks outside [low, high) of `mz_range` are dropped,
    with a warning if they are over 1% of the signal. The work is shared among up to four cores,
    unless `jobs` gives another number.
    """
    shape = check_image_settings(size, mz_range, reduce, levels)
    jobs = jobs or min(4, cpu_count())
    result = rasterize(open_run(Path(path), jobs), shape, mz_range, reduce, levels, jobs)
    for note in result.notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return result


def check_image_settings(
    size: int | Sequence[int], mz_range: Sequence[float], reduce: str, levels: str
) -> tuple[int, int]:
    """Refuse settings that make no image; return the size as (rows, columns)."""
    sides = np.atleast_1d(size)
    if sides.dtype.kind != "i" or sides.shape not in ((1,), (2,)) or sides.min() < 1:
        raise InputError(f"size is {size}. Give a number of pixels, or [rows, columns].")
    if np.shape(mz_range) != (2,) or not 0 <= mz_range[0] < mz_range[1] < np.inf:
        raise InputError(f"mz_range is {mz_range}. Give [low, high], such as [0, 2000].")
    if reduce not in ("mean", "sum"):
        raise InputError(f"reduce is {reduce!r}. Choose mean or sum.")
    if levels not in ("all", "ms1"):
        raise InputError(f"levels is {levels!r}. Choose all or ms1.")
    return int(sides[0]), int(sides[-1])


def rasterize(
    run: Run,
    shape: tuple[int, int],
    mz_range: Sequence[float],
    reduce: str,
    levels: str,
    jobs: int = 1,
    also: Callable[[Batch], None] | None = None,
) -> RunImages:
    """`rasterize_run` for an open run and checked settings. `also` is as in `add_spectra`."""
    channels, channel, notes = assign_channels(run, ms2=levels == "all")
    rows, columns = shape
    if not channels:
        raise InputError(_why_empty(run, levels))
    if len(channels) * rows * columns > MAX_PIXELS:
        raise InputError(
            f"{run.path}: {len(channels)} images of {rows} x {columns} are over the limit of "
            f"{MAX_PIXELS:,} pixels. Choose a smaller size."
        )
    used, time = channel >= 0, run.scans["time"]
    # The span of all mass spectra, so that MS1 looks the same with or without MS2.
    timed = time[run.levels > 0]
    first, last = float(np.nanmin(timed)), float(np.nanmax(timed))
    row = np.where(used, time - first, 0) * (rows / ((last - first) or 1))
    row = np.minimum(row.astype(int), rows - 1)

    images = np.zeros((len(channels), rows, columns), np.float32)
    totals = add_spectra(run, images, channel, row, mz_range, jobs, also)
    if not any(image.any() for image in images):
        raise InputError(
            f"{run.path} has no signal between m/z {mz_range[0]:g} and {mz_range[1]:g}. "
            "Check the file and mz_range."
        )
    order = np.argsort(channel, kind="stable")[np.count_nonzero(~used) :]
    members = np.split(order, np.cumsum(np.bincount(channel[used]))[:-1])
    for image, scans in zip(images, members, strict=True):
        for part, count in scan_counts(run, whole_scans(run, scans), row, shape, mz_range):
            _finish(image[:, part], count, reduce)
    modes = [run.kinds[run.scans["kind"][scans[0]]].mode for scans in members]
    notes += _loss_notes(totals, mz_range)
    return RunImages(images, channels, (first, last), (mz_range[0], mz_range[1]), modes, notes)


def _loss_notes(totals: np.ndarray, mz_range: Sequence[float]) -> list[str]:
    """From the signal below, within and above the range."""
    below, _, above = abs(totals) / abs(totals).sum()
    if below + above <= NOTABLE_LOSS:
        return []
    side = "above" if above > below else "below"
    return [
        f"Left out {below + above:.1%} of the signal, which lies outside m/z {mz_range[0]:g}-"
        f"{mz_range[1]:g}, mostly {side}. Widen mz_range to keep it."
    ]


def _why_empty(run: Run, levels: str) -> str:
    if not any(kind.level for kind in run.kinds):
        return (
            f"{run.path} holds no mass spectra, only chromatograms or other traces. "
            "Give a full-scan or DIA run."
        )
    remedy = "Choose levels=all" if levels == "ms1" else "Convert it again with its MS1 scans"
    lacking = "no timed MS1 scans" if levels == "ms1" else "no timed MS1 scans and no DIA cycle"
    return f"{run.path} has {lacking}. {remedy}."


def _finish(image: np.ndarray, scans: np.ndarray, reduce: str) -> None:
    """Average each row's scans, and let a row with none share the nearest row that has some."""
    if reduce == "mean":
        image /= np.maximum(scans, 1).astype(np.float32)[:, None]
    filled, rows = np.flatnonzero(scans), np.arange(len(scans))
    if len(filled) == len(rows):
        return
    nearest = filled[np.searchsorted((filled[1:] + filled[:-1]) / 2, rows)]
    # A true pause in acquisition stays blank.
    reach = 5 * np.median(np.diff(filled)) if len(filled) > 1 else len(rows)
    source = np.where(abs(nearest - rows) <= reach, nearest, rows)
    if reduce == "sum":
        image /= np.bincount(source, minlength=len(rows)).clip(1).astype(np.float32)[:, None]
    image[scans == 0] = image[source[scans == 0]]
