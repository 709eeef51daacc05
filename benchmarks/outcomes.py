"""Values and survival on planted signal: 300 simulated patients, and ten of 200 features.

python benchmarks/outcomes.py outputs/outcomes
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import train

PATIENTS, SEEDS = 300, 3
METRICS = {"regression": "r2", "survival": "c_index"}


def simulate(folder: Path, seed: int) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    rng, ids = np.random.default_rng(seed), [f"s{number}" for number in range(PATIENTS)]
    logs = rng.normal(size=(PATIENTS, 200))
    signal = 0.45 * logs[:, :10].sum(axis=1)
    event, censored = rng.exponential(np.exp(-signal)), rng.exponential(3, PATIENTS)
    sheet = pd.DataFrame({"sample": ids, "patient": ids, "time": np.minimum(event, censored)})
    sheet = sheet.assign(event=(event < censored) * 1, value=signal + rng.normal(size=PATIENTS))
    sheet.to_csv(folder / "samples.csv", index=False)
    table = pd.DataFrame(np.exp(10 + logs / 2), ids).add_prefix("f")
    table.to_csv(folder / "table.csv", index_label="sample")
    return [f"data.samples={folder}/samples.csv", f"data.table={folder}/table.csv"]


if __name__ == "__main__":
    rows = []
    for seed in range(SEEDS):
        words = simulate(folder := Path(sys.argv[1], str(seed)), seed)
        for target, metric in METRICS.items():
            models = train(folder / target, *words, f"target={target}")["models"]
            rows += [(metric, name, each[metric]["value"]) for name, each in models.items()]
    print(pd.DataFrame(rows).groupby([0, 1], sort=False).mean().round(3))
