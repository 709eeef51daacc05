"""Splits that keep a patient on one side. Everything here works on row positions."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing

MIN_PATIENTS = 3  # per class: one to train on, one to validate on and one to test on


@dataclass(frozen=True)
class Fold:
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    repeat: int = 0
    number: int = 0

    @property
    def known(self) -> np.ndarray:
        """The training part: all that may be learnt from."""
        return np.sort(np.concatenate([self.train, self.val]))

    @property
    def name(self) -> str:
        return f"repeat{self.repeat}_fold{self.number}" if len(self.test) else "final"


def _shuffled_strata(labels: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """The groups, shuffled, gathered by their set of labels. Row order plays no part."""
    strata: dict[tuple, list] = {}
    for group, found in pd.Series(labels).groupby(groups).unique().items():
        strata.setdefault(tuple(sorted(found)), []).append(group)
    rng = np.random.default_rng(seed)
    return [rng.permutation(strata[key]) for key in sorted(strata)]


def deal(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A fold number per row. Dealt like cards, so a class reaches every fold that it can."""
    order = np.concatenate(_shuffled_strata(labels, groups, seed))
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
    dealt = [deal(labels, groups, folds, seed + repeat) for repeat in range(repeats)]
    parts = [(np.flatnonzero(d != k), np.flatnonzero(d == k)) for d in dealt for k in range(folds)]
    return [(fit, held) for fit, held in parts if set(labels[fit]) == set(labels)]


@dataclass
class Scheme:
    """Cuts a cohort: a frame with label, group, batch and split, indexed by row position."""

    seed: int
    notes: list[str] = field(default_factory=list, init=False)

    def parts(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        """(repeat, fold, mask of test rows)."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def split(self, cohort: pd.DataFrame, val_size: float) -> list[Fold]:
        self.notes = []
        folds = []
        for repeat, number, test in self.parts(cohort):
            known = cohort[~cohort["group"].isin(cohort["group"][test])]
            self._check_training_part(known, cohort, number)
            train, val = with_validation(known, val_size, self.seed + 1000 * repeat + number)
            folds.append(Fold(train, val, cohort.index[test].to_numpy(), repeat, number))
        return folds

    def _check_training_part(self, known: pd.DataFrame, cohort: pd.DataFrame, number: int) -> None:
        counts = known.groupby("label")["group"].nunique()
        if few := [c for c in cohort["label"].unique() if counts.get(c, 0) < MIN_PATIENTS - 1]:
            raise InputError(
                f"Too few patients (too_few_patients): with {self.describe()}, fold {number} "
                f"has fewer than {MIN_PATIENTS - 1} patients of {listing(few)} to train on. "
                "Add patients, choose another cv, or leave the class out with data.classes."
            )


def with_validation(known: pd.DataFrame, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if not 0 <= share < 1:
        raise InputError(f"val_size={share} must be at least 0 and below 1.")
    val = set_aside(known["label"].to_numpy(), known["group"].to_numpy(), share, seed)
    return known.index[~val].to_numpy(copy=True), known.index[val].to_numpy(copy=True)


@dataclass
class KFold(Scheme):
    folds: int
    repeats: int

    def parts(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        if self.folds < 2 or self.repeats < 1:
            raise InputError("cv.folds must be at least 2, and cv.repeats at least 1.")
        labels, groups = cohort["label"].to_numpy(), cohort["group"].to_numpy()
        counts = patients_per_class(labels, groups)
        if counts.min() < self.folds:
            self.notes.append(
                f"{counts.idxmin()} has {counts.min()} patients, so there are {counts.min()} "
                f"folds instead of {self.folds}."
            )
            self.folds = max(2, int(counts.min()))
        for repeat in range(self.repeats):
            dealt = deal(labels, groups, self.folds, self.seed + 1000 * repeat)
            yield from ((repeat, number, dealt == number) for number in range(self.folds))

    def describe(self) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"stratified {self.folds}-fold cross-validation{repeated}"


@dataclass
class Holdout(Scheme):
    test_size: float
    repeats: int

    def parts(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        if not 0 < self.test_size < 1 or self.repeats < 1:
            raise InputError("cv.test_size must be between 0 and 1, and cv.repeats at least 1.")
        labels, groups = cohort["label"].to_numpy(), cohort["group"].to_numpy()
        for repeat in range(self.repeats):
            yield repeat, 0, set_aside(labels, groups, self.test_size, self.seed + 1000 * repeat)

    def describe(self) -> str:
        repeated = f", drawn {self.repeats} times" if self.repeats > 1 else ""
        return f"a stratified test set of {self.test_size:.0%} of patients{repeated}"


class LeaveBatchOut(Scheme):
    def parts(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        batches = sorted(cohort["batch"].unique())
        if len(batches) < 2 or "" in batches:
            raise InputError(
                "cv=batch needs a batch on every labelled row of the sheet, and two or more "
                "batches. Fill in a batch column, or name yours with data.columns.batch=HEADER."
            )
        self.notes.append(f"Folds 0 to {len(batches) - 1} test on {listing(batches, 30)}.")
        for number, batch in enumerate(batches):
            yield 0, number, (cohort["batch"] == batch).to_numpy()

    def describe(self) -> str:
        return "leave-one-batch-out cross-validation"


class Fixed(Scheme):
    def parts(self, cohort: pd.DataFrame) -> Iterator[tuple[int, int, np.ndarray]]:
        if set(cohort["split"]) != {"train", "test"}:
            raise InputError(
                "cv=fixed needs train or test on every labelled row of the sheet, and some of "
                "each. Fill in a split column, or name yours with data.columns.split=HEADER."
            )
        crossing = cohort.groupby("patient")["split"].transform("nunique") > 1
        if crossing.any():
            raise InputError(
                f"The sheet's split puts a patient on both sides: "
                f"{listing(cohort['patient'][crossing].unique())}. Move them to one side."
            )
        yield 0, 0, (cohort["split"] == "test").to_numpy()

    def describe(self) -> str:
        return "the sheet's fixed test set"
