"""Variants of the makers' exports, as they turn up in public data. The values are made up."""

import numpy as np
import pytest

from mslight import read_annotated_table, read_table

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
            {"AK": [1, 2], "CK": [3, NAN]}, id="skyline by label"),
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
