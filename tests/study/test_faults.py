import errno
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import mslight
from mslight.cache import Cache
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

    words = quick(COVARIATES, "output=run")
    with monkeypatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", full)
        status, said = command("mslight-train", *words)
    assert status == 2 and "No space left" in said
    assert {file.name for file in Path("run").iterdir()} == {".progress", "logs"}
    assert command("mslight-train", *words, "resume=true")[0] == 0
    assert same_results(Path("run"), trained)


def test_two_jobs_never_share_an_output(quick, tmp_path):
    with claim(tmp_path), pytest.raises(mslight.InputError, match="Another job"):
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
