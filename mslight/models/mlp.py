"""Perceptrons on a vector of spots or other features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import log_expit, softmax
from torch import Tensor
from torch.nn import functional

from mslight.errors import InputError
from mslight.models.base import Classifier
from mslight.networks.mlp import perceptron


class MLP(Classifier):
    """Takes vectors (row, feature).

    Args:
        hidden: The sizes of one or two hidden layers.
        dropout: Before each of them.
        noise: The standard deviation of the noise that training adds to the inputs.
        options: Those of `Classifier`.
    """

    def __init__(
        self,
        hidden: int | Sequence[int] = (32,),
        dropout: float = 0.0,
        noise: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.sizes = [self.input_shape[0], *np.atleast_1d(hidden).tolist(), self.n_classes]
        if len(self.sizes) not in (3, 4):
            raise InputError("model.hidden lists one or two layer sizes, such as [32] or [32,8].")
        self.network, self.noise = perceptron(self.sizes, dropout), noise

    def augment(self, x: Tensor) -> Tensor:
        return x + self.noise * torch.randn_like(x) if self.noise else x

    def describe(self) -> str:
        return f"a {'-'.join(map(str, self.sizes))} multilayer perceptron"


class IndependentMLP(MLP):
    """As published for gels: an output per class, so a gel can match one, several or none.

    Args:
        tolerance: Training stops once every output of every training gel is this near its target.
        options: Those of `MLP`.
    """

    def __init__(self, tolerance: float = 0.1, **options: Any) -> None:
        super().__init__(**options)
        self.tolerance = tolerance
        if not self.objective.target.has_classes:
            raise InputError("This model has an output per class. For this target, use another.")

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        targets = functional.one_hot(labels, self.n_classes).float()
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)

    @torch.no_grad()
    def on_train_epoch_end(self) -> None:
        self.eval()
        errors = [
            (self(batch["x"]).sigmoid() - functional.one_hot(batch["label"], self.n_classes)).abs()
            for batch in self.training_batches()
        ]
        self.train()
        learnt = bool(torch.cat(errors).max() < self.tolerance)
        self.trainer.should_stop |= self.trainer.strategy.reduce_boolean_decision(learnt)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(log_expit(logits), axis=1)

    def calls(self, logits: np.ndarray, classes: Sequence[str]) -> dict[str, list[str]]:
        return {"matches": [" & ".join(np.array(classes)[row > 0]) or "none" for row in logits]}

    def describe(self) -> str:
        return (
            f"{super().describe()} with independent outputs, which stops once all gels are learnt"
        )
