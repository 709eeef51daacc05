"""Bringing the m/z of spectra or peak lists onto the peaks that a cohort has in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mslight.methods.matching import shared_places

REACH = 0.002  # of the m/z: the drift that is corrected, as in MALDIquant
LANDMARKS = 60  # of a sample's strongest peaks
COMMON = 0.5  # share of samples that have a reference peak
FEWEST_FOR_SHIFT, FEWEST_FOR_SLOPE = 3, 6  # matched peaks
SCATTERS = 8  # median errors of strong peaks in a tolerance; weak peaks stray further
TOLERANCES = (1e-5, REACH)  # the least and the most, of the m/z
MOST_SAMPLES = 1000  # that the reference is taken from


def landmarks(mz: np.ndarray, height: np.ndarray, reach: float = REACH) -> np.ndarray:
    """The m/z of the strongest peaks that have no stronger one nearby, such as an isotope."""
    mz = mz[np.argsort(-height, kind="stable")[: 4 * LANDMARKS]]
    near = np.abs(np.log(mz)[:, None] - np.log(mz)) <= reach
    return np.sort(mz[~np.tril(near, -1).any(axis=1)][:LANDMARKS])


@dataclass(frozen=True)
class Drift:
    """One sample's relative error of m/z: `shift + slope / sqrt(mz)`.

    That is a wrong length of flight and a wrong start of the clock.
    """

    shift: float = 0.0
    slope: float = 0.0

    def __call__(self, mz: np.ndarray) -> np.ndarray:
        return self.shift + self.slope / np.sqrt(mz)

    def removed(self, mz: np.ndarray) -> np.ndarray:
        return mz * np.exp(-self(mz))


@dataclass(frozen=True)
class ReferencePeaks:
    """What each sample is warped to, on its own.

    Args:
        mz: The strong peaks that half of the samples have, ascending.
        reach: The largest drift, as a share of the m/z.
        tolerance: How far one peak strays between warped samples, as a share of the m/z.
    """

    mz: np.ndarray
    reach: float
    tolerance: float

    @classmethod
    def fit(cls, samples: Sequence[np.ndarray], reach: float = REACH) -> Self:
        """From each sample's `landmarks`. The second round sees them without their drift."""
        samples = samples[:: 1 + len(samples) // MOST_SAMPLES]
        rough = cls(_common(samples, reach), reach, reach)
        found = cls(_common([rough.drift(mz).removed(mz) for mz in samples], reach), reach, reach)
        left = np.concatenate([found.errors(found.drift(mz).removed(mz))[1] for mz in samples])
        if len(found.mz) < FEWEST_FOR_SLOPE:  # too few to judge the scatter
            return found
        return cls(found.mz, reach, float(np.clip(SCATTERS * np.median(abs(left)), *TOLERANCES)))

    def errors(self, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The landmarks that have a reference peak within reach, and their relative errors."""
        if not len(self.mz):
            return marks[:0], marks[:0]
        errors = np.log(marks / self.mz[np.searchsorted((self.mz[1:] + self.mz[:-1]) / 2, marks)])
        near = np.abs(errors) <= self.reach
        return marks[near], errors[near]

    def drift(self, marks: np.ndarray) -> Drift:
        """By repeated medians, so that up to half of the matches may be wrong."""
        mz, errors = self.errors(marks)
        if len(mz) < FEWEST_FOR_SLOPE:
            return Drift(float(np.median(errors))) if len(mz) >= FEWEST_FOR_SHIFT else Drift()
        x, others = mz**-0.5, ~np.eye(len(mz), dtype=bool)
        slopes = (errors[:, None] - errors)[others] / (x[:, None] - x)[others]
        slope = float(np.median(np.median(slopes.reshape(len(mz), -1), axis=1)))
        return Drift(float(np.median(errors - slope * x)), slope)


def _common(samples: Sequence[np.ndarray], reach: float) -> np.ndarray:
    return shared_mz(samples, reach, COMMON)


def shared_mz(samples: Sequence[np.ndarray], tolerance: float, share: float) -> np.ndarray:
    """The ascending m/z at which that share of the samples, and at least two, have a peak."""
    mz = np.concatenate(samples)
    if not len(mz):
        return mz
    owner = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
    points = np.log(mz)[:, None] / tolerance
    places = shared_places(pd.DataFrame({"mz": mz}), points, owner, share * len(samples))
    return np.sort(places["mz"].to_numpy())
