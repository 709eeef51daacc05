"""Baselines that classify each pixel on its own, and let a core's pixels vote."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from sklearn.neural_network import MLPClassifier

from mslight.evaluate.baselines import Baseline, make_estimator
from mslight.evaluate.calibrate import balanced_weights

MAX_PIXELS = 5000  # for training; pixels of one core are much alike
SETTINGS: dict[str, dict] = {
    "logistic": {"C": 0.01},
    "forest": {"n_estimators": 60, "min_samples_leaf": 5, "max_samples": 0.5},
    "xgboost": {"n_estimators": 100, "max_depth": 4},
    "mlp": {"hidden_layer_sizes": (32,), "alpha": 1.0, "max_iter": 30},
}


class PixelVote(Baseline):
    """`pixels` gives one row's (pixel, peak). A class's probability is its share of the votes."""

    def __init__(self, method: str, pixels: Callable[[int], np.ndarray]) -> None:
        super().__init__(method, np.asarray, portable=False)
        self.pixels = pixels

    def fit(self, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, seed: int) -> Self:
        rng, each = np.random.default_rng(seed), max(1, MAX_PIXELS // len(rows))
        samples = [rng.permutation(self.pixels(row))[:each] for row in rows]
        targets = np.repeat(labels, [len(sample) for sample in samples])
        self.chosen = SETTINGS[self.method]
        if self.method == "mlp":
            self.estimator = MLPClassifier(random_state=seed, **self.chosen)
        else:
            self.estimator = make_estimator(self.method, seed, **self.chosen)
        with warnings.catch_warnings(action="ignore"):  # the small network is stopped early
            self.estimator.fit(np.vstack(samples), targets, sample_weight=balanced_weights(targets))
        return self

    def predict(self, rows: np.ndarray) -> np.ndarray:
        pixels = [self.pixels(row) for row in rows]
        cores = np.repeat(np.arange(len(rows)), [len(core) for core in pixels])
        votes = np.full((len(rows), len(self.estimator.classes_)), 0.5)  # never quite certain
        np.add.at(votes, (cores, self.estimator.predict(np.vstack(pixels))), 1)
        return votes / votes.sum(1, keepdims=True)
