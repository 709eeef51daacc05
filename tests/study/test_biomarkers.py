"""Panels, added value, several tables, other outcomes and explanations, on planted truth."""

import json
import shutil
from pathlib import Path

import lxml.html
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mslight

PLANTED = {"f0", "f1", "f2"}


@pytest.fixture
def train(quick, tmp_path):
    return lambda *words: mslight.train(quick(*words, f"output={tmp_path}/run"))


def planted(count, seed=0, features=60):
    labels = np.resize(["case", "control"], count)
    logs = np.random.default_rng(seed).normal(size=(count, features))
    logs[labels == "case", :3] += [1.6, -1.6, 1.6]
    return logs, labels


def score(run, model, metric="auc"):
    return run.metrics["models"][model][metric]["value"]


def test_a_saved_panel_needs_only_its_markers_and_can_be_worked_by_hand(
    train, write_cohort, command
):
    logs, labels = planted(100)
    words = write_cohort(logs, label=labels)
    run = train(*words, "panel.size=auto", "save=panel", "report=true")
    panel = pd.read_csv(run.output / "panel.csv")
    assert {*panel["feature"]} <= PLANTED and len(panel) > 1 and score(run, "panel") > 0.9
    assert (run.output / "figures/panel_sizes.svg").exists()
    new = write_cohort(planted(30, seed=1)[0], "new")
    table = pd.read_csv("new_table.csv", index_col="sample")[panel["feature"]]
    table.iloc[0, 0] = np.nan
    table.to_csv("new_table.csv")
    assert command("mslight-predict", "model=run/model", *new, "output=calls")[0] == 0
    by_hand = np.log2(table) @ panel.set_index("feature")["coefficient"] + panel["intercept"][0]
    calls = pd.read_csv("calls/predictions.csv")
    assert calls["p_case"][1:].to_numpy() == pytest.approx(expit(by_hand[1:].to_numpy()))
    assert calls["predicted"].isna().tolist() == [True] + [False] * 29
    assert not json.loads(Path("calls/metrics.json").read_text())["findings"]
    assert "no validation" in command("mslight-predict", "model=run/model", *words, "output=old")[1]


def test_a_panel_of_noise_scores_as_chance(train, write_cohort):
    logs = np.random.default_rng(0).normal(size=(150, 500))
    run = train(*write_cohort(logs, label=np.resize(["a", "b"], 150)), "panel.size=5")
    assert score(run, "panel") == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("known", [False, True], ids=["new", "known"])
def test_measurements_add_only_what_the_covariates_lack(train, write_cohort, known):
    logs, labels = planted(120)
    level = logs[:, :3] @ [1, -1, 1] if known else np.random.default_rng(1).normal(size=120)
    sheet = {"label": labels, "afp": np.exp(level), "sex": np.resize(["F", "F", "M"], 120)}
    run = train(*write_cohort(logs, **sheet), "data.covariates=[afp,sex]")
    gain = run.metrics["added_value"]["network"]
    assert (gain["low"] > 0) != known
    assert gain["value"] == pytest.approx(
        score(run, "network_with_covariates") - score(run, "covariates")
    )


def test_several_tables_one_of_which_some_samples_lack(train, write_cohort, command):
    logs, labels = planted(90)
    sheet, _ = write_cohort(logs, label=labels)
    table = pd.read_csv("cohort_table.csv", index_col="sample")
    table.iloc[:, :30].to_csv("plasma.csv")
    np.log10(table.iloc[10:, 30:]).set_axis(table.columns[:30], axis=1).T.to_csv("urine.csv")
    run = train(sheet, "data.table=[plasma.csv,urine.csv]", "trainer.max_epochs=10", "report=true")
    assert score(run, "network") > 0.9 and score(run, "network_on_urine") < 0.7
    assert run.metrics["tables"]["plasma"]["importance"] > 0.8
    assert any("without the table urine (10)" in note for note in run.metrics["notes"])
    model = mslight.load_model("run/model")
    calls = [
        model.predict("cohort.csv", tables)
        for tables in (["plasma.csv", "urine.csv"], ["plasma.csv", None])
    ]
    assert calls[0]["p_case"][:10].tolist() == pytest.approx(calls[1]["p_case"][:10].tolist())
    alone = model.predict(pd.read_csv("cohort.csv")[:1], ["plasma.csv", "urine.csv"])
    assert alone["p_case"][0] == pytest.approx(calls[0]["p_case"][0])
    with pytest.raises(mslight.InputError, match="takes the tables plasma, urine"):
        model.predict("cohort.csv", ["cohort_table.csv"])


def outcomes(logs, kind):
    rng, signal = np.random.default_rng(5), logs[:, :3].sum(axis=1)
    if kind == "regression":
        return {"value": 900 + 40 * (signal + rng.normal(0, 0.7, len(logs)))}
    failure, last_seen = rng.exponential(np.exp(-signal)), rng.exponential(3, len(logs))
    return {"time": np.minimum(failure, last_seen), "event": (failure < last_seen).astype(int)}


@pytest.mark.parametrize(
    "kind, metric, column, least",
    [("regression", "r2", "predicted", 0.75), ("survival", "c_index", "risk", 0.75)],
)
def test_other_outcomes_are_learnt_saved_and_explained(
    train, write_cohort, command, kind, metric, column, least
):
    logs = np.random.default_rng(0).normal(size=(200, 25))
    sheet = pd.DataFrame(outcomes(logs, kind))
    words = [f"target={kind}", "trainer.max_epochs=25", "baselines=null", "panel.size=3"]
    words += ["permutation.count=1", "permutation.model=panel", "report=true"]
    run = train(*write_cohort(logs[:150], **sheet[:150].to_dict("list")), *words)
    scores = {name: score(run, name, metric) for name in run.metrics["models"]}
    assert min(scores["network_alone"], scores["panel"]) > least and len(scores) == 6
    assert run.metrics["permutation"][f"{metric}s"][0] < least - 0.15
    assert set(pd.read_csv("run/importance.csv")["feature"][:3]) == PLANTED
    new = write_cohort(logs[150:], "new", **sheet[150:].to_dict("list"))
    assert command("mslight-predict", "model=run/model", *new, "output=calls")[0] == 0
    assert (
        json.loads(Path("calls/metrics.json").read_text())["models"]["network"][metric]["value"]
        > 0.7
    )
    sums = pd.read_csv("calls/explanations.csv").groupby("sample", sort=False)["contribution"].sum()
    slope = np.polyfit(pd.read_csv("calls/predictions.csv")[column], sums, 1)[0]
    assert slope == pytest.approx(1, abs=0.15)
    shutil.copytree("run", "twin")
    assert command("mslight-compare", "runs=[run,twin]", "output=same")[0] == 0
    assert pd.read_csv("same/comparison.csv")[metric][0] == pytest.approx(scores["network"])


@pytest.mark.parametrize(
    "columns, words, message",
    [
        ({"time": [-1, *range(19)], "event": 1}, ["target=survival"], "row 2: time is -1"),
        ({"time": range(20), "event": [2] + [1] * 19}, ["target=survival"], "event is '2'"),
        ({"label": ["a", "b"] * 10}, ["target=regression"], "no 'value' column"),
        ({"value": range(20)}, ["target=regression"], "'f0' restates the value"),
        ({"label": ["a", "b"] * 10}, ["panel.size=9"], "larger than the table: it has 8"),
        ({"label": ["a", "b"] * 10}, ["save=panel"], "needs panel.size"),
    ],
)
def test_bad_outcomes_and_panels_are_refused(train, write_cohort, columns, words, message):
    logs = np.random.default_rng(0).normal(size=(20, 8))
    logs[:, 0].sort()
    with pytest.raises(mslight.InputError, match=message):
        train(*write_cohort(logs, **columns), *words)


@pytest.mark.parametrize("save", ["network", "logistic"])
def test_a_call_is_explained_by_what_was_planted(train, write_cohort, command, save):
    logs, labels = planted(80)
    train(*write_cohort(logs, label=labels), f"save={save}")
    new = np.zeros((2, 60))
    new[0, 1], new[1, 1] = -4, 3
    words = write_cohort(new, "<i>new")
    words = [f"{key}='{value}'" for key, _, value in (word.partition("=") for word in words)]
    assert command("mslight-predict", "model=run/model", *words, "output=calls")[0] == 0
    leading = pd.read_csv("calls/explanations.csv").drop_duplicates("sample")
    assert list(leading["feature"]) == ["f1", "f1"] and (leading["contribution"] > 0).all()
    page = lxml.html.parse("calls/explanations.html")
    assert page.find(".//summary").text.startswith("<i>new0: case") and page.find(".//i") is None


def test_the_report_has_what_a_paper_needs(trained):
    page = lxml.html.parse(trained.output / "report.html").getroot()
    text = page.text_content()
    for wanted in ("age, median", "QC injections and blanks6", "calibration slope is", "TRIPOD"):
        assert wanted in text
    assert not page.get_element_by_id("verdict").xpath("ancestor::details")
    for png in (trained.output / "figures").glob("*.png"):
        assert png.with_suffix(".svg").exists() and len(pd.read_csv(png.with_suffix(".csv")))
    counts = pd.read_csv(trained.output / "figures/confusion.csv", index_col="true")
    assert counts.sum(axis=1).to_dict() == {"case": 15, "control": 16}
