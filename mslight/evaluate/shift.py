"""Are new samples like those that a model was trained on, or even some of them? Needs no labels."""

import hashlib
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import nnls

from mslight.errors import listing
from mslight.evaluate.checks import Finding

LACKING = 0.2  # share of what the model relies on that any sample may lack
MOVED = 0.5  # standard deviations
SHIFT_CHANCE = 0.01
FEWEST_FOR_SHIFT = 5  # patients
# Among fewer finely measured features, equal rows arise by chance, and could be guessed.
FEWEST_FOR_FINGERPRINTS, FEWEST_FOR_SKETCH = 10, 2
_CELL, _ROUNDING = 1e-2, 1e-4  # of a fingerprint's sums


@dataclass(frozen=True)
class Shift:
    """How a new cohort differs from the training one, with the features that matter most first.

    Args:
        moved: By feature, how many standard deviations its mean has moved.
        missing: The features that are missing far more often.
        features: How many the model has.
    """

    moved: dict[str, float]
    missing: list[str]
    features: int

    def finding(self, calls_hold: bool = False) -> Finding:
        """`calls_hold` says that labels have shown the calls to be right all the same."""
        parts = ["As a group, these samples are unlike the training ones."]
        if moved := [f"{name} ({shift:+.1f} SD)" for name, shift in self.moved.items()]:
            parts.append(
                f"Of {self.features:,} features, {len(moved):,} moved: {listing(moved, 8)}."
            )
        if self.missing:
            parts.append(f"{len(self.missing):,} are missing: {listing(self.missing)}.")
        if calls_hold:
            parts.append("Quote this cohort's figures, not training's.")
            headline = "The model works in this cohort, although its values have moved."
            return Finding("cohort_shifted", " ".join(parts), headline)
        parts.append(
            "A sensitivity or specificity from training does not carry over. With a few labelled "
            "samples measured in this way, recalibrate=true checks and adjusts the calls."
        )
        headline = "Do not rely on these calls: the samples are unlike the training ones."
        return Finding("cohort_shifted", " ".join(parts), headline, "bad")


@dataclass(frozen=True)
class TrainingProfile:
    """What a saved model knows of its training cohort. It holds no sample's values.

    Args:
        novelty_limit: The root mean square z-score beyond which a sample is unlike the others.
        fingerprints: A one-way hash of each training sample.
        means: (class, feature) z-scores.
        counts: (class,) patients behind those means.
        gaps: (feature,) the share of samples in which each was missing.
        reliance: (feature,) each one's share of the model; all zero if that is not known.
        lacking_limit: How much of that a sample may lack, and still be called.
        sketch: Where features are too few for fingerprints: a bit for each short hash. Every
            training sample hits a set one, but so does any tenth guess, which thus learns nothing.
    """

    novelty_limit: float
    fingerprints: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    gaps: np.ndarray
    reliance: np.ndarray
    lacking_limit: float
    sketch: np.ndarray

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        missing: np.ndarray,
        cohort: pd.DataFrame,
        importance: np.ndarray,
        held_out_distances: np.ndarray,
    ) -> Self:
        labels = cohort["label"].to_numpy()
        means = np.array([values[labels == name].mean(axis=0) for name in np.unique(labels)])
        counts = cohort.groupby("label")["group"].nunique().to_numpy()
        reliance = importance.clip(0) ** 2
        reliance /= reliance.sum() or 1
        usual = float(np.quantile(missing @ reliance, 0.99, method="higher"))
        prints = recognisable(values)
        limits = _novelty_limit(held_out_distances), max(LACKING, usual + LACKING / 2)
        sketch = np.zeros(
            0 if len(prints) or _fine(values) < FEWEST_FOR_SKETCH else 10 * len(values), bool
        )
        if len(sketch):
            sketch[_hashes(sums(values)) % len(sketch)] = True
        gaps = missing.mean(axis=0)
        return cls(limits[0], prints, means, counts, gaps, reliance, limits[1], sketch)

    def novelty(self, values: np.ndarray) -> np.ndarray:
        """Above 1, a sample is unlike the training ones."""
        return distance(values) / self.novelty_limit

    def lacks_too_much(self, missing: np.ndarray) -> np.ndarray:
        return missing @ self.reliance > self.lacking_limit

    def seen(self, values: np.ndarray) -> np.ndarray:
        """Which rows the model was trained on, but for rounding."""
        return known(values, self.fingerprints)

    def overlap(self, values: np.ndarray) -> int:
        """By the sketch, about how many of the rows were trained on; 0 if chance explains it."""
        if not len(self.sketch) or not len(values):
            return 0
        hits, chance = (
            self.sketch[_hashes(sums(values)) % len(self.sketch)].sum(),
            self.sketch.mean(),
        )
        beyond = stats.binom.sf(hits - 1, len(values), 1.5 * chance) < SHIFT_CHANCE
        return round((hits - chance * len(values)) / (1 - chance)) if beyond else 0

    def lost(self, missing: np.ndarray) -> np.ndarray:
        """(feature,) whether each is missing far more often than in training."""
        count, rate = len(missing), missing.mean(axis=0)
        usual = (self.gaps * self.counts.sum() + 0.5) / (self.counts.sum() + 1)
        chance = stats.binom.sf(missing.sum(axis=0) - 1, count, usual)
        surprising = (chance * len(rate) < SHIFT_CHANCE) | ((rate == 1) & (self.gaps == 0))
        return surprising & (rate > self.gaps + 0.6)

    def moved(self, values: np.ndarray) -> np.ndarray:
        """(feature,) the mean's shift in standard deviations; 0 where it is small or chance.

        Another mix of the classes is no shift, so the nearest mix is what is expected.
        """
        count, mean = len(values), values.mean(axis=0)
        if count < FEWEST_FOR_SHIFT:
            return np.zeros(len(mean))
        sum_to_one = 100 * np.sqrt(len(mean))
        # The class means are noisy too. Features that part the classes say most about the mix.
        weights = np.ptp(self.means, axis=0) ** 2 + 1e-3
        weights /= np.sqrt(np.mean(weights**2))
        system = np.vstack([(self.means * weights).T, np.full(len(self.means), sum_to_one)])
        mix = nnls(system, np.r_[mean * weights, sum_to_one])[0]
        shift = mean - mix @ self.means
        variance = np.maximum(values.var(axis=0, ddof=1), 1)
        error = np.sqrt(variance * (1 / count + mix**2 @ (1 / self.counts)))
        chance = 2 * stats.t.sf(np.abs(shift) / error, count + self.counts.sum() - 2)
        beyond_chance = stats.false_discovery_control(chance) < SHIFT_CHANCE
        return np.where(beyond_chance & (np.abs(shift) > MOVED), shift, 0)

    def cohort_shifted(
        self,
        values: np.ndarray,
        missing: np.ndarray,
        patients: np.ndarray,
        names: np.ndarray,
        many_unlike: bool,
    ) -> Shift | None:
        """`many_unlike` says that many of the samples are each unlike the training ones."""
        firsts = np.unique(patients, return_index=True)[1]
        lost = self.lost(missing[firsts])
        shift = np.where(lost, 0, self.moved(values[firsts]))
        changed = lost | (shift != 0)
        if changed.mean() < 0.05 and self.reliance[changed].sum() < 0.05 and not many_unlike:
            return None
        order = np.lexsort((-np.abs(shift), -self.reliance))
        moved = {names[index]: float(shift[index]) for index in order if shift[index]}
        return Shift(moved, list(names[order][lost[order]]), len(names))


def distance(values: np.ndarray) -> np.ndarray:
    """Root mean square of each row's z-scores: about 1 for a training sample."""
    return np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1]).astype(np.float64)


def _novelty_limit(held_out: np.ndarray) -> float:
    """Beyond what held-out samples reached. Training samples would set it too low."""
    centre = np.median(held_out)
    spread = 1.4826 * np.median(np.abs(held_out - centre))
    highest = np.quantile(held_out, 0.98, method="lower")
    return float(max(centre + 4 * spread, 1.25 * centre, highest))


def recognisable(values: np.ndarray) -> np.ndarray:
    """The rows' fingerprints; none if they could be guessed."""
    return (
        fingerprints(sums(values))
        if _fine(values) >= FEWEST_FOR_FINGERPRINTS
        else np.zeros(0, np.int64)
    )


def known(values: np.ndarray, prints: np.ndarray) -> np.ndarray:
    found = np.zeros(len(values), bool)
    if len(prints):
        exact = sums(values)
        for nudge in product((-_ROUNDING, _ROUNDING), repeat=exact.shape[1]):
            found |= np.isin(_hashes(exact + nudge), prints)
    return found


def _fine(values: np.ndarray) -> int:
    """How many features are finely measured."""
    distinct = (np.diff(np.sort(values[:20], axis=0), axis=0) != 0).sum(axis=0) + 1
    return int((distinct > 3).sum())


def sums(values: np.ndarray) -> np.ndarray:
    """(row, 4): weighted sums of each row's z-scores, enough to know it again."""
    count = values.shape[1]
    waves = np.cos(np.outer(np.arange(count), [1, 2, 3, 4])) / np.sqrt(count)
    return np.array([row @ waves for row in values]).reshape(-1, 4)


def fingerprints(sums: np.ndarray) -> np.ndarray:
    """Hashes, in an order that says nothing of the sheet's."""
    return np.sort(_hashes(sums))


def _hashes(sums: np.ndarray) -> np.ndarray:
    cells = np.floor(sums / _CELL).astype("<i8")
    return np.frombuffer(
        b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in cells), "<i8"
    )
