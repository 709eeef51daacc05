import os
import shutil
import subprocess

import lxml.html
import pandas as pd
import pytest

import mslight

MARKUP = "<img src=x onerror=alert(1)>$\\x$"


def in_browser(page, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--no-first-run"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path}/browser", "--dump-dom"]
    alone = shutil.copy(page, tmp_path / "alone.html")
    shown = subprocess.run([browser, *flags, alone.as_uri()], capture_output=True, timeout=120)
    return lxml.html.fromstring(shown.stdout.decode())


def test_the_page_is_whole_on_its_own(trained, tmp_path):
    page = in_browser(trained.output / "report.html", tmp_path)
    auc = trained.metrics["models"]["network"]["auc"]["value"]
    assert f"AUC {auc:.2f}" in page.get_element_by_id("verdict").text_content()
    links = [link for _, _, link, _ in page.iterlinks()]
    assert all(link.startswith("data:image/png") for link in links)
    assert len(links) == len(list(trained.output.glob("figures/*.png"))) >= 9
    for words in ("sex: F", "day2", "Covariates alone", "3-fold", "ridge regressions", "AdamW"):
        assert words in page.text_content()


def test_ids_and_names_stay_text(quick, serum, tmp_path):
    sheet, table = pd.read_csv(serum / "samples.csv"), pd.read_csv(serum / "peaks.csv")
    sheet["patient"] = "=1+" + sheet["patient"] + MARKUP
    sheet["label"] += MARKUP
    table["row ID"] = "@" + table["row ID"] + MARKUP
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    table.to_csv(tmp_path / "peaks.csv", index=False)
    data = [f"data.samples={tmp_path}/samples.csv", f"data.table={tmp_path}/peaks.csv"]
    run = mslight.train(quick("report=true", *data, f"output={tmp_path}/run"))
    assert set(run.predictions["patient"]) == set(sheet["patient"].dropna())
    assert pd.read_csv(run.output / "importance.csv")["feature"].str.startswith("'@").all()
    page = in_browser(run.output / "report.html", tmp_path)
    assert MARKUP in page.text_content() and not page.xpath("//*[@onerror] | //script")


def test_a_confounded_score_is_not_presented_as_a_finding(quick, shared, tmp_path):
    folder = shared / "cohorts/bladder_gels"
    data = [f"data.samples={folder}/samples.csv", f"data.table={folder}/table.csv"]
    run = mslight.train(quick("report=true", *data, f"output={tmp_path}"))
    assert {"batch_confounded", "too_few_patients"} <= {f["code"] for f in run.metrics["findings"]}
    verdict = lxml.html.parse(tmp_path / "report.html").getroot().get_element_by_id("verdict")
    assert "not evidence" in verdict.text_content() and "tells" not in verdict.text_content()
