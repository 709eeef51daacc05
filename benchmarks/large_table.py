"""Time and memory of `experiment=table` as a simulated cohort of 200 features grows.

python benchmarks/large_table.py outputs/large [SAMPLES...]
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def run(folder: Path, count: int) -> str:
    folder.mkdir(parents=True)
    rng, ids = np.random.default_rng(0), [f"s{number}" for number in range(count)]
    case, logs = rng.random(count) < 0.5, rng.normal(size=(count, 200))
    logs[case, :10] += 0.5
    sheet = {"sample": ids, "patient": ids, "label": np.where(case, "case", "control")}
    pd.DataFrame(sheet).to_csv(folder / "samples.csv", index=False)
    table = pd.DataFrame(np.exp(10 + logs / 2).round(), ids).add_prefix("f")
    table.to_csv(folder / "table.csv", index_label="sample")
    words = ["experiment=table", "data.samples=samples.csv", "data.table=table.csv", "output=run"]
    job = subprocess.Popen(
        ["mslight-train", *words, "cv=holdout", "baselines=[logistic]"],
        cwd=folder,
        stdout=sys.stderr,
    )
    used = os.wait4(job.pid, 0)[2]
    models = json.loads((folder / "run/metrics.json").read_text())["models"]
    areas = ", ".join(f"{name} {each['auc']['value']:.3f}" for name, each in models.items())
    return (
        f"{used.ru_utime + used.ru_stime:.0f} CPU seconds, {used.ru_maxrss / 1e6:.2f} GB. {areas}"
    )


if __name__ == "__main__":
    for count in sys.argv[2:] or ["5000", "50000"]:
        print(count, "samples:", run(Path(sys.argv[1], count), int(count)), flush=True)
