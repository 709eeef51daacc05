"""`make test-gpu`: each method trains and predicts on the accelerator, and agrees with the CPU."""

import time

import numpy as np
import pytest
import torch
import yaml

import mslight

METHODS = {
    "table": "simulation.patients=24 simulation.peaks=40",
    "barcode": "simulation.patients=16 simulation.peaks=40 model.pretrained=false model.size=32 "
    "model.grid=4",
    "spectra": "simulation.patients=12 +simulation.points=3000 +simulation.peaks=30",
    "gel": "simulation.patients=8 +simulation.side=200 +simulation.spots=60 "
    "importance.top_ten=false",
    "tma": "simulation.patients=12 simulation.slides=1 simulation.n_peaks=20",
    "tissue": "simulation.patients=8 simulation.pixels=100 simulation.n_peaks=20",
    "swath": "simulation.patients=8 simulation.windows=2 simulation.cycles=40 data.size=64 "
    "simulation.peptides=100 model.encoder=resnet18 model.pixels=64 model.pretrained=false",
}
EPOCHS = 2
SHORT = f"demo=true cv=holdout trainer.max_epochs={EPOCHS} baselines=[] report=false"
GPUS = torch.cuda.device_count()


def train(method, words, output):
    return mslight.train(f"experiment={method} {METHODS[method]} {SHORT} {words} output={output}")


@pytest.mark.parametrize("method", METHODS)
def test_a_method_agrees_with_the_cpu(method, accelerator, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers takes longer than these files
    start = time.perf_counter()
    run = train(method, f"trainer.accelerator={accelerator}", tmp_path)
    trained, data = (
        time.perf_counter(),
        yaml.safe_load((tmp_path / "config.yaml").read_text())["data"],
    )
    files = {key: data[key] for key in ("samples", "table", "map") if data.get(key)}
    calls = run.load_model().predict(**files, accelerator=accelerator)
    predicted = time.perf_counter()
    on_cpu = run.load_model().predict(**files, accelerator="cpu")
    own, theirs = (each.filter(regex="^p_").to_numpy() for each in (calls, on_cpu))
    assert np.abs(own - theirs).max() < 0.02  # TF32 convolutions round more coarsely
    clear = np.ptp(theirs, axis=1) > 0.05
    assert (calls["predicted"] == on_cpu["predicted"])[clear].all()
    with capsys.disabled():
        print(
            f"\n{method} on {accelerator}: {len(calls)} simulated samples, a run in "
            f"{trained - start:.1f} s, {len(calls) / (predicted - trained):.0f} calls a second"
        )


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_mixed_precision(precision, accelerator, tmp_path):
    if accelerator == "cpu":
        pytest.skip("needs a GPU; tests/models covers the CPU")
    run = train("tma", f"trainer.accelerator=gpu trainer.precision={precision}", tmp_path)
    assert run.predictions["p_case"].notna().all()


@pytest.mark.parametrize("words", ["trainer=ddp", "cv.repeats=2 cv.jobs=2"])
@pytest.mark.parametrize("method", ["table", "swath"])
def test_several_gpus(method, words, accelerator, tmp_path):
    if accelerator == "cpu" or GPUS < 2:
        pytest.skip("needs two GPUs; tests/study covers two CPU processes")
    run = train(method, f"{words} trainer.accelerator=gpu", tmp_path)
    assert run.predictions["p_case"].notna().all()
