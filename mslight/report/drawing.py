"""Small pictures for a patient's page, as plain SVG and PNG: Matplotlib would take far longer."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from mslight.methods.base import Portrait

WIDTH, HALF = 800, 90  # of a trace's picture, and the height of each of its two halves
MOST_PIXELS = 360  # a side of an image


@dataclass(frozen=True)
class Trace:
    """A spectrum in the units of its SVG.

    Args:
        line: The path of the spectrum, above the axis.
        mirrored: That of the peaks beneath.
        ticks: Places along the axis, with their m/z.
        marks: The places of the listed features.
    """

    line: str
    mirrored: str
    ticks: list[tuple[int, str]]
    marks: list[int]


def trace(portrait: Portrait) -> Trace:
    assert portrait.trace is not None and portrait.mirrored is not None
    (mz, height), (peaks, usual) = portrait.trace.T, portrait.mirrored.T

    def across(values: np.ndarray) -> np.ndarray:
        return np.interp(values, [mz[0], mz[-1]], [0, WIDTH]).round().astype(int)

    unit, highest = HALF / (max(height.max(), usual.max()) or 1), np.zeros(WIDTH + 1)
    np.maximum.at(highest, across(mz), height * unit)
    drawn = np.unique(across(mz))
    line = "M" + "L".join(f"{x} {-highest[x]:.0f}" for x in drawn)
    sticks = zip(across(peaks), (usual * unit).round(), strict=True)
    step = float(f"{np.ptp(mz) / 7:.0e}")
    ticks = np.arange(np.ceil(mz[0] / step) * step, mz[-1], step)
    return Trace(
        line,
        "".join(f"M{x} 0v{y:.0f}" for x, y in sticks if y > 0),
        [(x, f"{tick:g}") for x, tick in zip(across(ticks), ticks, strict=True)],
        across(portrait.marks[:, 0]).tolist(),
    )


def png(image: np.ndarray) -> str:
    """(y, x, 3) from 0 to 1, as a data URL."""
    picture, file = Image.fromarray((255 * image).astype(np.uint8)), io.BytesIO()
    picture.thumbnail((MOST_PIXELS, MOST_PIXELS))
    picture.quantize(32).save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
