"""The DataModule that every method extends. docs/extending.md walks through it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from mslight.arguments import checked_arguments
from mslight.cohort import Cohort, Measurements, choose_target, flow, is_study, patient_groups
from mslight.evaluate.screening import screen
from mslight.evaluate.splits import PARTS, Fold, Holdout, fold_numbers, with_validation
from mslight.io.library import read_library
from mslight.io.sheet import Sheet, read_sheet
from mslight.methods import base
from mslight.methods.base import Context, Prepared, View
from mslight.methods.library import annotate
from mslight.transforms.columns import sheet_values

COVARIATES = "covariates"  # the name of their view


@dataclass(frozen=True)
class Samples(Dataset):
    """Some rows of a cohort. An item is made, or read from the cache, when it is asked for.

    An item has the input `x`, its outcome as `label`, a `weight` that balances the classes, its
    `row` and `batch`, and its `part` of the patients, for a model that holds parts out.
    """

    prepared: Prepared
    rows: np.ndarray
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        return [
            {"x": x, "row": self.rows[i]} | {key: each[i] for key, each in self.columns.items()}
            for i, x in zip(indices, self.prepared.inputs(self.rows[indices]), strict=True)
        ]


class CohortDataModule(LightningDataModule):
    """Serves one fold of a cohort. A method gives `measure`, and may name its own parts.

    Args:
        samples: The sample sheet.
        settings: The other `data` keys, which the class's `Settings` explains.
    """

    Settings: ClassVar[Any] = base.Settings
    Axes: ClassVar[Any] = None  # the type of `Measurements.axes`
    Preprocessing: ClassVar[Any] = base.Preprocessing
    Presentation: ClassVar[Any] = base.Presentation

    # Set once, by `setup` or in the copy that `on` makes.
    cohort: Cohort
    fold: Fold
    preprocessing: base.Preprocessing
    prepared: Prepared
    as_new: Prepared  # the same, with the training rows too treated as new samples are
    device = "cpu"  # where networks predict outside a Trainer

    def __init__(self, samples: str | Path, **settings: Any) -> None:
        super().__init__()
        given = checked_arguments(self.Settings, {"samples": samples, **settings}, "data")
        self.settings = self.Settings(**given)

    def list_samples(self, sheet: Sheet, context: Context) -> Sheet:
        """A row per sample, where a row of the user's stands for several with their own labels."""
        return sheet

    def measure(self, sheet: Sheet, context: Context) -> Measurements:
        """Read the sheet's files, through the cache if that is slow. Labels play no part."""
        raise NotImplementedError

    def masses(self, measured: Any) -> pd.DataFrame:
        """The ions that `data.library` is matched with, as `annotate` takes them."""
        return measured.features

    def read(self, context: Context | None = None) -> Cohort:
        """The cohort. Only training needs labels and patients."""
        settings, context, notes = self.settings, context or Context(), []
        sheet = self.list_samples(read_sheet(settings.samples, settings.columns), context)
        if context.purpose == "train":
            target = choose_target(sheet, settings.target, settings.classes, settings.positive)
            context = replace(context, target=target)
            for header in [*settings.markers, *settings.covariates]:
                sheet.find(header)
            notes = target.left_out(sheet.where(is_study(sheet)))
        library = read_library(settings.library) if settings.library else None
        measured = self.measure(sheet, context)
        if library:
            measured = annotate(measured, self.masses(measured), library, settings.library_ppm)
        measured.sheet.require("sample")
        labels = context.target.labels(measured.sheet, any_case=context.purpose == "predict")
        measured = replace(measured, notes=[*notes, *measured.notes])
        groups = patient_groups(measured.sheet)
        return Cohort(measured, context.target, labels, groups, flow(sheet, context.target))

    def on(self, cohort: Cohort, fold: Fold, preprocessing: Any = None) -> Self:
        """A copy that serves `fold`, with preprocessing fitted to its training part or given."""
        fitted = preprocessing or self.Preprocessing.fit(cohort, fold.training, self.settings)
        as_new = fitted(cohort.measured)
        prepared = as_new if preprocessing else fitted.for_training(as_new, cohort, fold.training)
        return self.but(
            cohort=cohort, fold=fold, preprocessing=fitted, prepared=prepared, as_new=as_new
        )

    def for_inner_fold(self, training: np.ndarray, test: np.ndarray, seed: int) -> Self:
        """A copy that serves a split of the training part, with as large a share to validate."""
        share = len(self.fold.val) / len(self.fold.training)
        train, val = with_validation(self.cohort.frame.loc[training], share, seed)
        return self.but(fold=Fold(train, val, test))

    def for_formula(self, features: Sequence[str]) -> Self:
        """A copy that needs no more of a new sample than these features, where a method can."""
        return self

    def axes_after(self, pretrained: Any) -> Any:
        """The axes to measure this cohort on, when the network starts from `pretrained` ones."""
        return pretrained

    def but(self, **changes: Any) -> Self:
        """A copy with some attributes replaced."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def prepare_data(self) -> None:
        """Fill the cache."""
        if not hasattr(self, "fold"):
            self.read()

    def setup(self, stage: str | None = None) -> None:
        """For a plain Trainer: hold out a fifth of the patients to test, and again to validate."""
        if not hasattr(self, "fold"):
            cohort = self.read()
            cohort, _ = screen(cohort, self.on(cohort, Fold.of(cohort.labelled)).as_new)
            fold = Holdout(seed=0, test_size=0.2).split(cohort.frame, 0.2).folds[0]
            vars(self).update(vars(self.on(cohort, fold)))

    @property
    def shapes(self) -> dict[str, Any]:
        """The arguments that size a model."""
        shape = list(self.prepared.inputs(self.cohort.study[:1]).shape[1:])
        target, outcomes = self.cohort.target, self.cohort.outcomes[self.fold.training]
        sizes = {"n_classes": len(target.predicted), "input_shape": shape}
        return sizes | target.model_arguments(outcomes)

    @property
    def views(self) -> dict[str, View]:
        """What classical estimators may see: the method's views, markers and covariates."""
        columns = partial(sheet_values, self.cohort.sheet, self.fold.training)
        views = {view: partial(columns, [m], True) for m, view in self.marker_views.items()}
        if self.settings.covariates:
            views[COVARIATES] = partial(columns, self.settings.covariates, False)
        return self.prepared.views() | views

    @property
    def marker_views(self) -> dict[str, str]:
        """The name of each marker's view, by the marker's header."""
        return {marker: f"marker_{marker}" for marker in self.settings.markers}

    @property
    def presentation(self) -> base.Presentation:
        measured, names = self.cohort.measured, np.array(self.cohort.target.names, object)
        if "label" not in self.cohort.target.columns:  # pictures then colour by stratum
            frame = measured.sheet.frame.assign(label=np.r_[names, [""]][self.cohort.labels])
            measured = replace(measured, sheet=replace(measured.sheet, frame=frame))
        return self.Presentation(self.settings, measured, self.preprocessing, self.as_new)

    def dataset(self, rows: np.ndarray) -> Samples:
        cohort, outcomes = self.cohort, self.cohort.outcomes[rows]
        columns = {
            "label": outcomes,
            "weight": cohort.target.weights(outcomes).astype("f4"),
            "part": fold_numbers(cohort.labels[rows], cohort.groups[rows], PARTS, 0),
            "batch": np.unique(cohort.sheet.text("batch")[rows], return_inverse=True)[1],
        }
        return Samples(self.prepared, np.array(rows), columns)

    def loader(self, rows: np.ndarray, shuffle: bool = False) -> DataLoader:
        workers = self.settings.num_workers
        return DataLoader(
            self.dataset(rows),
            batch_size=self.settings.batch_size,
            shuffle=shuffle,
            num_workers=workers,
        )

    def train_dataloader(self) -> DataLoader:
        return self.loader(self.fold.train, shuffle=True)

    def val_dataloader(self) -> DataLoader:
        return self.loader(self.fold.val)

    def test_dataloader(self) -> DataLoader:
        return self.loader(self.fold.test)

    def predict_dataloader(self) -> DataLoader:
        return self.loader(self.fold.test)
