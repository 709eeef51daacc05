"""Lightning's features, through the config."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from lightning_fabric.plugins.environments.lightning import find_free_network_port

import mslight
from mslight.datamodules.table import TableDataModule
from mslight.evaluate.splits import Fold
from mslight.models.mlp import MLP
from mslight.study import processes
from mslight.study.run import Run


def test_a_folds_checkpoint_is_the_network_that_was_scored(quick, serum, tmp_path):
    words = ["model=mlp", "model.lr=0.3", "val_size=0.2", "trainer.max_epochs=12", "cv=holdout"]
    words += ["callbacks=lr_monitor", "scheduler=cosine", "optimizer=sgd", "model.direct=linear"]
    run = mslight.train(quick(*words, f"output={tmp_path}"))
    data = TableDataModule(serum / "samples.csv", table=serum / "peaks.csv")
    cohort, splits = data.read(), run.splits
    rows = pd.Index(cohort.sheet.text("sample")).get_indexer(splits["sample"])
    data = data.for_fold(
        cohort, Fold(*(rows[splits["part"] == p] for p in ("train", "val", "test")))
    )
    model = MLP.load_from_checkpoint(tmp_path / "checkpoints/repeat0_fold0/best.ckpt").eval()
    found = model(torch.tensor(data.prepared.inputs(data.fold.test))).softmax(1)[:, 0].detach()
    scored = run.predictions.query("model == 'network_alone'")["p_case"]
    assert found.numpy() == pytest.approx(scored.to_numpy(), abs=1e-5)
    rates = pd.read_csv(tmp_path / "logs/metrics.csv")["repeat0_fold0/lr-SGD"].dropna()
    assert rates.iloc[0] == 0.3 and rates.is_monotonic_decreasing and rates.is_unique


def test_the_learning_rate_changes_the_default_models_numbers(quick, tmp_path):
    rates = ["model.lr=0", "model.lr=0.001", "optimizer.lr=0.01"]
    runs = [
        mslight.train(quick(r, "cv=holdout", f"output={tmp_path}/{n}")) for n, r in enumerate(rates)
    ]
    assert len({run.metrics["validation"]["log_loss"] for run in runs}) == 3


@pytest.mark.parametrize(
    "word", ["trainer.precision=bf16-true", "+trainer.check_val_every_n_epoch=2"]
)
def test_trainer_settings(quick, word, tmp_path):
    run = mslight.train(quick(word, "cv=holdout", f"output={tmp_path}"))
    assert run.metrics["models"]["network"]["auc"]["value"] > 0.9


def test_folds_side_by_side_give_the_same_numbers(quick, trained, command):
    words = quick("data.covariates=[age,sex]", "cv.jobs=2", "output=run")
    status, said = command("mslight-train", *words, new_process=True)
    assert status == 0 and "Warning" not in said, said
    for file in ("predictions.csv", "importance.csv", "logs/metrics.csv"):
        assert Path("run", file).read_bytes() == (trained.output / file).read_bytes()


def slurm(tasks, task):
    place = {"NTASKS": tasks, "PROCID": task, "LOCALID": task, "NODEID": 0, "JOB_NAME": "job"}
    return {f"SLURM_{name}": str(value) for name, value in place.items()}


def test_a_batch_script_that_asks_for_four_tasks_is_one_process(quick, tmp_path, monkeypatch):
    for name, value in slurm(4, 0).items():
        monkeypatch.setenv(name, value)
    assert mslight.train(quick("cv=holdout", f"output={tmp_path}")).metrics["models"]


def test_two_tasks_of_srun_train_one_model(quick, tmp_path):
    words = quick(
        "cv=holdout", "permutation.count=2", "permutation.model=logistic", f"output={tmp_path}"
    )
    step = {
        "SLURM_STEP_ID": "0",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_network_port()),
    }
    script = Path(sys.executable).with_name("mslight-train")
    tasks = [
        subprocess.Popen([script, *words], env=os.environ | step | slurm(2, n)) for n in (0, 1)
    ]
    assert [task.wait(300) for task in tasks] == [0, 0]
    assert len(Run(tmp_path).metrics["permutation"]["aucs"]) == 2


@pytest.mark.parametrize("visible, expected", [(1, "cuda:0"), (4, "cuda:3")])
def test_a_task_takes_a_gpu_that_it_can_see(monkeypatch, visible, expected):
    for name, value in (slurm(4, 3) | {"SLURM_STEP_ID": "0"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: visible)
    assert processes.device({"accelerator": "auto", "devices": "auto"}) == expected


@pytest.mark.parametrize(
    "devices, worker, rank, expected",
    [([2], 1, 0, "cuda:2"), ([1, 3], 1, 0, "cuda:3"), (1, 3, 0, "cuda:3"), (1, None, 1, "cuda:1")],
)
def test_a_fold_keeps_to_the_devices_given(monkeypatch, devices, worker, rank, expected):
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert processes.device({"accelerator": "auto", "devices": devices}, worker) == expected


def test_an_interactive_shell_of_srun_is_one_process(monkeypatch):
    for name, value in (slurm(4, 0) | {"SLURM_STEP_ID": "0", "SLURM_JOB_NAME": "bash"}).items():
        monkeypatch.setenv(name, value)
    assert not processes.is_distributed({"accelerator": "cpu", "devices": 1})
