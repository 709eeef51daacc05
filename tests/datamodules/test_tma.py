"""Tissue microarrays, from imzML files to calls, against the simulation's truth."""

import shutil

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight import InputError
from mslight.datamodules.tma import TMADataModule
from mslight.methods.base import Context
from mslight.methods.tma.simulate import simulate_tma

SMALL = {"patients": 24, "slides": 2, "n_peaks": 30, "effect": 3, "lost": 0.06}
QUICK = ["cv.folds=2", "trainer.max_epochs=2"]


@pytest.fixture(scope="module", autouse=True)
def one_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")  # starting workers takes longer than these slides
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tma") / "étude [1]"
    simulate_tma(folder, **SMALL)
    return folder


@pytest.fixture(scope="module")
def run(study):
    given = [f"data.samples='{study}/samples.csv'", f"data.peaks='{study}/peaks.csv'"]
    votes = "baselines=[logistic,pixel_logistic,pixel_forest,pixel_xgboost,pixel_mlp]"
    return mslight.train(["experiment=tma", *given, *QUICK, votes, f"output='{study}/run'"])


def load(study, sheet="samples.csv", purpose="train", output=None, **options):
    data = TMADataModule(study / sheet, **{"peaks": study / "peaks.csv"} | options)
    return data.read(Context(purpose, output=output)).measured


def changed(study, change, name="changed.csv"):
    change(pd.read_csv(study / "samples.csv")).to_csv(study / name, index=False)
    return name


def assert_on_true_labels(data, folder):
    truth = pd.read_csv(folder / "true_cores.csv", keep_default_na=False).query("not lost")
    cores = data.sheet.frame.astype({"x": float, "y": float})
    assert len(cores) == len(truth)
    for core in cores.itertuples():
        here = truth[np.hypot(truth["x"] - core.x, truth["y"] - core.y) < 3]
        here = here[[core.file.endswith(name) for name in here["file"]]]
        assert here[["patient", "label"]].to_numpy().tolist() == [[core.patient, core.label]]


def test_a_sheet_or_a_drawn_map_gives_every_core_its_label(study):
    lost = pd.read_csv(study / "true_cores.csv").query("lost")["sample"]
    by_sheet = load(study)
    assert_on_true_labels(by_sheet, study)
    assert len(lost) and all(name in " ".join(by_sheet.notes) for name in lost)
    by_map = load(study, "patients.csv", map=study / "map.xlsx")
    assert_on_true_labels(by_map, study)
    assert set(by_map.sheet.frame.query("patient == 'simulated_liver'")["role"]) == {"qc"}
    assert set(by_map.sheet.text("batch")) == {"slide1", "slide2"}


def test_a_patient_whom_the_map_lacks_is_named(study):
    extra = (study / "patients.csv").read_text() + "typo,case,slide1.imzML\n"
    (study / "extra.csv").write_text(extra)
    notes = load(study, "extra.csv", map=study / "map.xlsx").notes
    assert any(note.endswith("not in the map, left out (1): 26.") for note in notes)


def test_a_slide_simulated_on_a_real_layout(shared, tmp_path):
    from mslight.methods.tma.grid import fit_grid

    layout = pd.read_csv(shared / "tma/slides/158871.csv")
    layout[["row", "column"]] = fit_grid(layout.to_numpy()).numbers()
    simulate_tma(tmp_path, n_peaks=20, layouts=[layout])
    assert_on_true_labels(load(tmp_path), tmp_path)


def test_a_mirrored_map_stops_with_a_picture_and_can_be_set(study, tmp_path):
    sheet = changed(study, lambda s: s.assign(column=s["column"].max() + 1 - s["column"]))
    with pytest.raises(InputError, match="data.orientation=flip_left_right"):
        load(study, sheet, output=tmp_path)
    assert (tmp_path / "mismatch_slide1.png").exists()
    assert_on_true_labels(load(study, sheet, orientation="flip_left_right"), study)


def test_picked_peaks_are_the_simulated_ones(study):
    true = pd.read_csv(study / "peaks.csv")["mz"].to_numpy()
    data = load(study, peaks=None)
    assert data.axes.peaks.mz == pytest.approx(true, abs=0.1)
    assert_on_true_labels(data, study)


def test_prepare_writes_a_sheet_that_can_be_corrected(study, tmp_path, command):
    given = [f"data.{k}='{study / v}'" for k, v in (("map", "map.xlsx"), ("peaks", "peaks.csv"))]
    given += [f"data.samples='{study}/patients.csv'", f"output={tmp_path}"]
    assert command("mslight-prepare", "experiment=tma", *given)[0] == 0
    assert (tmp_path / "slide_slide2.png").exists()
    first = load(study, "patients.csv", map=study / "map.xlsx")
    again = load(study, tmp_path / "cores.csv")
    assert np.array_equal(first.table, again.table)
    cores = pd.read_csv(tmp_path / "cores.csv")
    cores.loc[[0, 5], ["x", "y"]] = cores.loc[[5, 0], ["x", "y"]].to_numpy()
    cores.to_csv(tmp_path / "swapped.csv", index=False)
    assert np.array_equal(load(study, tmp_path / "swapped.csv").core(0)[0], first.core(5)[0])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda s: s.drop(columns="row"), {}, "no place"),
        (lambda s: s.assign(row=s["row"] - 1), {}, "Count from 1"),
        (lambda s: s.assign(row=1), {}, "same row and column"),
        (lambda s: s.assign(x=s["column"], y=s["row"]), {}, "lie outside"),
        (lambda s: s, {"tolerance": 1e-9, "drift": False}, "no signal"),
        (lambda s: s, {"diameter": "big"}, "data.diameter"),
        (lambda s: s, {"detector": "disk"}, "data.detector"),
    ],
)
def test_bad_input_is_named(study, change, options, cause):
    with pytest.raises(InputError, match=cause):
        load(study, changed(study, change), **options)


def copy_slide(study, folder):
    for suffix in (".imzML", ".ibd"):
        shutil.copy(study / f"slide2{suffix}", folder)
    return folder / "slide2.imzML"


def test_slides_of_two_polarities_are_refused(study, tmp_path):
    other = copy_slide(study, tmp_path)
    other.write_bytes(
        other.read_bytes().replace(b'MS:1000130" name="pos', b'MS:1000129" name="neg')
    )
    with pytest.raises(InputError, match="one polarity"):
        load(study, changed(study, lambda s: s.replace("slide2.imzML", str(other))))


def test_the_cache_notices_a_changed_ibd(study, tmp_path):
    other = copy_slide(study, tmp_path)
    sheet = changed(study, lambda s: s.replace("slide2.imzML", str(other)))
    load(study, sheet)
    other.with_suffix(".ibd").write_bytes(other.with_suffix(".ibd").read_bytes()[:-4])
    with pytest.raises(InputError, match="cut short"):
        load(study, sheet)


def test_training_finds_the_classes_and_the_planted_peaks(study, run):
    aucs = {name: scores["auc"]["value"] for name, scores in run.metrics["models"].items()}
    assert len(aucs) == 8 and aucs.pop("network_alone") and min(aucs.values()) > 0.8
    importance = pd.read_csv(run.output / "importance.csv")
    assert importance["mz"].is_unique
    assert pd.read_csv(study / "truth.csv")["feature"].isin(importance["feature"][:12]).sum() >= 8
    assert (run.output / "figures/ion_images.png").exists()


def test_a_slide_is_called_alone_as_among_others_with_or_without_a_map(study, run):
    model = mslight.load_model(run.output / "model")
    together = model.predict(study / "samples.csv").set_index("sample")
    truth = pd.read_csv(study / "true_cores.csv", index_col="sample").loc[together.index]
    assert (together["predicted"] == truth["label"]).mean() > 0.9
    sheet = changed(study, lambda s: s[s["file"] == "slide2.imzML"].drop(columns="label"))
    alone = model.predict(study / sheet).set_index("sample")["p_case"]
    assert alone.to_numpy() == pytest.approx(together["p_case"][alone.index], abs=1e-5)
    (study / "bare.csv").write_text("file\nslide2.imzML\n")
    bare = model.predict(study / "bare.csv")
    assert bare["sample"][0].startswith("slide2_r1c")
    assert bare["p_case"][: len(alone)].to_numpy() == pytest.approx(alone.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("lr", [0.003, 0])
def test_arrangement_alone_is_learnt_by_mnet_and_not_by_the_vote(tmp_path, lr):
    sizes = [f"simulation.{key}={value}" for key, value in SMALL.items() if key != "lost"]
    words = [*sizes, "simulation.signal=rim", "baselines=[pixel_logistic]", "model.direct=null"]
    words += ["cv.folds=2", "val_size=0", "trainer.max_epochs=25", "data.batch_size=8"]
    models = mslight.train([*words, f"model.lr={lr}", f"output={tmp_path}"]).metrics["models"]
    assert models["pixel_logistic"]["auc"]["value"] < 0.75
    assert (models["network"]["auc"]["value"] > 0.85) == (lr > 0)


def test_the_published_recipe(tmp_path):
    sizes = ["simulation.patients=12", "simulation.slides=1", "simulation.n_peaks=20"]
    words = ["experiment=tma_paper", "demo=true", "trainer.max_epochs=2", "baselines=[logistic]"]
    run = mslight.train([*words, *sizes, f"output={tmp_path}"])
    assert set(run.metrics["models"]) == {"network", "logistic"}
    present = pd.read_csv(tmp_path / "simulated/true_cores.csv").query("role != 'qc' and not lost")
    assert len(pd.read_csv(tmp_path / "splits.csv")) >= 0.8 * len(present)
