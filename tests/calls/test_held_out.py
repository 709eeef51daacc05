"""Conformal sets, intervals and thresholds, against fresh draws and against MAPIE."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.regression import SplitConformalRegressor
from scipy.special import softmax
from sklearn.linear_model import LinearRegression

from mslight.calls.held_out import HeldOut
from mslight.targets import Classes, Value

THREE = Classes(["a", "b", "c"], "a")


def draw(rng, counts, replicates=1):
    labels = np.repeat(np.arange(len(counts)), counts)
    logits = rng.normal(size=(len(labels), len(counts))) + np.eye(len(counts))[labels] * [2, 1, 0.5]
    patients = np.arange(len(labels)).repeat(replicates)
    logits = logits[patients] + rng.normal(0, 0.3, (len(patients), len(counts)))
    return softmax(logits, axis=1), labels[patients], patients


@pytest.mark.parametrize("replicates", [1, 4])
def test_each_class_is_among_its_patients_candidates_and_no_more_often_than_needed(replicates):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        held_out = HeldOut.of(THREE, *draw(rng, [99, 39, 9], replicates))
        p, labels, _ = draw(rng, [100] * 3)
        sets = held_out.candidates(p, 0.9)
        assert sets[np.arange(300), p.argmax(axis=1)].all()
        covered.append([sets[labels == k, k].mean() for k in range(3)])
    assert np.min(np.mean(covered, axis=0)) > 0.885 and np.mean(covered, axis=0)[:2].max() < 0.92


def test_a_rare_class_does_not_make_every_call_uncertain():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [40, 40, 4])
    p = softmax(rng.normal(size=(84, 3)) + 6 * np.eye(3)[labels], axis=1)
    assert (HeldOut.of(THREE, p, labels, np.arange(84)).candidates(p, 0.9).sum(axis=1) == 1).all()


@given(st.integers(11, 60), st.sampled_from([0.5, 0.8, 0.9]))
def test_an_interval_is_mapies(count, confidence):
    rng = np.random.default_rng(count)
    x, values = rng.normal(size=(count, 1)), rng.normal(size=count)
    model = LinearRegression().fit(x, values)
    peer = SplitConformalRegressor(model, confidence).conformalize(x, values)
    low, high = peer.predict_interval(x[:1])[1].ravel()
    own = HeldOut.of(Value(["", ""], "", 0), model.predict(x)[:, None], values, np.arange(count))
    errors = np.sort(np.abs(model.predict(x) - values))
    # MAPIE rounds its quantile up, which may take the next error.
    assert np.searchsorted(errors, (high - low) / 2 - 1e-9) - np.searchsorted(
        errors, own.margin(confidence) - 1e-9
    ) in (0, 1)


@pytest.mark.parametrize("wanted", [(0.9, None), (None, 0.95)])
def test_a_threshold_holds_in_most_new_cohorts(wanted):
    rng, reached = np.random.default_rng(0), []
    p, labels, _ = draw(rng, [4000, 4000, 4000])
    for _ in range(100):
        called = p[:, 0] >= HeldOut.of(THREE, *draw(rng, [60, 100, 100])).threshold(0, *wanted)
        reached.append(called[labels == 0].mean() if wanted[0] else 1 - called[labels > 0].mean())
    rate = wanted[0] or wanted[1]
    assert np.mean(np.array(reached) >= rate) > 0.75 and np.mean(reached) < rate + 0.06
