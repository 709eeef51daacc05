"""What scoring held-out predictions has in common, whatever the target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mslight.evaluate.intervals import Design, Estimate, Statistic, average
from mslight.targets import Target

Summary = dict[str, dict[str, float]]  # each metric's `value`, `low` and `high`
REFUSED = "refused"  # a column that marks the rows which have probabilities, but no call
TITLES = {
    "auc": "AUC", "r2": "R²", "c_index": "C-index", "mae": "Mean absolute error",
    "rmse": "Root mean square error", "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy", "sensitivity": "Sensitivity",
    "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "youden": "Youden's J",
    "brier": "Brier score", "log_loss": "Log loss",
}  # fmt: skip


def units(predictions: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Average each patient's samples of one outcome, within a model and a fold."""
    keys = dict.fromkeys(["model", "repeat", "fold", "group", "patient", "label", *target.columns])
    averaged = [*target.predicted, *({REFUSED} & set(predictions))]
    return predictions.groupby(list(keys), sort=False)[averaged].mean().reset_index()


@dataclass
class Scorer:
    """Scores one model's held-out predictions.

    Args:
        frame: A row per scored unit, with `repeat, fold, group, label`, the outcome and the
            predictions. Rows of one `group` are one patient's, or near-identical samples.
        target: What was predicted.
        threshold: The probability from which the positive class is called; by default, the
            likeliest is.
        test_share: The share of the cohort in one test fold.
    """

    metric: ClassVar[str]  # the headline's key in metrics.json
    chance: ClassVar[float]  # its value for a useless model

    frame: pd.DataFrame
    target: Any
    threshold: float | None = None
    test_share: float = 0.0

    def __post_init__(self) -> None:
        self.p = self.frame[self.target.predicted].to_numpy(np.float64)
        self.labels = pd.Index(self.target.names).get_indexer(self.frame["label"])
        self.patients = self.frame.groupby(["repeat", "group"]).ngroup().to_numpy()
        self.folds = self.frame.groupby(["repeat", "fold"]).ngroup().to_numpy()
        self.design = Design(self.patients, self.folds.max() + 1, self.test_share)

    @property
    def shown(self) -> tuple[str, ...]:
        """Further metrics for short tables."""
        return ()

    @property
    def outcomes(self) -> np.ndarray:
        raise NotImplementedError

    @staticmethod
    def statistic(predictions: np.ndarray, outcomes: np.ndarray, patients: np.ndarray) -> Statistic:
        """The headline score, for which higher is better."""
        raise NotImplementedError

    def others(self) -> dict[str, Estimate]:
        """All other metrics."""
        return {}

    def calibration(self) -> dict[str, float]:
        """A `slope` that is 1, and an `intercept` that is 0, for honest predictions."""
        raise NotImplementedError

    def expected_recalls(self) -> list[float]:
        """The share of each class that a batch should find; none where no calls are made."""
        return []

    def each_fold(self, score: Callable[[np.ndarray], Statistic]) -> list[Statistic]:
        masks = (self.folds == fold for fold in range(self.design.folds))
        return [score(rows).among(rows) for rows in masks]

    @cached_property
    def by_fold(self) -> list[Statistic]:
        outcomes = self.outcomes
        return self.each_fold(lambda r: self.statistic(self.p[r], outcomes[r], self.patients[r]))

    @cached_property
    def fold_mean(self) -> Statistic:
        return average(self.by_fold)

    @cached_property
    def pooled(self) -> Statistic:
        return self.statistic(self.p, self.outcomes, self.patients)

    @cached_property
    def headline(self) -> Statistic:
        """The mean over folds; the pooled score if no fold has one."""
        return self.pooled if np.isnan(self.fold_mean.value) else self.fold_mean

    def summary(self) -> Summary:
        found = {
            self.metric: self.design.interval(self.fold_mean),
            **self.others(),
            f"{self.metric}_pooled": self.design.interval(self.pooled),
        }
        summary = {name: estimate._asdict() for name, estimate in found.items()}
        summary[self.metric]["folds"] = sum(not np.isnan(fold.value) for fold in self.by_fold)
        return summary
