"""Names from a library, from the features to every file that shows them."""

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight import InputError
from mslight.datamodules.spectra import SpectraDataModule
from mslight.datamodules.table import TableDataModule
from mslight.datamodules.tissue import TissueDataModule
from mslight.datamodules.tma import TMADataModule
from mslight.methods.base import Context
from mslight.methods.spectra.simulate import simulate_spectra
from mslight.methods.tissue.simulate import simulate_tissue
from mslight.methods.tma.simulate import simulate_tma


def annotated(
    tmp_path, library, table="feature,mz,rt,a,b\nf1,195.0880,3.5,1,2\nf2,191.0197,1,3,5\n"
):
    for name, text in {"l": library, "t": table, "s": "sample\na\nb\n"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    data = TableDataModule(tmp_path / "s.csv", table=tmp_path / "t.csv", library=tmp_path / "l.csv")
    return data.read(Context("prepare")).measured.features


def test_all_candidates_are_given_with_their_errors_and_the_nearest_first(tmp_path):
    library = (
        "name,formula,mz\nNear,,195.0890\nFar,,195.0990\nCaffeine,C8H10N4O2,\nCitrate,C6H8O7,\n"
    )
    features = annotated(tmp_path, library)
    assert list(features["annotation"]) == [
        "Caffeine [M+H]+ (putative, +1.8 ppm); Near (putative, -5.1 ppm)",
        "Citrate [M-H]- (putative, -0.1 ppm)",
    ]
    assert list(features["ppm"]) == [1.8, -0.1]


def test_a_stated_time_must_fit(tmp_path):
    features = annotated(tmp_path, "name,mz,minutes\nEarly,195.088,2\nRight,195.088,3.6\n")
    assert list(features["annotation"]) == ["Right (putative, +0.0 ppm)", ""]


def test_features_without_a_mass_cannot_be_named(tmp_path):
    with pytest.raises(InputError, match="these have none"):
        annotated(tmp_path, "name,mz\nA,100.1\n", "protein,a,b\nALB,1,2\nCRP,3,5\n")


@pytest.mark.parametrize(
    ("kind", "simulate", "sizes"),
    [
        (SpectraDataModule, simulate_spectra, {"patients": 4, "points": 3000, "peaks": 20}),
        (TMADataModule, simulate_tma, {"patients": 8, "slides": 1, "n_peaks": 20}),
        (TissueDataModule, simulate_tissue, {"patients": 2, "pixels": 100, "n_peaks": 20}),
    ],
)
def test_spectra_and_images_are_named_at_their_own_accuracy(tmp_path, kind, simulate, sizes):
    options = simulate(tmp_path, **sizes)
    mz = kind(**options).read(Context("prepare")).measured.features["mz"][3]
    (tmp_path / "l.csv").write_text(f"name,mz\nNear,{mz * (1 + 30e-6)}\nFar,{mz * 1.02}\n")
    found = kind(**options, library=tmp_path / "l.csv").read(Context("prepare")).measured.features
    assert found["annotation"][3] == "Near (putative, -30.0 ppm)"


def test_names_reach_every_file_and_change_no_score(trained, quick, serum, command, tmp_path):
    peaks = pd.read_csv(serum / "peaks.csv")
    names = pd.DataFrame({"name": "<b>" + peaks["row ID"], "mz": peaks["row m/z"] * (1 - 2e-6)})
    names.to_csv(tmp_path / "standards.csv", index=False)
    words = [
        "data.library=standards.csv",
        "panel.size=2",
        "data.covariates=[age,sex]",
        "report=true",
    ]
    run = mslight.train(quick(f"output={tmp_path}/run", *words))
    ours, plain = (each.predictions.query("model == 'network'") for each in (run, trained))
    np.testing.assert_array_equal(ours["p_case"], plain["p_case"])
    (tmp_path / "standards.csv").unlink()
    new = [f"data.samples={serum}/samples.csv", f"data.table={serum}/peaks.csv"]
    assert command("mslight-predict", "model=run/model", *new, "output=calls")[0] == 0
    for file in ("run/importance.csv", "run/panel.csv", "calls/explanations.csv"):
        rows = pd.read_csv(file)
        assert list(rows["annotation"]) == list("<b>" + rows["feature"] + " (putative, +2.0 ppm)")
    for page in ("run/report.html", "calls/explanations.html"):
        assert "&lt;b&gt;peak_" in (tmp_path / page).read_text()
    assert "standards" not in (tmp_path / "run/model/model.json").read_text()
