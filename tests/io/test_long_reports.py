import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError, read_annotated_table, read_table
from mslight.io.table import draft_sheet

AB = ["a", "b"]
LIMITS = {"Q.Value": 0.01, "PG.Q.Value": 0.05, "Global.PG.Q.Value": 0.01, "Lib.Q.Value": 0.01}
SAVED = {
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False, decimal=","),
    "txt": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "csv": lambda frame, path: frame.to_csv(path, quoting=1, encoding="cp1252"),
    "dos": lambda frame, path: frame.to_csv(path, sep=";", index=False, lineterminator="\r\n"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
}


def simulated_diann(seed):
    rng = np.random.default_rng(seed)
    run, precursor = np.divmod(rng.permutation(4 * 12)[:40], 12)
    protein = precursor // 3
    levels = rng.uniform(1, 1e6, (4, 4)).round(1) * (rng.random((4, 4)) > 0.1)
    report = pd.DataFrame({
        "Run": [f"µ{number}" for number in run],
        "Protein.Group": np.array(["P1", "P2;P5", "cRAP-P3", "P4"])[protein],
        "Precursor.Id": [f"AK{number}" for number in precursor],
        "PG.MaxLFQ": levels[run, protein],
        "Precursor.Normalised": rng.uniform(1, 1e6, 40).round(1),
    })  # fmt: skip
    return report.assign(**{q: rng.choice([1e-4, 0.01, 0.03, 0.2], 40, p=[0.8, 0.1, 0.05, 0.05])
                            for q in LIMITS})  # fmt: skip


@given(
    seed=st.integers(0, 999),
    form=st.sampled_from(list(SAVED)),
    precursors=st.booleans(),
    chunk=st.sampled_from([100, 10**6]),
)
def test_a_report_agrees_with_a_pivot_by_pandas(seed, form, precursors, chunk):
    report, ids = simulated_diann(seed), ["µ2", "µ0", "µ3"]
    kept = report[(report[list(LIMITS)] <= pd.Series(LIMITS)).all(axis=1)]
    kept = kept[kept["Protein.Group"] != "cRAP-P3"].replace(0, np.nan)
    name = "Precursor.Id" if precursors else "Protein.Group"
    value = "Precursor.Normalised" if precursors else "PG.MaxLFQ"
    wanted = kept.groupby(["Run", name])[value].first().unstack().reindex(ids)
    small = patch.multiple("mslight.io.tables.stream", CHUNK=chunk, BATCH=5)
    with tempfile.TemporaryDirectory() as folder, small:
        SAVED[form](report, path := Path(folder, f"report.{form}"))
        found = read_table(path, ids, measure="precursor" if precursors else None)
    assert list(found) == list(kept[name].unique())
    np.testing.assert_array_equal(found, wanted[list(found)])


def test_the_filters_are_said(write):
    text = (
        "R.FileName,PG.ProteinGroups,PG.Quantity,EG.Qvalue,EG.IsDecoy\n"
        "a,P1,10,0.001,False\nb,P1,20,0.3,False\nb,P2,30,Profiled,False\na,P3,5,0.001,True\n"
    )
    table = read_annotated_table(write(text), AB)
    np.testing.assert_array_equal(table.values, [[10, np.nan], [np.nan, 30]])
    assert "rows that fail EG.Qvalue <= 0.01: 1. Left out: decoys: 1 (P3)" in table.notes[0]


def test_a_report_is_not_held_to_the_limit_for_tables(write, monkeypatch):
    monkeypatch.setattr("mslight.io.cells.MAX_BYTES", 100)
    assert read_table(write(simulated_diann(0).to_csv()), ["µ0"]).shape == (1, 3)


def test_transitions_and_their_sum(write):
    text = (
        "Protein.Name,Peptide.Modified.Sequence,Precursor.Charge,Fragment.Ion,Product.Charge,"
        "Isotope.Label.Type,File.Name,Area\n"
        "P1,AK,2,y3,1,light,a.raw,10\nP1,AK,2,y3,1,heavy,a.raw,900\nP1,AK,2,y4,1,light,a.raw,5\n"
        "P1,AK,2,y3,1,light,b.raw,#N/A\nP1,AK,2,y4,1,light,b.raw,7\n"
    )
    found = read_table(write(text), AB)
    assert list(found) == ["AK_2_y3_1", "AK_2_y4_1"]
    np.testing.assert_array_equal(found, [[10, 5], [np.nan, 7]])
    assert read_table(write(text), AB, measure="protein").to_dict("list") == {"P1": [15, 7]}


def test_labelled_channels_are_samples(write):
    text = (
        "ProteinName,PeptideSequence,Charge,Run,Channel,BioReplicate,Condition,Intensity\n"
        "P1,AK,2,x,126,a,ill,10\nP1,AK,2,x,127,b,well,20\nP1,AK,2,x,126,a,ill,12\n"
    )
    table = read_annotated_table(write(text), AB)
    assert table.values["AK_2"].tolist() == [12, 20] and "the larger is kept" in table.notes[0]
    with pytest.raises(InputError, match="several runs or channels.*x_126, x_127"):
        read_table(write(text), ["x"])
    assert draft_sheet(write(text)).values.tolist() == [
        ["x_126", "a", "ill"],
        ["x_127", "b", "well"],
    ]


OLINK = (
    "SampleID;OlinkID;Assay;AssayType;NPX\na;OID1;IL6;assay;1,5\na;OID2;IL6;assay;-2,5\n"
    "a;OID9;Extension control 1;ext_ctrl;0\nb;OID1;IL6;assay;0\n"
    "QC;OID1;IL6;assay;1\nQC;OID1;IL6;assay;2\n"
)


def test_olink_tells_panels_apart_and_refuses_a_sample_measured_twice(write):
    found = read_table(write(OLINK), AB)
    assert list(found) == ["IL6_OID1", "IL6_OID2"]
    np.testing.assert_array_equal(found, [[1.5, -2.5], [0, np.nan]])
    with pytest.raises(InputError, match="'QC' has two different values for 'IL6'"):
        read_table(write(OLINK), ["a", "QC"])


def test_any_long_table_by_its_three_columns(write):
    path = write("who,what,z,value\n007,p,2,1.5\n7,p,2,2.5\n007,p,3,3.5\n7,p,3,< LOD\n")
    with pytest.raises(InputError, match=r"data.long=\[SAMPLE,FEATURE,VALUE\]"):
        read_table(path, ["007", "7"])
    found = read_table(path, ["7", "007"], long=["who", "what+z", "Value"])
    assert list(found) == ["p_2", "p_3"]
    np.testing.assert_array_equal(found, [[2.5, np.nan], [1.5, 3.5]])
    assert list(draft_sheet(path, long=["who", "what", "value"])["sample"]) == ["007", "7"]
    with pytest.raises(InputError, match="two different values"):
        read_table(path, ["007"], long=["who", "what", "value"])
    with pytest.raises(InputError, match="no column level for data.long. Its columns are who"):
        read_table(path, ["007"], long=["who", "what", "level"])


@pytest.mark.parametrize(
    "rows, options, message",
    [
        ("a,P1,1\nb,P1,2\nb,P2", {}, "a row of 2 cells, not 3.*cut short"),
        ("a,P1,1\nb,P1,2x\n", {}, "PG.MaxLFQ of b, P1: '2x' is not a number"),
        ("a,P1,1\nc,P1,2\n", {}, "not there: b.*Its runs are a, c"),
        ("a,P1,1\nb,P1,2\n", {"measure": "precursor"}, "Choose from protein, PG.MaxLFQ"),
        ("a,CON__P1,1\nb,CON__P1,2\n", {}, "no features left"),
        ("", {}, "not there"),
    ],
)
def test_faults_name_the_cause(write, rows, options, message):
    with pytest.raises(InputError, match=message):
        read_table(write(f"Run,Protein.Group,PG.MaxLFQ\n{rows}"), AB, **options)
