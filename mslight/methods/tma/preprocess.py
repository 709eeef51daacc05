"""What a fold learns of cores: each peak's floor, and the spread of cores and of pixels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from mslight.cohort import Cohort
from mslight.methods.base import Prepared, Preprocessing, View
from mslight.methods.tma.measure import Cores, TMASettings
from mslight.transforms.scaling import Scaling

MOST_CORES = 1000  # that gauge the spread of pixels


@dataclass(frozen=True)
class TMAPreprocessing(Preprocessing[TMASettings, Cores]):
    """`scaling` standardises each core's summary.

    Args:
        floor: (peak,) a tenth of the usual level. Logs flatten below it.
        log: Whether logs are taken.
        pixel_scaling: Standardises pixels.
        unit: With `inputs=measured`, the intensity that the network sees as 1.
    """

    floor: np.ndarray
    log: bool
    pixel_scaling: Scaling
    unit: float | None

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: TMASettings) -> Self:
        cores: Any = cohort.measured
        typical = cores.table[rows, : len(cores.axes.peaks.mz)].mean(0).clip(0)
        floor = np.where(typical > 0, 0.1 * typical, 1).astype(np.float32)
        some = map(cores.core, rows[:: 1 + len(rows) // MOST_CORES])
        pixels = np.vstack([cube[:, mask].T[::3] for cube, mask in some])
        return cls(
            Scaling.fit(_compressed(cores.table[rows], floor, settings.log)),
            floor,
            settings.log,
            Scaling.fit(_compressed(pixels, floor, settings.log)),
            float(typical.mean()) if settings.inputs == "measured" else None,
        )

    def __call__(self, measured: Cores) -> "PreparedCores":
        values = self.scaling(_compressed(measured.table, self.floor, self.log))
        return PreparedCores(values=values, cores=measured, fitted=self)

    def standardise(self, spectra: np.ndarray) -> np.ndarray:
        return self.pixel_scaling(_compressed(spectra, self.floor, self.log))


def _compressed(table: np.ndarray, floor: np.ndarray, log: bool) -> np.ndarray:
    """The leading columns, a level for each peak, on the scale that models see."""
    levels = table[:, : len(floor)]
    levels = np.log1p(levels.clip(0) / floor) if log else levels / floor
    return np.hstack([levels, table[:, len(floor) :]])


@dataclass(frozen=True, kw_only=True)
class PreparedCores(Prepared):
    """Inputs are cubes (core, peak, y, x), 0 off the core's own tissue, read from the cache."""

    inputs_follow_values: ClassVar[bool] = False

    cores: Cores
    fitted: TMAPreprocessing

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        cubes = []
        for cube, mask in map(self.cores.core, rows):
            spectra, unit = cube[:, mask].T, self.fitted.unit
            cube[:, mask] = (spectra / unit if unit else self.fitted.standardise(spectra)).T
            cubes.append(cube)
        return np.stack(cubes)

    def origin(self, rows: np.ndarray) -> np.ndarray:
        """No difference from the mean pixel, so that a core keeps its outline all the way."""
        return np.zeros((len(self.fitted.floor), 1, 1), np.float32)

    def pixels(self, rows: np.ndarray) -> Any:
        """Each core's standardised spectra (pixel, peak), in turn."""
        return (
            self.fitted.standardise(cube[:, mask].T) for cube, mask in map(self.cores.core, rows)
        )

    def views(self) -> dict[str, View]:
        peaks = len(self.fitted.floor)
        views: dict[str, View] = {
            "mean_spectrum": self.values[:, :peaks].__getitem__,
            "pixels": self.pixels,
        }
        spatial: dict[str, View] = (
            {"spatial": self.values.__getitem__} if self.values.shape[1] > peaks else {}
        )
        return super().views() | views | spatial

    def feature_sets(self) -> np.ndarray:
        """Levels alone too, so that spatial summaries that hold nothing do not dilute them."""
        level = np.arange(self.values.shape[1]) < len(self.fitted.floor)
        return np.unique([level, np.ones_like(level)], axis=0)

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        spatial = self.values.shape[1] - len(self.fitted.floor)
        return np.pad(x.sum((2, 3)), ((0, 0), (0, spatial)))
