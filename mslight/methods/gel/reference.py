"""A cohort's scans to one table of spots, in the frame of a reference gel."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cache import Arrays, Cache
from mslight.errors import InputError
from mslight.io.gel import read_scan
from mslight.methods.gel.alignment import Misaligned, align_gel
from mslight.methods.gel.images import shrink
from mslight.methods.gel.spots import find_spots, spot_size
from mslight.methods.matching import nearest_values, shared_places
from mslight.progress import map_files

VERSION = 2  # of what is cached
SAME_SPOT = 1.5  # spot sizes
AVERAGED = 16  # gels, at most
PREVIEW = 700  # pixels on the long side
_COLUMNS = ["x", "y", "area", "volume", "density"]


def preview(image: np.ndarray) -> np.ndarray:
    """Small and 8-bit, with faint spots lifted."""
    small = shrink(image, max(image.shape) / PREVIEW)
    low, high = np.quantile(small, [0.25, 0.999])
    return (255 * ((small - low) / (high - low or 1)).clip(0, 1) ** 0.7).astype(np.uint8)


def _survey(path: Path, polarity: str | None, cache: Cache) -> Arrays:
    def compute() -> Arrays:
        scan = read_scan(path, polarity)
        size = spot_size(scan.image)
        spots = find_spots(scan.image, size)
        strongest = spots.nlargest(100, "volume")[["y", "x"]].to_numpy() / scan.image.shape
        layout = np.histogramdd(strongest, 6, [(0, 1), (0, 1)])
        quality = len(spots) * np.exp(-20 * scan.saturated)
        return {"size": np.array(size), "quality": np.array(quality), "layout": layout[0].ravel()}

    return cache.arrays("gel_surveys", [path], {"polarity": polarity, "version": VERSION}, compute)


def choose_reference(files: Sequence[Path], polarity: str | None) -> tuple[int, float]:
    """The best gel and its spot size: many spots and little saturation, among the typical half."""
    surveys = map_files(partial(_survey, polarity=polarity, cache=Cache()), files, "Judging gels")
    layouts, quality = (np.array([s[key] for s in surveys]) for key in ("layout", "quality"))
    oddness = np.abs(layouts - np.median(layouts, axis=0)).sum(axis=1)
    best = int((quality * (oddness <= np.median(oddness))).argmax())
    return best, float(surveys[best]["size"])


@dataclass
class Reference:
    """All that a gel is measured against. A saved model keeps it."""

    image: np.ndarray
    size: float  # of its spots, in pixels; every gel is searched at this size

    @cached_property
    def preview(self) -> np.ndarray:
        return preview(self.image)

    def averaged(self, files: Sequence[Path], polarity: str | None) -> "Reference":
        """The mean of some gels in this one's frame, so that no model holds a patient's scan."""
        some = list(files[:: 1 + (len(files) - 1) // AVERAGED])

        def levelled(path: Path) -> np.ndarray | None:
            try:
                image = align_gel(read_scan(path, polarity).image, self.image).image
            except Misaligned:  # it is named when it is measured
                return None
            low, high = np.quantile(image, [0.25, 0.999])
            return (image - low) / (high - low or 1)

        def compute() -> Arrays:
            images = [i for i in map_files(levelled, some, "Averaging gels") if i is not None]
            mean = np.mean(images, axis=0, dtype=np.float32) if images else self.image
            return {"image": mean - mean.min()}

        settings = {"reference": self._digest, "polarity": polarity, "version": VERSION}
        return Reference(Cache().arrays("gel_means", some, settings, compute)["image"], self.size)

    @property
    def _digest(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.image).data).hexdigest()

    def measure(
        self, files: Sequence[Path], polarity: str | None, min_score: float
    ) -> list[Arrays]:
        settings = {
            "reference": [self._digest, self.size],
            "polarity": polarity,
            "min_score": min_score,
        }
        cache = Cache()

        def cached(path: Path) -> Arrays:
            compute = partial(self._measure_one, path, polarity, min_score)
            return cache.arrays("gel_spots", [path], settings | {"version": VERSION}, compute)

        return map_files(cached, files, "Measuring gels")

    def _measure_one(self, path: Path, polarity: str | None, min_score: float) -> Arrays:
        scan = read_scan(path, polarity)
        try:
            aligned = align_gel(scan.image, self.image, min_score)
        except Misaligned as error:
            raise InputError(
                f"{path} {error}. Check that it lies the same way up, or take it off the "
                "sheet. If most gels fail, name another reference with data.reference=SAMPLE."
            ) from None
        spots = find_spots(scan.image, self.size * aligned.zoom)
        spots[["area", "volume"]] /= aligned.zoom**2
        found = {
            "spots": spots[_COLUMNS],
            "placed": aligned.to_reference(spots[["x", "y"]].to_numpy()),
            "shape": scan.image.shape,
            "alignment": aligned.score,
            "preview": preview(scan.image),
            "aligned_preview": preview(aligned.image),
            **{key: getattr(scan, key) for key in ("polarity", "bits", "saturated", "lossy")},
        }
        return {key: np.asarray(value) for key, value in found.items()}

    def group_spots(self, gels: Sequence[Arrays]) -> pd.DataFrame:
        """x, y of the spots that two or more gels share, whether the reference has them or not."""
        placed = pd.DataFrame(np.vstack([gel["placed"] for gel in gels]), columns=["x", "y"])
        owner = np.repeat(np.arange(len(gels)), [len(gel["placed"]) for gel in gels])
        groups = shared_places(placed, placed.to_numpy() / (SAME_SPOT * self.size), owner)
        if groups.empty:
            raise InputError("The gels share no spot. Check the scans, or set data.polarity.")
        groups = groups.round(1).sort_values(["y", "x"])
        return groups.set_axis([f"spot_{number + 1}" for number in range(len(groups))])

    def spot_values(self, gel: Arrays, groups: pd.DataFrame, measure: str) -> np.ndarray:
        """One gel's measure of each group; NaN where it has no spot."""
        spots = pd.DataFrame(gel["spots"], columns=_COLUMNS)
        spots["relative_volume"] = 100 * spots["volume"] / spots["volume"].sum()
        reach = SAME_SPOT * self.size
        return nearest_values(spots[measure], gel["placed"] / reach, groups.to_numpy() / reach)


def gel_table(gels: Sequence[Arrays]) -> pd.DataFrame:
    """A row per scan, to judge it by."""
    facts = ("bits", "polarity", "lossy", "saturated", "alignment")
    return pd.DataFrame(
        {"width": gel["shape"][1], "height": gel["shape"][0], "spots": len(gel["spots"])}
        | {key: gel[key].item() for key in facts}
        for gel in gels
    )
