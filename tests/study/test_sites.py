"""Scores that travel: batch handling, recalibration, pretraining and embeddings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sklearn.linear_model import Ridge

import mslight
from mslight.datamodules.table import TableDataModule
from mslight.estimators.ridge import PENALTIES, regressions
from mslight.evaluate.splits import Fold
from mslight.study.pretrained import Pretrained
from mslight.transforms.batches import corrected


def planted(count, seed=0):
    labels = np.resize(["case", "control"], count)
    logs = np.random.default_rng(seed).normal(size=(count, 80))
    logs[labels == "case", :8] += 1.2
    return logs, labels


def data_of(words, **settings):
    return TableDataModule(**{w[5:].split("=")[0]: w.split("=")[1] for w in words}, **settings)


@pytest.mark.parametrize("rows", [15, 90], ids=["wide", "tall"])
def test_ridge_is_scikit_learns_whichever_way_it_is_solved(rows):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(rows, 30)), rng.normal(size=(rows, 1)), rng.random(rows) + 0.5
    effect = rng.random(30)
    (found,) = regressions(x, effect, y, weights, [1])
    scaled = np.c_[x * effect / np.linalg.norm(effect), np.ones(rows)]
    expected = (
        Ridge(PENALTIES[1], fit_intercept=False).fit(scaled, y[:, 0], weights).predict(scaled)
    )
    assert found(x)[:, 1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["centre", "combat"])
def test_batch_effects_are_taken_out(method):
    rng, batch = np.random.default_rng(0), np.arange(120) // 60
    clean = rng.normal(size=(120, 50))
    scale = 1 + batch[:, None] * (method == "combat")
    found = corrected(
        clean * scale + batch[:, None] * rng.normal(0, 2, 50), batch.astype(str), method
    )
    assert np.abs(found[:60].mean(0) - found[60:].mean(0)).mean() < 0.1
    assert found[:60].std(0).mean() == pytest.approx(found[60:].std(0).mean(), rel=0.05)


def test_a_fold_drops_what_a_site_did_not_measure_only_where_that_helps(write_cohort):
    logs, labels = planted(180)
    batch = np.arange(180) // 60

    def handling(name):
        data = data_of(write_cohort(logs, name, label=labels, batch=batch))
        cohort = data.read()
        return data.for_fold(cohort, Fold.of(cohort.labelled)).preprocessing

    assert vars(handling("sound").handling) == {
        "batch_present": None,
        "impute": "lowest",
        "batch_correction": "none",
    }
    logs[np.ix_(batch == 0, range(3))] = np.nan
    chosen = handling("gappy")
    assert 0 not in chosen.kept or chosen.handling.impute == "median"


def test_tested_samples_are_never_corrected(write_cohort):
    logs, labels = planted(90)
    logs[:30, :20] += 2
    data = data_of(
        write_cohort(logs, label=labels, batch=np.arange(90) // 30), batch_correction="centre"
    )
    fold = Fold.of(np.arange(10, 90), np.arange(10))
    data = data.for_fold(data.read(), fold)
    assert data.prepared.values[fold.test, :20].mean() > 0.7
    assert abs(data.prepared.values[10:30, :20].mean()) < 0.01


def test_a_model_is_recalibrated_to_a_site_and_scored_on_patients_left_out(
    quick, write_cohort, command
):
    logs, labels = planted(100)
    mslight.train(quick(*write_cohort(logs, label=labels), "output=run"))
    logs, labels = planted(124, seed=1)
    logs[:, :8] -= 1.5
    few, rest = write_cohort(logs[:24], "few", label=labels[:24]), write_cohort(logs[24:], "rest")
    status, said = command(
        "mslight-predict", "model=run/model", *few, "recalibrate=true", "output=site"
    )
    assert status == 0, said
    models = json.loads(Path("site/metrics.json").read_text())["models"]
    before, after = (models[m]["balanced_accuracy"]["value"] for m in ("network", "recalibrated"))
    assert after > before + 0.2
    status, said = command(
        "mslight-predict", "model=site/model", *rest, "embeddings=true", "output=calls"
    )
    assert (pd.read_csv("calls/predictions.csv")["predicted"] == labels[24:]).mean() > 0.85
    assert "cohort_shifted" not in said
    embeddings = pd.read_csv("calls/embeddings.csv")
    assert list(embeddings.columns[:3]) == ["sample", "e0", "e1"] and len(embeddings) == 100
    status, said = command(
        "mslight-predict", "model=run/model", *rest, "recalibrate=true", "output=no"
    )
    assert status == 2 and "labelled patients of each class" in said


def test_pretraining_learns_and_training_starts_from_it(quick, write_cohort, command):
    logs, labels = planted(100)
    words = ["experiment=table", *write_cohort(logs[20:], "unlabelled"), "trainer.max_epochs=15"]
    assert command("mslight-pretrain", *words, "output=pre")[0] == 0
    losses = pd.read_csv("pre/logs/metrics.csv")["pretrain/train_loss"]
    assert losses.iloc[-1] < 0.8 * losses.iloc[0]
    labelled = [*write_cohort(logs[:50], label=labels[:50]), "model.weights=pre/model"]
    run = mslight.train(quick(*labelled, "model.lr=0", "cv=holdout", "output=run"))
    start = Pretrained.load(Path("pre/model"), TableDataModule("")).state()["network.weights.0"]
    assert torch.equal(load_file("run/model/network.safetensors")["network.weights.0"], start)
    assert any("30 of them this cohort's" in note for note in run.metrics["notes"])
    with pytest.raises(mslight.InputError, match="pretrained for another network"):
        mslight.train(quick(*labelled, "model.hidden=8", "output=other"))


def test_pretraining_in_two_processes(write_cohort, command):
    words = ["experiment=table", *write_cohort(planted(40)[0]), "trainer=ddp", "trainer.devices=2"]
    words += ["trainer.accelerator=cpu", "trainer.max_epochs=2", "output=pre"]
    status, said = command("mslight-pretrain", *words)
    assert status == 0 and Pretrained.load(Path("pre/model"), TableDataModule("")).count == 40, said
