"""Models that released versions saved keep their calls in every later one."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import mslight

ARCHIVES = sorted((Path(__file__).parents[3] / "shared" / "stored").glob("*/*.tar.xz"))


def assert_keeps_its_calls(folder, table, expected):
    table = folder / table if (folder / table).exists() else None
    calls = mslight.load_model(folder / "model").predict(folder / "samples.csv", table)
    before = pd.read_csv(folder / expected)
    pd.testing.assert_frame_equal(
        calls[before.columns], before, check_dtype=False, rtol=0, atol=0.0011
    )
    probabilities = before.filter(regex="^p_")
    assert (calls[probabilities.columns] - probabilities).abs().max(axis=None) < 0.001


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_keeps_its_calls(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    assert_keeps_its_calls(tmp_path, "table.csv", "predictions.csv")


def test_the_projects_own_model_of_format_1_keeps_its_calls():
    assert_keeps_its_calls(Path(__file__).with_name("simulated_format_1"), "peaks.csv", "calls.csv")
