"""Files that other people's software wrote."""

import numpy as np
import pandas as pd
import pytest

from mslight import InputError, rasterize_run

pytestmark = pytest.mark.filterwarnings("ignore:.*(Left out|no window widths)")
CHANNELS = {
    "BCS_hela_narrow_3_2.mzML.gz": 53,
    "BCS_hela_narrow_3_2.mzXML.gz": 53,
    "LB12HL_AB.mzML.gz": 1,
    "LB12HL_AB.mzXML.gz": 1,
    "LB12HL_AB.numpress_slof_zlib.mzML.gz": 1,
    "OpenSwathWorkflow_1_input.mzML.gz": 6,
    "OpenSwathWorkflow_2_input.mzXML": 6,
    "S30657.mzML.gz": 2,
    "diaPASEF.mzML.gz": 9,
    "tiny.pwiz.1.1.mzML": 1,
    "uv_test_mini.mzML.gz": 2,
}


@pytest.mark.parametrize("name", CHANNELS)
def test_channels_and_total_intensity(shared, name):
    expected = pd.read_csv(shared / "runs/expected.csv", index_col="file").loc[name]
    run = rasterize_run(shared / "runs" / name, 64, reduce="sum")
    assert run.images.shape == (CHANNELS[name], 64, 64)
    levels = np.array([channel.level for channel in run.channels])
    for level in set(levels):
        total = run.images[levels == level].sum(dtype=float)
        assert total == pytest.approx(expected[f"ms{level}_intensity"], rel=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "loss"),
    [
        ("BCS_hela_narrow_3_2.mzML.gz", "BCS_hela_narrow_3_2.mzXML.gz", 1e-4),
        ("LB12HL_AB.mzML.gz", "LB12HL_AB.mzXML.gz", 1e-4),
        ("LB12HL_AB.mzML.gz", "LB12HL_AB.numpress_slof_zlib.mzML.gz", 1e-3),
    ],
)
def test_one_run_in_two_forms(shared, first, second, loss):
    a, b = (rasterize_run(shared / "runs" / name) for name in (first, second))
    assert [c.centre for c in a.channels] == [c.centre for c in b.channels]
    assert abs(a.images - b.images).sum() < loss * a.images.sum()


@pytest.mark.parametrize(
    ("name", "note"),
    [("S30657.mzML.gz", "112 MS2.*data-dependent"), ("uv_test_mini.mzML.gz", r"\d+ spectra.*UV")],
)
def test_what_is_left_out_is_counted(shared, name, note):
    with pytest.warns(UserWarning, match=note):
        run = rasterize_run(shared / "runs" / name, 16)
    assert [(c.level, c.polarity) for c in run.channels] == [(1, "+"), (1, "-")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MsxTest.mzML.gz", "several isolation windows"),
        ("SciexTest-HPINalone.mzML.gz", "only chromatograms"),
        ("1min.mzML.gz", "mzML 0.99"),
    ],
)
def test_refused_with_the_cause(shared, name, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        rasterize_run(shared / "runs" / name)
