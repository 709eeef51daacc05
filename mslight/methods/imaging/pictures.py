"""Pictures of any slide: its mass drift, and images in the file's coordinates."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from mslight.figure import GREY, Picture, colour, shorten, subplots


def drift(slides: dict[str, np.ndarray]) -> list[Picture]:
    """`slides` has the correction (y, x) in ppm, NaN where none was made."""
    corrected = {name: pd.DataFrame(ppm).median(axis=1).dropna() for name, ppm in slides.items()}
    corrected = {name: line for name, line in corrected.items() if len(line)}
    if not corrected:
        return []
    figure, axes = subplots(size=(6, 3.2))
    lines = [axes.plot(ppm, color=colour(i))[0] for i, ppm in enumerate(corrected.values())]
    axes.axhline(0, color=GREY, lw=0.8)
    axes.set(xlabel="Line of pixels, from the top", ylabel="Mass drift (ppm)")
    if len(lines) <= 7:
        axes.legend(lines, map(shorten, corrected), frameon=False, fontsize=8)
    return [Picture("mass_drift", "The mass drift that was corrected on each slide.", figure)]


def show(axes: Any, image: np.ndarray, origin: np.ndarray, **style: Any) -> Any:
    """`origin` is the file's x, y of image[0, 0]."""
    (left, top), (height, width) = origin - 0.5, image.shape[:2]
    extent = (left, left + width, top + height, top)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    return axes.imshow(image, extent=extent, interpolation="nearest", **style)


def scale_bar(axes: Any, width: int, pixel_size: np.ndarray) -> None:
    """A round length near a fifth of `width` pixels, below the picture."""
    known = np.isfinite(pixel_size).all()
    step = pixel_size[0] if known else 1
    rough = max(width / 5, 1) * step
    power = 10 ** np.floor(np.log10(rough))
    length = max(first * power for first in (1, 2, 5) if first * power <= rough)
    text = f"{length:g} {'µm' if known else 'px'}"
    shifted = offset_copy(axes.transAxes, axes.figure, y=-20, units="points")  # under the ticks
    below = {"bbox_to_anchor": (1, 0), "bbox_transform": shifted, "frameon": False}
    bar = AnchoredSizeBar(axes.transData, length / step, text, "upper right", **below)
    axes.add_artist(bar).set_clip_on(False)
    axes.set_aspect(pixel_size[1] / pixel_size[0] if known else 1)


def legend(figure: Any, colours: dict[str, Any]) -> None:
    marks = [Patch(color=each) for each in colours.values()]
    figure.legend(marks, map(shorten, colours), loc="outside lower center", ncols=4, frameon=False)
