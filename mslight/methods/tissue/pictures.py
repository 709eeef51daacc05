"""Sections with their regions, their segments, and their ion images."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from shapely import get_coordinates, get_parts, get_rings

from mslight.figure import Picture, colour, shorten, subplots
from mslight.io.regions import outline
from mslight.methods.imaging.pictures import legend, scale_bar, show
from mslight.methods.tissue.measure import Section
from mslight.methods.tissue.segments import Segments

TISSUE = "#e6194b"
GREYS = LinearSegmentedColormap.from_list("greys", ["0", "0.85"])  # white is not measured


def section(own: Section, labels: dict[str, str], classes: list[str], name: str) -> Picture:
    """The whole slide's ion image. `labels` has the class of each of the section's regions."""
    scan = own.scan
    figure, axes = subplots(1, 2, (10, 5.2))
    shown = np.where(scan.measured, scan.tic, np.nan)
    show(axes[0], shown, scan.origin, cmap=GREYS, **_range(shown))
    _trace(axes[0], own.tissue, own.origin, TISSUE)
    scale_bar(axes[0], scan.tic.shape[1], scan.pixel_size)
    contrast = _contrast(own)
    show(axes[1], contrast, own.origin, cmap=GREYS, **_range(contrast))
    colours = {label: colour(classes.index(label)) for label in labels.values()}
    for region, label in labels.items():
        _trace(axes[1], own.regions[region], own.origin, colours[label])
    axes[0].set_title("Total ion count", size=10)
    axes[1].set_aspect(axes[0].get_aspect())
    axes[1].set_title("The ions that vary most (first principal component)", size=10)
    figure.suptitle(shorten(own.name, 80))
    legend(figure, {"tissue found": TISSUE} | colours)
    caption = f"Section {own.name} on its slide, with any regions. Check that the outlines fit."
    return Picture(name, caption, figure)


def _contrast(own: Section) -> np.ndarray:
    """(y, x): anatomy, which the total ion count may not show."""
    mask = own.patches_in()
    roots = np.sqrt(np.asarray(own.patches()).clip(0))
    roots -= roots[mask].mean(0)
    first = np.linalg.eigh(roots[mask].T @ roots[mask])[1][:, -1]
    return np.where(own.tissue, own.enlarged(roots @ first), np.nan)


def _range(image: np.ndarray) -> dict[str, float]:
    return dict(zip(("vmin", "vmax"), np.nanquantile(image, [0.01, 0.99]), strict=True))


def _trace(axes: Any, mask: np.ndarray, origin: np.ndarray, edge: str) -> None:
    rings = [get_coordinates(ring) + origin - 0.5 for ring in get_rings(get_parts(outline(mask)))]
    axes.add_collection(LineCollection(rings, colors=edge, linewidths=1.4), autolim=False)


def segments(own: Section, found: Segments, mz: np.ndarray, name: str) -> Picture:
    count = len(found.spectra)
    figure, _ = subplots(size=(11, max(4.5, 0.95 * count + 0.8)))
    figure.clear()
    grid = figure.add_gridspec(count, 2, width_ratios=[2, 3])
    left, image = figure.add_subplot(grid[:, 0]), own.enlarged(found.image)
    style = {
        "cmap": ListedColormap([*map(colour, range(count))]),
        "vmin": -0.5,
        "vmax": count - 0.5,
    }
    show(left, np.where(own.tissue, image, np.nan), own.origin, **style)
    scale_bar(left, image.shape[1], own.scan.pixel_size)
    for number, (spectrum, leading) in enumerate(zip(found.spectra, found.leading, strict=True)):
        axes = figure.add_subplot(grid[number, 1])
        axes.vlines(mz, 0, spectrum, color=colour(number), lw=0.8)
        axes.plot(mz[leading], spectrum[leading], "v", color="black", ms=3)
        share, ions = (
            (image[own.tissue] == number).mean(),
            ", ".join(f"{v:.2f}" for v in mz[leading]),
        )
        axes.set_title(f"{number + 1}: {share:.0%} of the tissue; m/z {ions}", size=8, loc="left")
        axes.set(yticks=[], ylim=(0, 1.1 * found.spectra.max() or 1))
        axes.tick_params(labelbottom=number == count - 1, labelsize=8)
        axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("m/z")
    figure.suptitle(shorten(own.name, 80))
    caption = f"Segments of {own.name}, found without labels, with mean spectra and leading ions."
    return Picture(name, caption, figure)


def ion_images(features: list[str], titles: list[str], images: list[np.ndarray]) -> Picture:
    """Each section's `images` are (y, x, feature), NaN off the tissue."""
    figure, axes = subplots(
        len(features), len(images), (2 + 1.4 * len(images), 1.3 * len(features))
    )
    for row, line in enumerate(np.reshape(axes, (len(features), -1))):
        shades = _range(np.concatenate([image[..., row].ravel() for image in images]))
        for each, title, image in zip(line, titles, images, strict=True):
            each.imshow(image[..., row], interpolation="nearest", **shades)
            each.set(xticks=[], yticks=[], frame_on=False)
            each.set_title("" if row else shorten(title, 16), size=9)
        line[0].set_ylabel(shorten(features[row], 32), rotation=0, ha="right", va="center", size=9)
    caption = "Ion images of the most important peaks. A row shares one scale; yellow is high."
    return Picture("ion_images", caption, figure)
