"""Finding a slide's tissue, giving it to the sheet's sections, and laying regions on those."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from mslight.errors import InputError, listing
from mslight.io.regions import Region, read_ignored
from mslight.methods.imaging.study import Scan, cached_slide
from mslight.methods.imaging.tissue import is_on_matrix, without_matrix

FAINT = 0.35  # of typical tissue
SPECK = 0.002  # share of a slide's tissue, below which a piece is debris
LARGE = 0.2  # of the largest piece, from which another may be a section of its own
SLIVER = 0.05  # share of the smaller region by which two neighbours may overlap
REACH = 3  # pixels from a section, within which a point still names it


@dataclass
class SectionScan(Scan):
    """A slide whose `tissue` is a mask."""

    tic: np.ndarray  # (y, x)
    has_matrix: bool  # whether any was told from the tissue

    def pixels(self, mask: np.ndarray) -> np.ndarray:
        """(pixel, 2): x, y in the file's coordinates."""
        return np.argwhere(mask)[:, ::-1] + self.origin


def scan_slide(
    path: Path, settings: dict[str, Any], find_tissue: bool, uneven_matrix: bool = True
) -> SectionScan:
    slide = cached_slide(path, settings)
    signal = slide["measured"] & slide["cube"].any(2)
    found = signal & (ndimage.median_filter(slide["tissue"], 3) > FAINT)
    has_matrix = find_tissue and is_on_matrix(slide["cube"], found, signal & ~found)
    if has_matrix:
        found = without_matrix(slide["cube"], found, signal) if uneven_matrix else found
        pieces = ndimage.label(found)[0]
        signal = found & (np.bincount(pieces.ravel())[pieces] >= SPECK * found.sum())
    return SectionScan.of(path, slide, tissue=signal, tic=slide["tic"], has_matrix=has_matrix)


def pieces_of(scan: SectionScan) -> np.ndarray:
    """(y, x): a number from 1 for each piece of tissue. A tear of two pixels does not part one."""
    return ndimage.label(ndimage.maximum_filter(scan.tissue, 3))[0] * scan.tissue


def large_pieces(scan: SectionScan) -> list[str]:
    """A point `(x, y)` deep within each."""
    pieces = pieces_of(scan)
    sizes = np.bincount(pieces[scan.tissue])
    depth = ndimage.distance_transform_edt(np.pad(scan.tissue, 1))[1:-1, 1:-1]
    deepest = ndimage.maximum_position(depth, pieces, np.flatnonzero(sizes >= LARGE * sizes.max()))
    return [f"({x + scan.origin[0]}, {y + scan.origin[1]})" for y, x in deepest]


def share_out(
    scan: SectionScan, points: dict[str, np.ndarray], drawn: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each section's tissue (y, x): the pieces at its point x, y, and under its `drawn` regions.

    A point is NaN if not given. A slide's only section needs none, and then has all the tissue.
    """
    if len(points) == 1 and np.isnan(*points.values()).all():
        return dict.fromkeys(points, scan.tissue)
    pieces, tree, owned = pieces_of(scan), KDTree(scan.pixels(scan.tissue)), {}
    for name, point in points.items():
        owned[name] = set(pieces[drawn[name]].tolist()) - {0}
        if np.isfinite(point).all() and (nearest := tree.query(point))[0] <= REACH:
            owned[name].add(int(pieces[scan.tissue][nearest[1]]))
        elif np.isfinite(point).any() or not owned[name]:
            raise InputError(
                f"{scan.path}: which tissue is {name}? Give a point within each section as x and "
                f"y in the sheet. Sections were found at {listing(large_pieces(scan), 30)}."
            )
    for first, second in combinations(owned, 2):
        if owned[first] & owned[second]:
            raise InputError(
                f"{scan.path}: {first} and {second} lie on one piece of tissue. Correct x and y; "
                "or, if the sections touch, export each to its own file."
            )
    return {name: np.isin(pieces, list(own)) for name, own in owned.items()}


def lay_region(
    region: Region, file: Path, scan: SectionScan, to_image: np.ndarray, has_landmarks: bool
) -> np.ndarray:
    """(y, x): the slide's tissue within the region. Empty if the region is under a pixel."""
    if region.mask is not None and not has_landmarks:
        inside = _fitting_mask(region.mask, file, scan)
    else:
        xy = scan.pixels(np.ones_like(scan.tissue))
        x, y = (xy @ to_image[:2] + to_image[2]).T
        inside = region.holds(x, y).reshape(scan.tissue.shape)
    area = region.area / abs(np.linalg.det(to_image[:2]))
    if inside.sum() < area / 2 - 2 * np.sqrt(area) or (area >= 4 and not inside.any()):
        (left, top), (right, bottom) = scan.origin, scan.origin + scan.tissue.shape[::-1] - 1
        raise InputError(
            f"{file}: region {region.name} lies off the slide {scan.path.name}, which spans x "
            f"{left} to {right} and y {top} to {bottom}. If it was drawn on another image, give "
            "landmarks; or delete it."
        )
    if area >= 4 and not (inside & scan.tissue).any():
        raise InputError(
            f"{file}: region {region.name} lies off the tissue of {scan.path.name}. Check its "
            "place; or, if the tissue was missed, set data.find_tissue=false."
        )
    return inside & scan.tissue


def without_ignored(
    tissue: np.ndarray, file: Path | None, scan: SectionScan, to_image: np.ndarray
) -> np.ndarray:
    """A section's tissue (y, x), less what its regions' file says to ignore."""
    if file is None or (ignored := read_ignored(file)) is None:
        return tissue
    x, y = (scan.pixels(np.ones_like(tissue)) @ to_image[:2] + to_image[2]).T
    if not (left := tissue & ~ignored.holds(x, y).reshape(tissue.shape)).any():
        raise InputError(f"{file} ignores all of its section. Take that row off the sheet.")
    return left


def _fitting_mask(mask: np.ndarray, file: Path, scan: SectionScan) -> np.ndarray:
    """A mask covers the measured area, or starts at the file's (1, 1)."""
    (height, width), (left, top) = scan.tissue.shape, (scan.origin - 1).clip(0)
    sizes = dict.fromkeys([(height, width), (top + height, left + width)])
    if mask.shape not in sizes:
        raise InputError(
            f"{file} is the wrong size for {scan.path.name}: {mask.shape[1]} x {mask.shape[0]} "
            f"pixels, not {' or '.join(f'{w} x {h}' for h, w in sizes)}. If it was drawn on "
            "another image, give landmarks."
        )
    return mask[-height:, -width:]


def part_regions(masks: dict[str, np.ndarray], labels: dict[str, str], file: Path) -> None:
    """Take from regions of two classes the slivers that they share. Refuse a larger overlap."""
    by_class: dict[str, np.ndarray] = {}
    for name, label in labels.items():
        by_class[label] = by_class.get(label, False) | masks[name]
    disputed = np.sum(list(by_class.values()), axis=0) > 1
    touching = [name for name in labels if (masks[name] & disputed).any()]
    for first, second in combinations(touching, 2):
        shared = (masks[first] & masks[second]).sum() if labels[first] != labels[second] else 0
        if shared > SLIVER * min(masks[first].sum(), masks[second].sum()):
            raise InputError(
                f"{file}: regions {first} and {second} overlap in {shared} pixels, and are of two "
                "classes. Subtract one from the other, or leave a class out with data.classes."
            )
    for name in touching:
        masks[name] = masks[name] & ~disputed
