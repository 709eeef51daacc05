"""Where training on sections starts: for each class, the mix of peaks that marks it best.

A few dozen labels are too few for gradient descent to find a small lesion among hundreds of
peaks. But a lesion makes its sections vary along one direction in which the others do not, and
thousands of patches show that direction (as common spatial patterns do in EEG).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax
from scipy.stats import rankdata

DIRECTIONS = 8  # of greater variance, that are tried
SHRINKAGE = 0.1  # of covariances, towards their mean variance
FOLDS = 4
HEAD_START = 0.05  # AUC
CEILING = 2.5  # standard deviations between the other classes' sections
CLEAR_T = 3.0
TAIL = 0.01  # share of a section's patches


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
    section's median, which counts only up to the `ceiling`.
    """

    direction: np.ndarray
    centred: bool
    ceiling: np.ndarray
    gain: float = 0.0
    middle: float = 0.0


def find_marker(bags: list[Bag], inside: np.ndarray, attends: bool) -> Marker:
    """For the bags `inside` a class. The kind of marker is chosen on bags that it has not seen."""
    kinds = [(_spread if attends else _shift, True), (_shift, False)]
    if attends:
        kinds.append((_spread, False))
    number = np.zeros(len(bags), int)
    for side in (inside, ~inside):  # in runs, since a patient's rows are mostly neighbours
        number[side] = np.arange(side.sum()) * FOLDS // side.sum()
    scores = np.zeros((len(kinds), len(bags)))
    for fold in range(FOLDS if min(inside.sum(), (~inside).sum()) > 1 else 0):
        seen, held = np.flatnonzero(number != fold), np.flatnonzero(number == fold)
        for kind, row in zip(kinds, scores, strict=True):
            marker = _fit([bags[n] for n in seen], inside[seen], *kind, attends)
            row[held] = _pooled([bags[n] for n in held], marker, attends) - marker.middle
    # The first kind leaves the least of a patient in the map, so another must be clearly better.
    best = int((_aucs(scores.T, inside) + HEAD_START * (np.arange(len(kinds)) == 0)).argmax())
    marker, held_out = _fit(bags, inside, *kinds[best], attends), scores[best]
    # The log-odds of two normal distributions, with the gap shrunk to 0 where it may be chance.
    gap = held_out[inside].mean() - held_out[~inside].mean()
    gap *= 1 - 4 / max(float(_t(held_out, inside)), 2) ** 2
    variance = (held_out[inside].var() + held_out[~inside].var()) / 2
    gain = gap / (variance + gap**2 / 8 + 1e-6)
    return replace(marker, gain=gain)


def _fit(
    bags: list[Bag], inside: np.ndarray, propose: Callable, centred: bool, attends: bool
) -> Marker:
    """The best of the proposed directions."""
    medians, others = np.array([bag.median for bag in bags]), _covariance(bags, ~inside)
    directions = propose(bags, inside, centred)
    directions /= np.sqrt((others @ directions * directions).sum(0)) + 1e-12
    usual = medians[~inside] @ directions
    ceilings = usual.mean(0) + CEILING * usual.std(0)
    pooled = _pooled(bags, Marker(directions, centred, ceilings), attends)
    best = np.lexsort((_t(pooled, inside), _aucs(pooled, inside)))[-1]
    low, high = np.median(pooled[~inside, best]), np.median(pooled[inside, best])
    # Lowered, so that a section that is all lesion is called once its median passes CEILING.
    ceiling = ceilings[best] - np.clip((high - low) / 2, 0, CEILING / 2 * usual[:, best].std())
    return Marker(directions[:, best], centred, ceiling, middle=float(low + high) / 2)


def _spread(bags: list[Bag], inside: np.ndarray, centred: bool) -> np.ndarray:
    """(peak, direction): those in which the class's sections vary more than the others."""
    top = eigh(_covariance(bags, inside), _covariance(bags, ~inside))[1][:, -DIRECTIONS:]
    tails = [
        np.quantile(bags[n].patches @ top, [TAIL, 1 - TAIL], 0) for n in np.flatnonzero(inside)
    ]
    low, high = np.mean(tails, axis=0)
    outward = top * np.where(high > -low, 1, -1)
    # Where a lesion fills most of its sections, what stands out of them is the healthy rest. Their
    # mean spectrum then lies far the other way.
    means = np.array([bag.mean for bag in bags]) @ outward
    gap = means[inside].mean(0) - means[~inside].mean(0)
    inverted = (_t(means, inside) < -CLEAR_T) & (gap < -np.maximum(high, -low) / 2)
    return np.where(inverted, -outward, outward)


def _shift(bags: list[Bag], inside: np.ndarray, centred: bool) -> np.ndarray:
    """(peak, 2): the difference of the mean spectra, damped where it may be chance; and that
    less what the patches of any section vary in, such as their anatomy."""
    means = np.array([bag.mean - bag.median if centred else bag.mean for bag in bags])
    t, spread = _t(means, inside), (means[inside].var(0) + means[~inside].var(0)) / 2
    gap = (means[inside].mean(0) - means[~inside].mean(0)) * t**2 / (t**2 + 9)
    noise = _covariance(bags, ~inside) + np.diag(spread)
    return np.c_[gap / (spread + 1e-3), np.linalg.solve(noise, gap)]


def _covariance(bags: list[Bag], chosen: np.ndarray) -> np.ndarray:
    mean = sum(bags[n].covariance.astype(float) for n in np.flatnonzero(chosen)) / chosen.sum()
    return mean + (SHRINKAGE * np.diag(mean).mean() + 1e-6) * np.eye(len(mean))


def _pooled(bags: list[Bag], marker: Marker, attends: bool) -> np.ndarray:
    """(bag, ...): the marker over each bag's patches, weighted as the network weights them."""
    found = []
    for bag in bags:
        along, usual = bag.patches @ marker.direction.astype("f4"), bag.median @ marker.direction
        pooled = (softmax(along, axis=0) * along).sum(0) if attends else along.mean(0)
        found.append(pooled + ((usual - marker.ceiling).clip(0) if marker.centred else usual))
    return np.array(found)


def _aucs(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Of each column. Lesions differ much in size, so ranks say more than a t."""
    return (rankdata(values, axis=0)[inside].mean(0) - (inside.sum() + 1) / 2) / (~inside).sum()


def _t(values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Welch's t of each column."""
    first, second = values[inside], values[~inside]
    error = np.sqrt(first.var(0) / len(first) + second.var(0) / len(second))
    return (first.mean(0) - second.mean(0)) / (error + 1e-3)
