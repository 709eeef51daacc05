import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from mslight.commands.app import CONF
from mslight.commands.build import build_recipe
from mslight.evaluate.splits import Fixed, Holdout, KFold, LeaveBatchOut
from mslight.methods.table.measure import TableSettings


def choices(group):
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def composed(*words):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return OmegaConf.to_container(compose("train", list(words)), resolve=True)


@pytest.mark.parametrize("experiment", choices("experiment"))
def test_every_preset_takes_every_cv(experiment):
    schemes = {"kfold": KFold, "holdout": Holdout, "batch": LeaveBatchOut, "fixed": Fixed}
    for cv, scheme in schemes.items():
        recipe = build_recipe(
            composed(f"experiment={experiment}", f"cv={cv}", "data.samples=s.csv")
        )
        assert recipe.cv == scheme(seed=0)


def test_a_default_is_written_in_its_class_alone():
    node = composed("experiment=barcode")["data"]
    assert node["qc_cv"] == TableSettings.qc_cv
    assert not any("qc_cv" in file.read_text() for file in CONF.glob("data/*.yaml"))


@pytest.mark.parametrize(
    "experiment, sweep, jobs",
    [("swath_paper", "swath_encoders", 12), ("barcode_paper", "barcode_layouts", 8),
     ("tma_paper", "tma_rotations", 2)],
)  # fmt: skip
def test_the_papers_sweeps_give_distinct_valid_jobs(command, monkeypatch, experiment, sweep, jobs):
    seen = set()

    def note(job, trainer, jobs):
        recipe = build_recipe(job.args[0])
        seen.add(repr([recipe.data.settings, recipe.model.keywords]))

    monkeypatch.setattr("mslight.study.processes.launch", note)
    Path("samples.csv").write_text("sample,patient,label\na,a,x\nb,b,y\n")
    words = [f"experiment={experiment}", f"sweep={sweep}", "data.samples=samples.csv"]
    assert command("mslight-train", *words)[0] == 0
    assert len(seen) == jobs


@pytest.mark.parametrize(
    "word, message",
    [
        ("data.table=nowhere.csv", "nowhere.csv does not exist"),
        ("data.tabel=x.csv", "Could not override 'data.tabel'"),
        ("+model.depth=3", "no setting model.depth"),
        ("experiment=barcodes", "Could not find 'experiment/barcodes'"),
        ("data.table=a (1).csv", "\"data.table='a (1).csv'\""),
        ("data.positive=sick", "does not name one of the classes"),
        ("data.markers=[CA125]", "no column 'CA125'"),
        ("baselines=[knn]", "no baseline knn"),
        ("demo=true", "cannot take data.samples"),
        ("val_size=20%", "val_size=20% is not valid"),
        ("importance.top_ten=5", "importance.top_ten=5 is not valid"),
        ("data.coeluting=3", "data.coeluting=3 is not valid"),
        ("data.qc_cv=30%", "data.qc_cv=30% is not valid"),
        ("data.exclude=[peak_1x]", "data.exclude names peak_1x"),
        ("cv=fixed", "split column"),
    ],
)
def test_bad_input_is_one_message_and_status_2(command, quick, word, message):
    status, said = command("mslight-train", *quick(word, "output=run"))
    assert status == 2 and message in said and said.count("Error") == 1


def test_paths_with_spaces_brackets_and_accents(command, quick, serum):
    shutil.copytree(serum, "étude [1]")
    words = ["data.samples='étude [1]/samples.csv'", "data.table='étude [1]/peaks.csv'"]
    assert command("mslight-train", *quick(*words, "cv=holdout", "output='é [a] (b)'"))[0] == 0
    assert Path("é [a] (b)/metrics.json").exists()


def test_readers_help_and_a_mistyped_path_do_not_import_torch(tmp_path):
    code = """
import contextlib, sys, mslight
from mslight.commands.train import main
for name in "read_table rasterize_run read_slide find_cores read_gel find_spots align_gel".split():
    getattr(mslight, name)
for sys.argv[1:] in ["--help"], ["experiment=gel", "data.samples=nowhere.csv"]:
    with contextlib.suppress(SystemExit):
        main()
assert "torch" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "nowhere.csv does not exist" in done.stderr, done.stderr
