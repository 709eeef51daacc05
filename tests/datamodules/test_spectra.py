"""From simulated spectra to scores, a saved model and new calls."""

import tarfile

import numpy as np
import pandas as pd
import pytest
import torch

import mslight
from mslight.datamodules.spectra import SpectraDataModule
from mslight.methods.spectra.simulate import simulate_spectra

SMALL = ["experiment=spectra", "cv=holdout", "cv.test_size=0.4", "data.bins=600"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """train.csv and new.csv, of 50 and 8 patients."""
    folder = tmp_path_factory.mktemp("spectra")
    simulate_spectra(folder, patients=58, replicates=1, points=6000, peaks=40, fold_change=4)
    sheet = pd.read_csv(folder / "samples.csv")
    sheet[:50].to_csv(folder / "train.csv", index=False)
    sheet[50:].to_csv(folder / "new.csv", index=False)
    return folder


def train(cohort, output, *words):
    return mslight.train([*SMALL, *words, f"data.samples={cohort}/train.csv", f"output={output}"])


@pytest.fixture(scope="module")
def run(cohort):
    return train(cohort, cohort / "run", "baselines=[bins_logistic]")


def test_the_planted_peaks_are_learnt_and_named(cohort, run):
    assert all(found["auc"]["value"] > 0.95 for found in run.metrics["models"].values())
    leading = pd.read_csv(run.output / "importance.csv")["mz"][:5].to_numpy()
    truth = pd.read_csv(cohort / "truth.csv")["mz"].to_numpy()
    assert (np.abs(leading[:, None] / truth - 1).min(axis=0) < 0.002).sum() >= 4


def test_the_convolutional_network_learns_unless_its_rate_is_0(cohort, tmp_path):
    words = ["model=spectrum_cnn", "model.direct=null", "baselines=[]"]
    runs = [train(cohort, tmp_path / str(lr), *words, f"model.lr={lr}") for lr in (0.02, 0)]
    learnt, still = (run.metrics["models"]["network"]["auc"]["value"] for run in runs)
    assert learnt > 0.9 and still == 0.5


def test_new_spectra_are_called_and_a_flat_one_is_not(cohort, run):
    new = pd.read_csv(cohort / "new.csv")
    (cohort / "flat.csv").write_text("".join(f"{mz},7\n" for mz in range(2000, 20000, 3)))
    new.loc[8] = ["flat", "flat", "case", "flat.csv"]
    new.to_csv(cohort / "with_flat.csv", index=False)
    calls = mslight.load_model(run.output).predict(cohort / "with_flat.csv")
    assert list(calls["predicted"]) == [*new["label"][:8], ""]


def test_only_training_shifts_the_spectra(cohort, fitted):
    def served(loader):
        batch = next(iter(loader))
        return batch["x"][batch["row"].argsort()]

    for shift, moves in {0.5: True, None: False}.items():
        data = fitted(SpectraDataModule(cohort / "new.csv", shift=shift))
        plain = served(data.loader(data.fold.train))
        assert torch.equal(plain, served(data.loader(data.fold.train)))
        assert torch.equal(plain, served(data.train_dataloader())) != moves


def test_real_species_lie_apart_and_any_folder_above_a_fid_will_do(shared, tmp_path, fitted):
    folder = shared / "spectra/bacteria_species"
    with tarfile.open(next(folder.glob("*.tar*"))) as packed:
        packed.extractall(tmp_path, filter="data")
    sheet = pd.read_csv(folder / "samples.csv").drop_duplicates("patient")
    sheet["file"] = sheet["file"].str.removesuffix("/1SLin/fid")
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    data = fitted(SpectraDataModule(tmp_path / "samples.csv"))
    alike = np.corrcoef(data.prepared.values) - 2 * np.eye(len(sheet))
    assert (data.cohort.labels[alike.argmax(axis=1)] == data.cohort.labels).mean() > 0.9
