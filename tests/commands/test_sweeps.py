from pathlib import Path

import pandas as pd
import pytest
import yaml

from mslight.study.run import Run


def config(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def test_a_sweep_is_ranked_with_paired_tests(command, quick, trained):
    words = quick("model.direct=null", "model.lr=0.05,0", "output=sweep")
    assert command("mslight-train", "-m", *words)[0] == 0
    status, said = command("mslight-compare", f"runs=[sweep,{trained.output}]", "output=ranking")
    assert status == 0 and "optimistic" in said
    table = pd.read_csv("ranking/comparison.csv")
    assert table["run"].iloc[-1] == "sweep/1" and table["model.lr"].iloc[-1] == 0
    assert table["same_splits"].all() and (table["p_holm"][1:] >= table["p"][1:]).all()
    assert Path("ranking/comparison.png").exists()


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_give_each_job_a_folder(command, quick, launcher):
    words = quick(f"hydra/launcher={launcher}", "seed=1,2", "cv=holdout", "output=sweep")
    status, said = command("mslight-train", "-m", *words, new_process=True)
    assert status == 0, said
    assert [config(f"sweep/{job}")["seed"] for job in (0, 1)] == [1, 2]


def test_optuna_picks_by_validation_patients(command, quick):
    words = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "output=search"]
    words += ["model.direct=null", "model.lr=tag(log,interval(1e-5,1e-1))"]
    words += ["data.batch_size=int(interval(8,32))"]
    status, said = command("mslight-train", "-m", *quick(*words))
    assert status == 2 and "one fixed test set" in said
    assert command("mslight-train", "-m", *quick(*words, "cv=holdout"))[0] == 0
    runs = [Run(Path("search", job)) for job in "01"]
    losses = [run.metrics["validation"]["log_loss"] for run in runs]
    assert yaml.safe_load(Path("search/best.yaml").read_text())["val_log_loss"] == min(losses)
    assert losses[0] != losses[1] and runs[0].splits.equals(runs[1].splits)


def test_a_sweep_on_two_processes_predicts_each_sample_once(command, quick, trained):
    words = quick("trainer=ddp", "trainer.devices=2", "model.lr=0.001,0.01", "output=sweep")
    status, said = command("mslight-train", "-m", *words, new_process=True)
    assert status == 0 and said.count("Model:") == 2, said
    for job, rate in enumerate([0.001, 0.01]):
        run = Run(Path(f"sweep/{job}"))
        assert config(run.output)["model"]["lr"] == rate and run.splits.equals(trained.splits)
        samples = run.predictions.groupby("model")["sample"]
        assert (samples.size() == 93).all() and (samples.nunique() == 93).all()
    assert {file.name for file in Path().iterdir()} == {"sweep"}
