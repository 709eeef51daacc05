"""Figures in one style, made without pyplot so that no window or global state is involved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.text import Text

from mslight.io.files import atomic, write_csv

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
LINES = ["-", "--", "-.", ":"]  # which also part curves in black and white
GREY = "#8a8f98"
MOST_CELLS = 20_000  # of an image whose numbers are written out; a larger one is a photograph


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def subplots(rows: int = 1, columns: int = 1, size: tuple[float, float] = (5, 3.8)) -> Any:
    """(figure, axes), as from `pyplot.subplots`."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shorten(text: str, most: int = 40) -> str:
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


@dataclass
class Picture:
    name: str  # of the file, without its extension
    caption: str
    figure: Figure
    numbers: pd.DataFrame | None = None  # what it shows; by default, read from the figure

    def save(self, folder: Path, for_print: bool = False) -> Path:
        """A PNG; `for_print`, with an SVG and the numbers beside it."""
        for text in self.figure.findobj(Text):
            text.set_parse_math(text.get_text().startswith(r"$\mathdefault"))  # log-axis ticks
        with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
            for kind in ("png", "svg") if for_print else ("png",):
                with atomic(folder / f"{self.name}.{kind}") as partial:
                    self.figure.savefig(partial, dpi=110 if kind == "png" else 200, format=kind)
                self.figure.set_layout_engine("none")  # laying out is half of the work
        if for_print:
            numbers = _drawn(self.figure) if self.numbers is None else self.numbers
            write_csv(numbers, folder / f"{self.name}.csv")
        return folder / f"{self.name}.png"


def _drawn(figure: Figure) -> pd.DataFrame:
    """`panel, series, x, y`, and an image's `value`."""
    parts = [
        pd.DataFrame(np.asarray(points), columns=["x", "y", "value"][: np.shape(points)[1]]).assign(
            panel=axis.get_title() or place, series=number if label[:1] in "_" else label
        )
        for place, axis in enumerate(figure.axes, 1)
        for number, (label, points) in enumerate(_series(axis), 1)
        if len(points)
    ]
    numbers = pd.concat(parts or [pd.DataFrame(columns=["panel", "series", "x", "y"])])
    return numbers.set_index(["panel", "series"]).reset_index()


def _series(axis: Any) -> Iterator[tuple[Any, Any]]:
    for line in axis.lines:
        if line.get_transform() == axis.transData:  # not a guide across the whole panel
            yield line.get_label(), line.get_xydata()
    for each in axis.collections:
        if isinstance(each, PathCollection):
            yield each.get_label(), each.get_offsets()
        elif isinstance(each, LineCollection):
            yield each.get_label(), [point for line in each.get_segments() for point in line]
    for bars in (each for each in axis.containers if isinstance(each, BarContainer)):
        yield str(bars.get_label()), np.c_[[bar.get_center() for bar in bars], bars.datavalues]
    for cells in (image.get_array() for image in axis.images):
        if cells.ndim == 2 and cells.size <= MOST_CELLS:
            yield "", np.c_[np.argwhere(np.ones(cells.shape))[:, ::-1], np.ravel(cells)]
