"""The learning curve: the saved model's validation again, on parts of each fold's patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.evaluate.results import Results
from mslight.evaluate.splits import Fold, patients_per_class, set_aside, with_validation
from mslight.study.folds import ModelResult, predict_alone
from mslight.study.recipe import Recipe

SHARES = (0.2, 0.4, 0.6, 0.8)
FEWEST = 4  # training patients of each class


def smaller_folds(recipe: Recipe, cohort: Cohort, folds: list[Fold]) -> list[Fold]:
    """For each share that leaves enough patients, all folds. Each part holds the smaller ones."""
    found = []
    for share in SHARES if recipe.learning_curve else ():
        parts = [_part(cohort.frame.loc[f.training], share, recipe.fold_seed(f)) for f in folds]
        counts = (patients_per_class(p["label"].to_numpy(), p["group"].to_numpy()) for p in parts)
        if all(count.min() >= FEWEST for count in counts):
            splits = (with_validation(part, recipe.val_size, recipe.cv.seed) for part in parts)
            pairs = zip(folds, splits, strict=True)
            found += [replace(fold, train=train, val=val) for fold, (train, val) in pairs]
    return found


def _part(training: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    labels, groups = training["label"].to_numpy(), training["group"].to_numpy()
    return training[set_aside(labels, groups, share, seed)]


def predict_fold(recipe: Recipe, cohort: Cohort, fold: Fold, worker: int | None) -> ModelResult:
    return ModelResult(predict_alone(recipe, cohort, fold, recipe.save, worker), {}, [])


def curve(
    results: Results, folds: list[Fold], smaller: list[tuple[Fold, ModelResult]]
) -> pd.DataFrame:
    """`patients, value, low, high`. `smaller` has all `folds` at one size, then at the next."""
    cohort, points = results.cohort, []

    def patients(folds: list[Fold]) -> float:
        return float(np.mean([cohort.loc[fold.training, "patient"].nunique() for fold in folds]))

    for start in range(0, len(smaller), len(folds)):
        own = smaller[start : start + len(folds)]
        rows = [
            cohort.loc[fold.test].assign(
                model=results.lead,
                repeat=fold.repeat,
                fold=fold.number,
                **dict(zip(results.target.predicted, found.predictions.T, strict=True)),
            )
            for fold, found in own
        ]
        scorer = results.scorer(pd.concat(rows))
        points.append((patients([f for f, _ in own]), *scorer.design.interval(scorer.headline)))
    points.append((patients(folds), *results.score(results.lead)))
    return pd.DataFrame(points, columns=["patients", "value", "low", "high"])
