"""Hold every experiment's held-out predictions still while code is moved.

    python benchmarks/pinned.py write FOLDER   # before the change
    python benchmarks/pinned.py check FOLDER   # after it

Each experiment runs on a small simulated cohort. The same CPU and threads give the same numbers.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import pandas as pd

import mslight

BARCODE = "simulation.patients=24 simulation.peaks=60 model.pretrained=false model.size=64"
GEL = "simulation.patients=12 +simulation.side=256 +simulation.spots=70 simulation.shift=8"
SWATH = (
    "simulation.patients=16 simulation.windows=2 simulation.cycles=40 simulation.peptides=100 "
    "data.size=64 model.encoder=resnet18 model.pixels=64"
)
TMA = "simulation.patients=16 simulation.slides=1 simulation.n_peaks=20"
SIZES = {
    "table": "simulation.patients=30 simulation.peaks=60 panel.size=3 data.covariates=[age,sex] "
    "data.markers=[marker_a] baselines=[logistic,svm]",
    "spectra": "simulation.patients=12 +simulation.points=3000 +simulation.peaks=30",
    "tissue": "simulation.patients=12 simulation.pixels=100 simulation.n_peaks=20",
    "barcode": f"{BARCODE} model.grid=4",
    "barcode_paper": BARCODE,
    "barcode_finetune": BARCODE,
    "gel": GEL,
    "gel_paper": GEL,
    "swath": SWATH,
    "swath_paper": SWATH,
    "tma": TMA,
    "tma_paper": TMA,
}
SHORT = "demo=true cv=kfold cv.folds=2 trainer.max_epochs=3 trainer.accelerator=cpu"


def predictions(experiment: str) -> pd.Series:
    with tempfile.TemporaryDirectory() as output, contextlib.redirect_stdout(io.StringIO()):
        words = f"experiment={experiment} {SHORT} {SIZES[experiment]} output={output}"
        rows = mslight.train(words.split()).predictions.set_index(["model", "sample"])
        return rows.filter(regex="^p_").iloc[:, 0]


def main(action: str, folder: Path, experiments: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    moved = False
    for experiment in experiments or SIZES:
        found, file = predictions(experiment), folder / f"{experiment}.csv"
        if action == "write":
            found.to_csv(file)
            continue
        pinned = pd.read_csv(file, index_col=["model", "sample"]).iloc[:, 0]
        gaps = (found - pinned).abs().groupby("model").max()
        changed = gaps[~(gaps < 1e-6)]
        moved |= len(changed) > 0
        print(f"{experiment}: {len(gaps) - len(changed)} models as pinned", changed.to_dict() or "")
    sys.exit(int(moved))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
