import csv
import gzip
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError, read_annotated_table, read_table

IDS = ["007", "7", "1E5", "s1", "s10", "é 1,x", "5µl; a"]


@given(
    ids=st.lists(st.sampled_from(IDS), min_size=2, unique=True),
    seed=st.integers(0, 999),
    form=st.sampled_from([(",", "."), ("\t", "."), ("\t", ","), (";", ","), (";", ".")]),
    in_rows=st.booleans(),
    title=st.booleans(),
    gap=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    zipped=st.booleans(),
)  # fmt: skip
def test_any_way_of_saving_gives_the_same_table(
    ids, seed, form, in_rows, title, gap, encoding, zipped
):
    values = np.random.default_rng(seed).uniform(0, 1e5, (len(ids), 4)).round(2)
    values[0, 1] = np.nan
    names = ["alb", "apoa1", "tf", "hp"]
    cells = [["" if np.isnan(v) else f"{v:.2f}".replace(".", form[1]) for v in r] for r in values]
    rows = [["id", *names], *([sample, *row] for sample, row in zip(ids, cells, strict=True))]
    rows = rows if in_rows else list(zip(*rows, strict=True))
    text = io.StringIO()
    lines = [["Exported today"], []] * title + [*rows[:2], *[[]] * gap, *rows[2:]]
    csv.writer(text, delimiter=form[0]).writerows(lines)
    content = text.getvalue().encode(encoding)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv.gz" if zipped else "table.csv")
        path.write_bytes(gzip.compress(content) if zipped else content)
        table = read_table(path, ids[::-1])
    assert list(table.index) == ids[::-1] and list(table.columns) == names
    np.testing.assert_array_equal(table, values[::-1])


def test_ids_that_look_like_numbers_stay_apart(write):
    table = read_table(write("peak,007,7,1.10,1.1\na,1,2,3,4\nb,5,6,7,8\n"), ["1.1", "7", "007"])
    assert table["a"].tolist() == [4, 2, 1]


def test_a_row_of_units_is_no_feature(write):
    table = read_table(write("peak,rt,a,b\n,min,-,-\np,1.5,1,2\nq,2.5,3,4\n"), ["a", "b"])
    assert list(table.columns) == ["p", "q"]


def test_workbook(tmp_path):
    pd.DataFrame({"Sample": [7, 8], "a": [1.5, 2.5], "b": [3, 4]}).to_excel(
        tmp_path / "table.xlsx", index=False
    )
    assert read_table(tmp_path / "table.xlsx", ["8", "7"]).values.tolist() == [[2.5, 4], [1.5, 3]]


@pytest.mark.parametrize("header", [",ID", "Run,id", "order,Code", "No.,Sample name"])
def test_ids_are_not_taken_for_row_numbers(write, header):
    table = read_table(write(f"{header},a,b\n1,3,30.5,0\n2,1,10.5,0\n3,2,20.5,0\n"), ["1", "2"])
    assert table["a"].tolist() == [10.5, 20.5] and list(table) == ["a", "b"]


def test_ids_are_not_taken_for_peak_numbers(write):
    table = read_table(write(",mz,X2,X1\n1,100.5,5,6\n2,200.5,7,8\n"), ["1", "2"])
    assert table.values.tolist() == [[6, 8], [5, 7]]
    with pytest.raises(InputError, match="not there"):
        read_table(write("row ID,a,b\n1,5,6\n2,7,8\n"), ["1", "2"])


def test_two_columns_that_could_be_the_ids_are_refused(write):
    with pytest.raises(InputError, match="columns 1 and 2, in different orders"):
        read_table(write(",Code,a\n1,3,30.5\n2,1,10.5\n3,2,20.5\n"), ["1", "2", "3"])


def test_two_worksheets_with_the_samples_need_a_choice(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "table.xlsx") as book:
        for name, level in {"neg": 1.5, "pos": 2.5}.items():
            pd.DataFrame({"a": [level], "b": [3]}, ["p"]).to_excel(book, sheet_name=name)
    with pytest.raises(InputError, match="neg, pos. Choose with data.worksheet"):
        read_table(path, ["a", "b"])
    assert read_table(path, ["a", "b"], worksheet="pos")["p"].tolist() == [2.5, 3]


def test_maxquant(write):
    text = (
        "Protein IDs\tPeptides\tIntensity\tIntensity A\tIntensity B\tLFQ intensity A\t"
        "LFQ intensity B\tReverse\tPotential contaminant\n"
        "P1\t3\t30\t10\t20\t11\t0\t\t\nREV__P2\t1\t3\t1\t2\t1\t2\t+\t\n"
        "CON__P3\t1\t3\t1\t2\t1\t2\t\t+\nP4;P5\t2\t9\t4\t5\t41\t51\t\t\n"
    )
    table = read_table(write(text, "proteinGroups.txt"), ["A", "B"])
    assert list(table.columns) == ["P1", "P4;P5"]
    np.testing.assert_array_equal(table, [[11, 41], [np.nan, 51]])


def test_diann(write):
    text = (
        "Protein.Group\tGenes\tN.Sequences\tD:\\raw\\A.mzML.dia\tD:\\raw\\AB.d\n"
        "P1\tALB\t9\t1.5e+06\t\nP2\tTF\t4\t20\t30\n"
    )
    table = read_table(write(text, "report.pg_matrix.tsv"), ["AB", "A"])
    np.testing.assert_array_equal(table[["P1", "P2"]], [[np.nan, 30], [1.5e6, 20]])


def test_spectronaut(write):
    text = (
        "PG.ProteinGroups\tPG.Genes\t[1] A.raw.PG.Quantity\t[2] B.raw.PG.Quantity\t"
        "[1] A.raw.PG.NrOfPrecursorsIdentified\nP1\tALB\t10.5\tFiltered\t3\nP2\tTF\t2\t3\t1\n"
    )
    np.testing.assert_array_equal(read_table(write(text), ["A", "B"]), [[10.5, 2], [np.nan, 3]])


@pytest.mark.parametrize(
    "text, message",
    [
        ("peak,a,c\np,1,2\nq,3,4\n", "not there: b"),
        ("peak,a,b,a\np,1,2,3\nq,3,4,5\n", "'a' is in columns 2, 4"),
        ("peak,a,b\np,1,2\nq,3,4x\nr,5,6\n", "row 3, column 3: '4x'"),
        ("peak,a,b\np,1,2\np,3,4\n", "rows 2, 3: the feature 'p' is repeated"),
        ("peak,a,b\np,1,2\nq,3\n", "row 3 has 2 cells"),
        ("peak;a;b\np;1.234;2.345\nq;3.456;4\n", "thousands separator"),
        ("", "is empty"),
    ],
)
def test_faults_name_the_place(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text), ["a", "b"])


def test_a_packed_worksheet_reads_like_a_small_one(write, monkeypatch):
    monkeypatch.setattr("mslight.io.cells.BLOCK_CELLS", 20)
    monkeypatch.setattr("mslight.io.cells.UNPACKED_CELLS", 0)
    values = np.random.default_rng(0).uniform(0, 1e4, (40, 6)).round(2)
    frame = pd.DataFrame(values, [f"é{n}" for n in range(40)], [f"s{n}" for n in range(6)])
    text = frame.to_csv(sep=";", decimal=",")
    assert read_table(write(text), ["s4", "s1"]).T.equals(frame[["s4", "s1"]])
    np.testing.assert_array_equal(read_table(write(text), ["é31", "é2"]), values[[31, 2]])
    with pytest.raises(InputError, match="row 35, column 2: 'x"):
        read_table(write(text.replace("é33;", "é33;x")), ["s0", "s1"])


def test_an_accent_far_into_the_file_keeps_its_encoding(tmp_path):
    text = "peak,note,a,b\n" + "".join(f"p{n},{'-' * 999},1,2\n" for n in range(1100)) + "µ,,3,4\n"
    (tmp_path / "table.csv").write_bytes(text.encode("cp1252"))
    assert read_table(tmp_path / "table.csv", ["a", "b"])["µ"].tolist() == [3, 4]


def test_parquet_with_the_index_of_pandas(tmp_path):
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": [3, 4]}, ["p", "q"])
    frame.to_parquet(tmp_path / "table.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "table.parquet", ["a", "b"]), frame.T)


def test_the_readers_need_no_torch():
    code = "import sys, mslight.io.table, mslight.io.peak_list; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mslight.io.cells.MAX_BYTES", 10**6)
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"1," * 10**6))
    with pytest.raises(InputError, match="the limit"):
        read_table(tmp_path / "table.csv.gz", ["a"])


@pytest.mark.parametrize(
    "name, options, columns, annotations",
    [
        ("mzmine.csv", {}, [3, 4], {"mz", "time"}),
        ("msdial.txt", {"sep": "\t", "skiprows": 3}, [30, 25], {"mz", "time", "signal_to_noise"}),
        ("progenesis.txt", {"skiprows": 2}, [13, 14], {"mz", "time"}),
        ("samespots.csv", {"sep": ";", "decimal": ",", "skiprows": 2}, [3, 6], set()),
    ],
)
def test_real_exports_agree_with_pandas(shared, name, options, columns, annotations):
    expected = pd.read_csv(shared / "exports" / name, **options).iloc[:, columns]
    ids = [header.removesuffix(".mzXML Peak area") for header in expected]
    table = read_annotated_table(shared / "exports" / name, ids)
    np.testing.assert_allclose(table.values.T, expected)
    assert set(table.annotations) == annotations


@pytest.mark.parametrize(
    "cohort, features",
    [("ovarian_glycans", 47), ("alzheimer_csf", 1542), ("urine_sex", 109), ("lcms_qc", 500),
     ("arcene", 10_000), ("prostate_gels", 300), ("scallop_gels", 766), ("bladder_gels", 54)],
)  # fmt: skip
def test_real_cohorts_read_as_they_are(shared, cohort, features):
    folder = shared / "cohorts" / cohort
    ids = list(pd.read_csv(folder / "samples.csv", dtype=str)["sample"])
    assert read_table(next(folder.glob("table.*")), ids).shape == (len(ids), features)
