from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats
from sklearn.metrics import roc_auc_score

from mslight.datamodules.table import TableDataModule
from mslight.statistics import sample_size
from mslight.statistics.features import feature_statistics

HERE = Path(__file__).parent


@pytest.fixture
def statistics(tmp_path, fitted):
    """statistics.csv of some log2 values (sample, feature), by feature in their order."""

    def statistics(logs, sheet, **settings):
        ids = [f"s{n}" for n in range(len(logs))]
        pd.DataFrame({"sample": ids, "patient": ids} | sheet).to_csv(
            tmp_path / "s.csv", index=False
        )
        table = pd.DataFrame(2 ** np.asarray(logs), ids).add_prefix("f")
        table.to_csv(tmp_path / "t.csv", index_label="sample")
        files = {"samples": tmp_path / "s.csv", "table": tmp_path / "t.csv"}
        data = fitted(TableDataModule(**files, **settings))
        found = feature_statistics(data.cohort, data.presentation).table
        return found.set_index("feature").loc[table.columns]

    return statistics


@pytest.mark.parametrize("design", ["two", "paired", "three", "value"])
def test_the_answers_are_limmas(design, statistics):
    cohort = pd.read_csv(HERE / "cohort.csv")
    limma = pd.read_csv(HERE / "limma.csv").query("design == @design")
    sheet = {"batch": cohort["batch"], "age": cohort["age"], "value": cohort["value"]}
    sheet["label"] = cohort["three" if design == "three" else "two"]
    sheet |= {"patient": cohort["pair"]} if design == "paired" else {}
    target = "regression" if design == "value" else "classification"
    found = statistics(
        cohort.filter(regex="^f").to_numpy(), sheet, covariates=["age"], target=target
    )
    exact = slice(10 if design == "three" else None)  # limma's F-test is approximate with gaps
    assert list(found["p_level"])[exact] == pytest.approx(list(limma["p"])[exact], rel=1e-4)
    unit = cohort["value"].std(ddof=0) if design == "value" else 1
    if design != "three":
        assert found["log2_fold_change"].to_numpy() == pytest.approx(unit * limma["change"], 1e-4)
        assert found["low"].to_numpy() == pytest.approx(unit * limma["low"], 1e-4)
    assert found["q"].to_numpy() == pytest.approx(stats.false_discovery_control(found["p"]))


def test_replicates_and_dilution_add_no_evidence(statistics):
    rng, label = np.random.default_rng(0), np.arange(30) % 2
    logs = rng.normal(20, 1, (30, 200)) + label[:, None] * (np.arange(200) == 0) * 2
    once = statistics(logs, {"label": label})
    who = np.arange(30).repeat(3)
    thrice = statistics(logs[who] + rng.normal(size=(90, 1)), {"label": label[who], "patient": who})
    assert np.abs(np.log10(thrice["p"] / once["p"])).max() < 0.5
    plain = statistics(logs, {"label": label}, normalize=None)
    assert plain["auc"].to_numpy() == pytest.approx([roc_auc_score(label, x) for x in logs.T])


def test_a_feature_that_differs_in_being_detected_is_found(statistics):
    rng, label = np.random.default_rng(1), np.arange(40) % 2
    batch, logs = np.where(np.arange(40) < 6, 1 - label, label), rng.normal(20, 1, (40, 25))
    logs[label == 0, 0] = logs[batch == 0, 1] = np.nan
    found = statistics(logs, {"label": label, "batch": batch})
    assert found["q"]["f0"] < 0.001 and np.isnan(found["log2_fold_change"]["f0"])
    assert list(found.loc["f0", ["detected_0", "detected_1"]]) == [0, 1]
    assert found["p_detection"]["f1"] > 0.5  # it goes with the batch


def test_a_class_that_is_a_batch_cannot_be_tested(statistics):
    label = np.arange(20) % 2
    logs = np.random.default_rng(0).normal(20, 1, (20, 10)) + 3 * label[:, None]
    assert statistics(logs, {"label": label, "batch": label})["p"].isna().all()


def test_paired_and_unpaired_patients_both_count_and_p_stays_uniform(statistics):
    rng, patient = np.random.default_rng(2), np.r_[np.arange(10).repeat(2), np.arange(10, 40)]
    label = np.arange(50) % 2
    logs = rng.normal(size=(40, 1000))[patient] * rng.uniform(0, 2, 1000)
    logs += rng.normal(20, 1, logs.shape)
    both = statistics(logs, {"label": label, "patient": patient})
    pairs = statistics(logs[:20], {"label": label[:20], "patient": patient[:20]})
    assert 0.03 < (both["p"] < 0.05).mean() < 0.075
    assert both["log2_fold_change"].std() < 0.85 * pairs["log2_fold_change"].std()


def test_hazard_ratios_are_coxs(statistics):
    rng = np.random.default_rng(3)
    logs = rng.normal(20, 1, (80, 5))
    time, event = rng.exponential(np.exp(20 - logs[:, 0])), (rng.random(80) < 0.7) * 1
    logs[:10, 0] = np.nan
    found = statistics(logs, {"time": time, "event": event}, target="survival")
    frame = pd.DataFrame({"z": logs[:, 0], "time": time, "event": event}).dropna()
    cox = CoxPHFitter().fit(frame.assign(z=frame["z"] / frame["z"].std()), "time", "event").summary
    expected = cox.loc["z", ["exp(coef)", "exp(coef) lower 95%"]].to_list()
    assert found.loc["f0", ["hazard_ratio", "hazard_ratio_low"]].to_list() == pytest.approx(
        expected, 1e-3
    )
    assert list(found.index[found["q"] < 0.01]) == ["f0"]


def test_a_validation_of_the_planned_size_has_the_planned_precision():
    rng, count = np.random.default_rng(0), sample_size.for_auc(0.8, 0.5, 0.05)
    cases = rng.normal(np.sqrt(2) * stats.norm.ppf(0.8), size=(400, count // 2))
    areas = stats.mannwhitneyu(cases, rng.normal(size=cases.shape), axis=1)[0] / (count // 2) ** 2
    assert 1.96 * areas.std() == pytest.approx(0.05, rel=0.1)
    assert sample_size.for_recall(0.9, 0.2, 0.05) == 692  # 138.3 cases, a fifth of the patients
    assert sample_size.for_r2(0.5, 0.05) == 769
