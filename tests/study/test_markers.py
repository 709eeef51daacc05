"""A marker's name and its gaps, from the export to every file; and the learning curve."""

import numpy as np
import pandas as pd
import pytest

import mslight
from mslight.calls.novelty import ClassShapes
from mslight.io.table import read_annotated_table
from mslight.study.outlines import among_training


def test_names_and_gaps_reach_every_file_and_a_later_prediction(quick, command, tmp_path):
    rng, ids, label = np.random.default_rng(0), [f"s{n}" for n in range(60)], np.arange(60) % 2
    logs = rng.normal(20, 0.5, (12, 60))
    logs[0] += 3 * label
    logs[0, :30:2] = np.nan
    table = pd.DataFrame(2**logs, columns=ids)
    table.insert(0, "Protein IDs", [f"P{n}" for n in range(12)])
    table.to_csv("bare.csv", index=False)
    table.insert(1, "Gene names", ["MSLN", *[""] * 11])
    table.insert(2, "Protein names", ["Mesothelin", *[""] * 11])
    table.to_csv("t.csv", index=False)
    pd.DataFrame({"sample": ids, "patient": ids, "label": label}).to_csv("s.csv", index=False)
    words = ["data.samples=s.csv", "data.table=t.csv", "panel.size=1", "learning_curve=true"]
    run = mslight.train(quick(*words, "save=logistic", "cv.folds=2", "report=true", "output=run"))
    new = ["data.samples=s.csv", "data.table=bare.csv", "report=false", "output=new"]
    status, said = command("mslight-predict", "model=run/model", *new)
    assert status == 0, said
    for file in ("run/importance", "run/panel", "run/statistics", "new/explanations"):
        found = pd.read_csv(f"{file}.csv").query("feature == 'P0'")
        assert set(found["annotation"]) == {"MSLN, Mesothelin"} and "ppm" not in found
    assert pd.read_csv("run/panel.csv")["detected"][0] == 0.75
    strips = pd.read_csv("run/figures/top_features.csv").query("feature == 'P0' and filled")
    assert list(strips["sample"]) == ids[:30:2]
    for name in ("importance", "top_features", "volcano", "heatmap"):
        assert "MSLN, Mesothelin" in (tmp_path / f"run/figures/{name}.svg").read_text()
    curve = pd.DataFrame(run.metrics["learning_curve"])
    assert list(curve["patients"]) == [12, 18, 24, 30] and curve["value"].min() > 0.8
    assert curve["value"].iloc[-1] == run.metrics["models"]["logistic"]["auc"]["value"]
    assert "n = 60 patients" in (tmp_path / "run/figures/roc.svg").read_text()


def test_a_long_report_gives_each_precursor_its_gene(tmp_path):
    rows = ["Run,Protein.Group,Genes,Precursor.Id,PG.MaxLFQ,Precursor.Normalised"]
    for run in "ab":
        rows += [
            f"{run},Q13421,MSLN,AAK2,5,1",
            f"{run},P02768,,CCK2,6,2",
            f"{run},Q13421,MSLN,DDK2,5,3",
        ]
    (path := tmp_path / "report.csv").write_text("\n".join(rows))
    assert read_annotated_table(path, ["a", "b"]).identities == {"Q13421": "MSLN"}
    by_precursor = read_annotated_table(path, ["a", "b"], measure="precursor").identities
    assert by_precursor == {"AAK2": "MSLN", "CCK2": "P02768", "DDK2": "MSLN"}


def test_the_training_outlines_hold_most_new_samples_of_their_class():
    rng, label = np.random.default_rng(0), np.arange(1200) % 2
    x = rng.normal(size=(1200, 3)) @ rng.normal(0, 0.6, (3, 80)) + rng.normal(size=(1200, 80))
    x[:, :20] += 2 * label[:, None]
    shapes = ClassShapes.fit(x[:200], label[:200], np.arange(200))
    who = pd.DataFrame({"sample": np.arange(1000).astype(str), "label": label[200:].astype(str)})
    picture = among_training(shapes, ["0", "1"], x[200:], who)
    points = picture.numbers[["PC1", "PC2"]].to_numpy()
    for k, outline in enumerate(picture.figure.axes[0].patches):
        on_unit_circle = (
            outline.get_patch_transform().inverted().transform(points[label[200:] == k])
        )
        assert np.mean(np.hypot(*on_unit_circle.T) < 1) == pytest.approx(0.95, abs=0.05)


@pytest.mark.parametrize("samples", [["s1"], ["s1", "s2"]])
def test_a_samples_name_is_no_features(samples, tmp_path):
    """It would be saved with the model."""
    rows = [f"{sample},{sample}.d,{n + 1}00,{n + 2}00" for n, sample in enumerate(samples)]
    top = ["Sample,,C2 Results,C3 Results", "Name,Data File,Area,Area"]
    (path := tmp_path / "export.csv").write_text("\n".join(top + rows))
    table = read_annotated_table(path, samples)
    assert list(table.values) == ["C2", "C3"] and not table.identities


def test_a_samples_description_is_no_features(tmp_path):
    rows = ["run,id,area,Description,Gene", "a,x,1,Ann,ALB", "a,y,2,Ann,TF", "b,x,3,Bob,ALB"]
    (path := tmp_path / "long.csv").write_text("\n".join(rows))
    table = read_annotated_table(path, ["a", "b"], long=["run", "id", "area"])
    assert table.identities == {"x": "ALB", "y": "TF"}
