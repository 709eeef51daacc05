"""Scores of held-out predictions, with intervals from resampling patients.

Every metric takes a matrix of weights (resample, unit), so all resamples are scored at once.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

RESAMPLES = 2000
Scores = dict[str, np.ndarray]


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
    """`predicted, p_<class>...`"""
    frame = pd.DataFrame(probabilities, columns=probability_columns(classes))
    called = decide(probabilities, classes.index(positive), threshold)
    frame.insert(0, "predicted", np.array(classes, object)[called])
    return frame


def units(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """Average each patient's samples of one label, within a model and a fold."""
    keys = ["model", "repeat", "fold", "patient", "label"]
    return predictions.groupby(keys, sort=False)[probability_columns(classes)].mean().reset_index()


def auc(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> Any:
    """One-against-rest AUC, averaged over the classes present. NaN with one class."""
    each = np.ones((1, len(labels))) if weights is None else weights
    classes = probabilities.shape[1]
    areas = [_area(probabilities[:, k], labels == k, each) for k in range(classes == 2, classes)]
    return _mean(areas)[0] if weights is None else _mean(areas)


def _area(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(scores)
    ties = np.unique(scores[order], return_index=True)[1]
    hits = np.add.reduceat((weights * positive)[:, order], ties, axis=1)
    others = np.add.reduceat((weights * ~positive)[:, order], ties, axis=1)
    below = others.cumsum(axis=1) - others / 2
    return _ratio((hits * below).sum(axis=1), hits.sum(axis=1) * others.sum(axis=1))


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _mean(values: Any, axis: int = 0) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # undefined everywhere stays undefined
        return np.nanmean(values, axis=axis)


def _score(
    frame: pd.DataFrame, classes: list[str], positive: str, threshold: float | None, w: np.ndarray
) -> Scores:
    k = classes.index(positive)
    p = frame[probability_columns(classes)].to_numpy(np.float64)
    labels = pd.Index(classes).get_indexer(frame["label"])
    truth, called = np.eye(len(classes))[labels], np.eye(len(classes))[decide(p, k, threshold)]
    total, right, real, calls = w.sum(axis=1), w @ (truth * called), w @ truth, w @ called
    recall, f1 = _ratio(right, real), _ratio(2 * right, real + calls)
    true_negative = total - real[:, k] - calls[:, k] + right[:, k]
    specificity = _ratio(true_negative, total - real[:, k])
    squared = ((p - truth) ** 2).sum(axis=1) / (2 if len(classes) == 2 else 1)
    surprise = -np.log((p * truth).sum(axis=1).clip(np.finfo(float).eps))
    return {
        "auc": auc(p, labels, w),
        "accuracy": _ratio(right.sum(axis=1), total),
        "balanced_accuracy": _mean(recall, axis=1),
        **{f"f1_{name}": f1[:, index] for index, name in enumerate(classes)},
        "f1_micro": _ratio(right.sum(axis=1), total),
        "f1_macro": _mean(f1, axis=1),
        "sensitivity": recall[:, k],
        "specificity": specificity,
        "ppv": _ratio(right[:, k], calls[:, k]),
        "npv": _ratio(true_negative, total - calls[:, k]),
        "youden": recall[:, k] + specificity - 1,
        "brier": _ratio(w @ squared, total),
        "log_loss": _ratio(w @ surprise, total),
    }


def interval(values: np.ndarray) -> dict[str, float]:
    """`values` holds the score itself, then the score of each resample."""
    defined = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return {"value": float(values[0]), "low": float(low), "high": float(high)}


class Scorer:
    """Scores models under the same resamples of patients, so that differences are paired."""

    def __init__(
        self,
        patients: Sequence[str],
        classes: Sequence[str],
        positive: str,
        threshold: float | None = None,
    ) -> None:
        self.patients = pd.Index(sorted(set(patients)))
        self.classes, self.positive, self.threshold = list(classes), positive, threshold
        count = len(self.patients)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self.weights = np.vstack([np.ones(count), draws])

    def pooled(self, frame: pd.DataFrame) -> Scores:
        weights = self.weights[:, self.patients.get_indexer(frame["patient"])]
        return _score(frame, self.classes, self.positive, self.threshold, weights)

    def over_folds(self, frame: pd.DataFrame) -> Scores:
        """One model's mean over folds, leaving out the folds where a metric is undefined."""
        folds = [self.pooled(fold) for _, fold in frame.groupby(["repeat", "fold"])]
        return {name: _mean([fold[name] for fold in folds]) for name in folds[0]}

    def summary(self, frame: pd.DataFrame) -> dict[str, dict[str, float]]:
        found = {name: interval(values) for name, values in self.over_folds(frame).items()}
        found["auc"]["folds"] = int(fold_aucs(frame, self.classes).notna().sum())
        return found | {"auc_pooled": interval(self.pooled(frame)["auc"])}

    def difference(self, first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
        """First AUC minus second; pooled if no fold has two classes."""
        values = self.over_folds(first)["auc"] - self.over_folds(second)["auc"]
        if np.isnan(values[0]):
            values = self.pooled(first)["auc"] - self.pooled(second)["auc"]
        return interval(values)


def fold_aucs(frame: pd.DataFrame, classes: Sequence[str]) -> pd.Series:
    """One model's AUC by (repeat, fold)."""
    columns, index = probability_columns(classes), pd.Index(classes)
    return pd.Series(
        {
            key: auc(fold[columns].to_numpy(), index.get_indexer(fold["label"]))
            for key, fold in frame.groupby(["repeat", "fold"])
        }
    )
