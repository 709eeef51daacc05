"""Simulated MALDI-TOF spectra: peaks on a falling baseline, of which a few follow the class."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.io.files import write_csv, write_text

MZ_RANGE = (2000.0, 20000.0)
RESOLUTION = 600  # m/z over the width at half height


def simulate_spectra(
    folder: Path,
    seed: int = 0,
    patients: int = 40,
    replicates: int = 2,
    classes: int = 2,
    points: int = 12_000,
    peaks: int = 120,
    changed: int = 5,
    fold_change: float = 2.5,
    drift: float = 500.0,
) -> dict[str, Any]:
    """Write a CSV file per spectrum, samples.csv and truth.csv.

    Each class but the first has `changed` peaks of its own raised. `drift` is the standard
    deviation of a spectrum's calibration, in ppm.
    """
    rng = np.random.default_rng(seed)
    mz = np.linspace(MZ_RANGE[0] ** 0.5, MZ_RANGE[1] ** 0.5, points) ** 2
    places, heights = np.sort(2200 * 7 ** rng.random(peaks)), rng.lognormal(7, 0.8, peaks)
    names = (
        ["control", "case"] if classes == 2 else [f"species_{n + 1:02d}" for n in range(classes)]
    )
    raised = {name: rng.choice(peaks, changed, replace=False) for name in names[1:]}
    rows = []
    for number, label in enumerate(rng.permutation(np.resize(names, patients)), 1):
        own = heights * rng.lognormal(0, 0.3, peaks)
        own[raised.get(label, [])] *= fold_change
        for replicate in range(1, replicates + 1):
            sample = f"simulated_{number:03d}_{replicate}"
            counts = acquire(rng, mz, places * rng.normal(1, 1e-6 * drift), own)
            lines = map("{:.3f},{}\n".format, mz.tolist(), counts.tolist())
            write_text("".join(["mz,intensity\n", *lines]), folder / f"{sample}.csv")
            rows.append((sample, f"simulated_{number:03d}", label, f"{sample}.csv"))
    sheet = pd.DataFrame(rows, columns=["sample", "patient", "label", "file"])
    write_csv(sheet, folder / "samples.csv")
    truth = [(name, places[peak]) for name, found in raised.items() for peak in found]
    write_csv(pd.DataFrame(truth, columns=["label", "mz"]), folder / "truth.csv")
    return {"samples": str(folder / "samples.csv")}


def acquire(
    rng: np.random.Generator, mz: np.ndarray, places: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """Ion counts, with this spot's own yield and baseline."""
    signal = rng.uniform(500, 3000) * np.exp(-(mz - mz[0]) / rng.uniform(2000, 5000)) + 100
    for place, height in zip(places, heights * rng.lognormal(0, 0.1, len(places)), strict=True):
        spread = place / RESOLUTION / 2.355
        near = slice(*np.searchsorted(mz, [place - 5 * spread, place + 5 * spread]))
        signal[near] += height * np.exp(-0.5 * ((mz[near] - place) / spread) ** 2)
    return rng.poisson(signal * rng.lognormal(0, 0.4))
