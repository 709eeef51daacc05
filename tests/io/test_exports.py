"""Makers' layouts and the repositories' formats."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mslight import InputError, read_annotated_table, read_table
from mslight.io.table import draft_sheet

EXPORTS = Path(__file__).with_name("exports")
CASES = sorted(folder.name for folder in EXPORTS.iterdir() if folder.is_dir())
SIX = [f"s{number}" for number in range(1, 7)]
NAN = np.nan


def export(case):
    others = ("samples.csv", "expected.csv")
    return next(path for path in (EXPORTS / case).iterdir() if path.name not in others)


def expected(case):
    return pd.read_csv(EXPORTS / case / "expected.csv", index_col=0)


def same(found, wanted):
    assert list(found) == list(wanted)
    np.testing.assert_allclose(found, pd.DataFrame(wanted))


@pytest.mark.parametrize("case", CASES)
def test_an_export_needs_no_options(case):
    wanted = expected(case)
    table = read_annotated_table(export(case), list(wanted.index))
    same(table.values, wanted)
    assert f"of {wanted.shape[1]} features in 6 samples" in table.notes[0]
    assert not table.positional


@pytest.mark.parametrize("case", CASES)
def test_one_new_sample_finds_the_same_features(case):
    wanted = expected(case).iloc[[2], ::-1]
    same(read_table(export(case), list(wanted.index), features=list(wanted)), wanted)
    assert list(read_table(export(case), list(wanted.index))) == list(wanted)[::-1]


@pytest.mark.parametrize("case", CASES)
def test_a_drafted_sheet_reads_the_export(case):
    # Nothing in these two says which way round they are.
    options = {"samples_in": "columns"} if case in ("minus_inf", "r_write_table") else {}
    sheet = draft_sheet(export(case), **options)
    assert list(sheet)[:3] == ["sample", "patient", "label"]
    study = sheet[~sheet["sample"].isin(["qc1", "pool", "CONTROL_1"])]
    same(read_table(export(case), list(study["sample"])), expected(case))


@pytest.mark.parametrize(
    "case",
    ["mwtab", "mztab_assays", "mztab_m", "msstats_long", "spectronaut_long", "perseus",
     "metabolon_workbook", "cimcb_workbook", "tic_row"],
)  # fmt: skip
def test_a_draft_has_the_files_groups(case):
    sheet = draft_sheet(export(case)).set_index("sample").loc[SIX]
    assert list(sheet["label"]) == ["control", "case"] * 3
    if case == "mwtab":
        assert list(sheet["patient"]) == [f"p{number}" for number in range(1, 7)]


def test_drafts_of_real_tables(shared):
    sheet = draft_sheet(shared / "exports/msdial.txt")
    assert len(sheet) == 29 and list(sheet["role"]).count("blank") == 5
    assert list(sheet["order"]) == [str(number) for number in range(1, 30)]
    for cohort in ("urine_sex", "bladder_gels", "lcms_qc", "prostate_gels"):
        folder = shared / "cohorts" / cohort
        ids = pd.read_csv(folder / "samples.csv", dtype=str)["sample"]
        assert set(draft_sheet(next(folder.glob("table.*")))["sample"]) == set(ids)


def test_the_first_note_says_what_was_left_out():
    table = read_annotated_table(export("maxquant_decoy_peptides"), SIX)
    assert table.notes[0] == (
        "Read peptides.txt (MaxQuant table, samples in columns): LFQ intensity of 4 features in 6 "
        "samples, named by Sequence, 8% missing; 0 is missing. Left out: decoys: 1 (TVEGAHIDK)."
    )


def test_only_statistics_of_groups_are_warned_of(write):
    def warned(text):
        return "statistics" in "".join(read_annotated_table(write(text), ["a", "b"]).notes)

    assert not warned("Protein IDs,Q-value,a,b\nP1,0,1,2\nP2,0.001,3,4\n")
    assert warned("Protein IDs,P.Value,a,b\nP1,0.1,1,2\nP2,0.001,3,4\n")
    assert warned("Compound,q Value,a,b\nc1,0.1,1,2\nc2,0.001,3,4\n")


def test_values_below_the_range_are_missing_and_those_above_it_high(write):
    text = "sample,p,q,r\na,<LLOQ,1259,1.5\nb,2,> ULOQ,0\nc,< 0.5,3,1\n"
    table = read_annotated_table(write(text), ["a", "b", "c"])
    same(table.values, {"p": [NAN, 2, NAN], "q": [1259, 1300, 3], "r": [1.5, 0, 1]})
    assert "above the assay's range: 1" in table.notes[1]
    assert np.isnan(read_table(write(text), ["b"], zero_missing=True)["r"].item())


def test_zero_is_a_value_among_logs_and_counts(write):
    text = "Protein IDs,a,b\nP1,0,-1.5\nP2,3,4\n"
    assert read_table(write(text), ["a", "b"]).loc["a", "P1"] == 0
    text = "Protein IDs,MS/MS count a,MS/MS count b\nP1,0,1\nP2,3,4\n"
    assert read_table(write(text), ["a", "b"], measure="MS/MS count").loc["a", "P1"] == 0


def test_a_protein_that_only_resembles_a_decoy_stays(write):
    text = "Protein,a,b\nsp|P04618|REV_HV1H2,1,2\nP02647;CON__P15497,3,4\nrev_sp|P1|X,5,6\n"
    assert list(read_table(write(text), ["a", "b"])) == [
        "sp|P04618|REV_HV1H2",
        "P02647;CON__P15497",
    ]


def test_pieces_of_an_overlong_row_are_no_features(write):
    text = "Protein IDs\tGenes\tIntensity a\tIntensity b\nP1\tA\t1\t2\n7;8;9\t3;4\nP2\tB\t3\t4\n"
    table = read_annotated_table(write(text), ["a", "b"])
    assert list(table.values) == ["P1", "P2"]
    assert table.left_out == {"rows that end before the samples": ["3"]}


def test_headers_as_r_rewrites_them(write):
    text = (
        "Protein.IDs,LFQ.intensity.a.1,LFQ.intensity.b.1,Potential.contaminant\nP1,0,2,\nP2,3,4,+\n"
    )
    same(read_table(write(text), ["a-1", "b-1"]), {"P1": [NAN, 2]})


def test_tmt_channels_of_proteome_discoverer(write):
    text = (
        "Accession\t# PSMs\tAbundance: F1: 126, Sample, ann\tAbundance: F1: 127N, Sample, bo\t"
        "Abundances Count: F1: 126, Sample, ann\nP1\t3\t10\t20\t1\nP2\t4\t30\t40\t2\n"
    )
    for ids in (["F1: 126", "F1: 127N"], ["126", "127N"], ["ann", "bo"]):
        same(read_table(write(text), ids), {"P1": [10, 20], "P2": [30, 40]})


def test_a_pivot_of_precursors_gives_each_protein_once():
    table = read_table(export("spectronaut_precursor_pivot"), ["s1"], measure="protein")
    same(table, {"Q0X101": [33732.8], "Q0X212": [41415.8], "Q0X323": [70369.3]})


def test_olink_with_two_panels_and_its_controls(write):
    text = (
        "study;v1;;;;;\nPanel;A;A;B;A;A;A\n"
        "Assay;IL6;TNF;IL6;Inc Ctrl 1;Plate ID;QC Deviation from median\n"
        "Uniprot ID;P1;P2;P1;;;Inc Ctrl\nOlinkID;OID1;OID2;OID3;;;\n;;;;;;\n"
        "a;1.5;2.5;3.5;9.1;1;0.02\nb;4.5;No Data;0;9.2;2;0.01\n;;;;;;\nLOD;1;1;1;;;\n"
    )
    wanted = {"IL6_OID1": [1.5, 4.5], "TNF": [2.5, NAN], "IL6_OID3": [3.5, 0]}
    same(read_table(write(text), ["a", "b"]), wanted)


def test_metabolon_data_tables_by_the_clients_ids(workbook):
    path = workbook({
        "Chemical Annotation": "CHEM_ID,COMP_ID,CHEMICAL_NAME\n"
        "35,901,serine\n50,902,urea\n55,903,taurine",
        "Sample Meta Data": "PARENT_SAMPLE_NAME,CLIENT_SAMPLE_ID,BOX_NUMBER,GROUP_NAME\n"
        "X-1,a,1,ill\nX-2,b,1,well",
        "Peak Area Data": "PARENT_SAMPLE_NAME,35,50,55\nX-2,40,50,60\nX-1,10,20,",
        "Batch-norm Imputed Data": "PARENT_SAMPLE_NAME,35,50,55\nX-2,1.6,1.4,1\nX-1,0.4,0.6,1",
    })  # fmt: skip
    for ids in (["a", "b"], ["X-1", "X-2"]):
        same(read_table(path, ids), {"serine": [10, 40], "urea": [20, 50], "taurine": [NAN, 60]})
    assert read_table(path, ["a"], worksheet="Batch-norm Imputed Data")["urea"].item() == 0.6
    assert list(draft_sheet(path)["label"]) == ["well", "ill"]


def test_ids_above_the_header_of_any_table(write):
    text = ",,a,b\n,,ill,well\nCompound,Formula,Area,Area\nurea,CH4N2O,1,2\nserine,C3H7NO3,3,4\n"
    same(read_table(write(text), ["a", "b"]), {"urea": [1, 2], "serine": [3, 4]})


def test_mztab_agrees_with_pyteomics():
    from pyteomics.mztab import MzTab

    with export("mztab_assays").open() as file:
        proteins = MzTab(file).protein_table.filter(like="protein_abundance_assay")
    same(read_table(export("mztab_assays"), SIX), proteins.T.astype(float))


def test_mztab_of_labelled_assays_with_group_members(write):
    rows = [
        "MTD,mzTab-version,1.0.0", 'MTD,description,"An open quote', "MTD,ms_run[1]-location,file:///x.raw",
        "MTD,sample[1]-description,2", "MTD,sample[2]-description,1",
        "MTD,assay[1]-sample_ref,sample[1]", "MTD,assay[1]-ms_run_ref,ms_run[1]",
        "MTD,assay[2]-sample_ref,sample[2]", "MTD,assay[2]-ms_run_ref,ms_run[1]",
        "PRH,accession,protein_abundance_assay[1],protein_abundance_assay[2],opt_global_result_type",
        "PRT,007,10,20,indistinguishable_protein_group", "PRT,007,null,null,protein_details",
        "PRT,DECOY_P2,1,2,single_protein",
        "PEH,sequence,modifications,charge,peptide_abundance_assay[1],peptide_abundance_assay[2]",
        "PEP,AK,null,2,5,x6",
    ]  # fmt: skip
    path = write("\n".join(rows).replace(",", "\t"), "study.mzTab")
    same(read_table(path, ["1", "2"]), {"007": [20, 10]})
    same(read_table(path, ["2"], measure="peptide"), {"AK_2": [5]})
    with pytest.raises(InputError, match="row 15, column 6: 'x6'"):
        read_table(path, ["1", "2"], measure="peptide")
    assert list(draft_sheet(path)["sample"]) == ["2", "1"]


@pytest.mark.parametrize(
    "case, cut, message",
    [
        ("mwtab", "#MS_METABOLITE_DATA", "results file"),
        ("mwtab", "taurine", "ends inside its block"),
        ("mztab_assays", "PRH", "no abundances"),
    ],
)
def test_a_repository_file_without_its_values_says_so(write, case, cut, message):
    with pytest.raises(InputError, match=message):
        read_table(write(export(case).read_text().partition(cut)[0]), SIX)


def test_a_refusal_names_the_key(write):
    with pytest.raises(InputError, match="data.measure='Volume'"):
        read_table(write("spot,Volume a,Volume b\np,1,2\nq,3,4\n"), ["a", "b"])
    with pytest.raises(InputError, match="Choose from LFQ intensity, Intensity"):
        read_table(export("maxquant_decoy_peptides"), SIX, measure="iBAQ")
