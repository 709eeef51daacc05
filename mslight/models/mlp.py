"""A small multilayer perceptron on a vector of spots or other features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.special import expit, log_expit, softmax
from torch import Tensor, nn
from torch.nn import functional

from mslight.errors import InputError
from mslight.models.base import Classifier


class MLP(Classifier):
    def __init__(
        self,
        hidden: int | Sequence[int] = (32,),
        dropout: float = 0.0,
        noise: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.hidden = [hidden] if isinstance(hidden, int) else list(hidden)
        if len(self.hidden) not in (1, 2):
            raise InputError("model.hidden lists one or two layer sizes, such as [32] or [32,8].")
        self.noise = noise
        self.layers = nn.Sequential()
        for inputs, outputs in pairwise([self.input_shape[0], *self.hidden]):
            self.layers += nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, outputs), nn.Tanh())
        last = nn.Linear(self.hidden[-1], self.n_classes)
        if self.direct is not None:  # start from the direct path's answer
            nn.init.zeros_(last.weight)
        self.layers.append(last)

    def augment(self, x: Tensor) -> Tensor:
        return x + self.noise * torch.randn_like(x) if self.noise else x

    def head(self, encoded: Tensor) -> Tensor:
        return self.layers(encoded)

    def describe(self) -> str:
        sizes = "-".join(map(str, [*self.input_shape, *self.hidden, self.n_classes]))
        return f"a {sizes} multilayer perceptron"


class IndependentMLP(MLP):
    """As published for gels: an output per class, so a gel can match one, several or none.

    Training stops once every output of every training gel is within `tolerance` of its target.
    """

    def __init__(self, tolerance: float = 0.1, **options: Any) -> None:
        super().__init__(**options)
        self.tolerance = tolerance

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        targets = functional.one_hot(labels, self.n_classes).float()
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)

    def on_train_epoch_end(self) -> None:
        data, rows = self._data, self._data.fold.train
        error = expit(self.logits(data, rows)) - np.eye(self.n_classes)[data.labels[rows]]
        self.train()
        learnt = bool(np.abs(error).max() < self.tolerance)
        self.trainer.should_stop |= self.trainer.strategy.reduce_boolean_decision(learnt)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(log_expit(logits), axis=1)

    def calls(self, logits: np.ndarray, classes: Sequence[str]) -> dict[str, list[str]]:
        return {"matches": [" & ".join(np.array(classes)[row > 0]) or "none" for row in logits]}

    def describe(self) -> str:
        return f"{super().describe()} with independent outputs, trained until all gels were learnt"
