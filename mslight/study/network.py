"""Training one network on one fold, with a fresh model, Trainer and callbacks."""

import copy
import math
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.utilities.exceptions import SIGTERMException

from mslight.datamodules.base import CohortDataModule
from mslight.errors import TERMINATED, InputError
from mslight.models.base import Classifier
from mslight.study.recipe import Recipe

Epoch = dict[str, float]


class History(Callback):
    """Keeps each epoch's metrics, and ends with the trained weights of the best one."""

    def __init__(self, report: Callable[[Epoch], None], keep_best: bool) -> None:
        self.report, self.keep_best = report, keep_best
        self.epochs: list[Epoch] = []
        self.lowest, self.best = math.inf, dict[str, torch.Tensor]()

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        epoch = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if not math.isfinite(epoch["train_loss"]):
            raise InputError("Training diverged: the loss is not finite. Lower model.lr.")
        self.epochs.append({"epoch": trainer.current_epoch, **epoch})
        self.report(self.epochs[-1])
        if self.keep_best and epoch["val_loss"] < self.lowest:
            self.lowest = epoch["val_loss"]
            frozen = {name for name, p in model.named_parameters() if not p.requires_grad}
            self.best = {k: v.clone() for k, v in model.state_dict().items() if k not in frozen}

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        if self.best:
            model.load_state_dict(self.best, strict=False)


def fit_network(
    recipe: Recipe,
    data: CohortDataModule,
    seed: int,
    report: Callable[[Epoch], None] = lambda epoch: None,
) -> tuple[Classifier, list[Epoch]]:
    """Train on the fold that `data` is serving."""
    assert data.fold is not None
    torch.manual_seed(seed)
    model = recipe.model(**data.shapes)
    validates = len(data.fold.val) > 0
    patience = recipe.patience if validates else None
    history = History(report, keep_best=patience is not None)
    options: dict[str, Any] = {
        "logger": False,  # one dashboard serves all folds, through `report`
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "limit_val_batches": None if validates else 0,
        "use_distributed_sampler": False,  # it pads validation; each process validates on all
        **copy.deepcopy(recipe.trainer),
    }
    if options.get("accelerator") == "auto":  # Lightning would also take Apple's GPU, untested here
        options["accelerator"] = data.device.type
    stopping = [] if patience is None else [EarlyStopping("val_loss", 1e-3, patience)]
    options["callbacks"] = [history, *stopping, *options.get("callbacks", ())]
    # Under SLURM, Lightning starts from any hpc_ckpt in its root, which may be another fold's.
    with tempfile.TemporaryDirectory() as root:
        try:
            trainer = Trainer(**options | {"default_root_dir": root})
        except (TypeError, ValueError) as error:
            raise InputError(f"The trainer's settings are not valid: {error}") from None
        with suppress(SIGTERMException):  # its exit status is 0
            trainer.fit(model, datamodule=data)
    if trainer.received_sigterm:
        raise SystemExit(TERMINATED)
    model.trainer = data.trainer = None  # frees the optimiser's state
    return model.to(data.device).eval(), history.epochs
