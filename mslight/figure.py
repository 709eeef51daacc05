"""Figures in one style, made without pyplot so that no window or global state is involved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from mslight.io.files import atomic

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#8a8f98"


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

    def save(self, folder: Path) -> Path:
        path = folder / f"{self.name}.png"
        for text in self.figure.findobj(Text):
            text.set_parse_math(text.get_text().startswith(r"$\mathdefault"))  # log-axis ticks
        with atomic(path) as partial, matplotlib.rc_context({"text.parse_math": False}):
            self.figure.savefig(partial, dpi=110)
        return path
