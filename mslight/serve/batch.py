"""Calling one upload, by the path that `mslight-predict` takes. A bad file costs only itself."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from mslight.calls.caller import CallOptions
from mslight.cohort import is_study
from mslight.errors import InputError
from mslight.io.sheet import Sheet, read_sheet
from mslight.io.table import READING_KEYS, draft_sheet
from mslight.serve import sheets
from mslight.serve.uploads import Upload
from mslight.study.predict import Prediction, predict_cohort
from mslight.study.saved import SavedModel


@dataclass(frozen=True)
class Batch:
    """One upload, to be called.

    Args:
        model, options, accelerator: How calls are made.
        upload: The files. Its `errors` get those that cannot be called.
        sheet: The sample sheet among them, if there is one.
        core_map: A microarray's drawn map among them, if there is one.
    """

    model: SavedModel
    options: CallOptions
    accelerator: str
    upload: Upload
    sheet: PurePosixPath | None = None
    core_map: PurePosixPath | None = None

    def predictions(self) -> list[Prediction]:
        """One, unless several tables came without a sheet."""
        upload, given = self.upload, self.sheet or sheets.sheet_among(self.upload.files)
        files = [file for file in upload.files if file not in (given, self.core_map)]
        sheet, method = (
            self.model.read_sheet(upload.folder / given) if given else None,
            self.model.data,
        )
        names_files = sheet is not None and upload.find(sheet.text("file"))
        if method.reads_table(self.model.axes) and not names_files:
            tables = [given] if given and not files else files  # a sheet may be the table too
            return self._tables(sheet, [upload.folder / table for table in tables])
        if not (places := sheets.measurements(files)) and sheet is None:
            return []
        if sheet is None:
            return self._files(sheets.sheet_of(places, upload, not method.names_its_samples))
        sheet = sheets.confined(sheet, upload)
        self._note_unnamed(places, sheet)
        return self._files(sheet)

    def _predict(self, sheet: Sheet, table: Any = None) -> Prediction:
        core_map = self.upload.folder / self.core_map if self.core_map else None
        data = self.model.measure(sheet, self.accelerator, table=table, map=core_map)
        return predict_cohort(self.model, data, self.options, score=False)

    def _attempt(self, name: object, predict: Callable[[], Prediction]) -> list[Prediction]:
        """Empty if it fails, which is then an error beside `name`."""
        try:
            return [predict()]
        except InputError as error:
            message = str(error)
        except Exception as error:
            report_fault(error)
            message = f"mslight could not read it ({type(error).__name__})."
        self.upload.errors[self.upload.shown(name)] = self.upload.shown(message)
        return []

    def _tables(self, sheet: Sheet | None, tables: list[Path]) -> list[Prediction]:
        if not tables:
            return []
        if "table" in self.model.settings:  # a model of several tables
            name = ", ".join(map(self.upload.shown, tables))
            return self._attempt(name, partial(self._table, sheet, tables))
        if sheet is not None and len(tables) > 1:
            raise InputError("With a sheet, give the one table that holds its samples.")
        found = (self._attempt(each, partial(self._table, sheet, each)) for each in tables)
        return [prediction for each in found for prediction in each]

    def _table(self, sheet: Sheet | None, table: Path | list[Path]) -> Prediction:
        """Without a sheet, all the tables' samples: those that leave the model's features."""
        if sheet is not None:
            paths = [header for header in sheet.frame if header.casefold() in sheets.FILE_COLUMNS]
            return self._predict(replace(sheet, frame=sheet.frame.drop(columns=paths)), table)
        reading = {key: self.model.settings.get(key) for key in READING_KEYS}
        tables, errors = table if isinstance(table, list) else [table], []
        for samples_in in (None, "rows", "columns"):
            try:
                options = {k: v for k, v in reading.items() if v} | {"samples_in": samples_in}
                drafts = pd.concat(draft_sheet(each, **options) for each in tables)
                drafted = drafts.filter(["sample", "patient", "role", "batch"])
                drafted = drafted.drop_duplicates("sample") if tables[1:] else drafted
                unnamed = replace(read_sheet(drafted), path=Path("No sheet was given"))
                return self._predict(unnamed, table)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _files(self, sheet: Sheet) -> list[Prediction]:
        """All at once. If that fails, each file alone shows which are at fault."""
        if not is_study(sheet).any() and self.upload.errors:
            return []
        sheet.require("file")
        if found := self._attempt(_TOGETHER, partial(self._predict, sheet)):
            return found
        together, files = self.upload.errors.pop(_TOGETHER), sheet.text("file")
        controls, sound = ~is_study(sheet), np.zeros(len(sheet), bool)
        for file in dict.fromkeys(files[~controls]):
            own = sheet.where(controls | (files == file))
            sound |= (files == file) & bool(self._attempt(file, partial(self._predict, own)))
        if (sound | controls).all():
            raise InputError(together)
        return [self._predict(sheet.where(sound | controls))] if sound.any() else []

    def _note_unnamed(self, places: list[PurePosixPath], sheet: Sheet) -> None:
        named = set(sheet.frame.to_numpy().ravel())
        for place in places:
            if not named & {str(self.upload.folder / each) for each in (place, *place.parents)}:
                self.upload.errors[str(place)] = "No row of the sheet names this file."


_TOGETHER = "all files"


def report_fault(error: Exception) -> None:
    """For the console: where a bug lies, without its message, which may hold an id."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    print(f"{frames}{type(error).__name__}", file=sys.stderr)
