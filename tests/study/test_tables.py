"""Exports and peak lists, through the commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight import InputError
from mslight.datamodules.table import TableDataModule
from mslight.methods.base import Context

EXPORTS = Path(__file__).parents[1] / "io" / "exports"
CASES = sorted(folder.name for folder in EXPORTS.iterdir() if folder.is_dir())


def export(case):
    others = ("samples.csv", "expected.csv")
    return next(path for path in (EXPORTS / case).iterdir() if path.name not in others)


@pytest.mark.parametrize("case", CASES)
def test_training_and_prediction_measure_what_the_export_holds(case):
    wanted = pd.read_csv(EXPORTS / case / "expected.csv", index_col=0)
    data = TableDataModule(EXPORTS / case / "samples.csv", table=export(case))
    measured = data.read(Context("prepare")).measured
    assert measured.axes.names == list(wanted)
    np.testing.assert_allclose(measured.table, wanted)
    again = data.read(Context("predict", axes=measured.axes)).measured
    np.testing.assert_allclose(again.table, wanted)


def test_a_drafted_sheet_is_taken_as_it_is(command):
    table = f"data.table={export('mwtab')}"
    status, said = command("mslight-prepare", table, "output=draft")
    assert status == 0 and "6 samples" in said
    assert pd.read_csv("draft/samples.csv")["label"].nunique() == 2
    status, said = command("mslight-prepare", table, "data.samples=draft/samples.csv", "output=p")
    assert status == 0 and "mwTab" in said
    status, said = command("mslight-prepare", table, "output=draft")
    assert status == 2 and "never overwrites" in said


def unnamed_model(folder, quick, spread):
    """Trained on a table whose features have only R's row numbers."""
    rng, ids = np.random.default_rng(0), [f"s{n}" for n in range(24)]
    logs = rng.normal(10, spread, (40, 1)) + rng.normal(0, 0.2, (40, 24))
    logs[:5, :12] += 0.5
    table = pd.DataFrame(np.exp(logs), range(1, 41), ids)
    table.to_csv(folder / "table.csv")
    table.iloc[rng.permutation(40)].set_axis(table.index).to_csv(folder / "sorted.csv")
    sheet = pd.DataFrame({"sample": ids, "patient": ids, "label": np.repeat(["a", "b"], 12)})
    sheet.to_csv(folder / "samples.csv", index=False)
    words = [f"data.samples={folder}/samples.csv", f"data.table={folder}/table.csv"]
    return mslight.train(quick(*words, "save=logistic", f"output={folder}/run")).output


def test_the_order_of_features_without_names_is_checked(tmp_path, quick):
    model = mslight.load_model(unnamed_model(tmp_path, quick, spread=2))
    calls = model.predict(tmp_path / "samples.csv", tmp_path / "table.csv")
    assert list(calls["predicted"]) == ["a"] * 12 + ["b"] * 12
    with pytest.raises(InputError, match="order seems to have changed"):
        model.predict(tmp_path / "samples.csv", tmp_path / "sorted.csv")


def test_an_order_that_cannot_be_checked_needs_the_users_word(tmp_path, quick, command):
    words = [f"model={unnamed_model(tmp_path, quick, spread=0)}", "data.samples=samples.csv"]
    status, said = command("mslight-predict", *words, "data.table=sorted.csv", "output=a")
    assert status == 2 and "too alike" in said
    trusted = ["data.table=table.csv", "data.trust_order=true", "output=b"]
    assert command("mslight-predict", *words, *trusted)[0] == 0


def test_drifting_maldi_lists_are_matched_isotope_by_isotope(tmp_path):
    rng = np.random.default_rng(0)
    true = (np.linspace(1000, 3000, 30)[:, None] + [0, 1.003]).ravel()
    heights = np.outer(rng.uniform(1e3, 1e4, 30), [1, 0.5]).ravel()
    for number in range(12):  # up to 1.5 Da off, which is more than an isotope's step
        mz = true * (1 + rng.uniform(-4e-4, 4e-4)) + rng.uniform(-0.3, 0.3)
        peaks = {"m/z": mz + rng.normal(0, 0.02, 60), "intensity": heights}
        pd.DataFrame(peaks).to_csv(tmp_path / f"{number}.csv", index=False)
    sheet = pd.DataFrame({"sample": range(12), "file": [f"{n}.csv" for n in range(12)]})
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    sheet[-1:].to_csv(tmp_path / "one.csv", index=False)
    measured = TableDataModule(tmp_path / "samples.csv").read(Context("prepare")).measured
    np.testing.assert_allclose(measured.table, np.tile(heights, (12, 1)))
    alone = TableDataModule(tmp_path / "one.csv").read(Context("predict", axes=measured.axes))
    np.testing.assert_allclose(alone.measured.table[0], heights)
    (tmp_path / "11.csv").write_text("mz,time,area\n1000,1.5,3\n")
    with pytest.raises(InputError, match="11 have retention times"):
        TableDataModule(tmp_path / "samples.csv").read(Context("prepare"))
