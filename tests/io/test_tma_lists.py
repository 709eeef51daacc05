"""The m/z list and the drawn map."""

import pytest

from mslight import InputError
from mslight.io.mz_list import read_mz_list
from mslight.io.sheet import read_sheet
from mslight.io.tma_map import cores_from_map


def test_real_glycan_list(shared):
    peaks = read_mz_list(shared / "tma/n_glycans.csv")
    assert len(peaks) == 173 and peaks.iloc[0].tolist() == [933.32, "H3N2 (Man3)", False]


@pytest.mark.parametrize(
    "text",
    [
        "933.320\n1079.380\n",
        "mz\n1079,38\n933,32\n",
        "No;m/z;Name\n1;933,320;a\n2;1079,380;b\n",
        "# Exported 2020\n#\nm/z;Interval Width (+/- Da)\n933.32;0.1\n1079.38;0.1\n",
        "Glycans\n\nname,Mass\nhigh mannose,\na,933.32\nb,1079.38\nc,1079.38\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "peaks.csv").write_text(text)
    assert read_mz_list(tmp_path / "peaks.csv")["mz"].tolist() == [933.32, 1079.38]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,933.32\n", "several columns"),
        ("mz,name\n933.32,a\n10x9,b\n", "row 3"),
        ("mz,name\n93x,a\n1079.38,b\n", "row 2"),
        ("mz,name\n933.32,a\n-4,b\n", "above 0"),
        ("name\nMan3\n", "no m/z"),
    ],
)
def test_unclear_lists_are_refused(tmp_path, text, cause):
    (tmp_path / "peaks.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mz_list(tmp_path / "peaks.csv")


def patients(folder, ids):
    (folder / "s.imzML").touch()
    rows = "".join(f"{name},class {name},s.imzML\n" for name in ids)
    (folder / "patients.csv").write_text("patient,label,file\n" + rows)
    return read_sheet(folder / "patients.csv")


def test_real_map(shared, tmp_path):
    cores = cores_from_map(shared / "tma/map.xlsx", patients(tmp_path, range(1, 17))).frame
    assert len(cores) == 50 and cores["sample"].is_unique
    second = cores[cores["patient"] == "2"]
    assert (second["row"] + "/" + second["column"]).tolist() == ["1/4", "1/5", "2/5"]
    assert set(second["label"]) == {"class 2"}
    assert (
        cores[cores["label"] == ""][["patient", "role"]].to_numpy().tolist() == [["17", "qc"]] * 3
    )


@pytest.mark.parametrize(
    "text",
    [
        "P1,p2,-\nliver,P2,P1\n",
        "sep=,\nTMA block 7\n\nP1,P2,\nliver,P2,P1\n",
        "Block 7,,,\n,1,2,3\nA,P1,P2,empty\nB,liver,P2,P1\n",
    ],
)
def test_titles_and_line_numbers_are_not_cores(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    cores = cores_from_map(tmp_path / "map.csv", patients(tmp_path, ["P1", "P2"])).frame
    places = (cores["row"] + cores["column"] + cores["patient"]).tolist()
    assert places == ["11P1", "12P2", "21liver", "22P2", "23P1"]


@pytest.mark.parametrize(("ids", "cause"), [(["P9"], "none of the"), (["P1", "P1"], "twice")])
def test_a_sheet_that_does_not_go_with_the_map(tmp_path, ids, cause):
    (tmp_path / "map.csv").write_text("P1,P2\nP3,P4\n")
    with pytest.raises(InputError, match=cause):
        cores_from_map(tmp_path / "map.csv", patients(tmp_path, ids))
