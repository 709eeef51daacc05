import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial.distance import cdist

import mslight
from mslight.datamodules.gel import GelDataModule
from mslight.methods.base import Context
from mslight.methods.gel.simulate import simulate_gel


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """Twelve gels to train on, and two new ones."""
    folder = tmp_path_factory.mktemp("scans")
    simulate_gel(folder, patients=14, side=256, spots=70, shift=8)
    sheet = pd.read_csv(folder / "samples.csv")
    sheet[:12].to_csv(folder / "samples.csv", index=False)
    sheet[12:][["sample", "file"]].to_csv(folder / "new.csv", index=False)
    return folder


def test_scans_are_classified_and_the_planted_spots_named(scans, quick, tmp_path):
    words = [f"data.samples={scans}/samples.csv", "data.table=null", "data.reference=simulated_001"]
    run = mslight.train(quick("experiment=gel", *words, f"output={tmp_path}"))
    assert run.metrics["models"]["network"]["auc"]["value"] > 0.9
    truth = pd.read_csv(scans / "truth.csv").query("sample == 'simulated_001'")
    top = pd.read_csv(tmp_path / "importance.csv")[:20]
    assert (cdist(truth[["x", "y"]], top[["x", "y"]]).min(axis=1) < 4).sum() >= 8
    calls = mslight.load_model(tmp_path / "model").predict(scans / "new.csv")
    assert calls["predicted"].tolist() == ["control", "case"]
    saved = mslight.load_model(tmp_path / "model").axes.reference.image
    scan = mslight.read_gel(scans / "simulated_001.tif")
    grain = [np.diff(image, 4).ravel() for image in (saved, scan)]  # the scan's own noise
    assert np.corrcoef(grain)[0, 1] < 0.8
    assert b"simulated_0" not in (tmp_path / "model/model.json").read_bytes()


def test_prepare_writes_a_table_that_training_accepts(scans, command, tmp_path):
    words = ["experiment=gel", f"data.samples={scans}/new.csv", "output=check"]
    assert command("mslight-prepare", *words)[0] == 0
    gels = pd.read_csv("check/gels.csv")
    assert gels["reference"].sum() == 1 and all(
        (tmp_path / "check" / f).exists() for f in gels["overlay"]
    )
    data = GelDataModule(samples=scans / "new.csv", table="check/spots.csv")
    spots = data.read(Context("prepare")).measured
    assert list(spots.axes.annotations) == ["x", "y"]
    assert np.nansum(spots.table, axis=1) == pytest.approx([100, 100], abs=10)


def test_a_gel_that_does_not_align_is_named(scans, tmp_path):
    folder = shutil.copytree(scans, tmp_path / "scans")
    pd.read_csv(scans / "samples.csv")[:4].to_csv(folder / "samples.csv", index=False)
    tifffile.imwrite(
        folder / "simulated_003.tif", tifffile.imread(scans / "simulated_003.tif")[::-1]
    )
    with pytest.raises(mslight.InputError, match=r"^\S+simulated_003.tif does not align"):
        GelDataModule(samples=folder / "samples.csv").read()
