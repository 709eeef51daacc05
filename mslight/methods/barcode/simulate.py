"""A simulated LC-MS serum study: replicates, batches with QC injections, and planted peaks."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.io.files import write_csv


def simulate_barcode(
    folder: Path,
    seed: int = 0,
    patients: int = 60,
    peaks: int = 300,
    replicates: int = 2,
    planted: int = 10,
    effect: float = 1.2,
    second: int = 0,
) -> dict[str, Any]:
    """`effect` is the planted shift, in standard deviations between patients.

    So many patients as `second` go on a sheet of their own, second.csv.
    """
    rng = np.random.default_rng(seed)
    case = np.arange(patients) % 2 == 1
    changed = rng.choice(peaks, planted, replace=False)
    person = rng.normal(size=(patients, peaks))
    person[np.ix_(case, changed)] += effect * rng.choice([-1, 1], planted)
    sheet = _sheet(case, replicates, rng)
    biology = np.vstack([person.repeat(replicates, axis=0), np.zeros((6, peaks))])
    batch = rng.normal(0, 0.3, (2, peaks))[(sheet["batch"] == "day2").astype(int)]
    logs = rng.normal(12, 1.5, peaks) + 0.4 * biology + batch + rng.normal(0, 0.1, biology.shape)
    names = np.array([f"peak_{number + 1}" for number in range(peaks)])
    table = pd.DataFrame(np.exp(logs).T.round(1), columns=sheet["sample"] + ".mzML Peak area")
    table.insert(0, "row retention time", rng.uniform(1, 20, peaks).round(3))
    table.insert(0, "row m/z", rng.uniform(200, 1500, peaks).round(4))
    table.insert(0, "row ID", names)
    write_csv(table, folder / "peaks.csv")
    later = (sheet.index >= (patients - second) * replicates) & (sheet["role"] == "sample")
    write_csv(sheet[~later], folder / "samples.csv")
    if second:
        write_csv(sheet[later], folder / "second.csv")
    write_csv(pd.DataFrame({"feature": names[changed]}), folder / "truth.csv")
    return {"samples": str(folder / "samples.csv"), "table": str(folder / "peaks.csv")}


def _sheet(case: np.ndarray, replicates: int, rng: np.random.Generator) -> pd.DataFrame:
    count = len(case)
    people = pd.DataFrame(
        {
            "patient": [f"simulated_{number + 1:03d}" for number in range(count)],
            "label": np.where(case, "case", "control"),
            "role": "sample",
            "batch": np.where(np.arange(count) // 2 % 2, "day2", "day1"),
            "age": rng.integers(40, 80, count),
            "sex": rng.choice(["F", "M"], count),
            "marker_a": np.exp(rng.normal(3 + 1.2 * case)).round(1),
            "marker_b": np.exp(rng.normal(4 + 0.8 * case)).round(1),
        }
    )
    rows = people.loc[people.index.repeat(replicates)]
    rows.insert(0, "sample", rows["patient"] + [f"_{n + 1}" for n in range(replicates)] * count)
    names = [f"simulated_qc_{number + 1}" for number in range(6)]
    qc = pd.DataFrame({"sample": names, "role": "qc", "batch": ["day1", "day2"] * 3})
    return pd.concat([rows, qc], ignore_index=True)
