"""One patient's call: its status, its reason, and the ways in which it could be silently wrong."""

import json
import os
import shutil
from pathlib import Path

import lxml.html
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mslight


@pytest.fixture
def train(quick, tmp_path):
    return lambda *words: mslight.train(quick(*words, f"output={tmp_path}/run"))


@pytest.fixture
def predict(command):
    def predict(*words, output="calls"):
        given = ["model=run/model", *words, f"output={output}", "explain=false"]
        status, said = command("mslight-predict", *given)
        assert status == 0, said
        return pd.read_csv(f"{output}/predictions.csv"), " ".join(said.split())

    return predict


def planted(count, seed=0, effect=1.5):
    labels = np.resize(["case", "control"], count)
    logs = np.random.default_rng(seed).normal(size=(count, 60))
    logs[labels == "case", :4] += effect
    return logs, labels


def species(numbers, seed):
    """Each has six markers of its own."""
    logs = np.random.default_rng(seed).normal(size=(len(numbers), 120))
    return logs + 4 * (np.arange(120) // 6 == np.array(numbers)[:, None])


def text(file):
    return " ".join(lxml.html.parse(file).getroot().text_content().split())


def test_many_classes_and_one_that_was_never_seen(train, predict, write_cohort):
    numbers = np.arange(16).repeat(5)
    run = train(
        *write_cohort(species(numbers, 0), label=[f"s{n:02}" for n in numbers]), "report=true"
    )
    held_out = run.predictions.query("model == 'logistic'")
    right = (held_out["label"] == held_out["predicted"]).mean()
    assert held_out.filter(regex="^p_").max(axis=1).mean() == pytest.approx(right, abs=0.15)
    page = text("run/report.html")
    assert "Its accuracy is" in page and "positive class" not in page and "It finds" not in page
    assert run.metrics["positive"] is None and min(run.metrics["unknown"]["unseen"].values()) > 0.5

    numbers = np.r_[np.arange(16), [17] * 12]
    names = [f"s{n:02}" for n in numbers]
    patients = [*range(16), *np.repeat([16, 17, 18, 19], 3)]
    words = write_cohort(species(numbers, 1), "new", label=names, patient=patients)
    calls, said = predict(*words)
    assert (calls["predicted"][:16] == names[:16]).mean() > 0.8
    unknown = calls["status"] == "unknown"
    assert unknown[16:].mean() > 0.9 and calls["predicted"][unknown].isna().all()
    assert calls["p_s00"].notna().all() and "like none of the classes" in said
    by_patient = pd.read_csv("calls/patients.csv")[16:]
    assert list(by_patient["status"]) == ["unknown"] * 4 and by_patient["predicted"].isna().all()
    assert "s17 is none of the model's classes. Of 4 with that label: 4 no call" in said
    page = text("calls/report.html")
    assert (
        "4 no call" in page and "folds" not in page.partition("Methods")[2].partition("TRIPOD")[0]
    )


def test_candidates_prevalence_and_labels_outside_the_classes(train, predict, write_cohort):
    logs, labels = planted(200, effect=0.7)
    run = train(*write_cohort(logs, label=labels))
    assert 0 < run.metrics["calls"]["statuses"]["uncertain"] < 200
    logs, labels = planted(600, seed=1, effect=0.7)
    write_cohort(logs, "new", label=np.where(np.arange(600) < 20, "other", labels))
    model, files = mslight.load_model("run"), ("new.csv", "new_table.csv")
    calls = model.predict(*files)
    holds = pd.Series([a in b.split(";") for a, b in zip(labels, calls["candidates"], strict=True)])
    assert (
        holds[calls["predicted"] != ""].groupby(labels[calls["predicted"] != ""]).mean().min() > 0.8
    )
    assert (calls["status"] == "uncertain").equals(calls["candidates"].str.contains(";"))
    surer = model.predict(*files, confidence=0.98)
    assert (surer["status"] == "uncertain").sum() > (calls["status"] == "uncertain").sum() > 0

    risks, said = predict("data.samples=new.csv", "data.table=new_table.csv", "prevalence=0.05")
    odds = calls["p_case"] / calls["p_control"] * 0.05 / 0.95
    assert risks["p_case"].to_numpy() == pytest.approx(odds / (1 + odds))
    positive = (calls["predicted"] == "case").groupby(labels).mean() * [0.05, 0.95]
    stated = int(said.partition("a call is right is ")[2].partition("%")[0]) / 100
    assert stated == pytest.approx(positive["case"] / positive.sum(), abs=0.06)
    assert "wrongly names" in said and "of 20 patients" in text("calls/report.html")
    with pytest.raises(mslight.InputError, match="prevalence=5 is not valid"):
        model.predict(*files, prevalence=5)


def test_a_panel_refuses_another_scale_or_says_that_it_could_not_check(
    train, predict, write_cohort
):
    logs, labels = planted(126)
    logs[120:] *= 0.1
    roles = {"role": ["sample"] * 120 + ["qc"] * 6}
    train(
        *write_cohort(logs, label=[*labels[:120], *[""] * 6], **roles), "panel.size=3", "save=panel"
    )
    markers, new = list(pd.read_csv("run/panel.csv")["feature"]), planted(46, seed=1)[0]
    new[40:] *= 0.1

    def calls(name, factor, columns, rows):
        words = write_cohort(new[:rows], name, role=(["sample"] * 40 + ["qc"] * 6)[:rows])
        table = pd.read_csv(f"{name}_table.csv", index_col="sample")
        (table[columns or table.columns] * factor).to_csv(f"{name}_table.csv")
        found, said = predict(*words, output=f"{name}_calls")
        return found["predicted"].notna().mean(), "scale was not checked" in said

    assert calls("same", 1, None, 46) > (0.9, False)
    assert calls("brighter", 1.5, None, 40) == (0, False)
    assert calls("by_qc", 1.5, markers, 46) == (0, False)
    assert calls("markers", 1, markers, 40)[1]


def test_a_few_old_patients_are_known_by_their_values_or_by_their_ids(train, predict, write_cohort):
    logs, labels = planted(80)
    train(*write_cohort(logs, label=labels), "panel.size=5", "save=panel")
    new, truth = planted(46, seed=1)
    ids = [*(f"cohort{n}" for n in range(6)), *(f"new{n}" for n in range(40))]
    assert "not scored: 6" in predict(*write_cohort(new, "a", label=truth, patient=ids))[1]
    new[:6] = logs[:6]
    words, markers = write_cohort(new, "b", label=truth), pd.read_csv("run/panel.csv")["feature"]
    pd.read_csv("b_table.csv", index_col="sample")[markers].to_csv("b_table.csv")
    assert "not scored: 6" in predict(*words, output="b_calls")[1]


def test_a_panel_of_peaks_seen_or_not_is_its_formula(train, write_cohort, command):
    logs, labels = planted(80)
    words = write_cohort(logs, label=labels)
    seen = pd.read_csv("cohort_table.csv", index_col="sample") > np.exp(10.3)
    seen.astype(float).where(seen).to_csv("cohort_table.csv")
    train(*words, "panel.size=4", "save=panel")
    panel = pd.read_csv("run/panel.csv", index_col="feature")
    entered = seen[panel.index].astype(float).where(seen).fillna(panel["if_missing"])
    by_hand = expit(entered @ panel["coefficient"] + panel["intercept"].iloc[0])
    calls = mslight.load_model("run").predict("cohort.csv", "cohort_table.csv")
    assert calls["p_case"].to_numpy() == pytest.approx(by_hand)


def test_having_a_table_is_not_learnt_and_tables_are_matched_by_name(train, write_cohort, command):
    logs, labels = (
        np.random.default_rng(0).normal(size=(120, 60)),
        np.repeat(["case", "control"], 60),
    )
    sheet, _ = write_cohort(logs, label=labels)
    table = pd.read_csv("cohort_table.csv", index_col="sample")
    table.iloc[:, :30].to_csv("tumour.csv")
    table.iloc[:80, 30:].set_axis(table.columns[:30], axis=1).to_csv("adjacent.csv")
    run = train(sheet, "data.table=[tumour.csv,adjacent.csv]", "trainer.max_epochs=10")
    assert run.metrics["models"]["network"]["auc"]["value"] < 0.65
    assert run.metrics["findings"][0]["code"] == "table_confounded"
    model = mslight.load_model("run")
    for old, new in [("tumour", "may_tumour"), ("adjacent", "may_adjacent"), ("tumour", "x")]:
        shutil.copy(f"{old}.csv", f"{new}.csv")
    right = model.predict("cohort.csv", ["tumour.csv", "adjacent.csv"])
    assert right.equals(model.predict("cohort.csv", ["may_adjacent.csv", "may_tumour.csv"]))
    with pytest.raises(mslight.InputError, match="do not say which is which"):
        model.predict("cohort.csv", ["adjacent.csv", "x.csv"])
    assert right.equals(model.predict("cohort.csv", ["x.csv", "adjacent.csv"], trust_order=True))


def test_pretraining_costs_no_feature(train, write_cohort, command):
    unlabelled = pd.DataFrame(planted(60, seed=1)[0]).iloc[:, 4:]
    words = ["experiment=table", *write_cohort(unlabelled, "unlabelled"), "trainer.max_epochs=1"]
    assert command("mslight-pretrain", *words, "output=pre")[0] == 0
    logs, labels = planted(90)
    run = train(*write_cohort(logs, label=labels), "model.weights=pre/model")
    assert run.metrics["models"]["network"]["auc"]["value"] > 0.9
    assert set(pd.read_csv("run/importance.csv")["feature"][:4]) == {"f0", "f1", "f2", "f3"}


def test_a_network_alone_is_calibrated(quick, write_cohort, command):
    logs, labels = planted(400, effect=0.8)
    words = [*write_cohort(logs, label=labels), "model=mlp", "model.lr=0.05", "cv=holdout"]
    words += ["trainer.max_epochs=12", "baselines=[]"]
    runs = [mslight.train(quick(*words, f"calibrate={on}", f"output={on}")) for on in (True, False)]
    calibrated, raw = (run.metrics["calibration"]["slope"] for run in runs)
    assert raw < 0.6 < calibrated < 1.6


def test_a_models_files_follow_the_umask(trained):
    mask = os.umask(0o022)
    os.umask(mask)
    modes = {file.stat().st_mode & 0o777 for file in (trained.output / "model").iterdir()}
    assert modes == {0o666 & ~mask}


def test_a_stored_model_gets_the_statuses_that_it_can(command):
    stored = Path(__file__).with_name("simulated_format_2")
    files = [f"data.samples={stored}/samples.csv", f"data.table={stored}/peaks.csv"]
    status, said = command("mslight-predict", f"model={stored}/model", *files, "output=calls")
    assert status == 0 and "Training again gives the rest" in said and "no validation" in said
    assert set(pd.read_csv("calls/patients.csv")["status"]) <= {"called", "uncertain"}
    assert json.loads(Path("calls/metrics.json").read_text())["format"] == 3


def test_an_empty_replicate_fails_alone_and_its_patient_is_counted(train, predict, write_cohort):
    def two_tables(logs, name, **columns):
        sheet, _ = write_cohort(logs, name, **columns)
        table = pd.read_csv(f"{name}_table.csv", index_col=0)
        table.iloc[:, :30].to_csv("one.csv")
        table.iloc[:, 30:].to_csv("two.csv")
        return [sheet, "data.table=[one.csv,two.csv]"]

    logs, labels = planted(30)
    train(*two_tables(logs, "old", label=labels), "save=logistic", "model.direct=linear")
    logs, labels = planted(12, seed=1)
    logs[0] = np.nan
    words = two_tables(logs, "new", label=labels, patient=np.resize(list("abcdef"), 12))
    calls, said = predict(*words, "report=false")
    assert list(calls["status"] == "failed") == [True] + [False] * 11
    assert "of 6 patients get a sure call" in said
