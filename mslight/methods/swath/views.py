"""Smaller forms of a run's images, which stand in for them once the run has been read."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from mslight.cache import Arrays, Cache
from mslight.io.runs.reader import check_has_time_axis, open_run
from mslight.methods.swath.channels import Channel
from mslight.methods.swath.images import rasterize
from mslight.methods.swath.series import TRACES, Gatherer

PROFILE_CELLS = 8_000_000  # a byte each, kept on disk for every run
COARSE_CELLS = 110_000
STEPS = 10  # a profile's levels to each doubling of intensity
CONTRAST = 1000  # from the median signal to white, on the encoder's log scale


@dataclass
class RunSummary:
    channels: list[Channel]
    modes: list[str]
    time_range: list[float]  # seconds
    notes: list[str]
    size: list[int]  # of the images
    processing: str = ""  # as in `Run`

    @classmethod
    def of(cls, arrays: Arrays) -> "RunSummary":
        found = json.loads(str(arrays["summary"]))
        return cls(**found | {"channels": [Channel(*channel) for channel in found["channels"]]})


def read_views(
    path: Path,
    settings: dict,
    keep_images: bool,
    pixels: int | None,
    log: bool,
    tracing: dict | None = None,
) -> tuple[Arrays, np.ndarray | None]:
    """What is cached for every run, and the encoder's input if it asks for `pixels`.

    With the settings for `tracing`, the same reading also puts the run's traces in the cache.
    """
    cache = Cache()
    untraced = tracing is not None and not cache.path(TRACES, [path], tracing).exists()

    def read() -> Arrays:
        size, mz_range, reduce, levels = (
            settings[key] for key in ("size", "mz_range", "reduce", "levels")
        )
        opened = open_run(path, exception_peaks=settings.get("exception_peaks", True))
        check_has_time_axis(opened)
        gatherer = Gatherer(opened) if untraced else None
        run = rasterize(opened, size, mz_range, reduce, levels, also=gatherer)
        if gatherer and tracing:
            gatherer.save(tracing)
        summary = RunSummary(
            run.channels, run.modes, list(run.time_range), run.notes, size, opened.processing
        )
        return {"images": run.images, "summary": np.array(json.dumps(vars(summary)))}

    compute = read().copy if untraced else read  # Kept images would not give the traces.
    kept = keep_images or cache.path("run-images", [path], settings).exists()
    run = cache.arrays("run-images", [path], settings, compute) if kept else compute()
    images = np.maximum(run["images"], 0, out=run["images"])  # Baselines can be subtracted.
    profile = shrink(images, fit_shape(images.shape, (256, 2048), PROFILE_CELLS))
    top = profile.max() or np.float32(1)
    levels = 255 + STEPS * np.log2(np.maximum(profile / top, 1e-12))
    views = {
        "summary": run["summary"],
        "profile": levels.round().clip(0).astype(np.uint8),
        "top": top,
        "coarse": _log(shrink(images, fit_shape(images.shape, (32, 256), COARSE_CELLS))),
    }
    return views, _encoder_input(images, pixels, log) if pixels else None


def profile_of(views: Arrays) -> np.ndarray:
    """Intensities (channel, time, m/z), to within 3.5%."""
    table = views["top"] * np.exp2((np.arange(256, dtype=np.float32) - 255) / STEPS)
    table[0] = 0
    return table[views["profile"]]


def fit_shape(shape: tuple[int, ...], most: tuple[int, int], cells: int) -> tuple[int, int]:
    """Rows and columns of at most `most`, halved until all channels fit in `cells`."""
    rows, columns = min(shape[1], most[0]), min(shape[2], most[1])
    while shape[0] * rows * columns > cells and rows * columns > 1:
        rows, columns = (
            (rows, columns // 2) if columns > 4 * rows or rows < 2 else (rows // 2, columns)
        )
    return rows, columns


def edges(length: int, parts: int) -> np.ndarray:
    """Where `shrink` cuts an axis."""
    return np.arange(parts + 1) * length // parts


def shrink(images: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The mean of each block of pixels: (channel, *shape)."""
    rows, columns = (edges(n, parts) for n, parts in zip(images.shape[1:], shape, strict=True))
    area = np.outer(np.diff(rows), np.diff(columns)).astype(np.float32)
    sums = (np.add.reduceat(np.add.reduceat(i, rows[:-1]), columns[:-1], axis=1) for i in images)
    return np.stack([block / area for block in sums])


def usual_signal(images: np.ndarray) -> float:
    """The median of what is not zero, in a fixed sample of the pixels."""
    sample = images.ravel()[:: 1 + 6 * (images.size // 3_000_000)]
    sample = sample[sample > 0]
    return float(np.median(sample)) if len(sample) else 1.0


def _log(images: np.ndarray) -> np.ndarray:
    """A log scale from which the run's overall intensity has gone."""
    return np.log1p(images / usual_signal(images))


def _encoder_input(images: np.ndarray, pixels: int, log: bool) -> np.ndarray:
    usual = usual_signal(images)
    scaled = (np.log1p(i / usual) / np.float32(np.log1p(CONTRAST)) if log else i for i in images)
    size, method = (pixels, pixels), Image.Resampling.BILINEAR  # It averages when it shrinks.
    return np.stack([np.asarray(Image.fromarray(image).resize(size, method)) for image in scaled])
