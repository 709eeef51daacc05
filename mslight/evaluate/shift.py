"""Are new samples as a group like those that a model was trained on? Needs no labels."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Shift:
    """How a new cohort differs from the training one, with the features that matter most first.

    Args:
        moved: By feature, how many standard deviations its mean has moved.
        missing: The features that are missing far more often.
        features: How many the model has.
        many_unlike: Whether many of the samples are each like none of the classes.
    """

    moved: dict[str, float]
    missing: list[str]
    features: int
    many_unlike: bool

    def finding(self, calls_hold: bool = False) -> Finding:
        """`calls_hold` says that labels have shown the calls to be right all the same."""
        parts = ["As a group, these samples are unlike the training ones."]
        if self.many_unlike:
            parts.append("Many may be of another class, or were measured in another way.")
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
        means: (class, feature) z-scores.
        counts: (class,) patients behind those means.
        gaps: (feature,) the share of samples in which each was missing.
        reliance: (feature,) each one's share of the model; all zero if that is not known.
        lacking_limit: How much of that a sample may lack, and still be called.
        used: (feature,) those that a new sample should have. A panel needs only its markers.
    """

    means: np.ndarray
    counts: np.ndarray
    gaps: np.ndarray
    reliance: np.ndarray
    lacking_limit: float
    used: np.ndarray

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        missing: np.ndarray,
        cohort: pd.DataFrame,
        importance: np.ndarray,
        used: np.ndarray,
    ) -> Self:
        labels = cohort["label"].to_numpy()
        means = np.array([values[labels == name].mean(axis=0) for name in np.unique(labels)])
        counts = cohort.groupby("label")["group"].nunique().to_numpy()
        reliance = importance.clip(0) ** 2
        reliance /= reliance.sum() or 1
        usual = float(np.quantile(missing @ reliance, 0.99, method="higher"))
        limit = max(LACKING, usual + LACKING / 2)
        return cls(means, counts, missing.mean(axis=0), reliance, limit, used)

    def lacks_too_much(self, missing: np.ndarray) -> np.ndarray:
        return (missing @ self.reliance > self.lacking_limit) | missing[:, self.used].all(axis=1)

    def lost(self, missing: np.ndarray) -> np.ndarray:
        """(feature,) whether each is missing far more often than in training."""
        count, rate = len(missing), missing.mean(axis=0)
        usual = (self.gaps * self.counts.sum() + 0.5) / (self.counts.sum() + 1)
        chance = stats.binom.sf(missing.sum(axis=0) - 1, count, usual)
        surprising = (chance * len(rate) < SHIFT_CHANCE) | ((rate == 1) & (self.gaps == 0))
        return self.used & surprising & (rate > self.gaps + 0.6)

    def moved(self, values: np.ndarray) -> np.ndarray:
        """(feature,) the mean's shift in standard deviations; 0 where it is small or chance.

        Another mix of the classes is no shift, so the nearest mix is what is expected.
        """
        found = np.zeros(values.shape[1])
        if len(values) >= FEWEST_FOR_SHIFT:
            found[self.used] = self._moved(values[:, self.used], self.means[:, self.used])
        return found

    def _moved(self, values: np.ndarray, means: np.ndarray) -> np.ndarray:
        count, mean = len(values), values.mean(axis=0)
        sum_to_one = 100 * np.sqrt(len(mean))
        # The class means are noisy too. Features that part the classes say most about the mix.
        weights = np.ptp(means, axis=0) ** 2 + 1e-3
        weights /= np.sqrt(np.mean(weights**2))
        system = np.vstack([(means * weights).T, np.full(len(means), sum_to_one)])
        mix = nnls(system, np.r_[mean * weights, sum_to_one])[0]
        shift = mean - mix @ means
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
        if (
            changed[self.used].mean() < 0.05
            and self.reliance[changed].sum() < 0.05
            and not many_unlike
        ):
            return None
        order = np.lexsort((-np.abs(shift), -self.reliance))
        moved = {names[index]: float(shift[index]) for index in order if shift[index]}
        return Shift(moved, list(names[order][lost[order]]), int(self.used.sum()), many_unlike)
