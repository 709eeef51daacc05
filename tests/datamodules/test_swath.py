"""From simulated raw runs to scores, a saved model and new calls."""

import gzip
import os
import shutil
import socket
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from pyteomics import mgf

import mslight
from mslight import InputError
from mslight.cache import Cache
from mslight.datamodules.swath import SwathDataModule
from mslight.methods.base import Context
from mslight.methods.features.ions import Ions
from mslight.methods.swath import cached
from mslight.methods.swath.simulate import count_planted, simulate_swath
from mslight.networks.encoder import FrozenEncoder

SIMULATION = {"windows": 2, "cycles": 80, "peptides": 300, "fold_change": 3.0}
ENCODER = {"encoder": "test_resnet", "pretrained": False, "pixels": 32, "grid": [2, 2]}
SMALL = ["data.size=[128,256]", "data.jobs=1", "trainer.max_epochs=2"]
SMALL += [f"model.{key}={value}".replace(" ", "") for key, value in ENCODER.items()]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """train.csv and new.csv, of 36 and 8 patients."""
    folder = tmp_path_factory.mktemp("swath")
    simulate_swath(folder, seed=1, patients=44, **SIMULATION)
    sheet = pd.read_csv(folder / "samples.csv")
    sheet[:36].to_csv(folder / "train.csv", index=False)
    sheet[36:].to_csv(folder / "new.csv", index=False)
    return folder


def train(cohort, output, *words):
    return mslight.train([*words, *SMALL, f"data.samples={cohort}/train.csv", f"output={output}"])


@pytest.fixture(scope="module")
def run(cohort):
    """With a library of the planted peptides, and of two kinds of entry that must not match."""
    truth = pd.read_csv(cohort / "truth.csv")
    rows = [
        (f"{kind}{number}", peptide["window"] + away, mz)
        for number, peptide in truth.iterrows()
        for kind, away, listed in (("PEP", 0, 5), ("ELSEWHERE", 100, 5), ("ONE", 0, 1))
        for mz in peptide.filter(like="fragment")[:listed]
    ]
    library = pd.DataFrame(rows, columns=["ModifiedPeptide", "PrecursorMz", "ProductMz"])
    library.to_csv(cohort / "library.tsv", sep="\t", index=False)
    words = ["cv.folds=3", "baselines=[coarse_image]", f"data.library={cohort}/library.tsv"]
    return train(cohort, cohort / "run", "experiment=swath", *words)


def sheet_of(files, folder):
    names = [Path(file).stem for file in files]
    sheet = {"sample": names, "patient": names, "label": np.resize(["a", "b"], len(files))}
    pd.DataFrame(sheet | {"file": files}).to_csv(folder / "sheet.csv", index=False)
    return folder / "sheet.csv"


def data_module(samples, **options):
    return SwathDataModule(samples=samples, size=(128, 256), jobs=1, **ENCODER | options)


@pytest.fixture
def few(cohort):
    return sorted(cohort.glob("*.mzML"))[:4]


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "MSLIGHT_CACHE", str(tmp_path / "cache"))
    return Cache().folder


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each run that is encoded."""
    calls, real = [], FrozenEncoder.__call__
    monkeypatch.setattr(FrozenEncoder, "__call__", lambda *args: calls.append(1) or real(*args))
    return calls


def test_a_signal_in_the_fragments_is_found_with_ms2_and_not_without(cohort, run):
    words = ["experiment=swath", "cv.folds=3", "baselines=[]", "data.levels=ms1"]
    alone = train(cohort, cohort / "ms1", *words)
    assert run.metrics["models"]["network"]["auc"]["value"] > 0.95
    assert alone.metrics["models"]["network"]["auc"]["value"] < 0.8  # chance, in 36 patients


def test_importance_names_the_planted_peptides(cohort, run):
    top = pd.read_csv(run.output / "importance.csv")[:20]
    truth = pd.read_csv(cohort / "truth.csv")
    assert top["feature"][0].startswith("MS2 window 4")
    assert count_planted(top, truth) >= 8
    assert count_planted(top, truth.assign(minutes=truth["minutes"] + 5)) <= 2


def test_fragments_name_a_peptide_and_go_into_the_mgf(cohort, run):
    truth = pd.read_csv(cohort / "truth.csv")
    fragments = truth.filter(like="fragment").to_numpy()
    top = pd.read_csv(run.output / "importance.csv")[:5]
    with mgf.read(str(run.output / "markers.mgf"), use_index=False) as file:
        spectra = [each for each in file if each["params"]["mslevel"] == "2"][:5]
    for row, spectrum in zip(top.itertuples(), spectra, strict=True):
        peptide = abs(fragments / row.mz - 1).min(axis=1).argmin()
        assert row.annotation.startswith(f"PEP{peptide} (putative, ") and ";" not in row.annotation
        assert abs(row.ppm) < 5
        assert abs(spectrum["m/z array"][:, None] / fragments[peptide] - 1).min(axis=1).max() < 1e-5
        assert abs(spectrum["params"]["pepmass"][0] - truth["window"][peptide]) <= 12.5


def test_a_moved_model_calls_raw_files_offline(cohort, run, tmp_path, fresh_cache, monkeypatch):
    shutil.copytree(run.output / "model", tmp_path / "moved")
    create = timm.create_model
    fetched = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: fetched.append(args))
    monkeypatch.setattr(
        timm, "create_model", lambda n, **o: fetched.extend([n] * o["pretrained"]) or create(n, **o)
    )
    model = mslight.load_model(tmp_path / "moved")
    model.settings["pretrained"] = True
    calls, new = model.predict(cohort / "new.csv"), pd.read_csv(cohort / "new.csv")
    assert list(calls["predicted"]) == list(new["label"])
    assert not fetched and calls["unlike_training"].sum() <= 1
    alone = model.predict(sheet_of([cohort / new["file"][3]], tmp_path))
    assert alone["p_case"][0] == pytest.approx(calls["p_case"][3], abs=1e-5)


def test_the_published_recipe_with_a_table_and_a_classical_head(cohort, tmp_path):
    sheet = pd.read_csv(cohort / "train.csv")
    proteins = np.random.default_rng(0).lognormal(10, 0.3, (len(sheet), 20))
    proteins[sheet["label"] == "case", :3] *= 4
    table = pd.DataFrame(proteins, sheet["sample"], [f"P{n}" for n in range(20)])
    table[::-1].T.to_csv(tmp_path / "proteins.csv", index_label="protein")
    words = ["experiment=swath_paper", "baselines=[encoder_svm]", "save=encoder_svm"]
    run = train(cohort, tmp_path / "run", *words, f"data.table={tmp_path}/proteins.csv")
    tested = run.predictions.groupby("model")["sample"].agg(frozenset)
    assert tested["table_logistic"] == tested["encoder_svm"]
    assert run.metrics["models"]["table_logistic"]["auc"]["value"] > 0.95
    assert (run.output / "model/estimator.skops").exists()
    calls = mslight.load_model(run.output).predict(cohort / "new.csv")
    assert len(calls) == 8 and calls["p_case"].between(0, 1).all() and calls["p_case"].std() > 0


def test_two_jobs_encode_each_run_once_and_a_third_reads_nothing(
    few, tmp_path, fresh_cache, encoded, monkeypatch
):
    sheet = sheet_of(few, tmp_path)
    weights = tmp_path / "weights.pt"  # Threads would share the seed of untrained ones.
    torch.save(timm.create_model("test_resnet").state_dict(), weights)
    jobs = [data_module(sheet, weights=weights) for _ in range(3)]
    with ThreadPoolExecutor(2) as pool:
        first, _ = pool.map(SwathDataModule.read, jobs[:2])
    monkeypatch.delattr(cached, "read_views")
    monkeypatch.delattr(Ions, "find")
    third = jobs[2].read()
    assert len(encoded) == len(few)
    np.testing.assert_array_equal(
        first.measured.vectors(range(4)), third.measured.vectors(range(4))
    )


def test_the_cache_goes_by_content(few, run, tmp_path, encoded):
    copy = Path(shutil.copy(few[0], tmp_path / "copy.mzML"))
    data = data_module(sheet_of([copy, *few[1:]], tmp_path))
    data.read()
    assert not encoded
    shutil.copy(few[1], copy)
    np.testing.assert_array_equal(*data.read().measured.vectors([0, 1]))


def test_bad_runs_are_all_listed_once_the_others_are_cached(
    few, tmp_path, fresh_cache, monkeypatch
):
    monkeypatch.setattr(cached, "WORTH_PROCESSES", 0)
    (tmp_path / "cut.mzML").write_bytes(few[0].read_bytes()[:50_000])
    (tmp_path / "text.mzML").write_text("not a run")
    files = [tmp_path / "cut.mzML", *few[:2], tmp_path / "text.mzML"]
    with pytest.raises(InputError, match="2 of 4 files") as error:
        data_module(sheet_of(files, tmp_path), keep_images=False).read()
    assert "cut.mzML" in str(error.value) and "text.mzML" in str(error.value)
    kinds = sorted(entry.parent.name for entry in fresh_cache.glob("run-v*/*.npz"))
    assert kinds == ["run-vectors"] * 2 + ["run-views"] * 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('value="437.5"', 'value="440.0"', "427.5-452.5 in place of MS2 window 425-450"),
        ("MS:1000127", "MS:1000128", "profile spectra in place of centroid"),
        ("MS:1000130", "MS:1000129", "MS1 negative in place of MS1"),
    ],
)
def test_a_run_of_another_scheme_is_refused_by_name(few, run, tmp_path, old, new, cause):
    odd = tmp_path / "odd.mzML"
    odd.write_text(few[0].read_text().replace(old, new))
    with pytest.raises(InputError, match=f"odd.mzML has .*{cause}") as error:
        data_module(sheet_of([odd, *few[1:]], tmp_path)).read()
    assert few[1].name not in str(error.value)
    with pytest.raises(InputError, match=f"training runs:\n.*odd.mzML has .*{cause}"):
        mslight.load_model(run.output).predict(sheet_of([odd], tmp_path))


def test_disk_space_is_checked_first(few, tmp_path, fresh_cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1_000_000))
    with pytest.raises(InputError, match="keep_images=false"):
        data_module(sheet_of(few, tmp_path)).read()
    assert not list(fresh_cache.glob("run-[iv]*/*.npz"))


def test_prepare_draws_every_run_without_labels(few, run, fitted, tmp_path):
    pd.DataFrame({"sample": ["a/b", "=1"], "file": few[:2]}).to_csv(tmp_path / "s.csv", index=False)
    fitted(data_module(tmp_path / "s.csv"), "prepare").presentation.export(tmp_path, np.arange(2))
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert [(tmp_path / picture).stat().st_size > 10_000 for picture in runs["picture"]] == [
        True
    ] * 2
    assert list(pd.read_csv(tmp_path / "channels.csv")["centre"]) == [0, 412.5, 437.5]


def test_the_range_comes_from_the_cohort_and_a_loss_is_said(few, tmp_path):
    sheet = sheet_of(few, tmp_path)
    whole = data_module(sheet).read(Context("prepare")).measured
    assert whole.axes.runs.mz_range == [100, 1800]  # that of the simulated noise
    assert not any("Left out" in note for note in whole.notes)
    (note,) = data_module(sheet, mz_range=(100, 800)).read(Context("prepare")).measured.notes
    assert note.startswith("Every run, as in simulated_001: Left out") and "above" in note


def test_vendor_runs_are_taken_and_keep_to_their_own_peaks(shared, tmp_path):
    with tarfile.open(shared / "vendor/diaPASEF.d.tar.gz") as packed:
        packed.extractall(tmp_path, filter="data")
    folder = next(tmp_path.rglob("*.d"))
    assert data_module(sheet_of([f"{folder}/"], tmp_path)).read(Context("prepare")).measured.axes
    trained = data_module(sheet_of([shared / "vendor/really_small.raw"], tmp_path))
    axes = trained.read(Context("predict")).measured.axes
    twin = gzip.decompress((shared / "vendor/really_small.mzml.gz").read_bytes()).decode("latin1")
    picker = '<userParam name="local maximum peak picker"/></processingMethod>'
    for name, text in {"same": twin, "other": twin.replace("</processingMethod>", picker)}.items():
        (tmp_path / f"{name}.mzML").write_text(text, "latin1")
    new = Context("predict", axes=axes)
    data_module(sheet_of([tmp_path / "same.mzML"], tmp_path)).read(new)
    with pytest.raises(InputError, match="other.mzML has peaks after"):
        data_module(sheet_of([tmp_path / "other.mzML"], tmp_path)).read(new)


def test_the_encoder_is_fine_tuned_from_cached_images(cohort, run, tmp_path, monkeypatch):
    words = ["experiment=swath", "cv=holdout", "baselines=[]", "model.direct=null"]
    tuned = train(cohort, tmp_path / "run", *words, "model.finetune=1", "data.batch_size=4")
    assert tuned.metrics["models"]["network"]["auc"]["value"] > 0.9
    model = mslight.load_model(tuned.output)
    backbone = model.estimator.estimator.model.network.reader.backbone
    trained = {name.split(".")[0] for name, p in backbone.named_parameters() if p.requires_grad}
    assert trained == {"layer2"}
    top = pd.read_csv(tuned.output / "importance.csv", nrows=20)
    assert count_planted(top, pd.read_csv(cohort / "truth.csv")) >= 6
    new = pd.read_csv(cohort / "new.csv")
    assert (model.predict(cohort / "new.csv")["predicted"] == new["label"]).sum() >= 7
    monkeypatch.delattr(cached, "read_views")  # No run is read a second time.
    assert model.measure(cohort / "new.csv").cohort.measured.images([0]).shape == (1, 3, 32, 32)


def test_new_runs_are_encoded_in_the_precision_of_training(few, tmp_path):
    data = data_module(sheet_of(few, tmp_path))
    trained, plain = (data.read(Context(precision=p)).measured for p in ("bf16-mixed", "32-true"))
    new = data.read(Context("predict", axes=trained.axes)).measured
    np.testing.assert_array_equal(new.vectors([0]), trained.vectors([0]))
    assert not np.array_equal(new.vectors([0]), plain.vectors([0]))
