import json
import select
import socket
from pathlib import Path

import pandas as pd
import pytest

import mslight


def wandb_records(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = folder.glob("logs/wandb/offline-run-*/*.wandb")
    content, place, pending, records = file.read_bytes(), 7, b"", []
    while place + 7 <= len(content):  # LevelDB's log format: 32 KiB blocks of fragments
        if (left := -place % 32768) and left < 7:
            place += left
        size, kind = int.from_bytes(content[place + 4 : place + 6], "little"), content[place + 6]
        pending += content[place + 7 : place + 7 + size]
        place += 7 + size
        if kind in (1, 4):
            records.append(Record.FromString(pending))
            pending = b""
    return records


def field(records, name):
    return [getattr(record, name) for record in records if record.HasField(name)]


@pytest.fixture
def no_key(monkeypatch, tmp_path):
    for name in ("WANDB_API_KEY", "WANDB_MODE", "NETRC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def test_wandb_logs_a_sweep_offline_without_ids_or_paths(no_key, command, quick, serum, tmp_path):
    words = quick(
        "logger=wandb", "report=true", "model.lr=0.001,1e38", "model.optimizer=sgd", "output=secret"
    )
    status, said = command("mslight-train", "-m", *words, new_process=True)
    assert status == 2 and "logs offline" in said and "diverged" in said
    good, crashed = (wandb_records(tmp_path / "secret" / job) for job in "01")
    assert [field(job, "exit")[0].exit_code for job in (good, crashed)] == [0, 1]
    runs = [field(job, "run")[0] for job in (good, crashed)]
    assert runs[0].run_group == runs[1].run_group != "" and runs[0].run_id != runs[1].run_id
    assert "model" in {item.key for each in field(good, "config") for item in each.update}
    logged = {
        item.key or item.nested_key[0]: item.value_json
        for row in field(good, "history")
        for item in row.item
    }
    assert {"repeat0_fold0/held_out_loss", "repeat0_fold2/train_loss", "roc", "confusion"} <= set(
        logged
    )
    scores = json.loads((tmp_path / "secret/0/metrics.json").read_text())["models"]
    assert float(logged["test/network/brier"]) == pytest.approx(scores["network"]["brier"]["value"])
    files = tmp_path.glob("secret/*/logs/wandb/offline-run-*/files/**/*.*")
    sent = b"".join(
        [*(r.SerializeToString() for r in good + crashed), *(f.read_bytes() for f in files)]
    )
    for private in ("simulated_0", "samples.csv", "peaks.csv", str(serum), "secret"):
        assert private.encode() not in sent


def test_tensorboard(quick, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = mslight.train(
        quick("logger=tensorboard", "report=true", "cv=holdout", f"output={tmp_path}")
    )
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert len(events.Scalars("repeat0_fold0/train_loss")) == 2
    brier = run.metrics["models"]["network"]["brier"]["value"]
    assert events.Scalars("test/network/brier")[0].value == pytest.approx(brier)
    assert set(events.Tags()["images"]) == {"roc", "confusion"}


def test_csv(trained):
    logged = pd.read_csv(trained.output / "logs/metrics.csv")
    assert logged["repeat0_fold1/held_out_loss"].count() == 2


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_wandbs_own_settings_file_wins_over_a_key(no_key, mode, command, quick, monkeypatch):
    Path("wandb").mkdir()
    Path("wandb/settings").write_text(f"[default]\nmode = {mode}\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        words = quick("logger=wandb", "cv=holdout", "output=run")
        assert command("mslight-train", *words, new_process=True)[0] == 0
        assert not select.select([server], [], [], 0)[0]
    assert len(list(Path("run/logs").glob("wandb/offline-run-*"))) == (mode == "offline")
