"""Where training on sections starts: for each class, the mix of peaks that marks it best.

A few dozen labels are too few for gradient descent to find a small lesion among hundreds of
peaks. But a lesion makes its sections vary along one direction in which the others do not, and
thousands of patches show that direction (as common spatial patterns do in EEG).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

DIRECTIONS = 8  # of greater variance, that are tried
SHRINKAGE = 0.1  # of covariances, towards their mean variance
FOLDS = 4
CONTRARY = -2.0  # t of the mean spectrum, below which what stands out is the healthy tissue


@dataclass(frozen=True)
class Bag:
    """A section's `median` spectrum, some of its smoothed `patches` less that, their moments."""

    median: np.ndarray
    patches: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, median: np.ndarray, patches: np.ndarray) -> "Bag":
        around = patches - median
        return cls(median, around, patches.mean(0), around.T @ around / len(around))


@dataclass(frozen=True)
class Marker:
    """A class's evidence at a patch is `gain * (direction @ patch - middle)`.

    `direction` is in standard deviations of patches. If `centred`, a patch is taken less its
    section's median.
    """

    direction: np.ndarray
    centred: bool
    gain: float = 0.0
    middle: float = 0.0


def find_marker(bags: list[Bag], inside: np.ndarray, attends: bool) -> Marker:
    """For the bags `inside` a class. The kind of marker is chosen on bags that it has not seen."""
    kinds = ("contrast", "spread", "level") if attends else ("level",)
    number = np.zeros(len(bags), int)
    for side in (inside, ~inside):  # in runs, since a patient's rows are mostly neighbours
        number[side] = np.arange(side.sum()) * FOLDS // side.sum()
    scores = np.zeros((len(kinds), len(bags)))
    for fold in range(FOLDS if min(inside.sum(), (~inside).sum()) > 1 else 0):
        seen, held = np.flatnonzero(number != fold), np.flatnonzero(number == fold)
        for kind, row in zip(kinds, scores, strict=True):
            marker = _fit([bags[n] for n in seen], inside[seen], kind, attends)
            row[held] = _pooled([bags[n] for n in held], marker, attends) - marker.middle
    best = int(_t(scores.T, inside).argmax())
    marker, held_out = _fit(bags, inside, kinds[best], attends), scores[best]
    # The log-odds of two normal distributions, with the gap less its standard error.
    gap = held_out[inside].mean() - held_out[~inside].mean()
    gap *= 1 - 1 / max(float(_t(held_out, inside)), 1)
    variance = (held_out[inside].var() + held_out[~inside].var()) / 2
    gain = gap / (variance + gap**2 / 8 + 1e-6)
    return Marker(marker.direction, marker.centred, gain, marker.middle)


def _fit(bags: list[Bag], inside: np.ndarray, kind: str, attends: bool) -> Marker:
    means = np.array([bag.mean for bag in bags])
    own, others = (_covariance(bags, side) for side in (inside, ~inside))
    if kind == "level":
        directions = _level(means, inside)[None]
    else:
        top = eigh(own, others)[1].T[-DIRECTIONS:]
        directions = np.r_[top, -top]
        directions = directions[_t(means @ directions.T, inside) > CONTRARY]
    directions /= np.sqrt(((directions @ others) * directions).sum(1, keepdims=True)) + 1e-12
    pooled = _pooled(bags, Marker(directions.T, kind == "contrast"), attends)
    best = _t(pooled, inside).argmax()
    middle = (np.median(pooled[inside, best]) + np.median(pooled[~inside, best])) / 2
    return Marker(directions[best], kind == "contrast", middle=float(middle))


def _covariance(bags: list[Bag], chosen: np.ndarray) -> np.ndarray:
    mean = sum(bags[n].covariance.astype(float) for n in np.flatnonzero(chosen)) / chosen.sum()
    return mean + (SHRINKAGE * np.diag(mean).mean() + 1e-6) * np.eye(len(mean))


def _level(means: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The difference of the mean spectra, with the peaks damped where it may be chance."""
    t = _t(means, inside)
    return t**3 / (t**2 + 9) / (means.std(0) + 0.05)


def _pooled(bags: list[Bag], marker: Marker, attends: bool) -> np.ndarray:
    """(bag, ...): the marker over each bag's patches, weighted as the network weights them."""
    found = []
    for bag in bags:
        along = bag.patches @ marker.direction.astype(np.float32)
        pooled = (softmax(along, axis=0) * along).sum(0) if attends else along.mean(0)
        found.append(pooled if marker.centred else pooled + bag.median @ marker.direction)
    return np.array(found)


def _t(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Welch's t of each column."""
    first, second = values[inside], values[~inside]
    error = np.sqrt(first.var(0) / len(first) + second.var(0) / len(second))
    return (first.mean(0) - second.mean(0)) / (error + 1e-3)
