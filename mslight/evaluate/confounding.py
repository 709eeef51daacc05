"""Does the batch or the injection order alone give the label away?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.ndimage import convolve1d

from mslight.evaluate.checks import Finding
from mslight.evaluate.metrics import auc

CONFOUNDED_AUC = 0.66  # two batches with the classes at 30:70 give 0.70
BATCH_CHANCE, ORDER_CHANCE = 0.03, 0.01
PERMUTATIONS = 1000


@dataclass(frozen=True)
class Confounding:
    """Something other than the measurements that predicts the label.

    Args:
        cause: What it is, as a sentence's subject.
        auc: How well it does so.
        by_batch: Whether it is the batch, so that a score within batches is free of it.
    """

    cause: str
    auc: float
    by_batch: bool = False

    def finding(self, within_batches: str = "") -> Finding:
        """`within_batches` states the score within a batch, if that is still above chance."""
        message = (
            f"{self.cause} alone predicts the label (AUC {self.auc:.2f}), so a model may be "
            "recognising when or where a sample was measured. Measure the classes together, in "
            "random order."
        )
        if within_batches:
            headline = "The model seems to work, but the classes were not measured alike."
            return Finding("batch_confounded", f"{message} {within_batches}", headline)
        headline = "This score is not evidence about the classes: they were not measured alike."
        return Finding("batch_confounded", message, headline, "bad")


def batch_confounded(cohort: pd.DataFrame, order: np.ndarray | None) -> list[Confounding]:
    return _by_batch(cohort) + ([] if order is None else _by_order(cohort.assign(order=order)))


def table_confounded(cohort: pd.DataFrame, has_table: np.ndarray, name: str) -> list[Finding]:
    """Where one of several tables is lacking far more often in one class."""
    if not (found := _by_batch(cohort.assign(batch=has_table.astype(str)))):
        return []
    message = (
        f"Having the table {name} alone predicts the label (AUC {found[0].auc:.2f}), so a score "
        "may come from which samples were measured. Measure it for all classes alike."
    )
    headline = f"The score is in doubt: the classes were not measured alike in {name}."
    return [Finding("table_confounded", message, headline, "bad")]


def _by_batch(cohort: pd.DataFrame) -> list[Confounding]:
    rows = cohort[cohort["batch"] != ""].drop_duplicates(["group", "label", "batch"])
    # A patient's replicates in other batches are no further evidence of a pattern.
    weights = 1 / rows.groupby(["group", "label"])["batch"].transform("size").to_numpy()
    labels, batch = (pd.factorize(rows[role])[0] for role in ("label", "batch"))
    if labels.max(initial=0) == 0 or batch.max() == 0:
        return []
    unit = rows.groupby(["group", "label"]).ngroup().to_numpy()
    unit_labels = labels[np.unique(unit, return_index=True)[1]]

    def counts(unit_labels: np.ndarray) -> np.ndarray:
        table = np.zeros((batch.max() + 1, labels.max() + 1))
        np.add.at(table, (batch, unit_labels[unit]), weights)
        return table

    def chi_square(unit_labels: np.ndarray) -> float:
        table = counts(unit_labels)
        return float((table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum())

    table = counts(unit_labels)
    found = auc((table / table.sum(axis=1, keepdims=True))[batch].round(9), labels)
    # A handful of patients cannot pass the test, even where each class has its own batch.
    one_each = found == 1 and len(table) == table.shape[1]
    if one_each or (found >= CONFOUNDED_AUC and _chance(chi_square, unit_labels) <= BATCH_CHANCE):
        return [Confounding("Batch", found, by_batch=True)]
    return []


def _by_order(cohort: pd.DataFrame) -> list[Confounding]:
    """Predict each patient's label from those injected nearby."""
    run = cohort.dropna(subset="order").drop_duplicates(["group", "label"])
    anew_in_each_batch = run["order"].duplicated().any()
    run = run.sort_values(["batch", "order"] if anew_in_each_batch else "order")
    labels = pd.factorize(run["label"])[0]
    if run["order"].nunique() < 2 or labels.max() == 0:
        return []
    reach = int(np.clip(len(run) / 20, 1, 50))
    kernel = np.exp(-np.abs(np.arange(-5 * reach, 5 * reach + 1)) / reach)
    kernel[5 * reach] = 0

    def score(labels: np.ndarray) -> float:
        truth = np.eye(labels.max() + 1)[labels]
        votes = convolve1d(truth / truth.sum(axis=0), kernel, axis=0, mode="constant") + 1e-9
        return auc((votes / votes.sum(axis=1, keepdims=True)).round(6), labels)

    found = score(labels)
    if found < CONFOUNDED_AUC or (found < 0.99 and _chance(score, labels) > ORDER_CHANCE):
        return []
    return [Confounding("Injection order", found)]


def _chance(score: Callable[[np.ndarray], float], labels: np.ndarray) -> float:
    """How often shuffled labels score as high."""
    rng, found = np.random.default_rng(0), score(labels)
    drawn = np.array([score(rng.permutation(labels)) for _ in range(PERMUTATIONS)])
    return float((drawn > found + 1e-9).mean() + (abs(drawn - found) <= 1e-9).mean() / 2)
