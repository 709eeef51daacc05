"""All that one training run is asked to do, as typed values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Attribution, Estimator, Logged
from mslight.estimators.calibrated import Calibrated
from mslight.estimators.classical import Tuned
from mslight.estimators.network import Network
from mslight.estimators.stack import Stack
from mslight.estimators.training import Training
from mslight.evaluate.splits import Fold, Scheme
from mslight.models.base import Classifier
from mslight.study import processes
from mslight.study.pretrained import Pretrained

NETWORK, PANEL = "network", "panel"  # the names that `save` knows them by


@dataclass(frozen=True)
class Placement:
    """Where one fit of the network runs, and what is kept of it.

    Args:
        worker: Its number among those that run folds side by side; None in the job's own process.
        checkpoints: The folder for its checkpoints; None throws them away.
        report: Is told of each epoch.
    """

    worker: int | None = None
    checkpoints: Path | None = None
    report: Callable[[Logged], None] | None = None

    def unrecorded(self) -> "Placement":
        return Placement(self.worker)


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
        panel: `panel.size`.
        pretrained: What the network starts from.
        config: Resolved, for the record.
        further_features: How many the cohort has after those of `pretrained`.
    """

    data: CohortDataModule
    model: partial[Classifier]
    stacked: dict[str, Estimator]
    training: Training
    cv: Scheme
    val_size: float
    estimators: dict[str, Any]
    baselines: list[str] | None
    panel: int | Literal["auto"] | None
    pretrained: Pretrained | None
    save: str
    calibrate: bool
    confidence: float
    importance: Importance
    permutation: Permutation
    seed: int
    output: Path
    resume: bool
    report: bool
    learning_curve: bool
    demo: bool
    config: dict[str, Any]
    further_features: int = 0

    def fold_seed(self, fold: Fold, extra: int = 0) -> int:
        """The same whichever folds ran before."""
        entropy = [self.seed, fold.repeat, fold.number, extra]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0] % 2**30)

    def serve(self, cohort: Cohort, fold: Fold, worker: int | None = None) -> CohortDataModule:
        return self.data.for_fold(cohort, fold).replace(
            device=processes.device(self.training.trainer, worker)
        )

    def network(self, placement: Placement) -> Estimator:
        """The recipe's own model, unfitted."""
        training = replace(
            self.training,
            trainer=processes.placed(self.training.trainer, placement.worker),
            checkpoints=placement.checkpoints,
            report=placement.report,
        )
        network = Network(self.model, training)
        if self.pretrained:
            network = replace(network, start=self.pretrained.state(), further=self.further_features)
        return (
            Stack({NETWORK: network, **self.stacked}) if self.stacked else self.calibrated(network)
        )

    def calibrated(self, estimator: Estimator) -> Estimator:
        """Calibrated, unless the recipe says not to."""
        needed = self.calibrate and not estimator.calibrates_itself
        return Calibrated(estimator) if needed else estimator

    def linear(self, data: CohortDataModule, view: str = "values") -> Tuned:
        """The target's linear baseline."""
        return replace(self.estimators[data.cohort.target.linear_baseline], view=view)
