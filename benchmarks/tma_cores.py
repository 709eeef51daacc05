"""Find the cores of nine real slides, and check that simulated cores get their true labels.

    python benchmarks/tma_cores.py [--data ../shared/data] [--parts f1 damaged layouts large]

f1       centres within 4 pixels of the published ones, one to one, pooled over the real slides
damaged  the real centres, with cores and a whole line lost and debris added, fitted to their map
layouts  imzML slides simulated on the real centres, from the files to the labels
large    the same for a study of the mNet paper's size
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mslight import InputError, find_cores
from mslight.methods.tma.grid import fit_grid
from mslight.methods.tma.map_fit import MapMismatch, fit_map
from mslight.methods.tma.simulate import simulate_tma


def f1(slides: list[Path]) -> None:
    for method, diameter in (("disc", 10), ("disc", None), ("window", 10)):
        hits = total = 0
        for path in slides:
            cores = find_cores(np.array(Image.open(path)), diameter, method)
            far = cdist(cores[["x", "y"]], pd.read_csv(path.with_suffix(".csv"))) > 4
            hits, total = hits + (~far[linear_sum_assignment(far)]).sum(), total + sum(far.shape)
        print(f"  {method}, diameter {diameter or 'estimated'}: F1 {2 * hits / total:.3f}")


def layout(path: Path) -> pd.DataFrame:
    """The slides come with no map. This one is the grid of all their published centres."""
    centres = pd.read_csv(path.with_suffix(".csv"))
    grid = fit_grid(centres.to_numpy())
    centres[["row", "column"]] = grid.numbers()
    return centres[grid.placed()].sort_values(["row", "column"], ignore_index=True)


def damaged(slides: list[Path], trials: int = 8) -> None:
    rng, tally = np.random.default_rng(0), Counter[str]()
    for cores in map(layout, slides):
        cells = np.full(cores[["row", "column"]].max(), -1)
        cells[cores["row"] - 1, cores["column"] - 1] = cores.index
        for _ in range(trials):
            line = cores[rng.choice(["row", "column"])]
            kept = cores[(rng.random(len(cores)) > 0.1) & (line != rng.choice(line.unique()))]
            xy = kept[["x", "y"]].to_numpy() + rng.normal(0, 0.4, (len(kept), 2))
            debris = np.c_[
                rng.uniform(xy[:, 0].min(), xy[:, 0].max(), 2), [xy[:, 1].max() + 11] * 2
            ]
            try:
                entry = fit_map(fit_grid(np.r_[xy, debris]), cells)[: len(xy)]
            except MapMismatch:
                tally["slides refused"] += 1
                continue
            tally["slides fitted"] += 1
            tally["cores right"] += int((entry == kept.index).sum())
            tally["left out"] += int((entry < 0).sum())
            tally["WRONG"] += int(((entry >= 0) & (entry != kept.index)).sum())
    print(" ", dict(tally))


def labels(name: str, **study: object) -> None:
    from mslight.datamodules.tma import TMADataModule

    with tempfile.TemporaryDirectory() as folder:
        os.environ["MSLIGHT_CACHE"] = folder
        data = TMADataModule(**simulate_tma(Path(folder), replicates=3, **study))
        truth = pd.read_csv(Path(folder) / "true_cores.csv", index_col="sample")
        try:
            sheet = data.read().sheet
        except InputError as error:
            return print(f"  {name}: refused:{str(error).splitlines()[1].partition(':')[2]}")
    found = sheet.frame.set_index("sample")[["x", "y"]].astype(float)
    true = truth.loc[found.index]
    right = (np.linalg.norm(found - true[["x", "y"]], axis=1) <= 4) & ~true["lost"]
    present = (~truth["lost"]).sum()
    print(f"  {name}: {present} cores, {right.sum()} right, {(~right).sum()} WRONG", flush=True)


def layouts(slides: list[Path]) -> None:
    for path in slides:
        labels(path.stem, layouts=[layout(path)], n_peaks=20)


def large(_: list[Path]) -> None:
    labels("large", patients=276, slides=6, n_peaks=205, pitch=17)  # as simulation=tma_large


def main() -> None:
    parts = {part.__name__: part for part in (f1, damaged, layouts, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    if not (slides := sorted(args.data.glob("tma/slides/*.png"))):
        parser.error(f"{args.data} has no tma/slides")
    for name in args.parts:
        print(name, flush=True)
        parts[name](slides)


if __name__ == "__main__":
    main()
