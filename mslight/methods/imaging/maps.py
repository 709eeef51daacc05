"""Calls, pixel by pixel: as pictures, as a table, as shares of the tissue and as outlines."""

import gzip
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.colors import ListedColormap, to_rgb

from mslight.figure import Picture, colour, shorten, subplots
from mslight.io.files import atomic, escape, write_csv
from mslight.io.regions import Region, outline, write_geojson
from mslight.methods.imaging.pictures import legend, scale_bar, show
from mslight.targets import Classes

FILES = ("maps", "pixels.csv.gz", "shares.csv")
IN_REPORT = 6
UNLIKE, UNLIKE_COLOUR = "unlike training", "#4d4d4d"


@dataclass(frozen=True)
class PixelMap:
    """The pixels of one picture: a section, or a slide of cores.

    Args:
        name: Of the picture.
        title: Says what was called.
        xy: (pixel, 2) in the file's coordinates.
        samples: (pixel,) the sample that each belongs to.
        probabilities: (pixel, class).
        called: (pixel,) class numbers; -1 where the pixel is unlike the training ones.
        pixel_size: x, y in micrometres; NaN if not known.
        to_image: The affine map (3, 2) from `[x, y, 1]` to the image that outlines are meant for.
        texts: x, y and what to write there.
    """

    name: str
    title: str
    xy: np.ndarray
    samples: np.ndarray
    probabilities: np.ndarray
    called: np.ndarray
    pixel_size: np.ndarray
    to_image: np.ndarray
    texts: tuple[tuple[Any, ...], ...] = ()

    def image(self, values: np.ndarray) -> np.ndarray:
        """A value per pixel as (y, x) from the least x and y; NaN elsewhere."""
        x, y = (self.xy - self.xy.min(0)).T
        image = np.full((y.max() + 1, x.max() + 1), np.nan)
        image[y, x] = values
        return image


def own_grid(origin: np.ndarray) -> np.ndarray:
    """`to_image` for an image of the slide whose top left pixel is the file's (1, 1).

    A file that counts from 0, or from below, starts there instead.
    """
    return np.vstack([np.eye(2), 0.5 - np.minimum(origin, 1)])


def file_name(sample: str, taken: set[str]) -> str:
    """A safe name that is not yet `taken`, in any letter case, and now is."""
    name = stem = re.sub(r"[^\w.-]|^\.", "_", sample)[:60]
    number = 1
    while name.casefold() in taken:
        name = f"{stem}_{(number := number + 1)}"
    taken.add(name.casefold())
    return name


def write_maps(folder: Path, maps: Iterable[PixelMap], target: Classes) -> list[Picture]:
    """Write `FILES`, one map at a time, and give the first pictures."""
    shown, shares, taken = list[Picture](), list[pd.DataFrame](), set[str]()
    with (
        atomic(folder / "pixels.csv.gz") as partial,
        gzip.open(partial, "wt", compresslevel=3, encoding="utf-8", newline="") as stream,
    ):
        for each in maps:
            _table(each, target.names).to_csv(stream, header=not shares, index=False)
            shares.append(_shares(each, target.names))
            picture = _picture(each, file_name(each.name, taken), target)
            picture.save(folder / "maps")
            _write_outlines(each, target.names, folder / "maps" / f"{picture.name}.geojson")
            if len(shown) < IN_REPORT:
                shown.append(Picture(f"map_{picture.name}", picture.caption, picture.figure))
    write_csv(pd.concat(shares), folder / "shares.csv")
    return shown


def _table(each: PixelMap, classes: list[str]) -> pd.DataFrame:
    codes, samples = pd.factorize(each.samples)
    columns = {
        "sample": np.array([*map(escape, samples)], object)[codes],
        "x": each.xy[:, 0],
        "y": each.xy[:, 1],
        **{f"p_{name}": p.round(6) for name, p in zip(classes, each.probabilities.T, strict=True)},
        "predicted": np.array([*map(escape, classes), ""], object)[each.called],
        "unlike_training": each.called < 0,
    }
    return pd.DataFrame(columns)


def _shares(each: PixelMap, classes: list[str]) -> pd.DataFrame:
    columns = [f"share_{name}" for name in [*classes, "unlike_training"]]
    by_sample = pd.DataFrame(np.eye(len(columns))[each.called], columns=columns).groupby(
        each.samples, sort=False
    )
    table = by_sample.size().to_frame("pixels").join(by_sample.mean().round(4))
    return table.reset_index(names="sample")


def colours(classes: list[str]) -> dict[str, str]:
    return {name: colour(index) for index, name in enumerate(classes)} | {UNLIKE: UNLIKE_COLOUR}


def _write_outlines(each: PixelMap, classes: list[str], path: Path) -> None:
    def placed(corners: np.ndarray) -> np.ndarray:
        return np.c_[corners + each.xy.min(0) - 0.5, np.ones(len(corners))] @ each.to_image

    called, names = each.image(each.called), [*classes, UNLIKE]
    regions = [
        Region(names[k], names[k], shapely.transform(outline(called == k), placed))
        for k in np.unique(each.called)
    ]
    rgb = {n: [round(255 * v) for v in to_rgb(c)] for n, c in colours(classes).items()}
    write_geojson(regions, rgb, path)


def _picture(each: PixelMap, name: str, target: Classes) -> Picture:
    by_name, origin = colours(target.names), each.xy.min(0)
    called = each.image(each.called % len(by_name))
    side = float(np.clip(0.45 * np.sqrt(len(each.texts)), 4.2, 12))
    height = side * np.clip(called.shape[0] / called.shape[1], 0.4, 1.5)
    figure, (left, right) = subplots(1, 2, (2 * side + 1.2, height + 1.4))
    palette = ListedColormap(list(by_name.values()))
    show(left, called, origin, cmap=palette, vmin=-0.5, vmax=len(by_name) - 0.5)
    for x, y, text in each.texts:
        left.text(x, y, text, size=6, color="white", ha="center", va="center", in_layout=False)
    chance = each.probabilities[:, target.names.index(target.positive)]
    image = each.image(np.where(each.called < 0, np.nan, chance))
    shades = show(right, image, origin, cmap="viridis", vmin=0, vmax=1)
    figure.colorbar(shades, shrink=0.7, label=f"Probability of {shorten(target.positive, 24)}")
    scale_bar(left, called.shape[1], each.pixel_size)
    right.set_aspect(left.get_aspect())
    figure.suptitle(shorten(each.title, 90))
    legend(figure, by_name)
    return Picture(name, f"{each.title}: the class at each pixel, and its probability.", figure)
