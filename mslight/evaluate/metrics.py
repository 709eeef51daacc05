"""Scores of held-out class probabilities."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, logit
from scipy.stats import norm, rankdata
from sklearn.linear_model import LogisticRegression

from mslight.evaluate.intervals import (
    UNDEFINED,
    Estimate,
    Statistic,
    average,
    mean_loss,
    ratio,
)
from mslight.evaluate.scorer import REFUSED, Scorer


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


def mean_area(predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray) -> Statistic:
    """Each class against the rest, averaged over the classes present."""
    count = predictions.shape[1]
    classes = [1] if count == 2 else range(count)
    return average([area(predictions[:, k], outcomes == k, patients) for k in classes])


def auc(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """NaN with one class."""
    return mean_area(probabilities, labels, np.arange(len(labels))).value


class ClassScorer(Scorer):
    """Figures about calls leave out the patients who got none. The others count all."""

    metric, chance = "auc", 0.5
    statistic = staticmethod(mean_area)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.classes, self.positive = self.target.names, self.target.positive
        self.answered = np.broadcast_to(self.frame.get(REFUSED, 0) == 0, len(self.p))
        self.called = np.where(self.answered, self.target.decide(self.p, self.threshold), -1)

    @property
    def shown(self) -> tuple[str, ...]:
        if self.target.has_positive:
            return "sensitivity", "specificity", "brier"
        return "accuracy", "balanced_accuracy", "brier"

    @property
    def outcomes(self) -> np.ndarray:
        return self.labels

    def expected_recalls(self) -> list[float]:
        if len(self.classes) == 2 and self.threshold is None:  # the AUC's, at its best threshold
            return [norm.cdf(norm.ppf(min(self.headline.value, 0.999)) / np.sqrt(2))] * 2
        return [self.recall(k).value for k in range(len(self.classes))]

    def recall(self, k: int) -> Statistic:
        real = (self.labels == k) & self.answered
        return ratio(real & (self.called == k), real, self.patients)

    def _call_scores(self) -> dict[str, Statistic]:
        """All from the one confusion matrix, of all folds together."""

        def share(top: np.ndarray, bottom: np.ndarray) -> Statistic:
            return ratio(top * self.answered, bottom * self.answered, self.patients)

        def f1(k: int) -> Statistic:
            real, called = self.labels == k, self.called == k
            return share(2 * (real & called), real.astype(int) + called)

        k, every = self.classes.index(self.positive), range(len(self.classes))
        real, called = self.labels == k, self.called == k
        accuracy = share(self.labels == self.called, np.ones(len(real)))
        scores = {
            "accuracy": accuracy,
            "balanced_accuracy": average([self.recall(each) for each in every]),
            **{f"f1_{self.classes[each]}": f1(each) for each in every},
            "f1_micro": accuracy,
            "f1_macro": average([f1(each) for each in every]),
        }
        if not self.target.has_positive:
            return scores
        return scores | {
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
            "brier": average(self.each_fold(lambda rows: mean_loss(brier[rows]))),
            "log_loss": average(self.each_fold(lambda rows: mean_loss(log_loss[rows]))),
        }

    def others(self) -> dict[str, Estimate]:
        calls, interval = self._call_scores(), self.design.interval
        found = {name: interval(score) for name, score in calls.items()}
        if self.target.has_positive:
            rates = [calls["sensitivity"], calls["specificity"]]
            both = UNDEFINED if any(np.isnan(r.value) for r in rates) else interval(average(rates))
            found["youden"] = Estimate(*(2 * end - 1 for end in both))
        return found | {name: interval(score) for name, score in self._losses().items()}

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
        Without a positive class, the slope is that of all the log-probabilities.
        """
        if len(set(self.labels)) < len(self.classes):
            return {"slope": np.nan, "intercept": np.nan}
        if not self.target.has_positive:
            logs = np.log(self.p.clip(1e-6))
            best = minimize_scalar(
                lambda s: self.target.loss(self.target.link(s * logs), self.labels), bounds=(0, 20)
            )
            return {"slope": best.x, "intercept": np.nan}
        k = self.classes.index(self.positive)
        real, odds = self.labels == k, logit(self.p[:, k].clip(1e-6, 1 - 1e-6))
        weights = len(real) / len(self.classes) / np.bincount(self.labels)[self.labels]
        slope = LogisticRegression(C=100).fit(odds[:, None], real, weights).coef_.item()
        intercept = brentq(lambda shift: weights @ (expit(odds + shift) - real), -30, 30)
        return {"slope": slope, "intercept": intercept}
