"""Splits that keep a patient on one side. Everything here works on row positions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from mslight.errors import InputError, listing, plural

INNER_FOLDS = 5  # of a training part, which take turns to be held out
MIN_PATIENTS = 3  # per class: one to train on, one to validate on and one to test on


@dataclass(frozen=True)
class Fold:
    """One split of a cohort's rows.

    Args:
        train: The rows that a network's gradients come from.
        val: The rows that decide when it stops.
        test: The rows that are scored. None, for the model that is saved.
        repeat: Which repeat of the scheme this is.
        number: Which fold of that repeat.
    """

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    repeat: int = 0
    number: int = 0

    @classmethod
    def of(cls, training: np.ndarray, test: np.ndarray | None = None) -> "Fold":
        return cls(training, training[:0], training[:0] if test is None else test)

    @property
    def training(self) -> np.ndarray:
        """All that may be learnt from."""
        return np.sort(np.concatenate([self.train, self.val]))

    @property
    def name(self) -> str:
        return f"repeat{self.repeat}_fold{self.number}" if len(self.test) else "final"


def _shuffled_strata(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """The groups, shuffled, gathered by their set of labels. Row order plays no part."""
    found: dict[Any, set] = {}
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        found.setdefault(group, set()).add(label)
    strata: dict[tuple, list] = {}
    for group in sorted(found):
        strata.setdefault(tuple(sorted(found[group])), []).append(group)
    rng = np.random.default_rng(seed)
    return [rng.permutation(strata[key]) for key in sorted(strata)]


def fold_numbers(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold number per row. Groups take turns, so a class reaches every fold that it can."""
    order = np.concatenate(_shuffled_strata(labels, groups, seed) or [groups])
    return pd.Index(order).get_indexer(groups) % folds


def set_aside(labels: np.ndarray, groups: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A mask of about `share` of each class's groups; never a class's last group."""
    aside = np.zeros(len(labels), bool)
    for stratum in _shuffled_strata(labels, groups, seed) if share else []:
        count = min(len(stratum) - 1, max(1, round(share * len(stratum))))
        aside |= np.isin(groups, stratum[:count])
    return aside


def patients_per_class(labels: np.ndarray, groups: np.ndarray) -> pd.Series:
    return pd.Series(groups).groupby(labels).nunique()


def inner_folds(
    labels: np.ndarray, groups: np.ndarray, folds: int, seed: int, repeats: int = 1
) -> list[tuple[np.ndarray, np.ndarray]]:
    """(fit, held out) positions for tuning. Every fit part has every class."""
    folds = max(2, min(folds, patients_per_class(labels, groups).min()))
    numbers = [fold_numbers(labels, groups, folds, seed + repeat) for repeat in range(repeats)]
    parts = [
        (np.flatnonzero(d != k), np.flatnonzero(d == k)) for d in numbers for k in range(folds)
    ]
    return [(fit, held) for fit, held in parts if set(labels[fit]) == set(labels)]


def with_validation(
    training: pd.DataFrame, share: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    if not 0 <= share < 1:
        raise InputError(f"val_size={share} must be at least 0 and below 1.")
    val = set_aside(training["label"].to_numpy(), training["group"].to_numpy(), share, seed)
    return np.array(training.index[~val]), np.array(training.index[val])


@dataclass(frozen=True)
class Splits:
    """A scheme's `folds`, its `description`, and `notes` on what it had to change."""

    folds: list[Fold]
    description: str
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Scheme:
    """Cuts a cohort: a frame with patient, label, group, batch and split, indexed by row.

    Args:
        seed: Of the splits alone.
        jobs: How many folds run side by side.
    """

    seed: int
    jobs: PositiveInt = 1

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        """(repeat, fold, mask of test rows)."""
        raise NotImplementedError

    def describe(self, cohort: pd.DataFrame) -> str:
        raise NotImplementedError

    def notes(self, cohort: pd.DataFrame) -> list[str]:
        return []

    def split(self, cohort: pd.DataFrame, val_size: float) -> Splits:
        folds = []
        for repeat, number, test in self.tests(cohort):
            training = cohort[~cohort["group"].isin(cohort["group"][test])]
            counts = training.groupby("label")["group"].nunique()
            if few := [c for c in cohort["label"].unique() if counts.get(c, 0) < MIN_PATIENTS - 1]:
                raise InputError(
                    f"Too few patients (too_few_patients): with {self.describe(cohort)}, fold "
                    f"{number} has fewer than {MIN_PATIENTS - 1} patients of {listing(few)} to "
                    "train on. Add patients, choose another cv, or leave the class out with "
                    "data.classes."
                )
            train, val = with_validation(training, val_size, self.seed + 1000 * repeat + number)
            folds.append(Fold(train, val, np.array(cohort.index[test]), repeat, number))
        return Splits(folds, self.describe(cohort), self.notes(cohort))


@dataclass(frozen=True, kw_only=True)
class KFold(Scheme):
    """Tests each patient once in each of `repeats`, in `folds` stratified folds."""

    folds: Annotated[int, Field(ge=2)] = 5
    repeats: PositiveInt = 1

    def _count(self, cohort: pd.DataFrame) -> int:
        return int(np.clip(cohort.groupby("label")["group"].nunique().min(), 2, self.folds))

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        labels, groups, count = (
            cohort["label"].to_numpy(),
            cohort["group"].to_numpy(),
            self._count(cohort),
        )
        for repeat in range(self.repeats):
            numbers = fold_numbers(labels, groups, count, self.seed + 1000 * repeat)
            yield from ((repeat, number, numbers == number) for number in range(count))

    def describe(self, cohort: pd.DataFrame) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"stratified {self._count(cohort)}-fold cross-validation{repeated}"

    def notes(self, cohort: pd.DataFrame) -> list[str]:
        counts, folds = cohort.groupby("label")["group"].nunique(), self._count(cohort)
        few = f"{counts.idxmin()} has {plural(counts.min(), 'patient')}"
        return (
            [f"{few}, so there are {folds} folds instead of {self.folds}."]
            if folds < self.folds
            else []
        )


@dataclass(frozen=True, kw_only=True)
class Holdout(Scheme):
    """Tests a share `test_size` of the patients, drawn anew in each of `repeats`."""

    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    repeats: PositiveInt = 1

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        labels, groups = cohort["label"].to_numpy(), cohort["group"].to_numpy()
        for repeat in range(self.repeats):
            yield repeat, 0, set_aside(labels, groups, self.test_size, self.seed + 1000 * repeat)

    def describe(self, cohort: pd.DataFrame) -> str:
        repeated = f", drawn {self.repeats} times" if self.repeats > 1 else ""
        return f"a stratified test set of {self.test_size:.0%} of patients{repeated}"


class LeaveBatchOut(Scheme):
    """Tests each batch in turn. Its patients' other samples leave the training part too."""

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        batches = sorted(cohort["batch"].unique())
        if len(batches) < 2 or "" in batches:
            raise InputError(
                "cv=batch needs a batch on every labelled row of the sheet, and two or more "
                "batches. Fill in a batch column, or name yours with data.columns.batch=HEADER."
            )
        for number, batch in enumerate(batches):
            yield 0, number, (cohort["batch"] == batch).to_numpy()

    def describe(self, cohort: pd.DataFrame) -> str:
        return "leave-one-batch-out cross-validation"

    def notes(self, cohort: pd.DataFrame) -> list[str]:
        batches = sorted(cohort["batch"].unique())
        return [f"Folds 0 to {len(batches) - 1} test on {listing(batches, 30)}."]


class Fixed(Scheme):
    """Tests the rows that the sheet's `split` column marks."""

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        if set(cohort["split"]) != {"train", "test"}:
            raise InputError(
                "cv=fixed needs train or test on every labelled row of the sheet, and some of "
                "each. Fill in a split column, or name yours with data.columns.split=HEADER."
            )
        crossing = cohort.groupby("patient")["split"].transform("nunique") > 1
        if crossing.any():
            raise InputError(
                "The sheet's split puts a patient on both sides: "
                f"{listing(cohort['patient'][crossing].unique())}. Move them to one side."
            )
        yield 0, 0, (cohort["split"] == "test").to_numpy()

    def describe(self, cohort: pd.DataFrame) -> str:
        return "the sheet's fixed test set"
