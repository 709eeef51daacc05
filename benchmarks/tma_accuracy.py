"""Score the TMA recipes and baselines on simulated studies whose signal is or is not spatial.

    python benchmarks/tma_accuracy.py [--seeds 2] [--signals level patches rim] [--recipes tma]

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
from mslight.simulate.tma import SIGNALS, simulate_tma

VOTES = ["pixel_logistic", "pixel_forest", "pixel_xgboost", "pixel_mlp"]
RECIPES = {
    "tma": [f"baselines=[logistic,logistic_spatial,{','.join(VOTES)}]"],
    "light mNet alone": ["baselines=[logistic]", "model.direct=null"],
    # The model of tma_paper, on the cores that the other recipes see.
    "published mNet": [
        "baselines=[logistic]",
        "model=mnet",
        "data.log=false",
        "data.spatial=false",
        "trainer.max_epochs=100",
    ],
}
# Saving a baseline spares the network's refit on all patients.
COMMON = ["experiment=tma", "cv=holdout", "cv.test_size=0.5", "save=logistic"]


def score(folder: Path, signal: str, seed: int, recipes: list[str]) -> list[dict]:
    files = simulate_tma(folder, seed, patients=160, slides=4, signal=signal, pitch=11.5)
    planted, rows = pd.read_csv(folder / "truth.csv")["mz"], []
    for number, recipe in enumerate(recipes):
        output = folder / f"run{number}"
        given = [f"data.{key}='{path}'" for key, path in files.items()]
        with contextlib.redirect_stdout(io.StringIO()):
            run = mslight.train([*COMMON, *RECIPES[recipe], *given, f"output='{output}'"])
        found = planted.isin(pd.read_csv(output / "importance.csv")["mz"][:20]).sum()
        for name, scores in run.metrics["models"].items():
            row = {"signal": signal, "auc": scores["auc"]["value"]}
            row["brier"] = scores["brier"]["value"]
            if name == "network":
                rows.append(row | {"model": recipe, "planted in top 20": found})
            elif not number:
                rows.append(row | {"model": name})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--signals", nargs="+", choices=SIGNALS, default=SIGNALS[:3])
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    options, rows = parser.parse_args(), []
    for seed in range(1, options.seeds + 1):
        for signal in options.signals:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MSLIGHT_CACHE"] = folder
                rows += (new := score(Path(folder), signal, seed, options.recipes))
            aucs = ", ".join(f"{row['model']} {row['auc']:.2f}" for row in new)
            print(f"{signal}, seed {seed}: {aucs}", flush=True)
    means = pd.DataFrame(rows).groupby(["model", "signal"], sort=False).mean()
    print(means.unstack().round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
