"""The direct path: from the standardised values to logits, beside the network's own branch.

With hundreds of patients and thousands of features, ridge regression is hard to beat, and it has
a closed form. Several ridge experts are scored on held-out training patients, and averaged by
how well they did: linear ones that lean more or less on each feature's effect size, and one with
a radial-basis kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from mslight.evaluate.calibrate import balanced_weights, calibrate
from mslight.evaluate.splits import inner_folds

PENALTIES = np.array([0.01, 0.1, 1.0, 10.0])  # against a kernel whose diagonal averages 1
POWERS = (0, 1, 2, 4)  # of the effect size: 0 keeps all features, 4 only the clearest few
KERNEL_FEATURES = 10_000  # bounds what a saved model holds
GAMMA = 0.5
INNER_FOLDS = 5


@dataclass
class _Expert:
    weights: np.ndarray  # (feature,)
    radial: bool
    support: np.ndarray  # the training rows, weighted
    duals: np.ndarray  # (penalty, training row, class)

    def scores(self, x: np.ndarray) -> np.ndarray:
        return (_kernel(x * self.weights, self.support, self.radial) + 1) @ self.duals


def _kernel(a: np.ndarray, b: np.ndarray, radial: bool) -> np.ndarray:
    inner = (a @ b.T).astype(np.float64)
    if not radial:
        return inner
    lengths = np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b)
    return np.exp(-GAMMA * (lengths - 2 * inner))


def _effect_sizes(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Spread of the class means over the spread within classes, which is kept off zero."""
    moments = [(x[labels == k].mean(axis=0), x[labels == k].var(axis=0)) for k in set(labels)]
    means, variances = np.array(moments).transpose(1, 0, 2)
    return means.std(axis=0) / np.sqrt(variances.mean(axis=0) + 0.05)


def _experts(
    x: np.ndarray, labels: np.ndarray, radial: bool, views: np.ndarray
) -> Iterator[_Expert]:
    classes = labels.max() + 1
    targets = np.eye(classes)[labels] - 1 / classes
    noise = np.diag(1 / balanced_weights(labels))
    effect = _effect_sizes(x, labels)
    choices = [(effect**power * (view * effect > 0), False) for view in views for power in POWERS]
    if radial:
        choices.append((effect * (effect >= np.sort(effect)[-KERNEL_FEATURES:][0]), True))
    for weights, is_radial in choices:
        weights = (weights / (np.linalg.norm(weights) or 1)).astype(np.float32)
        support = x * weights
        gram = _kernel(support, support, is_radial) + 1  # the 1 is an intercept
        duals = [np.linalg.solve(gram + penalty * noise, targets) for penalty in PENALTIES]
        yield _Expert(weights, is_radial, support, np.array(duals))


def _blend(held_out: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A coefficient per (expert, penalty), from held-out scores (expert, penalty, row, class)."""
    fits = [[calibrate(scores, labels, groups) for scores in expert] for expert in held_out]
    slope, loss = (np.array([[fit[i] for fit in row] for row in fits]) for i in (0, 2))
    # Likelihood weights, tempered: picking the single best is noisy with few patients.
    return slope * softmax(-0.25 * len(set(groups)) * loss)


class DirectPath(nn.Module):
    weight: Tensor  # (feature, class): all linear experts in one
    bias: Tensor
    kept: Tensor  # the features that the kernel sees
    scale: Tensor
    support: Tensor  # (training row, kept feature)
    dual: Tensor  # (training row, class)

    def __init__(self, n_values: int, n_classes: int, radial: bool) -> None:
        super().__init__()
        self.radial = radial
        self.register_buffer("weight", torch.zeros(n_values, n_classes))
        self.register_buffer("bias", torch.zeros(n_classes))
        self.register_buffer("kept", torch.zeros(0, dtype=torch.long))
        self.register_buffer("scale", torch.zeros(0))
        self.register_buffer("support", torch.zeros(0, 0))
        self.register_buffer("dual", torch.zeros(0, n_classes))

    def forward(self, values: Tensor) -> Tensor:
        """(row, feature) to (row, class)."""
        near = values[:, self.kept] * self.scale
        lengths = near.square().sum(1, keepdim=True) + self.support.square().sum(1)
        kernel = torch.exp(-GAMMA * (lengths - 2 * near @ self.support.T))
        return values @ self.weight + kernel @ self.dual + self.bias

    def fit(
        self, x: np.ndarray, labels: np.ndarray, groups: np.ndarray, views: np.ndarray, seed: int
    ) -> np.ndarray:
        """Fit, and return each row's logits from the inner folds that did not see it.

        Each row of `views` (view, feature) masks the features that one set of linear experts sees.
        """
        shape = (len(views) * len(POWERS) + self.radial, len(PENALTIES), len(x), len(self.bias))
        held_out = np.zeros(shape)
        for fit, held in inner_folds(labels, groups, INNER_FOLDS, seed):
            for index, expert in enumerate(_experts(x[fit], labels[fit], self.radial, views)):
                held_out[index][:, held] = expert.scores(x[held])
        blend = _blend(held_out, labels, groups)
        scores = np.einsum("ep,eprc->rc", blend, held_out)
        slope, bias, _ = calibrate(scores, labels, groups)
        self._assemble(_experts(x, labels, self.radial, views), slope * blend, bias)
        return slope * scores + bias

    def _assemble(self, experts: Iterator[_Expert], blend: np.ndarray, bias: np.ndarray) -> None:
        weight = np.zeros(self.weight.shape)
        for expert, coefficients in zip(experts, blend, strict=True):
            dual = np.einsum("p,prc->rc", coefficients, expert.duals)
            bias = bias + dual.sum(axis=0)
            if expert.radial:
                kept = np.flatnonzero(expert.weights)
                self._set(kept=kept, scale=expert.weights[kept])
                self._set(support=expert.support[:, kept], dual=dual)
            else:
                weight += expert.weights[:, None] * (expert.support.T @ dual.astype(np.float32))
        self._set(weight=weight, bias=bias)

    def _set(self, **arrays: np.ndarray | Tensor) -> None:
        for name, array in arrays.items():
            setattr(self, name, torch.as_tensor(array).to(getattr(self, name)).contiguous())

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # The kernel's sizes depend on the training data, so they come from what is loaded.
        self._set(**{name: state[prefix + name] for name in ("kept", "scale", "support", "dual")})
        super()._load_from_state_dict(state, prefix, *args)
