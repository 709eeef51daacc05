"""The recommended network for a table."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mslight.errors import InputError
from mslight.evaluate.splits import INNER_FOLDS
from mslight.models.base import Batch, Classifier
from mslight.networks.ensemble import Perceptrons
from mslight.transforms.batches import large_batches

BATCHES_FOR_EFFECTS = 100
NO_RISK = -1e4  # takes a row out of the others' risk sets


class Features:
    """How an `Ensemble` treats its features. These are standardised already, as a table's are."""

    def fit(self, model: "Ensemble") -> None:
        """Set each member's prior scales, and the shifts between the training batches."""
        batches = list(islice(model.training_batches(), BATCHES_FOR_EFFECTS))
        x, labels = (torch.cat([batch[key] for batch in batches]) for key in ("x", "label"))
        folds = torch.cat([inner_folds(batch) for batch in batches])
        effects = [
            model.objective.effect_sizes(x[folds != k], labels[folds != k])
            for k in range(INNER_FOLDS)
        ]
        values, network = x.float().cpu().numpy(), model.network
        for member, power in enumerate(model.powers):
            scale = effects[member % INNER_FOLDS] ** power * (values.std(axis=0) > 0)
            network.prior[member] = torch.tensor(scale / (np.linalg.norm(scale) or 1))
        if "batch" in batches[0]:
            sites = large_batches(torch.cat([batch["batch"] for batch in batches]).cpu().numpy())
            means = np.array([values[rows].mean(axis=0) for rows in sites]).reshape(-1, x.shape[1])
            shifts = (means - values.mean(axis=0)) * model.shift / max(len(sites), 1) ** 0.5
            network.shifts = torch.tensor(shifts, device=model.device)

    def augment(self, model: "Ensemble", x: Tensor) -> Tensor:
        return model.network.jittered(x, model.noise)

    def before_pretraining(self, model: "Ensemble") -> None: ...

    def adopt(self, model: "Ensemble", pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        return pretrained

    def parameter_groups(self, model: "Ensemble", parameters: list[nn.Parameter]) -> list[Any]:
        return parameters


class Ensemble(Classifier):
    """Takes vectors (row, feature). Small perceptrons train side by side, and are averaged.

    Each leaves out one inner fold of the patients, so one fit also gives held-out predictions.

    Args:
        hidden: The sizes of each one's hidden layers.
        powers: A feature's scale starts from its effect size to such a power. Each power has a
            member for every inner fold: 0 treats all features alike, 2 favours a few.
        noise: The standard deviation of the noise that training adds to the inputs.
        shift: Training also moves each row as another batch might, by so many times the spread
            of the training batches' means.
        dropout: Before the last layer.
        smoothing: Of class labels.
        options: Those of `Classifier`.
    """

    holds_patients_out = True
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
        self.powers = np.repeat(powers, INNER_FOLDS)
        self.noise, self.shift, self.smoothing = noise, shift, smoothing
        self.network = Perceptrons(len(self.powers), self.sizes, dropout)
        self.features = Features()

    def fit_to_data(self) -> None:
        self.features.fit(self)

    def augment(self, encoded: Tensor) -> Tensor:
        return self.features.augment(self, encoded)

    def before_pretraining(self) -> None:
        self.features.before_pretraining(self)

    def adopt(self, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        return self.features.adopt(self, pretrained)

    def parameter_groups(self, parameters: list[nn.Parameter]) -> list[Any]:
        return self.features.parameter_groups(self, parameters)

    def head(self, encoded: Tensor) -> Tensor:
        return self.network(encoded).mean(dim=0)

    def embed(self, x: Tensor, **extras: Tensor) -> Tensor:
        return self.network.hidden(self.encode(x, **extras)).transpose(0, 1).flatten(1)

    def held_out(self, batch: Batch) -> Tensor:
        return _mean_of_unseen(self.network(self.encoded(batch)), self._unseen(batch))

    def _unseen(self, batch: Batch) -> Tensor:
        """(member, row): whether the member leaves the row's patient out."""
        members = torch.arange(len(self.powers), device=batch["x"].device)
        return members[:, None] % INNER_FOLDS == inner_folds(batch)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.objective.loss(logits, labels, self.smoothing * self.training)

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        if not self.training:
            return super().step(batch, stage)
        logits = self.network(self.augment(self.encoded(batch))).float()
        unseen, labels = self._unseen(batch), batch["label"]
        if "inner_fold" in batch:
            held_out = self.objective.loss(_mean_of_unseen(logits.detach(), unseen), labels)
            self.logged_mean(held_out, batch, "held_out")
        seen = logits.masked_fill(unseen[..., None], NO_RISK)
        losses = torch.stack([self.loss(each, labels) for each in seen]) * ~unseen
        losses = losses / (~unseen).float().mean().clamp(min=0.5)
        return self.logged_mean(losses, batch, stage), logits.mean(dim=0)

    def describe(self) -> str:
        return (
            f"an average of {len(self.powers)} perceptrons ({'-'.join(map(str, self.sizes))}), "
            "each with a learnt scale for every feature that starts from its effect size"
        )


def inner_folds(batch: Batch) -> Tensor:
    """(row,). Rows of a plain loader are in none, so all members see them."""
    return batch.get("inner_fold", torch.full((len(batch["x"]),), -1, device=batch["x"].device))


def _mean_of_unseen(logits: Tensor, unseen: Tensor) -> Tensor:
    return (logits * unseen[..., None]).mean(dim=0) * INNER_FOLDS
