"""A cohort's runs, read and encoded once each, through the cache."""

import random
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from mslight.cache import Arrays, Cache
from mslight.errors import InputError
from mslight.io.runs.reader import check_run_path, open_run
from mslight.methods.features.traces import Traces
from mslight.methods.swath.channels import assign_channels
from mslight.methods.swath.series import TRACES, cached_traces
from mslight.methods.swath.views import PROFILE_CELLS, profile_of, read_views
from mslight.progress import map_files

VERSION, TRACES_VERSION = 2, 2  # raise one when the numbers in its cache entries would change
SMALL_COHORT = 2e9  # bytes of images, up to which they are kept unasked
WORKING_MEMORY = 3e9  # bytes for the runs that are read at once
TRACING_MEMORY, TRACES_ON_DISK = 2.8, 0.5  # about so many times the size of a run's file
WORTH_PROCESSES = 1e9  # bytes of runs; threads start at once, but share the parsing of headers
PROFILE = ("profile", "top")  # the views that make a profile


class Encoder(Protocol):
    """Turns a run's images (channel, pixels, pixels) into vectors (channel, width)."""

    pixels: int
    normalize: bool  # whether it takes logs in 0..1, or raw intensities

    def settings(self) -> dict[str, Any]:
        """All that decides the vectors, for the cache."""

    def state(self) -> Arrays: ...

    def __call__(self, images: np.ndarray) -> np.ndarray: ...


class CachedRuns:
    """Reads each run's views from the cache as they are asked for.

    Args:
        files: A run for each row.
        settings: The arguments of `rasterize`.
        traced: Whether the runs' traces are followed too.
        ppm: Their mass tolerance, unless it is judged from each run.
    """

    def __init__(
        self, files: Sequence[Path], settings: dict[str, Any], traced: bool, ppm: float | None
    ) -> None:
        self.files = list(files)
        self.settings: dict[str, Any] = settings | {"version": VERSION}
        tracing = {"levels": settings["levels"], "ppm": ppm, "version": TRACES_VERSION}
        self.tracing = tracing if traced else None
        self.cache = Cache()
        self._pixels: dict[str, Any] | None = None

    def read(
        self,
        encoder: Encoder | None,
        keep_images: bool | None,
        jobs: int | None,
        keep_pixels: bool = False,
    ) -> None:
        """Cache whatever is missing. Workers read runs while this process encodes.

        `keep_pixels` keeps the encoder's input too, for fine-tuning.
        """
        files = list(dict.fromkeys(self.files))
        map_files(check_run_path, files, "Checking runs", jobs=1)
        map_files(self.cache.digest, files, "Checksums", jobs, threads=True)
        kinds = {"run-views": self.settings} | (
            {"run-images": self.settings} if keep_images else {}
        )
        if self.tracing:
            kinds[TRACES] = self.tracing
        if encoder:
            log = {"log": encoder.normalize}
            self._encoded = kinds["run-vectors"] = self.settings | encoder.settings() | log
            if keep_pixels:
                self._pixels = kinds["run-pixels"] = self.settings | {"pixels": encoder.pixels}
        missing = [
            file
            for file in files
            if not all(self.cache.path(kind, [file], key).exists() for kind, key in kinds.items())
        ]
        if not missing:
            return
        channels = self._channels(missing)
        size = channels * int(np.prod(self.settings["size"])) * 4
        inputs = channels * 2 * self._pixels["pixels"] ** 2 if self._pixels else 0
        keep = size * len(files) <= SMALL_COHORT if keep_images is None else keep_images
        sizes = list(map(_bytes, missing))
        largest = max(sizes) if self.tracing else 0
        self._check_space(len(missing), size, inputs + int(TRACES_ON_DISK * largest), keep)
        memory = size + TRACING_MEMORY * largest + 1
        jobs = jobs or int(np.clip(WORKING_MEMORY // memory, 1, min(cpu_count(), 16)))
        # Jobs that share the cache go in different orders, and so share out the work.
        random.SystemRandom().shuffle(missing)
        workers = ProcessPoolExecutor if sum(sizes) > WORTH_PROCESSES else ThreadPoolExecutor
        with workers(min(jobs, len(missing))) as pool:
            fill = partial(self._fill, pool, encoder, threading.Lock(), keep)
            map_files(fill, missing, "Reading runs", jobs + 1, threads=True)

    def _channels(self, files: list[Path]) -> int:
        for file in files[:3]:
            with suppress(InputError):  # It is reported later, with the other bad files.
                return len(assign_channels(open_run(file), self.settings["levels"] == "all")[0])
        return 1

    def _check_space(self, runs: int, size: int, more: int, keep: bool) -> None:
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        needed = runs * (size * keep + more + 1.25 * min(size / 4, PROFILE_CELLS))
        if needed > (free := shutil.disk_usage(self.cache.folder).free):
            remedy = "Set data.keep_images=false, or point" if keep else "Point"
            raise InputError(
                f"The cache in {self.cache.folder} needs {needed / 1e9:.1f} GB for these runs, and "
                f"{free / 1e9:.1f} GB are free. {remedy} MSLIGHT_CACHE at a larger disk."
            )

    def _fill(
        self, pool: Any, encoder: Encoder | None, encoding: Any, keep: bool, file: Path
    ) -> None:
        def read(pixels: int | None = None, log: bool = True) -> Any:
            options = (self.settings, keep, pixels, log, self.tracing)
            return pool.submit(read_views, file, *options).result()

        @cache
        def images() -> np.ndarray:
            assert encoder is not None
            views, found = read(encoder.pixels, encoder.normalize)
            self.cache.arrays("run-views", [file], self.settings, lambda: views)
            return found

        def encode(encoder: Encoder) -> Arrays:
            found = images()
            with encoding:
                return {"vectors": encoder(found)}

        if encoder:
            self.cache.arrays("run-vectors", [file], self._encoded, partial(encode, encoder))
        if self._pixels:
            self.cache.arrays(
                "run-pixels", [file], self._pixels, lambda: {"x": images().astype("f2")}
            )
        self.cache.arrays("run-views", [file], self.settings, lambda: read()[0])
        also = {"run-images": self.settings if keep else None, TRACES: self.tracing}
        if any(
            key and not self.cache.path(kind, [file], key).exists() for kind, key in also.items()
        ):
            read()

    def _load(self, kind: str, key: dict[str, Any], row: int, *names: str) -> Arrays:
        with np.load(self.cache.path(kind, [self.files[row]], key)) as entry:
            return {name: entry[name] for name in names}

    def views(self, row: int, *names: str) -> Arrays:
        return self._load("run-views", self.settings, row, *names)

    def profile(self, row: int) -> np.ndarray:
        return profile_of(self.views(row, *PROFILE))

    def vectors(self, row: int) -> np.ndarray:
        return self._load("run-vectors", self._encoded, row, "vectors")["vectors"]

    def pixels(self, row: int) -> np.ndarray:
        assert self._pixels is not None
        return self._load("run-pixels", self._pixels, row, "x")["x"].astype(np.float32)

    def traces(self, row: int) -> Traces:
        assert self.tracing is not None
        return cached_traces(self.files[row], self.tracing)


def _bytes(run: Path) -> int:
    return sum(file.stat().st_size for file in (run.rglob("*") if run.is_dir() else [run]))
