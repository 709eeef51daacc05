import os
import subprocess
import sys
from pathlib import Path

import pandas as pd


def test_the_demo_trains_and_predicts_from_a_wheel(tmp_path):
    site = tmp_path / "site"

    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", site, Path(__file__).parents[1])
    where = "from mslight.commands.app import CONF; print(CONF)"
    assert run(sys.executable, "-c", where).stdout.strip() == str(site / "mslight/conf")
    small = "simulation.patients=12 simulation.slides=1 simulation.n_peaks=20 cv.folds=2"
    short = ["trainer.max_epochs=1", "baselines=[logistic]", "output=run"]
    done = run(site / "bin/mslight-train", *small.split(), *short)
    assert "Simulated data" in done.stdout and done.stderr == ""
    new = ["model=run/model", "data.samples=run/simulated/samples.csv", "output=calls"]
    run(site / "bin/mslight-predict", *new)
    assert len(pd.read_csv(tmp_path / "calls/predictions.csv")) >= 20
