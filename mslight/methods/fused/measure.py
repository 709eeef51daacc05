"""Several tables, each read on its own, side by side. A sample may be absent from some."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import InstanceOf

from mslight.cohort import Measurements, is_study, patients
from mslight.errors import InputError, counted, listing
from mslight.io.locate import AbsentSamples
from mslight.io.memory import Frame
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.fused.order import in_training_order
from mslight.methods.table.measure import TableAxes, TableMeasurements, TableSettings, measure_table


@dataclass(frozen=True, kw_only=True)
class FusedSettings(TableSettings):
    """Each key holds for every table.

    Args:
        table: The exports. In prediction they are matched to those of training by the files'
            names, or else by their order, with null for one that is lacking.
    """

    table: list[Path | InstanceOf[Frame] | None]  # type: ignore[assignment]

    def of(self, table: Path | Frame | None) -> TableSettings:
        """For one table. Markers are scored, but are no features."""
        own = {field.name: getattr(self, field.name) for field in fields(TableSettings)}
        return replace(TableSettings(**own), table=table, markers=(), exclude=())


@dataclass(frozen=True)
class FusedAxes:
    """The features of each of the `tables`, by the table's name."""

    tables: dict[str, TableAxes]

    def extended(self, other: "FusedAxes", settings: FusedSettings) -> "FusedAxes":
        """With the further features of `other`, the axes of the tables in `settings`."""
        by_file = dict(zip(settings.table, other.tables.values(), strict=True))
        files = in_training_order(settings.table, self.tables, settings.trust_order)
        pairs = zip(self.tables.items(), files, strict=True)
        return FusedAxes({n: axes.extended(by_file.get(file, axes)) for (n, axes), file in pairs})


@dataclass(frozen=True, kw_only=True)
class Fused(Measurements):
    """A feature is named `table: feature`.

    Args:
        parts: By name, each table that is given, with the samples that it has.
        rows: Where those are in the sheet.
    """

    is_export = True

    parts: dict[str, TableMeasurements]
    rows: dict[str, np.ndarray]

    def logged(self, source: str) -> bool | None:
        return self.axes.tables[source].logged

    def for_formula(self, features: Sequence[str]) -> "Fused":
        """Without the tables that hold none of these features."""
        listed = self.features
        unused = ~listed["table"].isin(listed["table"][listed["feature"].isin(features)])
        return self.without(list(listed["feature"][unused]))

    def ions(self) -> pd.DataFrame:
        parts = ((name, part.features) for name, part in self.parts.items())
        return pd.concat(own.assign(feature=f"{name}: " + own["feature"]) for name, own in parts)

    def without(self, unwanted: Sequence[str]) -> "Fused":
        """Without those features, and without a table that then has none."""
        parts, unwanted = {}, list(unwanted)
        for name, part in self.parts.items():
            own = pd.Index(part.axes.names)
            if len(kept := own[~(own.isin(unwanted) | (f"{name}: " + own).isin(unwanted))]):
                parts[name] = part.only(list(kept))
        return joined(self.sheet, parts, self.rows, {n: part.axes for n, part in parts.items()})


def measure_tables(sheet: Sheet, settings: FusedSettings, context: Context) -> Fused:
    sheet, saved = context.needed(sheet), context.axes.tables if context.axes else {}
    names, files = list(saved) or _names(settings.table), settings.table
    if saved:
        files = in_training_order(files, saved, settings.trust_order)
    parts, rows, listed = {}, {}, set()
    for name, path in zip(names, files, strict=True):
        part = path and _measure(sheet, settings.of(path), replace(context, axes=saved.get(name)))
        if part:
            filled = ~np.isnan(part.table).all(axis=1)
            parts[name] = replace(part, sheet=part.sheet.where(filled), table=part.table[filled])
            found = parts[name].sheet.text("sample")
            rows[name] = pd.Index(sheet.text("sample")).get_indexer(found)
            listed |= set(part.sheet.text("sample") if saved else found)  # empty, it gets no call
    fused = joined(sheet, parts, rows, saved or {name: part.axes for name, part in parts.items()})
    nowhere = is_study(sheet) & ~pd.Index(sheet.text("sample")).isin(listed)
    if nowhere.any():
        raise InputError(
            f"No table has the samples {listing(sheet.text('sample')[nowhere])}. "
            "Correct the ids, or take these rows off the sheet."
        )
    return fused if saved or not settings.exclude else _excluding(fused, settings.exclude)


def _excluding(fused: Fused, exclude: Sequence[str]) -> Fused:
    known = {*fused.features["feature"], *(n for p in fused.parts.values() for n in p.axes.names)}
    if unknown := [name for name in exclude if name not in known]:
        raise InputError(f"data.exclude names {listing(unknown)}, which no table has.")
    return fused.without(exclude)


def _names(paths: list[Path | Frame | None]) -> list[str]:
    stems = [path.name.split(".")[0] for path in paths if path]
    if len({p.resolve() if isinstance(p, Path) else p for p in paths if p}) < len(paths):
        raise InputError("data.table lists a file twice, or null. Give each table once.")
    return stems if len(set(stems)) == len(stems) else [f"{s}_{n}" for n, s in enumerate(stems, 1)]


def _measure(sheet: Sheet, settings: TableSettings, context: Context) -> TableMeasurements | None:
    """Of the samples that the table has. One new patient may lack it; a cohort has wrong ids."""
    try:
        return measure_table(sheet, settings, context)
    except AbsentSamples as error:
        if len(error.lost) == len(sheet):
            if context.axes and len(set(patients(sheet))) == 1:
                return None
            raise
        return _measure(sheet.where(~np.isin(sheet.text("sample"), error.lost)), settings, context)


def joined(
    sheet: Sheet,
    parts: dict[str, TableMeasurements],
    rows: dict[str, np.ndarray],
    axes: dict[str, TableAxes],
) -> Fused:
    blocks, features, notes = [], [], []
    for name, own in axes.items():
        blocks.append(block := np.full((len(sheet), len(own.names)), np.nan))
        if name in parts:
            block[rows[name]] = parts[name].table
            notes += parts[name].notes
        lacking = is_study(sheet) & np.isnan(block).all(axis=1)
        notes += counted(f"Samples without the table {name}", sheet.text("sample")[lacking])
        named = [f"{name}: {feature}" for feature in own.names]
        features.append(pd.DataFrame({"feature": named, "table": name}))
        if name in parts and "annotation" in parts[name].features:
            features[-1]["annotation"] = parts[name].features["annotation"].to_numpy()
    return Fused(
        sheet=sheet,
        table=np.hstack(blocks),
        features=pd.concat(features, ignore_index=True).fillna(""),
        axes=FusedAxes(axes),
        notes=notes,
        kind=f"{len(axes)} tables of features",
        parts=parts,
        rows=rows,
    )
