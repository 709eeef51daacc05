"""Training any model's network without labels."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from mslight.errors import InputError
from mslight.models.base import Batch, Classifier, as_batch

WIDTH = 64  # of the projection, which is thrown away


class Contrastive(LightningModule):
    """Teaches `model.embed` to know a sample in two corrupted copies (Bahri's SCARF).

    Args:
        model: Its optimiser and augmentation are used, and its last layer is left as it is.
        example: A batch.
        corruption: The share of a copy's values that come from other samples of the batch.
        temperature: Of the similarities.
    """

    def __init__(
        self, model: Classifier, example: Batch, corruption: float = 0.3, temperature: float = 0.3
    ) -> None:
        super().__init__()
        self.model, self.corruption, self.temperature = model, corruption, temperature
        embedded = model.embed(**model.inputs(example))
        if not embedded.requires_grad:
            raise InputError(
                "This model trains only its last layer, so there is nothing to pretrain. "
                "Unfreeze its backbone, or give it a hidden layer."
            )
        embedded.sum().backward()
        for parameter in model.parameters():  # DDP refuses parameters that get no gradient
            parameter.requires_grad_(parameter.grad is not None)
        model.zero_grad()
        self.project = nn.Sequential(
            nn.Linear(embedded.shape[1], WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH)
        )

    def learnt(self) -> dict[str, Tensor]:
        """The weights that it trains, and the statistics of their normalising layers."""
        trained = {name for name, each in self.model.named_parameters() if each.requires_grad}
        state = self.model.state_dict().items()
        return {k: v.cpu() for k, v in state if k in trained or ".running_" in k}

    def corrupted(self, batch: Batch) -> Batch:
        """The model's inputs, with some values from other rows, and then its own augmentation."""
        inputs = {key: self._mixed(each) for key, each in self.model.inputs(batch).items()}
        # `augment` takes what `encode` gives, which is `x` only for a model of one trained input.
        if not self.model.has_frozen_layers and not self.model.EXTRAS:
            inputs["x"] = self.model.augment(inputs["x"])[: len(batch["x"])]
        return inputs

    def _mixed(self, x: Tensor) -> Tensor:
        donors = torch.randint(len(x), x.shape, device=x.device)
        return torch.where(torch.rand_like(x) < self.corruption, x.gather(0, donors), x)

    def training_step(self, batch: Any) -> Tensor:
        batch = as_batch(batch)
        x, embed = batch["x"], self.model.embed
        copies = (self.project(embed(**self.corrupted(batch))).float() for _ in range(2))
        first, second = (functional.normalize(each) for each in copies)
        alike, own = first @ second.T / self.temperature, torch.arange(len(x), device=x.device)
        loss = (functional.cross_entropy(alike, own) + functional.cross_entropy(alike.T, own)) / 2
        self.log(
            "train_loss", loss, on_step=False, on_epoch=True, batch_size=len(x), sync_dist=True
        )
        return loss

    def configure_optimizers(self) -> Any:
        return self.model.optimizer_for([each for each in self.parameters() if each.requires_grad])
