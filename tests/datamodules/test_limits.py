"""Values beyond an assay's range or its checks, and values that a saved model must not hold."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight.cohort import covariate
from mslight.datamodules.table import TableDataModule
from mslight.errors import InputError
from mslight.io.sheet import read_sheet
from mslight.methods.base import Context
from mslight.study.migrate.readers import from_format_2

LABELS = ["case", "control"] * 20


def sheet_with(tmp_path, cells, separator=","):
    frame = pd.DataFrame({"sample": [f"s{n}" for n in range(len(cells))], "value": cells})
    frame.to_csv(tmp_path / "sheet.csv", sep=separator, index=False)
    return read_sheet(tmp_path / "sheet.csv")


def module(words, **options):
    samples, table = (word.partition("=")[2] for word in words)
    return TableDataModule(samples=samples, table=table, **options)


def test_a_covariate_with_limits_stays_numeric(tmp_path):
    sheet = sheet_with(tmp_path, ["<1,0", "2,5", "> 300", "", "≤4", "≥7"], ";")
    np.testing.assert_equal(covariate(sheet, "value").to_numpy(), [0.5, 2.5, 300, np.nan, 2, 7])


@pytest.mark.parametrize("cells", [["<50", ">=50"], ["1", "2", "3a", "3b", "4"], ["<50", "50-60"]])
def test_bands_and_grades_are_categories(tmp_path, cells):
    assert covariate(sheet_with(tmp_path, cells), "value").tolist() == cells


@pytest.mark.parametrize("word", ["pending", "<LOD", "12 ng/mL"])
def test_a_word_among_many_numbers_is_refused(tmp_path, word):
    with pytest.raises(InputError, match=f"row 12, column value: '{word}'"):
        covariate(sheet_with(tmp_path, [*range(10), word]), "value")


def test_an_outcome_may_not_be_a_limit(tmp_path):
    with pytest.raises(InputError, match="row 3, column value: '>60' is a limit"):
        sheet_with(tmp_path, ["12", ">60"]).numbers("value")


def test_the_advice_on_a_sheets_unclear_number_works(tmp_path):
    with pytest.raises(InputError, match=r"as 1259 or as 1\.259\.$"):
        sheet_with(tmp_path, ["1,259", "3"]).numbers("value")
    assert sheet_with(tmp_path, ["1.259", "1259"]).numbers("value").tolist() == [1.259, 1259]


def test_above_the_range_is_high_and_the_same_for_a_sample_alone(write_cohort, fitted, tmp_path):
    words = write_cohort(np.random.default_rng(0).normal(size=(40, 5)), label=LABELS)
    table = pd.read_csv(tmp_path / "cohort_table.csv")
    highest = table["f0"][1::2].max()
    table.assign(f0=table["f0"].astype(str).where(table.index % 2 == 1, "> ULOQ")).to_csv(
        tmp_path / "cohort_table.csv", index=False
    )
    together = fitted(module(words)).cohort.measured
    assert highest < together.table[0, 0] < 1.1 * highest
    (tmp_path / "cohort.csv").write_text("sample\ncohort0\n")
    alone = module(words).read(Context("predict", axes=together.axes)).measured
    np.testing.assert_equal(alone.table[0], together.table[0])


@pytest.mark.parametrize("patients", [1, 2])
def test_no_saved_array_holds_a_rare_value(write_cohort, fitted, patients):
    logs = np.random.default_rng(0).normal(size=(40, 5))
    logs[patients:, 0], logs[:, 1] = np.nan, 0.4321
    marker = np.where(np.arange(40) < patients, 123.456 + np.arange(40), np.nan)
    words = write_cohort(logs, label=LABELS, afp=marker)
    data = fitted(module(words, markers=["afp"], min_present=None))
    saved, measured = asdict(data.preprocessing), data.cohort.measured
    arrays = [saved["marker_fill"], saved["scaling"]["mean"], [*measured.axes.ceilings.values()]]
    arrays += [saved["normalizer"]["fill"], saved["normalizer"]["reference"]]
    values = np.r_[measured.table.ravel(), np.log2(measured.intensities).ravel()]
    assert not np.isclose(np.concatenate(arrays)[:, None], values, rtol=1e-9).any()
    assert np.isfinite(data.preprocessing.scaling.scale).tolist() == [0, 0, 1, 1, 1, 0]


@pytest.fixture
def olink(tmp_path):
    """NPX with no value under 0, as when the LOD replaces those. The sample s3 failed."""
    npx = np.random.default_rng(0).lognormal(size=(40, 6)).round(3)
    rows = [
        f"s{i},OID{j},A{j},{npx[i, j]},{'FAIL' if i == 3 else 'PASS'}\n"
        for i, j in np.ndindex(40, 6)
    ]
    (tmp_path / "npx.csv").write_text("".join(["SampleID,OlinkID,Assay,NPX,SampleQC\n", *rows]))
    ids = [f"s{number}" for number in range(40)]
    pd.DataFrame({"sample": ids, "patient": ids, "label": LABELS}).to_csv(tmp_path / "s.csv")
    return {"samples": tmp_path / "s.csv", "table": tmp_path / "npx.csv"}


def test_npx_is_not_logged_again_and_a_failed_sample_is_not_trained_on(olink, fitted):
    data = fitted(TableDataModule(**olink))
    assert data.preprocessing.logarithm.scale == "log"
    assert len(data.cohort.sheet) == 39 and "s3" not in data.cohort.sheet.text("sample")
    new = TableDataModule(**olink).read(Context("predict", axes=data.cohort.measured.axes))
    assert np.isnan(new.measured.table[3]).all()


def test_a_model_from_before_the_flags_reads_past_them(olink):
    old = {"data": "TableDataModule", "settings": {}, "axes": {"block": "NPX"}}
    settings = from_format_2(old | {"preprocessing": {"logarithm": {"offset": 0}}})["settings"]
    measured = TableDataModule(**olink, **settings).read(Context("prepare")).measured
    assert measured.table.shape == (40, 6) and not np.isnan(measured.table).any()


def test_a_panel_takes_npx_as_it_is(olink, quick, tmp_path):
    files = [f"data.{key}={path}" for key, path in olink.items()]
    mslight.train(quick(*files, "panel.size=2", "save=panel", f"output={tmp_path / 'run'}"))
    assert set(pd.read_csv(tmp_path / "run/panel.csv")["transform"]) == {"value"}
