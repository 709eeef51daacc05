"""What pretraining on mrsa_peaks' 3,338 training spectra gains, on its 1,520 test spectra.

python benchmarks/pretraining.py ../shared/data/cohorts outputs/pretraining
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from accuracy import files, train

DRAWS = 3  # of the labelled samples


def main(cohorts: Path, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    sheet, table = pd.read_csv(cohorts / "mrsa_peaks/samples.csv"), files(cohorts, "mrsa_peaks")[1]
    pool, test = sheet.query("split == 'train'"), sheet.query("split == 'test'")
    pool[["sample"]].to_csv(output / "unlabelled.csv", index=False)
    if not (output / "pre/model").exists():
        words = [f"data.samples={output}/unlabelled.csv", table, f"output={output}/pre"]
        subprocess.run(["mslight-pretrain", "experiment=table", *words], check=True)
    rows = []
    for labels in (50, 100, 200):
        for draw in range(DRAWS):
            some = pool.groupby("label").sample(labels // 2, random_state=draw)
            pd.concat([some, test]).to_csv(file := output / f"{labels}-{draw}.csv", index=False)
            for start, weights in (("scratch", "null"), ("pretrained", output / "pre/model")):
                words = [f"data.samples={file}", table, f"model.weights={weights}", "cv=fixed"]
                folder = output / f"{labels}-{draw}-{start}"
                models = train(folder, *words, "baselines=[]", "model.direct=null")["models"]
                rows.append((labels, start, models["network"]["auc"]["value"]))
    found = pd.DataFrame(rows, columns=["labels", "start", "auc"])
    print(found.pivot_table("auc", "labels", "start").round(3))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
