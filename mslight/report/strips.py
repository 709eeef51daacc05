"""A feature's values in new samples, against the training classes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mslight.study.about import About

MOST_CLASSES = 6  # beyond these, a sample is shown against its likeliest ones alone


@dataclass(frozen=True)
class Strips:
    """The bars that strips.html draws.

    Args:
        names: Of the classes that are shown.
        means: (class, feature) z-scores.
        spread: (feature,) within a class.
    """

    names: list[str]
    means: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, about: About, likeliest: Collection[object]) -> "Strips":
        profile = about.reference.profile
        names = about.target.names if len(profile.means) > 1 else ["training"]
        shown = [k for k, n in enumerate(names) if len(names) <= MOST_CLASSES or n in likeliest]
        # The z-scores have a variance of 1, part of which lies between the classes.
        spread = np.sqrt((1 - np.average(profile.means**2, 0, profile.counts)).clip(0.01))
        return cls([names[k] for k in shown], profile.means[shown], spread)
