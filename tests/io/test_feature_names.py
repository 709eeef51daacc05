import pytest

from mslight import InputError, read_annotated_table, read_table

AB = ["a", "b"]
FROM_R = '"","Protein","a","b"\n"1","P1",1,2\n"2","P2",3,4\n'
MAF = "database_identifier,chemical_formula,metabolite_identification,mass_to_charge,a,b\n"


@pytest.mark.parametrize(
    "text, names",
    [
        ("id,Description,a,b\n4101,P1,1,2\n4107,P2,3,4\n", ["P1", "P2"]),
        ("#,Name,a,b\n1,P1,1,2\n2,P2,3,4\n", ["P1", "P2"]),
        ("pool,a,b,what\n9.5,1,2,P1\n7.5,3,4,P2\n", ["P1", "P2"]),
        ("Protein,Peptide,a,b\nP1,AK,1,2\nP1,CK,3,4\n", ["AK", "CK"]),
        (",mz,a,b\n1,90.5,1,2\n2,91.5,3,4\n", ["mz90.5", "mz91.5"]),
        (",a,b\n2030.5,1,2\n2040.1,3,4\n", ["2030.5", "2040.1"]),
        ("spot,a,b\n1,1,2\n2,3,4\n", ["1", "2"]),
        (MAF + ",,urea,61.0,1,2\n,,urea,83.0,3,4\n,,,90.1|91,5,6\nC:1,,,,7,8\n",
         ["urea_mz61.0", "urea_mz83.0", "unnamed (1)", "C:1"]),
    ],
)  # fmt: skip
def test_names_hold_when_the_rows_are_sorted(write, text, names):
    table = read_annotated_table(write(text), AB)
    assert list(table.values) == names and not table.positional
    header, *rows = text.splitlines()
    again = read_table(write("\n".join([header, *rows[::-1]])), AB, features=names)
    assert again.equals(table.values)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n3.5,4\n",
        "pool,a,b\n7.5,1,2\n9.5,3,4\n",
        '"","a","b"\n"1",1,2\n"2",3,4\n',
        MAF + ",,unknown,,1,2\n,,unknown,,3,4\n",
    ],
)
def test_features_with_no_names_are_known_to_have_none(write, text):
    table = read_annotated_table(write(text), AB)
    assert table.positional and table.values.loc["b"].tolist() == [2, 4]
    assert not {"7.5", "1.5"} & set(table.values)
    assert read_annotated_table(write(text), AB, list(table.values)).positional


def test_a_key_names_the_column(write):
    path = write("Protein,Gene,a,b\nP1,ALB,1,2\nP2,TF,3,4\n")
    assert list(read_table(path, AB, feature_names="gene")) == ["ALB", "TF"]
    assert list(read_table(path, AB, feature_names=2)) == ["ALB", "TF"]
    with pytest.raises(InputError, match="Choose from Protein, Gene"):
        read_table(path, AB, feature_names="Symbol")


def test_row_numbers_of_an_earlier_model_are_not_trusted(write):
    with pytest.raises(InputError, match="row numbers.*named by Protein.*data.trust_order"):
        read_table(write(FROM_R), AB, features=["2", "1"])
    table = read_annotated_table(write(FROM_R), AB, ["2", "1"], trust_order=True)
    assert table.values.to_dict("list") == {"2": [3, 4], "1": [1, 2]} and table.positional


@pytest.mark.parametrize(
    "text, name",
    [
        ("protein_set_id,accession,a,b\n4101,P1,1,2\n4104,P2,3,4\n", "4104"),
        ("pool,a,b,Protein.IDs\n25.3,1,2,P1\n26.8,3,4,P2\n", "26.8"),
        (",mz,a,b\n1,90.5,1,2\n2,91.5,3,4\n", "2"),  # the model checks the m/z
        (MAF.replace(",a,", ",retention_time,a,") + "C:1,,urea,61,1.1,1,2\n,,ala,90,1.8,3,4\n",
         "time1.8"),
        ("Compound,a,b\nurea,1,2\nTIC,3,4\n", "TIC"),
        ("Accession,Contaminant,a,b\nP1,False,1,2\nP2,True,3,4\n", "P2"),
    ],
)  # fmt: skip
def test_other_names_of_an_earlier_model_find_their_rows(write, text, name):
    table = read_annotated_table(write(text), AB, [name], allow_absent=True)
    assert table.values.to_dict("list") == {name: [3, 4]} and not table.positional


def test_internal_ids_that_are_partly_there_are_another_exports(write):
    path = write("protein_set_id,accession,a,b\n4101,P1,1,2\n4104,P2,3,4\n")
    with pytest.raises(InputError, match="internal ids"):
        read_table(path, AB, features=["4104", "4107"], allow_absent=True)
    assert list(read_table(path, AB, features=["P2", "P3"], allow_absent=True)) == ["P2"]


def test_a_model_reads_the_block_that_it_was_trained_on(write):
    path = write(
        "PG.ProteinGroups,EG.PrecursorId,a.PG.Quantity,a.EG.TotalQuantity\nP1,AK,9,1\nP1,CK,9,2\n"
    )
    table = read_table(path, ["a"], features=["AK", "CK"], trained_on="PG.Quantity")
    assert table.to_dict("list") == {"AK": [9], "CK": [9]}


def test_a_workbooks_list_names_and_bounds_the_features(workbook):
    path = workbook({
        "Data": "SampleID,Gleason,M1,M2,M3\na,7,1,2,3\nb,9,4,5,6",
        "Peak": "Idx,Name,Label\n3,M3,Malate\n1,M1,sugar\n2,M2,sugar",
    })  # fmt: skip
    assert list(read_table(path, AB)) == ["sugar_M1", "sugar_M2", "Malate"]
    assert read_table(path, AB, features="M*").shape == (2, 3)
    assert list(read_table(path, AB, features="M2:M3")) == ["sugar_M2", "Malate"]
    assert list(read_table(path, AB, exclude=["M1"])) == ["sugar_M2", "Malate"]
    assert read_table(path, AB, features=["M3"]).to_dict("list") == {"M3": [3, 6]}
