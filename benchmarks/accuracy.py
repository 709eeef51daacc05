"""The table of docs/accuracy.md: recommended recipes, published recipes and baselines.

python benchmarks/accuracy.py ../shared/data/cohorts outputs/accuracy [SEED]

Finished runs in the output folder are reused.
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
from mslight.evaluate.baselines import GRIDS

import mslight

COHORTS = ("ovarian_glycans", "arcene", "alzheimer_csf", "urine_sex", "lcms_qc")
# Baselines see the same values under `gel` and `barcode`, so they run once.
RECIPES = {
    "gel": [],
    "barcode": ["baselines=[]"],
    "gel_paper": ["baselines=[]"],
    "barcode_paper": ["baselines=[]", "model.backbone=resnet18"],
}
SHARED = ["cv=kfold", "importance.seeds=1", "importance.top_ten=false", "resume=true"]


def score(cohort: Path, recipe: str, output: Path, seed: int) -> list[dict]:
    data = [f"data.samples={cohort / 'samples.csv'}", f"data.table={next(cohort.glob('table.*'))}"]
    place = [f"output={output / f'{cohort.name}-{recipe}-{seed}'}", f"seed={seed}"]
    with redirect_stdout(sys.stderr):
        run = mslight.train([f"experiment={recipe}", *data, *RECIPES[recipe], *SHARED, *place])
    return [
        {"cohort": cohort.name, "model": name.replace("network", recipe)}
        | {metric: scores[metric]["value"] for metric in ("auc", "brier")}
        for name, scores in run.metrics["models"].items()
    ]


def main(cohorts: Path, output: Path, seed: int) -> None:
    rows = pd.DataFrame(
        [row for r in RECIPES for c in COHORTS for row in score(cohorts / c, r, output, seed)]
    )
    table = rows.pivot(index="model", columns="cohort", values="auc")[list(COHORTS)]
    table["mean"] = table.mean(axis=1)
    table["brier"] = rows.groupby("model")["brier"].mean()
    print(table.round(3).to_string())
    best = table["mean"][list(GRIDS)].idxmax()
    for recipe in ("barcode", "gel"):
        gap = table.loc[recipe] - table.loc[best]
        brier = table["brier"][recipe] - table["brier"]["logistic"]
        print(
            f"{recipe} minus {best}: mean AUC {gap['mean']:+.3f}, worst cohort "
            f"{gap[list(COHORTS)].min():+.3f}. Brier minus logistic: {brier:+.3f}."
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0)
