"""What each kind of target asks of a network: its loss, its link and its metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from mslight.targets import Classes, Kind, Survival, Target, Value

if TYPE_CHECKING:  # slow to import, and prediction has no need of it
    from torchmetrics import Metric, MetricCollection

HUBER_DELTA = 2.0  # standard deviations, from which an error counts linearly


@dataclass(frozen=True)
class Objective:
    """Ties a network's outputs (row, output) to a target.

    Args:
        outputs: How many the network has; None if that is not known.
        centre, scale: A prediction is `centre + scale * output`, for a target without classes.
    """

    target: ClassVar[type[Target]]
    loss_name: ClassVar[str]  # for the report's methods

    outputs: int | None
    centre: float = 0.0
    scale: float = 1.0

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        """(row,). `smoothing` softens the labels, where they are classes."""
        raise NotImplementedError

    def link(self, outputs: np.ndarray) -> np.ndarray:
        """From outputs to predictions: probabilities, values or risks."""
        return self.centre + self.scale * outputs

    def metrics(self) -> dict[str, "Metric"]:
        """New ones by name, which `update` feeds."""
        return {}

    def update(self, metrics: "MetricCollection", outputs: Tensor, labels: Tensor) -> None:
        metrics.update(self.centre + self.scale * outputs[:, 0], labels.float())

    def effect_sizes(self, x: Tensor, labels: Tensor) -> np.ndarray:
        """(feature,) how strongly each standardised column of `x` goes with the labels."""
        return self.target.effect_sizes(x.float().cpu().numpy(), as_outcomes(labels))


class CrossEntropy(Objective):
    """For classes: a label is a class number, and outputs are logits."""

    target, loss_name = Classes, "a cross-entropy"

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        return functional.cross_entropy(
            outputs, labels, reduction="none", label_smoothing=smoothing
        )

    def link(self, outputs: np.ndarray) -> np.ndarray:
        return softmax(outputs, axis=1)

    def metrics(self) -> dict[str, "Metric"]:
        from torchmetrics.classification import MulticlassAUROC

        return {"auc": MulticlassAUROC(self.outputs)} if self.outputs else {}

    def update(self, metrics: "MetricCollection", outputs: Tensor, labels: Tensor) -> None:
        metrics.update(outputs.softmax(dim=1), labels)  # torchmetrics would guess batch by batch


class Huber(Objective):
    """For a value, which the network sees standardised."""

    target, loss_name = Value, "Huber's"

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        values = ((labels - self.centre) / self.scale).to(outputs)
        return functional.huber_loss(outputs[:, 0], values, reduction="none", delta=HUBER_DELTA)

    def metrics(self) -> dict[str, "Metric"]:
        from torchmetrics import MeanAbsoluteError

        return {"mae": MeanAbsoluteError()}


class Cox(Objective):
    """For a time to an event: a label is (time, event), and the output is a log hazard ratio."""

    target, loss_name = Survival, "Cox's"

    def loss(self, outputs: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        """The negative log partial likelihood, among the rows of the batch."""
        risks, time, event = outputs[:, 0], labels[:, 0], labels[:, 1].to(outputs)
        at_risk = torch.where(time >= time[:, None], risks, -torch.inf)
        return event * (at_risk.logsumexp(dim=1) - risks)


OBJECTIVES: dict[str, type[Objective]] = {
    each.target.kind: each for each in (CrossEntropy, Huber, Cox)
}


def objective_for(target: Kind, outputs: int | None, units: Sequence[float]) -> Objective:
    return OBJECTIVES[target](outputs, *units)


def as_outcomes(labels: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, which a Trainer may have made of them."""
    return (labels.double() if labels.is_floating_point() else labels).cpu().numpy()
