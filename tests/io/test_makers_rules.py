"""Quantitation software, quality flags, scales and standards. The values are made up."""

import re
from pathlib import Path

import numpy as np
import pytest

import mslight
from mslight import InputError, read_annotated_table, read_table
from mslight.io.table import draft_sheet

AB = ["a", "b"]
NAN = np.nan
EXPORTS = Path(__file__).with_name("exports")


def check(path, wanted, ids=AB, **options):
    table = read_annotated_table(path, ids, **options)
    assert list(table.values) == list(wanted)
    np.testing.assert_allclose(table.values.T, list(wanted.values()))
    return table


MASSHUNTER = (
    "Sample,,X Method,X Results,,,Qualifier (9 -> 5) Results,d3-X (ISTD) Results,Y Results,,\n"
    "Data File,Type,Fragmentor,RT,Area,Final Conc.,Area,Area,RT,Area,Final Conc.\n"
    "a.d,Sample,380,1.1,10,{},91,500,2.1,30,{}\nb.d,QC,380,1.2,20,{},92,600,2.2,#DIV/0!,{}\n"
)
BY_COMPOUND = (
    "Compound Method,,QC,,QC,Qualifier 1 Method,Qualifier 1 Results,QC,,QC,Qualifier 1 Results\n"
    "Name,Transition,Data File,RT,Area,Transition,Area,Data File,RT,Area,Area\n"
    "X,9 -> 4,a.d,1.1,10,9 -> 5,91,b.d,1.2,20,92\nX,8 -> 3,a.d,2.1,30,,,b.d,2.2,40,\n"
)
TARGETLYNX = (
    "Quantify Compound Summary Report\n\nCompound 1:  X, M+1\n\n\t#\tName\tArea\tResponse\tuM\n"
    "1\t1\ta\t10\t0.1\n2\t2\tb\t20\t0.2\t\n\nCompound 2:  Y\n\n\t#\tName\tArea\tResponse\tuM\n"
    "1\t1\ta\t30\t0.3\t\n2\t2\tb\t\t\t\n"
)
MULTIQUANT = (
    "Sample Name,Component Name,IS,Used,Area,Area Ratio,Calculated Concentration\n"
    "a,X,False,True,10,0.1,N/A\na,d3,True,True,100,N/A,N/A\na,Y,False,True,30,0.3,N/A\n"
    "b,X,False,True,20,0.2,N/A\nb,d3,True,True,100,N/A,N/A\nb,Y,False,False,40,0.4,N/A\n"
)


@pytest.mark.parametrize(
    "text, wanted",
    [
        pytest.param(MASSHUNTER.format(*[""] * 4), {"X": [10, 20], "Y": [30, NAN]}, id="areas"),
        pytest.param(MASSHUNTER.format(1, 3, 2, 4), {"X": [1, 2], "Y": [3, 4]}, id="calibrated"),
        pytest.param(BY_COMPOUND, {"X_9 -> 4": [10, 20], "X_8 -> 3": [30, 40]}, id="by compound"),
        pytest.param(TARGETLYNX, {"X, M+1": [0.1, 0.2], "Y": [0.3, NAN]}, id="targetlynx"),
        pytest.param(MULTIQUANT, {"X": [0.1, 0.2], "Y": [0.3, NAN]}, id="multiquant"),
        pytest.param(
            "#[c-1]:a.raw\n#[s1-1]:b.raw\n\n"
            "Rej.\tLipidIon\tCalcMz\tGroupArea[c]\tArea[c-1]\tArea[s1-1]\tRt[c-1]\tRt[s1-1]\n"
            "0\tPC(34:1)+H\t760.6\t9\t1\t0\t5\t5\n1\tPC(34:2)+H\t758.6\t9\t3\t4\t6\t6\n",
            {"PC(34:1)+H": [1, NAN]}, id="lipidsearch"),
        pytest.param(
            "#MAP\tid\tfilename\tlabel\tsize\n"
            "#CONSENSUS\trt_cf\tmz_cf\tintensity_cf\trt_0\tintensity_0\trt_1\tintensity_1\n"
            "MAP\t0\t/x/b.featureXML\t\t2\nMAP\t1\t/x/a.featureXML\t\t2\n"
            "CONSENSUS\t60\t90.1\t9\t61\t2\t59\t1\nPEPTIDE\t60\t90.1\n"
            "CONSENSUS\t90\t80.1\t9\tnan\tnan\t90\t3\n",
            {"mz90.1_time60": [1, 2], "mz80.1_time90": [3, NAN]}, id="openms"),
        pytest.param("pg,a,b\nP1,0.0,2\nP2,3,4\n", {"P1": [NAN, 2], "P2": [3, 4]}, id="alphadia"),
        pytest.param(
            "Plate Bar Code,Sample Description,Material,Well Position,Measurement Time,C0\n"
            "1,a,30,1,x,1\n1,b,30,2,y,2\n", {"C0": [1, 2]}, id="biocrates"),
    ],
)  # fmt: skip
def test_an_export_is_read_and_drafted(write, text, wanted):
    check(write(text), wanted)
    drafted = list(draft_sheet(write(text))["sample"])
    found = read_table(write(text), drafted)
    assert sorted(found.fillna(0).values.tolist()) == sorted(
        np.nan_to_num(list(wanted.values())).T.tolist()
    )


def test_xcalibur_has_a_worksheet_for_each_compound(workbook):
    sheet = (
        "\nComponent Name,Curve Index\n{},Linear\n\nFilename,Sample Type,Area,Area Ratio,RT\n"
        "a,Unknown Sample,{},NA,1.5\nb,Unknown Sample,{},NA,1.5\n\nCreated By:\nUser Name,Date\nx,y"
    )
    sheets = {"X_1": sheet.format("X/1", 10, 20), "Y": sheet.format("Y", 30, "NF")}
    path = workbook(sheets | {"Component": "Component Name\n\n\nFilename,Area"})
    check(path, {"X/1": [10, 20], "Y": [30, NAN]})
    check(path, {"X/1": [1.5, 1.5], "Y": [1.5, 1.5]}, measure="RT")
    assert list(draft_sheet(path)["sample"]) == AB


def test_remarks_and_totals_do_not_hide_the_blocks(write):
    first, rest = BY_COMPOUND.split("\n", 1)
    text = f"A title\n{first}\n\n# a remark\n{rest}Total,,,3,40,,,,3,60,\n"
    check(write(text), {"X_9 -> 4": [10, 20], "X_8 -> 3": [30, 40]})
    with pytest.raises(InputError, match="several columns of numbers"):
        read_table(write("Name,a,,b,\nX,1.5,10,1.5,20\nY,2.5,30,2.5,40\n"), AB)


def test_error_cells_are_counted(write, workbook):
    text = "sample,p,q\na,#DIV/0!,1\nb,2,#REF!\n"
    for path in (write(text), workbook({"Data": text})):
        table = check(path, {"p": [NAN, 2], "q": [1, NAN]})
        assert "error cells, read as gaps: 2" in table.notes[0]


def test_el_mavens_names_hold_when_it_numbers_its_groups_again(write):
    header, *rows = (EXPORTS / "elmaven_group_numbers/export.csv").read_text().splitlines()
    rows = [re.sub(r"^,\d+,\d+", f",{n},{n}", row) for n, row in enumerate(rows[::-1], 1)]
    first = read_annotated_table(EXPORTS / "elmaven_group_numbers/export.csv", ["pt01"])
    again = read_table(write("\n".join([header, *rows])), ["pt01"], features=list(first.values))
    assert again.equals(first.values) and first.annotations["mz"]["alanine"] == 91.381
    with pytest.raises(InputError, match="row numbers or internal ids"):
        read_table(write("\n".join([header, *rows])), ["pt01"], features=["1", "2", "20"])


OLINK = (
    "SampleID,OlinkID,Assay,NPX,SampleQC,AssayQC\na,O1,X,1,PASS,PASS\na,O2,Y,2,PASS,WARN\n"
    "b,O1,X,3,WARN,PASS\nb,O2,Y,4,WARN,WARN\nc,O1,X,5,FAIL,PASS\nc,O2,Y,6,FAIL,WARN\n"
)
ADAT = "\n".join([
    "^HEADER", "!StudyOrganism,{}", "^COL_DATA", "!Name,SeqId", "^TABLE_BEGIN",
    ",,SeqId,1-1,2-2,3-3", ",,Organism,Human,Mouse,Human", ",,ColCheck,PASS,PASS,FLAG",
    "SampleId,RowCheck,,,,", "a,PASS,,1,2,3", "b,FLAG,,4,5,6",
]).replace(",", "\t")  # fmt: skip


@pytest.mark.parametrize(
    "text, flags, obeyed, ignored",
    [
        pytest.param(OLINK, ["AssayQC"], {"X": [1, 3]}, {"X": [1, 3], "Y": [2, 4]}, id="olink"),
        pytest.param(
            "Panel,A,B,B,A,B\nAssay,X,Y,Z,QC Warning,QC Warning\nOlinkID,O1,O2,O3,,\n"
            "a,1,2,7,Pass,Fail\nb,3,4,8,Warning,Pass\nAssay warning,Pass,Pass,Warning,,\n",
            ["SampleQC", "AssayQC"], {"X": [1, 3], "Y": [NAN, 4]},
            {"X": [1, 3], "Y": [2, 4], "Z": [7, 8]}, id="olink wide"),
        pytest.param(
            ADAT.format(""), ["RowCheck", "Organism"], {"1-1": [1, NAN], "3-3": [3, NAN]},
            {"1-1": [1, 4], "2-2": [2, 5], "3-3": [3, 6]}, id="somascan"),
        pytest.param(
            "Protein FDR Confidence: Combined,Master,Accession,Abundance: a,Abundance: b\n"
            "High,IsMasterProtein,P1,1,2\nLow,IsMasterProtein,P2,3,4\n"
            "High,IsMasterProteinCandidate,P3,5,6\n",
            ["Master", "Confidence"], {"P1": [1, 2]}, {"P1": [1, 2], "P2": [3, 4], "P3": [5, 6]},
            id="proteome discoverer"),
        pytest.param(
            "R.FileName,EG.PrecursorId,F.FrgIon,F.PeakArea,F.ExcludedFromQuantification\n"
            "a,AK,y3,1,False\nb,AK,y3,2,True\n",
            ["F.ExcludedFromQuantification"], {"AK_y3": [1, NAN]}, {"AK_y3": [1, 2]},
            id="spectronaut"),
        pytest.param(
            "peptide,proteins,q_value,spectral_angle,a,b\nAK,P1,0.01,1,1,2\nCK,P1,0.3,1,3,4\n",
            ["q_value"], {"AK": [1, 2]}, {"AK": [1, 2], "CK": [3, 4]}, id="sage"),
        pytest.param(
            "Run,Protein.Group,PG.MaxLFQ,Channel.Q.Value\na,P1,1,0\nb,P1,2,0.4\n",
            ["Channel.Q.Value"], {"P1": [1, NAN]}, {"P1": [1, 2]}, id="dia-nn"),
    ],
)  # fmt: skip
def test_quality_flags_are_obeyed_and_said(write, text, flags, obeyed, ignored):
    with_flags = check(write(text), obeyed)
    assert with_flags.notes[0] != check(write(text), ignored, ignore_flags=flags).notes[0]
    # A model that needs a flagged value gets a gap, unless the flag only says what the row is.
    asked = read_table(write(text), AB, features=list(ignored), allow_absent=True)
    assert asked.count().sum() < 2 * len(ignored) or "Master" in flags


def test_a_study_of_mice_keeps_their_reagents(write):
    assert list(read_table(write(ADAT.format("Mouse")), ["a"])) == ["1-1", "2-2", "3-3"]


def test_olink_is_logged_and_a_failed_sample_is_named(write):
    table = check(write(OLINK), {"X": [1, 3, NAN]}, ["a", "b", "c"])
    assert table.logged and table.failed == ["c"]
    assert "rows with sample QC warnings, kept: 1" in table.notes[0]


def test_a_draft_passes_over_controls_that_share_an_id(write):
    text = "Assay,X,Y\nOlinkID,O1,O2\na,1,2\nCONTROL_SAMPLE 1,1,1\nb,3,4\nCONTROL_SAMPLE 1,1,1\n"
    assert list(draft_sheet(write(text + "Max LOD,0,0\n"))["sample"]) == AB


HEAVY = {
    "msstats": "ProteinName,PeptideSequence,FragmentIon,IsotopeLabelType,Run,Intensity\n"
    "P,AK,y3,L,a,1\nP,AK,y4,L,a,3\nP,AK,y3,H,a,10\nP,AK,y4,H,a,30\n"
    "P,AK,y3,L,b,4\nP,AK,y4,L,b,NA\nP,AK,y3,H,b,20\nP,AK,y4,H,b,60\nP,CK,y3,L,a,7\n",
    "by m/z": "Modified Sequence,Product Mz,Isotope Label Type,Replicate,Area\n"
    "AK,90,light,a,1\nAK,95,light,a,3\nAK[+8],98,heavy,a,10\nAK[+8],103,heavy,a,30\n"
    "AK,90,light,b,4\nAK[+8],98,heavy,b,20\n",
    "pivot": "Peptide,Isotope Label Type,a Total Area,b Total Area\nAK,light,4,4\nAK,heavy,40,20\n",
    "pivot by label": "Peptide,a light Total Area,a heavy Total Area,b light Total Area,"
    "b heavy Total Area\nAK,4,40,4,20\n",
}


@pytest.mark.parametrize("form", HEAVY)
def test_a_targeted_assay_is_light_over_heavy(write, form):
    table = check(write(HEAVY[form]), {"AK": [0.1, 0.2]})
    assert "light over heavy" in table.notes[0] and table.logged is False
    check(write(HEAVY[form]), {"AK": [0.2]}, ["b"], features=["AK"], trained_on=table.measure)
    raw = table.measure.removesuffix(", light over heavy")
    for options in ({"measure": raw}, {"trained_on": raw}):
        assert read_table(write(HEAVY[form]), ["b"], **options).iloc[0, 0] == 4


SPANS = ",a,,b,\nName,RT,Size,RT,Size\nX,1.5,10,1.5,20\nY,2.5,30,2.5,40\n"
# A file, the options that it is refused with, and those that the refusal advises.
ADVICE = [
    (SPANS, {}, {"measure": "Size"}),
    (",a,a,b,b\n" + SPANS.split("\n", 1)[1], {}, {"measure": "Size"}),
    (",X,,Y,\nSample,RT,Size,RT,Size\na,1.5,10,2.5,30\nb,1.5,20,2.5,40\n", {}, {"measure": "Size"}),
    ("Name,a_RT,a_Size,b_RT,b_Size\nX,1,10,1,20\nY,2,30,2,40\n", {}, {"measure": "Size"}),
    ("Name,Size (a) raw,Size (b) raw\nX,10,20\nY,30,40\n", {}, {"measure": "Size (*) raw"}),
    (",a,b\na,10,30\nb,20,40\n", {}, {"samples_in": "rows"}),
    ("Name;a;b\nX;10.000;20.000\nY;30.000;40.000\n", {}, {"decimal": "point"}),
    ("Name,Gene,a,b\nP,X,10,20\nP,Y,30,40\n", {"feature_names": "Name"}, {"feature_names": "Gene"}),
    ("Name,a,b\nX,10,20\nY,30,40\n", {"features": "M*"}, {"features": "X:Y"}),
    ("who,what,n\na,X,10\na,Y,30\nb,X,20\nb,Y,40\n", {}, {"long": ["who", "what", "n"]}),
    ('"","Protein","a","b"\n"1","X",10,20\n"2","Y",30,40\n', {"features": ["1", "2"]},
     {"trust_order": True}),
    (BY_COMPOUND, {"measure": "Size"}, {"measure": "Area"}),
    (BY_COMPOUND, {"trained_on": ""}, {"measure": "Area"}),
    (MULTIQUANT.replace("False,40", "True,40"), {"trained_on": ""}, {"measure": "Area"}),
    ({"One": "Name,a,b\nX,10,20\nY,30,40", "Two": "Name,a,b\nX,1,2\nY,3,4"}, {},
     {"worksheet": "One"}),
    ({"One": SPANS, "Two": SPANS}, {"measure": "Size"}, {"worksheet": "One"}),
]  # fmt: skip


@pytest.mark.parametrize("content, refused, advised", ADVICE)
def test_the_advice_of_a_refusal_works(write, workbook, content, refused, advised):
    path = workbook(content) if isinstance(content, dict) else write(content)
    ((key, value),) = advised.items()
    with pytest.raises(InputError, match=f"data.{key}") as refusal:
        read_table(path, AB, **refused)
    assert key not in ("measure", "worksheet") or value in str(refusal.value)
    assert read_table(path, AB, **refused | advised).values.tolist() == [[10, 30], [20, 40]]


def test_each_key_that_a_table_reader_advises_is_tried():
    folder = Path(mslight.__file__).with_name("io")
    files = [*folder.glob("tables/*.py"), folder / "locate.py", folder / "numbers.py"]
    keys = {key for file in files for key in re.findall(r"data\.(\w+)=", file.read_text())}
    assert keys == {key for *_, advised in ADVICE for key in advised}


def test_a_draft_asks_which_way_round_a_table_is(write):
    path = write(",a,b\nX,1,2\nY,2,1\n")
    with pytest.raises(InputError, match="are a, b, set data.samples_in=columns"):
        draft_sheet(path)
    assert list(draft_sheet(path, samples_in="columns")["sample"]) == AB
