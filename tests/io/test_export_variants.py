"""Variants of the makers' exports, as they turn up in public data. The values are made up."""

import numpy as np
import pytest

from mslight import InputError, read_annotated_table, read_table
from mslight.io.table import draft_sheet

AB = ["a", "b"]
NAN = np.nan


def check(path, wanted, ids=AB, **options):
    table = read_annotated_table(path, ids, **options)
    np.testing.assert_equal(table.values.to_dict("list"), wanted)
    assert not table.positional and "larger is kept" not in table.notes[0]
    return table


@pytest.mark.parametrize(
    "text, wanted",
    [
        pytest.param(
            "Molecule,Replicate,Product Mz,Fragment Ion,Area\n"
            "urea,a,44,,1\nurea,a,29,,2\nurea,b,44,,3\nurea,b,29,,4\nala,a,45,,5\n",
            {"urea_44": [1, 3], "urea_29": [2, 4], "ala": [5, NAN]}, id="skyline molecules"),
        pytest.param(
            "Peptide,Precursor Mz,Product Mz,a Total Area,b Total Area\n"
            "AK,400,90,1,2\nAK,400,95,1,2\nAK,404,98,3,4\nCK,500,90,5,6\nCK,500,95,5,6\n",
            {"AK_400": [1, 2], "AK_404": [3, 4], "CK": [5, 6]}, id="skyline pivot"),
        pytest.param(
            "Peptide,Replicate,light Total Area,heavy Total Area\n"
            "AK,a,1,90\nAK,b,2,80\nCK,a,3,70\n",
            {"AK": [1 / 90, 2 / 80], "CK": [3 / 70, NAN]}, id="skyline by label"),
        pytest.param(
            "Peptide,Replicate,Ratio To Standard\nAK,a,1\nAK,b,2\nCK,a,3\n",
            {"AK": [1, 2], "CK": [3, NAN]}, id="skyline ratios"),
        pytest.param(
            "PROTEIN,FEATURE,LABEL,RUN,originalRUN,INTENSITY,ABUNDANCE\n"
            "P1,AK_2,L,1,a,8,3\nP1,AK_2,H,1,a,64,6\nP1,CK_2,L,1,a,4,2\nP1,AK_2,L,2,b,2,1\n",
            {"AK_2": [8, 2], "CK_2": [4, NAN]}, id="msstats features"),
        pytest.param(
            "protein_set_id,accession,sequence,master_quant_peptide_ion_charge,abundance_a.mgf,"
            "abundance_b.mgf\n1,P1,AK,2,1,2\n1,P1,AK,3,3,4\n2,P2,AK,2,1,2\n",
            {"AK_2": [1, 2], "AK_3": [3, 4]}, id="proline ions"),
        pytest.param(
            "Peptide,-10LgP,z,a.raw Normalized Area,b.raw Normalized Area\n"
            "AK,9,2,1,0\nAK,9,3,3,4\n",
            {"AK_2": [1, NAN], "AK_3": [3, 4]}, id="peaks"),
    ],
)  # fmt: skip
def test_different_features_stay_apart(write, text, wanted):
    check(write(text), wanted)


def test_features_of_msstats_are_summed_as_intensities(write):
    text = "PROTEIN,FEATURE,RUN,INTENSITY,ABUNDANCE\nP1,AK_2,a,8,3\nP1,CK_2,a,4,2\n"
    assert read_table(write(text), ["a"], measure="protein")["P1"].item() == 12


@pytest.mark.parametrize(
    "text, wanted",
    [
        pytest.param(
            "transition_group_id,filename,FullPeptideName,Charge,Intensity,decoy,m_score\n"
            "1,/x/a.mzXML.gz,AK,2,1,0,0.001\n1,/x/b.mzXML.gz,AK,2,2,0,0.2\n"
            "2,/x/b.mzXML.gz,KA,2,3,1,0.001\n",
            {"AK_2": [1, NAN]}, id="openswath"),
        pytest.param(
            "ProteinName,PeptideSequence,Channel,BioReplicate,Run,Mixture,Fraction,"
            "Intensity,Reference\n"
            "P1,AK,1,a,r1,1,1,1,scan=1\nP1,AK,2,b,r1,1,1,2,scan=1\nP1,CK,1,a,r2,1,2,3,scan=7\n",
            {"AK": [1, 2], "CK": [3, NAN]}, id="msstats fractions"),
        pytest.param(
            "R.FileName,PG.ProteinGroups,PTM.CollapseKey,PTM.Quantity\n"
            "a,P1,S2,1\na,P1,S5,2\nb,P1,S2,3\n",
            {"S2": [1, 3], "S5": [2, NAN]}, id="spectronaut sites"),
        pytest.param(
            "PG.ProteinGroups,PTM.CollapseKey,[1] a.d.PTM.Quantity,[2] b.d.PTM.Quantity\n"
            "P1,S2,1,3\nP1,S5,2,Filtered\n",
            {"S2": [1, 3], "S5": [2, NAN]}, id="spectronaut pivot of sites"),
        pytest.param(
            "Protein,Residue,Site,Sequence,a.raw,b.raw\nP1,S,2,ASK,1,0\nP2,S,9,ASK,3,4\n",
            {"P1_S_2": [1, NAN], "P2_S_9": [3, 4]}, id="diann sites"),
        pytest.param(
            "peptide,charge,proteins,spectral_angle,a.mzML,b.mzML\nAK,-1,P1,0.9,1,0.0\n",
            {"AK": [1, NAN]}, id="sage"),
        pytest.param(",a_LFQ,b_LFQ,a,b\nP1,1,2,3,4\n", {"P1": [1, 2]}, id="alphapept"),
        pytest.param(
            "#,Charge,Measured mass,Sequence,a,b\n7,2,900,AK,1,2\n9,3,900,AK,3,4\n",
            {"AK_2": [1, 2], "AK_3": [3, 4]}, id="progenesis peptides"),
        pytest.param(
            "modified_peptide,protein_group,charge,a,b\nAK,P1,2,1,2\nAK,P1,3,3,4\n",
            {"AK_2": [1, 2], "AK_3": [3, 4]}, id="any ions"),
        pytest.param(
            "Plate Bar Code,Sample Identification,Material,Injection Number,Org. Info,C0,C2\n"
            "1,a,30,1,,1,3\n1,b,30,1,,2,4\n",
            {"C0": [1, 2], "C2": [3, 4]}, id="biocrates without its time"),
    ],
)  # fmt: skip
def test_a_makers_table(write, text, wanted):
    check(write(text), wanted)


def test_metaboscapes_ids_can_be_checked_by_their_mz(write):
    table = check(write("FEATURE_ID,RT,PEPMASS,a,b\n4,5,90.1,1,2\n"), {"4": [1, 2]})
    assert table.annotations["mz"].item() == 90.1


def test_compound_discoverer_by_its_file_ids(write):
    text = "Name,Calc. MW,RT [min],Area: x.raw (F1),Area: y.raw (F12)\nurea,60,1,1,2\n"
    check(write(text), {"urea": [2, 1]}, ["F12", "F1"])


MZTAB_M = (
    "MTD,mzTab-version,2.0.0-M\nMTD,assay[1],a\nMTD,assay[2],b\n"
    "SMH,SML_ID,SMF_ID_REFS,chemical_name,abundance_assay[1],abundance_assay[2],\n"
    "SML,0,8 | 9,null,1,2\nSML,1,7,null,3,4,\nSML,2,9,urea,5,6,\n"
)


def test_unknowns_of_mztab_m_are_named_by_their_features(write):
    features = (
        "SFH,SMF_ID,exp_mass_to_charge,retention_time_in_seconds\n"
        "SMF,7,90.1,60\nSMF,8,80.1,90\nSMF,9,61.0,null\n"
    )
    table = check(write(MZTAB_M + features), {"mz80.1": [1, 2], "mz90.1": [3, 4], "urea": [5, 6]})
    np.testing.assert_equal(table.annotations["time"].tolist(), [1.5, 1, NAN])
    assert len(read_annotated_table(write(MZTAB_M), AB).positional) == 2


def test_nested_tables_are_left_out(write):
    inner = ",Checked,Sequence,# PSMs,Abundance: F1: Sample\n,False,AK,1,9\n"
    text = (
        "Checked,Accession,# PSMs,Abundance: F1: Sample,Abundance: F2: Sample\n"
        f"False,P1,3,1,2\n{inner}False,P2,3,3,4\n{inner}"
    )
    table = check(write(text), {"P1": [1, 2], "P2": [3, 4]}, ["F1", "F2"])
    assert table.left_out == {"rows of nested tables": ["3", "4", "6", "7"]}


def test_a_report_whose_rows_end_at_their_last_value(write):
    rows = [
        "Raw file,Modified sequence,Proteins,Charge,Intensity,Reverse",
        "a,AK,P1;P2,2,1", "b,AK,P1;P2,2", "b,CK,P1;P3,2,3", "a,KA,P4;P5,2,4,+",
    ]  # fmt: skip
    check(write("\n".join(rows).replace(",", "\t")), {"AK_2": [1, NAN], "CK_2": [NAN, 3]})


def test_blocks_whose_empty_headers_r_has_filled(write):
    text = "X,Normalised.abundance,X.1,Raw.abundance,X.2\nCompound,a,b,a,b\nurea,1,2,3,4\n"
    check(write(text), {"urea": [1, 2]})


@pytest.mark.parametrize(
    "text, message",
    [
        ('{\n "METABOLOMICS WORKBENCH": {"STUDY_ID": "a"}\n}', "is JSON"),
        ("who,what,value\na,p,1\na,q,2\nb,p,3\nb,q,4\nc,p,5\n", "data.long"),
    ],
)
def test_a_refusal_names_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text), ["a", "b", "c"])


@pytest.mark.parametrize(
    "text, ids",
    [
        ("Protein IDs,Reporter intensity 1,Reporter intensity 1 x,Reporter intensity 1 y\n"
         "P1,3,1,2\n",
         ["1 x", "1 y"]),
        ("Protein IDs,Intensity___1,Intensity a,Intensity b,Intensity a___1\nP1,3,1,2,1\n", AB),
        ("Peptide,-10LgP,Avg. Area,a Area,b Area,Group 1 Area\nAK,9,2,1,3,2\n", AB),
        ("name,mzmed,npeaks,sample,a,b\nF1,90.1,2,2,10000,20000\nF2,91.1,1,1,30000,NA\n", AB),
        ("Index,NumberPSM,MaxPepProb,ReferenceIntensity,a,b\nP1,3,1,20.5,21.5,19.5\n", AB),
        (",,Class,ill,well\n,,Batch ID,1,1\n,,Order,1,2\n"
         "Alignment ID,Average Mz,Spectrum,a,b\n0,90.1,,1,2\n", AB),
        (",,1,1,1\nAlignment ID,Average Mz,a,b,c\n0,90.1,1,2,3\n", ["a", "b", "c"]),
    ],
    ids=["channel sums", "sites", "peaks", "xcms", "tmt-integrator", "msdial", "msdial unlabelled"],
)  # fmt: skip
def test_a_draft_lists_only_the_samples(write, text, ids):
    assert list(draft_sheet(write(text))["sample"]) == ids


def test_a_draft_of_an_unknown_long_report_asks_for_its_columns(write):
    with pytest.raises(InputError, match="data.long"):
        draft_sheet(write("rawfile,sequence,area\na,AK,1\na,CK,2\nb,AK,3\nb,CK,4\n"))


def test_somascan(write):
    rows = [
        "^HEADER", "!Version,1.2", "^COL_DATA", "!Name,SeqId,Type", "^TABLE_BEGIN",
        ",,,SeqId,1-1,2-7,3-3", ",,,Type,Protein,Spuriomer,Protein", ",,,Dilution,20,20,0.5",
        "NormScale,SampleId,SampleType,,,,",
        "0.9,1,Sample,,1.5,9,3.5", "1.1,2,Sample,,2.5,9,4.5", "1,7,QC,,1,1,1", "1,7,QC,,1,1,1",
    ]  # fmt: skip
    path = write("\n".join(rows).replace(",", "\t"), "study.adat")
    check(path, {"1-1": [2.5, 1.5], "3-3": [4.5, 3.5]}, ["2", "1"])
    assert draft_sheet(path)[["sample", "label"]].values.tolist() == [["1", ""], ["2", ""]]


def test_biocrates_with_its_descriptions_last(write):
    text = (
        "Sample Identification,C0,Plate Bar Code,Run Number,Measurement Time\n"
        "a,1,7,1,x\nb,2,7,1,y\n"
    )
    check(write(text), {"C0": [1, 2]})
