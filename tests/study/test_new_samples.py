"""What prediction notices without labels, and what a model gives away."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import mslight


def draw(count, seed, cases=0.5):
    labels = np.where(np.arange(count) < cases * count, "case", "control")
    logs = np.random.default_rng(seed).normal(size=(count, 100))
    logs[labels == "case", :10] -= 1.5
    return pd.DataFrame(logs), labels


@pytest.fixture(scope="module")
def run(quick, tmp_path_factory):
    folder, (logs, labels) = tmp_path_factory.mktemp("model"), draw(80, 0)
    ids = [f"s{n}" for n in range(80)]
    sheet = pd.DataFrame({"sample": ids, "patient": ids, "label": labels})
    sheet.to_csv(folder / "s.csv", index=False)
    table = np.exp(10 + 0.5 * logs).add_prefix("f").set_axis(ids)
    table.to_csv(folder / "t.csv", index_label="sample")
    words = [f"data.samples={folder}/s.csv", f"data.table={folder}/t.csv", f"output={folder}/run"]
    return mslight.train(quick(*words))


@pytest.fixture
def predict(run, command, write_cohort):
    def predict(logs, name="new"):
        words = [f"model={run.output}/model", *write_cohort(logs, name), f"output={name}_calls"]
        status, said = command("mslight-predict", *words)
        assert status == 0, said
        findings = json.loads(Path(f"{name}_calls/metrics.json").read_text())["findings"]
        calls = pd.read_csv(f"{name}_calls/predictions.csv")
        return calls, {finding["code"]: finding["message"] for finding in findings}, said

    return predict


@pytest.mark.parametrize("cases", [0, 0.5, 1])
def test_another_mix_of_classes_is_no_shift(predict, cases):
    calls, findings, _ = predict(draw(60, 1, cases)[0])
    assert not findings and calls["predicted"].notna().all()


def test_features_that_moved_or_are_missing_are_named(predict):
    logs = draw(40, 1)[0]
    logs[[3, *range(50, 60)]] += 1.5
    logs[77] = np.nan
    message = predict(logs)[1]["cohort_shifted"]
    assert "11 moved: f3 (+1." in message and "1 are missing: f77." in message


@pytest.mark.parametrize(
    "moved, headline", [(range(50, 70), "works in this cohort"), (range(10), "Do not rely")]
)
def test_labels_show_whether_a_shift_matters(run, command, write_cohort, moved, headline):
    logs, labels = draw(60, 1)
    logs[list(moved)] += 1.5
    words = write_cohort(logs, "new", label=labels)
    said = command("mslight-predict", f"model={run.output}/model", *words, "output=calls")[1]
    assert headline in said and "cohort_shifted" in said


@pytest.mark.parametrize("absent", [False, True], ids=["empty", "absent"])
def test_a_sample_that_lacks_what_the_model_relies_on_gets_no_call(predict, absent):
    logs = draw(20, 1)[0]

    def without(columns):
        return (
            logs.drop(columns=columns)
            if absent
            else logs.mask(logs.columns.isin(columns) & logs.notna())
        )

    calls, findings, said = predict(without(list(range(10))), "lacking")
    assert calls[["predicted", "p_case"]].isna().all(axis=None) and "No call" in said
    assert "10 are missing" in findings["cohort_shifted"]
    calls, findings, said = predict(without([99]), "nearly_whole")
    assert "f99" in said and not findings
    assert calls["p_case"].to_numpy() == pytest.approx(predict(logs)[0]["p_case"], abs=0.1)


def test_one_samples_gaps_cost_no_other_its_call(predict):
    logs = draw(20, 1)[0]
    whole = predict(logs, "whole")[0]
    logs.iloc[0, :10] = np.nan
    calls = predict(logs)[0]
    assert list(calls["predicted"].isna()) == [True] + [False] * 19
    assert calls["p_case"][1:].to_numpy() == pytest.approx(whole["p_case"][1:], abs=1e-6)


def test_a_default_model_holds_no_patients_values(run):
    logs = (10 + 0.5 * draw(80, 0)[0].to_numpy()) / np.log(2)
    z = (logs - logs.mean(axis=0)) / logs.std(axis=0)
    arrays = [
        a for file in run.output.glob("model/*.safetensors") for a in load_file(file).values()
    ]
    rows = np.vstack(
        [np.moveaxis(a, a.shape.index(100), -1).reshape(-1, 100) for a in arrays if 100 in a.shape]
    )
    rows = rows[np.isfinite(rows).all(axis=1) & (rows.std(axis=1) > 0)]
    assert np.abs(np.corrcoef(z, rows)[:80, 80:]).max() < 0.7
    assert (np.abs(rows[:, None] - logs).min(axis=1) < 1e-7).mean(axis=1).max() < 0.05
    assert not any(a.ndim > 1 and 80 in a.shape for a in arrays)


def test_saving_an_svm_says_that_it_holds_values(command, quick):
    status, said = command("mslight-train", *quick("baselines=[svm]", "save=svm", "output=run"))
    assert status == 0 and "holds the training samples' standardised values" in said
