"""A cohort's runs, read and encoded once each, through the cache."""

import random
import shutil
import threading
from collections.abc import Sequence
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
from mslight.methods.swath.alignment import find_shifts, fingerprint, warp
from mslight.methods.swath.channels import assign_channels
from mslight.methods.swath.peaks import find_peaks, peak_areas
from mslight.methods.swath.views import PROFILE_CELLS, STEPS, profile_of, read_views
from mslight.progress import map_files, track

VERSION = 2  # raise it when the numbers in a cache entry would change
SMALL_COHORT = 2e9  # bytes of images, up to which they are kept unasked
WORKING_MEMORY = 4e9  # bytes of images being made at once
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
    """

    def __init__(self, files: Sequence[Path], settings: dict[str, Any]) -> None:
        self.files = list(files)
        self.settings: dict[str, Any] = settings | {"version": VERSION}
        self.cache = Cache()
        self._pixels: dict[str, Any] | None = None

    def read(
        self,
        encoder: Encoder | None,
        keep_images: bool | None,
        jobs: int | None,
        keep_pixels: bool = False,
    ) -> None:
        """Cache whatever is missing. Worker processes read runs while this one encodes.

        `keep_pixels` keeps the encoder's input too, for fine-tuning.
        """
        files = list(dict.fromkeys(self.files))
        map_files(check_run_path, files, "Checking runs", jobs=1)
        map_files(self.cache.digest, files, "Checksums", jobs, threads=True)
        kinds = {"run-views": self.settings} | (
            {"run-images": self.settings} if keep_images else {}
        )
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
        self._check_space(len(missing), size, inputs, keep)
        jobs = jobs or int(np.clip(WORKING_MEMORY // (size + 1), 1, min(cpu_count(), 16)))
        # Jobs that share the cache go in different orders, and so share out the work.
        random.SystemRandom().shuffle(missing)
        with ProcessPoolExecutor(min(jobs, len(missing))) as pool:
            fill = partial(self._fill, pool, encoder, threading.Lock(), keep)
            map_files(fill, missing, "Reading runs", jobs + 1, threads=True)

    def _channels(self, files: list[Path]) -> int:
        for file in files[:3]:
            with suppress(InputError):  # It is reported later, with the other bad files.
                return len(assign_channels(open_run(file), self.settings["levels"] == "all")[0])
        return 1

    def _check_space(self, runs: int, size: int, inputs: int, keep: bool) -> None:
        self.cache.folder.mkdir(parents=True, exist_ok=True)
        needed = runs * (size * keep + inputs + 1.25 * min(size / 4, PROFILE_CELLS))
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
            return pool.submit(read_views, file, self.settings, keep, pixels, log).result()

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
        if keep and not self.cache.path("run-images", [file], self.settings).exists():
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

    def measure_peaks(self, reference: Arrays | None, peaks: np.ndarray) -> Arrays:
        """Each run's `shifts` against a reference's profile, and its `areas` of `peaks`."""
        shifts = self._shifts(reference)
        return {"shifts": shifts, "areas": self._areas(shifts, peaks)}

    def fix_peaks(self, reference: int | None, study: np.ndarray, most: int) -> Arrays:
        """The same, with the `peaks` found in the mean of the `study` rows."""

        def compute() -> Arrays:
            shifts = self._shifts(None if reference is None else self.views(reference, *PROFILE))
            mean = np.zeros(self.profile(0).shape)
            for row in track(study, "Finding peaks"):
                roots = np.sqrt(warp(self.profile(row), shifts[row]))
                mean += roots / (roots.mean(dtype=float) or 1)
            peaks = find_peaks(mean.astype(np.float32), most)
            # Runs are aligned to the mean from here on, so that no model holds a patient's run.
            top = np.float32(mean.max() ** 2)
            levels = 255 + STEPS * np.log2(np.maximum(mean**2 / top, 1e-12))
            template = {"profile": levels.round().clip(0).astype(np.uint8), "top": top}
            found = self.measure_peaks(None if reference is None else template, peaks)
            return {"peaks": peaks, **template, **found}

        choices = {"reference": reference, "study": study, "most": most, "aligned_to": "mean"}
        return self.cache.arrays("run-peaks", self.files, self.settings | choices, compute)

    def _areas(self, shifts: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        rows = track(range(len(shifts)), "Measuring peaks")
        return np.array([peak_areas(warp(self.profile(row), shifts[row]), peaks) for row in rows])

    def _shifts(self, reference: Arrays | None) -> np.ndarray:
        if reference is None:
            return np.zeros((len(self.files), self.profile(0).shape[1]))
        target = fingerprint(profile_of(reference))
        rows = track(range(len(self.files)), "Aligning runs")
        return np.array([find_shifts(fingerprint(self.profile(row)), target) for row in rows])
