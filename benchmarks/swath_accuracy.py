"""Score `swath` beside its baselines on simulated cohorts, on the same five folds.

    python benchmarks/swath_accuracy.py [--seeds 1 2 3] [--cohorts NAME...] [KEY=VALUE...]

Each cohort has 60 runs of 3,000 peptides in 4 windows. The fragments of ten peptides change
1.6-fold with the class, and sensitivity drifts along each run. `published` is the paper's encoder
recipe with its logistic head. `planted` counts the changed peptides among the 20 leading peaks.
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path

import pandas as pd

import mslight
from mslight.methods.swath.simulate import count_planted, simulate_swath

SIMULATION = {"patients": 60, "peptides": 3000, "fold_change": 1.6}
SHIFTS = {"small_shifts": 10.0, "large_shifts": 90.0}  # seconds; a peak's deviation is 12
RECIPES = {
    "swath": ["experiment=swath", "baselines=[coarse_image,logistic,forest]"],
    "no_skip": ["experiment=swath", "model.skip=false", "model.direct=null", "baselines=[]"],
    "finetuned": ["experiment=swath", "model.finetune=2", "model.direct=null", "baselines=[]"],
    "ms1": ["experiment=swath", "data.levels=ms1", "baselines=[]"],
    "published": ["experiment=swath_paper", "cv=kfold", "baselines=[encoder_logistic]"],
}
# The row's name for each (recipe, model).
SHOWN = {
    ("swath", "network"): "swath",
    ("swath", "network_alone"): "its network alone",
    ("swath", "network_direct_only"): "its ridge regressions alone",
    ("no_skip", "network"): "the network without the peaks",
    ("finetuned", "network"): "the network alone, fine-tuned",
    ("swath", "coarse_image"): "logistic, coarse image",
    ("swath", "logistic"): "logistic, aligned peaks",
    ("swath", "forest"): "forest, aligned peaks",
    ("ms1", "network"): "swath, MS1 alone",
    ("published", "encoder_logistic"): "published",
}


def score(folder: Path, recipe: str, overrides: list[str]) -> list[dict]:
    words = [*RECIPES[recipe], f"data.samples={folder}/samples.csv", f"output={folder / recipe}"]
    with contextlib.redirect_stdout(io.StringIO()):
        run = mslight.train(words + overrides)
    rows = [
        {"model": SHOWN[recipe, name]} | {key: found[key]["value"] for key in ("auc", "brier")}
        for name, found in run.metrics["models"].items()
        if (recipe, name) in SHOWN
    ]
    if recipe == "swath":
        top = pd.read_csv(run.output / "importance.csv", nrows=20)
        rows[0]["planted"] = count_planted(top, pd.read_csv(folder / "truth.csv"), slack=3)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for mslight-train")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--cohorts", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    args = parser.parse_args()
    for cohort in args.cohorts:
        rows = []
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                os.environ["MSLIGHT_CACHE"] = scratch
                simulate_swath(Path(scratch), seed, shift=SHIFTS[cohort], **SIMULATION)
                for recipe in args.recipes:
                    rows += score(Path(scratch), recipe, args.overrides)
        means = pd.DataFrame(rows).groupby("model", sort=False).mean().round(3)
        print(f"{cohort} (simulated), seeds {args.seeds}\n{means.to_string(na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
