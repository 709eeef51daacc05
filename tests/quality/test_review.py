import lxml.html
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mslight.datamodules.table import TableDataModule
from mslight.quality.review import review


@pytest.fixture
def reviewed(write_cohort, fitted):
    def reviewed(logs, covariates=(), **columns):
        samples, table = (word.partition("=")[2] for word in write_cohort(logs, **columns))
        data = fitted(
            TableDataModule(samples=samples, table=table, covariates=covariates), "prepare"
        )
        return review(data.cohort, data.presentation)

    return reviewed


def duplicates(patients=40):
    rng, who = np.random.default_rng(0), np.arange(patients).repeat(2)
    logs = rng.normal(size=(patients, 120))[who] + rng.normal(0, 0.3, (len(who), 120))
    return logs + rng.normal(0, 3, 120), who


def test_planted_faults_are_named_and_no_others(reviewed):
    logs, who = duplicates()
    logs[0] -= 4
    logs[10, ::2] = np.nan
    logs[20] += np.random.default_rng(1).normal(0, 3, 120)
    logs[30] = logs[40] + np.random.default_rng(2).normal(0, 0.4, 120)
    found = reviewed(logs, patient=who, label=who % 2).flagged
    assert found["flag"].to_dict() == {
        0: "weak",
        10: "weak",
        20: "outlier",
        30: "resembles_other_patient",
    }
    assert found["resembles"][30] == "20" and found["features_detected"][10] == 60


def test_a_sound_cohort_has_no_flags_and_its_true_cv(reviewed):
    logs, who = duplicates()
    found = reviewed(logs, patient=who, label=who % 2)
    assert found.flagged.empty and not found.refusal and not found.findings
    assert found.precision["median"][0] == pytest.approx(0.15, abs=0.01)  # write_cohort halves logs


def test_drift_and_the_variance_are_laid_at_the_right_door(reviewed):
    rng, order = np.random.default_rng(0), np.arange(120)
    qc, batch, logs = order % 6 == 0, order // 60, rng.normal(size=(120, 100))
    logs[qc] *= 0.1
    logs += batch[:, None] * rng.choice([-2, 2], 100)
    logs[:, :30] += (order % 60 / 60)[:, None]
    sheet = {"role": np.where(qc, "qc", "sample"), "label": rng.integers(2, size=120)}
    found = reviewed(logs, order=order, **sheet, site=batch, covariates=["site"])
    shares = found.variance.set_index("factor")["alone"]
    assert shares["site"] == pytest.approx(0.5, abs=0.05) and shares["class"] < 0.02
    assert reviewed(logs, order=order, batch=batch, **sheet).drift["drifting"][0] == pytest.approx(
        0.3
    )


def test_the_page_names_every_sample_of_sixteen_classes(write_cohort, command, tmp_path):
    logs, who = duplicates(48)
    logs[0] -= 4
    words = write_cohort(logs, patient=who, label=[f"<b>{n % 16}" for n in who])
    status, said = command("mslight-prepare", "experiment=table", *words, "output=o")
    assert status == 0 and "Look at 1 sample of 96: cohort0" in said
    quality = pd.read_csv("o/quality.csv")
    assert list(quality.columns[:2]) == ["sample", "flag"] and quality["flag"].count() == 1
    page = lxml.html.parse("o/report.html").getroot()
    assert "cohort0" in page.get_element_by_id("verdict").text_content() and not page.xpath("//b")
    for name, words in (("pca", "principal"), ("heatmap", "most varied")):
        tips = page.xpath(f"//figure[contains(figcaption, '{words}')]//title/text()")
        assert {tip.split(",")[0] for tip in tips} == set(quality["sample"])
        assert set(pd.read_csv(f"o/figures/{name}.csv")["sample"]) == set(quality["sample"])
        assert Image.open(f"o/figures/{name}.png").info["dpi"][0] == pytest.approx(300, abs=0.1)
    legend = (tmp_path / "o/figures/pca.svg").read_text()
    assert all(f"&lt;b&gt;{n}<" in legend for n in range(16))
    assert len(pd.read_csv("o/figures/class_tree.csv")) == 16


def test_without_labels_the_samples_are_still_judged(reviewed):
    logs, _ = duplicates()
    logs[6] -= 4
    found = reviewed(logs[::2])
    assert "no 'label' column" in found.refusal and list(found.flagged.index) == [3]


@pytest.mark.parametrize("shape", [(3, 1), (4, 40), (30, 2)])
def test_the_smallest_cohorts_are_reviewed(shape, reviewed):
    assert len(reviewed(np.random.default_rng(0).normal(size=shape)).samples) == shape[0]
