"""How far a sample lies from the nearest class, by the classes' means and spreads."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import eigh

from mslight.evaluate.checks import Refusals
from mslight.evaluate.splits import INNER_FOLDS, inner_folds
from mslight.transforms.scaling import chunks

DAMPING = 0.3  # of a feature's variance, towards the mean one
LEAST_SHRINKAGE = 0.05  # so that no direction counts without bound
MOST_AXES, MOST_ROWS = 50, 600
MOST_FROM_ONE = 0.5  # of an axis's variance. An axis that one patient makes would show their values
STRICT = 0.92  # the share of known samples that the strict limit lets through
WORTHWHILE = 0.1  # further share of an unseen class that it must refuse, to be worth its cost


@dataclass(frozen=True)
class ClassShapes:
    """Each class as a cloud around its mean. All have one shape, as in discriminant analysis.

    Args:
        means: (class, feature).
        spread: (feature,) within a class; infinite for a feature that does not count.
        axes: (axis, feature) the directions in which a class spreads most.
        shortening: (axis,) the share that is taken off a step along each.
    """

    means: np.ndarray
    spread: np.ndarray
    axes: np.ndarray
    shortening: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> Self:
        means = np.array([x[labels == k].mean(axis=0) for k in np.unique(labels)])
        some = slice(None, None, 1 + len(x) // MOST_ROWS)
        residuals = x[some] - means[np.unique(labels, return_inverse=True)[1][some]]
        variance, varies = np.mean(residuals**2, axis=0), np.ptp(x, axis=0) > 0
        usual = variance.sum() / max(varies.sum(), 1) or 1.0
        spread = np.where(varies, np.sqrt(variance + DAMPING * usual), np.inf).astype("f4")
        return cls(means, spread, *_main_axes(residuals / spread, patients[some], varies.sum()))

    def distances(self, x: np.ndarray, mixed: np.ndarray | None = None) -> np.ndarray:
        """(row, class) Mahalanobis distances, as a root mean square over the features.

        A row of the mask `mixed` may hold several classes, so it is measured from any mix of them.
        """
        centres, found = self._whitened(self.means), [np.zeros((0, len(self.means)))]
        between = np.linalg.qr((centres[1:] - centres[0]).T)[0]
        for rows in chunks(np.arange(len(x)), 256):
            z = self._whitened(x[rows])
            if mixed is not None:
                z -= mixed[rows, None] * ((z - centres[0]) @ between @ between.T)
            found.append(np.column_stack([np.square(z - centre).sum(axis=1) for centre in centres]))
        return np.sqrt(np.vstack(found) / max(np.isfinite(self.spread).sum(), 1))

    def _whitened(self, x: np.ndarray) -> np.ndarray:
        z = (x / self.spread).astype(np.float64)
        return z - (z @ self.axes.T * self.shortening) @ self.axes


def _main_axes(z: np.ndarray, patients: np.ndarray, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Principal axes of the residuals `z`, and their shortening. Far fewer than the patients."""
    count = min(MOST_AXES, len(set(patients)) // 2, features - 1)
    if count < 1 or not z.any():
        return np.zeros((0, z.shape[1]), "f4"), np.zeros(0)
    gram = (z @ z.T).astype(np.float64)
    squares, vectors = eigh(gram, subset_by_index=(len(z) - count, len(z) - 1))
    from_one = np.max([np.sum(vectors[patients == p] ** 2, axis=0) for p in set(patients)], axis=0)
    kept = (from_one < MOST_FROM_ONE) & (squares > 1e-6 * gram.trace())
    squares, axes = squares[kept], (vectors[:, kept] / np.sqrt(squares[kept])).T @ z
    rest = (gram.trace() - squares.sum()) / (features - kept.sum())
    mean, shrinkage = gram.trace() / features, _shrinkage(gram, len(z), features)
    squares, rest = ((1 - shrinkage) * each + shrinkage * mean for each in (squares, rest))
    return axes.astype("f4"), 1 - np.sqrt(rest / np.maximum(squares, rest))


def _shrinkage(gram: np.ndarray, count: int, features: int) -> float:
    """Of a covariance towards a round one (Chen and others' oracle approximation, 2010)."""
    squares, total = np.square(gram).sum(), gram.trace() ** 2
    excess = (count + 1) * (squares - total / features)
    return float(np.clip((squares + total) / excess, LEAST_SHRINKAGE, 1)) if excess > 0 else 1.0


@dataclass(frozen=True)
class Novelty:
    """Says whether a sample is like none of the classes.

    Args:
        shapes: The classes.
        limits: (class,) the distance beyond which a sample is unlike each.
    """

    shapes: ClassShapes
    limits: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> tuple[Self, Refusals]:
        """The limits come from held-out patients, since training ones would set them too low."""
        shapes = ClassShapes.fit(x, labels, patients)
        held_out = shapes.distances(x)
        for fit, held in inner_folds(labels, patients, INNER_FOLDS, 0):
            held_out[held] = ClassShapes.fit(x[fit], labels[fit], patients[fit]).distances(x[held])
        own = labels[:, None] == np.unique(labels)
        # Half way between each class's usual distance and that of all, as patients may be few.
        usual = np.nanmedian(np.where(own, held_out, np.nan), axis=0)
        radii = np.sqrt(usual * np.median(held_out[own])).clip(1e-3 * held_out.mean() or 1.0)
        limit, refusals = _choose_limit(held_out / radii, own)
        return cls(shapes, limit * radii), refusals

    def __call__(self, x: np.ndarray, mixed: np.ndarray | None = None) -> np.ndarray:
        """(row,) above 1, a sample is like none of the classes."""
        return (self.shapes.distances(x, mixed) / self.limits).min(axis=1)

    def at_site(self, x: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> Self:
        """Moved to where a few labelled samples of another site lie, and widened to hold them."""
        residuals = x - self.shapes.means[labels]
        shift, count = residuals.mean(axis=0), len(set(patients))
        moved = replace(self, shapes=replace(self.shapes, means=self.shapes.means + shift))
        # Their own mean is nearer to these samples than it will be to others, by this much.
        novelty = moved(x) * np.sqrt((count + 1) / max(count - 1, 1))
        return replace(moved, limits=self.limits * max(_lenient_limit(novelty), 1))


def _choose_limit(distances: np.ndarray, own: np.ndarray) -> tuple[float, Refusals]:
    """The lenient limit, unless leaving classes out shows that the strict one refuses far more."""
    nearest, nearest_other = distances.min(axis=1), np.where(own, np.inf, distances).min(axis=1)

    def refusals(limit: float) -> Refusals:
        unseen = [float(np.mean(nearest_other[rows] > limit)) for rows in own.T]
        return Refusals(float(np.mean(nearest > limit)), unseen)

    limit, strict = _lenient_limit(nearest), float(np.quantile(nearest, STRICT))
    gain = np.mean(refusals(strict).unseen) - np.mean(refusals(limit).unseen)
    if own.shape[1] > 2 and gain > WORTHWHILE:
        limit = strict
    return limit, refusals(limit)


def _lenient_limit(held_out: np.ndarray) -> float:
    """Beyond what all but a few outliers reached."""
    centre = np.median(held_out)
    spread = 1.4826 * np.median(np.abs(held_out - centre))
    highest = np.quantile(held_out, 0.98, method="lower")
    return float(max(centre + 4 * spread, 1.25 * centre, highest)) or 1.0
