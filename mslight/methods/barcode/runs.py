"""A table of peaks from raw LC-MS runs, which is where the published method starts."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.formats import MZML, NETCDF, format_of
from mslight.io.runs.vendors import vendor_of
from mslight.io.sheet import Sheet
from mslight.io.table import Table
from mslight.methods.barcode.measure import BarcodeSettings
from mslight.methods.base import Context
from mslight.methods.features.ions import NO_IONS, Ions
from mslight.methods.swath.measure import (
    FeatureSettings,
    Runs,
    SwathAxes,
    SwathSettings,
    measure_runs,
)
from mslight.methods.swath.table import THUMBNAILS
from mslight.methods.table.measure import TableAxes, TableMeasurements, table_fields

MOST_PEAKS = 20_000  # by default; a barcode has a cell for each


@dataclass(frozen=True)
class BarcodeAxes(TableAxes):
    """`runs` is what raw runs are measured against, if the table was made from them."""

    runs: SwathAxes | None = None

    @property
    def from_table(self) -> bool:
        return super().from_table and self.runs is None


@dataclass(frozen=True, kw_only=True)
class RunTable(TableMeasurements):
    """A table that was made from `runs`. A feature is a group of ions."""

    may_hold_label: ClassVar[bool] = False

    runs: Runs


def takes_runs(sheet: Sheet, settings: BarcodeSettings, context: Context) -> bool:
    """Whether the sheet's files are raw runs, and not peak lists."""
    if settings.table or not sheet.has("file"):
        return False
    if context.axes:
        return getattr(context.axes, "runs", None) is not None
    first = sheet.files()[0]
    return first.exists() and bool(vendor_of(first) or format_of(first) in (MZML, NETCDF))


def measure_run_table(sheet: Sheet, settings: BarcodeSettings, context: Context) -> RunTable:
    finding = {field.name: getattr(settings, field.name) for field in fields(FeatureSettings)}
    finding["max_peaks"] = settings.max_peaks or MOST_PEAKS
    reading = SwathSettings(samples=settings.samples, **THUMBNAILS, **finding)
    saved = context.axes
    runs = measure_runs(sheet, reading, replace(context, axes=saved and saved.runs), None)
    if not isinstance(runs.axes.peaks, Ions):
        raise InputError(NO_IONS)
    found = runs.features.set_index("feature")
    places = found[["mz", "minutes"]].rename(columns={"minutes": "time"}).dropna(axis=1)
    areas = np.where(runs.table > 0, runs.table, np.nan)
    table = Table(pd.DataFrame(areas, runs.sheet.text("sample"), found.index), places, runs.notes)
    parts = table_fields(table, runs.sheet, settings, saved)
    parts["axes"] = saved or BarcodeAxes(**vars(parts["axes"]), runs=runs.axes)
    parts["features"] = parts["features"][["feature"]].join(found, on="feature")
    parts["kind"] = runs.kind
    return RunTable(**parts, runs=runs)
