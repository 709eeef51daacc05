"""Scores of held-out class probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from mslight.evaluate.intervals import (
    UNDEFINED,
    Design,
    Estimate,
    Statistic,
    average,
    mean_loss,
    ratio,
)


def probability_columns(classes: Sequence[str]) -> list[str]:
    return [f"p_{name}" for name in classes]


def decide(probabilities: np.ndarray, positive: int, threshold: float | None) -> np.ndarray:
    """The likeliest class; with a threshold, the positive one exactly where it reaches that."""
    if threshold is not None:
        probabilities = probabilities.copy()
        probabilities[:, positive] = np.where(probabilities[:, positive] >= threshold, 2, -1)
    return probabilities.argmax(axis=1)


def call_columns(
    probabilities: np.ndarray, classes: list[str], positive: str, threshold: float | None = None
) -> pd.DataFrame:
    """`predicted, p_<class>...`. A row without probabilities gets no call."""
    frame = pd.DataFrame(probabilities, columns=probability_columns(classes))
    called = np.array(classes, object)[decide(probabilities, classes.index(positive), threshold)]
    frame.insert(0, "predicted", np.where(np.isnan(probabilities[:, 0]), "", called))
    return frame


def units(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Average each patient's samples of one label, within a model and a fold."""
    keys = ["model", "repeat", "fold", "group", "patient", "label"]
    return predictions.groupby(keys, sort=False)[probability_columns(classes)].mean().reset_index()


def area(scores: np.ndarray, positive: np.ndarray, patients: np.ndarray) -> Statistic:
    """The AUC, with DeLong's influences and Newcombe's number of trials."""
    m, n = int(positive.sum()), int((~positive).sum())
    if not m or not n:
        return Statistic(np.nan, np.zeros(len(scores)))
    ranks = rankdata(scores)
    beaten = (ranks[positive] - rankdata(scores[positive])) / n
    beating = 1 - (ranks[~positive] - rankdata(scores[~positive])) / m
    value, influence = beaten.mean(), np.zeros(len(scores))
    m_own, n_own = (len(np.unique(patients[side])) for side in (positive, ~positive))
    influence[positive] = (beaten - value) / m * np.sqrt(m_own / max(m_own - 1, 1))
    influence[~positive] = (beating - value) / n * np.sqrt(n_own / max(n_own - 1, 1))
    shape = (1 - value) / (2 - value) + value / (1 + value)
    trials = m_own * n_own / (1 + ((m_own + n_own) / 2 - 1) * shape)
    return Statistic(value, influence, trials=trials)


def mean_area(probabilities: np.ndarray, labels: np.ndarray, patients: np.ndarray) -> Statistic:
    """Each class against the rest, averaged over the classes present."""
    count = probabilities.shape[1]
    classes = [1] if count == 2 else range(count)
    return average([area(probabilities[:, k], labels == k, patients) for k in classes])


def auc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """NaN with one class."""
    return mean_area(probabilities, labels, np.arange(len(labels))).value


@dataclass
class Scorer:
    """Scores one model's held-out predictions.

    Args:
        frame: A row per scored unit, with `repeat, fold, group, label, p_<class>...`. Rows of one
            `group` are one patient's, or near-identical samples.
        classes: The names of the classes.
        positive: The class that sensitivity speaks of.
        threshold: The probability from which that class is called; by default, the likeliest is.
        test_share: The share of the cohort in one test fold.
    """

    frame: pd.DataFrame
    classes: list[str]
    positive: str
    threshold: float | None = None
    test_share: float = 0.0

    def __post_init__(self) -> None:
        self.p = self.frame[probability_columns(self.classes)].to_numpy(np.float64)
        self.labels = pd.Index(self.classes).get_indexer(self.frame["label"])
        self.called = decide(self.p, self.classes.index(self.positive), self.threshold)
        self.patients = self.frame.groupby(["repeat", "group"]).ngroup().to_numpy()
        self.folds = self.frame.groupby(["repeat", "fold"]).ngroup().to_numpy()
        self.design = Design(self.patients, self.folds.max() + 1, self.test_share)

    def _by_fold(self, score: Callable[[np.ndarray], Statistic]) -> list[Statistic]:
        masks = (self.folds == fold for fold in range(self.design.folds))
        return [score(rows).among(rows) for rows in masks]

    @cached_property
    def fold_aucs(self) -> list[Statistic]:
        return self._by_fold(lambda r: mean_area(self.p[r], self.labels[r], self.patients[r]))

    @cached_property
    def fold_mean_auc(self) -> Statistic:
        return average(self.fold_aucs)

    @cached_property
    def pooled_auc(self) -> Statistic:
        return mean_area(self.p, self.labels, self.patients)

    @cached_property
    def headline(self) -> Statistic:
        """The mean AUC over folds; the pooled one if no fold has two classes."""
        return self.pooled_auc if np.isnan(self.fold_mean_auc.value) else self.fold_mean_auc

    def recall(self, k: int) -> Statistic:
        real = self.labels == k
        return ratio(real & (self.called == k), real, self.patients)

    def _call_scores(self) -> dict[str, Statistic]:
        """All from the one confusion matrix, of all folds together."""

        def share(top: np.ndarray, bottom: np.ndarray) -> Statistic:
            return ratio(top, bottom, self.patients)

        def f1(k: int) -> Statistic:
            real, called = self.labels == k, self.called == k
            return share(2 * (real & called), real.astype(int) + called)

        k, every = self.classes.index(self.positive), range(len(self.classes))
        real, called = self.labels == k, self.called == k
        accuracy = share(self.labels == self.called, np.ones(len(real)))
        return {
            "accuracy": accuracy,
            "balanced_accuracy": average([self.recall(each) for each in every]),
            **{f"f1_{self.classes[each]}": f1(each) for each in every},
            "f1_micro": accuracy,
            "f1_macro": average([f1(each) for each in every]),
            "sensitivity": self.recall(k),
            "specificity": share(~real & ~called, ~real),
            "ppv": share(real & called, called),
            "npv": share(~real & ~called, ~called),
        }

    def _losses(self) -> dict[str, Statistic]:
        truth = np.eye(len(self.classes))[self.labels]
        brier = ((self.p - truth) ** 2).sum(axis=1) / (2 if len(self.classes) == 2 else 1)
        log_loss = -np.log((self.p * truth).sum(axis=1).clip(np.finfo(float).eps))
        return {
            "brier": average(self._by_fold(lambda rows: mean_loss(brier[rows]))),
            "log_loss": average(self._by_fold(lambda rows: mean_loss(log_loss[rows]))),
        }

    def summary(self) -> dict[str, dict[str, float]]:
        """Each metric's `value`, `low` and `high`."""
        calls, interval = self._call_scores(), self.design.interval
        rates = [calls["sensitivity"], calls["specificity"]]
        both = UNDEFINED if any(np.isnan(r.value) for r in rates) else interval(average(rates))
        found = {
            "auc": interval(self.fold_mean_auc),
            **{name: interval(score) for name, score in calls.items()},
            "youden": Estimate(*(2 * end - 1 for end in both)),
            **{name: interval(score) for name, score in self._losses().items()},
            "auc_pooled": interval(self.pooled_auc),
        }
        summary = {name: estimate._asdict() for name, estimate in found.items()}
        summary["auc"]["folds"] = sum(not np.isnan(fold.value) for fold in self.fold_aucs)
        return summary

    def auc_by_class(self) -> dict[str, Estimate]:
        """Each class against the rest, over all folds together."""
        return {
            name: self.design.interval(area(self.p[:, k], self.labels == k, self.patients))
            for k, name in enumerate(self.classes)
        }

    def auc_by_pair(self) -> dict[tuple[str, str], Estimate]:
        """How well the odds between two classes part the patients of those two."""
        logs, found = np.log(self.p.clip(1e-300)), {}
        for a, b in combinations(range(len(self.classes)), 2):
            rows = np.isin(self.labels, [a, b])
            pair = area(logs[rows, a] - logs[rows, b], self.labels[rows] == a, self.patients[rows])
            found[self.classes[a], self.classes[b]] = self.design.interval(pair.among(rows))
        return found

    def calibration(self) -> dict[str, float]:
        """Cox's slope and intercept for the positive class, with classes weighted equally.

        Honest probabilities give 1 and 0. A positive intercept means that they are too low.
        """
        k = self.classes.index(self.positive)
        real, odds = self.labels == k, logit(self.p[:, k].clip(1e-6, 1 - 1e-6))
        if len(set(self.labels)) < len(self.classes):
            return {"slope": np.nan, "intercept": np.nan}
        weights = len(real) / len(self.classes) / np.bincount(self.labels)[self.labels]
        slope = LogisticRegression(C=100).fit(odds[:, None], real, weights).coef_.item()
        intercept = brentq(lambda shift: weights @ (expit(odds + shift) - real), -30, 30)
        return {"slope": slope, "intercept": intercept}
