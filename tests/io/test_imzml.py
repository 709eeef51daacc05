"""imzML as `read_slide` reads it, against pyimzML's writer and reader."""

import hashlib
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyimzml.compression import NoCompression, ZlibCompression
from pyimzml.ImzMLParser import ImzMLParser
from pyimzml.ImzMLWriter import ImzMLWriter

from mslight import InputError, read_slide
from mslight.methods.imaging.peak_picking import mean_spectrum, pick_peaks

pytestmark = pytest.mark.filterwarnings("ignore:Peaks whose windows overlap")
MZ = np.array([100.0, 200.0, 200.05, 300.0])
SQUARE = [(1, 1), (2, 1), (1, 2), (2, 2)]


def write(path, positions=SQUARE, spectra=None, **options):
    spectra = spectra or [(MZ, np.arange(1.0, 5) * (i + 1)) for i in range(len(positions))]
    with ImzMLWriter(str(path), **options) as writer:
        for position, (mz, intensity) in zip(positions, spectra, strict=True):
            writer.addSpectrum(mz, intensity, position)
    return path


@pytest.fixture
def slide(tmp_path):
    return write(tmp_path / "côté [1].imzML", mode="processed")


def edit(path, pattern, replacement, count=0):
    text, changes = re.subn(pattern, replacement, path.read_bytes(), count=count, flags=re.S)
    assert changes
    path.write_bytes(text)


def test_real_files_keep_their_pixels_and_intensity(shared):
    for name, pixels, intensity in pd.read_csv(shared / "imzml/expected.csv").to_numpy():
        path = shared / "imzml" / name
        slide = read_slide(path, [0], 1e6, None, check_uuid=name != "scils.imzML")
        assert slide.measured.sum() == pixels
        assert slide.cube.sum(dtype=float) == pytest.approx(intensity, rel=1e-5)


@pytest.mark.parametrize(("name", "cause"), [("inconsistent", "unequal"), ("scils", "UUID")])
def test_real_faulty_files_are_refused(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_slide(shared / f"imzml/{name}.imzML", [500])


@given(
    seed=st.integers(0, 1000),
    mode=st.sampled_from(["continuous", "processed"]),
    dtype=st.sampled_from([np.float32, np.float64, np.int32, np.int64]),
    compression=st.sampled_from([NoCompression, ZlibCompression]),
    origin=st.integers(-50, 5000),
)
def test_any_encoding_gives_the_written_sums(
    tmp_path_factory, seed, mode, dtype, compression, origin
):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(12)[:7]
    xy = np.c_[cells % 4, cells // 4]
    axes = [np.sort(rng.uniform(100, 110, rng.integers(1, 40))) for _ in xy]
    axes = [axes[0]] * 7 if mode == "continuous" else axes
    spectra = [(mz, rng.integers(1, 999, len(mz)).astype(dtype)) for mz in axes]
    path = write(
        tmp_path_factory.mktemp("slide") / "s.imzML",
        [tuple(position) for position in (xy + origin).tolist()],
        spectra,
        mode=mode,
        intensity_dtype=dtype,
        mz_compression=compression(),
        intensity_compression=compression(),
    )
    peaks = [107.0, 50.0, 102.0, 102.5, 900.0]  # unsorted, overlapping, out of range
    slide = read_slide(path, peaks, 0.8, None)
    unsplit = read_slide(path, peaks, 0.8, None, split_overlaps=False)
    assert slide.measured.sum() == 7 and slide.origin == tuple(xy.min(0) + origin)
    for (x, y), (mz, intensity) in zip(xy - xy.min(0), spectra, strict=True):
        distance = abs(mz[:, None] - peaks)
        within, nearest = distance <= 0.8, distance == distance.min(axis=1, keepdims=True)
        assert slide.cube[y, x].tolist() == (intensity @ (within & nearest)).tolist()
        assert unsplit.cube[y, x].tolist() == (intensity @ within).tolist()
    assert not slide.cube[~slide.measured].any()


def test_real_profile_data_agrees_with_pyimzml(shared):
    path = shared / "imzml/official_continuous.imzML"
    slide = read_slide(path, [153.08, 329.0], 0.3)
    with ImzMLParser(path) as parser:
        for index, (x, y, _) in enumerate(parser.coordinates):
            mz, intensity = parser.getspectrum(index)
            sums = [intensity[abs(mz - peak) <= 0.3].sum() for peak in (153.08, 329.0)]
            assert slide.cube[y - 1, x - 1] == pytest.approx(sums / intensity.sum(), rel=1e-4)


def test_normalisation_and_ppm(slide):
    assert read_slide(slide, [200]).cube == pytest.approx(0.5)
    assert read_slide(slide, [200], 100, unit="ppm").cube == pytest.approx(0.2)
    assert read_slide(slide, [100, 300], 0.1, "matrix", matrix=[100]).cube[1, 1].tolist() == [1, 4]
    with pytest.raises(InputError, match="matrix peaks"):
        read_slide(slide, [100], normalize="matrix")


def test_overlapping_windows_share_out_their_ions_and_say_so(tmp_path):
    spectrum = np.array([199.95, 200.04, 200.05, 200.15]), np.array([1, 2, 4, 8])
    path = write(tmp_path / "s.imzML", SQUARE[:1], [spectrum])
    with pytest.warns(UserWarning, match="parted midway.*200/200.1"):
        assert read_slide(path, [200.1, 200], 0.1, None).cube.tolist() == [[[12, 3]]]


@pytest.mark.parametrize("mode", ["continuous", "processed"])
@pytest.mark.parametrize(
    ("method", "accession"), [("sha1", b"1000091"), ("md5", b"1000090"), ("sha256", b"1000092")]
)
def test_an_ibd_with_a_zeroed_tail_fails_its_checksum(tmp_path, mode, method, accession):
    path = write(tmp_path / "s.imzML", [(x, 1) for x in range(300)], mode=mode)
    content = path.with_suffix(".ibd").read_bytes()
    stated = b'%s" value="%s"' % (accession, hashlib.new(method, content).hexdigest().encode())
    edit(path, rb'1000091" name="ibd SHA-1" value="\w+"', stated)
    assert read_slide(path, [100]).cube.all()
    path.with_suffix(".ibd").write_bytes(content[:-40] + bytes(40))
    with pytest.raises(InputError, match=f"s.ibd is damaged.*{method.upper()}"):
        read_slide(path, [100])
    assert read_slide(path, [100], check_uuid=False).measured.all()


def write_inline(path, rows, dtype, kind, order, header=""):
    """As MALDIquantForeign does, with no parameter groups. `order` is that in the .ibd."""
    arrays = [
        a for row in rows for a in (MZ.astype("<f8").tobytes(), np.array(row, dtype).tobytes())
    ]
    content, offsets = bytes(16), {}
    for index in order:
        offsets[index], content = len(content) + 999, content + bytes(999) + arrays[index]
    path.with_suffix(".ibd").write_bytes(content + b"a tail")
    cv = '<cvParam accession="{}" value="{}"/>'.format
    header += cv("IMS:1000091", hashlib.sha1(content + b"a tail").hexdigest())
    text = f'<mzML xmlns="http://psi.hupo.org/ms/mzml"><fileContent>{header}</fileContent><run>'
    for pixel in range(len(rows)):
        text += f"<spectrum>{cv('IMS:1000050', pixel)}{cv('IMS:1000051', 1)}"
        for n, terms in enumerate([("MS:1000514", "MS:1000523"), ("MS:1000515", kind)]):
            place = cv("IMS:1000102", offsets[2 * pixel + n]) + cv("IMS:1000103", len(MZ))
            text += (
                f"<binaryDataArray>{cv(terms[0], '')}{cv(terms[1], '')}{place}</binaryDataArray>"
            )
        text += "</spectrum>"
    path.write_text(text + "</run></mzML>")
    return path


@given(
    rows=st.lists(st.lists(st.integers(-128, 127), min_size=4, max_size=4), min_size=3, max_size=3),
    kind=st.sampled_from(
        [("<i1", "IMS:1100000"), ("<i2", "IMS:1100001"), ("<i4", "IMS:1000141"),
         ("<i8", "IMS:1000142"), ("<f4", "MS:1000521")]
    ),
    order=st.permutations(range(6)),
)  # fmt: skip
def test_inline_terms_small_integers_and_arrays_in_any_order(tmp_path_factory, rows, kind, order):
    path = write_inline(tmp_path_factory.mktemp("slide") / "s.imzML", rows, *kind, order)
    assert read_slide(path, MZ, 0.01, None).cube.tolist() == [rows]


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ('value="50" unitAccession="UO:0000017"', 'value="20"', (50, 20)),
        ('value="0.05" unitName="millimeter"', None, (50, 50)),
        ('value="4406,25" unitAccession="UO:0000018"', None, (4.40625, 4.40625)),
        ('value="100" unitAccession="UO:0000015" unitName="micrometer"', None, (100, 100)),
        ('value="3" unitName="furlong"', None, (np.nan, np.nan)),
        ('value="0"', None, (np.nan, np.nan)),
        (None, None, (np.nan, np.nan)),
    ],
)
def test_the_pixel_size_is_in_micrometres(tmp_path, x, y, expected):
    terms = {"IMS:1000046": x, "IMS:1000047": y}
    header = "".join(f'<cvParam accession="{key}" {text}/>' for key, text in terms.items() if text)
    path = write_inline(tmp_path / "s.imzML", [MZ], "<f4", "MS:1000521", [0, 1], header)
    assert read_slide(path, [100]).pixel_size == pytest.approx(expected, nan_ok=True)


def test_a_right_name_with_a_wrong_accession(slide):
    clean = read_slide(slide, MZ).cube
    edit(slide, rb'MS:1000521(" name="32-bit)', rb"MS:1000523\1")
    assert np.array_equal(read_slide(slide, MZ).cube, clean)


def test_unsorted_repeated_and_missing_values(tmp_path):
    spectrum = np.array([300.0, 100, 300, 200]), np.array([1, 2, 4, np.nan])
    path = write(tmp_path / "s.imzML", [(0, 0, 0)], [spectrum], mode="processed")
    assert read_slide(path, [100, 200, 300], normalize=None).cube.tolist() == [[[2, 0, 5]]]


def test_offsets_decide_whether_the_axis_is_shared(tmp_path):
    path = write(tmp_path / "s.imzML", SQUARE[:2], [(MZ, MZ), (MZ + 9, MZ)], mode="processed")
    edit(path, rb'IMS:1000031" name="processed', b'IMS:1000030" name="continuous')
    assert read_slide(path, [100], normalize=None).cube.ravel().tolist() == [100, 0]


def test_pixels_measured_twice(tmp_path):
    path = write(tmp_path / "s.imzML", [(1, 1), (2, 1), (1, 1)])
    with pytest.raises(InputError, match="data.duplicates"):
        read_slide(path, [100])
    for rule, expected in (("first", [1, 2]), ("mean", [2, 2])):
        assert read_slide(path, [100], 1, None, duplicates=rule).cube.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"\A", b"\xef\xbb\xbf"),
        (rb"ISO-8859-1(.*?)<fileDescription>", b"UTF-8\\1<!-- \xb5m --><fileDescription>"),
        (rb'(accession="IMS:10001..")([^>]*)( value="\d+")', rb"\3 \1\2"),
        (rb'(IMS:1000050"[^>]*value=)"2"', rb'\1"2e+00"'),
        (rb'"', b"'"),
        (rb"</spectrum>", b"</spectrum >"),
        (rb"(<spectrum .*?</spectrum>)", rb"\1<!-- \1\1\1 -->"),
        # The last spectrum alone gives y before x.
        (rb'(.*)(<cvParam accession="IMS:1000050"[^>]*>)(\s*<[^>]*>)', rb"\1\3\2"),
    ],
)
def test_other_ways_to_write_the_same_xml(slide, pattern, replacement):
    clean = read_slide(slide, MZ, normalize=None).cube
    edit(slide, pattern, replacement)
    slide.with_suffix(".ibd").rename(slide.with_suffix(".IBD"))
    assert np.array_equal(read_slide(slide, MZ, normalize=None).cube, clean)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (rb"</spectrumList>.*", b"", "cut short"),
        (rb"<spectrum .*</spectrum>", b"", "no spectra"),
        (rb"<run ", b"<a>" * 100_000 + b"<run ", "nested"),
        (rb"(.*)<scanList ", rb"\1" + b"<a>" * 99 + b"</a>" * 99 + b"<scanList ", "nested"),
        (rb"(.*)</scanList>", rb"\1", "not XML"),
        (rb"<run ", b" " * 9_000_000 + b"<run ", "8 MB"),
        (rb"<mzML ", b'<!DOCTYPE m [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><mzML ', "entities"),
        (rb' xmlns="[^"]*"', b"", "no valid imzML header"),
        (rb"IMS:1000050", b"IMS:1000059", "no pixel position"),
        (rb'(IMS:1000050"[^>]*value=)"2"', rb'\1"2000000000"', "over the limit"),
        (rb'(IMS:1000102"[^>]*value=)"16"', rb'\1"NA"', "not a whole number"),
        (rb'(IMS:1000103"[^>]*value=)"4"', rb'\1"4000000000"', "at most"),
        (rb'MS:1000521" name="32-bit', b'MS:1000523" name="64-bit', "does not fit its type"),
        (rb'MS:1000576" name="no compression', b'MS:1000574" name="zlib compression', "damaged"),
        (rb'MS:1000576" name="no compression', b'IMS:1005001" name="xz compression', "xz"),
        (rb"<scanList ", b'<cvParam accession="MS:1000129"/><cvParam accession="MS:1000130"/>'
         b"<scanList ", "mixes positive and negative"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_faulty_xml_is_refused(slide, pattern, replacement, cause):
    edit(slide, pattern, replacement, count=1)
    with pytest.raises(InputError, match=cause) as error:
        read_slide(slide, MZ)
    assert slide.stem in str(error.value)


def test_cut_foreign_or_lost_ibd(slide, tmp_path):
    ibd = slide.with_suffix(".ibd")
    ibd.write_bytes(ibd.read_bytes()[:-1])
    with pytest.raises(InputError, match="spectrum 4 .* cut short"):
        read_slide(slide, MZ)
    write(tmp_path / "other.imzML", mode="processed").with_suffix(".ibd").replace(ibd)
    with pytest.raises(InputError, match="does not belong"):
        read_slide(slide, MZ)
    assert read_slide(slide, MZ, check_uuid=False).measured.all()
    ibd.unlink()
    with pytest.raises(InputError, match="beside it"):
        read_slide(slide, MZ)


def test_an_array_that_inflates_past_its_length_is_refused(tmp_path):
    class Bomb(ZlibCompression):
        def compress(self, content):
            return zlib.compress(bytes(10**7))

    path = write(tmp_path / "s.imzML", SQUARE[:1], intensity_compression=Bomb())
    with pytest.raises(InputError, match="damaged"):
        read_slide(path, MZ)


def test_offsets_that_wrapped_past_two_gigabytes(tmp_path):
    path = write(tmp_path / "s.imzML", SQUARE[:1], mode="processed")
    with open(path.with_suffix(".ibd"), "r+b") as file:  # a sparse file
        file.seek(2**31 + 8)
        file.write(np.full(4, 7, "<f4").tobytes())
    edit(path, rb'(IMS:1000102"[^>]*value=)"48"', rb'\1"%d"' % (8 - 2**31))
    assert read_slide(path, [100], normalize=None, check_uuid=False).cube.tolist() == [[[7]]]


def test_unused_metadata_raises_no_warning(slide, recwarn):
    edit(slide, rb'name="top down"', b'name="top-down scan"')
    assert read_slide(slide, [100]).measured.all() and not recwarn


def test_sections_are_not_merged(tmp_path):
    with pytest.raises(InputError, match="several sections"):
        read_slide(write(tmp_path / "s.imzML", [(1, 1, 1), (2, 1, 2)]), MZ)


def drifting(path, peaks, ppm, profile, baseline=0):
    rng, axis = np.random.default_rng(0), np.arange(peaks[0] - 1, peaks[-1] + 1, 0.02)
    spectra = []
    for shift in ppm:
        moved = peaks * (1 + shift * 1e-6)
        shape = np.exp(-0.5 * ((axis[:, None] - moved) / 0.025) ** 2).sum(1) if profile else None
        noise = rng.uniform(0, 0.01, len(axis)) + baseline
        spectra.append((axis, shape + noise) if profile else (moved, np.ones(len(peaks))))
    positions = [(i % 32, i // 32) for i in range(len(ppm))]
    kinds = ("continuous", "profile") if profile else ("processed", "centroid")
    return write(path, positions, spectra, mode=kinds[0], spec_type=kinds[1])


@pytest.mark.parametrize("profile", [False, True])
def test_drift_is_measured_and_corrected(tmp_path, profile):
    peaks, ppm = np.arange(1000.0, 1030, 3), np.linspace(-150, 150, 1024)
    path = drifting(tmp_path / "s.imzML", peaks, ppm, profile)
    plain = read_slide(path, peaks, 0.07, None)
    corrected = read_slide(path, peaks, 0.07, None, references=[*peaks, 1001.5, 2000])
    assert plain.cube.min() < 0.1 * plain.cube.max()
    assert corrected.cube.min() > 0.9 * corrected.cube.max()
    assert corrected.drift.ravel() == pytest.approx(ppm, abs=25)


def test_a_baseline_does_not_hide_drift(tmp_path):
    peaks = np.arange(1000.0, 1030, 3)
    path = drifting(tmp_path / "s.imzML", peaks, [120] * 32, profile=True, baseline=2)
    assert read_slide(path, peaks, references=peaks).drift == pytest.approx(120, abs=10)


def test_noise_is_not_taken_for_drift(tmp_path):
    rng, axis = np.random.default_rng(0), np.arange(1000, 1100, 0.02)
    path = write(
        tmp_path / "s.imzML", SQUARE, [(axis, rng.random(len(axis)) ** 20) for _ in SQUARE]
    )
    assert np.isnan(read_slide(path, [1050], references=np.arange(1002, 1098, 3)).drift).all()


@pytest.mark.parametrize(("profile", "tolerance"), [(False, (0.1, "Da")), (True, (50, "ppm"))])
def test_peaks_are_picked_on_one_axis_for_all_slides(tmp_path, profile, tolerance):
    peaks = np.arange(1000.123, 1030, 3)
    slides = [
        drifting(tmp_path / f"{index}.imzML", own, np.linspace(-10, 10, 32), profile)
        for index, own in enumerate([peaks[:7], peaks[3:]])
    ]
    spectra = [mean_spectrum(path, *tolerance) for path in slides]
    assert pick_peaks(spectra, *tolerance, 200) == pytest.approx(peaks, abs=0.015)
