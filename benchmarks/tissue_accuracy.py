"""Score `experiment=tissue` on simulated sections, and its held-out maps against the planted truth.

    python benchmarks/tissue_accuracy.py [--seeds 1 2 3] [--studies tenth shuffled] [KEY=VALUE...]

Each study has 40 patients, in five folds. `large` has sections of 50,000 pixels and 200 peaks, all
the baselines, and needs 12 GB of disk. Time and memory are those of training, from an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

from mslight.methods.tissue.simulate import LESION, simulate_tissue

STUDIES = {
    "tenth": {},
    "shuffled": {},
    "faint": {"effect": 0.2},
    "small": {"lesion": 0.02},
    "most": {"lesion": 0.7},
    "regions": {"regions": True},
    "large": {"pixels": 50_000, "n_peaks": 200},
}
QUICK = ["baselines=[logistic,pixel_logistic]"]


def train(words: list[str]) -> dict[str, float]:
    """In one process of its own, without workers, so that all its time and memory count."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    start = time.perf_counter()
    command = [sys.executable, "-c", "from mslight.commands.train import main; main()", *words]
    _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit("Training failed.")
    wall, cpu = time.perf_counter() - start, used.ru_utime + used.ru_stime
    return {"wall s": wall, "CPU s": cpu, "GB": used.ru_maxrss * 1024 / 1e9}


def map_scores(pixels: pd.DataFrame, folder: Path) -> dict[str, float]:
    """Over the held-out pixels of all sections together."""
    sick = pd.Series(False, pixels.index)
    for sample, own in pixels.groupby("sample"):
        truth = np.array(Image.open(folder / f"{sample}_truth.png"))
        sick[own.index] = truth[own["y"] - 1, own["x"] - 1] == LESION
    called = pixels["predicted"] == "tumour"
    return {
        "pixel AUC": roc_auc_score(sick, pixels["p_tumour"]),
        "Dice": 2 * (sick & called).sum() / (sick.sum() + called.sum()),
        "unlike": pixels["unlike_training"].mean(),
    }


def score(folder: Path, study: str, seed: int, words: list[str]) -> dict[str, float]:
    files = simulate_tissue(folder, seed, **STUDIES[study])
    if study == "shuffled":
        sheet = pd.read_csv(files["samples"])
        sheet["label"] = np.random.default_rng([seed, 1]).permutation(sheet["label"])
        sheet.to_csv(files["samples"], index=False)
    given = [f"data.{key}='{path}'" for key, path in files.items()] + [f"output='{folder}/run'"]
    cost = train(["experiment=tissue", *given, *([] if study == "large" else QUICK), *words])
    models = json.loads((folder / "run/metrics.json").read_text())["models"]
    aucs = {name: scores["auc"]["value"] for name, scores in models.items()}
    maps = map_scores(pd.read_csv(folder / "run/pixels.csv.gz"), folder)
    return aucs | {"Brier": models["network"]["brier"]["value"]} | maps | cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES)[:-1])
    options, rows = parser.parse_args(), []
    for seed in options.seeds:
        for study in options.studies:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MSLIGHT_CACHE"] = folder
                found = score(Path(folder), study, seed, options.words)
            print(seed, study, {key: round(float(v), 3) for key, v in found.items()}, flush=True)
            rows.append({"study": study} | found)
    print(pd.DataFrame(rows).groupby("study", sort=False).mean().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
