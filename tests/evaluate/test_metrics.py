import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from mslight.evaluate.metrics import Scorer
from mslight.evaluate.paired import corrected_t_test, holm
from mslight.evaluate.threshold import choose_threshold


def predictions(classes, count=90):
    rng = np.random.default_rng(0)
    labels = rng.integers(len(classes), size=count)
    votes = rng.integers(1, 5, (count, len(classes))) + 2 * np.eye(len(classes))[labels]  # ties
    frame = pd.DataFrame(votes / votes.sum(axis=1, keepdims=True), columns=list(classes))
    return frame.add_prefix("p_").assign(
        label=np.array(list(classes))[labels], patient=frame.index.astype(str), repeat=0, fold=0
    )


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_scores_agree_with_scikit_learn(classes):
    frame = predictions(classes)
    truth, p = frame["label"].to_numpy(str), frame.filter(like="p_").to_numpy()
    called = np.array(list(classes))[p.argmax(axis=1)]
    scores = p[:, 1] if classes == "ab" else p
    is_a, called_a = truth == "a", called == "a"
    expected = {
        "auc": metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        "accuracy": metrics.accuracy_score(truth, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
        "f1_micro": metrics.f1_score(truth, called, average="micro"),
        "f1_macro": metrics.f1_score(truth, called, average="macro"),
        "f1_a": metrics.f1_score(is_a, called_a),
        "sensitivity": metrics.recall_score(is_a, called_a),
        "specificity": metrics.recall_score(~is_a, ~called_a),
        "ppv": metrics.precision_score(is_a, called_a),
        "npv": metrics.precision_score(~is_a, ~called_a),
        "youden": metrics.balanced_accuracy_score(is_a, called_a, adjusted=True),
        "brier": metrics.brier_score_loss(truth, p),
        "log_loss": metrics.log_loss(truth, p),
    }
    found = Scorer(frame["patient"], list(classes), "a").summary(frame)
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)


def test_the_interval_resamples_patients_not_samples():
    frame = predictions("ab")
    truth, p = frame["label"].to_numpy() == "b", frame["p_b"].to_numpy()
    draws = np.random.default_rng(1).integers(90, size=(400, 90))
    expected = np.percentile([metrics.roc_auc_score(truth[d], p[d]) for d in draws], [2.5, 97.5])
    found = Scorer(frame["patient"], ["a", "b"], "b").summary(pd.concat([frame] * 5))["auc"]
    assert [found["low"], found["high"]] == pytest.approx(expected, abs=0.02)


def test_a_fold_with_one_class_has_no_auc():
    frame = predictions("ab")
    frame.loc[frame.index[frame["label"] == "a"][:5], "fold"] = 1
    found = Scorer(frame["patient"], ["a", "b"], "b").summary(frame)
    for name, rows in {"auc": frame[frame["fold"] == 0], "auc_pooled": frame}.items():
        expected = metrics.roc_auc_score(rows["label"] == "b", rows["p_b"])
        assert found[name]["value"] == pytest.approx(expected)
    assert found["auc"]["folds"] == 1


def test_overlapping_folds_weaken_the_t_test():
    differences = np.array([0.03, 0.01, 0.04, -0.01, 0.02])
    plain = stats.ttest_1samp(differences, 0).pvalue
    assert corrected_t_test(differences, 0) == pytest.approx(plain)
    assert corrected_t_test(differences, 0.25) > plain
    assert holm(np.array([0.04, 0.01, 0.03]), 3) == pytest.approx([0.06, 0.03, 0.06])


def test_a_threshold_reaches_what_was_asked():
    scores, positive = np.arange(20) / 20, np.arange(20) % 2 == 1
    assert (scores[positive] >= choose_threshold(scores, positive, 0.9, None)).mean() == 0.9
    assert (scores[~positive] < choose_threshold(scores, positive, None, 0.8)).mean() == 0.8
