"""One call of `Trainer.fit`, with a fresh Trainer, fresh callbacks and a folder of its own."""

import copy
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import SIGTERMException

from mslight.errors import TERMINATED, InputError
from mslight.estimators.base import Logged
from mslight.io.files import PARTIAL


class Curves(Logger):
    """Keeps what a fit logs, and passes it to `report`, so that one dashboard serves all folds."""

    name, version = "curves", 0

    def __init__(self, report: Callable[[Logged], None] | None) -> None:
        self.report, self.logged, self.epoch = report, list[Logged](), 0

    def log_hyperparams(self, *_: Any, **__: Any) -> None: ...

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        if not math.isfinite(metrics.get("train_loss", 0)):
            raise InputError("Training diverged: the loss is not finite. Lower model.lr.")
        # What comes without an epoch, such as a learning rate, is logged as the next one starts.
        self.logged.append({"epoch": self.epoch, **metrics})
        self.epoch += "train_loss" in metrics
        if self.report:
            self.report(self.logged[-1])


@dataclass(frozen=True)
class Training:
    """How networks are trained.

    Args:
        trainer: Arguments of Lightning's `Trainer`.
        callbacks: Copied for each fit. Those that watch validation patients need some.
        compile: Train through `torch.compile`.
        output: The run's folder, which all its processes can reach.
        checkpoints: Where this fit keeps its checkpoints; None throws them away.
        report: Is told of each epoch.
    """

    trainer: dict[str, Any] = field(default_factory=dict)
    callbacks: list[Callback] = field(default_factory=list)
    compile: bool = False
    output: Path | None = None
    checkpoints: Path | None = None
    report: Callable[[Logged], None] | None = None

    def stops_early(self) -> bool:
        return any(isinstance(each, EarlyStopping) and each.patience for each in self.callbacks)

    def fit(
        self, model: LightningModule, data: LightningDataModule, validates: bool
    ) -> list[Logged]:
        """Leave `model` with the weights of its best checkpoint, or else its last ones."""
        curves = Curves(self.report)
        # Under SLURM, Lightning starts from any hpc_ckpt in its root, which may be another fold's.
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=self.output) as root:
            trainer = self._trainer(Path(root), curves, validates)
            with suppress(SIGTERMException):  # its exit status is 0
                trainer.fit(torch.compile(model) if self.compile else model, datamodule=data)  # type: ignore[arg-type]
            if trainer.received_sigterm:
                raise SystemExit(TERMINATED)
            kept: Any = trainer.checkpoint_callback
            if kept and kept.best_model_path:
                state = torch.load(kept.best_model_path, "cpu", weights_only=True)["state_dict"]
                model.load_state_dict(state)
            elif self.checkpoints and any(isinstance(c, ModelCheckpoint) for c in self.callbacks):
                trainer.save_checkpoint(self.checkpoints / "last.ckpt", weights_only=True)
            trainer.strategy.barrier()
        model.trainer = data.trainer = None  # frees the optimiser's state
        return curves.logged

    def _trainer(self, root: Path, curves: Curves, validates: bool) -> Trainer:
        callbacks = [c for c in copy.deepcopy(self.callbacks) if _is_wanted(c, validates)]
        keepers = [callback for callback in callbacks if isinstance(callback, ModelCheckpoint)]
        for keeper in keepers:
            own = (
                self.checkpoints and keeper.dirpath and Path(keeper.dirpath, self.checkpoints.name)
            )
            keeper.dirpath = str(own or self.checkpoints or root)
        options: dict[str, Any] = {
            "enable_checkpointing": bool(keepers),
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "limit_val_batches": None if validates else 0,
            **copy.deepcopy(self.trainer),
            "callbacks": callbacks,
            "logger": curves,
            "default_root_dir": root,
        }
        try:
            return Trainer(**options)
        except (TypeError, ValueError) as error:
            raise InputError(f"The trainer's settings are not valid: {error}") from None


def _is_wanted(callback: Callback, validates: bool) -> bool:
    if isinstance(callback, EarlyStopping) and callback.patience is None:
        return False
    return validates or not str(getattr(callback, "monitor", "")).startswith("val_")
