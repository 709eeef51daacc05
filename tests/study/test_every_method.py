"""What the core offers works for each kind of data, not for tables alone."""

import numpy as np
import pandas as pd
import pytest
import yaml
from lifelines.utils import concordance_index

SMALL = {
    "spectra": "+simulation.points=3000 +simulation.peaks=30",
    "tma": "simulation.slides=1 simulation.n_peaks=20",
    "tissue": "simulation.pixels=100 simulation.n_peaks=20",
    "swath": "simulation.windows=2 simulation.cycles=40 simulation.peptides=100",
}
OPTIONS = {"swath": "data.size=64 model.encoder=resnet18 model.pixels=64 model.pretrained=false"}


@pytest.mark.parametrize("method", SMALL)
def test_survival_is_scored_saved_and_explained(method, command, tmp_path):
    words = [f"experiment={method}", *OPTIONS.get(method, "").split()]
    demo = ["demo=true", "simulation.patients=16", *SMALL[method].split(), "output=made"]
    assert command("mslight-prepare", *words, *demo, "report=false")[0] == 0
    made = yaml.safe_load((tmp_path / "made/simulated/simulation.json").read_text())
    files = {k: str(v).replace(made["folder"], "made/simulated") for k, v in made["data"].items()}
    sheet = pd.read_csv(files["samples"]).dropna(subset="label")
    person = sheet["patient"].astype("category").cat.codes
    times = np.random.default_rng(0).exponential(size=16)[person]
    sheet.assign(time=times, event=(person % 4 > 0) * 1).to_csv(files["samples"], index=False)
    data = [f"data.{key}={value}" for key, value in files.items()]

    short = ["target=survival", "cv=holdout", "trainer.max_epochs=1", "baselines=[cox]"]
    status, said = command("mslight-train", *words, *data, *short, "output=run")
    assert status == 0, said
    held_out = pd.read_csv("run/predictions.csv").query("model == 'network'")
    each = held_out.groupby("patient")[["time", "risk", "event"]].mean()
    scores = yaml.safe_load((tmp_path / "run/metrics.json").read_text())["models"]["network"]
    expected = concordance_index(each["time"], -each["risk"], each["event"])
    assert scores["c_index"]["value"] == pytest.approx(expected)

    new = [word for word in data if word.startswith(("data.samples", "data.map"))]
    status, said = command("mslight-predict", "model=run/model", *new, "output=calls")
    assert status == 0, said
    calls, reasons = pd.read_csv("calls/predictions.csv"), pd.read_csv("calls/explanations.csv")
    assert calls["risk"].notna().all() and set(reasons["sample"]) == set(calls["sample"])
