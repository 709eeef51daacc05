"""Every mslight command in the manual, on a small simulated cohort in place of the user's files."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FILES = ("data.samples", "data.table", "data.peaks", "data.map")
SMALL = {
    "table": "simulation.patients=24 simulation.peaks=40",
    "barcode": "simulation.patients=16 simulation.peaks=40 model.size=32 model.grid=4",
    "spectra": "simulation.patients=8 +simulation.points=3000 +simulation.peaks=30",
    "gel": "simulation.patients=8 +simulation.side=200 +simulation.spots=60",
    "tma": "simulation.patients=12 simulation.slides=1 simulation.n_peaks=20",
    "tissue": "simulation.patients=8 simulation.pixels=100 simulation.n_peaks=20",
    "swath": "simulation.patients=8 simulation.windows=2 simulation.cycles=40 data.size=64 "
    "simulation.peptides=100 model.encoder=resnet18 model.pixels=64",
}
SHORT = "trainer.max_epochs=1 baselines=[logistic] importance.seeds=1 importance.top_ten=false"


def settings(words):
    return dict(word.split("=", 1) for word in words if "=" in word)


def shrunk(name, words):
    given = settings(words)
    if any(Path(given.get(key, "absent")).exists() for key in FILES):  # an earlier command's
        return words + (SHORT.split() if name == "mslight-train" else [])
    kept = [word for word in words if word.partition("=")[0] not in FILES]
    if name == "mslight-prepare" and "experiment" not in given:  # a draft, from a table alone
        Path(given["data.table"]).write_text("protein\ts1\ts2\ts3\nA\t1.5\t2\t3\nB\t4\t5.5\t6\n")
        return words
    if name in ("mslight-train", "mslight-prepare", "mslight-pretrain"):
        extra = f"demo=true {SMALL.get(given['experiment'], '')} {SHORT}" + " cv.folds=2" * (
            "cv" not in given
        )
        kept = [re.sub(r"(n_trials|count)=\d+", r"\1=1", word) for word in kept]
        return kept + [word for word in extra.split() if word.partition("=")[0] not in given]
    if name == "mslight-predict":
        data = yaml.safe_load(Path(given["model"], "../config.yaml").read_text())["data"]
        return kept + [f"data.{k}={data[k]}" for k in ("samples", "table", "map") if data.get(k)]
    return words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_run(page, command):
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if named := re.search(r"^# (\S+\.(py|yaml))", block, re.MULTILINE):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(block)
        for line in block.splitlines() * (language == "bash"):
            name, *words = shlex.split(line)
            if name.startswith("mslight-") and "sweep" not in settings(words):  # test_config's
                status, said = command(name, *shrunk(name, words))
                assert status == 0, f"{line}\n{said}"


def test_the_study_in_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), found := {})
    assert (found["calls"]["predicted"] == found["calls"]["label"]).mean() >= 0.8
    assert found["scores"].mean() > 0.8 and found["probabilities"][0].shape[1] == 2


@pytest.mark.parametrize("package", ["", ".datamodules", ".models", ".estimators"])
def test_the_api_reference_has_all_that_is_exported(package):
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(import_module(f"mslight{package}").__all__) <= set(listed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
