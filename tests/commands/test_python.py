"""Data in memory gives the numbers that the same data gives from files."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mslight
from mslight.datamodules import SpectraDataModule, TableDataModule
from mslight.methods.spectra.simulate import simulate_spectra


@pytest.fixture(scope="module")
def frames(serum):
    sheet = pd.read_csv(serum / "samples.csv")
    return sheet, mslight.read_table(serum / "peaks.csv", list(sheet["sample"]))


@pytest.fixture(scope="module")
def adata(serum, frames):
    read = mslight.read_annotated_table(serum / "peaks.csv", list(frames[0]["sample"]))
    var = read.annotations.rename(columns={"time": "minutes"})
    values = sparse.csr_matrix(read.values.to_numpy())
    return anndata.AnnData(values, frames[0].set_index("sample").fillna({"label": ""}), var)


def test_anndata_trains_and_predicts_as_its_files_do(quick, trained, serum, adata, tmp_path):
    words = [
        w for w in quick("data.covariates=[age,sex]") if not w.startswith(("data.s", "data.t"))
    ]
    run = mslight.train([*words, f"output={tmp_path}/run", "resume=true"], table=adata)
    pd.testing.assert_frame_equal(run.predictions, trained.predictions)
    assert run.scores.loc["network", "auc"] == run.metrics["models"]["network"]["auc"]["value"]
    assert "srcdoc" in trained._repr_html_() and "network_alone" in run._repr_html_()
    from_files = run.load_model().predict(serum / "samples.csv", serum / "peaks.csv")
    adata.write_h5ad(file := tmp_path / "cohort.h5ad")
    for given in ([adata], [file, file]):
        pd.testing.assert_frame_equal(trained.load_model().predict(*given), from_files)
    with pytest.raises(mslight.InputError, match="other settings"):
        mslight.train([*words, f"output={tmp_path}/run", "resume=true"], table=adata[:, 1:])


def test_every_form_of_a_table_is_read_alike(frames, adata):
    sheet, table = frames
    numbered = sheet.assign(
        sample=np.arange(len(sheet)), patient=pd.factorize(sheet["patient"])[0] / 1
    )
    forms = [
        TableDataModule(sheet, table=table[::-1].assign(label=1.0, age=2.0)),
        TableDataModule(sheet.set_index("sample"), table=table.T),
        TableDataModule(sheet, table=table.to_numpy()),
        TableDataModule(numbered, table=table.reset_index(drop=True)),
        TableDataModule.from_anndata(adata),
    ]
    for data in forms:
        np.testing.assert_array_equal(data.read().measured.table, table)


@pytest.mark.parametrize("header", ["Sample", "Sample ID", "ID"])
def test_a_column_of_ids_goes_before_row_numbers(header):
    table = pd.DataFrame({header: [3, 1, 2, 0], "a": [30.0, 10, 20, 0], "b": 1.0})
    assert mslight.read_table(table, [1, 2]).to_dict("list") == {"a": [10, 20], "b": [1, 1]}
    sheet = pd.DataFrame({header: [2, 1], "label": ["x", "y"], "patient": ["p", "q"]})
    assert list(TableDataModule(sheet, table=table).read().measured.table[:, 0]) == [20, 10]


def test_an_array_that_lacks_a_column_is_refused():
    with pytest.raises(mslight.InputError, match="lacks 1 of the features"):
        mslight.read_table(np.ones((2, 2)), [0, 1], features=["0", "1", "2"], allow_absent=True)


def test_a_subclass_takes_several_tables_by_name(frames):
    class Mine(TableDataModule): ...

    sheet, table = frames
    data = Mine(sheet, table={"plasma": table.iloc[:, :20], "urine": table.iloc[6:, 20:]})
    assert isinstance(data, Mine) and data.shapes["input_shape"] == [60]
    assert list(data.prepared.sources()) == ["plasma", "urine"]


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda table: table.assign(note="ok"), "note do not hold numbers"),
        (lambda table: table[1:], "index must hold the sheet's ids"),
        (lambda table: pd.concat([table, table[:1]]), "twice"),
        (lambda table: table.to_numpy()[1:], "a row for each of the sheet's"),
    ],
)
def test_a_bad_frame_is_refused_by_name(frames, change, message):
    with pytest.raises(mslight.InputError, match=message):
        TableDataModule(frames[0], table=change(frames[1])).read()


def test_spectra_in_memory_and_a_config_folder(quick, tmp_path):
    files = simulate_spectra(tmp_path, patients=8, points=3000, peaks=30)
    sheet = pd.read_csv(files["samples"])
    read = {row.sample: mslight.read_spectrum(tmp_path / row.file) for row in sheet.itertuples()}
    spectra = {name: (each.mz, each.intensity) for name, each in read.items()}
    sheet = sheet.drop(columns="file")
    in_memory = SpectraDataModule(sheet, spectra=spectra).read().measured
    np.testing.assert_array_equal(in_memory.bins, SpectraDataModule(**files).read().measured.bins)

    (tmp_path / "mine/cv").mkdir(parents=True)
    (tmp_path / "mine/cv/two.yaml").write_text("defaults: [kfold, _self_]\nfolds: 2\n")
    words = f"cv=two trainer.max_epochs=1 baselines=[] report=false output={tmp_path}/run"
    run = mslight.train(words, samples=sheet, spectra=spectra, config_dir=tmp_path / "mine")
    assert run.splits["fold"].nunique() == 2
    assert len(run.load_model().predict(sheet[:1], spectra=spectra)) == 1
    assert b"simulated_0" not in (tmp_path / "run/model/model.json").read_bytes()
