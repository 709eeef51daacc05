"""A simulated tissue-microarray study: imzML slides, their map, and ten planted peaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

from mslight.errors import InputError
from mslight.io.files import atomic, write_csv
from mslight.methods.imaging.simulate import random_peaks, write_peaks, write_slide
from mslight.progress import track

PLANTED = 10
SIGNALS = ("level", "patches", "rim", "both", "together")
DIAMETER = 10.0  # pixels, as for 1 mm cores at 100 µm
PIXEL = 100.0  # micrometres
ORIGIN = (101, 51)


@dataclass
class _Study:
    mz: np.ndarray  # (peak,)
    matrix: np.ndarray  # (peak,), whether it is a matrix peak
    height: np.ndarray  # (peak,), log intensity
    planted: np.ndarray  # peak numbers
    level: np.ndarray  # (patient + 1, peak), log fold change; the last is the control tissue
    pattern: np.ndarray  # (patient + 1, peak), 0 for scattered to 1 for fully arranged
    rim: bool  # whether the arrangement is a rim, not patches
    follows: np.ndarray | None  # (patient + 1, peak), how closely a peak follows its group, -1 to 1


def simulate_tma(
    folder: Path,
    seed: int = 0,
    patients: int = 72,
    replicates: int = 2,
    slides: int = 3,
    n_peaks: int = 60,
    signal: str = "both",
    effect: float = 0.6,
    pitch: float = 12.5,
    drift_ppm: float = 60.0,
    lost: float = 0.04,
    drawn_map: bool = False,
    layouts: Sequence[pd.DataFrame] = (),
) -> dict[str, Any]:
    """Write a study and return its `data` options. true_cores.csv has every core's true centre.

    The classes differ in the planted peaks' `level`; or only in their arrangement within a core,
    as `patches` or a `rim`; or in `both` level and patches; or only in whether their patches lie
    `together`, which no single peak shows. `effect` is in standard deviations between patients.
    `layouts` (x, y, row, column) replace the generated grids.
    """
    if signal not in SIGNALS or n_peaks < 2 * PLANTED:
        raise InputError(f"Simulate 20 peaks or more, with a signal of {', '.join(SIGNALS)}.")
    rng = np.random.default_rng(seed)
    if len(layouts):
        counts = [(len(layout) - 1) // replicates for layout in layouts]
    else:
        counts = [len(part) for part in np.array_split(range(patients), slides)]
        layouts = [_layout(count * replicates + 1, pitch, rng) for count in counts]
    case = np.concatenate([rng.permutation(count) % 2 == 0 for count in counts])
    study = _study(case, n_peaks, signal, effect, rng)
    folder.mkdir(parents=True, exist_ok=True)
    tables = []
    for index in track(range(len(layouts)), "Simulating slides"):
        cores, count = layouts[index].reset_index(drop=True), counts[index]
        person = np.repeat(np.arange(count) + sum(counts[:index]), replicates)
        cores = cores.assign(
            person=np.r_[person, [-1] * (len(cores) - len(person))],
            file=f"slide{index + 1}.imzML",
            lost=rng.random(len(cores)) < lost,
        )
        _write_slide(folder / cores["file"][0], cores[~cores["lost"]], study, drift_ppm, rng)
        tables.append(cores)
    _write_tables(folder, pd.concat(tables, ignore_index=True), case, study)
    sheets = {"samples": "patients.csv", "map": "map.xlsx"} if drawn_map else {}
    names = {"samples": "samples.csv", "peaks": "peaks.csv"} | sheets
    return {key: str(folder / name) for key, name in names.items()}


def _study(
    case: np.ndarray, peaks: int, signal: str, effect: float, rng: np.random.Generator
) -> _Study:
    mz, matrix = random_peaks(peaks, rng)
    planted = np.sort(rng.choice(np.flatnonzero(~matrix), PLANTED, replace=False))
    shift = effect * np.outer(np.r_[case - 0.5, 0], rng.choice([-1, 1], PLANTED))
    shared = rng.normal(size=(len(shift), 4)) @ rng.normal(0, 0.25, (4, peaks))
    level = shared + rng.normal(0, 0.87, shared.shape)
    pattern = rng.normal(size=shared.shape)
    level[:, planted] += shift * (signal in ("level", "both"))
    pattern[:, planted] += shift * (signal in ("patches", "rim", "both"))
    level[:, matrix] = 0
    height = rng.normal(np.where(matrix, 6.5, 6), 0.7)
    follows = None
    if signal == "together":
        closeness = rng.normal(size=shared.shape)
        closeness[:, planted] += effect * np.r_[case - 0.5, 0][:, None]
        follows = np.sqrt(expit(closeness)) * rng.choice([-1, 1], peaks)
    rim = signal == "rim"
    return _Study(mz, matrix, height, planted, 0.3 * level, expit(pattern), rim, follows)


def _layout(count: int, pitch: float, rng: np.random.Generator) -> pd.DataFrame:
    """Two sectors on a tilted, bent grid. The last row is short, which shows the orientation."""
    width = int(np.sqrt(count) + 1.5)
    width += count % width == 0
    row, column = np.divmod(np.arange(count), width)
    second = column >= width // 2
    u, v = pitch * (column + 0.7 * second), pitch * row
    v = v + rng.uniform(-3, 3) * np.sin(np.pi * u / u.max())
    point = (u + 1j * v) * np.exp(1j * rng.uniform(-0.06, 0.06))
    x, y = np.array([point.real, point.imag]) + rng.normal(0, 0.4, (2, count))
    x, y = x - x.min() + 8, y - y.min() + 8
    return pd.DataFrame({"x": x, "y": y, "row": row + 1, "column": column + second + 1})


def _write_slide(
    path: Path, cores: pd.DataFrame, study: _Study, drift_ppm: float, rng: np.random.Generator
) -> None:
    """Centroid spectra, whose masses drift as the scan goes on."""
    centres = cores[["x", "y"]].to_numpy()
    width, height = (centres.max(0) + 9).astype(int)
    xy = np.argwhere(np.ones((height, width)))[:, ::-1]
    distance, nearest = KDTree(centres).query(xy)
    background = study.height + np.where(study.matrix, 0.0, -3.5)
    logs = background + rng.normal(0, 0.25, (len(xy), len(study.mz)))
    for core, person in enumerate(cores["person"]):
        inside = (nearest == core) & (distance <= DIAMETER / 2 * rng.uniform(0.92, 1.05))
        if rng.random() < 0.15:  # torn
            angle = rng.uniform(0, 2 * np.pi)
            inside &= (xy - centres[core]) @ [np.cos(angle), np.sin(angle)] < 2.5
        logs[inside] = _core(xy[inside], distance[inside], person, study, rng)
    logs += rng.normal(0, 0.12, len(study.mz)) + rng.normal(0, 0.2)  # the slide
    logs += rng.normal(0, 0.15, (len(xy), 1))  # the laser shot
    ppm = drift_ppm * (rng.uniform(-0.5, 0.5) + np.linspace(-1, 1, len(xy)))
    mz = study.mz * (1 + 1e-6 * (ppm[:, None] + rng.normal(0, 3, logs.shape)))
    write_slide(path, xy + ORIGIN, mz, np.exp(logs), PIXEL)


def _core(
    xy: np.ndarray, radius: np.ndarray, person: int, study: _Study, rng: np.random.Generator
) -> np.ndarray:
    """Log intensities (pixel, peak). Arrangement only reorders a peak's values within the core."""
    x, y = (xy - xy.min(0)).T
    noise = rng.normal(size=(20, 20, len(study.mz)))
    shape = ndimage.gaussian_filter(noise, (1.5, 1.5, 0), mode="wrap")[y, x]
    if study.follows is not None:
        shape = _in_groups(shape, (y, x), study.follows[person], study.planted, rng)
    shape = radius[:, None] if study.rim else shape
    shape = (shape - shape.mean(0)) / shape.std(0)
    share = study.pattern[person]
    order = np.sqrt(share) * shape + np.sqrt(1 - share) * rng.normal(size=(len(xy), len(share)))
    values = np.sort(rng.normal(0, 0.4, order.shape), 0)
    texture = np.take_along_axis(values, order.argsort(0).argsort(0), 0)
    amount = np.where(study.matrix, -0.7, rng.normal(0, 0.25))  # tissue suppresses the matrix
    return study.height + amount + study.level[person] + rng.normal(0, 0.12, len(share)) + texture


def _in_groups(
    shape: np.ndarray, at: tuple, follows: np.ndarray, planted: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Every ten peaks partly share their patches. The planted ones are one such group."""
    order = np.r_[planted, np.setdiff1d(range(len(follows)), planted)]
    group = order.argsort() // PLANTED
    noise = rng.normal(size=(20, 20, group.max() + 1))
    common = ndimage.gaussian_filter(noise, (1.5, 1.5, 0), mode="wrap")[at][:, group]
    return follows * common + np.sqrt(1 - follows**2) * shape


def _write_tables(folder: Path, cores: pd.DataFrame, case: np.ndarray, study: _Study) -> None:
    person = cores["person"].to_numpy()
    cores["sample"] = [f"simulated_core{index + 1:03}" for index in range(len(cores))]
    cores["patient"] = [f"simulated_{n + 1:03}" if n >= 0 else "simulated_liver" for n in person]
    cores["label"] = np.where(person < 0, "", np.where(case[person], "case", "control"))
    cores["role"] = np.where(person < 0, "qc", "sample")
    cores[["x", "y"]] += np.array(ORIGIN)
    sheet = ["sample", "patient", "label", "role", "file", "row", "column"]
    write_csv(cores[sheet], folder / "samples.csv")
    write_csv(cores[[*sheet, "x", "y", "lost"]], folder / "true_cores.csv")
    patients = cores[person >= 0][["patient", "label", "file"]].drop_duplicates()
    write_csv(patients, folder / "patients.csv")
    write_peaks(folder, study.mz, study.matrix, study.planted)
    with atomic(folder / "map.xlsx") as partial, pd.ExcelWriter(partial, "openpyxl") as book:
        for file, slide in cores.groupby("file"):
            drawn = np.full((slide["row"].max(), slide["column"].max()), "", object)
            drawn[slide["row"] - 1, slide["column"] - 1] = slide["patient"]
            title = Path(str(file)).stem
            pd.DataFrame(drawn).to_excel(book, sheet_name=title, header=False, index=False)
