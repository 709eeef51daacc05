"""Pictures in a page: a light copy of each, with tooltips that need no script."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mslight.figure import PRINT_DPI, Picture

PAGE_DPI = 100  # CSS pixels to an inch of the figure
SHARP_UP_TO = 2000  # pixels across in print; a wider figure is embedded at a third, not at half


@dataclass(frozen=True)
class Embedded:
    """A `png` in base64, its size in the page, and each tooltip's SVG outline and text."""

    png: str
    width: int
    height: int
    tips: list[tuple[str, str]]


def embed(picture: Picture, folder: Path, simulated: bool = False) -> Embedded:
    """Save the picture for print in `folder`, and give what the page shows of it."""
    if simulated:
        picture.figure.text(0.003, 0.003, "simulated data", fontsize=7, color="#a33")
    image = picture.save_for_print(folder)
    light = image.reduce(2 if image.width <= SHARP_UP_TO else 3)
    light = light.quantize(method=Image.Quantize.FASTOCTREE)
    # White is averaged with its near shades, and would show as a grey box.
    light.putpalette([255 if level >= 248 else level for level in light.getpalette() or []])
    light.save(png := io.BytesIO(), "png")
    scale = PAGE_DPI / PRINT_DPI
    width, height = round(image.width * scale), round(image.height * scale)
    tips = []
    for each in picture.tips:
        w, h = each.size * scale
        for (x, y), text in zip(each.corners * scale, each.texts, strict=True):
            tips.append((f"M{x:.1f} {height - y:.1f}h{w:.3g}v{-h:.3g}h{-w:.3g}z", text))
    return Embedded(base64.b64encode(png.getvalue()).decode(), width, height, tips)
