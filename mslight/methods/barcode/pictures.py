"""Barcodes as pictures."""

from pathlib import Path

import numpy as np
from PIL import Image

from mslight.figure import Picture, shorten, subplots
from mslight.io.files import atomic


def save_barcode(barcode: np.ndarray, path: Path) -> None:
    """`barcode` is (3, height, width) in 0..1. Cells are enlarged by a whole factor."""
    factor = max(1, 256 // barcode.shape[2])
    pixels = (255 * barcode).round().astype(np.uint8).repeat(factor, 1).repeat(factor, 2)
    with atomic(path) as partial:
        Image.fromarray(pixels.transpose(1, 2, 0)).save(partial)


def gallery(barcodes: np.ndarray, samples: np.ndarray, labels: np.ndarray) -> Picture:
    classes = np.unique(labels)[:5]
    figure, axes = subplots(len(classes), 5, (9, 2 * len(classes)))
    for name, line in zip(classes, np.atleast_2d(axes), strict=True):
        rows = np.flatnonzero(labels == name)
        shown = [
            (shorten(samples[r], 20), barcodes[r]) for r in rows[:: max(1, len(rows) // 4)][:4]
        ]
        shown.insert(
            0, (f"Mean of {shorten(name, 16) or 'unlabelled'}", barcodes[rows].mean(axis=0))
        )
        for axis in line:
            axis.set_axis_off()
        for axis, (title, image) in zip(line, shown, strict=False):
            axis.imshow(image.transpose(1, 2, 0).clip(0, 1), interpolation="nearest")
            axis.set_title(title, fontsize=8)
    caption = "Barcodes: each class's mean, then examples. A cell is a peak; darker is stronger."
    return Picture("barcodes", caption, figure)
