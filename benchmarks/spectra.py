"""The figures of docs/spectra.md.

    python benchmarks/spectra.py speed [--count 400] [--rscript PATH]
    python benchmarks/spectra.py memory [--count 10000] [KEY=VALUE...]
    python benchmarks/spectra.py accuracy --sheet SAMPLES.csv [--seeds 0 1 2 3 4] [KEY=VALUE...]

speed: from simulated CSV files of 20,000 points to a table of peaks, and the same on one core in
MALDIquant if Rscript is given. With --sheet, mslight alone on those files.
memory: the peak of one training run on a 70/30 split of simulated spectra in 20 classes.
"""

import argparse
import contextlib
import io
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

import mslight
from mslight.io.sheet import read_sheet
from mslight.methods.base import Context
from mslight.methods.spectra.measure import SpectraSettings, measure_spectra
from mslight.methods.spectra.simulate import simulate_spectra

# The steps of MALDIquant's vignette. scan() is the quickest reader in base R.
MALDIQUANT = """
suppressMessages(library(MALDIquant))
cpu <- function() sum(proc.time()[1:2])
start <- cpu()
s <- lapply(list.files(commandArgs(TRUE)[1], "^simulated", full.names = TRUE), function(file) {
  columns <- scan(file, list(0, 0), sep = ",", skip = 1, quiet = TRUE)
  createMassSpectrum(columns[[1]], columns[[2]])
})
read <- cpu()
s <- smoothIntensity(transformIntensity(trim(s), "sqrt"), "SavitzkyGolay", halfWindowSize = 10)
s <- calibrateIntensity(removeBaseline(s, "SNIP", iterations = 100), "TIC")
s <- alignSpectra(s, halfWindowSize = 20, SNR = 3, tolerance = 0.002)
p <- binPeaks(detectPeaks(s, "MAD", halfWindowSize = 20, SNR = 3), tolerance = 0.002)
table <- intensityMatrix(filterPeaks(p, minFrequency = 0.25), s)
cat(cpu() - start, read - start)
"""


def speed(args: argparse.Namespace, folder: Path) -> None:
    if not args.sheet:
        simulate_spectra(folder, patients=args.count or 1500, replicates=1, points=20_000)
    sheet = read_sheet(args.sheet or folder / "samples.csv")
    for jobs in (2, 1):
        start = time.perf_counter()
        measure_spectra(sheet, SpectraSettings(samples=sheet.path, jobs=jobs), Context("prepare"))
        ours = time.perf_counter() - start
        print(f"mslight     {len(sheet) / ours:6.1f} spectra a second, in {jobs} processes")
    if args.rscript and not args.sheet:
        (folder / "peer.R").write_text(MALDIQUANT)
        said = subprocess.check_output([args.rscript, folder / "peer.R", folder], text=True)
        whole, reading = map(float, said.split())
        print(f"MALDIquant  {len(sheet) / whole:6.1f} ({whole / ours:.1f} times as long;", end=" ")
        print(f"{reading / whole:.0%} of it is reading)")


def train(sheet: Path, output: Path, *words: str) -> dict:
    with contextlib.redirect_stdout(io.StringIO()):
        given = [f"data.samples={sheet}", f"output={output}", *words]
        return mslight.train(["experiment=spectra", *given]).metrics["models"]


def memory(args: argparse.Namespace, folder: Path) -> None:
    count = args.count or 10_000
    simulate_spectra(folder, patients=count, replicates=1, classes=20, points=20_000)
    start = time.process_time()
    models = train(folder / "samples.csv", folder / "run", "cv=holdout", *args.overrides)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{count:,} spectra: {peak:.1f} GB, {time.process_time() - start:.0f} CPU seconds")
    print({name: round(found["balanced_accuracy"]["value"], 3) for name, found in models.items()})


def accuracy(args: argparse.Namespace, folder: Path) -> None:
    rows = [
        {"model": name} | {key: found[key]["value"] for key in ("auc", "balanced_accuracy")}
        for seed in args.seeds
        for name, found in train(
            args.sheet, folder / str(seed), f"seed={seed}", *args.overrides
        ).items()
    ]
    print(pd.DataFrame(rows).groupby("model", sort=False).mean().round(3).to_string())


def main() -> None:
    tasks = {task.__name__: task for task in (speed, memory, accuracy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=tasks)
    parser.add_argument("overrides", nargs="*", help="for mslight-train")
    parser.add_argument("--count", type=int)
    parser.add_argument("--sheet", type=Path)
    parser.add_argument("--rscript")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        tasks[args.task](args, Path(folder))


if __name__ == "__main__":
    main()
