"""Who is in a study and what was measured. Neither changes once it is built."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.numbers import LIMIT, MISSING, is_number
from mslight.io.sheet import Sheet
from mslight.targets import TARGETS, Classes, Target
from mslight.targets.classes import refuse_twins

MOST_GRADES = 6  # different numbers that a column of categories may have, as in 1, 2, 3a, 3b, 4
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$")  # 001 and 1.0


@dataclass(frozen=True, kw_only=True)
class Measurements:
    """What a method made of a sheet's files, without looking at labels.

    Args:
        sheet: A row per measurement. Everywhere, `rows` are positions in it.
        table: (row, feature) as measured; NaN where missing.
        features: A row per column of `table`: a unique `feature` name, and any annotations.
        axes: A dataclass of what was fixed for the whole cohort, which a saved model keeps.
        notes: Choices made and rows left out, for the terminal and the report.
        kind: Names the data at the head of the report.
    """

    # Whether a feature could be a copy of the label, as in a table that the user made.
    may_hold_label: ClassVar[bool] = True
    # Whether the features come from an export, so that a new one may lack some or differ in scale.
    is_export: ClassVar[bool] = False

    sheet: Sheet
    table: np.ndarray
    features: pd.DataFrame
    axes: Any = None
    notes: list[str] = field(default_factory=list)
    kind: str = "measurements"

    @property
    def intensities(self) -> np.ndarray:
        """The leading columns of `table` that the instrument measured."""
        return self.table

    def logged(self, source: str) -> bool | None:
        """Whether the values of the table `source` are logs, if its export says."""
        return None

    def files(self) -> list[Path]:
        """Those that the sheet names. Their checksums go into config.yaml."""
        return list(dict.fromkeys(self.sheet.files())) if self.sheet.has("file") else []


@dataclass(frozen=True)
class Cohort:
    """Measurements with their labels.

    Args:
        measured: What was measured.
        target: What is predicted.
        labels: (row,) each one's class, or stratum; -1 for a row that is not trained on or scored.
        groups: (row,) a number that all rows on one side of a split share: those of a patient,
            and near-identical samples.
        flow: How many rows the sheet has, and how many of them are set aside for each reason.
    """

    measured: Measurements
    target: Target
    labels: np.ndarray
    groups: np.ndarray
    flow: dict[str, int] = field(default_factory=dict)

    @property
    def sheet(self) -> Sheet:
        return self.measured.sheet

    @cached_property
    def outcomes(self) -> np.ndarray:
        """By row: the class number, the value, or (time, event)."""
        return self.target.outcomes(self.sheet, self.labels)

    @cached_property
    def study(self) -> np.ndarray:
        """The rows that are samples, not QC injections or blanks."""
        return np.flatnonzero(is_study(self.sheet))

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.study[self.labels[self.study] >= 0]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The labelled rows' `sample, patient, batch, split, label, group` and outcome, by row."""
        frame = pd.DataFrame({role: self.sheet.text(role) for role in ("sample", "batch", "split")})
        names = np.array([*self.target.names, ""], object)[self.labels]
        frame[list(self.target.columns)] = self.outcomes.reshape(len(frame), -1)
        frame = frame.assign(patient=patients(self.sheet), label=names, group=self.groups)
        return frame.iloc[self.labelled]


def is_study(sheet: Sheet) -> np.ndarray:
    return np.isin(sheet.text("role"), ["", "sample"])


def patients(sheet: Sheet) -> np.ndarray:
    """Each row's patient. A new sample without one is taken for a person of its own."""
    return np.where(sheet.text("patient") == "", sheet.text("sample"), sheet.text("patient"))


def patient_groups(sheet: Sheet) -> np.ndarray:
    """A number per row. Ids that differ only in padding may be one person, and so share it."""
    ids = pd.Series(patients(sheet), dtype=str)
    numbers = pd.Series(pd.factorize(ids, sort=True)[0])
    return numbers.groupby(_unpadded(ids)).transform("min").to_numpy(copy=True)


def _unpadded(ids: pd.Series) -> pd.Series:
    return (
        ids.str.casefold().str.replace(r"\s", "", regex=True).str.replace(_PADDING, "", regex=True)
    )


def choose_target(sheet: Sheet, kind: str, classes: Any, positive: object) -> Target:
    """What to train on. Every row with an outcome must have a patient, spelt one way."""
    study = sheet.where(is_study(sheet))
    if kind != Classes.kind and (classes or positive is not None):
        raise InputError(f"data.classes and data.positive do not apply to target={kind}.")
    target = TARGETS[kind].choose(study, classes, positive)
    labelled = study.where(target.labels(study) >= 0)
    labelled.require("patient")
    ids = labelled.frame["patient"]
    refuse_twins(sheet, ids, ids.str.casefold(), "patients", "")
    # Padded twins of different classes may well be two people. They only share a group.
    outcome = labelled.frame[target.columns[0]]
    refuse_twins(sheet, ids, _unpadded(ids) + " " + outcome, "patients", "")
    return target


def flow(sheet: Sheet, target: Target) -> dict[str, int]:
    study = is_study(sheet)
    return {
        "Rows in the sheet": len(sheet),
        "QC injections and blanks": int((~study).sum()),
        "Without a usable outcome": int((target.labels(sheet, True)[study] < 0).sum()),
    }


def covariate(sheet: Sheet, header: str) -> pd.Series:
    """A column of the sheet, as floats or as categories; NaN where missing.

    A stray word among many different numbers is refused: it would make a category of each.
    """
    text = pd.Series(sheet.text(sheet.find(header)))
    present = ~text.str.lower().isin(MISSING)
    cells = text[present].tolist()
    numbers = [cell for cell in cells if is_number(cell)]
    limits = [cell for cell in cells if LIMIT.fullmatch(cell)]
    bands = bool(limits) and not numbers  # such as <50 and >=50
    words = set(cells) - {*numbers, *limits}
    if (not words and not bands) or len(set(numbers)) > max(MOST_GRADES, len(words)):
        return pd.Series(sheet.numbers(header, limits=True))
    return text.groupby(text.str.casefold()).transform("first").where(present)
