"""A run's spectra, gathered while it is rasterised, and its traces in the cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mslight.cache import Arrays, Cache
from mslight.io.runs.run import Batch, Run
from mslight.methods.features.centroids import Spectrum, centroids
from mslight.methods.features.traces import Series, Traces, follow_traces
from mslight.methods.swath.channels import assign_channels
from mslight.methods.swath.coverage import method_ranges, whole_scans

TRACES = "run-scans"  # the cache entry that is written last
_LARGE = ("traces", "intensities")
_EMPTY: Spectrum = (np.zeros(0, np.float32),) * 2


class Gatherer:
    """Keeps the centroids of each batch that it is given."""

    def __init__(self, run: Run) -> None:
        self.run, self.spectra = run, dict[int, Spectrum]()
        self._centroid = np.array([k.mode == "centroid" for k in run.kinds])[run.scans["kind"]]

    def __call__(self, batch: Batch) -> None:
        found = centroids(batch, self._centroid[batch.indices])
        self.spectra.update(zip(batch.indices.tolist(), found, strict=True))

    def save(self, settings: dict[str, Any]) -> None:
        """Follow the traces, and cache them. `settings` has `levels` and `ppm`."""
        cache, files = Cache(), [self.run.path]

        def compute() -> Arrays:
            found = follow_traces(list(self._series(settings["levels"])), settings["ppm"])
            for name in _LARGE:
                cache.array(f"run-{name}", files, settings, found.pop(name).view)
            return found

        cache.arrays(TRACES, files, settings, compute)

    def _series(self, levels: str) -> Iterator[Series]:
        channels, channel, _ = assign_channels(self.run, ms2=levels == "all")
        time = self.run.scans["time"]
        for number, own in enumerate(channels):
            scans = np.flatnonzero(channel == number)
            whole = whole_scans(self.run, scans)
            ranges, which = method_ranges(self.run, whole)
            # Scans of different ranges take turns, so an ion is followed within each range.
            by_range = len(ranges) > 1 and len(whole) == len(scans)
            for part in [scans[which == r] for r in np.unique(which)] if by_range else [scans]:
                part = part[np.argsort(time[part], kind="stable")]
                times, firsts = np.unique(time[part], return_index=True)
                spectra = [self.spectra.pop(scan, _EMPTY) for scan in part.tolist()]
                if len(times) < len(part):
                    bounds = zip(firsts, [*firsts[1:], len(part)], strict=True)
                    spectra = [_merged(spectra[start:stop]) for start, stop in bounds]
                yield Series(number, own.level, times, spectra)


def _merged(steps: list[Spectrum]) -> Spectrum:
    """Spectra of one time, such as the steps of ion mobility."""
    mz, intensity = (np.concatenate(part) for part in zip(*steps, strict=True))
    order = np.argsort(mz)
    return mz[order], intensity[order]


def cached_traces(file: Path, settings: dict[str, Any]) -> Traces:
    cache = Cache()
    large = [cache.path(f"run-{name}", [file], settings).with_suffix(".npy") for name in _LARGE]
    with np.load(cache.path(TRACES, [file], settings)) as entry:
        return Traces(large, **entry)
