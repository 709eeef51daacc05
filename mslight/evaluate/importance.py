"""Which features a network uses, in the user's terms."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from captum.attr import IntegratedGradients, Saliency
from torch import Tensor

from mslight.evaluate.calibrate import balanced_weights
from mslight.models.base import Classifier, batches

if TYPE_CHECKING:
    from mslight.datamodules.base import CohortDataModule

METHODS = ("integrated_gradients", "sensitivity")
TOP = 10


def feature_importance(
    model: Classifier, data: "CohortDataModule", rows: np.ndarray, method: str
) -> np.ndarray:
    """One number per feature, averaged over `rows` with each class counting equally.

    integrated_gradients: how far the feature moves a sample's log-odds towards its true class,
    starting from the mean training input. A feature that only fits noise averages zero.
    sensitivity: the size of the log-odds' derivative with respect to the feature.
    """
    assert data.fold is not None
    model.eval()
    known, weights = data.fold.known, balanced_weights(data.labels[rows]) / len(rows)
    origin = sum(data.inputs(part).sum(axis=0) for part in batches(known, 32)) / len(known)
    total = np.zeros(data.shapes["n_values"])
    for part in batches(np.arange(len(rows)), 8):
        batch = {key: value.to(model.device) for key, value in data.batch(rows[part]).items()}
        found = np.zeros((len(part), len(total)))
        if model.direct is not None:
            found += _attribute(model.direct, batch["values"], 0.0, batch["label"], method)
        if model.gate:
            start = torch.as_tensor(origin, device=model.device)[None]
            on_inputs = _attribute(model.branch, batch["x"], start, batch["label"], method)
            found += float(model.gate) * data.to_features(on_inputs)
        total += weights[part] @ (np.abs(found) if method == "sensitivity" else found)
    return total


def _attribute(
    path: Callable[[Tensor], Tensor], x: Tensor, origin: Tensor | float, labels: Tensor, method: str
) -> np.ndarray:
    def log_odds(x: Tensor) -> Tensor:
        """Each class against the mean of the others."""
        logits = path(x)
        return logits - (logits.sum(dim=1, keepdim=True) - logits) / (logits.shape[1] - 1)

    x = x.requires_grad_()
    if method == "sensitivity":
        found = Saliency(log_odds).attribute(x, labels, abs=False)
    else:
        found = IntegratedGradients(log_odds).attribute(x, origin, labels, n_steps=4)
    return found.detach().cpu().numpy()


def importance_table(
    features: pd.DataFrame,
    rankings: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
) -> pd.DataFrame:
    """importance.csv, from one row of `rankings` per fold and seed."""
    means = np.array([values[labels == k].mean(axis=0) for k in range(len(classes))])
    highest = np.array([f"higher in {name}" for name in classes], object)[means.argmax(axis=0)]
    places = (-rankings).argsort(axis=1, kind="stable").argsort(axis=1)
    table = pd.DataFrame(
        {
            "feature": features["feature"].to_numpy(),
            "importance": rankings.mean(axis=0),
            "rank": 0,
            "direction": np.where(np.ptp(means, axis=0) > 0, highest, ""),
            "top_ten": ((places < TOP) & (rankings > 0)).mean(axis=0),
            "sd": rankings.std(axis=0),
        }
    ).join(features.drop(columns="feature").reset_index(drop=True))
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1)
