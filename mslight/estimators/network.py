"""A Lightning model as an estimator."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import safetensors.torch
import torch

from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    Logged,
    against_the_rest,
    new_file,
    stable_name,
)
from mslight.estimators.gradients import gradients, integrated_gradients
from mslight.models.base import Batch, Classifier
from mslight.transforms.scaling import chunks

if TYPE_CHECKING:  # it imports Lightning
    from mslight.estimators.training import Training

MOST_FOR_ORIGIN = 256  # training samples whose mean input attributions start from


@dataclass(frozen=True)
class Network(Estimator):
    """Trains a fresh model for each fit.

    Args:
        make: Builds the model from the data's shapes.
        training: How it is trained; None once it is loaded.
        model: The trained model.
        curves: What its training logged.
        origin: The mean training input, which attributions start from; zero if not known.
        start: Pretrained weights, by name.
        further: How many features the cohort has after those that the weights had.
    """

    make: partial[Classifier]
    training: "Training | Any" = None
    model: Classifier | Any = None
    curves: list[Logged] = field(default_factory=list)
    origin: np.ndarray | None = None
    start: dict[str, torch.Tensor] = field(default_factory=dict)
    further: int = 0

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        torch.manual_seed(seed)
        model = self.make(**data.shapes)
        start_from(model, self.start, self.further)
        curves = self.training.fit(model, data.replace(), validates=len(data.fold.val) > 0)
        some = data.fold.training[:: 1 + len(data.fold.training) // MOST_FOR_ORIGIN]
        origin = data.prepared.origin(some)
        return replace(self, model=model.float().eval(), curves=curves, origin=origin)

    def assumes_equal_classes(self) -> bool:
        return self.model.balanced

    def is_distributed(self) -> bool:
        return True

    def _on_device(self, data: CohortDataModule, inputs: dict[str, np.ndarray]) -> Batch:
        """Those that the model takes, as its keywords."""
        tensors = {k: torch.tensor(v, device=data.device) for k, v in inputs.items()}
        return self.model.to(data.device).inputs(tensors)

    @torch.no_grad()
    def _apply(
        self, method: Callable[..., torch.Tensor], data: CohortDataModule, rows: np.ndarray
    ) -> np.ndarray:
        """One of the model's methods on the rows' inputs, a batch at a time."""
        batches = (self._on_device(data, data.inputs(c)) for c in chunks(rows, data.batch_size))
        return torch.cat([method(each.pop("x"), **each).cpu() for each in batches]).numpy()

    def _logits(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        """float64, in which confident predictions do not tie."""
        return self._apply(self.model, data, rows).astype(np.float64)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self.model.probabilities(self._logits(data, rows))

    @torch.no_grad()
    def predict_pixels(
        self, data: CohortDataModule, inputs: dict[str, np.ndarray]
    ) -> np.ndarray | None:
        logits = self.model.pixel_logits(**self._on_device(data, inputs))
        return None if logits is None else logits.softmax(-1).cpu().numpy()

    def unfamiliar(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        if type(self.model).unfamiliar is Classifier.unfamiliar:  # spares reading the inputs again
            return super().unfamiliar(data, rows)
        return self._apply(self.model.unfamiliar, data, rows)

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self._apply(self.model.embed, data, rows)

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        if self.model.holds_patients_out:
            return self._from_other_members(data)
        # These fits are only steps on the way, and leave no curves or checkpoints.
        unrecorded = replace(self.training, checkpoints=None, report=None)
        return Estimator.held_out(replace(self, training=unrecorded), data, seed)

    def validation(self, data: CohortDataModule) -> tuple[np.ndarray, np.ndarray] | None:
        if self.model.holds_patients_out:
            return super().validation(data)
        rows = data.fold.val
        return (rows, self.predict(data, rows)) if len(rows) else None

    @torch.no_grad()
    def _from_other_members(self, data: CohortDataModule) -> np.ndarray:
        """Held-out predictions, from the members of the model that did not train on the row."""
        fold, model = data.fold, self.model.to(data.device)
        logits = [
            model.held_out({key: each.to(data.device) for key, each in batch.items()}).cpu()
            for batch in data.loader(fold.train)
        ]
        found = [model.probabilities(torch.cat(logits).double().numpy())]
        found += [self.predict(data, fold.val)] if len(fold.val) else []
        return np.vstack(found)[np.argsort(np.r_[fold.train, fold.val])]

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        found = [
            self._attribute(self._on_device(data, data.inputs(rows[c])), outputs[c], method)
            for c in chunks(np.arange(len(rows)), 8)
        ]
        return np.vstack([data.prepared.to_features(**each) for each in found])

    def _attribute(
        self, inputs: Batch, outputs: np.ndarray, method: Attribution
    ) -> dict[str, np.ndarray]:
        """Shaped and named like the inputs."""

        def log_odds(x: torch.Tensor, *extras: torch.Tensor) -> torch.Tensor:
            logits = self.model(x, **dict(zip(list(inputs)[1:], extras, strict=True)))
            return against_the_rest(logits) * self.model.objective.scale

        given, own = (
            list(inputs.values()),
            torch.as_tensor(outputs, device=inputs["x"].device).long(),
        )
        if method == "sensitivity":
            found = gradients(log_odds, given, own)
        else:
            origin = 0 if self.origin is None else given[0].new_tensor(self.origin)[None]
            origins = (origin, *[0] * len(given[1:]))  # the extras are standardised
            found = integrated_gradients(log_odds, given, origins, own)
        return {key: each.detach().cpu().numpy() for key, each in zip(inputs, found, strict=True)}

    def extra_columns(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        if type(self.model).calls is Classifier.calls:  # spares a pass through the network
            return {}
        return self.model.calls(self._logits(data, rows), data.cohort.target.names)

    def summary(self) -> FitSummary:
        return FitSummary(self._description(), self.curves)

    def _description(self) -> str:
        model, rate = self.model, self.model.hparams["lr"]
        optimizer = type(model.optimizer(model.parameters(), lr=rate, weight_decay=0)).__name__
        stops = self.training.stops_early()
        validated = any("val_loss" in logged for logged in self.curves)
        weighted = ", the classes counting equally," * (
            model.balanced and model.objective.target.has_classes
        )
        return (
            f"{model.describe()}, trained with {model.objective.loss_name} loss{weighted} and "
            f"{optimizer} at a learning rate of {rate:g}, for up to "
            f"{self.training.trainer.get('max_epochs')} epochs"
            + (", stopping early on validation patients" if stops and validated else "")
        )

    def save(self, folder: Path) -> dict[str, Any]:
        weights = {
            k: v.detach().cpu().contiguous().clone() for k, v in self.model.state_dict().items()
        }
        # The library's own `save_file` would make a file that only its owner can read.
        file = new_file(folder, "network.safetensors")
        file.write_bytes(safetensors.torch.save(weights))
        kind, arguments = stable_name(type(self.model)), dict(self.model.hparams)
        return {"model": kind, "arguments": arguments, "origin": self.origin, "file": file.name}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        kind = classes.find(saved["model"])
        model = kind(**saved["arguments"] | kind.OFFLINE)
        model.load_state_dict(
            saved.get("state") or safetensors.torch.load_file(folder / Path(saved["file"]).name)
        )
        model.is_fitted_to_data = True
        model.hparams.update(saved["arguments"])
        return cls(partial(kind), model=model.eval(), origin=saved.get("origin"))


def start_from(model: Classifier, pretrained: dict[str, torch.Tensor], further: int = 0) -> None:
    """The model may have `further` features than the weights had, which come after those."""
    own, pretrained = model.state_dict(), model.adopt(pretrained)

    def fits(name: str) -> bool:
        old, new = pretrained[name].shape, own[name].shape if name in own else ()
        return len(old) == len(new) and set(np.subtract(new, old)) <= {0, further}

    if unfit := [name for name in pretrained if not fits(name)]:
        raise InputError(
            f"model.weights was pretrained for another network: {listing(unfit, 3)} do not fit. "
            "Give the experiment and the model's keys that mslight-pretrain had."
        )
    for name, weights in pretrained.items():
        own[name][tuple(map(slice, weights.shape))] = weights
