"""Score `swath` on crowded simulated DIA, or on real cohorts.

    python benchmarks/swath_accuracy.py simulated [--seed 2] [--kinds plain tof] [KEY=VALUE...]
    python benchmarks/swath_accuracy.py real DATA [--recipes both features] [KEY=VALUE...]

A simulated cohort has 60 runs of 8,000 peptides in two windows, as simulated_dia.py describes. It
is scored beside `table` on the true amounts. DATA holds faah_mice, lung_serum and grass_infusion,
unpacked. All recipes have the same five folds.
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path

import pandas as pd
from simulated_dia import INSTRUMENTS, markers_found, simulate

import mslight

COHORTS = {
    "faah_mice": "",
    "lung_serum": "data.size=341 data.mz_range=[50,1073]",
    "grass_infusion": "",
}
DINO = "model.encoder=vit_small_patch14_dinov2.lvd142m model.pixels=224"
FROZEN = "experiment=swath baselines=[encoder_logistic]"
RECIPES = {
    "features": "experiment=swath_features baselines=[]",
    "both": FROZEN,
    "dinov2_grid": f"{FROZEN} {DINO}",
    "dinov2_global": f"{FROZEN} {DINO} model.pooling=global",
    "paper": "experiment=swath_paper cv=kfold baselines=[encoder_logistic]",
    "finetuned": "experiment=swath baselines=[] model.finetune=2 model.skip=false "
    "model.direct=null model.pixels=64 model.grid=[4,8] trainer.max_epochs=15",
}


def train(words: str, overrides: list[str], output: Path):
    with contextlib.redirect_stdout(io.StringIO()):
        return mslight.train([*words.split(), *overrides, f"output={output}"])


def auc(run, model: str = "network") -> str:
    return "{value:.2f} ({low:.2f}-{high:.2f})".format(**run.metrics["models"][model]["auc"])


def simulated(args, scratch: Path) -> None:
    for number, kind in enumerate(args.kinds):
        (folder := scratch / kind).mkdir()
        simulate(folder, kind, args.seed)
        sheet = f"data.samples={folder}/samples.csv baselines=[]"
        if not number:  # The amounts are the same for every kind.
            table = f"experiment=table {sheet} data.table={folder}/amounts.csv"
            print(f"True amounts: {auc(train(table, [], folder / 'table'))}", flush=True)
        run = train(f"experiment=swath {sheet}", args.overrides, folder / "run")
        top = pd.read_csv(run.output / "importance.csv", nrows=20)
        found = markers_found(top, pd.read_csv(folder / "truth.csv"))
        print(f"{kind} (simulated): {auc(run)}, {found} of 10 markers", flush=True)


def real(args, scratch: Path) -> None:
    data, *overrides = args.overrides
    for recipe in args.recipes:
        for cohort in args.cohorts:
            sheet = f"data.samples={data}/{cohort}/samples.csv"
            own = "data.size=341" if recipe == "paper" and COHORTS[cohort] else COHORTS[cohort]
            run = train(f"{RECIPES[recipe]} {own} {sheet}", overrides, scratch / recipe / cohort)
            models = [m for m in ("network", "encoder_logistic") if m in run.metrics["models"]]
            print(recipe, cohort, *(f"{model} {auc(run, model)}" for model in models), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["simulated", "real"])
    parser.add_argument("overrides", nargs="*", help="for mslight-train")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--kinds", nargs="+", choices=INSTRUMENTS, default=list(INSTRUMENTS))
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=list(COHORTS))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--keep", type=Path, help="a folder for the results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("MSLIGHT_CACHE", scratch)
        {"simulated": simulated, "real": real}[args.task](args, args.keep or Path(scratch))


if __name__ == "__main__":
    main()
