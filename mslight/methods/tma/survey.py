"""From a slide's file to its cores, each tied to its row of the sheet."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from mslight.errors import InputError, listing
from mslight.io.sheet import Sheet
from mslight.io.tma_map import grid_places, map_cells
from mslight.methods.imaging.slides import divisor
from mslight.methods.imaging.study import Scan, cached_slide
from mslight.methods.imaging.tissue import MIN_PIXELS, core_masks, cut_core, is_on_matrix
from mslight.methods.tma.cores import estimate_diameter, find_centres
from mslight.methods.tma.grid import fit_grid
from mslight.methods.tma.map_fit import MapMismatch, fit_map
from mslight.methods.tma.replicates import check_replicates

MAX_DIAMETER = 20  # pixels; wider cores are binned
FEW_CORES = 6
WIDEST = 3000  # micrometres, of a core


@dataclass
class Survey(Scan):
    """A slide and its cores."""

    diameter: float
    centres: np.ndarray  # (core, 2)
    spectra: np.ndarray  # (core, peak), summed over each core that was found
    # Once matched, for each centre: its position in `sheet`, or -1.
    entry: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    sheet: Sheet | None = None
    binning: int = 1  # how many pixels a side become one

    def owners(self) -> np.ndarray:
        """(y, x): the number of the centre that each pixel belongs to, or -1."""
        return core_masks(self.tissue, self.measured, self.centres, self.diameter)


def survey_slide(
    path: Path, settings: dict[str, Any], diameter: float | None, detector: str
) -> Survey:
    slide = cached_slide(path, settings)
    given, diameter = diameter, diameter or estimate_diameter(slide["tissue"])
    try:
        centres = find_centres(slide["tissue"], diameter, detector).round(1)  # as in cores.csv
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    cube, owners = slide["cube"], core_masks(slide["tissue"], slide["measured"], centres, diameter)
    if not given and _is_section(slide, owners, len(centres), diameter):
        raise InputError(
            f"{path} looks like a whole tissue section, not a microarray. Use experiment=tissue. "
            "If it does hold cores, give their width in pixels as data.diameter."
        )
    spectra = np.zeros((len(centres), cube.shape[2]), np.float32)
    np.add.at(spectra, owners[owners >= 0], cube[owners >= 0])
    return Survey.of(path, slide, diameter=diameter, centres=centres, spectra=spectra)


def _is_section(slide: dict[str, np.ndarray], owners: np.ndarray, cores: int, width: float) -> bool:
    """A section shows as a few wide cores, or as spots in tissue that has no matrix around it."""
    solid, measured = slide["tissue"] > 0.5, slide["measured"]
    apart = (
        ndimage.label(measured)[1] > cores / 2 and not measured.all()
    )  # only cores were measured
    if not (apart or is_on_matrix(slide["cube"], solid, measured & ~solid)):
        return cores < FEW_CORES or (owners[solid] >= 0).mean() < 0.5
    return width * slide["pixel_size"][0] > WIDEST or (cores < FEW_CORES and width > MAX_DIAMETER)


def given_centres(sheet: Sheet) -> np.ndarray:
    """(core, 2): the sheet's x and y, NaN where not given."""
    empty = np.full(len(sheet), np.nan)
    return np.stack([sheet.numbers(axis) if sheet.has(axis) else empty for axis in "xy"], 1)


def check_places(sheet: Sheet) -> None:
    """Each row of one slide's sheet needs a place of its own."""
    places, xy = grid_places(sheet), given_centres(sheet)
    by_hand, rows = np.isfinite(xy).all(1), sheet.frame.index
    lacking = ~by_hand & (~places.all(1) | np.isfinite(xy).any(1))
    if lacking.any():
        raise InputError(
            f"{sheet.path}, row {listing(rows[lacking])}: the core has no place. Give row and "
            "column, or both x and y; or give a drawn map as data.map. For whole sections, use "
            "experiment=tissue."
        )
    _, cell, count = np.unique(places, False, True, True, axis=0)
    if (twice := ~by_hand & (count[cell] > 1)).any():
        raise InputError(
            f"{sheet.path}, rows {listing(rows[twice])}: two cores have the same row and column "
            "on one slide. Number rows and columns across the whole slide, not within a sector."
        )


def match_sheet(survey: Survey, sheet: Sheet, orientation: str) -> None:
    """Tie centres to the rows of the slide's sheet. Raises MapMismatch rather than guess."""
    xy = given_centres(sheet) - survey.origin
    by_hand = np.flatnonzero(np.isfinite(xy).all(1))
    entry = np.full(len(survey.centres), -1)
    if not len(sheet):
        raise MapMismatch("no cores were found")
    if len(by_hand) < len(sheet):
        cells = map_cells(sheet)
        entry = fit_map(fit_grid(survey.centres), cells, orientation)
        entry[np.isin(entry, by_hand)] = -1
        check_replicates(survey.spectra, entry, cells, _donors(sheet), orientation)
    if len(by_hand):
        # Cores that the sheet does not name stay, so that their pixels go to no neighbour.
        apart = KDTree(xy[by_hand]).query(survey.centres)[0] > 0.5 * survey.diameter
        other = apart | (entry >= 0)
        survey.centres = np.r_[survey.centres[other], xy[by_hand]]
        entry = np.r_[entry[other], by_hand]
        _check_given(survey, sheet, entry)
    survey.entry, survey.sheet = entry, sheet


def _donors(sheet: Sheet) -> np.ndarray:
    """Each row's patient. Among patients, a core with neither that nor a label is a control."""
    controls = sheet.has("patient") & (sheet.text("patient") + sheet.text("label") == "")
    alone = np.array([f"\n{row}" for row in range(len(sheet))], object)
    return np.where((sheet.text("patient") == "") & ~controls, alone, sheet.text("patient"))


def _check_given(survey: Survey, sheet: Sheet, entry: np.ndarray) -> None:
    xy, rows = survey.centres[entry >= 0], sheet.frame.index[entry[entry >= 0]]
    size = np.array(survey.tissue.shape[::-1])
    if (off := ((xy < -0.5) | (xy > size - 0.5)).any(1)).any():
        (left, top), (right, bottom) = survey.origin, survey.origin + size - 1
        raise InputError(
            f"{sheet.path}, row {listing(rows[off])}: x, y lie outside {survey.path.name}, which "
            f"spans x {left} to {right} and y {top} to {bottom}. Use the file's pixel coordinates."
        )
    for pair in KDTree(xy).query_pairs(0.5 * survey.diameter):
        raise InputError(
            f"{sheet.path}, rows {listing(rows[list(pair)])}: both name the same core of "
            f"{survey.path.name}. Correct x and y, or data.diameter ({survey.diameter:.1f} pixels)."
        )


def cut_cores(
    survey: Survey,
    settings: dict[str, Any],
    normalize: str | None,
    is_matrix: np.ndarray,
    diameter: float,
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Cube (peak, y, x) and mask of each row of the sheet that has tissue, by position.

    Pixels are binned until cores are about `diameter` wide, and cut with a margin.
    """
    slide = cached_slide(survey.path, settings)
    cube = slide["cube"]
    cube /= divisor(cube, slide["tic"], normalize, is_matrix)[..., None]
    owner, size = survey.owners(), round(1.4 * diameter)
    cores = {
        int(row): cut_core(cube, owner, core, survey.centres[core], size, survey.binning)
        for core, row in enumerate(survey.entry)
        if row >= 0
    }
    return {row: core for row, core in cores.items() if core[1].sum() >= MIN_PIXELS}
