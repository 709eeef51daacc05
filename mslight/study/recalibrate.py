"""Adjusting a saved model to a site, from a few labelled samples measured there."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.stack import Stack
from mslight.evaluate.shift import TrainingProfile, distance
from mslight.evaluate.splits import MIN_PATIENTS, KFold
from mslight.study.saved import SavedModel, ranked
from mslight.targets import Target, by_unit

FOR_SLOPE = 40  # patients. Fewer can only move the scores, not stretch them
RECALIBRATED = "recalibrated"


@dataclass(frozen=True)
class Recalibration:
    """The adjusted `model`, and `predictions` of each patient by one adjusted without them."""

    model: SavedModel
    predictions: pd.DataFrame
    validation: str


def recalibrate(model: SavedModel, data: CohortDataModule) -> Recalibration:
    """From the labelled rows of `data`. Each patient's rank stays as it was."""
    cohort, target, about = data.cohort, model.about.target, model.about
    _refuse_too_few(cohort)
    scores = np.zeros((len(cohort.labels), len(target.predicted)))
    scores[cohort.labelled] = target.unlink(model.estimator.predict(data, cohort.labelled))
    splits, parts = KFold(seed=0).split(cohort.frame, 0), []
    for fold in splits.folds:
        slope, bias = _adjustment(target, scores, cohort, fold.training)
        calls = target.calls(target.link(slope * scores[fold.test] + bias))
        parts.append(
            cohort.frame.loc[fold.test].reset_index(drop=True).join(calls).assign(fold=fold.number)
        )
    held_out = pd.concat(parts).drop(columns=["batch", "split", "group"])
    slope, bias = _adjustment(target, scores, cohort, cohort.labelled)
    about = replace(about, profile=_profile(about.profile, data), **ranked(held_out, target))
    estimator = Stack({about.name: model.estimator}, {about.name: slope}, bias)
    adjusted = replace(model, about=about, estimator=estimator)
    return Recalibration(
        adjusted, held_out.assign(model=RECALIBRATED, repeat=0), splits.description
    )


def _refuse_too_few(cohort: Cohort) -> None:
    if cohort.target.kind == "survival":
        raise InputError("A risk is relative, so there is nothing to recalibrate.")
    counts = cohort.frame.groupby("label")["group"].nunique()
    if few := [name for name in cohort.target.names if counts.get(name, 0) < MIN_PATIENTS]:
        raise InputError(
            f"recalibrate=true needs {MIN_PATIENTS} new, labelled patients of each class, and "
            f"{cohort.sheet.path} has {listing(f'{counts.get(n, 0)} of {n}' for n in few)}."
        )


def _adjustment(
    target: Target, scores: np.ndarray, cohort: Cohort, rows: np.ndarray
) -> tuple[float, np.ndarray]:
    scores, outcomes, groups = scores[rows], cohort.outcomes[rows], cohort.groups[rows]
    if len(set(groups)) >= FOR_SLOPE:
        return target.calibrate(scores, outcomes, groups)[:2]
    scores, outcomes = by_unit(scores, outcomes, groups)
    # From where the mean score is that of the strata, or of the values.
    start = np.mean(outcomes) * (scores.shape[1] == 1) - scores.mean(axis=0)
    return 1.0, minimize(lambda bias: target.loss(target.link(scores + bias), outcomes), start).x


def _profile(old: TrainingProfile, data: CohortDataModule) -> TrainingProfile:
    """What is usual is now what this site measures."""
    rows, prepared = data.cohort.labelled, data.prepared
    values = prepared.values[rows]
    site = TrainingProfile.fit(
        values, prepared.gaps(rows), data.cohort.frame, np.sqrt(old.reliance), distance(values)
    )
    return replace(
        site,
        novelty_limit=max(site.novelty_limit, old.novelty_limit),
        fingerprints=np.union1d(site.fingerprints, old.fingerprints),
        sketch=old.sketch,
    )
