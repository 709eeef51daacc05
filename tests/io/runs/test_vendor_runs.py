"""Vendors' own files, against what converters made of them."""

import shlex
import shutil
import sqlite3
import tarfile
from contextlib import closing

import numpy as np
import opentfraw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mslight import InputError, rasterize_run
from mslight.cache import Cache
from mslight.io.runs import parallel
from mslight.io.runs.reader import open_run
from mslight.methods.swath.axes import check_alike, cohort_processing, usual_scheme
from mslight.methods.swath.views import RunSummary, read_views

pytestmark = pytest.mark.filterwarnings("ignore:.*Left out")


@pytest.fixture(scope="module")
def original(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("côté #1?")
    with tarfile.open(shared / "vendor/diaPASEF.d.tar.gz") as packed:
        packed.extractall(folder, filter="data")
    return folder / "diaPASEF.d"


@pytest.fixture
def tims(original, tmp_path):
    """tims(sql) gives a copy of the timsTOF run, changed by the statements."""

    def tims(sql=""):
        folder = shutil.copytree(original, tmp_path / "run.d")
        with closing(sqlite3.connect(folder / "analysis.tdf")) as database:
            database.executescript(sql)
        return folder

    return tims


def peaks(path, **options):
    """Each scan's m/z and intensities, without the zeros that pad a profile."""
    run, found = open_run(path, **options), []
    for batch in run.batches(np.ones(len(run.scans), bool), 1, 1):
        both = np.stack([batch.mz, batch.intensity])
        for scan in np.split(both, np.cumsum(batch.points)[:-1], axis=1):
            scan = scan[:, scan[1] > 0]
            found.append(scan[:, np.lexsort(scan[::-1])])
    return found


def assert_twins(vendor, converted, ppm):
    for ours, theirs in zip(peaks(vendor), peaks(converted), strict=True):
        np.testing.assert_allclose(ours[0], theirs[0], rtol=ppm * 1e-6)
        np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-6)
    ours, theirs = rasterize_run(vendor, 64), rasterize_run(converted, 64)
    assert (ours.channels, ours.modes, ours.notes) == (theirs.channels, theirs.modes, theirs.notes)
    assert ours.time_range == pytest.approx(theirs.time_range)
    assert abs(ours.images - theirs.images).sum() < 1e-3 * theirs.images.sum()


def test_orbitrap_centroids_equal_their_twin(shared):
    assert_twins(shared / "vendor/really_small.raw", shared / "vendor/really_small.mzml.gz", 0.1)


def test_old_ft_and_ion_trap_profiles_equal_their_twin_but_for_exception_peaks(shared):
    raw, twin = shared / "vendor/small.RAW", shared / "vendor/small.mzML.gz"
    scans = zip(peaks(raw), peaks(raw, exception_peaks=False), peaks(twin), strict=True)
    gains = []
    for whole, ours, theirs in scans:  # The twin's old converter left those peaks out.
        assert ours[1].sum() == pytest.approx(theirs[1].sum(), rel=1e-3)
        theirs = theirs[:, theirs[0].searchsorted(ours[0] * (1 - 1e-7))]
        np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-7)
        np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-6)
        gains.append(whole[1].sum() / ours[1].sum() - 1)
    assert np.mean([gain for gain in gains if gain]) == pytest.approx(0.036, abs=0.005)
    assert np.count_nonzero(gains) == 7  # the Fourier-transform scans


def test_a_zeroed_stretch_of_scans_is_refused(shared, tmp_path):
    data = bytearray((shared / "vendor/small.RAW").read_bytes())
    data[400_000:700_000] = bytes(300_000)
    (tmp_path / "run.raw").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        rasterize_run(tmp_path / "run.raw", 8)


def test_a_timstof_folder_equals_its_twin_and_is_left_untouched(shared, original):
    assert_twins(original, shared / "runs/diaPASEF.mzML.gz", ppm=1.6)
    assert {file.name for file in original.iterdir()} == {"analysis.tdf", "analysis.tdf_bin"}


def test_workers_share_a_timstof_folder(original, monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_SHARING", 0)
    one, two = (rasterize_run(original, 16, jobs=jobs).images for jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_counts_are_scaled_by_the_accumulation_time(original, tims):
    half = rasterize_run(tims("UPDATE Frames SET AccumulationTime = 50"), 4).images
    np.testing.assert_allclose(half, 2 * rasterize_run(original, 4).images, rtol=1e-3)


def test_data_dependent_pasef_gives_ms1(original, tims):
    folder = tims(
        "CREATE TABLE PasefFrameMsMsInfo AS SELECT Frame, ScanNumBegin, ScanNumEnd, IsolationMz, "
        "2 AS IsolationWidth FROM DiaFrameMsMsInfo JOIN DiaFrameMsMsWindows USING (WindowGroup);"
        "UPDATE Frames SET MsMsType = 8 WHERE MsMsType = 9"
    )
    with pytest.warns(UserWarning, match="data-dependent"):
        ours = rasterize_run(folder, 8)
    np.testing.assert_array_equal(ours.images, rasterize_run(original, 8).images[:1])


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("UPDATE GlobalMetadata SET Value = 1 WHERE Key = 'TimsCompressionType'", "old form"),
        ("UPDATE GlobalMetadata SET Value = 0 WHERE Key = 'ClosedProperly'", "did not finish"),
        ("UPDATE MzCalibration SET ModelType = 2", "calibration"),
        ("UPDATE Frames SET MsMsType = 77 WHERE Id = 2", "unknown type"),
        ("UPDATE Frames SET NumPeaks = 4000000000 WHERE Id = 2", "frame 2 .*over the limit"),
        ("UPDATE Frames SET NumPeaks = 5 WHERE Id = 2", "damaged"),
        ("UPDATE Frames SET TimsId = 99999999 WHERE Id = 5", "damaged"),
        ("DROP TABLE DiaFrameMsMsInfo", "damaged"),
    ],
)
def test_timstof_folders_that_cannot_be_read_rightly(tims, sql, cause):
    command = 'msconvert ".*run.d" --mzML --zlib --combineIonMobilitySpectra'
    with pytest.raises(InputError, match=f"(?s){cause}.*{command}"):
        rasterize_run(tims(sql), 8)


@pytest.mark.parametrize("name", ["run.d/analysis.tdf", "run.d/analysis.tdf_bin", "run.raw"])
@settings(max_examples=25)
@given(share=st.floats(0, 0.99), junk=st.none() | st.binary(min_size=1, max_size=64))
def test_damage_gives_images_or_a_message(shared, original, tmp_path_factory, name, share, junk):
    folder = tmp_path_factory.mktemp("damaged")
    shutil.copytree(original, folder / "run.d")
    shutil.copyfile(shared / "vendor/really_small.raw", folder / "run.raw")
    data = (folder / name).read_bytes()
    at = int(share * len(data))
    (folder / name).write_bytes(data[:at] + (junk + data[at + len(junk) :] if junk else b""))
    try:
        assert np.isfinite(rasterize_run(folder / name.split("/")[0], 8).images).all()
        assert junk or name.endswith(".tdf")  # Its last tables are not read.
    except InputError as error:
        assert name.split("/")[0] in str(error)
    shutil.rmtree(folder)


@pytest.fixture
def thermo(shared, monkeypatch):
    """thermo(change) gives the Orbitrap run, for which opentfraw then reports `change(scan)`."""
    real = opentfraw.RawFile

    def thermo(change):
        class Changed:
            def __init__(self, path):
                self.raw = real(path)

            def __getattr__(self, name):
                return getattr(self.raw, name)

            def scan(self, number):
                scan = self.raw.scan(number)
                return scan | (change(scan) or {})

        monkeypatch.setattr(opentfraw, "RawFile", Changed)
        return shared / "vendor/really_small.raw"

    return thermo


@pytest.mark.parametrize(
    ("level", "change", "cause"),
    [
        (2, {"ms_level": 1, "polarity": "-"}, "scan 36 does not add up"),
        (2, {"filter_string": "ITMS - c EI Full ms [120.0-900.0]"}, "does not add up"),
        (2, {"filter_string": "FTMS + c NSI Full ms2 410.0@hcd28 520.0@hcd28"}, "demultiplex"),
        (1, {"extra": {"opentfraw.multi_inject_info": "IT=3;5;2;9"}}, "BoxCar"),
        (1, {"intensity": np.zeros(0), "mz": np.zeros(0)}, "damaged"),
    ],
)
def test_thermo_scans_that_cannot_be_read_rightly(thermo, level, change, cause):
    with pytest.raises(InputError, match=cause) as error:
        rasterize_run(thermo(lambda scan: scan["ms_level"] == level and change), 8)
    assert 'really_small.raw" --mzML --zlib --filter "peakPicking vendor' in str(error.value)


def test_thermo_windows_come_from_the_filter_where_the_target_is_misread(thermo):
    def as_dia(scan):
        text = f"FTMS + c NSI Full ms2 {500 + 20 * (next(turns) % 2)}.0@hcd28"
        return {"filter_string": text, "isolation_target_mz": 0.5, "isolation_width": 20.0}

    turns = iter(range(1000))
    channels = rasterize_run(thermo(lambda s: s["ms_level"] == 2 and as_dia(s)), 8).channels
    assert [(c.lower, c.upper) for c in channels[1:]] == [(490, 510), (510, 530)]


def test_orbitrap_profile_scans_are_read_as_their_stored_centroids(shared, thermo):
    expected = rasterize_run(shared / "vendor/really_small.raw", 8)
    ours = rasterize_run(thermo(lambda scan: {"scan_mode": "profile"}), 8)
    assert ours.modes == ["centroid"]
    np.testing.assert_array_equal(ours.images, expected.images)


@pytest.mark.parametrize(
    ("file", "given", "converted", "vendor"),
    [
        ("a.wiff", "a.wiff", "a.wiff", "Sciex"),
        ("a.wiff.scan", "a.wiff.scan", "a.wiff", "Sciex"),
        ("b.RAW/_FUNC001.DAT", "b.RAW", "b.RAW", "Waters"),
        ("c.d/AcqData/MSScan.bin", "c.d", "c.d", "Agilent"),
        ("my $(run).d/analysis.baf", "my $(run).d", "my $(run).d", "Bruker BAF"),
        ("e.raw", "e.raw", "e.raw", "neither"),
    ],
)
def test_other_vendors_get_the_command_that_converts_them(tmp_path, file, given, converted, vendor):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_bytes(bytes(99))
    with pytest.raises(InputError, match=vendor) as error:
        rasterize_run(tmp_path / given)
    command = str(error.value).splitlines()[-1]
    options = ["--mzML", "--zlib", "--filter", "peakPicking vendor msLevel=1-"]
    assert shlex.split(command) == ["msconvert", str(tmp_path / converted), *options]
    assert "$" not in given or "msconvert '" in command


def test_a_folders_digest_follows_its_content_and_not_its_place(original, tims):
    digest, copy = Cache().digest, tims()
    (copy / ".DS_Store").write_text("a file browser's own")
    assert digest(copy) == digest(original)
    with open(copy / "analysis.tdf_bin", "ab") as file:
        file.write(b"\0")
    assert digest(copy) != digest(original)


# Cohorts.


def summary(path):
    settings = {"size": (8, 8), "mz_range": (0, 2000), "reduce": "mean", "levels": "all"}
    return RunSummary.of(read_views(path, settings, False, None, True)[0])


def cv(accession):
    return f'<cvParam cvRef="MS" accession="MS:{accession}" name="term"/>'


@pytest.mark.parametrize(
    ("mode", "method", "fault"),
    [
        (cv(1000127), cv(1000035) + '<userParam name="Thermo/Xcalibur peak picking"/>', ""),
        (cv(1000128), "", "profile spectra"),
        ("", "", "names no peak mode"),
        (cv(1000127), cv(1001486), "after filtering"),
        (cv(1000127), cv(1000033), "after deisotoping"),
        (cv(1000127), '<userParam name="local maximum peak picker"/>', "other than the vendor's"),
    ],
)
def test_vendor_files_go_only_with_runs_of_the_same_peaks(shared, write, dia, mode, method, fault):
    steps = f"<dataProcessing><processingMethod>{method}</processingMethod></dataProcessing><run "
    converted = write(
        [s | {"extra": mode} for s in dia([])], edit=lambda t: t.replace("<run ", steps)
    )
    files = [shared / "vendor/really_small.raw"] * 2 + [converted]
    runs = [summary(file) for file in files]

    def faults(rows, trained):
        saved = () if rows == trained else cohort_processing(runs[trained])
        try:
            check_alike(files[rows], runs[rows], usual_scheme(runs[trained]), bool(saved), saved)
        except InputError as error:
            return str(error)
        return ""

    everything, vendor, mzml = slice(3), slice(2), slice(2, 3)
    assert not faults(mzml, mzml)
    for found in (faults(everything, everything), faults(mzml, vendor), faults(vendor, mzml)):
        assert (fault in found and "msconvert" in found) if fault else not found


@pytest.mark.parametrize("timed", [True, False])
def test_swath_sends_a_single_spectrum_to_its_own_experiment(write, timed):
    edit = str if timed else lambda text: text.replace("MS:1000016", "MS:1999999")
    path = write([{"time": 0, "mz": [1999.0, 6000.0], "intensity": [1, 500]}], edit=edit)
    with pytest.raises(InputError, match="a single spectrum.*experiment=spectra"):
        summary(path)


@pytest.mark.parametrize("name", ["spot", "spot/fid", "spectrum.csv"])
def test_swath_sends_other_spectrum_files_there_too(tmp_path, name):
    (tmp_path / "spot").mkdir()
    (tmp_path / name).touch()
    with pytest.raises(InputError, match="experiment=spectra"):
        rasterize_run(tmp_path / name)
