"""What `mslight-predict` gives a person to read."""

import subprocess
import sys
from pathlib import Path

import formulas
import numpy as np
import pandas as pd
import pytest
from lxml import html
from openpyxl import load_workbook

import mslight


def test_the_script_writes_each_patients_page_without_the_training_libraries(
    trained, quick, tmp_path
):
    script, model = Path(sys.executable).with_name("mslight-predict"), trained.output / "model"
    words = [f"model={model}", *quick()[1:3], f"output={tmp_path / 'calls'}"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", script, *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported and not imported & {"pytorch_lightning", "torchmetrics"}

    loaded = mslight.load_model(model)
    expected = loaded.predict(*(word.partition("=")[2] for word in quick()[1:3]))
    calls = pd.read_csv(tmp_path / "calls/predictions.csv")
    np.testing.assert_allclose(calls.filter(like="p_"), expected.filter(like="p_"), atol=1e-6)
    patients = pd.read_csv(tmp_path / "calls/patients.csv")
    pages = html.parse(tmp_path / "calls/report.html").xpath("//section[@class='patient']")
    assert len(pages) == len(patients)
    for page, patient in zip(pages, patients.itertuples(), strict=True):
        text = page.text_content()
        assert patient.patient in text and loaded.checksum[:16] in text
        assert "For research use" in text
        if patient.status == "called":
            assert patient.predicted in page.xpath(".//p[@class='headline']")[0].text_content()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_panels_spreadsheet_gives_the_models_own_score(classes, write_cohort, quick, command):
    logs, labels = np.random.default_rng(0).normal(size=(45, 12)), np.arange(45) % classes
    logs[np.arange(45), labels] += 2
    data = write_cohort(logs, label=[f"=c{label}" for label in labels])
    words = ["panel.size=3", "save=panel", "output=run"]
    status, said = command("mslight-train", *quick(*data, *words))
    assert status == 0, said
    marker = load_workbook("run/panel.xlsx")["Samples"]["B1"].value
    logs[0, int(marker[1:])] = np.nan
    shares = r"{\=c0:0.9,\=c1:0.07}" if classes == 3 else "0.05"
    words = [*write_cohort(logs[:15], "new"), "sensitivity=0.5", f"prevalence={shares}"]
    status, said = command("mslight-predict", "model=run/model", *words, "output=calls")
    assert status == 0, said

    cells = formulas.ExcelModel().loads("calls/panel.xlsx").finish().calculate()
    calls, header = (
        pd.read_csv("calls/predictions.csv"),
        load_workbook("calls/panel.xlsx").active[1],
    )
    assert calls["status"][0] == "failed"  # it lacks a marker, and gets no row
    calls = calls.dropna(subset="predicted")
    assert len(calls) >= 3
    chances = [cell for cell in header if cell.value.startswith("p_")]
    assert len(chances) == (1 if classes == 2 else 3)
    for cell in chances:
        names = (
            f"'[panel.xlsx]SAMPLES'!{cell.column_letter}{row}" for row in range(2, 2 + len(calls))
        )
        live = [cells[name].value[0, 0] for name in names]
        np.testing.assert_allclose(live, calls[cell.value], atol=1e-5)
    last = f"'[panel.xlsx]SAMPLES'!{header[-1].column_letter}"
    live = [cells[f"{last}{row}"].value[0, 0] for row in range(2, 2 + len(calls))]
    assert live == list(calls["predicted"].str.removeprefix("'"))
