"""What instruments and converters really write, and what a damaged file looks like."""

import gzip
import re
import socket
import subprocess
import sys

import numpy as np
import pytest

from mslight import InputError, rasterize_run

FORMATS = ["mzML", "mzXML"]
SINGLE_QUOTES = lambda text: text.replace('"', "'")  # noqa: E731  # for the general reader
both_readers = pytest.mark.parametrize("reader", [str, SINGLE_QUOTES], ids=["tuned", "general"])


def cv(accession, value=""):
    return f'<cvParam cvRef="MS" accession="MS:{accession}" name="term" value="{value}"/>'


def totals(path):
    return rasterize_run(path, 8, reduce="sum").images.sum(axis=(1, 2)).round().tolist()


def windows(path):
    return [(c.lower, c.upper) for c in rasterize_run(path, 8).channels if c.level == 2]


# Time.


@pytest.mark.parametrize("unit", ["second", "minute", "millisecond"])
@pytest.mark.parametrize("absent", ["unitName", "unitAccession"])
def test_time_is_in_seconds(write, dia, unit, absent):
    path = write(dia(), unit=unit, edit=lambda text: re.sub(f' {absent}="[^"]*"', "", text))
    assert rasterize_run(path, 8).time_range == pytest.approx((0, 34))


def test_time_without_a_unit_is_refused(write, dia):
    path = write(dia(), edit=lambda text: re.sub(r' unit\w+="[^"]*"', "", text))
    with pytest.raises(InputError, match="no unit"):
        rasterize_run(path)


def test_decimal_commas(write, dia):
    path = write(dia(), edit=lambda text: re.sub(r'(value="\d+)\.', r"\1,", text))
    assert windows(path) == [(400, 425), (425, 450)]
    assert rasterize_run(path, 8).time_range == (0, 34)


# Windows.


@pytest.mark.parametrize("format", FORMATS)
def test_windows_without_widths_go_by_their_centres(write, dia, format):
    with pytest.warns(UserWarning, match="no window widths"):
        assert totals(write(dia([(412.5,), (437.5,)]), format)) == [600, 1200, 1800]


def test_bounds_written_as_offsets(write, dia):
    assert windows(write(dia([(412.5, 400, 425), (437.5, 425, 450)]))) == [(400, 425), (425, 450)]


def test_variable_overlapping_and_lopsided_windows(write, dia):
    scheme = [(403.75, 3.75, 3.75), (410, 3.5, 10), (444.25, 25.25, 25.25)]
    assert windows(write(dia(scheme))) == [(400, 407.5), (406.5, 420), (419, 469.5)]


def test_staggered_windows_with_ms1_out_of_step(write, dia):
    scans = dia([(centre, 4, 4) for centre in (404, 412, 420, 408, 416, 424)], 10, ms1=False)
    survey = [scan | {"window": None, "time": scan["time"] + 1} for scan in scans[::5]]
    path = write(sorted(scans + survey, key=lambda scan: scan["time"]))
    assert totals(path)[1:] == [2000, 5000, 3000, 6000, 4000, 7000]


@pytest.mark.parametrize("ms1", [True, False])
@pytest.mark.parametrize(("width", "cycles"), [(25, 1), (2, 2), (2, 40)])
def test_a_cycle_is_dia_however_short(write, dia, ms1, width, cycles):
    scheme = [(400 + width * n, width / 2, width / 2) for n in range(5)]
    assert len(rasterize_run(write(dia(scheme, cycles, ms1)), 8).channels) == 5 + ms1


def test_lost_scans_do_not_shift_the_windows(write, dia):
    scans = dia([(400 + 25 * n, 12.5, 12.5) for n in range(4)], 20)
    del scans[51], scans[12]
    assert totals(write(scans)) == [2000, 3800, 5700, 8000, 10000]


@pytest.mark.parametrize(
    "precursors",
    [
        np.random.default_rng(0).uniform(400, 1200, 200),
        np.random.default_rng(0).choice(np.arange(400.3, 420), 200),  # no dynamic exclusion
        [500.3, 612.8, 431.2, 777.4, 905.1, 500.3],
    ],
)
def test_data_dependent_runs_give_ms1(write, dia, precursors):
    scans = dia([(500, 1, 1)], len(precursors))
    for scan, mz in zip(scans[1::2], precursors, strict=True):
        scan["window"] = (mz, 1, 1)
    with pytest.warns(UserWarning, match="data-dependent"):
        assert totals(write(scans)) == [100 * len(precursors)]


def test_multiplexed_scans_are_refused(write, dia):
    path = write(dia(), edit=lambda text: re.sub("<precursor>.*?</precursor>", r"\g<0>" * 2, text))
    with pytest.raises(InputError, match='(?s)multiplexed.*msLevel=1-" --filter demultiplex '):
        rasterize_run(path)


@both_readers
def test_the_precursor_terms_of_mzml_1_0(write, dia, reader):
    def edit(text):
        text = re.sub("<cvParam[^>]*MS:1000829[^>]*>", "", text).replace('"12.5"', '"25"')
        return reader(text.replace("MS:1000827", "MS:1000040").replace("MS:1000828", "MS:1000023"))

    assert windows(write(dia(), edit=edit)) == [(400, 425), (425, 450)]


@pytest.mark.parametrize("format", FORMATS)
def test_ms2_scans_without_a_precursor_make_no_window_at_zero(write, dia, format):
    path = write(dia(), format, lambda t: re.sub(r"<(precursor(List|Mz)) .*?</\1>", "", t))
    with pytest.raises(InputError, match="name no precursor.*levels=ms1"):
        rasterize_run(path, 8)
    assert len(rasterize_run(path, 8, levels="ms1").channels) == 1


@both_readers
@pytest.mark.parametrize("term", [1001581, 1003371], ids=["FAIMS", "SelexION"])
def test_voltages_and_polarities_are_kept_apart(write, dia, reader, term):
    scans = dia(cycles=9)
    for index, scan in enumerate(scans):
        scan["extra"] = cv(term, -65 if index // 3 % 3 == 1 else -45)
        scan["polarity"] = "-" if index // 3 % 3 == 2 else "+"
    channels = rasterize_run(write(scans, edit=reader), 8).channels
    assert len(channels) == 9
    assert {(c.polarity, c.voltage) for c in channels} == {("+", -45), ("+", -65), ("-", -45)}


def test_mobility_steps_with_repeated_unsorted_mz_are_summed(write, dia):
    step = {"mz": [900.5, 300.5, 900.5], "intensity": [1, 2, 4]}
    run = rasterize_run(write([s | step for s in dia() for _ in range(3)]), (1, 4), reduce="sum")
    assert run.images[:, 0].tolist() == [[36, 90, 0, 0]] * 3


@both_readers
@pytest.mark.parametrize("reduce", ["mean", "sum"])
@pytest.mark.parametrize(("term", "steps"), [(1002476, 3), (1002815, 3), (1999999, 20)])
def test_a_spectrum_per_mobility_step_gives_the_combined_image(
    write, dia, reader, reduce, term, steps
):
    apart = [
        scan | {"intensity": np.divide(scan["intensity"], steps), "extra": cv(term, step)}
        for scan in dia()
        for step in range(steps)
    ]
    ours, combined = (
        rasterize_run(path, 8, reduce=reduce) for path in (write(apart, edit=reader), write(dia()))
    )
    np.testing.assert_allclose(ours.images, combined.images, rtol=1e-6)


def test_scans_whose_times_were_rounded_alike_are_still_averaged(write, dia):
    scans = [scan | {"time": n // 3} for n, scan in enumerate(dia([], 12))]
    assert rasterize_run(write(scans), 1).images.item() == 100


# Scan ranges.

PEAKS = np.arange(402.5, 800, 5)


def ranged(cycle, cycles=12):
    """MS1 scans of the same steady peaks, each of which sees those within its own ranges."""
    scans = []
    for time, ranges in enumerate(cycle * cycles):
        mz = [peak for peak in PEAKS if any(low < peak < high for low, high in ranges)]
        scans.append({"time": time, "mz": mz, "intensity": [7] * len(mz), "ranges": ranges})
    return scans


FULL, SIM = [(400, 800)], [(500, 550)]
BOXES = [[(low, low + 50) for low in range(first, 800, 100)] for first in (400, 450)]


@both_readers
@pytest.mark.parametrize("rows", [1, 12, 64])
@pytest.mark.parametrize(
    ("format", "cycle"),
    [("mzML", [FULL, SIM]), ("mzXML", [FULL, SIM]), ("mzML", BOXES), ("mzML", [FULL, *BOXES])],
)
def test_a_column_is_averaged_over_the_scans_that_cover_it(write, reader, rows, format, cycle):
    path = write(ranged(cycle), format, reader)
    assert rasterize_run(path, (rows, 40), (400, 800)).images == pytest.approx(14)
    total = rasterize_run(path, (rows, 40), (400, 800), "sum").images.sum()
    assert total == pytest.approx(sum(7 * len(scan["mz"]) for scan in ranged(cycle)))


def test_a_column_that_two_boxes_share_is_not_halved(write):
    assert rasterize_run(write(ranged(BOXES)), (1, 4), (400, 800)).images == pytest.approx(140)


def test_ranges_that_take_turns_are_told_from_the_outermost_peaks(write):
    turns = [np.arange(400.5, 800), np.arange(500.5, 550)] * 12
    scans = [
        {"time": time, "mz": mz, "intensity": np.ones(len(mz)), "ranges": [mz[[0, -1]]]}
        for time, mz in enumerate(turns)
    ]
    names = lambda text: text.replace("startMz", "lowMz").replace("endMz", "highMz")  # noqa: E731
    image = rasterize_run(write(scans, "mzXML", names), (1, 80), (400, 800)).images
    assert image == pytest.approx(5)


@pytest.mark.parametrize("choices", [2, 30])
def test_the_outermost_peaks_of_ordinary_scans_are_not_taken_for_ranges(write, choices):
    ends = np.random.default_rng(0).integers(choices, size=(100, 2)) * (30 // choices)
    scans = [
        {"time": time, "mz": (mz := PEAKS[low : 80 - high]), "intensity": np.ones(len(mz))}
        for time, (low, high) in enumerate(ends)
    ]
    stated = [scan | {"ranges": [scan["mz"][[0, -1]]]} for scan in scans]
    ours, plain = (rasterize_run(write(form), 16).images for form in (stated, scans))
    np.testing.assert_array_equal(ours, plain)


# Spectra that are not what they seem.


@both_readers
def test_calibration_spectra_are_left_out(write, dia, reader):
    calibrant = {"time": 90.0, "mz": [556.3], "intensity": [1e6], "extra": cv(1000928)}
    with pytest.warns(UserWarning, match="Left out 1 calibration"):
        ours = rasterize_run(write([*dia(), calibrant], edit=reader), 8)
    np.testing.assert_array_equal(ours.images, rasterize_run(write(dia()), 8).images)


@both_readers
def test_a_spectrum_without_a_level_is_not_ms1(write, dia, reader):
    light = {"level": 0, "time": 1.0, "mz": [254.0], "intensity": [1e6]}
    with pytest.warns(UserWarning, match="Left out 2 spectra"):
        assert totals(write([light, *dia(), light], edit=reader)) == [600, 1200, 1800]


@both_readers
def test_waters_lock_mass_scans_are_left_out(write, dia, reader):
    scans = dia([], 6)
    for index, scan in enumerate(scans):
        scan["id"] = f"process=0 function={3 if index % 3 == 2 else 1} scan={index}"
    with pytest.warns(UserWarning, match="2 MS1 scans of later Waters functions"):
        assert totals(write(scans, edit=reader)) == [400]


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_scan_is_a_time_point(write, dia, format):
    scans = dia([], 4)
    scans[-1] |= {"mz": [], "intensity": []}
    run = rasterize_run(write(scans, format), 1)
    assert (run.images.item(), run.time_range) == (75, (0, 6))


def test_a_run_without_signal_is_refused(write, dia):
    with pytest.raises(InputError, match="no signal"):
        rasterize_run(write([scan | {"intensity": [0, 0]} for scan in dia()]))


@both_readers
def test_repeated_ids_unknown_terms_and_a_wrong_index_do_no_harm(write, dia, reader):
    def add_index(text):
        body = text.partition("?>")[2]
        index = '<indexList><index name="spectrum"><offset idRef="same">7</offset></index>'
        return reader(f"<indexedmzML>{body}{index}</indexList></indexedmzML>")

    scans = [scan | {"id": "same", "extra": cv(1999999, "new")} for scan in dia()]
    assert totals(write(scans, edit=add_index)) == [600, 1200, 1800]


@both_readers
def test_an_array_of_over_ten_megabytes(write, reader):
    scan = {"time": 0.0, "mz": np.linspace(100, 1900, 1_100_000), "intensity": np.ones(1_100_000)}
    assert totals(write([scan], packed=False, edit=reader)) == [1_100_000]


def test_spectra_of_one_run_may_be_encoded_differently(write, dia):
    styles = [{}, {"packed": False}, {"types": ("f4", "f8"), "swapped": True}]
    spectrum = re.compile("<spectrum .*?</spectrum>")
    written = [spectrum.findall(write(dia(), **style).read_text()) for style in styles]
    mixed = (written[n // 2 % 3][n] for n in range(len(dia())))
    path = write(dia(), edit=lambda text: spectrum.sub(lambda _: next(mixed), text))
    assert totals(path) == [600, 1200, 1800]


def test_reading_opens_no_socket(write, dia, monkeypatch):
    calls = []
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *args, **options: calls.append(args))
    assert totals(write(dia(), edit=SINGLE_QUOTES)) == [600, 1200, 1800]
    assert not calls


def test_reading_does_not_import_torch(write, dia):
    code = "import sys, mslight; mslight.rasterize_run(sys.argv[1]); print('torch' in sys.modules)"
    found = subprocess.run([sys.executable, "-c", code, write(dia())], capture_output=True)
    assert found.stdout.strip() == b"False"


# Refusals.


@both_readers
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": 1}, "longer than declared"),
        ({"points": 3}, "where 24 are declared"),
        ({"points": 10**9}, "limit"),
        ({"intensity": [1, np.nan]}, "not finite"),
        ({"window": ("high", 1, 1)}, "not a number"),
    ],
)
def test_a_bad_spectrum_is_named(write, dia, reader, change, cause):
    scans = dia()
    scans[4] |= change
    with pytest.raises(InputError, match=f"at spectrum 5: .*{cause}"):
        rasterize_run(write(scans, edit=reader))


@pytest.mark.parametrize("term", ["MS:1003780", "MS:1003089"], ids=["zstd", "differences"])
def test_an_unknown_compression_is_not_taken_for_none(write, dia, term):
    with pytest.raises(InputError, match="compression"):
        rasterize_run(write(dia(), edit=lambda text: text.replace("MS:1000574", term)))


def test_truncated_zlib_arrays_are_read(write, dia):
    path = write(dia(), edit=lambda text: text.replace("MS:1000574", "MS:1003088"))
    assert totals(path) == [600, 1200, 1800]


@both_readers
def test_a_file_cut_between_spectra_is_refused(write, dia, reader):
    with pytest.raises(InputError, match="cut short"):
        rasterize_run(write(dia(), edit=lambda text: reader(text[: text.rindex("<spectrum ")])))


@pytest.mark.parametrize("place", ["<run ", "<scanList", "</run>"])
def test_deep_xml_is_refused(write, dia, place):
    deep = "<a>" * 100_000 + "</a>" * 100_000
    with pytest.raises(InputError, match="nested over"):
        rasterize_run(write(dia(), edit=lambda text: text.replace(place, deep + place, 1)))


def test_entities_are_refused(write, dia):
    doctype = '<!DOCTYPE mzML [<!ENTITY a "aaaa">]><mzML '
    with pytest.raises(InputError, match="DOCTYPE"):
        rasterize_run(write(dia(), edit=lambda text: text.replace("<mzML ", doctype)))


@pytest.mark.parametrize("place", ["<run ", "</binary>", "</run>"])
def test_a_gzip_bomb_is_refused(write, dia, tmp_path, place):
    start = write(dia()).read_text().partition(place)[0]
    path = tmp_path / "bomb.mzML.gz"
    path.write_bytes(gzip.compress(start.encode()) + gzip.compress(b" " * 10**7) * 1000)  # 10 GB
    with pytest.raises(InputError, match="unpacks to over"):
        rasterize_run(path)
