"""Both readers give the numbers that pyteomics gives, in any encoding."""

import contextlib
import gzip
import re
from functools import cache

import numpy as np
import pynumpress
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psims.controlled_vocabulary import controlled_vocabulary as vocabulary
from pyteomics import mzml, mzxml

from mslight import InputError, rasterize_run
from mslight.io.runs.converted import GeneralRun, TunedRun
from mslight.io.runs.numpress import decode_numpress

SECONDS = {"second": 1, "minute": 60, "millisecond": 1e-3}


@cache
def bundled_vocabulary():
    vocabulary.obo_cache.use_remote = False
    return vocabulary.load_psims()


def by_pyteomics(path):
    """(time, level, polarity, centre, width, m/z, intensity) for each spectrum, by time."""
    found = []
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        if ".mzML" in path.suffixes:
            for s in mzml.MzML(file, cv=bundled_vocabulary(), use_index=False):
                time, window = s["scanList"]["scan"][0]["scan start time"], (0, 0)
                if "precursorList" in s:
                    terms = s["precursorList"]["precursor"][0]["isolationWindow"]
                    target, below, above = terms.values()
                    window = (target + (above - below) / 2, above + below)
                head = time * SECONDS[time.unit_info], s["ms level"], "-+"["positive scan" in s]
                found.append((*head, *window, s["m/z array"], s["intensity array"]))
        else:
            for s in mzxml.MzXML(file, use_index=False):
                one = s.get("precursorMz", [{}])[0]
                window = one.get("precursorMz", 0), one.get("windowWideness", 0)
                head = s["retentionTime"] * 60, s["msLevel"], s["polarity"]
                found.append((*head, *window, s["m/z array"], s["intensity array"]))
    return sorted(found, key=lambda spectrum: spectrum[0])


def by_mslight(path, general):
    run = GeneralRun(path) if general else TunedRun(path, jobs=1)
    peaks = {}
    for batch in run.batches(np.ones(len(run.scans), bool), points=50, spectra=3):
        parts = np.split(
            np.stack([batch.mz, batch.intensity]), np.cumsum(batch.points[:-1]), axis=1
        )
        peaks |= zip(batch.indices, parts, strict=True)
    kinds = [run.kinds[kind] for kind in run.scans["kind"]]
    found = [
        (time, k.level, k.polarity, k.centre, k.width, *peaks.get(n, ([], [])))
        for n, (time, k) in enumerate(zip(run.scans["time"], kinds, strict=True))
    ]
    return sorted(found, key=lambda spectrum: spectrum[0])


def assert_read_alike(path, tolerance=0.0):
    expected = by_pyteomics(path)
    for general in (False, True):
        for ours, theirs in zip(by_mslight(path, general), expected, strict=True):
            assert ours[:5] == pytest.approx(theirs[:5], abs=1e-6)
            np.testing.assert_allclose(ours[5], theirs[5], rtol=tolerance)
            np.testing.assert_allclose(ours[6], theirs[6], rtol=tolerance)


@st.composite
def runs(draw, fewest=0):
    peak = st.tuples(st.floats(50, 2500), st.floats(0, 1e8))
    window = st.tuples(st.floats(300, 1200), st.floats(0.5, 30), st.floats(0.5, 30))
    notes = ["", '<userParam name="msLevel" value="7"/>', '<userParam name="a&amp;b" value="x>"/>']
    scans, time = [], 0.0
    for _ in range(draw(st.integers(1, 8))):
        peaks = sorted(draw(st.lists(peak, min_size=fewest, max_size=12)))
        time += draw(st.floats(0.01, 500))
        scan = {"time": time, "mz": [p[0] for p in peaks], "intensity": [p[1] for p in peaks]}
        scan |= {"window": draw(st.none() | window), "polarity": draw(st.sampled_from("+-"))}
        scans.append(scan | {"extra": draw(st.sampled_from(notes))})
    return scans


def spaced(gap):
    return lambda text: re.sub(r"(?<=>)(?=<)(?!/(binary|peaks)>)", gap, text)


layouts = st.sampled_from(["", "\n", "\r\n\t  "]).map(spaced)
mzml_styles = {
    "packed": st.booleans(),
    "unit": st.sampled_from(list(SECONDS)),
    "groups": st.booleans(),
    "swapped": st.booleans(),
    "gzipped": st.booleans(),
    "edit": layouts,
}


@settings(max_examples=100)
@given(
    scans=runs(),
    types=st.tuples(st.sampled_from(["f4", "f8"]), st.sampled_from(["f4", "f8", "i4", "i8"])),
    style=st.fixed_dictionaries(mzml_styles),
)
def test_mzml(write, scans, types, style):
    assert_read_alike(write(scans, types=types, **style))


@given(
    scans=runs(fewest=3),
    method=st.sampled_from(["pic", "slof"]),
    style=st.fixed_dictionaries(mzml_styles),
)
def test_numpress(write, scans, method, style):
    assert_read_alike(write(scans, types=("linear", method), **style), tolerance=1e-9)


@settings(max_examples=100)
@given(
    scans=runs(),
    bits=st.sampled_from([32, 64]),
    style=st.fixed_dictionaries(
        dict.fromkeys(["packed", "nested", "minutes", "gzipped"], st.booleans()) | {"edit": layouts}
    ),
)
def test_mzxml(write, scans, bits, style):
    assert_read_alike(write(scans, "mzXML", bits=bits, **style))


@pytest.mark.parametrize("method", ["linear", "pic", "slof"])
@given(data=st.binary(max_size=40), length=st.integers(1, 12))
def test_any_bytes_as_numpress_give_numbers_or_a_message(method, data, length):
    scaled = data if method == "pic" else np.array(1e4, ">f8").tobytes() + data
    with contextlib.suppress(InputError):
        assert len(decode_numpress(method, [scaled], [length])) == length


@given(st.lists(st.lists(st.integers(0, 2**31 - 2), min_size=1, max_size=9), min_size=1))
def test_numpress_integers_of_any_size(arrays):
    packed = [pynumpress.encode_pic(np.array(own, float)).tobytes() for own in arrays]
    assert decode_numpress("pic", packed, list(map(len, arrays))).tolist() == sum(arrays, [])


def wrap_base64(text):
    return re.sub(r">([\w+/]{8})(?=[\w+/=]*</(binary|peaks)>)", r">\1\n  ", text)


def comment_out_a_copy(text):
    scan = re.findall(r"<spectrum .*?</spectrum>|<scan num.*?</scan>", text)[3]
    return text.replace(scan, f"<!-- {scan} -->{scan}")


def prefix_tags(text):
    return re.sub(r"<(/?)(?=\w)", r"<\1ms:", text).replace("xmlns=", "xmlns:ms=")


@pytest.mark.parametrize("format", ["mzML", "mzXML"])
@pytest.mark.parametrize(
    "edit",
    [
        wrap_base64,
        comment_out_a_copy,
        prefix_tags,
        lambda text: text.replace('"', "'"),
        lambda text: re.sub(r"(\w)=\"", r'\1 = "', text),
        lambda text: re.sub(r"(<cvParam[^>]*)/>", r"\1></cvParam>", text),
        lambda text: re.sub(r">([\w+/=]+)</(binary|peaks)>", r"><![CDATA[\1]]></\2>", text),
        lambda text: "\ufeff" + text.replace("ISO-8859-1", "utf-8"),
    ],
)
def test_other_spellings_of_the_same_xml_give_the_same_images(write, dia, format, edit):
    plain, edited = (rasterize_run(write(dia(), format, e), 16) for e in (str, edit))
    assert edited.channels == plain.channels
    np.testing.assert_array_equal(edited.images, plain.images)


@pytest.mark.parametrize("format", ["mzML", "mzXML"])
@given(share=st.floats(0, 0.9999), gzipped=st.booleans())
def test_a_file_cut_anywhere_is_refused(write, dia, format, share, gzipped):
    path = write(dia(), format, gzipped=gzipped)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        rasterize_run(path, 8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["mzML", "mzXML"])
@settings(max_examples=150)
@given(share=st.floats(0, 0.9999), byte=st.sampled_from(b'\0<>"&/ x9-\xff'))
def test_a_damaged_byte_gives_images_or_a_message(write, dia, format, share, byte):
    path = write(dia(cycles=3), format)
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] = byte
    path.write_bytes(data)
    try:
        assert np.isfinite(rasterize_run(path, 8).images).all()
    except InputError as error:
        assert path.name in str(error)
