"""Score the TMA recipes and baselines on simulated studies whose signal is or is not spatial.

    python benchmarks/tma_accuracy.py [--seeds 1 2 3] [--studies level rim] [--recipes tma]

Each study has 160 patients in duplicate and 60 peaks, ten of them planted. Half of the patients are
tested, the same half for every model. Figures are means over the seeds, per patient.
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path

import pandas as pd

import mslight
from mslight.methods.tma.simulate import simulate_tma

# The signal, and its size in standard deviations between patients.
STUDIES = {
    "level": ("level", 0.6),
    "patches": ("patches", 0.6),
    "rim": ("rim", 0.6),
    "clear_patches": ("patches", 2.0),
    "clear_rim": ("rim", 2.0),
    "together": ("together", 2.0),
}
VOTES = ["pixel_logistic", "pixel_forest", "pixel_xgboost", "pixel_mlp"]
RECIPES = {
    "tma": [f"baselines=[logistic,logistic_spatial,{','.join(VOTES)}]"],
    # The published window would miss cores this close together.
    "tma_paper": ["baselines=[logistic]", "data.detector=disc"],
}
# Saving a baseline spares the network's refit on all patients.
COMMON = ["cv=holdout", "cv.test_size=0.5", "save=logistic"]


def score(folder: Path, study: str, seed: int, recipes: list[str]) -> list[dict]:
    signal, effect = STUDIES[study]
    files = simulate_tma(folder, seed, 160, slides=4, signal=signal, effect=effect, pitch=11.5)
    planted, rows = pd.read_csv(folder / "truth.csv")["mz"], []
    for number, recipe in enumerate(recipes):
        output = folder / f"run{number}"
        given = [f"data.{key}='{path}'" for key, path in files.items()]
        given.append(f"output='{output}'")
        with contextlib.redirect_stdout(io.StringIO()):
            run = mslight.train([f"experiment={recipe}", *COMMON, *RECIPES[recipe], *given])
        found = planted.isin(pd.read_csv(output / "importance.csv")["mz"][:20]).sum()
        for name, scores in run.metrics["models"].items():
            row = {"study": study, "auc": scores["auc"]["value"]}
            row["brier"] = scores["brier"]["value"]
            if name == "network":
                rows.append(row | {"model": recipe, "planted in top 20": found})
            elif not number:
                rows.append(row | {"model": name})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    options, rows = parser.parse_args(), []
    for seed in options.seeds:
        for study in options.studies:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MSLIGHT_CACHE"] = folder
                rows += (new := score(Path(folder), study, seed, options.recipes))
            print(f"seed {seed}", pd.DataFrame(new).round(3).to_string(na_rep=""), flush=True)
    means = pd.DataFrame(rows).groupby(["model", "study"], sort=False).mean()
    print(means.unstack().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
