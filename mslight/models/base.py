"""The LightningModule that every method's model extends."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pytorch_lightning import LightningModule
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import DataLoader
from torchmetrics.classification import MulticlassAUROC

from mslight.models.losses import partial_likelihood, squared_error
from mslight.targets import Kind

Batch = dict[str, Tensor]
_OPTIMIZERS: dict[str, Any] = {"adam": AdamW, "sgd": partial(SGD, momentum=0.9)}


class Classifier(LightningModule):
    """Trains a network to give logits. A subclass sets `network`, or overrides `head`.

    A batch is `(x, label)`, or a dict with those keys and perhaps each row's `weight`.

    Args:
        n_classes: The number of classes; 1 for a value or a risk.
        input_shape: Of one sample.
        lr: The learning rate, unless `optimizer` comes with its own.
        weight_decay: Likewise.
        optimizer: Makes the optimiser from the parameters. `adam` stands for AdamW.
        scheduler: Makes a scheduler from the optimiser. It steps once an epoch.
        balanced: Weight the loss by each row's `weight`, so that all classes count equally.
        target: What a label is: a class number, a value, or (time, event).
        units: The mean and the spread of the values, which the network sees standardised.
    """

    # Arguments to replace when a saved model is rebuilt, so that nothing is fetched.
    OFFLINE: ClassVar[dict[str, Any]] = {}
    holds_parts_out = False
    network: nn.Module

    def __init__(
        self,
        n_classes: int,
        input_shape: Sequence[int],
        lr: float = 0.001,
        weight_decay: float = 0.0,
        optimizer: Callable[..., Optimizer] | Literal["adam", "sgd"] = AdamW,
        scheduler: Callable[..., Any] | None = None,
        balanced: bool = True,
        target: Kind = "classification",
        units: Sequence[float] = (0.0, 1.0),
    ) -> None:
        super().__init__()
        # Functions stay out, so that a checkpoint loads without running code.
        self.save_hyperparameters(ignore=["optimizer", "scheduler"], logger=False)
        self.hparams.update(self.OFFLINE)
        self.n_classes, self.input_shape = n_classes, tuple(input_shape)
        made = _OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
        own = {
            key: value for key, value in getattr(made, "keywords", {}).items() if value is not None
        }
        self.optimizer = partial(made, **{"lr": lr, "weight_decay": weight_decay} | own)
        self.scheduler, self.balanced = scheduler, balanced
        self.target, self.units = target, units
        self.val_auc = MulticlassAUROC(n_classes, average="macro") if n_classes > 1 else None
        self.has_frozen_layers = False  # if so, `encode` runs once per fit, not once per epoch
        self._encoded: dict[tuple[bool, int], Tensor] | None = None

    def head(self, encoded: Tensor) -> Tensor:
        """The trained layers: (row, ...) to logits (row, class)."""
        return self.network(encoded)

    def encode(self, x: Tensor) -> Tensor:
        """Layers that are never trained."""
        return x

    def augment(self, x: Tensor) -> Tensor:
        """Changes to a training batch, just before `head`. It may give several copies in turn."""
        return x

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One value per row."""
        if self.target == "regression":
            return squared_error(logits, (labels - self.units[0]) / self.units[1])
        if self.target == "survival":
            return partial_likelihood(logits, labels)
        return functional.cross_entropy(logits, labels, reduction="none")

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Or, for another target than classes, the values or the risks."""
        if self.target == "classification":
            return softmax(logits, axis=1)
        return self.units[0] + self.units[1] * logits

    def embed(self, x: Tensor) -> Tensor:
        """What the network makes of each sample (row, k): by default, its last layer's input."""
        seen: list[Tensor] = []
        last = [each for each in self.modules() if isinstance(each, nn.Linear)][-1]
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            self(x)
        return seen[-1].flatten(1)

    def unfamiliar(self, x: Tensor) -> Tensor:
        """(row,) the samples that the network can tell it was not made for. They get no call."""
        return torch.zeros(len(x), dtype=torch.bool, device=x.device)

    def held_out(self, x: Tensor, parts: Tensor) -> Tensor:
        """If it `holds_parts_out`: logits from weights that never saw each row's `part`."""
        raise NotImplementedError

    def calls(self, logits: np.ndarray, classes: Sequence[str]) -> dict[str, list[str]]:
        """Further columns for predictions.csv."""
        return {}

    def before_pretraining(self) -> None:
        """Called on a new model that is to be trained without labels."""

    def adopt(self, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        """Pretrained weights, by name, as this model is to load them."""
        return pretrained

    def describe(self) -> str:
        """The network, as a phrase for the report's methods."""
        return f"a {type(self).__name__} network"

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encode(x))

    @torch.compiler.disable
    def encoded(self, batch: Batch) -> Tensor:
        """`encode`, remembered during a fit for batches that say which `row` each sample is."""
        if self._encoded is None or "row" not in batch:
            return self.encode(batch["x"])
        keys = [(self.training, row) for row in batch["row"].tolist()]
        if new := [index for index, key in enumerate(keys) if key not in self._encoded]:
            with torch.no_grad():
                found = self.encode(batch["x"][new])
            self._encoded.update(zip((keys[index] for index in new), found, strict=True))
        return torch.stack([self._encoded[key] for key in keys])

    def training_batches(self) -> Iterator[Batch]:
        """One pass over all the training data, in order, whatever share this process trains on."""
        loader: Any = self.trainer.train_dataloader
        size, unused = loader.batch_size or 32, torch.Generator()
        for batch in DataLoader(
            loader.dataset, size, collate_fn=loader.collate_fn, generator=unused
        ):
            converted = self.trainer.precision_plugin.convert_input(as_batch(batch))
            yield self.transfer_batch_to_device(converted, self.device, 0)

    def on_fit_start(self) -> None:
        self._encoded = {} if self.has_frozen_layers else None
        if self.global_rank:  # else every process would draw the same augmentations
            torch.manual_seed(torch.initial_seed() + self.global_rank)

    def on_fit_end(self) -> None:
        self._encoded = None

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        """The mean loss, which is also logged, and the logits."""
        x, labels = self.encoded(batch), batch["label"]
        logits = self.head(self.augment(x) if self.training else x).float()
        copies = len(logits) // len(labels)
        each = self.loss(logits, torch.cat([labels] * copies)).view(copies, -1)
        return self.logged_mean(each, batch, stage), logits

    def logged_mean(self, losses: Tensor, batch: Batch, stage: str) -> Tensor:
        """`losses` is (..., row)."""
        loss = (losses * (batch.get("weight", 1) if self.balanced else 1)).mean()
        size = losses.shape[-1]
        self.log(
            f"{stage}_loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True
        )
        return loss

    def training_step(self, batch: Any) -> Tensor:
        return self.step(as_batch(batch), "train")[0]

    def validation_step(self, batch: Any) -> None:
        batch = as_batch(batch)
        logits = self.step(batch, "val")[1]
        if self.val_auc is not None:
            self.val_auc.update(logits.softmax(dim=1), batch["label"])
            self.log("val_auc", self.val_auc, on_step=False, on_epoch=True)

    def test_step(self, batch: Any) -> None:
        self.step(as_batch(batch), "test")

    def predict_step(self, batch: Any) -> Tensor:
        """Probabilities (row, class), in float64 so that confident ones do not tie."""
        logits = self(as_batch(batch)["x"]).cpu().double().numpy()
        return torch.from_numpy(self.probabilities(logits))

    def configure_optimizers(self) -> Any:
        return self.optimizing([each for each in self.parameters() if each.requires_grad])

    def optimizing(self, parameters: list[nn.Parameter]) -> Any:
        """The optimiser of those, with its scheduler."""
        optimizer = self.optimizer(parameters)
        for group in optimizer.param_groups:
            if "eps" in group and group["params"][0].dtype == torch.float16:
                group["eps"] = max(group["eps"], 1e-3)  # a smaller one rounds to zero
        if self.scheduler is None:
            return optimizer
        schedule = {"scheduler": self.scheduler(optimizer)}
        if isinstance(schedule["scheduler"], ReduceLROnPlateau):
            schedule["monitor"] = "train_loss"
        return {"optimizer": optimizer, "lr_scheduler": schedule}


def as_batch(batch: Any) -> Batch:
    if isinstance(batch, dict):
        return batch
    return dict(zip(("x", "label"), [batch] if isinstance(batch, Tensor) else batch, strict=False))
