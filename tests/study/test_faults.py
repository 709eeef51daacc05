import errno
import os
import shutil
import subprocess
import sys
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight.cache import Cache
from mslight.quiet import quiet
from mslight.study.output import claim

COVARIATES = "data.covariates=[age,sex]"  # as `trained` has


def same_results(folder, trained):
    files = ("predictions.csv", "importance.csv", "model/network.safetensors")
    return all((folder / f).read_bytes() == (trained.output / f).read_bytes() for f in files)


def test_a_killed_run_resumes_to_the_same_numbers(quick, trained, command, tmp_path):
    words = quick(COVARIATES, "output=run")
    with subprocess.Popen([Path(sys.executable).with_name("mslight-train"), *words]) as job:
        while job.poll() is None and not list(tmp_path.glob("run/.progress/step-*")):
            time.sleep(0.02)
        job.kill()
    assert not (tmp_path / "run/metrics.json").exists()
    status, said = command("mslight-train", *words, "seed=1", "resume=true")
    assert status == 2 and "other settings" in said
    status, said = command("mslight-train", *words, "resume=true")
    assert status == 0 and "Resuming after" in said
    assert same_results(tmp_path / "run", trained)


def test_a_full_disk_leaves_no_result_and_can_be_resumed(quick, trained, command, monkeypatch):
    def full(self, *args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    words = quick(COVARIATES, "report=true", "output=run")
    with monkeypatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", full)
        status, said = command("mslight-train", *words)
    assert status == 2 and "No space left" in said
    assert {file.name for file in Path("run").iterdir()} == {".progress", "logs", "checkpoints"}
    assert command("mslight-train", *words, "resume=true")[0] == 0
    assert same_results(Path("run"), trained)


def test_two_jobs_never_share_an_output(quick, tmp_path):
    with claim(tmp_path, []), pytest.raises(mslight.InputError, match="Another job"):
        mslight.train(quick(f"output={tmp_path}"))


def test_the_cache_computes_once_and_follows_content(tmp_path):
    file, calls = tmp_path / "input", []

    def compute():
        calls.append(time.sleep(0.1))
        return {"size": np.array(file.stat().st_size)}

    def fetch():
        return Cache(tmp_path).arrays("kind", [file], {}, compute)["size"]

    file.write_text("a")
    jobs = [threading.Thread(target=fetch) for _ in range(3)]
    [job.start() for job in jobs], [job.join() for job in jobs]
    assert fetch() == 1 and len(calls) == 1
    file.write_text("ab")
    assert fetch() == 2


def test_the_cache_can_be_seen_and_cleared(command, tmp_path, monkeypatch):
    monkeypatch.setenv("MSLIGHT_CACHE", str(tmp_path))
    (tmp_path / "mine.txt").write_text("not ours")
    Cache().arrays("images", [], {}, lambda: {"image": np.zeros(250_000)})
    assert "images: 2.0 MB" in command("mslight-cache")[1]
    command("mslight-cache", "clear")
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


def test_sigterm_gives_status_143_and_resuming_keeps_the_curves(quick, command, tmp_path):
    words = quick("trainer.max_epochs=15", "patience=null", "output=run")
    with subprocess.Popen([Path(sys.executable).with_name("mslight-train"), *words]) as job:
        while job.poll() is None and not list(tmp_path.glob("run/.progress/step-*")):
            time.sleep(0.02)
        time.sleep(0.1)
        job.terminate()
    assert job.returncode == 143
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mslight.study.record.version", lambda name: "9.9")
        assert "another version" in command("mslight-train", *words, "resume=true")[1]
    assert command("mslight-train", *words, "resume=true")[0] == 0
    curves = pd.read_csv("run/logs/metrics.csv").filter(like="train_loss").count()
    assert list(curves.filter(like="fold")) == [15] * 3


def test_no_fold_starts_from_a_checkpoint_that_slurm_left(quick, trained, tmp_path, monkeypatch):
    for name, value in {"NTASKS": "1", "JOB_NAME": "job", "PROCID": "0", "LOCALID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("opening this would fail")
    mslight.train(quick(COVARIATES, f"output={tmp_path}"))
    assert same_results(tmp_path, trained)


def test_a_finished_run_answers_only_its_own_question(quick, trained, serum, tmp_path):
    table = shutil.copy(serum / "peaks.csv", tmp_path)
    words = quick(f"data.table={table}", "cv=holdout", "resume=true", f"output={tmp_path}/run")
    assert mslight.train(words).metrics == mslight.train(words).metrics
    with pytest.raises(mslight.InputError, match="other settings"):
        mslight.train([*words, "seed=1"])
    Path(table).write_text(Path(table).read_text().replace("1", "2"))
    with pytest.raises(mslight.InputError, match="other input files"):
        mslight.train(words)


def test_a_run_that_finishes_while_another_starts_is_kept(quick, tmp_path, monkeypatch):
    finish = lambda: (tmp_path / "metrics.json").write_text("the first job's")  # noqa: E731
    monkeypatch.setattr("mslight.commands.app.allow_local_imports", finish)
    with pytest.raises(mslight.InputError, match="never overwrites"):
        mslight.train(quick(f"output={tmp_path}"))
    assert (tmp_path / "metrics.json").read_text() == "the first job's"


@pytest.mark.parametrize(
    "name, words, status",
    [
        ("logs/metrics.csv", [], 0),
        (".lock", [], 0),
        (".progress/notes.txt", [], 0),
        ("model/mine.txt", ["resume=true"], 2),
        ("config.yaml", ["resume=true"], 2),
        ("multirun.yaml", ["-m"], 2),
        ("simulated/samples.csv", ["demo=true", "data.samples=null", "data.table=null"], 2),
    ],
)
def test_the_users_own_files_are_never_touched(quick, command, name, words, status):
    Path("run/.progress").mkdir(parents=True)
    Path("run", name).parent.mkdir(exist_ok=True)
    Path("run", name).write_text("mine")
    assert command("mslight-train", *quick(*words, "cv=holdout", "output=run"))[0] == status
    assert Path("run", name).read_text() == "mine"


def test_a_run_killed_as_it_publishes_is_taken_back_and_finished(quick, command, monkeypatch):
    words, rename = quick("cv=holdout", "output=run"), os.rename

    def killed_at_the_end(source, target):
        if Path(target).name == "metrics.json":
            raise KeyboardInterrupt
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", killed_at_the_end)
        assert command("mslight-train", *words)[0] == 130
    assert Path("run/model/model.json").exists()
    assert command("mslight-train", *words, "resume=true")[0] == 0


@pytest.mark.parametrize("name", ["2024_01_15", "1.10", "007", "1e3", "true"])
def test_the_output_is_the_path_as_typed(command, serum, name):
    data = [f"data.samples={serum}/samples.csv", f"data.table={serum}/peaks.csv"]
    assert (
        command("mslight-prepare", "experiment=gel", *data, "report=false", f"output={name}")[0]
        == 0
    )
    assert [folder.name for folder in Path().iterdir()] == [name]


def test_a_warning_that_is_not_a_known_tip_is_shown():
    with pytest.warns(UserWarning, match="mine"), quiet():
        warnings.warn("mine", stacklevel=1)
