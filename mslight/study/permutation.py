"""The permutation test: the whole validation again, with labels shuffled between patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.evaluate.scorers import quick_score
from mslight.study.folds import predict_alone
from mslight.study.recipe import Recipe


def permute_by_patient(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Patients trade labels whole. One with several labels has them shuffled among their units."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"group": groups, "label": labels})
    units = rows.drop_duplicates()
    paired = units["group"].where(units["group"].duplicated(keep=False), -1)
    drawn = units["label"].groupby(paired).transform(lambda part: rng.permutation(part))
    return rows.merge(units.assign(drawn=drawn), how="left")["drawn"].to_numpy()


def _shuffled(cohort: Cohort, seed: int) -> Cohort:
    rows, columns = cohort.labelled, list(cohort.target.columns)
    _, firsts, codes = np.unique(cohort.outcomes[rows], True, True, axis=0)
    donors = np.arange(len(cohort.labels))
    donors[rows] = rows[firsts[permute_by_patient(codes.ravel(), cohort.groups[rows], seed)]]
    frame = cohort.sheet.frame.assign(**{c: cohort.sheet.text(c)[donors] for c in columns})
    measured = replace(cohort.measured, sheet=replace(cohort.sheet, frame=frame))
    return replace(cohort, measured=measured, labels=cohort.labels[donors])


def permuted_score(recipe: Recipe, cohort: Cohort, number: int, worker: int | None) -> float:
    """The mean score over the folds of one permutation."""
    shuffled, name, scores = _shuffled(cohort, recipe.seed + number), recipe.permutation.model, []
    for fold in recipe.cv.split(shuffled.frame, recipe.val_size).folds:
        found = predict_alone(recipe, shuffled, fold, name, worker)
        patients = cohort.sheet.text("patient")[fold.test]
        scores.append(quick_score(cohort.target, found, shuffled.outcomes[fold.test], patients))
    return float(np.nanmean(scores))
