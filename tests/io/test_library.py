import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mslight import InputError
from mslight.io.formulas import adduct_of, formula_mass
from mslight.io.library import read_library


@pytest.fixture
def read(tmp_path):
    def read(text, name="library.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_library(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("formula", "adduct", "mz"),
    [
        ("C8H10N4O2", "[M+H]+", 195.08765),  # caffeine
        ("C8H10N4O2", "M+Na", 217.06960),
        ("C8H10N4O2", "[2M+H]+", 389.16803),
        ("C6H8O7", "M-H", 191.01973),  # citrate
        ("C6H8O7", "[M-2H]2-", 95.00622),
        ("C6H12O6", "[M+FA-H]-", 225.06159),
        ("CH3(CH2)14COOH", "[M-H]-", 255.23295),
        ("C8H7D3N4O2", "[M+H]+", 198.10648),
        ("[13C]6H12O6", "[M-H]-", 185.07624),
    ],
)
def test_ions_have_their_published_mass(formula, adduct, mz):
    assert adduct_of(adduct).mz(formula_mass(formula)) == pytest.approx(mz, abs=2e-5)


@given(st.text("CHNOSDx()[]123+- ", max_size=8))
def test_any_text_is_a_mass_or_is_refused(text):
    for parse in (formula_mass, lambda text: adduct_of(f"[M+{text}]+").added):
        try:
            assert np.isfinite(parse(text))
        except InputError as error:
            assert "is not" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "name,mz,formula,minutes\nCaffeine,195.0877,,3.5\nCitrate,,C6H8O7,\n",
        "My standards;;;\n\nCompound Name;M/Z;Formula;RT (s)\nCaffeine;195,0877;;210\n;;;\n"
        "Citrate;;C6H8O7;\n",
    ],
)
def test_compounds_as_people_list_them(read, text):
    entries = read(text).entries
    assert list(entries["name"]) == ["Caffeine", "Citrate"]
    expected = [[195.0877, np.nan, 3.5], [np.nan, 192.0270, np.nan]]
    np.testing.assert_allclose(entries[["mz", "mass", "minutes"]], expected, atol=1e-4)


@pytest.mark.parametrize(
    "header",
    [
        "PrecursorMz ProductMz ModifiedPeptide PrecursorCharge Genes decoy Tr_recalibrated",
        "PrecursorMz ProductMz ModifiedPeptideSequence PrecursorCharge ProteinId Decoy iRT",
    ],
)
def test_transitions_become_spectra_without_decoys(read, header):
    rows = ["410.2 300.1 PEPK 2 ALB 0 9", "410.2 500.2 PEPK 2 ALB 0 9", "410.2 333.1 KPEP 2 X 1 9"]
    library = read("\n".join([header, *rows, "273.8 300.1 PEPK 3 ALB 0 9"]).replace(" ", "\t"))
    assert list(library.entries["name"]) == ["PEPK/2 of ALB", "PEPK/3 of ALB"]
    assert library.fragments.to_numpy().tolist() == [[0, 300.1], [0, 500.2], [1, 300.1]]
    assert library.entries["minutes"].isna().all()


def test_msp_of_small_molecules_and_of_peptides(read):
    library = read(
        "NAME: Caffeine\nPRECURSORMZ: 195.0877\nPRECURSORTYPE: [M+H]+\nNum Peaks: 3\n"
        "110.07 20; 138.066 100;\n195.09\t30\n\n"
        'Name: PEPTIDEK/2\nComment: Mods=0 Parent=464.73\nNum peaks: 1\n147.11\t5\t"y1; 2 3"\n',
        "library.msp",
    )
    expected = [["Caffeine", 195.0877, "+", 0], ["PEPTIDEK/2", 464.73, "", 2]]
    assert library.entries[["name", "mz", "polarity", "charge"]].to_numpy().tolist() == expected
    assert list(library.fragments["mz"]) == [110.07, 138.066, 195.09, 147.11]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,formula\nA,C2H4\nB,C2Xx\n", "row 3: 'C2Xx' is not a formula"),
        ("name,mz\nA,100.1\nB,\n", "row 3: B has no m/z"),
        ("name,mz\nA,100.1\nB,heavy\n", "row 3, column 2"),
        ("name,formula,adduct\nA,C2H4,proton\n", "not an adduct"),
        ("name,mz\n", "lists no compound"),
        ("sample,label\na,b\n", "is no library"),
    ],
)
def test_a_bad_library_is_refused_with_the_place(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
