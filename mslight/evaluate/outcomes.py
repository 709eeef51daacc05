"""Scores of predicted values and of risks."""

import numpy as np
from scipy.optimize import minimize_scalar

from mslight.evaluate.intervals import Estimate, Statistic, average, mean_loss
from mslight.evaluate.scorer import Scorer
from mslight.transforms.scaling import chunks

FEWEST_FOR_R2 = 3


class ValueScorer(Scorer):
    metric, chance = "r2", 0.0

    @property
    def shown(self) -> tuple[str, ...]:
        return ("mae",)

    @property
    def outcomes(self) -> np.ndarray:
        return self.frame["value"].to_numpy(np.float64)

    @staticmethod
    def statistic(predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray) -> Statistic:
        errors, spread = (predictions[:, 0] - outcomes) ** 2, (outcomes - outcomes.mean()) ** 2
        if len(outcomes) < FEWEST_FOR_R2 or not np.ptp(outcomes):
            return Statistic(np.nan, np.zeros(len(outcomes)), "explained")
        left = errors.sum() / spread.sum()
        # Each row is left out in turn, since a fold's few rows also set its spread.
        without = spread.sum() - spread * len(outcomes) / (len(outcomes) - 1)
        influence = (left * spread - errors) / without.clip(0.1 * spread.sum())
        return Statistic(1 - left, influence, "explained")

    def others(self) -> dict[str, Estimate]:
        errors = np.abs(self.p[:, 0] - self.outcomes)
        mae, mse = (
            self.design.interval(average(self.each_fold(lambda rows, e=e: mean_loss(e[rows]))))  # type: ignore[misc]
            for e in (errors, errors**2)
        )
        return {"mae": mae, "rmse": Estimate(*np.sqrt(mse).tolist())}

    def calibration(self) -> dict[str, float]:
        predicted, values = self.p[:, 0], self.outcomes
        slope = np.cov(predicted, values, ddof=0)[0, 1] / (predicted.var() or np.nan)
        return {"slope": slope, "intercept": (values - predicted).mean()}


class SurvivalScorer(Scorer):
    metric, chance = "c_index", 0.5

    @property
    def outcomes(self) -> np.ndarray:
        return self.frame[["time", "event"]].to_numpy(np.float64)

    @staticmethod
    def statistic(predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray) -> Statistic:
        """Harrell's C: of the pairs in which one is known to fail first, the share ranked so."""
        risks, (time, event) = predictions[:, 0], outcomes.T
        pairs, right = np.zeros((2, len(risks)))
        for first in chunks(np.flatnonzero(event), 256):
            known = (time > time[first, None]) | ((time == time[first, None]) & (event == 0))
            ranked = known * (np.sign(risks[first, None] - risks) + 1) / 2
            for total, each in ((pairs, known), (right, ranked)):
                total[first] += each.sum(axis=1)
                total += each.sum(axis=0)
        if not pairs.any():
            return Statistic(np.nan, pairs)
        value, events = right.sum() / pairs.sum(), len(set(patients[event == 1]))
        # With no censoring, C has a ninth of the variance of one coin toss per patient, times 4.
        return Statistic(value, 2 * (right - value * pairs) / pairs.sum(), trials=2.25 * events)

    def calibration(self) -> dict[str, float]:
        """Risks are relative, so they have no intercept."""
        best = minimize_scalar(
            lambda s: self.target.loss(s * self.p, self.outcomes), bounds=(-9, 9)
        )
        return {"slope": best.x if self.outcomes[:, 1].any() else np.nan, "intercept": np.nan}


def kaplan_meier(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From time 0: the times, the share without an event after each, and how many were at risk."""
    times, place = np.unique(outcomes[:, 0], return_inverse=True)
    at_risk = np.bincount(place)[::-1].cumsum()[::-1]
    free = np.cumprod(1 - np.bincount(place, outcomes[:, 1]) / at_risk)
    return np.r_[0, times], np.r_[1, free], np.r_[len(place), at_risk]
