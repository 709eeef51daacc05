"""Regions that someone drew on a section: QuPath's GeoJSON, or a mask image."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from PIL import Image

from mslight.errors import InputError
from mslight.io.files import write_text
from mslight.io.formats import GZIP_START
from mslight.io.qupath import read_annotations
from mslight.io.sheet import read_sheet

MAX_MASK_VALUES = 32
LANDMARK_COLUMNS = ("image_x", "image_y", "x", "y")
MISFIT = 3.0  # pixels of the slide by which a landmark may miss
_BLACK, _WHITE = 0, 0xFFFFFF


@dataclass(frozen=True)
class Region:
    """Coordinates are an image's: (0, 0) is the top left corner of its top left pixel.

    Args:
        name: Unique within its file.
        label: Its class; empty if it has none.
        outline: A shapely polygon, or several.
        mask: (y, x), instead of an outline.
    """

    name: str
    label: str
    outline: Any = None
    mask: np.ndarray | None = None

    @property
    def area(self) -> float:
        return float(self.outline.area if self.mask is None else self.mask.sum())

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.mask is None:
            # Nudged, so that a point on the border of two regions lies in one.
            return shapely.contains_xy(self.outline, x + 1e-6, y + 2e-6)
        (height, width), row, column = self.mask.shape, np.floor(y), np.floor(x)
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        inside[inside] = self.mask[row[inside].astype(int), column[inside].astype(int)]
        return inside


def read_regions(path: Path, mask_classes: Mapping[str, str]) -> list[Region]:
    """`mask_classes` names a mask's values or colours."""
    if _is_geojson(path):
        return [Region(*each) for each in read_annotations(path).regions]
    return _read_mask(path, {value.lower(): name for value, name in mask_classes.items()})


def read_ignored(path: Path) -> Region | None:
    """What the file marks as not to be used, such as a fold."""
    ignored = read_annotations(path).ignored if _is_geojson(path) else None
    return None if ignored is None or ignored.is_empty else Region("ignored", "", ignored)


def _is_geojson(path: Path) -> bool:
    with open(path, "rb") as file:
        start = file.read(64).lstrip(b"\xef\xbb\xbf \r\n\t")
    packed_or_json = start.startswith((GZIP_START, b"PK", b"{", b"["))
    return packed_or_json or path.suffix.lower() in (".geojson", ".json")


def _read_mask(path: Path, classes: dict[str, str]) -> list[Region]:
    """A region for each value. 0 is no region, nor are black and white among colours."""
    values, coloured = _mask_values(path)
    found = np.unique(values)
    if len(found) > MAX_MASK_VALUES or (found % 1).any():
        raise InputError(
            f"{path} has {len(found):,} shades, so it is no mask. Save one whole number or colour "
            f"for each class (at most {MAX_MASK_VALUES}), as PNG or TIFF and without smoothing."
        )
    regions = []
    for value in map(int, found):
        key = f"#{value:06x}" if coloured else str(value)
        if key in classes or not (value == _BLACK or (coloured and value == _WHITE)):
            unnamed = "" if key == "255" and len(found) <= 2 else key  # white on black has no class
            label = classes.get(key, unnamed)
            regions.append(
                Region(f"{key} {classes.get(key, '')}".strip(), label, mask=values == value)
            )
    return regions


def _mask_values(path: Path) -> tuple[np.ndarray, bool]:
    """(y, x), and whether the values are colours. A palette's are its indices."""
    try:
        with Image.open(path) as image:
            if len(image.getbands()) == 1:
                return np.array(image.convert("L") if image.mode == "1" else image), False
            red, green, blue, alpha = np.moveaxis(np.array(image.convert("RGBA")), 2, 0)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as a mask ({error}). Give a PNG or TIFF, or from QuPath "
            "the annotations exported as GeoJSON."
        ) from None
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red * (alpha > 0), False
    return (red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue) * (alpha > 0), True


def read_landmarks(path: Path) -> np.ndarray:
    """The affine map (3, 2) from a slide's `[x, y, 1]` to an image's x, y, fitted to the pairs."""
    sheet = read_sheet(path)
    pairs = np.column_stack([sheet.numbers(column) for column in LANDMARK_COLUMNS])
    image, slide = pairs[:, :2], np.c_[pairs[:, 2:], np.ones(len(pairs))]
    for row in sheet.frame.index[np.isnan(pairs).any(1)]:
        raise InputError(f"{path}, row {row}: a coordinate is missing. Give all four.")
    if len(pairs) < 3 or _in_line(image) or _in_line(slide[:, :2]):
        raise InputError(f"{path} needs three or more pairs of points, not on one line.")
    to_image = np.linalg.lstsq(slide, image)[0]
    misfit = np.linalg.norm((slide @ to_image - image) @ np.linalg.pinv(to_image[:2]), axis=1)
    if misfit.max() > MISFIT:
        raise InputError(
            f"{path}: the landmarks disagree, by {misfit.max():.0f} pixels of the slide at row "
            f"{sheet.frame.index[misfit.argmax()]}. Check that each row is one place on both."
        )
    return to_image


def _in_line(points: np.ndarray) -> bool:
    along, across = np.linalg.svd(points - points.mean(0), compute_uv=False)
    return bool(across <= 0.02 * along)


def outline(mask: np.ndarray) -> Any:
    """The shapely geometry that covers a mask's pixels, in the mask's image coordinates."""
    steps = np.diff(np.pad(mask, ((0, 0), (1, 1))).astype(np.int8))
    (row, start), (_, stop) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    return shapely.union_all(shapely.box(start, row, stop, row + 1)).simplify(0)


def write_geojson(regions: list[Region], colours: Mapping[str, list[int]], path: Path) -> None:
    """As QuPath's annotations. `colours` has each label's red, green and blue."""
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(region.outline),
            "properties": {
                "objectType": "annotation",
                "name": region.name,
                "classification": {"name": region.label, "color": colours[region.label]},
            },
        }
        for region in regions
    ]
    write_text(json.dumps({"type": "FeatureCollection", "features": features}), path)
