"""The work on one fold. Each function fits all anew, and returns what `resume` keeps."""

from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator, against_the_rest, importance
from mslight.estimators.network import Network
from mslight.estimators.ridge import Ridge
from mslight.estimators.stack import Stack
from mslight.evaluate.importance import TOP
from mslight.evaluate.results import (
    ALONE,
    COVARIATES,
    DIRECT,
    NETWORK,
    ON_TABLE,
    PANEL,
    TOP_TEN,
    WITH_COVARIATES,
)
from mslight.evaluate.scorers import SCORERS, quick_score
from mslight.evaluate.shift import distance
from mslight.evaluate.splits import Fold
from mslight.methods.base import Prepared
from mslight.study.maps import locate
from mslight.study.recipe import Recipe
from mslight.targets import by_unit
from mslight.transforms.scaling import Scaling


def network_fold(
    recipe: Recipe, cohort: Cohort, fold: Fold, worker: int | None, **recording: Any
) -> dict[str, Any]:
    data = recipe.serve(cohort, fold, worker)
    model = recipe.network(worker, **recording).fit(data, recipe.fold_seed(fold))
    network = model.members[NETWORK] if isinstance(model, Stack) else model
    assert isinstance(network, Network)
    probabilities = _with_and_without_network(model, data)
    if recipe.importance.top_ten:
        # Chosen on the training part, or the test patients would pick their own features.
        ranking = importance(model, data, fold.training, recipe.importance.method)
        leading = np.argsort(-ranking, kind="stable").argsort() < TOP
        probabilities[TOP_TEN] = _on_some(recipe, data, leading, worker)
    if len(sources := data.prepared.sources()) > 1:
        probabilities |= {
            ON_TABLE + n: _on_some(recipe, data, m, worker) for n, m in sources.items()
        }
    probabilities |= _with_covariates(recipe, NETWORK, model, data)
    return {
        "probabilities": probabilities,
        "calls": {NETWORK: model.calls(data, fold.test)},
        "located": locate(model, data) if recipe.save == NETWORK else {},
        "curves": network.curves,
        "description": model.describe(),
        "shares": model.shares if isinstance(model, Stack) else {},
        "validation": _validation_scores(model, data),
        "distances": distance(data.prepared.values[fold.test]),
        "rankings": _rankings(recipe, model, data, worker),
    }


def _with_and_without_network(model: Estimator, data: CohortDataModule) -> dict[str, np.ndarray]:
    if not isinstance(model, Stack):
        return {NETWORK: model.predict(data, data.fold.test)}
    each = {name: member.predict(data, data.fold.test) for name, member in model.members.items()}
    classical = model.without(data, NETWORK).combine(data.cohort.target, each)
    return {
        NETWORK: model.combine(data.cohort.target, each),
        ALONE: each[NETWORK],
        DIRECT: classical,
    }


def _on_some(
    recipe: Recipe, data: CohortDataModule, features: np.ndarray, worker: int | None
) -> np.ndarray:
    """The predictions of a network that sees only the features of a mask."""
    few = data.but(prepared=data.prepared.only(features))
    return recipe.network(worker).fit(few, recipe.fold_seed(data.fold)).predict(few, data.fold.test)


def _with_covariates(
    recipe: Recipe, name: str, model: Estimator, data: CohortDataModule
) -> dict[str, np.ndarray]:
    """A linear model on the covariates and the model's score, which in training is held out."""
    if COVARIATES not in data.views:
        return {}
    fold, target, seed = data.fold, data.cohort.target, recipe.fold_seed(data.fold)
    scores = np.zeros((len(data.cohort.labels), len(target.predicted)))
    scores[fold.training] = target.unlink(model.held_out(data, seed))
    scores[fold.test] = target.unlink(model.predict(data, fold.test))
    scores = against_the_rest(scores)
    covariates = data.views[COVARIATES](np.arange(len(scores)))
    both = np.c_[Scaling.fit(scores[fold.training])(scores), covariates]
    joined = data.but(prepared=Prepared(values=both))
    return {
        name + WITH_COVARIATES: recipe.linear(data).fit(joined, seed).predict(joined, fold.test)
    }


def _validation_scores(model: Estimator, data: CohortDataModule) -> dict[str, float]:
    """On patients of the training part alone, so that a search may go by them."""
    if not isinstance(model, Network) or model.model.holds_parts_out:
        rows, held_out = data.fold.training, model.held_out(data, 0)
    elif len(rows := data.fold.val):
        held_out = model.predict(data, rows)
    else:
        return {}
    target, outcomes, groups = (
        data.cohort.target,
        data.cohort.outcomes[rows],
        data.cohort.groups[rows],
    )
    return {
        SCORERS[target.kind].metric: quick_score(target, held_out, outcomes, groups),
        "log_loss": target.loss(*by_unit(held_out, outcomes, groups)),
    }


def _rankings(
    recipe: Recipe, model: Estimator, data: CohortDataModule, worker: int | None
) -> list[np.ndarray]:
    chosen, fold = recipe.importance, data.fold
    rows = fold.test if chosen.held_out else fold.training
    others = (
        recipe.network(worker).fit(data, recipe.fold_seed(fold, n)) for n in range(1, chosen.seeds)
    )
    return [importance(each, data, rows, chosen.method) for each in (model, *others)]


def baseline_fold(recipe: Recipe, cohort: Cohort, fold: Fold, worker: int | None) -> dict[str, Any]:
    data, seed = recipe.data.on(cohort, fold), recipe.fold_seed(fold)
    baselines = recipe.choose_baselines(data).items()
    fitted = {name: each.fit(data, seed) for name, each in baselines}
    found = {name: each.predict(data, fold.test) for name, each in fitted.items()}
    if panel := fitted.get(PANEL):
        found |= _with_covariates(recipe, PANEL, panel, data)
    return {"probabilities": found, "calls": {}, "markers": panel.needs() if panel else []}


def quick_fold(
    recipe: Recipe, cohort: Cohort, training: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """A quick linear model's predictions."""
    data = recipe.data.on(cohort, Fold.of(training, test))
    return Ridge().fit(data, 0).predict(data, test)


def prediction_rows(cohort: Cohort, fold: Fold, found: dict[str, Any]) -> list[pd.DataFrame]:
    """A fold's part of predictions.csv."""
    who = cohort.frame.loc[fold.test, ["sample", "patient", *cohort.target.columns]].to_dict("list")
    return [
        pd.DataFrame({"model": name, "repeat": fold.repeat, "fold": fold.number, **who})
        .join(cohort.target.calls(np.array(probabilities, float)))
        .assign(**found["calls"].get(name, {}))
        for name, probabilities in found["probabilities"].items()
    ]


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
