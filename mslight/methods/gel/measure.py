"""From a sheet of scans, or from a spot table, to a table of spots."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from mslight.cache import Arrays
from mslight.errors import InputError, listing
from mslight.io.gel import read_gel
from mslight.io.sheet import Sheet
from mslight.io.table import Table
from mslight.methods.base import Context
from mslight.methods.gel.reference import Reference, choose_reference, gel_table
from mslight.methods.table.measure import (
    TableAxes,
    TableMeasurements,
    TableSettings,
    read_export,
    table_fields,
)

SATURATED = 0.001  # share of pixels from which a gel is named


@dataclass(frozen=True, kw_only=True)
class GelSettings(TableSettings):
    """How scans are measured, if there is no `table`.

    Args:
        reference: The sample whose frame the others are aligned to; by default, chosen by quality.
        spot_measure: `relative_volume` is in percent of the gel's total.
        polarity: Of the spots; by default, judged from each scan.
        min_alignment: A gel that correlates less with the reference is refused.
    """

    training_only = (*TableSettings.training_only, "polarity", "min_alignment")

    reference: str | None = None
    spot_measure: Literal["relative_volume", "volume", "density", "area"] = "relative_volume"
    polarity: Literal["dark", "bright"] | None = None
    min_alignment: float = 0.35

    def __post_init__(self) -> None:
        if self.table is None:  # A spot's volume is never a log, however small.
            object.__setattr__(self, "logged", False)


@dataclass(frozen=True)
class GelAxes(TableAxes):
    """The spots, and the `reference` on which they lie if they were found in scans."""

    reference: Reference | None = None

    @property
    def from_table(self) -> bool:
        return self.reference is None


@dataclass(frozen=True, kw_only=True)
class GelMeasurements(TableMeasurements):
    """A table of spots.

    Args:
        gels: Each scan's spots, previews and quality; empty for a spot table.
        reference_row: The scan that gave the frame.
    """

    gels: list[Arrays] = field(default_factory=list)
    reference_row: int | None = None


def measure_gels(sheet: Sheet, settings: GelSettings, context: Context) -> GelMeasurements:
    sheet, axes = context.needed(sheet), context.axes
    if settings.table:
        fields = table_fields(read_export(sheet, settings, axes), sheet, settings, axes)
        return replace(GelMeasurements(**fields), axes=GelAxes(**vars(fields["axes"])))
    if axes and axes.reference is None:
        raise InputError("This model takes a table of features. Give data.table=FILE.")
    if "file" not in sheet.frame:
        raise InputError("Give data.table=FILE, or name a scan in the sheet's file column.")
    reference, row = (axes.reference, None) if axes else _choose_reference(sheet, settings)
    gels = reference.measure(sheet.files(), settings.polarity, settings.min_alignment)
    spots = axes.frame if axes else reference.group_spots(gels)
    values = [reference.spot_values(gel, spots, settings.spot_measure) for gel in gels]
    notes = [] if axes else [f"The reference gel is {sheet.text('sample')[row]}."]
    table = Table(
        pd.DataFrame(values, columns=spots.index), spots, notes + _scan_notes(gels, sheet)
    )
    found = GelMeasurements(
        **table_fields(table, sheet, settings, axes), gels=gels, reference_row=row
    )
    axes = GelAxes(**vars(found.axes) | {"reference": reference})
    return replace(found, axes=axes, kind="2D gel scans")


def _choose_reference(sheet: Sheet, settings: GelSettings) -> tuple[Reference, int]:
    files, samples, wanted = sheet.files(), sheet.text("sample"), settings.reference
    rows = np.arange(len(files))
    if wanted is not None:
        rows = rows[(samples == wanted) | [file.name == wanted for file in files]]
    if not len(rows):
        raise InputError(f"data.reference={wanted} is none of the samples {listing(samples)}.")
    best, size = choose_reference([files[row] for row in rows], settings.polarity)
    chosen = Reference(read_gel(files[rows[best]], settings.polarity), size)
    return chosen.averaged(files, settings.polarity), int(rows[best])


def _scan_notes(gels: list[Arrays], sheet: Sheet) -> list[str]:
    scans, notes = gel_table(gels).set_axis(sheet.text("sample")), []
    if len(saturated := scans["saturated"][scans["saturated"] > SATURATED]):
        shares = listing(f"{name} ({share:.1%})" for name, share in saturated.items())
        notes.append(f"Saturated pixels, so the strongest spots read too low: {shares}.")
    if len(lossy := scans.index[scans["lossy"]]):
        notes.append(f"Saved as JPEG, which distorts spot volumes: {listing(lossy)}.")
    zoom = 2 ** np.log2(scans["width"] / scans["width"].median()).round()
    kinds = scans["bits"].astype(str) + "-bit " + scans["polarity"] + zoom.map(" at {:g}x".format)
    if kinds.nunique() > 1:
        counts = kinds.groupby([sheet.text("label"), kinds]).size()
        found = listing(
            f"{kind} ({n} {label or 'unlabelled'})" for (label, kind), n in counts.items()
        )
        notes.append(f"The scans differ in kind, which must not follow the class: {found}.")
    return notes
