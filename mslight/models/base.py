"""The one LightningModule that every method's network extends."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningModule
from scipy.special import log_softmax
from torch import Tensor
from torch.nn import functional
from torchmetrics.classification import MulticlassAUROC

from mslight.errors import InputError
from mslight.evaluate.calibrate import balanced_weights, by_unit
from mslight.models.direct import DirectPath

if TYPE_CHECKING:
    from mslight.datamodules.base import CohortDataModule

GATES = (0.0, 0.25, 0.5, 1.0)
GATE_MARGIN = 2.0  # standard errors; the same patients also chose the stopping epoch


class Classifier(LightningModule):
    """logits = direct path(values) + gate * branch(x). A subclass gives the branch.

    With `direct` ("linear" or "kernel"), the branch learns what the direct path leaves, and its
    gate opens only as far as validation patients show that it helps. Without, it stands alone.
    """

    # Arguments to replace when a saved model is rebuilt, so that nothing is fetched.
    OFFLINE: ClassVar[dict[str, Any]] = {}
    gate: Tensor

    def __init__(
        self,
        n_classes: int,
        input_shape: Sequence[int],
        n_values: int,
        direct: str | None = None,
        optimizer: str = "adam",
        lr: float = 1e-3,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__()
        if direct not in (None, "linear", "kernel") or optimizer not in ("adam", "sgd"):
            raise InputError("model.direct is kernel, linear or null; model.optimizer adam or sgd.")
        self.n_classes, self.input_shape = n_classes, tuple(input_shape)
        self.optimizer, self.lr, self.weight_decay = optimizer, lr, weight_decay
        self.direct = DirectPath(n_values, n_classes, direct == "kernel") if direct else None
        self.register_buffer("gate", torch.tensor(1.0))
        self.val_auc = MulticlassAUROC(n_classes, average="macro")
        self.has_frozen_layers = False  # if so, `encode` runs once per fold, not once per epoch
        self._encoded: Tensor | None = None

    # A network implements `head`, and may refine the others.

    def head(self, encoded: Tensor) -> Tensor:
        """The trained layers: (row, ...) to logits (row, class)."""
        raise NotImplementedError

    def encode(self, x: Tensor) -> Tensor:
        """Layers that are never trained."""
        return x

    def augment(self, x: Tensor) -> Tensor:
        """Random changes to a training batch, just before `head`."""
        return x

    def start(self, encoded: Tensor) -> None:
        """Sees the frozen layers' output for the training rows, before the first epoch."""

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """One value per row."""
        return functional.cross_entropy(logits, labels, reduction="none")

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(logits, axis=1))

    def calls(self, logits: np.ndarray, classes: Sequence[str]) -> dict[str, list[str]]:
        """Further columns for predictions.csv."""
        return {}

    def describe(self) -> str:
        """The branch, as a phrase for the report's methods."""
        return f"a {type(self).__name__} network"

    # Prediction.

    def branch(self, x: Tensor) -> Tensor:
        return self.head(self.encode(x))

    def forward(self, x: Tensor, values: Tensor | None = None) -> Tensor:
        if self.direct is None:
            return self.branch(x)
        return self.direct(values) + (self.gate * self.branch(x) if self.gate else 0)

    @torch.no_grad()
    def logits(self, data: "CohortDataModule", rows: np.ndarray, branch: bool = True) -> np.ndarray:
        """float64 (row, class), in which confident predictions do not tie."""
        self.eval()
        found = []
        for part in batches(rows, data.batch_size):
            batch = {name: value.to(self.device) for name, value in data.batch(part).items()}
            alone = self.direct if not branch else None
            found.append(alone(batch["values"]) if alone else self(batch["x"], batch["values"]))
        return torch.cat(found).cpu().double().numpy()

    def predict_step(self, batch: dict[str, Tensor]) -> Tensor:
        logits = self(batch["x"], batch["values"]).cpu().double().numpy()
        return torch.from_numpy(self.probabilities(logits))

    def test_step(self, batch: dict[str, Tensor]) -> None:
        loss = self.loss(self(batch["x"], batch["values"]), batch["label"]).mean()
        self.log("test_loss", loss, batch_size=len(batch["label"]))

    # Training.

    @property
    def _data(self) -> Any:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        if stage != "fit":
            return
        data, fold = self._data, self._data.fold
        self._offsets = torch.zeros(len(data.labels), self.n_classes)
        self._weights = torch.zeros(len(data.labels))
        for part in (fold.train, fold.val):
            self._weights[part] = torch.tensor(balanced_weights(data.labels[part])).float()
        if self.direct is not None:
            # Held-out logits: on its own training rows the path would leave nothing to learn.
            rows, seed = fold.known, torch.initial_seed() % 2**31
            held_out = self.direct.fit(
                data.values(rows), data.labels[rows], data.groups[rows], data.views(), seed
            )
            self._offsets[rows] = torch.tensor(held_out).float()
        self.train()

    @torch.no_grad()
    def on_fit_start(self) -> None:
        self._offsets, self._weights = self._offsets.to(self.device), self._weights.to(self.device)
        if self.trainer.global_rank:  # else every process would draw the same augmentations
            torch.manual_seed(torch.initial_seed() + 2**31 * self.trainer.global_rank)
        if self.has_frozen_layers:
            data, rows = self._data, self._data.fold.known
            inputs = (torch.as_tensor(data.inputs(part)) for part in batches(rows, 16))
            encoded = torch.cat([self.encode(x.to(self.device)) for x in inputs])
            self._encoded = encoded.new_zeros(len(data.labels), *encoded.shape[1:])
            self._encoded[rows] = encoded
            self.start(self._encoded[data.fold.train])

    def _branch_logits(self, batch: dict[str, Tensor]) -> Tensor:
        x = self.encode(batch["x"]) if self._encoded is None else self._encoded[batch["row"]]
        return self.head(self.augment(x) if self.training else x).float()

    def _step(self, batch: dict[str, Tensor], stage: str) -> tuple[Tensor, Tensor]:
        logits = self._offsets[batch["row"]] + self._branch_logits(batch)
        loss = (self._weights[batch["row"]] * self.loss(logits, batch["label"])).mean()
        self.log(f"{stage}_loss", loss, on_step=False, on_epoch=True, batch_size=len(logits))
        return loss, logits

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        return self._step(batch, "train")[0]

    def validation_step(self, batch: dict[str, Tensor]) -> None:
        self.val_auc.update(self._step(batch, "val")[1].softmax(dim=1), batch["label"])
        self.log("val_auc", self.val_auc, on_step=False, on_epoch=True)

    @torch.no_grad()
    def on_fit_end(self) -> None:
        """Set the gate, and keep the validation rows' logits."""
        data, rows = self._data, self._data.fold.val
        self.eval()
        self.val_logits = self._offsets[rows].cpu().double().numpy()
        if self._encoded is not None:  # Lightning has moved the model back to the CPU
            self._encoded = self._encoded.to(self.device)
        if len(rows):
            parts = [data.batch(part, values=False) for part in batches(rows, data.batch_size)]
            branch = torch.cat([self._branch_logits(part) for part in parts]).numpy()
            if self.direct is not None:
                gate = _best_gate(self.val_logits, branch, data.labels[rows], data.groups[rows])
                self.gate.fill_(gate)
            self.val_logits += float(self.gate) * branch
        self._encoded = None

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if self.optimizer == "sgd":
            return torch.optim.SGD(trained, self.lr, momentum=0.9, weight_decay=self.weight_decay)
        return torch.optim.AdamW(trained, self.lr, weight_decay=self.weight_decay)


def batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _best_gate(
    direct: np.ndarray, branch: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> float:
    """The gate whose gain in log loss over a shut one is largest after the margin."""
    picked = np.arange(len(labels)), labels
    fit = np.array([log_softmax(direct + gate * branch, axis=1)[picked] for gate in GATES]).T
    gains, unit_labels = by_unit(fit - fit[:, :1], labels, groups)
    gains = gains * balanced_weights(unit_labels)[:, None]
    if len(gains) < 4:
        return 0.0
    sure = gains.mean(axis=0) - GATE_MARGIN * gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
    return GATES[int(np.nan_to_num(sure, nan=-np.inf).argmax())]
