import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.metrics import brier_score_loss

import mslight
from mslight import InputError


@pytest.fixture(scope="module")
def model(trained):
    return mslight.load_model(trained.output / "model")


@pytest.fixture
def predict(model, serum, tmp_path):
    """Classify `serum` after changing its sheet or its table."""

    def predict(sheet=lambda frame: frame, table=lambda frame: frame, **options):
        sheet(pd.read_csv(serum / "samples.csv")).to_csv(tmp_path / "new.csv", index=False)
        table(pd.read_csv(serum / "peaks.csv")).to_csv(tmp_path / "peaks.csv", index=False)
        calls = model.predict(tmp_path / "new.csv", tmp_path / "peaks.csv", **options)
        return calls.set_index("sample")

    return predict


def test_a_call_ignores_order_extra_features_and_other_samples(predict):
    def shuffle(table):
        extra = table[:3].assign(**{"row ID": ["x", "y", "z"]})
        return pd.concat([extra, table]).sample(frac=1, random_state=0)

    alone = predict(
        lambda s: s[(s.index == 40) | (s["role"] == "qc")].drop(columns="label"), shuffle
    )
    assert alone["p_case"].item() == pytest.approx(predict()["p_case"].iloc[40], abs=1e-6)


def test_the_same_names_for_other_peaks_are_refused(predict):
    with pytest.raises(InputError, match="another m/z"):
        predict(table=lambda table: table.assign(**{"row m/z": table["row m/z"] + 1}))


def test_logs_are_refused_by_a_model_of_intensities(predict):
    with pytest.raises(InputError, match="values are logged"):
        predict(table=lambda t: t.apply(lambda c: np.log2(c) if "area" in c.name else c))


def test_a_sample_unlike_the_training_data_is_marked(predict):
    def scramble(table):
        table.iloc[:, 3] = table.iloc[::-1, 3].to_numpy()
        return table

    assert predict(table=scramble)["unlike_training"].tolist() == [True] + [False] * 92


def test_a_wanted_sensitivity_moves_the_calls(predict):
    calls = predict(sensitivity=0.2)
    positive = calls["predicted"] == "case"
    assert calls["p_case"][positive].min() > calls["p_case"][~positive].max() > 0.5


def test_a_moved_model_scores_a_labelled_sheet_in_a_new_process(
    trained, serum, command, tmp_path, predict
):
    shutil.copytree(trained.output / "model", tmp_path / "moved")
    (tmp_path / "labelled.csv").write_text(
        (serum / "samples.csv").read_text().replace("case", "Case")
    )
    data = ["data.samples=labelled.csv", f"data.table={serum}/peaks.csv"]
    status, said = command(
        "mslight-predict", "model=moved", *data, "output=calls", new_process=True
    )
    assert status == 0, said
    assert np.allclose(pd.read_csv("calls/predictions.csv")["p_case"], predict()["p_case"])
    assert (
        json.loads((tmp_path / "calls/metrics.json").read_text())["models"]["network"]["auc"][
            "value"
        ]
        > 0.9
    )
    assert "This is no validation" in (tmp_path / "calls/report.html").read_text()


def test_a_grown_sheet_is_scored_on_its_new_patients_alone(quick, serum, command, tmp_path):
    sheet = pd.read_csv(serum / "samples.csv")
    old = sheet["patient"].isin(sheet["patient"].unique()[:20])
    # One replicate of each old patient is new too.
    first = (old & sheet["patient"].duplicated()) | sheet["label"].isna()
    sheet[first].to_csv("first.csv", index=False)
    mslight.train(quick("data.samples=first.csv", "cv=holdout", "output=run"))
    data = [f"data.samples={serum}/samples.csv", f"data.table={serum}/peaks.csv"]
    status, said = command("mslight-predict", "model=run/model", *data, "output=calls")
    assert status == 0 and "not scored: 60" in said
    patients = pd.read_csv("calls/patients.csv")
    new = patients[~patients["patient"].isin(sheet["patient"][old])]
    scores = json.loads((tmp_path / "calls/metrics.json").read_text())["models"]["network"]
    assert len(patients) == 31
    brier = brier_score_loss(new["label"] == "case", new["p_case"])
    assert scores["brier"]["value"] == pytest.approx(brier)


@pytest.mark.parametrize("name", ["forest", "xgboost", "plsda"])
def test_a_classical_model_can_be_the_saved_one(name, quick, serum, tmp_path):
    words = [f"baselines=[{name}]", f"save={name}", "cv=holdout", f"output={tmp_path}"]
    model = mslight.load_model(mslight.train(quick(*words)).output / "model")
    calls = model.predict(serum / "samples.csv", serum / "peaks.csv")
    assert (calls["predicted"] == pd.read_csv(serum / "samples.csv")["label"][:93]).mean() > 0.9


def test_a_model_holds_no_ids_paths_or_pickles(trained, serum):
    files = list((trained.output / "model").iterdir())
    assert {file.suffix for file in files} == {".json", ".safetensors"}
    content = b"".join(file.read_bytes() for file in files)
    assert b"simulated_0" not in content and str(serum).encode() not in content


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"format": 3', '"format": 99', "Upgrade mslight"),
        ('"format": 3', '"format": 1', "not a whole mslight model"),
        ('"positive"', '"other"', "not a whole mslight model"),
        ('"case",\n    "control"', '"control",\n    "case"', "not a whole mslight model"),
    ],
)
def test_a_changed_model_is_refused(trained, tmp_path, old, new, message):
    file = shutil.copytree(trained.output / "model", tmp_path / "model") / "model.json"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        mslight.load_model(file.parent)


def test_zeroed_weights_are_refused(trained, tmp_path):
    file = shutil.copytree(trained.output / "model", tmp_path / "model") / "network.safetensors"
    save_file({name: np.zeros_like(weights) for name, weights in load_file(file).items()}, file)
    with pytest.raises(InputError, match="network.safetensors was changed"):
        mslight.load_model(file.parent)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("mslight.models.mlp.MLP", "os.mkdir", "not part of mslight"),
        ('"case",\n  "control"', '"control",\n  "case"', "out of order"),
        ('"scaling"', '"other"', "not a whole mslight model"),
    ],
)
def test_a_changed_model_of_format_1_is_refused(tmp_path, old, new, message):
    stored = shutil.copytree(Path(__file__).with_name("simulated_format_1"), tmp_path / "stored")
    file = stored / "model/model.json"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        mslight.load_model(stored).predict(stored / "samples.csv", stored / "peaks.csv")
