"""What a fold learns of sections: each peak's floor, and the spread of their patches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from mslight.cohort import Cohort
from mslight.methods.base import Prepared, Preprocessing, View
from mslight.methods.tissue.measure import Section, Sections, TissueSettings, bounding_box
from mslight.methods.tissue.section_sheet import REGION
from mslight.transforms.scaling import Scaling

MOST_PATCHES = 40_000  # that gauge the spread
USUAL, MARGIN = 0.995, 1.3  # a patch is unlike the training ones so far beyond that quantile


@dataclass(frozen=True)
class TissuePreprocessing(Preprocessing[TissueSettings, Sections]):
    """`scaling` standardises each row's mean spectrum.

    Args:
        floor: (peak,) a tenth of the usual level. Logs flatten below it.
        patch_scaling: Standardises patches.
        limit: The root mean square z-score beyond which a patch is unlike the training ones.
    """

    floor: np.ndarray
    patch_scaling: Scaling
    limit: float

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: TissueSettings) -> Self:
        measured: Any = cohort.measured
        typical = measured.table[rows].mean(0).clip(0)
        floor = np.where(typical > 0, 0.1 * typical, 1).astype(np.float32)
        each = max(1, MOST_PATCHES // len(rows))
        some = [
            spectra[:: 1 + len(spectra) // each].copy() for spectra in map(measured.spectra, rows)
        ]
        patches = _logs(np.vstack(some), floor)
        scaling = Scaling.fit(patches)
        limit = MARGIN * float(np.quantile(_distance(patches, scaling), USUAL))
        return cls(Scaling.fit(_logs(measured.table[rows], floor)), floor, scaling, limit)

    def __call__(self, measured: Sections) -> "PreparedSections":
        values = self.scaling(_logs(measured.table, self.floor))
        whole = measured.axes.by_region & (measured.sheet.text(REGION) == "")
        return PreparedSections(values=values, mixed=whole, measured=measured, fitted=self)

    def standardise(self, spectra: np.ndarray) -> np.ndarray:
        return self.patch_scaling(_logs(spectra, self.floor))

    def unlike(self, section: Section) -> np.ndarray:
        """(y, x): the patches that are unlike the training ones."""
        return _distance(_logs(section.patches(), self.floor), self.patch_scaling) > self.limit


def _logs(spectra: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return np.log1p(np.asarray(spectra).clip(0) / floor)


def _distance(logs: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Not clipped, as the network's inputs are: a few wild peaks must show."""
    return np.sqrt(np.square((logs - scaling.mean) / scaling.scale).mean(-1))


@dataclass(frozen=True, kw_only=True)
class PreparedSections(Prepared):
    """Inputs are images of patches (row, y, x, peak + 1), padded with 0 to the largest.

    The last layer is 1 on the row's tissue. A batch also has its section's `median` spectrum.
    """

    inputs_follow_values: ClassVar[bool] = False

    measured: Sections
    fitted: TissuePreprocessing

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.images([(self.measured.section(row), self.measured.masks[row]) for row in rows])

    def extras(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        medians = [self.measured.section(row).median for row in rows]
        return {"median": self.fitted.standardise(np.array(medians))}

    def images(self, areas: list[tuple[Section, np.ndarray]]) -> np.ndarray:
        """The inputs for some masks of patches, each cut to its bounding box."""
        masks = [mask[bounding_box(mask)] for _, mask in areas]
        height, width = np.max([mask.shape for mask in masks], axis=0)
        images = np.zeros((len(areas), height, width, len(self.fitted.floor) + 1), np.float32)
        for image, (section, mask), cut in zip(images, areas, masks, strict=True):
            y, x = np.nonzero(cut)
            image[y, x, :-1] = self.fitted.standardise(section.patches()[mask])
            image[y, x, -1] = 1
        return images

    def origin(self, rows: np.ndarray) -> np.ndarray:
        """The mean spectrum everywhere. From a half, the last layer stays true all the way."""
        return np.r_[np.zeros(len(self.fitted.floor)), 0.5].reshape(1, 1, -1).astype(np.float32)

    def patches(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Each row's standardised spectra (patch, peak), in turn."""
        return (self.fitted.standardise(self.measured.spectra(row)) for row in rows)

    def views(self) -> dict[str, View]:
        own: dict[str, Any] = {"mean_spectrum": self.values.__getitem__, "pixels": self.patches}
        return super().views() | own

    def to_features(self, x: np.ndarray, **extras: np.ndarray) -> np.ndarray:
        return x[..., :-1].sum((1, 2)) + extras.get("median", 0)
