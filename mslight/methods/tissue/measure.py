"""From imzML slides and their sheet to sections, each a grid of patches."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from mslight.cache import Cache
from mslight.cohort import Measurements
from mslight.errors import InputError, counted
from mslight.io.imzml import find_ibd
from mslight.io.regions import read_landmarks
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.imaging import study
from mslight.methods.imaging.maps import own_grid
from mslight.methods.imaging.slides import divisor
from mslight.methods.imaging.study import Peaks, SlideSettings
from mslight.methods.tissue import sections
from mslight.methods.tissue.section_sheet import OUTSIDE, REGION, SECTION, named_file, regions_of
from mslight.methods.tissue.sections import SectionScan
from mslight.progress import map_files, track

VERSION = 1  # of the cached patches
MOST_PATCHES, MOST_VALUES = 10_000, 2_000_000  # in a section, unless `patch` is given


@dataclass(frozen=True, kw_only=True)
class TissueSettings(SlideSettings):
    """How sections are found and described.

    Args:
        find_tissue: Tell tissue from matrix; false takes every measured pixel.
        uneven_matrix: Also find matrix that is unlike that at the slide's rim.
        patch: Pixels a side that are averaged; by default, as few as keep training quick.
        mask_classes: The class of each value or colour in mask images, such as `{1: "tumour"}`.
        outside: The class of the tissue that lies in none of its section's regions.
        segments: How many `mslight-prepare` parts each section into.
    """

    find_tissue: bool = True
    uneven_matrix: bool = True
    patch: PositiveInt | None = None
    mask_classes: dict[str, str] | None = None
    outside: str | None = None
    segments: Annotated[int, Field(ge=1, le=7)] = 5


@dataclass(frozen=True)
class TissueAxes:
    """What all slides share.

    Args:
        peaks, polarity: As they were read.
        pixel_size: x, y in micrometres of the coarsest slide; None if no file says.
        patch: A patch's side, in such pixels.
        by_region: Whether labels belong to regions, not to sections.
    """

    peaks: Peaks
    polarity: str
    pixel_size: list[float] | None
    patch: int
    by_region: bool


@dataclass
class Section:
    """Masks and images cover the `box` that holds the section on its slide.

    Args:
        name: Its `sample` in the user's sheet.
        scan: Its slide.
        box: Slices of y and x.
        tissue: (y, x).
        regions: The tissue (y, x) of each, by name. The whole section has no name.
        to_image: The affine map (3, 2) from `[x, y, 1]` to the image that regions are drawn on.
        side: Of a patch, in this slide's pixels.
        cached: The file of `patches`.
    """

    name: str
    scan: SectionScan
    box: tuple[slice, slice]
    tissue: np.ndarray
    regions: dict[str, np.ndarray]
    to_image: np.ndarray
    side: int = 1
    cached: Path = field(default_factory=Path)

    @property
    def origin(self) -> np.ndarray:
        return self.scan.origin + [self.box[1].start, self.box[0].start]

    def patches(self) -> np.ndarray:
        """(y, x, peak): each patch's mean spectrum, mapped from the cache."""
        return np.load(self.cached, mmap_mode="r")

    @cached_property
    def median(self) -> np.ndarray:
        """(peak,): the typical spectrum, which holds what is particular to the patient."""
        return np.median(self.patches()[self.patches_in()], axis=0)

    def patches_in(self, region: str = "") -> np.ndarray:
        """A mask of the patches that lie most within the region."""
        count = block_sums(self.regions[region], self.side)
        return count > count.max() / 2

    def enlarged(self, image: np.ndarray) -> np.ndarray:
        """From an image of patches (y, x, ...) to one of pixels."""
        height, width = self.tissue.shape
        return image.repeat(self.side, 0).repeat(self.side, 1)[:height, :width]


def block_sums(image: np.ndarray, side: int) -> np.ndarray:
    for axis in (0, 1):
        image = np.add.reduceat(image, range(0, image.shape[axis], side), axis, np.float32)
    return image


@dataclass(frozen=True, kw_only=True)
class Sections(Measurements):
    """A row per section or per labelled region. `table` has its mean spectrum.

    Args:
        sections: By name.
        masks: Each row's patches (y, x) in its section.
        drawn: The files of regions and landmarks.
    """

    sections: dict[str, Section]
    masks: list[np.ndarray]
    drawn: list[Path]

    def section(self, row: int) -> Section:
        return self.sections[self.sheet.text(SECTION)[row]]

    def spectra(self, row: int) -> np.ndarray:
        """(patch, peak)."""
        return np.asarray(self.section(row).patches()[self.masks[row]])

    @property
    def scans(self) -> dict[Path, SectionScan]:
        return {section.scan.path: section.scan for section in self.sections.values()}

    def files(self) -> list[Path]:
        return [*self.scans, *map(find_ibd, self.scans), *self.drawn]


def measure_sections(sheet: Sheet, settings: TissueSettings, context: Context) -> Sections:
    needed, files = context.needed(sheet), study.slide_files(sheet)
    saved, notes = context.axes, list[str]()
    slides = list(dict.fromkeys(study.slide_files(needed)))
    for path in slides:
        find_ibd(path)
    names = study.slide_names(slides)
    peaks = saved.peaks if saved else study.fix_peaks(slides, settings, notes)
    read = partial(
        sections.scan_slide,
        settings=settings.reading(peaks),
        find_tissue=settings.find_tissue,
        uneven_matrix=settings.uneven_matrix,
    )
    scans = map_files(read, slides, "Reading slides")
    polarity = study.compare_slides(scans, names, peaks, settings, saved, notes)
    size = saved.pixel_size if saved else study.coarsest_pixel(scans)
    finer = study.binnings(scans, names, size, notes)
    classes = context.target.names or [str(name) for name in settings.classes or ()]
    found = {
        section.name: section
        for scan in scans
        for section in _find(scan, sheet.where(files == scan.path), settings, classes)
    }
    notes += _tissue_notes(scans, names, list(found.values()))
    needed = _with_tissue(needed, found, notes)
    found = {name: found[name] for name in dict.fromkeys(needed.text(SECTION))}
    by_region = sheet.has(REGION)
    patch = settings.patch or _quick_patch(found.values(), finer, len(peaks.mz))
    axes = saved or TissueAxes(peaks, polarity, size, patch, by_region)
    if context.purpose != "predict":  # a pretrained model's axes know nothing of the labels
        axes = replace(axes, by_region=by_region)
    for section in track(found.values(), "Cutting out sections"):
        section.side = axes.patch * finer.get(section.scan.path, 1)
        section.cached = _cached_patches(section, peaks, settings)
    return _sections(needed, found, axes, notes)


def _quick_patch(found: Iterable[Section], finer: dict[Path, int], peaks: int) -> int:
    area = max(each.tissue.size / finer.get(each.scan.path, 1) ** 2 for each in found)
    return int(np.ceil(np.sqrt(area / min(MOST_PATCHES, MOST_VALUES / peaks))))


def _find(
    scan: SectionScan, rows: Sheet, settings: TissueSettings, classes: list[str]
) -> list[Section]:
    """The sections of one slide's rows."""
    points, regions, to_image = {}, {}, {}
    for name in dict.fromkeys(rows.text(SECTION)):
        own = rows.where(rows.text(SECTION) == name)
        points[name] = np.array([own.numbers(a)[0] if own.has(a) else np.nan for a in "xy"])
        landmarks = named_file(own, 0, "landmarks")
        to_image[name] = read_landmarks(landmarks) if landmarks else own_grid(scan.origin)
        regions[name] = _regions(scan, own, settings, classes, to_image[name], bool(landmarks))
    nothing = np.zeros_like(scan.tissue)
    drawn = {name: np.any([nothing, *masks.values()], axis=0) for name, masks in regions.items()}
    found = []
    for name, tissue in sections.share_out(scan, points, drawn).items():
        file = named_file(rows.where(rows.text(SECTION) == name), 0, "regions")
        tissue = sections.without_ignored(tissue, file, scan, to_image[name])
        box = bounding_box(tissue)
        masks = regions[name] | {"": tissue, OUTSIDE: tissue & ~drawn[name]}
        cut = {region: mask[box].copy() for region, mask in masks.items()}
        found.append(Section(name, scan, box, cut[""], cut, to_image[name]))
    return found


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    y, x = np.nonzero(mask)
    return slice(y.min(), y.max() + 1), slice(x.min(), x.max() + 1)


def _regions(
    scan: SectionScan,
    rows: Sheet,
    settings: TissueSettings,
    classes: list[str],
    to_image: np.ndarray,
    has_landmarks: bool,
) -> dict[str, np.ndarray]:
    """One section's. Those of a class that is not in use are only checked for their place."""
    if not rows.has(REGION) or (file := named_file(rows, 0, "regions")) is None:
        return {}
    masks = {
        region.name: sections.lay_region(region, file, scan, to_image, has_landmarks)
        for region in regions_of(rows, 0, settings.mask_classes or {})
    }
    labels = {
        name: label
        for name, label in zip(rows.text(REGION), rows.text("label"), strict=True)
        if name in masks and label and (label in classes or not classes)
    }
    sections.part_regions(masks, labels, file)
    return masks


def _tissue_notes(
    scans: list[SectionScan], names: dict[Path, str], found: list[Section]
) -> list[str]:
    bare, spare, several = [], [], []
    for scan in scans:
        own = [section for section in found if section.scan is scan]
        unnamed = 1 - sum(section.tissue.sum() for section in own) / scan.tissue.sum()
        if not scan.has_matrix:
            bare.append(names[scan.path])
        if unnamed >= 0.01:
            spare.append(f"{names[scan.path]} {unnamed:.0%}")
        elif len(own) == 1 and len(points := sections.large_pieces(scan)) > 1:
            several.append(f"{own[0].name} at {' '.join(points[:8])}")
    return [
        *counted("Slides on which every pixel with signal was taken for tissue", bare),
        *counted("Tissue that no row of the sheet points to, left out", spare),
        *counted("Samples in several pieces (give each section a row, with x and y)", several),
    ]


def _with_tissue(sheet: Sheet, found: dict[str, Section], notes: list[str]) -> Sheet:
    pairs = zip(sheet.text(SECTION), sheet.text(REGION), strict=True)
    present = np.array([found[section].regions[region].any() for section, region in pairs])
    notes += counted(
        "Regions without a pixel of their own, left out", sheet.text("sample")[~present]
    )
    if not present.any():
        raise InputError(f"{sheet.path}: no region is as large as a pixel. Check their scale.")
    if sheet.has(REGION):
        whole = (sheet.text(REGION) == "") & (sheet.text("label") != "")
        lead = "Sections without regions, all of whose pixels take the section's label"
        notes += counted(lead, sheet.text("sample")[whole])
    return sheet.where(present)


def _cached_patches(section: Section, peaks: Peaks, settings: TissueSettings) -> Path:
    path, reading = section.scan.path, settings.reading(peaks)

    def compute() -> np.ndarray:
        slide = study.cached_slide(path, reading)
        cube, tic = slide["cube"][section.box], slide["tic"][section.box]
        weights = section.tissue / divisor(cube, tic, settings.normalize, np.array(peaks.matrix))
        cube *= weights[..., None]
        count = block_sums(section.tissue, section.side).clip(1)
        return block_sums(cube, section.side) / count[..., None]

    cutting: dict[str, Any] = {
        "box": [section.origin, section.tissue.shape],
        "tissue": np.packbits(section.tissue).tobytes().hex(),
        "normalize": [settings.normalize, peaks.matrix],
        "side": section.side,
        "versions": [VERSION, study.VERSION],
    }
    return Cache().array("sections", [path, find_ibd(path)], reading | cutting, compute)


def _sections(
    sheet: Sheet, found: dict[str, Section], axes: TissueAxes, notes: list[str]
) -> Sections:
    owners = [found[name] for name in sheet.text(SECTION)]
    masks = [s.patches_in(region) for s, region in zip(owners, sheet.text(REGION), strict=True)]
    columns = ("regions", "landmarks") if axes.by_region else ("landmarks",)
    drawn = (named_file(sheet, row, column) for row in range(len(sheet)) for column in columns)
    return Sections(
        sheet=sheet,
        table=np.array([s.patches()[mask].mean(0) for s, mask in zip(owners, masks, strict=True)]),
        features=pd.DataFrame({"feature": axes.peaks.labels, "mz": axes.peaks.mz}),
        axes=axes,
        notes=notes,
        kind=f"mass-spectrometry images of tissue {'regions' if axes.by_region else 'sections'}",
        sections=found,
        masks=masks,
        drawn=list(dict.fromkeys(filter(None, drawn))),
    )
