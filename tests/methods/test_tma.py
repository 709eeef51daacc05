"""Simulated microarrays, from imzML files to labels and maps."""

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight import InputError
from mslight.datamodules.tma import TMADataModule
from mslight.methods.imaging.simulate import write_slide
from mslight.methods.tma.map_fit import MapMismatch
from mslight.methods.tma.replicates import check_replicates
from mslight.methods.tma.simulate import simulate_tma


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """One slide with a full grid, so that its outline fits every way up. Cores are in threes."""
    folder, (row, column) = tmp_path_factory.mktemp("tma"), np.divmod(np.arange(49), 7)
    layout = pd.DataFrame({"x": 8 + 12 * column, "y": 8 + 12 * row, "row": row, "column": column})
    layout[["row", "column"]] += 1
    simulate_tma(folder, replicates=3, n_peaks=30, effect=2.0, lost=0, layouts=[layout])
    return folder


@pytest.fixture(scope="module")
def run(study):
    data = [f"data.{name}={study}/{name}.csv" for name in ("samples", "peaks")]
    quick = ["cv=holdout", "trainer.max_epochs=1", "baselines=[]", "model.direct=null"]
    return mslight.train(["experiment=tma", *data, *quick, f"output={study}/run"])


def test_each_held_out_cores_call_is_drawn_on_its_own_pixels(run, study):
    pixels = (
        pd.read_csv(run.output / "pixels.csv.gz").groupby("sample")[["x", "y", "p_case"]].mean()
    )
    calls = run.predictions.query("model == 'network'").set_index("sample")
    truth = pd.read_csv(study / "true_cores.csv", index_col="sample")
    assert set(pixels.index) == set(calls.index)
    assert (pixels["p_case"] - calls["p_case"]).abs().max() < 1e-5
    assert (pixels[["x", "y"]] - truth[["x", "y"]]).abs().max(axis=None) < 2.5
    assert (run.output / "maps/slide1.png").exists()


def test_a_finer_slide_is_binned_and_another_raster_is_refused(run, study, tmp_path, command):
    mz = pd.read_csv(study / "peaks.csv")["mz"].to_numpy()
    cube = mslight.read_slide(study / "slide1.imzML", mz, 0.4, None).cube[:38, :38]
    for name, repeats, size in (("same", 1, 100), ("fine", 2, 50), ("other", 1, 75)):
        finer = cube.repeat(repeats, 0).repeat(repeats, 1)
        xy = np.argwhere(np.ones(finer.shape[:2]))[:, ::-1] + 1
        write_slide(tmp_path / f"{name}.imzML", xy, mz, finer.reshape(len(xy), -1), size)
        (tmp_path / f"{name}.csv").write_text(f"file\n{name}.imzML\n")
    model = mslight.load_model(run.output)
    same, fine = (model.measure(tmp_path / f"{name}.csv") for name in ("same", "fine"))
    areas = [(each.prepared.inputs(np.arange(9))[:, 0] != 0).sum() for each in (same, fine)]
    assert areas[1] == pytest.approx(areas[0], rel=0.25)
    assert np.allclose(*(each.cohort.measured.table[:, :30] for each in (same, fine)), rtol=0.1)
    with pytest.raises(InputError, match="pixels of 75 x 75 µm, and the study of 100 x 100"):
        model.predict(tmp_path / "other.csv")
    assert (
        command("mslight-predict", f"model={run.output}", "data.samples=fine.csv", "output=o")[0]
        == 0
    )
    assert len(pd.read_csv("o/shares.csv")) == 9


def test_replicates_show_that_a_symmetric_map_is_mirrored(study):
    sheet = pd.read_csv(study / "samples.csv")
    sheet.assign(column=8 - sheet["column"]).to_csv(study / "mirrored.csv", index=False)
    options = {"samples": study / "mirrored.csv", "peaks": study / "peaks.csv"}
    with pytest.raises(InputError, match="far more with data.orientation=flip_left_right"):
        TMADataModule(**options).read()
    found = TMADataModule(**options, orientation="flip_left_right").read().sheet.frame
    assert (
        found["x"].astype(float) - (109 + 12 * (sheet["column"].to_numpy() - 1))
    ).abs().max() < 3


def test_replicates_show_a_map_that_is_out_by_a_line():
    """The sheet omits the slide's top row, and its own last row is lost."""
    rng = np.random.default_rng(0)
    donors = np.repeat(np.arange(40).reshape(4, 10), 2, axis=0)  # in pairs, one above the other
    spectra = np.exp(rng.normal(size=(40, 30))[donors] + rng.normal(0, 0.5, (8, 10, 30)))
    cells, listed = np.arange(70).reshape(7, 10), donors[1:].ravel()
    check_replicates(spectra[1:].reshape(70, -1), cells.ravel(), cells, listed, "as_drawn")
    with pytest.raises(MapMismatch, match="the map moved one line"):
        check_replicates(spectra[:-1].reshape(70, -1), cells.ravel(), cells, listed, "as_drawn")


def test_replicates_that_are_not_alike_raise_no_alarm():
    cells = np.arange(63).reshape(7, 9)
    for seed in range(40):
        spectra = np.random.default_rng(seed).lognormal(size=(63, 20))
        check_replicates(spectra, cells.ravel(), cells, np.arange(63) // 2, "as_drawn")
