"""Could the score be an artefact? Each check gives a finding, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mslight.errors import InputError, listing
from mslight.evaluate.calibrate import balanced_weights
from mslight.evaluate.metrics import auc

FEW_PATIENTS = 15
CONFOUNDED_AUC = 0.7
IDENTICAL = 1e-3  # distance, relative to that between typical samples
REPLICATE_GAP = 0.5  # distance of a pair, relative to that of their next neighbours


@dataclass
class Finding:
    code: str
    message: str


def too_few_patients(cohort: pd.DataFrame) -> list[Finding]:
    counts = cohort.groupby("label")["patient"].nunique()
    if counts.min() >= FEW_PATIENTS:
        return []
    message = (
        f"{counts.idxmin()} has only {counts.min()} patients. With fewer than {FEW_PATIENTS} in a "
        "class, a few patients decide the score, and even its interval is too hopeful."
    )
    return [Finding("too_few_patients", message)]


def stop_if_label_in_features(values: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    """A code for the class has no spread within classes, or a few values that each mean one."""
    values = np.nan_to_num(values)
    within = sum(values[labels == k].var(axis=0) * (labels == k).mean() for k in set(labels))
    total = values.var(axis=0)
    codes = (total > 0) & (within <= (0.002 if len(labels) >= 20 else 1e-9) * total)
    distinct = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0) + 1
    # A protein that one class lacks and the other has in varying amounts is a real marker.
    codes &= (distinct <= labels.max() + 1) | np.all(
        [values[labels == k].any(axis=0) for k in set(labels)], axis=0
    )
    share = balanced_weights(labels) / len(labels)
    for column in np.flatnonzero((distinct > 1) & (distinct <= min(10, len(labels) / 4))):
        _, level, counts = np.unique(values[:, column], return_inverse=True, return_counts=True)
        table = np.zeros((len(counts), labels.max() + 1))
        np.add.at(table, (level, labels), share)
        codes[column] |= table[counts > 1].max(axis=1).sum() >= 0.97
    if codes.any():
        found = np.array(names, object)[codes]
        raise InputError(
            f"label_in_features: {listing(map(repr, found))} restates the label, so a model would "
            "only read it back. Remove it from the table, or leave it out with data.exclude=[NAME]."
        )


def duplicate_samples(values: np.ndarray, cohort: pd.DataFrame) -> tuple[np.ndarray, list[Finding]]:
    """Groups in which patients who share a measurement are one, and what was found."""
    distance = _distances(values)
    groups, samples = cohort["group"].to_numpy(), cohort["sample"].to_numpy()
    strangers = groups[:, None] != groups
    identical = strangers & (distance <= IDENTICAL * np.median(distance[strangers]))
    similar = _replicates(np.where(strangers & ~identical, distance, np.inf), values)

    def pairs(mask: np.ndarray) -> str:
        return listing(
            (f"{samples[a]} and {samples[b]}" for a, b in np.argwhere(np.triu(mask))), 12
        )

    messages = []
    if identical.any():
        messages.append(
            f"The same measurement is filed under different patients: {pairs(identical)}. "
            "They were kept on one side of every split. Check the sheet."
        )
        component = connected_components(identical | ~strangers)[1]
        groups = pd.Series(groups).groupby(component).transform("min").to_numpy()
    if similar.any():
        messages.append(
            f"{similar.any(axis=1).sum()} samples look like replicates of another patient's: "
            f"{pairs(similar)}. If so, the score is too high: give replicates one patient id."
        )
    return groups, [Finding("duplicate_samples", message) for message in messages]


def _distances(values: np.ndarray) -> np.ndarray:
    inner = np.zeros((len(values), len(values)))
    for start in range(0, values.shape[1], 4096):  # float64 without a copy of it all
        block = values[:, start : start + 4096].astype(np.float64)
        inner += block @ block.T
    lengths = np.diag(inner)
    return np.sqrt((lengths[:, None] + lengths - 2 * inner).clip(0))


def _replicates(distance: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Pairs far closer to each other than either is to its nearest few strangers."""
    neighbour = 5  # leaves room for a patient with five replicates
    if values.any(axis=0).sum() < 20 or len(values) < 4 * neighbour:
        # Among few features close pairs arise by chance; in a small cohort a class is that close.
        return distance < 0.05 * np.median(distance[np.isfinite(distance)])
    near, further = np.sort(distance, axis=1)[:, [neighbour - 1, 2 * neighbour - 1]].T
    usual = np.minimum(near, np.median(distance[np.isfinite(distance)]))
    gaps = distance / np.minimum(usual[:, None], usual)
    # Correlated features span few dimensions, in which strangers come close by chance. Twice the
    # neighbours fill twice the volume, which gives that number, and so the close pairs to expect.
    dimensions = np.log(2) / np.log(np.nanmedian(further / near)).clip(1e-3)
    closest = np.sort(gaps.min(axis=1)).clip(max=1)
    by_chance = len(values) * (neighbour - 1) * closest**dimensions
    surprising = by_chance < 0.05 * np.arange(1, len(values) + 1)
    return (gaps < REPLICATE_GAP) & surprising[closest < REPLICATE_GAP].any()


def batch_confounded(cohort: pd.DataFrame, order: np.ndarray | None) -> list[Finding]:
    """Predict each patient's label from other patients of the batch, or from those run nearby."""
    frame = cohort.assign(order=np.nan if order is None else order)
    findings = []
    batched = frame[frame["batch"] != ""].drop_duplicates(["group", "label", "batch"])
    if batched["batch"].nunique() > 1:
        batch = pd.factorize(batched["batch"])[0]
        findings += _confounded("Batch", batch[:, None] == batch, batched)
    run = frame.dropna(subset="order").drop_duplicates(["group", "label"])
    if run["order"].nunique() > 1:
        if run["order"].duplicated().any():  # numbered anew in each batch
            run = run.sort_values(["batch", "order"]).assign(order=np.arange(len(run)))
        rank = run["order"].rank().to_numpy()
        nearby = np.exp(-np.abs(rank[:, None] - rank) / max(1, len(rank) / 20))
        findings += _confounded("Injection order", nearby, run)
    return findings


def _confounded(cause: str, alike: np.ndarray, frame: pd.DataFrame) -> list[Finding]:
    labels, groups = pd.factorize(frame["label"])[0], frame["group"].to_numpy()
    if labels.max() == 0:
        return []
    alike = alike * (groups[:, None] != groups)

    def score(labels: np.ndarray) -> float:
        truth = np.eye(labels.max() + 1)[labels]
        votes = alike @ (truth / truth.sum(axis=0)) + 1e-9
        return auc((votes / votes.sum(axis=1, keepdims=True)).round(6), labels)

    found, rng = score(labels), np.random.default_rng(0)
    if found < CONFOUNDED_AUC:
        return []
    chance = np.mean([score(rng.permutation(labels)) >= found for _ in range(500)])
    if chance > 0.02 and found < 0.99:
        return []
    message = (
        f"{cause} alone predicts the label (AUC {found:.2f}), so a model may be recognising when "
        "or where a sample was measured. Measure the classes together, in random order."
    )
    return [Finding("batch_confounded", message)]
