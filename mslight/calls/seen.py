"""Recognising the samples that a model has learnt from, without keeping their values."""

import hashlib
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

MOST_SUMS = 8
CHANCE = 1e-5  # that a stranger's sample has a training sample's fingerprint
FINEST = 2e-5  # a cell, which must be wider than float32's rounding
SAME_MEANS = 1e-4  # chance below which a cohort's class means are too like the training ones
MOST_ROWS = 1000


@dataclass(frozen=True)
class Fingerprints:
    """A one-way hash of each sample, which survives rounding and slight noise.

    A few weighted sums of a sample's z-scores place it in a coarse grid, and its cell is hashed.
    The sums are at most half as many as the features, so even a guessed cell gives no value away.

    Args:
        columns: The features that are summed; None for all.
        sums: How many are taken.
        cell: The grid's step, far less than lies between two patients.
        hashes: In ascending order, which says nothing of the sheet's.
    """

    columns: np.ndarray | None
    sums: int
    cell: float
    hashes: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, patients: np.ndarray, mask: np.ndarray) -> Self:
        """Of the features of a `mask`. Coarse ones could be guessed, and are left out."""
        distinct = (np.diff(np.sort(z[:20], axis=0), axis=0) != 0).sum(axis=0) + 1
        columns = np.flatnonzero(mask & (distinct > 3))
        empty = cls(columns, min(MOST_SUMS, len(columns) // 2), FINEST, np.zeros(0, np.int64))
        usable = z[:, columns].any(axis=1)  # not so, if the sample lacks this table
        if not empty.sums or len(set(patients[usable])) < 2:
            return empty
        sums = empty._sums(z[usable])
        one_each = sums[np.unique(patients[usable], return_index=True)[1]]
        close = np.quantile(KDTree(one_each).query(one_each, [2], p=np.inf)[0], 0.1)
        # A tenth of the patients have a neighbour that close, and chance falls with the volume.
        # Correlated features fill fewer dimensions than there are sums.
        cell = max(float(close * (CHANCE / 0.1) ** (1 / min(empty.sums, 6))), FINEST)
        return cls(columns, empty.sums, cell, np.unique(hashed(sums / cell)))

    def match(self, z: np.ndarray) -> np.ndarray:
        """(row,) whether each sample is within half a cell of one that was hashed."""
        found = np.zeros(len(z), bool)
        if len(self.hashes):
            places = self._sums(z) / self.cell
            for step in product((-0.5, 0.5), repeat=self.sums):
                found |= np.isin(hashed(places + step), self.hashes)
        return found

    def _sums(self, z: np.ndarray) -> np.ndarray:
        z = z if self.columns is None else z[:, self.columns]
        waves = np.cos(np.outer(np.arange(z.shape[1]), 1 + np.arange(self.sums)))
        return z @ waves / np.sqrt(z.shape[1])


def hashed(places: np.ndarray) -> np.ndarray:
    """(row,) a hash of the whole numbers below each row's `places`."""
    digests = (hashlib.sha256(row.tobytes()).digest()[:8] for row in np.floor(places).astype("<i8"))
    return np.frombuffer(b"".join(digests), "<i8")


@dataclass(frozen=True)
class SeenCohort:
    """A cohort that a model was trained on, or recalibrated on.

    Args:
        fingerprints: One set for each group of features that a new sample may come with.
        means: (class, feature) z-scores.
        variance: (feature,) within a class.
        counts: (class,) patients.
    """

    fingerprints: list[Fingerprints]
    means: np.ndarray
    variance: np.ndarray
    counts: np.ndarray

    @classmethod
    def fit(
        cls, z: np.ndarray, labels: np.ndarray, patients: np.ndarray, masks: list[np.ndarray]
    ) -> Self:
        classes = [_patient_means(z, labels == k, patients) for k in np.unique(labels)]
        return cls(
            [Fingerprints.fit(z, patients, mask) for mask in masks],
            np.array([each.mean(axis=0) for each in classes]),
            np.min([each.var(axis=0, ddof=min(1, len(each) - 1)) for each in classes], axis=0),
            np.array([len(each) for each in classes]),
        )

    def match(self, z: np.ndarray) -> np.ndarray:
        """(row,) whether each sample is one of this cohort's."""
        return np.any([each.match(z) for each in self.fingerprints], axis=0)

    def hides_in(
        self, z: np.ndarray, labels: np.ndarray, patients: np.ndarray, matched: np.ndarray
    ) -> bool:
        """Whether class means agree far better than the `matched` rows and chance explain.

        Then many more of the rows are this cohort's, changed too much to be matched one by one.
        """
        squares, expected, residuals = 0.0, 0.0, []
        for k, (mean, trained) in enumerate(zip(self.means, self.counts, strict=True)):
            if len(new := _patient_means(z, labels == k, patients)) < 2:
                continue
            shared = min(len(set(patients[(labels == k) & matched])), trained)
            variance = np.minimum(new.var(axis=0, ddof=1), self.variance)
            squares += np.square(new.mean(axis=0) - mean)[variance > 0].sum()
            expected += variance.sum() * (len(new) + trained - 2 * shared) / (len(new) * trained)
            residuals.append((new - new.mean(axis=0))[: MOST_ROWS // len(self.means)])
        if not expected:
            return False
        # Satterthwaite's degrees of freedom: correlated features are fewer pieces of evidence.
        gram = (stacked := np.vstack(residuals)) @ stacked.T
        freedom = len(residuals) * gram.trace() ** 2 / np.square(gram).sum()
        return bool(stats.chi2.cdf(freedom * squares / expected, freedom) < SAME_MEANS)


def _patient_means(z: np.ndarray, rows: np.ndarray, patients: np.ndarray) -> np.ndarray:
    return pd.DataFrame(z[rows]).groupby(patients[rows]).mean().to_numpy()
