"""The LightningModule that every method's model extends."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer
from torch.optim.lr_scheduler import ReduceLROnPlateau
from torch.utils.data import DataLoader

from mslight.lightning import LightningModule, never_compiled
from mslight.models.objectives import objective_for
from mslight.targets import Kind

Batch = dict[str, Tensor]
_OPTIMIZERS: dict[str, Any] = {"adam": AdamW, "sgd": partial(SGD, momentum=0.9)}
_FITTED = "fitted_to_data"  # a checkpoint's key


class Classifier(LightningModule):
    """Trains a network for classes, a value or a survival time.

    Give it any `network`, or write a subclass that sets `self.network` or overrides `head`.
    A batch is `(x, label)`, or a dict with those keys and perhaps each row's `weight`.

    Args:
        n_classes: The network's outputs: the number of classes, or 1 for a value or a risk.
            `data.shapes` gives this, `input_shape`, `target` and `units`.
        input_shape: Of one sample.
        lr: The learning rate, unless `optimizer` comes with its own.
        weight_decay: Likewise.
        optimizer: Makes the optimiser from the parameters. `adam` stands for AdamW.
        scheduler: Makes a scheduler from the optimiser. It steps once an epoch.
        balanced: Weight the loss by each row's `weight`, so that all classes count equally.
        target: What a label is: a class number, a value, or (time, event).
        units: The mean and the spread of the values, which the network sees standardised.
        network: From inputs (row, ...) to outputs (row, n_classes). It is no hyperparameter, so
            give it to `load_from_checkpoint` again.
    """

    # Arguments to replace when a saved model is rebuilt, so that nothing is fetched.
    OFFLINE: ClassVar[dict[str, Any]] = {}
    # The entries of a batch that `encode` takes as keywords, beside `x`.
    EXTRAS: ClassVar[tuple[str, ...]] = ()
    # Whether `held_out` can predict each training patient by weights that never saw them.
    holds_patients_out = False
    network: nn.Module

    def __init__(
        self,
        n_classes: int | None = None,
        input_shape: Sequence[int] = (),
        lr: float = 0.001,
        weight_decay: float = 0.0,
        optimizer: Callable[..., Optimizer] | Literal["adam", "sgd"] = AdamW,
        scheduler: Callable[..., Any] | None = None,
        balanced: bool = True,
        target: Kind = "classification",
        units: Sequence[float] = (0.0, 1.0),
        network: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.optimizer = _OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer
        self.scheduler, self.balanced = scheduler, balanced
        # Functions and modules stay out, so that a checkpoint loads without running code.
        self.save_hyperparameters(ignore=["optimizer", "scheduler", "network"])
        bound = getattr(self.optimizer, "keywords", {})
        own = {key: bound[key] for key in ("lr", "weight_decay") if bound.get(key) is not None}
        self.hparams.update(self.OFFLINE | own)
        self.input_shape = tuple(input_shape)
        self._set_objective(n_classes, target, units)
        if network is not None:
            self.network = network
        self.has_frozen_layers = False  # if so, `encode` runs once per fit, not once per epoch
        self.is_fitted_to_data = False
        self._encoded: dict[tuple[bool, int], Tensor] | None = None

    def _set_objective(self, n_classes: int | None, target: Kind, units: Sequence[float]) -> None:
        self.n_classes, self.objective = n_classes or 0, objective_for(target, n_classes, units)
        self.hparams.update(n_classes=n_classes, target=target, units=units)

    # What a subclass may override.

    def encode(self, x: Tensor, **extras: Tensor) -> Any:
        """Layers that are never trained. What they give goes to `augment` and `head`."""
        return x

    def augment(self, encoded: Any) -> Any:
        """Random changes to a training batch. It may give several copies of the batch in turn."""
        return encoded

    def head(self, encoded: Any) -> Tensor:
        """The trained layers, which give the outputs (row, n_classes)."""
        return self.network(encoded)

    def fit_to_data(self) -> None:
        """Set buffers or starting weights from `training_batches`, before the first epoch.

        It runs once in a model's life, without gradients. A second fit goes on from the first.
        """

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One value per row."""
        return self.objective.loss(logits, labels)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Or, for another target than classes, the values or the risks."""
        return self.objective.link(logits)

    def calls(self, logits: np.ndarray, classes: Sequence[str]) -> dict[str, list[str]]:
        """Further columns for predictions.csv."""
        return {}

    def embed(self, x: Tensor, **extras: Tensor) -> Tensor:
        """(row, k): by default, what the last linear layer takes, or the last with any weights."""
        layers = [each for each in self.modules() if list(each.parameters(recurse=False))]
        last = ([each for each in layers if isinstance(each, nn.Linear)] or layers)[-1]
        seen: list[Tensor] = []
        with last.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            outputs = self(x, **extras)
        return (seen[-1] if seen else outputs).flatten(1)

    def pixel_logits(self, x: Tensor, **extras: Tensor) -> Tensor | None:
        """(row, y, x, class), if the network classifies each place of an image."""
        return None

    def unfamiliar(self, x: Tensor, **extras: Tensor) -> Tensor:
        """(row,) the samples that the network can tell it was not made for. They get no call."""
        return torch.zeros(len(x), dtype=torch.bool, device=x.device)

    def held_out(self, batch: Batch) -> Tensor:
        """If it `holds_patients_out`: outputs from weights that never saw each row's patient."""
        raise NotImplementedError

    def before_pretraining(self) -> None:
        """Called on a new model that is to be trained without labels."""

    def adopt(self, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        """Pretrained weights, by name, as this model is to load them."""
        return pretrained

    def parameter_groups(self, parameters: list[nn.Parameter]) -> list[Any]:
        """What the optimiser is given: the parameters, or groups of them with their own rates."""
        return parameters

    def describe(self) -> str:
        """The network, as a phrase for the report's methods."""
        return f"a {type(self).__name__} network"

    # What subclasses use.

    def forward(self, x: Tensor, **extras: Tensor) -> Tensor:
        return self.head(self.encode(x, **extras))

    def inputs(self, batch: Batch) -> Batch:
        """The entries of a batch that `forward` takes, as its keywords."""
        return {key: batch[key] for key in ("x", *self.EXTRAS) if key in batch}

    @never_compiled
    def encoded(self, batch: Batch) -> Any:
        """`encode`, remembered during a fit for batches that say which `row` each sample is."""
        inputs = self.inputs(batch)
        if self._encoded is None or "row" not in batch:
            return self.encode(inputs.pop("x"), **inputs)
        keys = [(self.training, row) for row in batch["row"].tolist()]
        if new := [index for index, key in enumerate(keys) if key not in self._encoded]:
            with torch.no_grad():
                found = self.encode(inputs.pop("x")[new], **{k: v[new] for k, v in inputs.items()})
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

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        """The mean loss, which is also logged, and the logits."""
        encoded, labels = self.encoded(batch), batch["label"]
        logits = self.head(self.augment(encoded) if self.training else encoded).float()
        copies = len(logits) // len(labels)
        each = self.loss(logits, torch.cat([labels] * copies)).view(copies, -1)
        return self.logged_mean(each, batch, stage), logits

    def logged_mean(self, losses: Tensor, batch: Batch, stage: str) -> Tensor:
        """The mean of `losses` (..., row), weighted if the model is `balanced`."""
        loss = (losses * (batch.get("weight", 1) if self.balanced else 1)).mean()
        size = losses.shape[-1]
        self.log(
            f"{stage}_loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True
        )
        return loss

    def optimizer_for(self, parameters: list[nn.Parameter]) -> Any:
        """The optimiser and its scheduler. `hparams` are read only now, after any Tuner."""
        rates = {key: self.hparams[key] for key in ("lr", "weight_decay")}
        optimizer = self.optimizer(self.parameter_groups(parameters), **rates)
        for group in optimizer.param_groups:
            if "eps" in group and group["params"][0].dtype == torch.float16:
                group["eps"] = max(group["eps"], 1e-3)  # a smaller one rounds to zero
        if self.scheduler is None:
            return optimizer
        schedule = {"scheduler": self.scheduler(optimizer)}
        if isinstance(schedule["scheduler"], ReduceLROnPlateau):
            schedule["monitor"] = "train_loss"
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    # Lightning's hooks.

    @property
    def hparams_initial(self) -> Any:
        """What loggers are given: the rates that training uses, after any Tuner."""
        logged = super().hparams_initial
        logged.update({key: self.hparams[key] for key in ("lr", "weight_decay")})
        return logged

    def setup(self, stage: str) -> None:
        # A model that was given only a network learns its target from a DataModule of ours.
        data: Any = self.trainer.datamodule  # type: ignore[attr-defined]
        if not self.n_classes and (shapes := getattr(data, "shapes", None)):
            given = self.hparams | shapes
            self._set_objective(given["n_classes"], given["target"], given["units"])
        from torchmetrics import MetricCollection

        metrics: Any = self.objective.metrics()
        self.val_metrics = MetricCollection(metrics, prefix="val_")

    def configure_optimizers(self) -> Any:
        return self.optimizer_for([each for each in self.parameters() if each.requires_grad])

    def on_fit_start(self) -> None:
        self._encoded = {} if self.has_frozen_layers else None
        if self.global_rank:  # else every process would draw the same augmentations
            torch.manual_seed(torch.initial_seed() + self.global_rank)

    def on_train_start(self) -> None:
        if not self.is_fitted_to_data:
            with torch.no_grad():
                self.fit_to_data()
            self.is_fitted_to_data = True

    def on_fit_end(self) -> None:
        self._encoded = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[_FITTED] = self.is_fitted_to_data
        # Buffers that only training needs, which a saved model goes without.
        buffers = self.named_buffers()
        checkpoint["training_buffers"] = {
            name: each for name, each in buffers if name not in checkpoint["state_dict"]
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.is_fitted_to_data = checkpoint.get(_FITTED, True)
        for name, each in checkpoint.get("training_buffers", {}).items():
            module, _, attribute = name.rpartition(".")
            setattr(self.get_submodule(module), attribute, each.to(self.device))

    def training_step(self, batch: Any) -> Tensor:
        return self.step(as_batch(batch), "train")[0]

    def validation_step(self, batch: Any) -> None:
        batch = as_batch(batch)
        logits = self.step(batch, "val")[1]
        if len(self.val_metrics):
            self.objective.update(self.val_metrics, logits, batch["label"])
            self.log_dict(self.val_metrics, on_step=False, on_epoch=True)

    def test_step(self, batch: Any) -> None:
        self.step(as_batch(batch), "test")

    def predict_step(self, batch: Any) -> Tensor:
        """Probabilities (row, class), in float64 so that confident ones do not tie."""
        inputs = self.inputs(as_batch(batch))
        logits = self(inputs.pop("x"), **inputs).cpu().double().numpy()
        return torch.from_numpy(self.probabilities(logits))


def as_batch(batch: Any) -> Batch:
    if isinstance(batch, dict):
        return batch
    return dict(zip(("x", "label"), [batch] if isinstance(batch, Tensor) else batch, strict=False))
