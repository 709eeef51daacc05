"""The rules of evaluation, through `mslight.train`."""

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import mslight
from mslight.methods.barcode.simulate import simulate_barcode

SMALL_BARCODES = ["experiment=barcode", "model.pretrained=false", "model.size=32", "model.grid=4"]


def test_the_headline_is_the_mean_over_folds_by_patient(trained):
    rows = trained.predictions.query("model == 'network'")
    patients = rows.groupby(["fold", "patient", "label"])["p_case"].mean().reset_index()
    areas = [roc_auc_score(f["label"] == "case", f["p_case"]) for _, f in patients.groupby("fold")]
    assert trained.metrics["models"]["network"]["auc"]["value"] == pytest.approx(np.mean(areas))
    assert np.mean(areas) > 0.9 and len(rows) == rows["sample"].nunique() == 93
    assert set(trained.metrics["models"]) == {
        "network",
        "network_alone",
        "network_direct_only",
        "logistic",
        "covariates",
        "network_with_covariates",
    }
    assert (trained.splits.groupby(["fold", "patient"])["part"].nunique() == 1).all()


def test_the_config_is_recorded_with_checksums(trained, serum):
    config = yaml.safe_load((trained.output / "config.yaml").read_text())
    assert config["cv"]["folds"] == 3 and "torch" in config["versions"]
    assert str(serum / "peaks.csv") in config["checksums"]


def test_planted_peaks_lead_the_importance(quick, tmp_path):
    data = simulate_barcode(tmp_path)
    mslight.train(
        quick(
            *SMALL_BARCODES, *(f"data.{k}={v}" for k, v in data.items()), f"output={tmp_path}/run"
        )
    )
    top = pd.read_csv(tmp_path / "run/importance.csv")["feature"][:20]
    assert top.isin(pd.read_csv(tmp_path / "truth.csv")["feature"]).sum() >= 8


def test_random_labels_score_near_chance_on_real_replicates(quick, shared, tmp_path):
    folder = shared / "cohorts/ovarian_glycans"
    sheet, areas = pd.read_csv(folder / "samples.csv"), []
    for seed in range(3):
        drawn = np.random.default_rng(seed).choice(["a", "b"], len(sheet))
        sheet["label"] = drawn[pd.factorize(sheet["patient"])[0]]
        sheet.to_csv(tmp_path / "samples.csv", index=False)
        data = [f"data.samples={tmp_path}/samples.csv", f"data.table={folder}/table.csv"]
        run = mslight.train(quick(*data, "baselines=[svm]", f"output={tmp_path}/{seed}"))
        areas.append([run.metrics["models"][name]["auc"]["value"] for name in ("network", "svm")])
    assert np.mean(areas, axis=0) == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize("recipe", [SMALL_BARCODES, ["experiment=table"]], ids=["barcode", "table"])
def test_test_samples_change_nothing_that_a_fold_learns(recipe, quick, serum, tmp_path):
    sheet, table = pd.read_csv(serum / "samples.csv"), pd.read_csv(serum / "peaks.csv")
    sheet["split"] = np.where(sheet.index < 30, "test", "train")
    changed = sheet.index < 24

    def run(name):
        sheet.to_csv(tmp_path / f"{name}.csv", index=False)
        table.to_csv(tmp_path / f"{name}_peaks.csv", index=False)
        words = [f"data.samples={tmp_path}/{name}.csv", f"data.table={tmp_path}/{name}_peaks.csv"]
        words += ["cv=fixed", "data.markers=[marker_a]", "baselines=null", "panel.size=auto"]
        words += ["data.covariates=[age]"]
        found = mslight.train(quick(*recipe, *words, f"output={tmp_path}/{name}"))
        rows = found.predictions
        return rows[~rows["sample"].isin(sheet["sample"][changed])], found.metrics["validation"]

    before = run("before")
    sheet.loc[changed, ["label", "marker_a"]] = "case", 1e4
    table.iloc[:, 3:27] *= np.random.default_rng(0).lognormal(2, 3, (60, 24))
    after = run("after")
    assert set(before[0]["model"]) > {
        "network",
        "network_alone",
        "marker_marker_a",
        "panel_with_covariates",
        "svm",
        "xgboost",
    }
    pd.testing.assert_frame_equal(before[0], after[0], check_exact=True)
    assert before[1] == after[1]


def test_three_classes_by_batch_with_a_permutation_test(quick, serum, tmp_path):
    sheet = pd.read_csv(serum / "samples.csv")
    sheet.loc[(sheet["label"] == "control") & (sheet.index // 12 % 2 == 0), "label"] = "benign"
    sheet.loc[:2, "label"] = None
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    words = ["cv=batch", "permutation.count=4", "permutation.model=logistic", "baselines=null"]
    run = mslight.train(
        quick(*words, f"data.samples={tmp_path}/samples.csv", f"output={tmp_path}/run")
    )
    tested = run.predictions.merge(sheet[["sample", "batch"]])
    assert tested.groupby("fold")["batch"].unique().map(list).tolist() == [["day1"], ["day2"]]
    assert np.allclose(tested[["p_benign", "p_case", "p_control"]].sum(axis=1), 1)
    assert run.metrics["permutation"]["p"] == pytest.approx(1 / 5)
    assert "Rows without a label, left out: 3." in run.metrics["notes"]


def test_a_finished_run_is_never_overwritten(quick, trained):
    with pytest.raises(mslight.InputError, match="never overwrites"):
        mslight.train(quick(f"output={trained.output}"))


def test_gel_paper_learns_every_training_gel_and_may_match_none(quick, tmp_path):
    words = [
        "experiment=gel_paper",
        "trainer.max_epochs=1000",
        "importance.top_ten=true",
        "cv=holdout",
    ]
    run = mslight.train(quick(*words, f"output={tmp_path}"))
    matches = set(run.predictions.query("model == 'network'")["matches"])
    assert {"case", "control"} <= matches <= {"case", "control", "case & control", "none"}
    assert pd.read_csv(tmp_path / "logs/metrics.csv")["step"].max() < 999
    assert run.metrics["models"]["network_top_ten"]["auc"]["value"] > 0.9
