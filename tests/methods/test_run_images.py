import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mslight import InputError, rasterize_run
from mslight.methods.features.levels import PeakLevels
from mslight.methods.swath.alignment import find_shifts, fingerprint, warp
from mslight.methods.swath.mz_range import cohort_mz_range
from mslight.methods.swath.simulate import Scan, write_mzml

pytestmark = pytest.mark.filterwarnings("ignore:.*of the signal")


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(scans):
        path = tmp_path_factory.mktemp("run") / "run.mzML"
        write_mzml(scans, len(scans), path)
        return path

    return write


@pytest.fixture(scope="module")
def random_run(write):
    rng = np.random.default_rng(0)
    peaks = rng.uniform(0, 2200, (200, 2, 30)).astype(np.float32)
    scans = [Scan(1.7 * n, (400, 425) if n % 2 else None, *peaks[n]) for n in range(200)]
    return write(scans), scans


@settings(max_examples=15)
@given(
    size=st.tuples(st.integers(1, 60), st.integers(1, 2048)),
    mz_range=st.tuples(st.floats(0, 500), st.floats(900, 2500)),
)
def test_images_are_numpy_histograms(random_run, size, mz_range):
    path, scans = random_run
    total, mean = (rasterize_run(path, size, mz_range, how).images for how in ("sum", "mean"))
    span = (0, scans[-1].time)
    for channel in (0, 1):
        time, _, mz, intensity = zip(*scans[channel::2], strict=True)
        expected = np.histogram2d(
            np.repeat(time, 30), np.ravel(mz), size, [span, mz_range], weights=np.ravel(intensity)
        )[0]
        count = np.histogram(time, size[0], span)[0]
        np.testing.assert_allclose(total[channel], expected, rtol=1e-5)
        np.testing.assert_allclose(mean[channel], expected / count[:, None], rtol=1e-5)


def test_ms1_is_the_same_with_or_without_ms2(random_run):
    both, alone = (rasterize_run(random_run[0], levels=levels) for levels in ("all", "ms1"))
    np.testing.assert_array_equal(alone.images, both.images[:1])


@pytest.mark.parametrize(("mz_range", "side"), [((0, 2000), "above"), ((1100, 2200), "below")])
def test_signal_outside_the_range_is_said(random_run, mz_range, side):
    path, scans = random_run
    mz, intensity = np.concatenate([[scan.mz, scan.intensity] for scan in scans], axis=1)
    lost = intensity[(mz < mz_range[0]) | (mz >= mz_range[1])].sum() / intensity.sum()
    with pytest.warns(UserWarning, match=f"Left out {lost:.1%} of the signal.*mostly {side}"):
        rasterize_run(path, 8, mz_range)
    assert not rasterize_run(path, 8, (0, 2190)).notes  # half a percent


def test_a_cohorts_range_holds_the_signal_of_its_runs(write, tmp_path):
    def run(ms1, ms2):
        stray = [Scan(99, None, [9000.0], [1e-3])]
        cycle = [(None, ms1), ((400, 425), ms2)] * 5
        return write([Scan(n, w, mz, [9.0] * len(mz)) for n, (w, mz) in enumerate(cycle)] + stray)

    (broken := tmp_path / "broken.mzML").write_text("<mzML>")
    files = [run([420.0, 2310.0], [130.0]), broken, run([360.0, 990.0], [2500.0])]
    assert cohort_mz_range(files) == cohort_mz_range(files[::-1]) == (100, 2550)
    assert cohort_mz_range(files, "ms1") == (350, 2350)
    assert cohort_mz_range([broken]) is None


def test_few_scans_make_no_stripes_but_a_pause_stays_blank(write):
    times = [*range(20), *range(80, 100)]
    path = write([Scan(time, None, [500.0], [7.0]) for time in times])
    trace = rasterize_run(path, 512).images[0, :, 128]
    assert set(trace[:100]) == set(trace[-100:]) == {7}
    assert not trace[150:360].any()
    assert rasterize_run(path, 512, reduce="sum").images.sum() == pytest.approx(7 * 40)


@pytest.mark.parametrize(
    "setting",
    [{"size": 0}, {"size": 1.5}, {"size": 50_000}, {"mz_range": (9, 1)}, {"reduce": "max"}],
)
def test_bad_settings_are_named(random_run, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        rasterize_run(random_run[0], **setting)


def chromatograms(apex, rows=200):
    """(1, time, m/z), with one peak in each column."""
    shape = np.exp(-0.5 * ((np.arange(rows)[:, None] - apex) / 2) ** 2)
    return (1000 * shape * (shape > 0.01))[None].astype(np.float32)


def test_alignment_undoes_a_bending_shift():
    apex = np.random.default_rng(0).uniform(20, 160, 400)
    reference, late = chromatograms(apex), chromatograms(apex + 5 + 0.08 * apex)
    shifts = find_shifts(fingerprint(late), fingerprint(reference))
    assert abs(warp(late, shifts)[0].argmax(axis=0) - apex).max() < 2
    assert not find_shifts(fingerprint(reference), fingerprint(reference)).any()


def test_drifting_sensitivity_is_taken_out_and_a_real_change_is_not():
    rng = np.random.default_rng(0)
    apex, areas = rng.integers(200, size=6000), rng.lognormal(8, 1, 6000)
    changed = areas.argmax()
    run = areas * np.exp(0.5 + 0.5 * apex / 200)
    run[changed] *= 3
    usual, found = PeakLevels.fit(areas[None], apex)(np.stack([areas, run]), apex)
    assert (found - usual)[changed] == pytest.approx(np.log(3), abs=0.05)
    assert np.delete(abs(found - usual), changed).max() < 0.05
