"""The sheet of a study of sections, in which each labelled region becomes a row of its own."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.regions import Region, read_regions
from mslight.io.sheet import Sheet
from mslight.methods.imaging.study import slide_files, slide_names

SECTION, REGION = "_section", "_region"  # columns: a row's section, and which region of it
OUTSIDE = "outside"  # the region that is left of a section


def named_sections(sheet: Sheet) -> Sheet:
    """A section without an id takes its slide's name. Slides that are shared are batches."""
    files = slide_files(sheet)
    names = pd.Series(files).map(slide_names(list(dict.fromkeys(files))))
    shared = names.duplicated(keep=False)
    numbered = names.where(~shared, names + "_" + (names.groupby(names).cumcount() + 1).astype(str))
    samples = np.where(sheet.text("sample") == "", numbered, sheet.text("sample"))
    frame = sheet.frame.assign(sample=samples, **{SECTION: samples, REGION: ""})
    if shared.all() and not sheet.has("batch"):
        frame["batch"] = names.to_numpy()
    return replace(sheet, frame=frame)


def named_file(sheet: Sheet, position: int, column: str) -> Path | None:
    """The file that a row names in `regions` or `landmarks`."""
    headers = [header for header in sheet.frame if header.casefold() == column]
    if not headers or not (name := sheet.text(headers[0])[position]):
        return None
    if not (path := sheet.path.parent / name.replace("\\", "/")).is_file():
        raise InputError(
            f"{sheet.path}, row {sheet.frame.index[position]}: the {column} file {path} does not "
            "exist. Paths are relative to the sheet."
        )
    return path


def regions_of(sheet: Sheet, position: int, mask_classes: Mapping[str, str]) -> list[Region]:
    if (path := named_file(sheet, position, "regions")) is None:
        return []
    if not (regions := read_regions(path, mask_classes)) and not sheet.text("label")[position]:
        raise InputError(
            f"{path} holds no region. Draw some, or give row {sheet.frame.index[position]} of "
            f"{sheet.path} a label for the whole section."
        )
    return regions


def split_into_regions(sheet: Sheet, mask_classes: Mapping[str, str], outside: str | None) -> Sheet:
    """A region without a class takes its section's label. A section without regions is one."""
    positions, names, labels = [], list[str](), list[str]()
    for position, own in enumerate(sheet.text("label")):
        regions = regions_of(sheet, position, mask_classes)
        parts = {region.name: region.label or own for region in regions} or {"": own}
        if regions and outside:
            parts[OUTSIDE] = outside
        positions += [position] * len(parts)
        names += parts
        labels += parts.values()
    frame = sheet.frame.iloc[positions].assign(label=labels, **{REGION: names})
    frame["sample"] = [f"{a}: {b}" if b else a for a, b in zip(frame[SECTION], names, strict=True)]
    return replace(sheet, frame=frame)
