"""What `mslight-pretrain` gains for the light mNet on simulated slides, at 50, 100 and 200 labels.

    python benchmarks/tma_pretraining.py [--seeds 1 2]

A study has 600 patients with a core each. 400 are pretrained on, some of those are labelled, and
the other 200 are tested.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import mslight
from mslight.methods.tma.simulate import simulate_tma

STUDIES = {"patches": 1.0, "together": 2.0}  # the signal, and its size
LABELS = (50, 100, 200)
TESTED = ("slide5.imzML", "slide6.imzML")
ALONE = ["experiment=tma", "model.direct=null", "baselines=[logistic]", "save=logistic"]


def score(folder: Path, signal: str, seed: int) -> list[dict]:
    files = simulate_tma(folder, seed, 600, 1, 6, signal=signal, effect=STUDIES[signal], pitch=11.5)
    sheet, rows = pd.read_csv(files["samples"]), []
    tested, words = sheet["file"].isin(TESTED), [*ALONE, f"data.peaks='{files['peaks']}'"]
    sheet[~tested].drop(columns="label").to_csv(folder / "unlabelled.csv", index=False)
    pretrain = [sys.executable, "-c", "from mslight.commands.pretrain import main; main()", *words]
    given = [f"data.samples='{folder}/unlabelled.csv'", f"output='{folder}/pre'"]
    subprocess.run([*pretrain, *given, "trainer.max_epochs=30"], check=True, capture_output=True)
    for count in LABELS:
        chosen = sheet[~tested].groupby("label").sample(count // 2, random_state=seed).index
        labelled = sheet.assign(
            label=sheet["label"].where(tested | sheet.index.isin(chosen)),
            split=tested.map({True: "test", False: "train"}),
        )
        labelled.to_csv(path := folder / f"{count}.csv", index=False)
        for start, more in (
            ("random", []),
            ("pretrained", [f"model.weights='{folder}/pre/model'"]),
        ):
            given = [f"data.samples='{path}'", f"output='{folder}/{start}{count}'", "cv=fixed"]
            with contextlib.redirect_stdout(io.StringIO()):
                run = mslight.train([*words, *given, *more])
            auc = run.metrics["models"]["network"]["auc"]["value"]
            rows.append({"signal": signal, "labels": count, "start": start, "auc": auc})
            print(seed, rows[-1], flush=True)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    rows = []
    for seed in parser.parse_args().seeds:
        for signal in STUDIES:
            with tempfile.TemporaryDirectory() as folder:
                os.environ["MSLIGHT_CACHE"] = folder
                rows += score(Path(folder), signal, seed)
    print(pd.DataFrame(rows).pivot_table("auc", ["signal", "start"], "labels").round(3))


if __name__ == "__main__":
    main()
