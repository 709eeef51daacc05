"""One suite of checks, for every estimator that conf/ names and some of scikit-learn's."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mslight
from mslight.commands.app import CONF
from mslight.commands.build import build, build_recipe
from mslight.commands.train import compose_config
from mslight.estimators import Calibrated, Panel, Stack, Tuned
from mslight.estimators.base import load_estimator, save_estimator
from mslight.estimators.classical import as_estimator
from mslight.evaluate.scorers import quick_score
from mslight.study.store import Registry, read_content, write_content

NEIGHBOURS = [
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
]


def quickly(estimator):
    """With one setting to try, and few trees."""
    if isinstance(estimator, Tuned):
        grid = estimator.grid[0] if isinstance(estimator.grid, list) else estimator.grid
        few = {"n_estimators": [25]} if "n_estimators" in estimator.estimator.get_params() else {}
        one = {key: values[len(values) // 2 :][:1] for key, values in grid.items()}
        return replace(estimator, grid=one | few, folds=3, repeats=1)
    return estimator


def named_in_conf():
    found = {}
    for experiment in ("table", "spectra", "swath", "tma"):
        config = compose_config([f"experiment={experiment}", "data.samples=s.csv"])
        found = build_recipe(config).estimators | found
    assert len(list(CONF.glob("estimators/*.yaml"))) == 6, "add the new file's experiment above"
    stacks = build(config["stacks"]).items()
    return found | {
        f"{stack}_{n}": each for stack, members in stacks for n, each in members.items()
    }


forest = as_estimator(RandomForestClassifier(20))
ESTIMATORS = {name: quickly(each) for name, each in named_in_conf().items()} | {
    "panel": Panel(3, LogisticRegression()),
    "lda": as_estimator(LinearDiscriminantAnalysis()),
    "neighbours": as_estimator(KNeighborsClassifier()),
    "pipeline": as_estimator(make_pipeline(StandardScaler(), LogisticRegression())),
    "two_of_a_kind": Stack({"a": forest, "b": Calibrated(Tuned(LogisticRegression()))}),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_learns_explains_and_loads_to_the_same_numbers(name, planted, tmp_path):
    data = planted((estimator := ESTIMATORS[name]).target)
    cohort, rows = data.cohort, data.fold.test
    fitted = estimator.fit(data, 0)
    found = fitted.predict(data, rows)
    least = 0.4 if estimator.target == "regression" else 0.75
    assert quick_score(cohort.target, found, cohort.outcomes[rows], rows) > least
    assert fitted.predict(data, rows[:1]) == pytest.approx(found[:1], abs=1e-5)
    if fitted.can_be_saved:
        moves = fitted.explain(data, rows, np.zeros(len(rows), int), "integrated_gradients")
        assert np.abs(moves).mean(axis=0).argmax() < 3
        write_content({"format": 3, "it": save_estimator(fitted, tmp_path)}, tmp_path)
        loaded = load_estimator(tmp_path, read_content(tmp_path, 3)["it"], Registry(NEIGHBOURS))
        assert loaded.predict(data, rows) == pytest.approx(found)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_held_out_patients_were_not_seen(name, planted):
    """Labels are noise, and duplicates nearly alike: a fit that saw a patient would know them."""
    data = planted((estimator := ESTIMATORS[name]).target, signal=False)
    cohort, rows = data.cohort, data.fold.training
    held_out = estimator.fit(data, 0).held_out(data, 0)
    most = 0.2 if estimator.target == "regression" else 0.72
    assert quick_score(cohort.target, held_out, cohort.outcomes[rows], cohort.groups[rows]) < most


def test_any_estimator_serves_from_the_command_line_under_any_name(quick, serum, tmp_path):
    words = [
        "+estimators.network_lda._target_=sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        "+estimators.knn._target_=sklearn.neighbors.KNeighborsClassifier",
        "+stacks.linear.logistic=${estimators.logistic}",
        "model.direct=linear",
        "baselines=[network_lda,knn]",
    ]
    run = mslight.train(quick(*words, "save=knn", "cv=holdout", f"output={tmp_path}"))
    assert set(run.metrics["shares"]) == {"network", "ridge", "logistic"}
    assert any("holds the training samples" in note for note in run.metrics["notes"])
    assert run.scores["auc"][["network_lda", "knn"]].min() > 0.6
    calls = run.load_model(NEIGHBOURS).predict(serum / "samples.csv", serum / "peaks.csv")
    assert len(calls) == 93
