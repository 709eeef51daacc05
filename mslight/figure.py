"""Figures in one style, made without pyplot so that no window or global state is involved.

matplotlib is imported only to draw, since it takes a tenth of a prediction's time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from mslight.io.files import atomic, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# For further classes, from Tol's muted and vibrant palettes. Their shapes differ too.
MORE_COLOURS = ["#882255", "#999933", "#332288", "#44AA99", "#EE3377", "#663300", "#117733",
                "#AA4499", "#DDCC77"]  # fmt: skip
SHAPES = "os^Dv"
LINES = ["-", "--", "-.", ":"]  # which also part curves in black and white
GREY = "#8a8f98"
MOST_CELLS = 20_000  # of an image whose numbers are written out; a larger one is a photograph
PRINT_DPI, PREVIEW_DPI = 300, 110
MOST_VECTOR_DOTS = 1500  # in one series; more become an image within the SVG
MOST_IN_LEGEND = 48
TIP = 0.09  # inches across a dot's tooltip
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none"}


def colour(index: int) -> str:
    palette = COLOURS + MORE_COLOURS
    return palette[index % len(palette)]


def shape(index: int) -> str:
    return SHAPES[index % len(SHAPES)]


def subplots(rows: int = 1, columns: int = 1, size: tuple[float, float] = (5, 3.8)) -> Any:
    """(figure, axes), as from `pyplot.subplots`."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots(rows, columns)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shorten(text: str, most: int = 40) -> str:
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}…{text[-half:]}"


def legend_beside(axis: Any, handles: Sequence[Any], names: Sequence[str], title: str = "") -> None:
    """To the right of the axes, where it hides nothing. An unnamed single group needs none."""
    if any(names):
        texts = [shorten(name, 22) or "none" for name in names[:MOST_IN_LEGEND]]
        more = f" ({len(texts)} of {len(names)})" if len(texts) < len(names) else ""
        axis.legend(
            handles[: len(texts)], texts, title=title + more, ncols=-(-len(texts) // 16),
            loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, title_fontsize=8, frameon=False,
            markerscale=1.5, labelspacing=0.3, handletextpad=0.3, columnspacing=0.8,
        )  # fmt: skip


@dataclass(frozen=True)
class Tips:
    """What a page says of the places that a reader points at.

    Args:
        axis: The axes.
        centres: (place, 2) in the axes' units.
        texts: One for each place.
        extent: The width and height of each in those units; by default, those of a dot.
    """

    axis: Any
    centres: np.ndarray
    texts: Sequence[str]
    extent: tuple[float, float] | None = None

    @property
    def size(self) -> np.ndarray:
        """In pixels of the drawn figure."""
        if self.extent is None:
            return np.full(2, TIP * self.axis.figure.dpi)
        return np.ptp(self.axis.transData.transform([(0, 0), self.extent]), axis=0)

    @property
    def corners(self) -> np.ndarray:
        """The lower left ones, in pixels."""
        return self.axis.transData.transform(self.centres) - self.size / 2


@dataclass
class Picture:
    name: str  # of the file, without its extension
    caption: str
    figure: "Figure"
    numbers: pd.DataFrame | None = None  # what it shows; by default, read from the figure
    tips: list[Tips] = field(default_factory=list)

    def save(self, folder: Path) -> Path:
        """A PNG for the screen."""
        self._save_png(folder, PREVIEW_DPI)
        return folder / f"{self.name}.png"

    def save_for_print(self, folder: Path) -> Image.Image:
        """A PNG at 300 dpi, which it also gives, with an SVG and the numbers beside it."""
        import matplotlib
        from matplotlib.collections import QuadMesh

        image = self._save_png(folder, PRINT_DPI)
        for dots in (each for axis in self.figure.axes for each in axis.collections):
            if isinstance(dots, QuadMesh) or len(np.asarray(dots.get_offsets())) > MOST_VECTOR_DOTS:
                dots.set_rasterized(True)
        with matplotlib.rc_context(_STYLE), atomic(folder / f"{self.name}.svg") as partial:
            self.figure.savefig(partial, dpi=PRINT_DPI, format="svg")
        numbers = _drawn(self.figure) if self.numbers is None else self.numbers
        write_csv(numbers, folder / f"{self.name}.csv")
        return image

    def _save_png(self, folder: Path, dpi: int) -> Image.Image:
        import matplotlib
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.text import Text

        for text in self.figure.findobj(Text):
            text.set_parse_math(text.get_text().startswith(r"$\mathdefault"))  # log-axis ticks
        self.figure.set_dpi(dpi)
        with matplotlib.rc_context(_STYLE):
            pixels, size = FigureCanvasAgg(self.figure).print_to_buffer()
        self.figure.set_layout_engine(None)  # laying out is half of the work, so it is done once
        FigureCanvasAgg(self.figure)  # lets go of the pixels
        image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
        with atomic(folder / f"{self.name}.png") as partial:
            image.save(partial, dpi=(dpi, dpi), compress_level=1)
        return image


def _drawn(figure: "Figure") -> pd.DataFrame:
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
    from matplotlib.collections import LineCollection, PathCollection
    from matplotlib.container import BarContainer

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
