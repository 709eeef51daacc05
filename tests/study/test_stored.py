"""Models that released versions saved keep their calls in every later one."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import mslight

STORED = Path(__file__).parents[3] / "shared" / "stored"


def assert_keeps_its_calls(folder, tables, expected):
    table = [folder / name for name in tables if (folder / name).exists()]
    model = mslight.load_model(folder / "model")
    calls = model.predict(folder / "samples.csv", table if table[1:] else next(iter(table), None))
    before = pd.read_csv(folder / expected)
    pd.testing.assert_frame_equal(
        calls[before.columns], before, check_dtype=False, rtol=0, atol=0.0011
    )
    outputs = before.filter(regex="^(p_|risk|predicted)").select_dtypes("number")
    assert (calls[outputs.columns] - outputs).abs().max(axis=None, skipna=False) < 0.001


@pytest.mark.parametrize(
    "archive", sorted(STORED.rglob("*.tar.xz")), ids=lambda path: str(path.relative_to(STORED))
)
def test_a_released_model_keeps_its_calls(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    assert_keeps_its_calls(tmp_path, ["table.csv", "table2.csv"], "predictions.csv")


@pytest.mark.parametrize("format", [1, 2])
def test_the_projects_own_stored_models_keep_their_calls(format):
    folder = Path(__file__).with_name(f"simulated_format_{format}")
    assert_keeps_its_calls(folder, ["peaks.csv"], "calls.csv")
