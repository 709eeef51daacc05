"""What the fold loop needs from a data type. docs/extending.md walks through it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, DistributedSampler

from mslight.cohort import choose_classes, class_numbers, covariate, is_study, patient_groups
from mslight.errors import listing
from mslight.evaluate.baselines import GRIDS, Baseline
from mslight.evaluate.splits import Fold, Holdout
from mslight.figure import Picture
from mslight.io.sheet import Sheet, read_sheet
from mslight.transforms.scaling import Scaling


class CohortDataModule(LightningDataModule):
    """A sheet and its measurements. `rows` are always positions in `self.sheet`."""

    kind = "measurements"  # for the head of the report
    # Arguments that describe the training files or the training run, not next month's.
    TRAINING_ONLY: ClassVar[tuple[str, ...]] = ("columns", "classes", "positive", "covariates")

    def __init__(
        self,
        samples: str | Path,
        columns: Mapping[str, str | None] | None = None,
        classes: Sequence[object] | None = None,
        positive: object = None,
        markers: Sequence[str] = (),
        covariates: Sequence[str] = (),
        batch_size: int = 32,
    ) -> None:
        super().__init__()
        self.samples, self.columns, self.batch_size = Path(samples), columns, batch_size
        self.wanted_classes, self.wanted_positive = classes, positive
        self.markers, self.covariates = list(map(str, markers)), list(map(str, covariates))
        self.classes: list[str] = []
        self.purpose = "train"  # or "prepare", or "predict"
        self.device = torch.device("cpu")  # for measuring that runs a network
        self.output: Path | None = None  # where a picture that explains an error may go
        self.notes: list[str] = []  # for the terminal and the report: choices, rows left out
        self.may_lack = False  # whether a saved model can do without some features
        self.fold: Fold | None = None

    # A data type implements these.

    def measure(self, sheet: Sheet) -> Sheet:
        """Read the files, without looking at labels. Return the sheet of what was measured.

        Axes that the cohort shares are fixed here, unless `restore` has already given them.
        """
        raise NotImplementedError

    def fit(self, rows: np.ndarray) -> None:
        """Learn the preprocessing from these rows alone, forgetting any earlier fit."""
        raise NotImplementedError

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """What the network sees, float32 (row, ...). Called for every batch."""
        raise NotImplementedError

    def values(self, rows: np.ndarray) -> np.ndarray:
        """Standardised float32 (row, feature), with a column for each row of `features()`."""
        raise NotImplementedError

    def features(self) -> pd.DataFrame:
        """A unique `feature` name in the user's terms, and annotations. The same in every fold."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """All that `measure` fixed and `fit` learnt: JSON types and numeric arrays. No ids."""
        raise NotImplementedError

    def restore(self, state: dict[str, Any]) -> None:
        """Take a saved `state`, before `measure` is called on new samples."""
        raise NotImplementedError

    # A data type may refine these.

    def to_features(self, attribution: np.ndarray) -> np.ndarray:
        """Sum an attribution shaped like `inputs` into (row, feature)."""
        return attribution.reshape(len(attribution), -1)

    def raw_values(self, rows: np.ndarray) -> np.ndarray:
        """`values` as the user gave them, for the label check."""
        return self.values(rows)

    def missing(self, rows: np.ndarray) -> np.ndarray:
        """Which of `values` were not measured, and so filled in."""
        return np.zeros((len(rows), len(self.features())), bool)

    def views(self) -> np.ndarray:
        """Masks (view, feature) of the sets of features that the direct path tries on their own."""
        return np.ones((1, len(self.features())), bool)

    def keep_only(self, features: np.ndarray) -> None:
        """Hide all features but these from the network, until the next `fit`."""
        raise NotImplementedError

    def baselines(self) -> dict[str, Baseline]:
        """The classical models on offer, by name."""
        return {method: Baseline(method, self.values) for method in GRIDS}

    def describe(self) -> str:
        """Sentences for the report's methods, which name any axis fixed for the whole cohort."""
        return ""

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        """A few pictures of the inputs, for the report."""
        return []

    def arrange_importance(self, importance: pd.DataFrame) -> pd.DataFrame:
        """importance.csv as the user should read it, such as with related features merged."""
        return importance

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        """Where the important features lie. `importance` is importance.csv."""
        return []

    def export(self, folder: Path) -> None:
        """Write what `mslight-prepare` gives. Called after `fit` on all study rows."""
        for picture in self.pictures(self.study):
            picture.save(folder)

    def export_placement(self, folder: Path) -> None:
        """Write what shows where new samples were found, beside `mslight-predict`'s calls."""

    def input_files(self) -> list[Path]:
        """Files named by the sheet, whose checksums go into config.yaml."""
        return list(dict.fromkeys(self.sheet.files())) if self.sheet.has("file") else []

    # The rest is shared.

    def load(self, purpose: str = "train") -> None:
        """Read the sheet and measure. Only training needs labels and patients."""
        self.purpose = purpose
        sheet = read_sheet(self.samples, self.columns)
        if purpose == "train":
            self.classes, self.positive = choose_classes(
                sheet, self.wanted_classes, self.wanted_positive
            )
            for header in [*self.markers, *self.covariates]:
                sheet.find(header)
            self._count_left_out(sheet)
        self.sheet = self.measure(sheet)
        self.sheet.require("sample")
        self.study = np.flatnonzero(is_study(self.sheet))
        self.labels = class_numbers(self.sheet.text("label"), self.classes, purpose == "predict")
        self.labelled = self.study[self.labels[self.study] >= 0]
        # The sides of a split: patients, joined later where they share a measurement.
        self.groups = patient_groups(self.sheet)

    def needed(self, sheet: Sheet) -> Sheet:
        """The rows worth measuring: training skips study samples outside its classes."""
        if self.purpose != "train":
            return sheet
        return sheet.where(~is_study(sheet) | np.isin(sheet.text("label"), self.classes))

    def _count_left_out(self, sheet: Sheet) -> None:
        labels = sheet.text("label")[is_study(sheet)]
        if unlabelled := (labels == "").sum():
            self.notes.append(f"Rows without a label, left out: {unlabelled}.")
        if len(other := labels[~np.isin(labels, ["", *self.classes])]):
            self.notes.append(
                f"Rows labelled {listing(np.unique(other))}, left out: {len(other)}. "
                "data.classes lists the classes to use; QC injections and blanks need a role."
            )

    def cohort(self) -> pd.DataFrame:
        """The labelled rows, indexed by position."""
        roles = ("sample", "patient", "batch", "split")
        frame = pd.DataFrame({role: self.sheet.text(role) for role in roles})
        labels = np.array(self.classes, object)[self.labels]
        return frame.assign(label=labels, group=self.groups).iloc[self.labelled]

    def use(self, fold: Fold) -> None:
        """Fit the preprocessing to a fold's training part, and serve that fold."""
        self.fold = fold
        self.fit(fold.known)

    @property
    def shapes(self) -> dict[str, Any]:
        """The arguments that size a `Classifier`."""
        one = self.study[:1]
        return {
            "n_classes": len(self.classes),
            "input_shape": list(self.inputs(one).shape[1:]),
            "n_values": self.values(one).shape[1],
        }

    def sheet_baselines(self) -> dict[str, Baseline]:
        """Each marker alone, and the covariates together."""
        views = {f"marker_{name}": [name] for name in self.markers}
        views |= {"covariates": self.covariates} if self.covariates else {}
        return {
            name: Baseline("logistic", partial(self._sheet_values, headers), portable=False)
            for name, headers in views.items()
        }

    def _sheet_values(self, headers: list[str], rows: np.ndarray) -> np.ndarray:
        assert self.fold is not None
        frame = pd.DataFrame({header: covariate(self.sheet, header) for header in headers})
        matrix = pd.get_dummies(frame).to_numpy(float)
        if headers != self.covariates:
            matrix = np.arcsinh(matrix)  # marker levels are skewed
        return Scaling.fit(matrix[self.fold.known])(matrix[rows])

    def setup(self, stage: str | None = None) -> None:
        """For a plain Trainer: hold out a fifth of the patients to test, and again to validate."""
        if self.fold is None:
            self.load()
            self.use(Holdout(seed=0, test_size=0.2, repeats=1).split(self.cohort(), 0.2)[0])

    def batch(self, rows: Sequence[int] | np.ndarray, values: bool = True) -> dict[str, Any]:
        index = np.asarray(rows)
        arrays = {"x": self.inputs(index), "label": self.labels[index], "row": index}
        arrays |= {"values": self.values(index)} if values else {}
        return {name: torch.as_tensor(array) for name, array in arrays.items()}

    def _loader(self, part: str, **options: Any) -> DataLoader:
        rows = getattr(self.fold, part).tolist()
        if part == "train" and self.trainer and self.trainer.world_size > 1:
            options = {"sampler": DistributedSampler(rows, seed=torch.initial_seed() % 2**31)}
        # While fitting, the classifier already holds what it needs of the values.
        collate = partial(self.batch, values=part == "test")
        return DataLoader(rows, batch_size=self.batch_size, collate_fn=collate, **options)

    def train_dataloader(self) -> DataLoader:
        return self._loader("train", shuffle=True)

    def val_dataloader(self) -> DataLoader:
        return self._loader("val")

    def test_dataloader(self) -> DataLoader:
        return self._loader("test")

    def predict_dataloader(self) -> DataLoader:
        return self._loader("test")
