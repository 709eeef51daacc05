"""The recommended network for a table."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mslight.errors import InputError
from mslight.evaluate.splits import PARTS
from mslight.models.base import Batch, Classifier
from mslight.networks.ensemble import Perceptrons
from mslight.targets import TARGETS
from mslight.transforms.batches import large

BATCHES_FOR_EFFECTS = 100
NO_RISK = -1e4  # takes a row out of the others' risk sets


class Ensemble(Classifier):
    """Takes vectors (row, feature). Small perceptrons train side by side, and are averaged.

    Each leaves out one `part` of the patients, so one fit also gives held-out predictions.

    Args:
        hidden: The sizes of each one's hidden layers.
        powers: A feature's scale starts from its effect size to such a power. Each power has as
            many members as there are parts: 0 treats all features alike, 2 favours a few.
        noise: The standard deviation of the noise that training adds to the inputs.
        shift: Training also moves each row as another batch might, by so many times the spread
            of the training batches' means.
        dropout: Before the last layer.
        smoothing: Of class labels.
        options: Those of `Classifier`.
    """

    holds_parts_out = True
    network: Perceptrons

    def __init__(
        self,
        hidden: int | Sequence[int] = (32,),
        powers: Sequence[float] = (1, 2),
        noise: float = 0.2,
        shift: float = 1.7,
        dropout: float = 0.2,
        smoothing: float = 0.1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.sizes = [self.input_shape[0], *np.atleast_1d(hidden).tolist(), self.n_classes]
        if len(self.sizes) < 3 or not powers:
            raise InputError("model.hidden and model.powers each list one number or more.")
        self.powers, self.noise, self.smoothing = np.repeat(powers, PARTS), noise, smoothing
        self.network = Perceptrons(len(self.powers), self.sizes, dropout)
        self.shift, self.shifts = shift, torch.zeros(0, self.sizes[0])

    def left_out(self, parts: Tensor) -> Tensor:
        """(member, row)."""
        return torch.arange(len(self.powers), device=parts.device)[:, None] % PARTS == parts

    @torch.no_grad()
    def on_train_start(self) -> None:
        batches = list(islice(self.training_batches(), BATCHES_FOR_EFFECTS))
        x = torch.cat([batch["x"] for batch in batches]).float().cpu().numpy()
        labels = torch.cat([batch["label"] for batch in batches]).cpu()
        outcomes = (labels.double() if labels.is_floating_point() else labels).numpy()
        parts = torch.cat([_parts(batch) for batch in batches]).cpu().numpy()
        effect_sizes = TARGETS[self.target].effect_sizes
        effects = [effect_sizes(x[parts != k], outcomes[parts != k]) for k in range(PARTS)]
        for member, power in enumerate(self.powers):
            scale = effects[member % PARTS] ** power * (x.std(axis=0) > 0)
            self.network.prior[member] = torch.tensor(scale / (np.linalg.norm(scale) or 1))
        if "batch" in batches[0]:
            sites = large(torch.cat([batch["batch"] for batch in batches]).cpu().numpy())
            means = np.array([x[rows].mean(axis=0) for rows in sites]).reshape(-1, x.shape[1])
            self.shifts = torch.tensor(
                (means - x.mean(axis=0)) * self.shift / max(len(sites), 1) ** 0.5
            )

    def head(self, encoded: Tensor) -> Tensor:
        return self.network(encoded).mean(dim=0)

    def embed(self, x: Tensor) -> Tensor:
        return self.network.hidden(x).transpose(0, 1).flatten(1)

    def held_out(self, x: Tensor, parts: Tensor) -> Tensor:
        return (self.network(x) * self.left_out(parts)[..., None]).mean(dim=0) * PARTS

    def augment(self, x: Tensor) -> Tensor:
        moved = torch.randn(len(x), len(self.shifts)).to(x) @ self.shifts.to(x)
        return x + self.noise * torch.randn_like(x) + moved

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        if self.target != "classification" or not self.training:
            return super().loss(logits, labels)
        smoothing = self.smoothing
        return functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        if not self.training:
            return super().step(batch, stage)
        logits, unseen = (
            self.network(self.augment(batch["x"])).float(),
            self.left_out(_parts(batch)),
        )
        if unseen.any():
            kept_out = (logits.detach() * unseen[..., None]).mean(dim=0) * PARTS
            self.logged_mean(super().loss(kept_out, batch["label"]), batch, "held_out")
        seen = logits.masked_fill(unseen[..., None], NO_RISK)
        losses = torch.stack([self.loss(each, batch["label"]) for each in seen]) * ~unseen
        losses = losses / (~unseen).float().mean().clamp(min=0.5)
        return self.logged_mean(losses, batch, stage), logits.mean(dim=0)

    def describe(self) -> str:
        return (
            f"an average of {len(self.powers)} perceptrons ({'-'.join(map(str, self.sizes))}), "
            "each with a learnt scale for every feature that starts from its effect size"
        )


def _parts(batch: Batch) -> Tensor:
    """Rows of a plain loader are in no part, so all members see them."""
    return batch.get("part", torch.full((len(batch["x"]),), -1, device=batch["x"].device))
