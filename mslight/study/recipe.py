"""All that one training run is asked to do, as typed values."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Attribution, Estimator
from mslight.estimators.classical import Tuned
from mslight.estimators.network import Network
from mslight.estimators.panel import Panel
from mslight.estimators.stack import Stack
from mslight.estimators.training import Training
from mslight.evaluate.results import COVARIATES, NETWORK, PANEL
from mslight.evaluate.splits import Fold, Scheme
from mslight.models.base import Classifier
from mslight.study import processes
from mslight.study.pretrained import Pretrained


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
        network = Network(
            self.model, training, start=self.pretrained.state() if self.pretrained else {}
        )
        return Stack({NETWORK: network, **self.stacked}) if self.stacked else network

    def linear(self, data: CohortDataModule, view: str = "values") -> Tuned:
        """The target's linear baseline."""
        return replace(self.estimators[data.cohort.target.linear_baseline], view=view)

    def choose_baselines(self, data: CohortDataModule) -> dict[str, Estimator]:
        """Those asked for; and always a panel, and those on columns and tables that were named."""
        views, kind = data.views, data.cohort.target.kind
        known = {name: each for name, each in self.estimators.items() if each.view in views}
        offered = {name: each for name, each in known.items() if each.target == kind}
        if unknown := [name for name in self.baselines or () if name not in known]:
            raise InputError(
                f"There is no baseline {listing(unknown)}. Use {listing(offered, 30)}."
            )
        names = [name for name in self.baselines or () if name in offered]
        if not names and self.baselines != []:  # an experiment may list another target's
            names = list(offered)
        names += [name for name, each in offered.items() if each.view == "table"]
        columns = [view for view in views if view == COVARIATES or view.startswith("marker_")]
        found = {name: offered[name] for name in names} | {v: self.linear(data, v) for v in columns}
        return found | (
            {PANEL: Panel(self.panel, self.linear(data).estimator)} if self.panel else {}
        )

    def savable(self, data: CohortDataModule) -> list[str]:
        """The models that need nothing but a new sample's own measurements."""
        own, baselines = data.prepared.views().keys() - {"table"}, self.choose_baselines(data)
        tuned = [n for n, each in baselines.items() if isinstance(each, Tuned) and each.view in own]
        return [NETWORK, *tuned, *([PANEL] if self.panel else [])]
