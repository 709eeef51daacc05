"""The work on one fold. Each function returns what `resume` keeps of it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.evaluate import shift
from mslight.evaluate.baselines import Baseline
from mslight.evaluate.calibrate import balanced_weights, by_unit
from mslight.evaluate.importance import TOP, feature_importance
from mslight.evaluate.metrics import auc, call_columns
from mslight.evaluate.results import DIRECT, NETWORK, TOP_TEN
from mslight.evaluate.splits import Fold
from mslight.models.base import Classifier
from mslight.study.network import Epoch, fit_network
from mslight.study.recipe import Recipe


def fold_seed(recipe: Recipe, fold: Fold, extra: int = 0) -> int:
    """The same whichever folds ran before."""
    entropy = [recipe.seed, fold.repeat, fold.number, extra]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] % 2**30)


def network_fold(
    recipe: Recipe, data: CohortDataModule, fold: Fold, report: Callable[[Epoch], None]
) -> dict[str, Any]:
    data.use(fold)
    model, epochs = fit_network(recipe, data, fold_seed(recipe, fold), report)
    logits = model.logits(data, fold.test)
    found: dict[str, Any] = {
        "probabilities": {NETWORK: model.probabilities(logits)},
        "calls": {NETWORK: model.calls(logits, data.classes)},
        "epochs": epochs,
        "gate": float(model.gate),
        "network": model.describe(),
        "validation": _validation_scores(model, data, fold),
        "distances": shift.distance(data.values(fold.test)),
        "rankings": _rankings(recipe, model, data, fold),
    }
    if model.direct is not None:
        alone = model.logits(data, fold.test, branch=False)
        found["probabilities"][DIRECT] = model.probabilities(alone)
    if recipe.importance["top_ten"]:
        # Chosen on the training part, or the test patients would pick their own features.
        ranking = feature_importance(model, data, fold.known, recipe.importance["method"])
        data.keep_only(np.argsort(-ranking, kind="stable")[:TOP])
        small, _ = fit_network(recipe, data, fold_seed(recipe, fold))
        found["probabilities"][TOP_TEN] = small.probabilities(small.logits(data, fold.test))
    return found


def _validation_scores(model: Classifier, data: CohortDataModule, fold: Fold) -> dict[str, float]:
    if not len(fold.val):
        return {}
    rows = fold.val
    p, labels = by_unit(model.probabilities(model.val_logits), data.labels[rows], data.groups[rows])
    surprise = -np.log(p[np.arange(len(p)), labels].clip(1e-15))
    return {"auc": auc(p, labels), "log_loss": np.mean(balanced_weights(labels) * surprise)}


def _rankings(
    recipe: Recipe, model: Classifier, data: CohortDataModule, fold: Fold
) -> list[np.ndarray]:
    method = recipe.importance["method"]
    rows = fold.test if recipe.importance["held_out"] else fold.known
    rankings = [feature_importance(model, data, rows, method)]
    for extra in range(1, recipe.importance["seeds"]):
        other, _ = fit_network(recipe, data, fold_seed(recipe, fold, extra))
        rankings.append(feature_importance(other, data, rows, method))
    return rankings


def choose_baselines(data: CohortDataModule, names: list[str] | None) -> dict[str, Baseline]:
    offered = data.baselines()
    if unknown := [name for name in names or () if name not in offered]:
        raise InputError(f"There is no baseline {listing(unknown)}. Use {listing(offered, 30)}.")
    chosen = offered if names is None else {name: offered[name] for name in names}
    return chosen | data.sheet_baselines()


def fit_baseline(baseline: Baseline, data: CohortDataModule, seed: int) -> Baseline:
    assert data.fold is not None
    rows = data.fold.known
    return baseline.fit(rows, data.labels[rows], data.groups[rows], seed)


def baseline_fold(recipe: Recipe, data: CohortDataModule, fold: Fold) -> dict[str, Any]:
    data.use(fold)
    baselines = choose_baselines(data, recipe.baselines)
    return {
        "probabilities": {
            name: fit_baseline(baselines.pop(name), data, fold_seed(recipe, fold)).predict(
                fold.test
            )
            for name in list(baselines)
        },
        "calls": {},
    }


def quick_fold(data: CohortDataModule, train: np.ndarray, test: np.ndarray) -> np.ndarray:
    data.use(Fold(train, train[:0], test))
    return fit_baseline(Baseline("logistic", data.values, {"C": [0.01]}), data, 0).predict(test)


def prediction_rows(data: CohortDataModule, fold: Fold, found: dict[str, Any]) -> pd.DataFrame:
    """A fold's part of predictions.csv."""
    who = {role: data.sheet.text(role)[fold.test] for role in ("sample", "patient")}
    who["label"] = np.array(data.classes, object)[data.labels[fold.test]]
    frames = [
        pd.DataFrame({"model": name, "repeat": fold.repeat, "fold": fold.number, **who})
        .join(call_columns(np.array(probabilities), data.classes, data.positive))
        .assign(**found["calls"].get(name, {}))
        for name, probabilities in found["probabilities"].items()
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def split_rows(data: CohortDataModule, folds: list[Fold]) -> pd.DataFrame:
    """splits.csv."""
    who = data.cohort()[["sample", "patient"]]
    parts = [
        who.loc[getattr(fold, part)].assign(repeat=fold.repeat, fold=fold.number, part=part)
        for fold in folds
        for part in ("train", "val", "test")
    ]
    return pd.concat(parts)[["repeat", "fold", "sample", "patient", "part"]]
