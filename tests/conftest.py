import logging
import os
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, a core each. The libraries read this as they are imported.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

QUICK = ["cv.folds=3", "trainer.max_epochs=2", "stacks.full.trees.settings.n_estimators=10",
         "stacks.full.trees.settings.max_depth=2", "baselines=[logistic]", "importance.seeds=1",
         "importance.top_ten=false", "report=false"]  # fmt: skip


def pytest_addoption(parser):
    parser.addoption("--accelerator", default="cpu", choices=["cpu", "gpu", "auto"])


@pytest.fixture(scope="session")
def accelerator(request):
    """`cpu` or `gpu`: where the tests' networks train."""
    import torch

    if (given := request.config.getoption("accelerator")) != "auto":
        return given
    return "gpu" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="session")
def shared():
    """Other people's real files, kept beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MSLIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def serum(tmp_path_factory):
    """The folder of a simulated peak table: 31 patients in triplicate, with QC injections."""
    from mslight.methods.barcode.simulate import simulate_barcode

    folder = tmp_path_factory.mktemp("serum")
    simulate_barcode(folder, patients=31, peaks=60, replicates=3, effect=2.0)
    return folder


@pytest.fixture(scope="session")
def quick(serum, accelerator):
    """The words of a small run on `serum`. Given ones replace those with the same key."""

    def words(*given):
        data = [f"data.samples={serum / 'samples.csv'}", f"data.table={serum / 'peaks.csv'}"]
        data.append(f"trainer.accelerator={accelerator}")
        by_key = {
            word.partition("=")[0]: word for word in ["experiment=table", *data, *QUICK, *given]
        }
        if by_key.get("cv", "cv=kfold") != "cv=kfold":
            del by_key["cv.folds"]
        return list(by_key.values())

    return words


@pytest.fixture(scope="session")
def trained(quick, tmp_path_factory):
    import mslight

    output = tmp_path_factory.mktemp("trained")
    return mslight.train(quick(f"output={output}", "data.covariates=[age,sex]", "report=true"))


@pytest.fixture(scope="session")
def fitted():
    """A DataModule that serves its whole cohort."""
    from mslight.evaluate.splits import Fold
    from mslight.methods.base import Context

    def fitted(data, purpose="train", **context):
        cohort = data.read(Context(purpose, **context))
        return data.for_fold(
            cohort, Fold.of(cohort.labelled if purpose == "train" else cohort.study)
        )

    return fitted


@pytest.fixture
def write_cohort(tmp_path):
    """Write logs (sample, feature) as a table of intensities, and give the words that name it."""

    import numpy as np
    import pandas as pd

    def write(logs, name="cohort", **columns):
        ids = [f"{name}{number}" for number in range(len(logs))]
        sheet = pd.DataFrame({"sample": ids, "patient": ids} | columns)
        sheet.to_csv(tmp_path / f"{name}.csv", index=False)
        table = pd.DataFrame(np.exp(10 + 0.5 * pd.DataFrame(logs))).add_prefix("f").set_axis(ids)
        table.to_csv(tmp_path / f"{name}_table.csv", index_label="sample")
        return [f"data.samples={tmp_path}/{name}.csv", f"data.table={tmp_path}/{name}_table.csv"]

    return write


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a console script in `tmp_path`, and give its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # Hydra sets its own

    def run(name, *words, new_process=False):
        if new_process:
            script = Path(sys.executable).with_name(name)
            done = subprocess.run([script, *words], capture_output=True, text=True, timeout=600)
            return done.returncode, done.stdout + done.stderr
        monkeypatch.setattr(sys, "argv", [name, *words])
        status = 0
        try:
            entry_points(group="console_scripts")[name].load()()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run
