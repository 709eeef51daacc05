"""Adjusting a saved model to a site, from a few labelled samples measured there."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from mslight.calls.held_out import Evidence
from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.calibrated import Calibrated
from mslight.evaluate.splits import MIN_PATIENTS, fold_numbers
from mslight.study.calling import Assessment, assess
from mslight.study.saved import SavedModel
from mslight.targets import by_unit

FOR_SLOPE = 40  # patients. Fewer can only move the scores, not stretch them
MOST_FOLDS = 100  # up to here, each patient is left out alone


@dataclass(frozen=True)
class Recalibration:
    """A model adjusted to a site.

    Args:
        model: Adjusted to all the labelled patients.
        assessment: Its assessment of the site's samples, in which each of those patients is
            predicted by an adjustment made without them.
        splits: splits.csv: who was left out together.
    """

    model: SavedModel
    assessment: Assessment
    splits: pd.DataFrame


def recalibrate(model: SavedModel, data: CohortDataModule, before: Assessment) -> Recalibration:
    """From the labelled rows of `data`. `before` is the model's own assessment of its samples."""
    _refuse_unfit(data)
    cohort, target, rows = data.cohort, model.about.target, data.cohort.labelled
    predictions = np.zeros((len(cohort.labels), len(target.predicted)))
    predictions[cohort.study] = before.predictions

    def adjusted(training: np.ndarray) -> Calibrated:
        return Calibrated(model.estimator, *_adjustment(predictions, cohort, training))

    numbers = fold_numbers(cohort.labels[rows], cohort.groups[rows], MOST_FOLDS, seed=0)
    held_out = predictions[rows]
    for test in (numbers == number for number in np.unique(numbers)):
        held_out[test] = adjusted(rows[~test]).adjusted(target, held_out[test])
    about = replace(
        model.about,
        date=date.today().isoformat(),
        reference=model.about.reference.at_site(data),
        evidence=Evidence.of(target, held_out, cohort.outcomes[rows], cohort.groups[rows]),
        recalibrated_on=len(set(cohort.groups[rows])),
        notes=[],
    )
    site = replace(model, about=about, estimator=adjusted(rows), folder=None)
    assessment = assess(about, site.estimator, data)
    assessment.predictions[np.searchsorted(cohort.study, rows)] = held_out
    splits = cohort.frame.assign(repeat=0, fold=numbers, part="test")
    return Recalibration(site, assessment, splits[["repeat", "fold", "sample", "patient", "part"]])


def _refuse_unfit(data: CohortDataModule) -> None:
    cohort, mixed = data.cohort, data.prepared.mixed
    if cohort.target.kind == "survival":
        raise InputError("A risk is relative, so there is nothing to recalibrate.")
    if mixed is not None and mixed[cohort.labelled].any():
        raise InputError("This model learnt from regions. Recalibrate it on sections with regions.")
    counts = cohort.frame.groupby("label")["group"].nunique()
    if few := [name for name in cohort.target.names if counts.get(name, 0) < MIN_PATIENTS]:
        raise InputError(
            f"recalibrate=true needs {MIN_PATIENTS} new, labelled patients of each class, and "
            f"{cohort.sheet.path} has {listing(f'{counts.get(n, 0)} of {n}' for n in few)}."
        )


def _adjustment(
    predictions: np.ndarray, cohort: Cohort, rows: np.ndarray
) -> tuple[float, np.ndarray]:
    target, outcomes, groups = cohort.target, cohort.outcomes[rows], cohort.groups[rows]
    scores = target.unlink(predictions[rows])
    # By the whole cohort's size, so that every patient is left out of the same kind of fit.
    if len(set(cohort.groups[cohort.labelled])) >= FOR_SLOPE:
        return target.calibrate(scores, outcomes, groups)[:2]
    scores, outcomes = by_unit(scores, outcomes, groups)
    # From where the mean score is that of the strata, or of the values.
    start = np.mean(outcomes) * (scores.shape[1] == 1) - scores.mean(axis=0)
    return 1.0, minimize(lambda bias: target.loss(target.link(scores + bias), outcomes), start).x
