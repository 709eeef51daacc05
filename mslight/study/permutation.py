"""The permutation test: the whole validation again, with labels shuffled between patients."""

import numpy as np
import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.evaluate.calibrate import by_unit
from mslight.evaluate.metrics import auc
from mslight.evaluate.results import NETWORK
from mslight.study.folds import choose_baselines, fit_baseline, fold_seed
from mslight.study.network import fit_network
from mslight.study.recipe import Recipe


def permute_by_patient(labels: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Patients trade labels whole. One with several labels has them shuffled among their units."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"group": groups, "label": labels})
    units = rows.drop_duplicates()
    paired = units["group"].where(units["group"].duplicated(keep=False), -1)
    drawn = units["label"].groupby(paired).transform(lambda part: rng.permutation(part))
    return rows.merge(units.assign(drawn=drawn), how="left")["drawn"].to_numpy()


def permuted_auc(recipe: Recipe, data: CohortDataModule, number: int) -> float:
    """Mean AUC over the folds of one permutation."""
    true, rows = data.labels, data.labelled
    data.labels = true.copy()
    data.labels[rows] = permute_by_patient(true[rows], data.groups[rows], recipe.seed + number)
    name, areas = recipe.permutation["model"], []
    try:
        for fold in recipe.cv.split(data.cohort(), recipe.val_size):
            data.use(fold)
            seed = fold_seed(recipe, fold)
            if name == NETWORK:
                model, _ = fit_network(recipe, data, seed)
                p = model.probabilities(model.logits(data, fold.test))
            else:
                baseline = choose_baselines(data, recipe.baselines)[name]
                p = fit_baseline(baseline, data, seed).predict(fold.test)
            patients = data.sheet.text("patient")[fold.test]
            areas.append(auc(*by_unit(p, data.labels[fold.test], patients)))
    finally:
        data.labels = true
    return float(np.nanmean(areas))
