"""The preparation of single spectra, against planted truth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError, read_table
from mslight.io.sheet import read_sheet
from mslight.methods.base import Context
from mslight.methods.spectra import steps
from mslight.methods.spectra.measure import SpectraSettings, measure_spectra
from mslight.methods.spectra.presentation import SpectraPresentation
from mslight.methods.spectra.simulate import acquire

MZ = np.linspace(2000**0.5, 20000**0.5, 12_000) ** 2
PLACES = np.geomspace(2500, 15000, 30)
HEIGHTS = np.resize([20_000.0, 5000, 80_000], 30)


def spectrum(seed, ppm=0.0, heights=HEIGHTS, places=PLACES):
    return MZ, acquire(np.random.default_rng(seed), MZ, places * (1 + ppm * 1e-6), heights)


def measure(folder, spectra, axes=None, **settings):
    for name, columns in spectra.items():
        np.savetxt(folder / f"{name}.txt", np.transpose(columns), "%.3f")
    sheet = pd.DataFrame({"sample": list(spectra), "file": [f"{name}.txt" for name in spectra]})
    sheet.to_csv(path := folder / "samples.csv", index=False)
    context = Context("predict" if axes else "prepare", axes=axes)
    return measure_spectra(read_sheet(path), SpectraSettings(samples=path, **settings), context)


@pytest.fixture(scope="module")
def drifting():
    return {f"s{n}": spectrum(n, ppm) for n, ppm in enumerate(np.linspace(-900, 900, 11))}


@pytest.fixture(scope="module")
def measured(drifting, tmp_path_factory):
    return measure(tmp_path_factory.mktemp("spectra"), drifting)


def test_planted_peaks_drifts_and_heights_are_recovered(measured):
    nearest = np.abs(measured.axes.peaks[:, None] - PLACES).argmin(axis=0)
    np.testing.assert_allclose(measured.axes.peaks[nearest], PLACES, rtol=1e-4)
    assert len(measured.axes.peaks) < 45 and not measured.notes
    np.testing.assert_allclose(measured.quality["shift_ppm"], np.linspace(-900, 900, 11), atol=60)
    weak, strong = (measured.table[:, nearest[start::3]].mean() for start in (1, 2))
    assert 4 < strong / weak < 7  # 16-fold is 4 in roots, and more over a baseline


def test_warping_makes_the_spectra_agree(measured, drifting, tmp_path):
    assert np.corrcoef(measured.bins).min() > 0.98
    assert np.corrcoef(measure(tmp_path, drifting, warp=None).bins).min() < 0.9


def test_a_new_spectrum_is_treated_alone_whatever_its_sampling_and_scale(
    measured, drifting, tmp_path
):
    mz, counts = drifting["s3"]
    finer = np.linspace(mz[0], mz[-1], 60_000)
    spectra = {"same": (mz, counts), "other": (finer, 1000 * np.interp(finer, mz, counts))}
    same, other = measure(tmp_path, spectra, measured.axes).table
    np.testing.assert_array_equal(same, measured.table[3])
    np.testing.assert_allclose(other, same, atol=0.02 * same.max())


def test_spoilt_spectra_are_named(drifting, tmp_path):
    spoilt = {
        "empty": (MZ, 0 * MZ),
        "noise": spectrum(20, heights=0 * HEIGHTS),
        "clipped": (MZ, spectrum(21)[1].clip(max=20_000)),
        "foreign": spectrum(22, places=PLACES * 1.03),
        "short": tuple(each[:-600] for each in spectrum(23)),
    }
    found = measure(tmp_path, drifting | spoilt, mz_range=(2000, 20000))
    named = {note.split()[0]: note.partition(":")[2] for note in found.notes}
    assert named == {
        "Flat": " empty, noise.",
        "Saturated": " clipped.",
        "Spectra": " short.",
        "Outlying": " foreign.",
    }


def test_spectra_of_another_kind_are_all_refused_by_name(drifting, tmp_path):
    odd = {"list": (PLACES[:9], HEIGHTS[:9]), "half": tuple(each[:6000] for each in spectrum(0))}
    with pytest.raises(InputError, match="(?s)2 of 13.*list.txt is a peak list.*half.txt covers"):
        measure(tmp_path, drifting | odd)


def test_peak_lists_are_warped_and_binned_too(tmp_path):
    rng = np.random.default_rng(0)
    places = np.sort(rng.uniform(2500, 15000, 12))
    lists = {
        f"s{n}": (places * (1 + ppm * 1e-6) + rng.normal(0, 0.1, 12), HEIGHTS[:12])
        for n, ppm in enumerate(np.linspace(-900, 900, 7))
    }
    found = measure(tmp_path, lists)
    np.testing.assert_allclose(found.axes.peaks, places, rtol=1e-4)
    shares = found.table / np.sqrt(HEIGHTS[:12])
    np.testing.assert_allclose(shares, shares.mean(), rtol=0.3)


def test_the_peak_table_is_one_that_data_table_reads(measured, tmp_path, monkeypatch):
    monkeypatch.setattr(SpectraPresentation, "pictures", lambda *_: [])
    SpectraPresentation(None, measured, None, None).export(tmp_path, np.arange(11))
    table = read_table(tmp_path / "peaks.csv", list(measured.sheet.text("sample")))
    assert list(table) == list(measured.features["feature"])
    np.testing.assert_allclose(table, measured.table, rtol=1e-6)


@given(st.lists(st.floats(0, 1e6, width=32), min_size=3, max_size=60), st.integers(1, 40))
def test_snip_equals_its_definition(values, half_window):
    expected = list(map(np.float32, values))
    for k in range(half_window, 0, -1):
        expected = [
            min(v, (expected[i - k] + expected[i + k]) / 2) if k <= i < len(values) - k else v
            for i, v in enumerate(expected)
        ]
    np.testing.assert_allclose(steps.snip_baseline(np.array(values, "f4"), half_window), expected)
