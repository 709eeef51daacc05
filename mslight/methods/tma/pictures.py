"""Slides with their cores, and ion images."""

import re
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from mslight.figure import GREY, Picture, colour, shorten, subplots
from mslight.io.sheet import Sheet
from mslight.io.tma_map import map_cells
from mslight.methods.tma.grid import fit_grid
from mslight.methods.tma.map_fit import ORIENTATIONS
from mslight.methods.tma.survey import Survey

UNNAMED = "#e6194b"


def slide(survey: Survey, cores: pd.DataFrame, name: str) -> Picture:
    """`cores` are the slide's rows of cores.csv."""
    figure, axes = subplots(size=_size(survey))
    _tissue(axes, survey, name)
    cores = cores.reindex(columns=["sample", "patient", "label", "row", "column", "x", "y"])
    cores = cores.fillna("")
    labels = sorted(set(cores["label"]) - {""})
    colours = {label: colour(index) for index, label in enumerate(labels)}
    ids = _without_common_start(list(cores["patient"]))
    for core, patient in zip(cores.itertuples(), ids, strict=True):
        text = f"{shorten(patient, 10)}\nr{core.row}c{core.column}".strip()
        _ring(axes, survey, (float(core.x), float(core.y)), colours.get(core.label, GREY), text)
    for centre in survey.centres[survey.entry < 0] + survey.origin:
        _ring(axes, survey, centre, UNNAMED, "?")
    key = (
        colours | {"no label": GREY} | ({"not in the sheet": UNNAMED} if -1 in survey.entry else {})
    )
    marks = [Line2D([], [], color=c, marker="o", mfc="none", mew=2, ls="") for c in key.values()]
    figure.legend(marks, map(shorten, key), loc="outside lower center", ncols=5, frameon=False)
    caption = (
        f"Slide {name}: tissue in grey, and each core with its patient, row and column. "
        "Compare the corners with the lab's map."
    )
    return Picture(f"slide_{name}", caption, figure)


def mismatch(survey: Survey, sheet: Sheet, name: str, orientation: str) -> Picture:
    """The cores found, beside the map that could not be laid on them."""
    width, height = _size(survey)
    figure, (left, right) = subplots(1, 2, (1.8 * width, height))
    _tissue(left, survey, f"{name}: {len(survey.centres)} cores found")
    for centre, (row, column) in zip(
        survey.centres, fit_grid(survey.centres).numbers(), strict=True
    ):
        _ring(left, survey, centre + survey.origin, colour(row % 2), f"r{row}c{column}")
    cells = ORIENTATIONS[orientation](map_cells(sheet))
    ids = _without_common_start(list(sheet.text("patient" if sheet.has("patient") else "sample")))
    right.imshow(cells >= 0, cmap="Blues", vmin=0, vmax=4)
    for row, column in np.argwhere(cells >= 0):
        right.text(column, row, shorten(ids[cells[row, column]], 8), size=7, ha="center")
    right.set(title=f"The map ({orientation}): {(cells >= 0).sum()} cores", xticks=[], yticks=[])
    return Picture(f"mismatch_{name}", f"Slide {name} and its map.", figure)


def ion_images(features: list[str], classes: dict[str, np.ndarray]) -> Picture:
    """`classes` has the images (feature, core, y, x) of each class, NaN off the tissue."""
    size = (2 + 4.2 * len(classes), 0.6 + 0.62 * len(features))
    figure, axes = subplots(len(features), len(classes), size)
    figure.get_layout_engine().set(wspace=0.1)
    for row, line in enumerate(np.reshape(axes, (len(features), -1))):
        low, high = np.nanquantile(np.concatenate([c[row] for c in classes.values()]), [0.02, 0.98])
        for each, (name, images) in zip(line, classes.items(), strict=True):
            each.imshow(np.hstack(images[row]), vmin=low, vmax=high, interpolation="nearest")
            each.set(xticks=[], yticks=[], frame_on=False, title=shorten(name) if not row else "")
        label = "\n".join(shorten(text, 32) for text in features[row].splitlines())
        line[0].set_ylabel(label, rotation=0, ha="right", va="center", size=9)
    caption = (
        "Ion images of the most important peaks, in cores of up to eight patients per class, "
        "taken evenly through the cohort. A row shares one scale; yellow is high."
    )
    return Picture("ion_images", caption, figure)


def _size(survey: Survey) -> tuple[float, float]:
    """Inches in which a core has room for its text."""
    width, height = np.clip(np.array(survey.tissue.shape[::-1]) / survey.diameter * 0.55, 4, 20)
    return width + 0.6, height + 1.1


def _tissue(axes: Any, survey: Survey, title: str) -> None:
    (left, top), (height, width) = survey.origin - 0.5, survey.tissue.shape
    extent = (left, left + width, top + height, top)
    image = np.where(survey.measured, survey.tissue, np.nan)
    axes.imshow(image, cmap="Greys", vmin=-0.1, vmax=2.8, extent=extent, interpolation="nearest")
    axes.set(title=shorten(title, 60), xlabel="x", ylabel="y")


def _ring(axes: Any, survey: Survey, centre: Any, edge: str, text: str) -> None:
    axes.add_artist(Circle(centre, 0.55 * survey.diameter, fill=False, color=edge, lw=1.6))
    axes.text(*centre, text, size=7, ha="center", va="center", in_layout=False)


def _without_common_start(ids: list[str]) -> list[str]:
    """STUDY_2024_017 as 017, if all long ids start so."""
    starts = {re.sub(r"[^_\- ]*$", "", text) for text in ids if len(text) > 10}
    start = starts.pop() if len(starts) == 1 else ""
    return [text.removeprefix(start) or text for text in ids]
