"""A simulated study of tissue sections: imzML slides, in half of which a lesion is planted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

from mslight.errors import InputError
from mslight.io.files import write_csv
from mslight.io.regions import Region, outline, write_geojson
from mslight.methods.imaging.simulate import random_peaks, write_peaks, write_slide
from mslight.progress import track

PLANTED = 10
KINDS = 3  # of healthy tissue
FOCUS = 0.04  # share of every section that has a spectrum of its own, and means nothing
PIXEL = 50.0  # micrometres
MATRIX, NORMAL, LESION = 0, 1, 2  # in the true masks


@dataclass
class _Study:
    mz: np.ndarray  # (peak,)
    matrix: np.ndarray  # (peak,), whether it is a matrix peak
    height: np.ndarray  # (peak,), log intensity
    kinds: np.ndarray  # (kind, peak), log fold change
    lesion: np.ndarray  # (peak,), likewise
    shared: np.ndarray  # (factor, peak), ways in which patients differ


def simulate_tissue(
    folder: Path,
    seed: int = 0,
    patients: int = 40,
    pixels: int = 1000,
    n_peaks: int = 60,
    lesion: float = 0.1,
    effect: float = 0.4,
    per_slide: int = 1,
    regions: bool = False,
    drift_ppm: float = 60.0,
) -> dict[str, Any]:
    """Write a study and return its `data` options. SAMPLE_truth.png has 2 on the lesion.

    A section has about `pixels` of three kinds of healthy tissue, in shares that vary. On the share
    `lesion` of a tumour section, ten peaks change by `effect` (natural log) on average. Patients,
    kinds of tissue and single pixels each differ by about 0.3 in every peak. With `regions`, the
    sheet names each section's outlines instead of its label.
    """
    if n_peaks < 2 * PLANTED or pixels < 50 or not 0 < lesion <= 1:
        raise InputError("Simulate 20 peaks or more, 50 pixels or more, and a lesion of 0 to 1.")
    rng = np.random.default_rng(seed)
    study, case = _study(n_peaks, effect, rng), rng.permutation(patients) % 2 == 0
    folder.mkdir(parents=True, exist_ok=True)
    rows, side = [], int(1.45 * np.sqrt(pixels)) + 4
    for first in track(range(0, patients, per_slide), "Simulating slides"):
        people, file = range(first, min(first + per_slide, patients)), f"slide{first + 1}.imzML"
        drawn = [_section(side, pixels, lesion * case[n], study, rng) for n in people]
        logs = np.hstack([logs for logs, _ in drawn])
        logs += rng.normal(0, 0.1, n_peaks) + rng.normal(0, 0.15, (*logs.shape[:2], 1))
        mz = study.mz * (1 + 1e-6 * drift_ppm * rng.uniform(-1, 1))
        xy = np.argwhere(np.ones(logs.shape[:2]))[:, ::-1] + 1
        write_slide(folder / file, xy, mz, np.exp(logs).reshape(len(xy), -1), PIXEL)
        for place, (person, (_, truth)) in enumerate(zip(people, drawn, strict=True)):
            name = f"simulated_{person + 1:03}"
            _write_truth(
                np.pad(truth, [(0, 0), (place * side, (len(people) - place - 1) * side)]),
                folder,
                name,
            )
            row: dict[str, Any] = {"sample": name, "patient": name, "file": file}
            row |= {"x": place * side + side // 2, "y": side // 2} if per_slide > 1 else {}
            label = "tumour" if case[person] else "normal"
            rows.append(row | ({"regions": f"{name}.geojson"} if regions else {"label": label}))
    write_csv(pd.DataFrame(rows), folder / "samples.csv")
    write_peaks(folder, study.mz, study.matrix, np.flatnonzero(study.lesion))
    return {"samples": str(folder / "samples.csv"), "peaks": str(folder / "peaks.csv")}


def _study(peaks: int, effect: float, rng: np.random.Generator) -> _Study:
    mz, matrix = random_peaks(peaks, rng)
    lesion = np.zeros(peaks)
    planted = rng.choice(np.flatnonzero(~matrix), PLANTED, replace=False)
    lesion[planted] = effect * rng.choice([-1, 1], PLANTED)
    height = rng.normal(np.where(matrix, 6.5, 6), 0.7)
    kinds, shared = rng.normal(0, 0.3, (KINDS, peaks)), rng.normal(0, 0.075, (4, peaks))
    return _Study(mz, matrix, height, kinds, lesion, shared)


def _field(side: int, layers: int, width: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise (y, x, layer) with a standard deviation of 1, over `width` of the side."""
    coarse = rng.normal(size=(int(1 / width) + 2,) * 2 + (layers,))
    along = ndimage.zoom(np.eye(len(coarse)), (side / len(coarse), 1), order=3)
    field = np.einsum("ya,xb,abl->yxl", along, along, coarse, optimize=True)
    return field / field.std((0, 1))


def _blob(
    within: np.ndarray, centre: np.ndarray, count: float, rng: np.random.Generator
) -> np.ndarray:
    """The `count` pixels nearest to a centre, by a distance that is stretched and bent."""
    offsets = (np.indices(within.shape).T - centre).T * rng.uniform(0.85, 1.15, (2, 1, 1))
    distance = np.hypot(*offsets) * np.exp(0.1 * _field(len(within), 1, 0.25, rng)[..., 0])
    order = np.where(within, distance, np.inf).ravel().argsort().argsort()
    return order.reshape(within.shape) < min(round(count), within.sum())


def _section(
    side: int, pixels: int, lesion: float, study: _Study, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Log intensities (y, x, peak), and the true mask."""
    peaks, room = len(study.mz), np.pad(np.ones((side - 4, side - 4), bool), 2)
    tissue = _blob(room, np.full(2, side / 2), pixels * rng.uniform(0.8, 1.2), rng)
    sick, focus = (
        _blob(tissue, rng.choice(np.argwhere(tissue)), share * tissue.sum(), rng)
        for share in (lesion, FOCUS)
    )
    kind = (_field(side, KINDS, 0.25, rng) + rng.normal(0, 0.5, KINDS)).argmax(2)
    patient = rng.normal(size=4) @ study.shared + rng.normal(0, 0.26, peaks)
    change = study.kinds[kind] + patient + 0.08 * _field(side, peaks, 0.12, rng)
    change[sick] += study.lesion * rng.lognormal(0, 0.2) * rng.normal(1, 0.3, peaks)
    change[focus] += rng.normal(0, 0.2, peaks)
    # Tissue suppresses the matrix.
    on, off = np.where(study.matrix, -0.7, change), np.where(study.matrix, 0, -3.5)
    logs = study.height + np.where(tissue[..., None], on, off) + rng.normal(0, 0.3, change.shape)
    return logs, np.select([sick, tissue], [LESION, NORMAL], MATRIX).astype(np.uint8)


def _write_truth(truth: np.ndarray, folder: Path, name: str) -> None:
    Image.fromarray(truth).save(folder / f"{name}_truth.png")
    masks = {"normal": truth == NORMAL, "tumour": truth == LESION}
    regions = [Region(label, label, outline(mask)) for label, mask in masks.items() if mask.any()]
    write_geojson(
        regions, {"normal": [0, 114, 178], "tumour": [213, 94, 0]}, folder / f"{name}.geojson"
    )
