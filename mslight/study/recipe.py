"""All that one training run is asked to do, as typed values."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Attribution, Estimator
from mslight.estimators.classical import Tuned
from mslight.estimators.network import Network
from mslight.estimators.stack import Stack
from mslight.estimators.training import Training
from mslight.evaluate.results import NETWORK
from mslight.evaluate.splits import Fold, Scheme
from mslight.models.base import Classifier
from mslight.study import processes


@dataclass(frozen=True)
class Importance:
    """How features are ranked. conf/train.yaml explains each field."""

    method: Attribution
    held_out: bool
    seeds: PositiveInt
    top_ten: bool


@dataclass(frozen=True)
class Permutation:
    """`count` validations of `model` with labels shuffled between patients."""

    count: NonNegativeInt
    model: str


@dataclass(frozen=True)
class Recipe:
    """conf/train.yaml explains the fields that it names.

    Args:
        stacked: The estimators that the network is stacked with.
        estimators: The baselines on offer.
        config: Resolved, for the record.
    """

    data: CohortDataModule
    model: partial[Classifier]
    stacked: dict[str, Estimator]
    training: Training
    cv: Scheme
    val_size: float
    estimators: dict[str, Any]
    baselines: list[str] | None
    save: str
    importance: Importance
    permutation: Permutation
    seed: int
    output: Path
    resume: bool
    demo: bool
    config: dict[str, Any]

    def fold_seed(self, fold: Fold, extra: int = 0) -> int:
        """The same whichever folds ran before."""
        entropy = [self.seed, fold.repeat, fold.number, extra]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] % 2**30)

    def serve(self, cohort: Cohort, fold: Fold, worker: int | None = None) -> CohortDataModule:
        return self.data.on(cohort, fold).but(
            device=processes.device(self.training.trainer, worker)
        )

    def network(self, worker: int | None = None, **recording: Any) -> Estimator:
        """The recipe's own model, unfitted. `recording` is `checkpoints` and `report`."""
        trainer = self.training.trainer
        training = replace(self.training, trainer=processes.placed(trainer, worker), **recording)
        network = Network(self.model, training)
        return Stack({NETWORK: network, **self.stacked}) if self.stacked else network

    def choose_baselines(self, data: CohortDataModule) -> dict[str, Estimator]:
        """Those asked for, and always those on columns and tables that the user named."""
        views = data.views
        offered = {name: each for name, each in self.estimators.items() if each.view in views}
        if unknown := [name for name in self.baselines or () if name not in offered]:
            raise InputError(
                f"There is no baseline {listing(unknown)}. Use {listing(offered, 30)}."
            )
        names = list(offered if self.baselines is None else self.baselines)
        names += [name for name, each in offered.items() if each.view == "table"]
        columns = [view for view in views if view == "covariates" or view.startswith("marker_")]
        alone = {view: replace(self.estimators["logistic"], view=view) for view in columns}
        return {name: offered[name] for name in names} | alone

    def savable(self, data: CohortDataModule) -> list[str]:
        """The models that need nothing but a new sample's own measurements."""
        own = data.prepared.views().keys() - {"table"}
        baselines = self.choose_baselines(data).items()
        return [
            NETWORK,
            *(n for n, each in baselines if isinstance(each, Tuned) and each.view in own),
        ]
