"""Simulated gel scans: one gel, real or drawn, warped anew for each patient, with planted spots."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

from mslight.io.files import atomic, write_csv
from mslight.io.gel import read_gel
from mslight.methods.gel.spots import find_spots


def draw_gel(rng: np.random.Generator, side: int, spots: int) -> tuple[np.ndarray, np.ndarray]:
    """An image in about 0..1 with streaks and uneven stain, and its spots' x, y."""
    xy, axis = rng.uniform(0.06, 0.94, (spots, 2)) * side, np.arange(side)
    heights = 0.6 * rng.beta(1, 4, spots) + 0.03
    widths = rng.uniform(1.8, 2.6, (spots, 2)) * (1 + heights[:, None])
    tails = widths * np.where(rng.random((spots, 1)) < 0.5, [15, 0.7], [0.7, 15])
    image = 0.08 + 0.03 * _smooth_noise(rng, (side, side), 3)
    for height, width in ((heights, widths), (0.2 * heights * (heights > 0.3), tails)):
        across, down = np.exp(-0.5 * ((axis - xy.T[..., None]) / width.T[..., None]) ** 2)
        image += (down.T * height) @ across
    return image.astype(np.float32), xy


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], knots: int) -> np.ndarray:
    """Between -1 and 1, with about `knots` bumps a side."""
    field = ndimage.zoom(rng.normal(size=(knots, knots)), np.divide(shape, knots), mode="reflect")
    return field / np.abs(field).max()


def warp(image: np.ndarray, rng: np.random.Generator, most: float) -> tuple[np.ndarray, np.ndarray]:
    """A smoothly warped copy, and where each of its pixels came from: (2, y, x) as y, x."""
    shift = np.array([_smooth_noise(rng, image.shape, 4) for _ in range(2)])
    source = np.indices(image.shape) + most * shift / np.hypot(*shift).max()
    return ndimage.map_coordinates(image, source, order=3, mode="nearest"), source


def restain(image: np.ndarray, rng: np.random.Generator, noise: float = 0.004) -> np.ndarray:
    """Another load, response, background and noise."""
    stained = rng.uniform(0.7, 1) * image.clip(0) ** rng.uniform(0.9, 1.1)
    stained *= 1 + 0.15 * _smooth_noise(rng, image.shape, 3)
    haze = 0.03 * (1 + _smooth_noise(rng, image.shape, 3))
    return stained + haze + rng.normal(0, noise, image.shape)


def _planted(image: np.ndarray, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Spots of middling strength, apart from their neighbours and the image's edge."""
    spots = find_spots(image)
    xy, spots["radius"] = spots[["x", "y"]].to_numpy(), np.sqrt(spots["area"] / np.pi)
    apart = KDTree(xy).query(xy, [2])[0][:, 0] > 1.5 * spots["radius"]
    central = (np.abs(xy / image.shape[::-1] - 0.5) < 0.42).all(axis=1)
    return spots[apart & central & spots["density"].between(0.1, 0.45)].sample(
        count, random_state=rng
    )


def simulate_gel(
    folder: Path,
    seed: int = 0,
    patients: int = 20,
    template: str | None = None,
    side: int = 400,
    spots: int = 200,
    planted: int = 10,
    fold_change: float = 2.0,
    shift: float = 15.0,
) -> dict[str, Any]:
    """`template` is a real scan to start from. truth.csv has the planted spots on each gel."""
    rng = np.random.default_rng(seed)
    image = draw_gel(rng, side, spots)[0] if template is None else read_gel(template)
    image = image / image.max()
    changed = _planted(image, planted, rng)
    background = ndimage.grey_opening(image, 6 * round(changed["radius"].median()) + 1)
    y, x = np.indices(image.shape)
    effect = sum(
        (-1) ** n * np.exp(-((np.hypot(x - spot.x, y - spot.y) / (1.2 * spot.radius)) ** 4))
        for n, spot in enumerate(changed.itertuples())
    )
    ids, truth = [f"simulated_{number + 1:03d}" for number in range(patients)], []
    for number, sample in enumerate(ids):
        person = ndimage.gaussian_filter(rng.normal(size=image.shape), changed["radius"].median())
        factor = np.exp(0.15 * person / person.std()) * fold_change ** (effect * (number % 2))
        warped, source = warp(background + (image - background) * factor, rng, shift)
        with atomic(folder / f"{sample}.tif") as partial:
            dark = 65535 * (1 - 0.7 * restain(warped, rng)).clip(0, 1)
            tifffile.imwrite(partial, dark.astype(np.uint16))
        for n, spot in enumerate(changed.itertuples()):
            place = np.hypot(source[1] - spot.x, source[0] - spot.y).argmin()
            truth.append({"sample": sample, "spot": n, "x": x.flat[place], "y": y.flat[place]})
    labels = np.resize(["control", "case"], patients)
    sheet = {"sample": ids, "patient": ids, "label": labels, "file": [f"{s}.tif" for s in ids]}
    write_csv(pd.DataFrame(sheet), folder / "samples.csv")
    write_csv(pd.DataFrame(truth), folder / "truth.csv")
    return {"samples": str(folder / "samples.csv")}
