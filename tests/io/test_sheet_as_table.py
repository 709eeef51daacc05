import pandas as pd
import pytest

from mslight import InputError
from mslight.io.sheet import read_sheet
from mslight.io.table import read_table_for

VALUES = ["1.5,2.5,3.5", "4.5,5.5,6.5", "7.5,8.5,9.5"]


def table(header, *starts):
    return "\n".join([header, *(f"{s},{v}" for s, v in zip(starts, VALUES, strict=True))]) + "\n"


def turned(text):
    rows = [line.split(",") for line in text.splitlines()]
    return "".join(",".join(column) + "\n" for column in zip(*rows, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        table("Sample,Label,ala,gly,ser", "a,1", "b,0", "c,1"),
        turned(table("Sample,Label,ala,gly,ser", "a,1", "b,0", "c,1")),
        turned(table(",Class,ala,gly,ser", "a,1", "b,0", "c,1")),
        table(",Group,ala,gly,ser", "a,1", "b,0", "c,1"),
        table("Idx,SampleID,Type,Class,ala,gly,ser", "1,a,Sample,1", "2,b,Sample,0", "3,c,QC,1"),
    ],
)
def test_the_headers_need_no_keys(write, text):
    sheet = read_sheet(path := write(text))
    assert sheet.frame[["sample", "label"]].values.tolist() == [["a", "1"], ["b", "0"], ["c", "1"]]
    found = read_table_for(path, sheet).values
    assert list(found) == ["ala", "gly", "ser"] and found["gly"].tolist() == [2.5, 5.5, 8.5]


def test_metaboanalyst_has_the_class_second_under_any_header(write):
    sheet = read_sheet(write(table("Patient ID,Muscle loss,ala,gly,ser", "a,yes", "b,no", "c,no")))
    assert sheet.frame[["sample", "patient", "label"]].values.tolist()[0] == ["a", "a", "yes"]


def test_classes_that_are_named_like_roles_are_no_header(write):
    text = turned(table("Name,Label,ala,gly,ser", "a,Sample", "b,Sample", "c,QC"))
    assert list(read_sheet(write(text)).text("label")) == ["Sample", "Sample", "QC"]


def test_a_plain_sheet_guesses_no_label(write):
    assert not read_sheet(write("sample,group,age\na,x,61\nb,y,70\n")).has("label")


def test_known_clinical_columns_beside_a_series_are_left_out(write):
    path = write(table("sample,label,Age,time,M1,M2,M3", "a,x,61,9", "b,y,70,8", "c,y,55,7"))
    found = read_table_for(path, read_sheet(path))
    assert list(found.values) == ["M1", "M2", "M3"] and "Age" in found.notes[0]


@pytest.mark.parametrize(
    "header, message",
    [
        ("sample,label,PSA,M1,M2,M3", r"PSA may describe the patients.*data.features=M1:M3"),
        ("sample,label,age,PSA,ala,gly", "age may describe"),
        ("sample,label,Gleason,ala,gly,ser", "Gleason may describe"),
    ],
)
def test_a_column_that_may_be_clinical_needs_a_key(write, header, message):
    text = table(header, "a,x,7", "b,y,9", "c,y,6")
    for path in (write(text), write(turned(text), "turned.csv")):
        with pytest.raises(InputError, match=message):
            read_table_for(path, read_sheet(path))
        last = header.split(",")[-2:]
        assert list(read_table_for(path, read_sheet(path), features=":".join(last)).values) == last


def test_features_may_bear_the_names_of_outcomes(write):
    path = write(table("sample,value,time,event", "a", "b", "c"))
    sheet = read_sheet(write("sample,label\na,x\nb,y\n", "samples.csv"))
    assert list(read_table_for(path, sheet).values) == ["value", "time", "event"]
    sheet = read_sheet(write("sample,Time\na,20\nb,30\n", "samples.csv"))
    assert list(read_table_for(path, sheet).values) == ["value", "event"]


def test_a_clinical_value_does_not_hide_the_protein_of_its_name(write):
    path = write("Protein,Genes,a,b\nP02768,ALB,1,2\nP02787,TF,3,4\n")
    sheet = read_sheet(write("sample,ALB\na,45\nb,40\n", "samples.csv"))
    assert list(read_table_for(path, sheet).values) == ["P02768", "P02787"]


def test_a_large_table_as_a_sheet_keeps_what_describes_samples(write, monkeypatch):
    monkeypatch.setattr("mslight.io.sheet_headers.MAX_CELLS", 100)
    frame = pd.DataFrame(1.5, range(3), [f"M{number}" for number in range(300)])
    frame.insert(150, "batch", [1, 1, 2])
    frame.insert(0, "sample", list("abc"))
    sheet = read_sheet(write(frame.to_csv(index=False)))
    assert list(sheet.text("batch")) == ["1", "1", "2"] and "M149" not in sheet.frame
    assert read_table_for(sheet.path, sheet).values.shape == (3, 300)


def test_a_real_workbook(shared):
    sheet = read_sheet(path := shared / "exports/one_workbook.xlsx")
    data, peaks = pd.read_excel(path, ["Data", "Peak"], engine="calamine").values()
    assert list(sheet.text("sample")) == list(data["SampleID"])
    assert list(sheet.text("label")) == list(data["Class"])
    found = read_table_for(path, sheet).values
    assert found.set_axis(peaks["Name"], axis=1).equals(data[peaks["Name"]].set_axis(found.index))
    assert found.columns[0] == "L-Valine"
