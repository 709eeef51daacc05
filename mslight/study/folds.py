"""The work on one fold. Each function fits all anew, and returns what `resume` keeps."""

from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator, importance
from mslight.estimators.network import Network
from mslight.estimators.ridge import Ridge
from mslight.estimators.stack import Stack
from mslight.evaluate.calibrate import by_unit
from mslight.evaluate.importance import TOP
from mslight.evaluate.metrics import auc, call_columns
from mslight.evaluate.results import ALONE, DIRECT, NETWORK, TOP_TEN
from mslight.evaluate.shift import distance
from mslight.evaluate.splits import Fold
from mslight.study.maps import locate
from mslight.study.recipe import Recipe
from mslight.targets import balanced_weights


def network_fold(
    recipe: Recipe, cohort: Cohort, fold: Fold, worker: int | None, **recording: Any
) -> dict[str, Any]:
    data = recipe.serve(cohort, fold, worker)
    model = recipe.network(worker, **recording).fit(data, recipe.fold_seed(fold))
    network = model.members[NETWORK] if isinstance(model, Stack) else model
    assert isinstance(network, Network)
    probabilities = _with_and_without_network(model, data)
    if recipe.importance.top_ten:
        probabilities[TOP_TEN] = _on_top_ten(recipe, model, data, worker)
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
    classical = model.without(data, NETWORK).combine(each)
    return {NETWORK: model.combine(each), ALONE: each[NETWORK], DIRECT: classical}


def _on_top_ten(
    recipe: Recipe, model: Estimator, data: CohortDataModule, worker: int | None
) -> np.ndarray:
    # Chosen on the training part, or the test patients would pick their own features.
    ranking = importance(model, data, data.fold.training, recipe.importance.method)
    leading = np.argsort(-ranking, kind="stable").argsort() < TOP
    few = data.but(prepared=data.prepared.only(leading))
    return recipe.network(worker).fit(few, recipe.fold_seed(data.fold)).predict(few, data.fold.test)


def _validation_scores(model: Estimator, data: CohortDataModule) -> dict[str, float]:
    """On patients of the training part alone, so that a search may go by them."""
    if isinstance(model, Stack):
        rows, held_out = data.fold.training, model.held_out(data, 0)
    elif len(rows := data.fold.val):
        held_out = model.predict(data, rows)
    else:
        return {}
    p, labels = by_unit(held_out, data.cohort.labels[rows], data.cohort.groups[rows])
    losses = -np.log(p[np.arange(len(p)), labels].clip(1e-15))
    return {"auc": auc(p, labels), "log_loss": np.mean(balanced_weights(labels) * losses)}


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
    found = {name: each.fit(data, seed).predict(data, fold.test) for name, each in baselines}
    return {"probabilities": found, "calls": {}}


def quick_fold(
    recipe: Recipe, cohort: Cohort, training: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """A quick linear model's probabilities."""
    data = recipe.data.on(cohort, Fold.of(training, test))
    return Ridge().fit(data, 0).predict(data, test)


def prediction_rows(cohort: Cohort, fold: Fold, found: dict[str, Any]) -> list[pd.DataFrame]:
    """A fold's part of predictions.csv."""
    who = cohort.frame.loc[fold.test, ["sample", "patient", "label"]].to_dict("list")
    return [
        pd.DataFrame({"model": name, "repeat": fold.repeat, "fold": fold.number, **who})
        .join(call_columns(np.array(probabilities), cohort.target.names, cohort.target.positive))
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
