"""The DataModule that every method extends. docs/extending.md walks through it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, cast

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader, Dataset

from mslight.arguments import checked_arguments
from mslight.cohort import Cohort, Measurements, choose_target, flow, is_study, patient_groups
from mslight.evaluate.screening import screen
from mslight.evaluate.splits import INNER_FOLDS, Fold, Holdout, fold_numbers, with_validation
from mslight.io.library import read_library
from mslight.io.memory import as_sheet, as_table
from mslight.io.sheet import Sheet, read_sheet
from mslight.lightning import LightningDataModule
from mslight.methods import base
from mslight.methods.base import Context, M, Prepared, S, View
from mslight.methods.library import annotate
from mslight.transforms.columns import sheet_values

COVARIATES = "covariates"  # the name of their view


@dataclass(frozen=True)
class Samples(Dataset):
    """Some rows of a cohort. An item is made, or read from the cache, when it is asked for.

    An item has the input `x` and any of the method's extras; its outcome as `label`; a `weight`
    that balances the classes; its `row` and `batch` in the sheet; and its patient's `inner_fold`.
    """

    prepared: Prepared
    rows: np.ndarray
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        rows = self.rows[indices]
        batch = {"x": self.prepared.inputs(rows), "row": rows} | self.prepared.extras(rows)
        batch |= {key: each[indices] for key, each in self.columns.items()}
        return [{key: each[n] for key, each in batch.items()} for n in range(len(rows))]


class CohortDataModule(LightningDataModule, Generic[S, M]):
    """Serves one fold of a cohort. A method gives `measure`, and may name its own parts.

    Args:
        samples: The sample sheet: a file, a DataFrame or AnnData.
        seed: Of the split that `setup` makes for a plain Trainer.
        test_size: The share of the patients that it holds out to test.
        val_size: The share of the others that it holds out to validate.
        settings: The other `data` keys, which the class's `Settings` explains.
    """

    Settings: type[S] = base.Settings  # type: ignore[assignment]
    Axes: Any = None  # the type of `Measurements.axes`
    Preprocessing: type[base.Preprocessing[S, M]] = base.Preprocessing
    Presentation: type[base.Presentation[S, M]] = base.Presentation

    # Set once, by `setup` or in the copy that `for_fold` makes.
    cohort: Cohort
    fold: Fold
    preprocessing: base.Preprocessing
    prepared: Prepared
    uncorrected: Prepared  # `prepared`, before anything is done to the training rows alone
    names_its_samples = False  # from a sheet that has only files, as for the cores of a slide
    device = "cpu"  # where networks predict outside a Trainer

    def __init__(
        self,
        samples: Any,
        *,
        seed: int = 0,
        test_size: float = 0.2,
        val_size: float = 0.2,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.seed, self.test_size, self.val_size = seed, test_size, val_size
        table = {"table": as_table(settings["table"])} if "table" in settings else {}
        settings = {"samples": as_sheet(samples), **settings, **table}
        given = checked_arguments(self.Settings, settings, "data")
        self.settings: S = self.Settings(**given)
        self.batch_size: int = self.settings.batch_size  # which a Tuner may change

    @classmethod
    def reads_table(cls, axes: Any) -> bool:
        """Whether a model with these axes takes `data.table`, and not a file for each sample."""
        return False

    def list_samples(self, sheet: Sheet, context: Context) -> Sheet:
        """A row per sample, where a row of the user's stands for several with their own labels."""
        return sheet

    def measure(self, sheet: Sheet, context: Context) -> M:
        """Read the sheet's files, through the cache if that is slow. Labels play no part."""
        raise NotImplementedError

    def masses(self, measured: M) -> pd.DataFrame:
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
        measured: Measurements = (own := self.measure(sheet, context))
        if library:
            measured = annotate(measured, self.masses(own), library, settings.library_ppm)
        measured.sheet.require("sample")
        labels = context.target.labels(measured.sheet, any_case=context.purpose == "predict")
        measured = replace(measured, notes=[*notes, *measured.notes])
        groups = patient_groups(measured.sheet)
        return Cohort(measured, context.target, labels, groups, flow(sheet, context.target))

    def for_fold(self, cohort: Cohort, fold: Fold, preprocessing: Any = None) -> Self:
        """A copy that serves `fold`, with preprocessing fitted to its training part or given."""
        fitted = preprocessing or self.Preprocessing.fit(cohort, fold.training, self.settings)
        uncorrected = fitted(cast(M, cohort.measured))
        prepared = (
            uncorrected
            if preprocessing
            else fitted.for_training(uncorrected, cohort, fold.training)
        )
        return self.replace(
            cohort=cohort,
            fold=fold,
            preprocessing=fitted,
            prepared=prepared,
            uncorrected=uncorrected,
        )

    def for_inner_fold(self, training: np.ndarray, test: np.ndarray, seed: int) -> Self:
        """A copy that serves a split of the training part, with as large a share to validate."""
        share = len(self.fold.val) / len(self.fold.training)
        train, val = with_validation(self.cohort.frame.loc[training], share, seed)
        return self.replace(fold=Fold(train, val, test))

    def for_formula(self, features: Sequence[str]) -> Self:
        """A copy that needs no more of a new sample than these features, where a method can."""
        return self

    def axes_after(self, pretrained: Any) -> Any:
        """The axes to measure this cohort on, when the network starts from `pretrained` ones."""
        return pretrained

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes replaced."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def prepare_data(self) -> None:
        """Fill the cache."""
        if not hasattr(self, "fold"):
            self.read()

    def setup(self, stage: str | None = None) -> None:
        """For a plain Trainer: hold out some patients to test, and some to validate."""
        if not hasattr(self, "fold"):
            cohort = self.read()
            cohort, _ = screen(cohort, self.for_fold(cohort, Fold.of(cohort.labelled)).uncorrected)
            scheme = Holdout(seed=self.seed, test_size=self.test_size)
            fold = scheme.split(cohort.frame, self.val_size).folds[0]
            vars(self).update(vars(self.for_fold(cohort, fold)))

    @property
    def shapes(self) -> dict[str, Any]:
        """The arguments that size a model. The cohort is read first, if `setup` has not run."""
        self.setup()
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
        return self.Presentation(
            self.settings, cast(M, measured), self.preprocessing, self.uncorrected
        )

    def inputs(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """What a network sees of some rows, by its name in a batch."""
        return {"x": self.prepared.inputs(rows)} | self.prepared.extras(rows)

    def dataset(self, rows: np.ndarray) -> Samples:
        cohort, outcomes = self.cohort, self.cohort.outcomes[rows]
        columns = {
            "label": outcomes,
            "weight": cohort.target.weights(outcomes).astype("f4"),
            "inner_fold": fold_numbers(cohort.labels[rows], cohort.groups[rows], INNER_FOLDS, 0),
            "batch": np.unique(cohort.sheet.text("batch")[rows], return_inverse=True)[1],
        }
        return Samples(self.prepared, np.array(rows), columns)

    def loader(self, rows: np.ndarray, shuffle: bool = False) -> DataLoader:
        workers = self.settings.num_workers
        device = str(self.trainer.strategy.root_device) if self.trainer else self.device
        return DataLoader(
            self.dataset(rows),
            batch_size=self.batch_size,
            shuffle=shuffle,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device.startswith("cuda"),
        )

    def train_dataloader(self) -> DataLoader:
        return self.loader(self.fold.train, shuffle=True)

    def val_dataloader(self) -> DataLoader:
        return self.loader(self.fold.val)

    def test_dataloader(self) -> DataLoader:
        return self.loader(self.fold.test)

    def predict_dataloader(self) -> DataLoader:
        return self.loader(self.fold.test)
