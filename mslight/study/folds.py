"""The work on one fold: every entry is fitted anew, and predicts the test patients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mslight.calls.held_out import Evidence
from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator, FitSummary, fit_once, importance
from mslight.estimators.ranks import computed_once
from mslight.estimators.ridge import Ridge
from mslight.evaluate.scorers import SCORERS, quick_score
from mslight.evaluate.splits import Fold
from mslight.study.entries import entries
from mslight.study.maps import locate
from mslight.study.recipe import NETWORK, Placement, Recipe
from mslight.targets import by_unit


@dataclass(frozen=True)
class ModelResult:
    """What one model made of a fold's test rows.

    Args:
        predictions: (row, output).
        columns: Further ones for predictions.csv.
        markers: Those that it chose, if it is a formula.
    """

    predictions: np.ndarray
    columns: dict[str, list[str]]
    markers: list[str]


@dataclass(frozen=True)
class FoldResult:
    """All that is kept of a fold, which is also what `resume` takes up.

    Args:
        models: By name.
        network: How the network was fitted.
        validation: Its scores on held-out patients of the training part, by metric.
        rankings: (seed, feature) its importances.
        located: What the method keeps for its maps, from the model that will be saved.
        evidence: That model's held-out predictions for the training part, if it has any.
    """

    models: dict[str, ModelResult]
    network: FitSummary
    validation: dict[str, float]
    rankings: np.ndarray
    located: dict[str, Any]
    evidence: Evidence | None


def run_fold(
    recipe: Recipe, cohort: Cohort, fold: Fold, placement: Placement, worker: int | None
) -> FoldResult:
    data, seed = recipe.serve(cohort, fold, worker), recipe.fold_seed(fold)
    placement = replace(placement, worker=worker)
    fitted: dict[str, Estimator] = {}
    for name, entry in entries(recipe, data, placement).items():
        fitted[name] = fit_once(entry.build(fitted), data, seed)
    reseeded = (
        recipe.network(placement.unrecorded()).fit(data, recipe.fold_seed(fold, number))
        for number in range(1, recipe.importance.seeds)
    )
    rankings = [_ranking(recipe, network, data) for network in (fitted[NETWORK], *reseeded)]
    return computed_once(
        lambda: FoldResult(
            {name: _model_result(model, data) for name, model in fitted.items()},
            fitted[NETWORK].summary(),
            _validation_scores(fitted[NETWORK], data),
            np.array(rankings),
            locate(fitted[recipe.save], data),
            own_evidence(fitted[recipe.save], data),
        )
    )


def predict_alone(
    recipe: Recipe, cohort: Cohort, fold: Fold, name: str, worker: int | None
) -> np.ndarray:
    """The test rows' predictions by one independent entry, of whose fit nothing is kept."""
    data = recipe.serve(cohort, fold, worker)
    model = entries(recipe, data, Placement(worker))[name].build({})
    return fit_once(model, data, recipe.fold_seed(fold)).predict(data, fold.test)


def own_evidence(model: Estimator, data: CohortDataModule) -> Evidence | None:
    """From the model's own held-out predictions, which are on the scale of its later ones."""
    if (validation := model.validation(data)) is None:
        return None
    (rows, found), cohort = validation, data.cohort
    return Evidence.of(cohort.target, found, cohort.outcomes[rows], cohort.groups[rows])


def _model_result(model: Estimator, data: CohortDataModule) -> ModelResult:
    rows, formula = data.fold.test, model.as_formula()
    markers = formula.features if formula else []
    return ModelResult(model.predict(data, rows), model.extra_columns(data, rows), markers)


def _ranking(recipe: Recipe, network: Estimator, data: CohortDataModule) -> np.ndarray:
    rows = data.fold.test if recipe.importance.held_out else data.fold.training
    return computed_once(lambda: importance(network, data, rows, recipe.importance.method))


def _validation_scores(model: Estimator, data: CohortDataModule) -> dict[str, float]:
    """On patients of the training part alone, so that a search may go by them."""
    if (validation := model.validation(data)) is None:
        return {}
    (rows, held_out), target = validation, data.cohort.target
    outcomes, groups = data.cohort.outcomes[rows], data.cohort.groups[rows]
    return {
        SCORERS[target.kind].metric: quick_score(target, held_out, outcomes, groups),
        "log_loss": target.loss(*by_unit(held_out, outcomes, groups)),
    }


def quick_fold(
    recipe: Recipe, cohort: Cohort, training: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """A quick linear model's predictions."""
    data = recipe.data.for_fold(cohort, Fold.of(training, test))
    return Ridge().fit(data, 0).predict(data, test)


def prediction_rows(cohort: Cohort, folds: list[Fold], results: list[FoldResult]) -> pd.DataFrame:
    """predictions.csv, a model at a time."""
    columns, parts = ["sample", "patient", *cohort.target.columns], []
    for name in results[0].models:
        for fold, result in zip(folds, results, strict=True):
            who, own = cohort.frame.loc[fold.test, columns].to_dict("list"), result.models[name]
            rows = pd.DataFrame({"model": name, "repeat": fold.repeat, "fold": fold.number, **who})
            parts.append(rows.join(cohort.target.calls(own.predictions)).assign(**own.columns))
    return pd.concat(parts, ignore_index=True)


def split_rows(cohort: Cohort, folds: list[Fold]) -> pd.DataFrame:
    """splits.csv."""
    parts = [
        cohort.frame.loc[getattr(fold, part)].assign(
            repeat=fold.repeat, fold=fold.number, part=part
        )
        for fold in folds
        for part in ("train", "val", "test")
    ]
    return pd.concat(parts)[["repeat", "fold", "sample", "patient", "part"]]
