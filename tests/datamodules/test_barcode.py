import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mslight import InputError
from mslight.datamodules.barcode import BarcodeDataModule
from mslight.methods.barcode.layout import grid_shape


@pytest.fixture
def barcodes(fitted):
    return lambda folder, **options: fitted(BarcodeDataModule(folder / "samples.csv", **options))


def people(count):
    ids = [f"s{n}" for n in range(count)]
    return pd.DataFrame({"sample": ids, "patient": ids, "label": ["a", "b"] * (count // 2)})


def test_the_papers_grid():
    assert grid_shape(1712) == (41, 42)


def test_cells_follow_time_and_strong_peaks_are_dark(serum, barcodes):
    data = barcodes(serum, table=serum / "peaks.csv", layout="time")
    by_time = np.argsort(pd.read_csv(serum / "peaks.csv")["row retention time"].to_numpy())
    cells = data.prepared.inputs(data.cohort.labelled[:1])[0, 0].ravel()
    assert np.corrcoef(cells[:60], data.prepared.values[0, by_time])[0, 1] < -0.95
    assert (cells[60:] == 1).all()


def test_markers_take_red_and_green_away(serum, barcodes):
    data = barcodes(serum, table=serum / "peaks.csv", markers=["marker_a", "marker_b"])
    spare, sheet = (
        data.prepared.inputs(data.cohort.labelled)[:, :, -1, -1],
        pd.read_csv(serum / "samples.csv"),
    )
    assert spare[:, 0].argmin() == sheet["marker_a"].argmax()
    assert spare[:, 1].argmin() == sheet["marker_b"].argmax() and (spare[:, 2] == 1).all()


def test_each_filter_drops_its_planted_peak(tmp_path, barcodes):
    rng = np.random.default_rng(0)
    sheet = people(28).assign(role=["sample"] * 22 + ["qc"] * 4 + ["blank"] * 2)
    table = pd.DataFrame(rng.lognormal(10, 0.4, (6, 28)), columns=sheet["sample"])
    table.iloc[:, 22:26], table.iloc[:, 26:] = 22000.0, 10.0
    table.iloc[1] = 0.4 * table.iloc[0]
    table.iloc[2, 22:26] = [1e3, 5e4, 2e3, 9e4]
    table.iloc[3, 26:] = 22000.0
    table.insert(0, "S/N", [50, 50, 50, 50, 2, 50])
    table.insert(0, "rt", [5.0, 5.01, 6, 7, 8, 5.0])
    table.insert(0, "m/z", [500.0, 501.0034, 600, 700, 800, 502.0067])
    table.insert(0, "peak", ["parent", "isotope", "unsteady", "in_blank", "faint", "bystander"])
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    table.to_csv(tmp_path / "peaks.csv", index=False)
    data = barcodes(tmp_path, table=tmp_path / "peaks.csv")
    assert list(data.cohort.measured.features["feature"][data.preprocessing.kept]) == [
        "parent",
        "bystander",
    ]


def test_the_ratio_to_qc_removes_a_batch_effect(serum, barcodes):
    def gap(qc_ratio):
        data = barcodes(serum, table=serum / "peaks.csv", qc_ratio=qc_ratio)
        values = pd.DataFrame(data.prepared.values).groupby(data.cohort.frame["batch"])
        return values.mean().diff().abs().mean(axis=None)

    assert gap(True) < 0.6 * gap(False)


def test_peak_lists_are_matched_through_an_internal_standard(tmp_path, barcodes):
    rng = np.random.default_rng(0)
    mz, time = np.r_[400.0, rng.uniform(500, 1500, 30)], np.r_[2.0, np.linspace(3, 20, 30)]
    areas, sheet = rng.lognormal(10, 1, (8, 31)), people(8)
    for sample, area in zip(sheet["sample"], areas, strict=True):
        seen = {"m/z": mz * rng.normal(1, 2e-4), "RT": time + rng.uniform(-1.5, 1.5), "Area": area}
        pd.DataFrame(seen).sample(frac=1).to_csv(tmp_path / f"{sample}.csv", index=False)
    sheet.assign(file=sheet["sample"] + ".csv").to_csv(tmp_path / "samples.csv", index=False)
    data = barcodes(tmp_path, standard=[400.0, 2.0])
    np.testing.assert_allclose(data.cohort.measured.table, areas)
    with pytest.raises(InputError, match="no peak near the internal standard"):
        barcodes(tmp_path, standard=[300.0, 2.0])


def test_prepare_draws_barcodes_without_labels(command, serum, tmp_path):
    pd.read_csv(serum / "samples.csv")[["sample"]][:5].to_csv("new.csv", index=False)
    words = ["experiment=barcode", "data.samples=new.csv", f"data.table={serum}/peaks.csv"]
    assert command("mslight-prepare", *words, "output=check")[0] == 0
    files = pd.read_csv("check/barcodes.csv")["file"]
    assert [Image.open(tmp_path / "check" / file).size for file in files] == [(256, 256)] * 5


def test_a_workbook_that_is_sheet_and_table(shared):
    book = shared / "exports/one_workbook.xlsx"
    columns = {"sample": "SampleID", "label": "Class", "patient": "sample"}
    data = BarcodeDataModule(samples=book, table=book, columns=columns)
    expected = pd.read_excel(book).query("SampleType == 'Sample'").filter(regex=r"^M\d")
    np.testing.assert_allclose(data.read().measured.table, expected)
