"""Scores and models for values and survival, against scikit-learn and lifelines."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from sklearn.metrics import mean_absolute_error, r2_score

from mslight.estimators.plain import CoxRidge
from mslight.evaluate.outcomes import kaplan_meier
from mslight.evaluate.scorers import scorer_for
from mslight.models.objectives import Cox
from mslight.report.figures import net_benefit
from mslight.targets import Survival, Value, survival

VALUE, SURVIVAL = Value([""], "", 0), Survival([""], "", 0)


def frame(count, **columns):
    ids = np.arange(count)
    return pd.DataFrame({"repeat": 0, "fold": ids % 2, "group": ids, "label": ""} | columns)


def follow_up(rng, risk):
    failure, censoring = rng.exponential(np.exp(-risk)), rng.exponential(2, len(risk))
    return np.c_[np.minimum(failure, censoring), failure <= censoring]


def test_values_are_scored_as_scikit_learn_does():
    value, noise = np.random.default_rng(0).normal(50, 9, (2, 60))
    rows = frame(60, value=value, predicted=0.8 * value + 0.2 * noise)
    found, folds = scorer_for(rows, VALUE).summary(), [f for _, f in rows.groupby("fold")]
    for name, score in (("r2", r2_score), ("mae", mean_absolute_error)):
        expected = np.mean([score(fold["value"], fold["predicted"]) for fold in folds])
        assert found[name]["low"] < found[name]["value"] == pytest.approx(expected)
    assert found["r2_pooled"]["value"] == pytest.approx(r2_score(value, rows["predicted"]))


@given(st.integers(0, 10_000))
def test_the_c_index_and_the_curves_are_those_of_lifelines_with_ties(seed):
    rng = np.random.default_rng(seed)
    time, risk, event = rng.integers(0, 8, 40), rng.integers(0, 5, 40), rng.random(40) < 0.6
    found = scorer_for(frame(40, time=time, event=event, risk=risk), SURVIVAL).pooled.value
    assert found == pytest.approx(concordance_index(time, -risk, event))
    times, free, _ = kaplan_meier(np.c_[time, event])
    curve = KaplanMeierFitter().fit(time, event).survival_function_at_times(times[1:])
    assert free[1:] == pytest.approx(curve.to_numpy())


def test_cox_coefficients_are_those_of_lifelines():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 3))
    outcomes = follow_up(rng, x @ [1, -0.5, 0])
    table = pd.DataFrame(np.c_[x, outcomes], columns=["a", "b", "c", "time", "event"])
    expected = CoxPHFitter().fit(table, "time", "event").params_.to_numpy()
    assert CoxRidge(1e-6).fit(x, outcomes).coef_ == pytest.approx(expected, abs=1e-3)
    networks = Cox(1).loss(torch.tensor(x[:, :1]), torch.tensor(outcomes)).sum()
    assert networks.item() == pytest.approx(survival.partial_likelihood(x[:, 0], outcomes)[0])


@pytest.mark.parametrize("target", [VALUE, SURVIVAL], ids=lambda target: target.kind)
def test_the_interval_on_a_test_set_covers_the_truth(target):
    def score(count, seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=count)
        time, event = follow_up(rng, x).T
        value = x + rng.normal(size=count)
        rows = frame(count, fold=0, risk=x, time=time, event=event, predicted=x, value=value)
        scorer = scorer_for(rows, target)
        return scorer.design.interval(scorer.headline)

    truth = score(4000, 999).value
    covered = [low <= truth <= high for _, low, high in (score(50, seed) for seed in range(200))]
    assert 0.92 <= np.mean(covered) < 1


def test_net_benefit_by_hand():
    truth, risk = np.array([True, True, False, False]), np.array([0.9, 0.1, 0.6, 0.1])
    assert net_benefit(truth, risk, np.array([0.2, 0.75])) == pytest.approx([3 / 16, 1 / 4])
