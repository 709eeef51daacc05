import tarfile
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError
from mslight.cohort import choose_target
from mslight.io.files import atomic, read_csv, write_csv
from mslight.io.peak_list import read_peak_list
from mslight.io.sheet import read_sheet


def choose_classes(sheet, classes, positive):
    target = choose_target(sheet, "classification", classes, positive)
    return target.names, target.positive


def sheet(tmp_path, text, **columns):
    (tmp_path / "samples.csv").write_text(text, encoding="utf-8")
    return read_sheet(tmp_path / "samples.csv", columns)


def test_a_sheet_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffMy study;;\n;;\n SAMPLE ;Diagnose;Patient\n007;NA;1.10\n;;\n7;None;1.1\n"
    frame = sheet(tmp_path, text, label="diagnose").frame
    assert frame[["sample", "label", "patient"]].values.tolist() == [
        ["007", "NA", "1.10"],
        ["7", "None", "1.1"],
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("sample,label\na,x\nb,y\n", "data.columns.patient=sample"),
        ("sample,label,patient\na,x,1\na,y,2\n", "'a' is on rows 2, 3"),
        ("sample,label,patient\na,x,1\nb,y,\n", "row 3: patient is empty"),
        ("sample,label,patient\na,x,P1\nb,y,p1\n", "differ only in letter case"),
        ("sample,label,patient\na,x,1\nb,x,2\n", "Two are needed"),
        ("sample,label,patient,role\na,x,1,pool\n", "row 2: role is 'pool'"),
    ],
)
def test_faults_name_the_row_and_the_remedy(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        choose_classes(sheet(tmp_path, text), None, None)


@pytest.mark.parametrize(
    "labels, classes, positive",
    [
        (["Healthy control", "Tumour", "QC", "NA"], ["Healthy control", "Tumour"], "Tumour"),
        (["Severe", "None", "not available"], ["None", "Severe"], "Severe"),
        (["0", "1"], ["0", "1"], "1"),
    ],
)
def test_default_classes(tmp_path, labels, classes, positive):
    text = "sample,label\n" + "".join(f"s{n},{label}\n" for n, label in enumerate(labels))
    assert choose_classes(sheet(tmp_path, text, patient="sample"), None, None) == (
        classes,
        positive,
    )


def test_a_class_from_the_command_line_arrives_as_a_number(tmp_path):
    found = sheet(tmp_path, "sample,label\na,1.10\nb,2\n", patient="sample")
    assert choose_classes(found, None, 1.1) == (["1.10", "2"], "1.10")


@given(st.lists(st.text("=+-@'1a\",é", min_size=1, max_size=5), min_size=1, unique=True))
def test_ids_never_open_as_formulas_and_come_back_whole(ids):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.csv")
        write_csv(pd.DataFrame({"sample": ids, "label": "x"}), path)
        for cell in pd.read_csv(path, dtype=str, keep_default_na=False)["sample"]:
            assert cell[0] not in "=+-@" or not cell[1:].strip("1")  # a plain number is harmless
        assert read_csv(path, ("sample",))["sample"].tolist() == ids
        assert list(read_sheet(path).text("sample")) == ids


def test_discovery_and_validation_are_train_and_test(tmp_path):
    found = sheet(tmp_path, "sample,split\na,Discovery\nb,validation\nc,test\n")
    assert list(found.text("split")) == ["train", "test", "test"]


def test_outcomes_and_regions_are_roles(tmp_path):
    text = "sample,Days,EVENT,eGFR,Regions\na,20,1,61.5,a.geojson\n"
    found = sheet(tmp_path, text, time="days", value="egfr")
    assert found.frame[["time", "event", "value", "regions"]].values.tolist() == [
        ["20", "1", "61.5", "a.geojson"]
    ]


def test_a_peak_list_needs_no_time(write):
    peaks = read_peak_list(write("mz,intensity\n1008.2,2599.3\n1013.1,2382.8\n"))
    assert peaks.to_dict("list") == {"mz": [1008.2, 1013.1], "area": [2599.3, 2382.8]}
    assert read_peak_list(write("mz,time,area\n100.5,300,7\n"))["time"].tolist() == [5]
    with pytest.raises(InputError, match="is 'Ret. Time' the retention time"):
        read_peak_list(write("mz,Ret. Time,area\n100.5,3,7\n"))


def test_real_maldi_peak_list(shared, tmp_path):
    with tarfile.open(shared / "cohorts/liver_glycan_plates/peaks.tar.gz") as archive:
        archive.extract("peaks/S1.csv", tmp_path, filter="data")
    peaks = read_peak_list(tmp_path / "peaks/S1.csv")
    assert list(peaks) == ["mz", "area"]
    assert peaks.values.tolist() == pd.read_csv(tmp_path / "peaks/S1.csv").values.tolist()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError), atomic(tmp_path / "result") as partial:
        partial.write_text("ha")
        raise OSError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_draft_that_was_not_filled_in(tmp_path):
    with pytest.raises(InputError, match="has no labels"):
        choose_classes(sheet(tmp_path, "sample,patient,label\ns1,p1,\ns2,p2,\n"), None, None)
