"""Findings, and the checks that need only the sheet and the values as measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing, plural
from mslight.targets import balanced_weights

FEW_PATIENTS = 15
# Findings by which a score may come from something other than the classes.
ARTEFACTS = ("batch_confounded", "table_confounded", "fails_in_batch", "duplicate_samples",
             "features_named")  # fmt: skip
FEWEST_FOR_RANKS = 15  # samples; fewer can be ranked alike by chance


@dataclass(frozen=True)
class Finding:
    """A reason to doubt a score or a call.

    Args:
        code: Its name in metrics.json and in docs/validation.md.
        message: What was seen, and what to do.
        headline: The verdict's first sentence, if this is the worst story. Empty for a remark.
        tone: `bad` if it voids the score, `unsure` if it weakens it.
    """

    code: str
    message: str
    headline: str = ""
    tone: Literal["bad", "unsure"] = "unsure"

    def record(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}


@dataclass(frozen=True)
class Refusals:
    """How often held-out samples were like none of the classes.

    Args:
        known: The share of all of them.
        unseen: By class, the share of its own, had it not been among the classes.
    """

    known: float
    unseen: list[float]


def too_few_patients(cohort: pd.DataFrame) -> list[Finding]:
    counts = cohort.groupby("label")["group"].nunique()
    if counts.min() >= FEW_PATIENTS:
        return []
    message = (
        f"{counts.idxmin()} has only {plural(counts.min(), 'patient')}. With fewer than "
        f"{FEW_PATIENTS} in a class, a few patients decide the score."
    )
    return [Finding("too_few_patients", message, "The model seems to work, but patients are few.")]


def features_named(named: object) -> list[Finding]:
    """`named` is `data.features`. A range or a wildcard takes a block; a list picks."""
    if named is None or (isinstance(named, str) and not set(named) & set("|[")):
        return []
    message = (
        "The features were named by the user. If they were chosen on these patients, as by the "
        "importance of an earlier run, the score is void. panel.size chooses markers honestly."
    )
    headline = "This score holds only if the named features were chosen on other patients."
    return [Finding("features_named", message, headline)]


def stop_if_label_in_features(values: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> None:
    """A code for the class has no spread within classes, or a few values that each mean one."""
    values = np.nan_to_num(values)
    within = sum(values[labels == k].var(axis=0) * (labels == k).mean() for k in set(labels))
    total = values.var(axis=0)
    codes = (total > 0) & (within <= (0.002 if len(labels) >= 20 else 1e-9) * total)
    distinct = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0) + 1
    # A protein that one class lacks and the other has in varying amounts is a real marker.
    codes &= (distinct <= labels.max() + 1) | np.all(
        [values[labels == k].any(axis=0) for k in set(labels)], axis=0
    )
    share = balanced_weights(labels) / len(labels)
    for column in np.flatnonzero((distinct > 1) & (distinct <= min(10, len(labels) / 4))):
        _, level, counts = np.unique(values[:, column], return_inverse=True, return_counts=True)
        table = np.zeros((len(counts), labels.max() + 1))
        np.add.at(table, (level, labels), share)
        codes[column] |= table[counts > 1].max(axis=1).sum() >= 0.97
    _stop_for(np.array(names, object)[codes], "label")


def stop_if_number_in_features(
    values: np.ndarray, numbers: np.ndarray, names: Sequence[str], role: str
) -> None:
    """A copy of a value or a time, in any unit or as a log, ranks the samples as it does."""
    if len(numbers) >= FEWEST_FOR_RANKS and np.ptp(numbers):
        some = slice(None, None, 1 + len(numbers) // 1000)
        ranks = pd.DataFrame(values[some]).rank()
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = ranks.fillna(ranks.mean()).corrwith(pd.Series(numbers[some]).rank())
        _stop_for(np.array(names, object)[alike.abs() > 0.999], role)


def _stop_for(found: np.ndarray, role: str) -> None:
    if len(found):
        raise InputError(
            f"label_in_features: {listing(map(repr, found))} restates the {role}, so a model would "
            "only read it back. Remove it from the table, or leave it out with data.exclude=[NAME]."
        )
