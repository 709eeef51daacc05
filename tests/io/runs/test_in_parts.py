"""A large run is shared among workers, which changes neither its images nor its faults."""

import os
import re

import numpy as np
import pytest

from mslight import InputError, rasterize_run
from mslight.io.runs import parallel
from mslight.io.runs.converted import TunedRun


@pytest.fixture(autouse=True, params=["processes", "threads"])
def workers(request, monkeypatch):
    if request.param == "processes" and not hasattr(os, "fork"):
        pytest.skip("there is no fork")
    monkeypatch.setattr(parallel, "WORTH_SHARING", 0)
    monkeypatch.setattr(parallel, "may_fork", lambda: request.param == "processes")


@pytest.fixture
def scans(dia):
    rng = np.random.default_rng(0)
    later = {"polarity": "-", "ranges": [(50, 1950)]}  # so that the parts meet other kinds
    return [
        scan
        | {"mz": rng.uniform(100, 1900, 9), "intensity": rng.random(9)}
        | (later if n > 80 and not scan["window"] else {})
        for n, scan in enumerate(dia(cycles=40))
    ]


def with_index(text):
    offsets = '<offset idRef="scan=1">7</offset>\n' * 9000  # so long that a part begins in it
    return f"<indexedmzML>{text.partition('?>')[2]}<index>{offsets}</index></indexedmzML>"


@pytest.mark.parametrize(
    "style", [{}, {"edit": with_index}, {"format": "mzXML"}, {"format": "mzXML", "nested": True}]
)
def test_the_images_are_the_same(write, scans, style):
    path = write(scans, **style)
    assert TunedRun(path, 3).scans.tobytes() == TunedRun(path, 1).scans.tobytes()
    one, three = (rasterize_run(path, 16, jobs=jobs) for jobs in (1, 3))
    assert one.channels == three.channels
    np.testing.assert_array_equal(one.images, three.images)


def test_a_part_does_not_begin_within_a_comment(write, scans):
    def comment(text):
        copies = "".join(re.findall("<spectrum .*?</spectrum>", text))
        return text.replace('<spectrum index="60"', f'<!-- {copies} --><spectrum index="60"')

    ours, plain = (rasterize_run(write(scans, edit=edit), 16, jobs=2) for edit in (comment, str))
    np.testing.assert_array_equal(ours.images, plain.images)


@pytest.mark.parametrize("change", [{"points": 10**9}, {"points": 3}])
def test_a_bad_spectrum_is_counted_from_the_start(write, scans, change):
    scans[100] |= change
    with pytest.raises(InputError, match="at spectrum 101:"):
        rasterize_run(write(scans), 16, jobs=2)


def test_a_cut_file_is_refused(write, scans):
    with pytest.raises(InputError, match="cut short"):
        rasterize_run(write(scans, edit=lambda text: text[: text.rindex("<spectrum ")]), jobs=2)
