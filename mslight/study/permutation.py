"""The permutation test: the whole validation again, with labels shuffled between patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.evaluate.calibrate import by_unit
from mslight.evaluate.metrics import auc
from mslight.evaluate.results import NETWORK
from mslight.study.recipe import Recipe


def permute_by_patient(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Patients trade labels whole. One with several labels has them shuffled among their units."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"group": groups, "label": labels})
    units = rows.drop_duplicates()
    paired = units["group"].where(units["group"].duplicated(keep=False), -1)
    drawn = units["label"].groupby(paired).transform(lambda part: rng.permutation(part))
    return rows.merge(units.assign(drawn=drawn), how="left")["drawn"].to_numpy()


def permuted_auc(recipe: Recipe, cohort: Cohort, number: int, worker: int | None) -> float:
    """Mean AUC over the folds of one permutation."""
    labels, rows = cohort.labels.copy(), cohort.labelled
    labels[rows] = permute_by_patient(labels[rows], cohort.groups[rows], recipe.seed + number)
    shuffled, name, areas = replace(cohort, labels=labels), recipe.permutation.model, []
    for fold in recipe.cv.split(shuffled.frame, recipe.val_size).folds:
        data = recipe.serve(shuffled, fold, worker)
        model = recipe.network(worker) if name == NETWORK else recipe.choose_baselines(data)[name]
        p = model.fit(data, recipe.fold_seed(fold)).predict(data, fold.test)
        areas.append(auc(*by_unit(p, labels[fold.test], cohort.sheet.text("patient")[fold.test])))
    return float(np.nanmean(areas))
