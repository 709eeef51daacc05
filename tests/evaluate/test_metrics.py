import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from mslight.evaluate.paired import corrected_t_test, holm
from mslight.evaluate.scorers import scorer_for
from mslight.targets import Classes


def predictions(classes, count=90):
    rng = np.random.default_rng(0)
    labels = rng.integers(len(classes), size=count)
    votes = rng.integers(1, 5, (count, len(classes))) + 2 * np.eye(len(classes))[labels]  # ties
    frame = pd.DataFrame(votes / votes.sum(axis=1, keepdims=True), columns=list(classes))
    return frame.add_prefix("p_").assign(
        label=np.array(list(classes))[labels], group=frame.index, repeat=0, fold=0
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
    found = scorer_for(frame, Classes(list(classes), "a")).summary()
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)


def test_the_interval_counts_patients_not_samples():
    frame = predictions("ab")
    truth, p = frame["label"].to_numpy() == "b", frame["p_b"].to_numpy()
    draws = np.random.default_rng(1).integers(90, size=(400, 90))
    expected = np.percentile([metrics.roc_auc_score(truth[d], p[d]) for d in draws], [2.5, 97.5])
    found = scorer_for(pd.concat([frame] * 5), Classes(["a", "b"], "b")).summary()["auc"]
    assert [found["low"], found["high"]] == pytest.approx(expected, abs=0.03)


def test_a_fold_with_one_class_has_no_auc():
    frame = predictions("ab")
    frame.loc[frame.index[frame["label"] == "a"][:5], "fold"] = 1
    found = scorer_for(frame, Classes(["a", "b"], "b")).summary()
    for name, rows in {"auc": frame[frame["fold"] == 0], "auc_pooled": frame}.items():
        expected = metrics.roc_auc_score(rows["label"] == "b", rows["p_b"])
        assert found[name]["value"] == pytest.approx(expected)
    assert found["auc"]["folds"] == 1


def test_figures_about_calls_come_from_the_matrix_of_all_folds():
    frame = predictions("ab").assign(fold=np.minimum(np.arange(90) // 4, 4))
    truth, called = frame["label"] == "b", frame["p_b"] > frame["p_a"]
    found = scorer_for(frame, Classes(["a", "b"], "b")).summary()
    assert found["ppv"]["value"] == pytest.approx(metrics.precision_score(truth, called))
    assert found["f1_b"]["value"] == pytest.approx(metrics.f1_score(truth, called))


def test_a_perfect_score_on_few_patients_is_not_certain():
    frame = predictions("ab", 12)
    frame = frame.assign(p_b=1.0 * (frame["label"] == "b"), p_a=1.0 * (frame["label"] == "a"))
    found = scorer_for(frame, Classes(["a", "b"], "b")).summary()
    assert found["auc"]["value"] == 1 and found["auc"]["low"] < 0.8
    wilson = stats.binomtest(count := int(frame["p_b"].sum()), count).proportion_ci(method="wilson")
    assert found["sensitivity"]["low"] == pytest.approx(wilson.low)


def test_on_noise_the_intervals_of_a_score_and_of_a_difference_cover_the_truth():
    labels, fold, missed = np.arange(60) % 2, np.arange(60) // 12, []
    frame = pd.DataFrame({"label": np.array(["a", "b"])[labels], "fold": fold, "repeat": 0})
    for seed in range(300):
        x, scorers = np.random.default_rng(seed).normal(size=(60, 100)), []
        for power in (1, 3):
            shifts = np.array([(2 * labels[fold != k] - 1) @ x[fold != k] / 48 for k in range(5)])
            p = stats.norm.cdf((x * shifts[fold] ** power).sum(axis=1))
            held_out = frame.assign(p_a=1 - p, p_b=p, group=frame.index)
            scorers.append(scorer_for(held_out, Classes(["a", "b"], "b"), test_share=0.2))
        score = scorers[0].design.interval(scorers[0].headline)
        gap = scorers[0].design.difference(*(scorer.headline for scorer in scorers))
        missed.append([not score.low <= 0.5 <= score.high, not gap.low <= 0 <= gap.high])
    assert (np.mean(missed, axis=0) <= 0.07).all() and np.mean(missed) > 0.005


def test_overlapping_folds_weaken_the_t_test():
    differences = np.array([0.03, 0.01, 0.04, -0.01, 0.02])
    plain = stats.ttest_1samp(differences, 0).pvalue
    assert corrected_t_test(differences, 0) == pytest.approx(plain)
    assert corrected_t_test(differences, 0.25) > plain
    assert holm(np.array([0.04, 0.01, 0.03]), 3) == pytest.approx([0.06, 0.03, 0.06])
