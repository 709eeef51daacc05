"""The sheet of a tissue-microarray study, slide by slide: before and after cores are found."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.sheet import Sheet
from mslight.io.tma_map import grid_places
from mslight.methods.imaging.study import slide_files, slide_names
from mslight.methods.tma.grid import fit_grid
from mslight.methods.tma.survey import Survey


def split_by_slide(sheet: Sheet) -> dict[Path, Sheet]:
    """Each slide's rows, with the file's full path, and the slide as the default batch."""
    files = slide_files(sheet)
    slides = list(dict.fromkeys(files))
    names = slide_names(slides)
    batch = np.where(sheet.text("batch") == "", [names[f] for f in files], sheet.text("batch"))
    sheet = replace(sheet, frame=sheet.frame.assign(file=files.astype(str), batch=batch))
    return {slide: sheet.where(files == slide) for slide in slides}


def names_whole_slide(sheet: Sheet) -> bool:
    """Whether a slide's sheet is one row without a place, which stands for all its cores."""
    return len(sheet) == 1 and not any(sheet.has(role) for role in ("row", "column", "x", "y"))


def list_all_cores(survey: Survey, sheet: Sheet) -> Sheet:
    """A row for each core found, which knows nothing but its file, batch and place."""
    grid = fit_grid(survey.centres)
    (row, column), (x, y) = grid.numbers().T, (survey.centres + survey.origin).round(1).T
    found = pd.DataFrame({"row": row, "column": column, "x": x, "y": y})[grid.placed()]
    found = found.sort_values(["row", "column"]).astype(str)
    frame = found.assign(sample="", file=sheet.text("file")[0], batch=sheet.text("batch")[0])
    return replace(sheet, frame=frame.set_axis([sheet.frame.index[0]] * len(frame)), separator=",")


def placed_rows(survey: Survey, name: str) -> pd.DataFrame:
    """The slide's sheet with sample, row, column, x and y filled in; x and y are empty if lost."""
    assert survey.sheet is not None
    sheet, named = survey.sheet, survey.entry >= 0
    places, xy = grid_places(sheet), np.full((len(sheet), 2), "", object)
    xy[survey.entry[named]] = (survey.centres[named] + survey.origin).round(1).astype(str)
    if not places.all():
        counted = np.zeros_like(places)
        counted[survey.entry[named]] = fit_grid(survey.centres).numbers()[named]
        places = np.where(places > 0, places, counted)
    made_up = [f"{name}_r{row}c{column}" for row, column in places]
    return sheet.frame.assign(
        sample=np.where(sheet.text("sample") == "", made_up, sheet.text("sample")),
        row=places[:, 0].astype(str),
        column=places[:, 1].astype(str),
        x=xy[:, 0],
        y=xy[:, 1],
    )


def join_slides(sheet: Sheet, frames: list[pd.DataFrame]) -> Sheet:
    frame = pd.concat(frames).astype(object).fillna("")
    if len(twice := frame["sample"][frame["sample"].duplicated()]):
        raise InputError(
            f"{sheet.path}: more than one core would be called {listing(twice)}. "
            "Give each core its own sample id, and each slide its own file name."
        )
    return replace(sheet, frame=frame)
