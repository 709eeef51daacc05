"""Which of a new cohort's patients a model has already learnt from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort, patients
from mslight.datamodules.base import CohortDataModule
from mslight.evaluate.checks import Finding
from mslight.io.files import read_csv
from mslight.study.run import TEXT_COLUMNS
from mslight.study.saved import SavedModel

SAME_LABELS = 0.8  # share of shared ids. With fewer, two sites have only numbered patients alike
HEADLINE = "This is no validation: the model knows these samples."


@dataclass(frozen=True)
class Overlap:
    """With the cohorts that a model was trained or recalibrated on.

    Args:
        rows: (row of the sheet,) those of patients who were in one of them.
        findings: One, if the labelled patients are as a whole no new cohort.
    """

    rows: np.ndarray
    findings: list[Finding]


def find_overlap(model: SavedModel, data: CohortDataModule) -> Overlap:
    cohort, values, cohorts = data.cohort, data.prepared.values, model.about.reference.seen
    by_values = np.any([each.match(values) for each in cohorts], axis=0)
    matched = (by_values | _same_ids(model.folder, cohort))[cohort.study]
    known = np.isin(cohort.groups, cohort.groups[cohort.study[matched]])
    rows = cohort.labelled
    if len(rows) and known[rows].all():
        message = "The model was trained on all these patients. Score it on new ones."
        if not by_values[rows].any():
            message += " They have the ids of its run: if they are other people, rename them."
        return Overlap(known, [Finding("duplicate_samples", message, HEADLINE, "bad")])
    labelled = values[rows], cohort.labels[rows], cohort.groups[rows], known[rows]
    if any(each.hides_in(*labelled) for each in cohorts):
        message = (
            "The classes' means agree with those of training far better than new patients' "
            "would, so many of these patients were trained on. Score the model on new ones."
        )
        return Overlap(known, [Finding("duplicate_samples", message, HEADLINE, "bad")])
    return Overlap(known, [])


def _same_ids(model: Path | None, cohort: Cohort) -> np.ndarray:
    """A model holds no ids, but the run's folder around it does."""
    ids = pd.Series(patients(cohort.sheet)).str.casefold()
    files = [model.parent / f"{name}.csv" for name in ("splits", "predictions")] if model else []
    if not model or model.name != "model" or not all(file.is_file() for file in files):
        return np.zeros(len(ids), bool)
    splits, tested = (read_csv(file, TEXT_COLUMNS) for file in files)
    shared = ids.isin(splits["patient"].str.casefold()).to_numpy()
    if "label" in tested and cohort.target.has_classes:
        before = tested["patient"].str.casefold()
        pairs, now = set(zip(before, tested["label"], strict=True)), cohort.frame["label"]
        agree = [(ids[row], now[row]) in pairs for row in now.index[ids[now.index].isin(before)]]
        if agree and np.mean(agree) < SAME_LABELS:
            return np.zeros(len(ids), bool)
    return shared
