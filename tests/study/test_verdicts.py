"""What a run says when its model fails."""

import lxml.html
import numpy as np
import pandas as pd
import pytest

import mslight


@pytest.fixture
def train(quick, tmp_path):
    return lambda *words: mslight.train(quick(*words, "report=true", f"output={tmp_path}/run"))


def codes(run):
    return [finding["code"] for finding in run.metrics["findings"]]


def page(run):
    return lxml.html.parse(run.output / "report.html").getroot()


def headline(run):
    return page(run).find_class("headline")[0].text_content()


def planted(count, seed=0, features=40):
    labels = np.resize(["case", "control"], count)
    logs = np.random.default_rng(seed).normal(size=(count, features))
    logs[labels == "case", :8] += 1.2
    return logs, labels


def test_sound_batches_raise_nothing(train, write_cohort):
    logs, labels = planted(120)
    run = train(*write_cohort(logs, label=labels, batch=np.arange(120) // 40), "cv=batch")
    assert codes(run) == [] and headline(run).startswith("The model tells case from control")
    rows = run.predictions.query("model == 'network' and fold == 1 and label == 'case'")
    found = run.metrics["batches"]["1"]
    assert found["patients"] == {"case": 20, "control": 20}
    assert found["sensitivity"]["value"] == pytest.approx((rows["predicted"] == "case").mean())


def test_a_batch_that_is_ranked_well_and_called_wrongly_leads_the_verdict(train, write_cohort):
    logs, labels = planted(180)
    logs[120:, :8] -= 1.8
    run = train(*write_cohort(logs, label=labels, batch=np.arange(180) // 60), "cv=batch")
    assert run.metrics["models"]["network"]["auc"]["value"] > 0.9
    assert codes(run)[0] == "fails_in_batch" and "does not hold" in headline(run)
    assert "of 30 case in 2" in page(run).get_element_by_id("verdict").text_content()


def test_random_folds_warn_if_each_site_has_its_own_signal(train, write_cohort):
    logs, labels = planted(160)
    logs[80:] = np.roll(logs[80:], 8, axis=1)
    run = train(*write_cohort(logs, label=labels, batch=np.arange(160) // 80))
    assert codes(run) == ["fails_in_batch"] and "depends on the batch or site" in headline(run)


def test_a_real_score_that_depends_on_the_site(train, shared):
    folder = shared / "cohorts/covid_swab_sites"
    run = train(f"data.samples={folder}/samples.csv", f"data.table={folder}/table.csv.gz")
    assert codes(run)[0] == "fails_in_batch" and "site" in headline(run)


def test_a_real_site_whose_cases_are_missed_leads_the_verdict(train, shared):
    folder = shared / "cohorts/alzheimer_csf"
    files = f"data.samples={folder}/samples.csv", f"data.table={folder}/table.csv.gz"
    run = train(*files, "cv=batch", "trainer.max_epochs=20")
    assert codes(run)[0] == "fails_in_batch"
    assert "of 29 AD in Sweden" in run.metrics["findings"][0]["message"]


def test_two_classes_that_are_not_told_apart_are_named(train, write_cohort):
    logs, labels = planted(120)
    labels = np.where((labels == "control") & (np.arange(120) >= 60), "benign", labels)
    run = train(*write_cohort(logs, label=labels))
    assert "class_near_chance" in codes(run) and "not benign from control" in headline(run)
    assert run.metrics["auc_by_class"]["case"]["value"] > 0.9


def test_named_features_come_with_a_warning(train, write_cohort):
    logs, labels = planted(60)
    run = train(*write_cohort(logs, label=labels), "data.features=[f0,f1,f2,f3,f4]")
    assert "score is void" in page(run).get_element_by_id("verdict").text_content()


def test_undeclared_replicates_stay_on_one_side(train, write_cohort):
    rng, who = np.random.default_rng(0), np.arange(30).repeat(6)
    logs = rng.normal(size=(30, 100))[who] + rng.normal(0, 0.1, (180, 100))
    run = train(*write_cohort(logs, label=np.array(["a", "b"])[who % 2]))
    person = who[run.splits["sample"].str.removeprefix("cohort").astype(int)]
    assert (run.splits.groupby(["fold", person])["part"].nunique() == 1).all()
    auc = run.metrics["models"]["network"]["auc"]
    assert auc["low"] < 0.5 < auc["high"] and "duplicate_samples" in codes(run)


@pytest.mark.parametrize("twin", ["001", "1.0", " 0 1"])
def test_one_patient_spelt_two_ways_is_refused(train, write_cohort, twin):
    logs, labels = planted(20)
    with pytest.raises(mslight.InputError, match="padding"):
        train(*write_cohort(logs, label=labels, patient=[twin, *map(str, range(20))][:20]))


def test_every_spelling_of_no_label_is_left_out_and_counted(train, write_cohort):
    logs, labels = planted(60)
    none = ["not available", "Not Applicable", "N/A", "n.a.", "#N/A", "missing", "-", "NULL", "?"]
    run = train(*write_cohort(logs, label=[*labels[:51], *none]))
    assert run.metrics["classes"] == ["case", "control"]
    assert any("left out: 9" in note for note in run.metrics["notes"])


def test_the_filters_give_one_answer_in_any_base_of_logs(command, tmp_path):
    rng, ids = np.random.default_rng(0), [f"s{n}" for n in range(46)]
    natural = 6 + np.vstack([rng.normal(0, 0.6, (40, 50)), rng.normal(0, 0.2, (6, 50))])
    natural[40:, :5] = 6 + rng.permuted(np.tile([[-1.5], [1.5]], (3, 5)), axis=0)
    pd.DataFrame({"sample": ids, "role": ["sample"] * 40 + ["qc"] * 6}).to_csv("s.csv", index=False)
    for base in (2, 10):
        table = pd.DataFrame(natural / np.log(base), ids).add_prefix("f")
        table.to_csv("t.csv", index_label="sample")
        words = ["experiment=gel", "data.samples=s.csv", "data.table=t.csv", f"output=base{base}"]
        assert command("mslight-prepare", *words, "report=false")[0] == 0
        assert list(pd.read_csv(f"base{base}/features.csv")["kept"]) == [False] * 5 + [True] * 45


def test_a_table_of_presence_is_recognised(train, write_cohort, tmp_path):
    logs, labels = planted(60)
    words = write_cohort(logs, label=labels)
    table = pd.read_csv(tmp_path / "cohort_table.csv", index_col="sample")
    (table > table.median()).astype(int).to_csv(tmp_path / "cohort_table.csv")
    text = page(train(*words)).text_content()
    assert "present or absent" in text and "already logged" not in text
