"""The first table of docs/accuracy.md: `experiment=table` against its baselines, on real cohorts.

python benchmarks/accuracy.py ../shared/data/cohorts outputs/accuracy [SEED...]

Finished runs in the output folder are reused.
"""

import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

import mslight

DESIGNED_ON = ("alzheimer_csf", "colorectal_srm", "colorectal_stool", "plasma", "saliva", "urine",
               "kidney_egfr", "ovarian_glycans", "vaginal_desi", "mrsa_peaks")  # fmt: skip
KEPT_OUT = ("breast_er", "covid_swab_sites", "lcms_qc", "urine_sex", "arcene")
BASELINES = ["logistic", "plsda", "svm", "forest", "xgboost"]


def files(cohorts: Path, name: str) -> list[str]:
    fluid = not (cohorts / name).is_dir()
    folder = cohorts / ("diabetes_three_fluids" if fluid else name)
    table = next(folder.glob(f"{name if fluid else 'table'}.*"))
    return [f"data.samples={folder / 'samples.csv'}", f"data.table={table}"]


def train(output: Path, *words: str) -> dict:
    """metrics.json of `experiment=table`."""
    start = time.process_time()
    with redirect_stdout(sys.stderr):
        run = mslight.train(["experiment=table", *words, f"output={output}", "resume=true"])
    print(f"{output.name}: {time.process_time() - start:.0f} CPU seconds", file=sys.stderr)
    return run.metrics


def main(cohorts: Path, output: Path, seeds: list[str]) -> None:
    rows = pd.DataFrame(
        {"cohort": name, "model": model} | {key: scores[key]["value"] for key in ("auc", "brier")}
        for seed in seeds
        for name in DESIGNED_ON + KEPT_OUT
        for model, scores in train(
            output / f"{name}-{seed}", *files(cohorts, name), f"seed={seed}"
        )["models"].items()
    )
    areas = rows.pivot_table("auc", "cohort", "model", sort=False)
    means = {"designed on": DESIGNED_ON, "kept out": KEPT_OUT, "all": DESIGNED_ON + KEPT_OUT}
    summary = pd.DataFrame({key: areas.loc[list(names)].mean() for key, names in means.items()}).T
    summary.loc["Brier"] = rows.groupby("model")["brier"].mean()
    print(pd.concat([areas, summary]).round(3).to_string())
    best = summary.loc["all", BASELINES].idxmax()
    for model in ("network", "network_alone"):
        gaps = areas[model] - areas[best]
        print(f"{model} minus {best}: mean {gaps.mean():+.4f}, worst {gaps.min():+.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["0", "1"])
