"""What every saved model promises, over the combinations of its kind, target and tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_absolute_error, recall_score, roc_auc_score

import mslight

OUTPUT = {"classification": "p_case", "regression": "predicted", "survival": "risk"}
# Each value of a choice meets each value of every other choice.
COMBINATIONS = [
    ("network", "classification", 1, True),
    ("network", "regression", 2, False),
    ("network", "survival", 1, False),
    ("panel", "classification", 2, True),
    ("panel", "classification", 1, False),
    ("panel", "regression", 1, True),
    ("panel", "survival", 2, False),
    ("logistic", "classification", 2, False),
    ("ridge", "regression", 2, True),
    ("cox", "survival", 1, False),
]


class Site:
    """Simulated patients, whose files are in a folder of their own."""

    def __init__(self, name, count, tables, shift=0.0):
        rng, self.name, self.tables = np.random.default_rng(list(name.encode())), name, tables
        logs = rng.normal(size=(count, 48))
        signal = logs[:, [0, 1, 24]].sum(axis=1) + rng.normal(0, 0.6, count)
        logs[:, [0, 1, 24]] += shift
        ids = [f"{name}{number}" for number in range(count)]
        self.sheet = pd.DataFrame({"sample": ids, "patient": ids, "value": 50 + 5 * signal})
        self.sheet["label"] = np.where(signal > 0, "case", "control")
        self.sheet[["time", "event"]] = np.c_[rng.exponential(np.exp(-signal)), np.ones(count)]
        self.table = pd.DataFrame(np.exp(10 + 0.5 * logs), ids).add_prefix("f")

    def write(self, folder=None, rows=slice(None), change=lambda table: table, prefix=""):
        (folder := Path(folder or self.name)).mkdir()
        sheet = self.sheet[rows]
        sheet = sheet.assign(sample=prefix + sheet["sample"], patient=prefix + sheet["patient"])
        sheet.to_csv(folder / "samples.csv", index=False)
        table = change(self.table[rows]).set_axis(sheet["sample"])
        files = [f"{folder}/{name}.csv" for name in ("plasma", "urine")[: self.tables]]
        for file, columns in zip(files, np.array_split(table.columns, self.tables), strict=True):
            table[columns].to_csv(file)
        return f"{folder}/samples.csv", files if self.tables > 1 else files[0]


def words(samples, table):
    table = f"[{','.join(table)}]" if isinstance(table, list) else table
    return [f"data.samples={samples}", f"data.table={table}"]


@pytest.mark.parametrize("save, target, tables, recalibrated", COMBINATIONS)
def test_the_promises_hold(save, target, tables, recalibrated, quick, command):
    def predict(files, output, *options):
        given = [f"model={folder}/model", *words(*files), f"output={output}", "explain=false"]
        status, said = command("mslight-predict", *given, "report=false", *options)
        assert status == 0, said
        return json.loads(Path(output, "metrics.json").read_text()), said

    learnt, folder = [Site("old", 90, tables)], "run"
    choices = [f"target={target}", f"save={save}", "panel.size=3", "cv=holdout", "output=run"]
    mslight.train(quick(*words(*learnt[0].write()), *choices))
    if recalibrated:
        learnt.append(Site("site", 30, tables, shift=0.5))
        metrics, _ = predict(learnt[1].write(), "adjusted", "recalibrate=true")
        assert_files_agree(metrics, "adjusted", target)
        folder = "adjusted"
    new = Site("new", 40, tables, shift=0.5 * recalibrated)
    metrics, said = predict(files := new.write(), "calls")
    assert "no validation" not in said and "not scored" not in said
    assert ("was recalibrated on 30" in said) == recalibrated
    assert_files_agree(metrics, "calls", target)

    calls = pd.read_csv("calls/predictions.csv")
    assert calls["status"].isin(["called", "uncertain"]).mean() > 0.85
    assert calls["reason"].notna().all()
    alone = mslight.load_model(folder).predict(*new.write("alone", slice(7, 8)))
    assert alone[OUTPUT[target]][0] == pytest.approx(calls[OUTPUT[target]][7], abs=1e-5)
    assert alone["status"][0] == calls["status"][7]
    if save == "panel":
        panel = pd.read_csv(f"{folder}/panel.csv")
        logs = np.log2(new.table[panel["feature"].str.rpartition(" ")[2]].to_numpy())
        score = logs @ panel["coefficient"] + panel["intercept"][0]
        by_hand, given = (
            expit(score) if target == "classification" else score,
            calls[OUTPUT[target]],
        )
        assert given.dropna().to_numpy() == pytest.approx(by_hand[given.notna()])

    noise = np.random.default_rng(0).lognormal(0, 0.01, (90, 48))
    for number, site in enumerate(learnt):  # under other ids, and measured a little differently
        files = site.write(f"again{number}", change=lambda t: t * noise[: len(t)], prefix="x")
        assert "no validation" in predict(files, f"old_calls{number}")[1]


def assert_files_agree(metrics, folder, target):
    patients = pd.read_csv(f"{folder}/patients.csv")
    called, scores = (
        patients.dropna(subset=OUTPUT[target]),
        metrics["models"][metrics["saved_model"]],
    )
    assert metrics["calls"]["statuses"] == patients["status"].value_counts().to_dict()
    if target == "classification":
        area = roc_auc_score(called["label"] == "case", called["p_case"])
        called = called.dropna(subset="predicted")
        cleared = recall_score(called["label"], called["predicted"], pos_label="control")
        assert (area, cleared) == pytest.approx(
            [scores[k]["value"] for k in ("auc", "specificity")]
        )
    if target == "regression":
        error = mean_absolute_error(called["value"], called["predicted"])
        assert error == pytest.approx(scores["mae"]["value"])
        assert called["value"].between(called["low"], called["high"]).mean() > 0.7
