"""A table of features, read from an export or matched from a peak list per sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import InstanceOf, PositiveFloat

from mslight.cohort import Measurements, is_study
from mslight.errors import InputError, listing
from mslight.io.memory import Frame
from mslight.io.sheet import Sheet
from mslight.io.table import READING_KEYS, Table, read_table_for
from mslight.methods.base import Context, Settings
from mslight.methods.table.peak_matching import PeakMatcher, reference_of
from mslight.methods.warping import ReferencePeaks
from mslight.progress import map_files

SAME_FEATURE = {"mz": ("m/z", 0.1), "x": ("position", 5), "y": ("position", 5)}  # at most this far


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Settings):
    """How to read an exported table.

    Args:
        table: The export; or a DataFrame, an array or AnnData.
        features: A range (`M1:M189`), a pattern (`M*`) or a list.
        exclude: Features to leave out.
        measure: Which block of the export, such as "Raw abundance"; by default the normalised one.
        samples_in: Where the samples are, if their ids fit both ways.
        decimal: The decimal mark, if the file does not settle it.
        worksheet: Which one, if several hold the samples.
        feature_names: The header, or the number, of the column that names the features.
        long: The headers of sample, feature and value in a table with a row for each pair.
        zero_missing: Whether 0 is missing; by default, where the maker writes 0 for that.
        ignore_flags: The headers of the maker's flags and q-values that are not to be obeyed.
        trust_order: In prediction, your word that features without names are in training's order.
    """

    training_only = (*Settings.training_only, "features", "decimal", "samples_in", "worksheet",
                     "trust_order")  # fmt: skip

    table: Path | InstanceOf[Frame] | None = None
    features: str | list[str] | None = None
    exclude: Sequence[str] = ()
    measure: str | None = None
    samples_in: Literal["rows", "columns"] | None = None
    decimal: Literal["point", "comma"] | None = None
    worksheet: str | None = None
    feature_names: int | str | None = None
    long: list[str] | None = None
    zero_missing: bool | None = None
    ignore_flags: Sequence[str] = ()
    trust_order: bool = False


@dataclass(frozen=True, kw_only=True)
class TableSettings(ExportSettings):
    """How to make and prepare a table. null turns a filter off.

    Args:
        mz_tolerance: In Da, for matching peak lists. By default 0.08, or, for lists without
            times, judged from the scatter of their strong peaks.
        time_tolerance: In minutes, for the same.
        standard: [m/z, minutes] of an internal standard that corrects each peak list.
        logged: Whether the values are logs already; by default as the export's layout says,
            else judged from them.
        normalize: How each sample is brought to the level of the training samples.
        min_present: Drop features that are seen in a smaller share of samples.
        qc_cv: Drop features that vary more over the QC injections.
        qc_ratio: Divide by the QC injections of the batch.
        signal_to_noise: Drop features below this, if the table has such a column.
        blank_ratio: Drop features below this multiple of the blanks.
        coeluting: Drop isotopes, adducts and fragments of stronger peaks.
        batch_present: Drop features that some training batch saw in a smaller share of samples.
        impute: What a gap gets: about the feature's `lowest` training value, or its `median`.
        batch_correction: Of the training samples. For these three, `auto` lets each fold choose,
            by leaving training batches out.
        inputs: What the network sees. `measured` is as published: no log, no normalising.
    """

    mz_tolerance: PositiveFloat | None = None
    time_tolerance: PositiveFloat = 0.5
    standard: tuple[float, float] | None = None
    logged: bool | None = None
    normalize: Literal["quotient", "quantile", "none"] | None = "quotient"
    min_present: float | None = 0.1
    qc_cv: float | None = 0.5
    qc_ratio: bool = True
    signal_to_noise: float | None = 5.0
    blank_ratio: float | None = 3.0
    coeluting: bool = True
    batch_present: float | Literal["auto"] | None = "auto"
    impute: Literal["auto", "lowest", "median"] = "auto"
    batch_correction: Literal["auto", "none", "centre", "combat"] = "auto"
    inputs: Literal["standardised", "measured"] = "standardised"

    def untreated(self) -> Self:
        """With every step off that needs other features than a sample's own few."""
        off: dict[str, Any] = dict.fromkeys(
            ("normalize", "min_present", "qc_cv", "signal_to_noise", "blank_ratio", "batch_present")
        )
        return replace(self, **off, qc_ratio=False, coeluting=False, markers=())


@dataclass(frozen=True)
class TableAxes:
    """The features of the training table.

    Args:
        names: Their names.
        annotations: Their mz, time, x, y and signal_to_noise, where known.
        block: The export's measure, such as "LFQ intensity".
        reference_peaks: What peak lists without times are warped to.
        logged: Whether the values are logs, if the export's layout says.
        ceilings: By name, what a value above the assay's range is read as.
    """

    names: list[str]
    annotations: dict[str, np.ndarray]
    block: str
    reference_peaks: ReferencePeaks | None = None
    logged: bool | None = None
    ceilings: dict[str, float] = field(default_factory=dict)

    def extended(self, other: Self, mz_tolerance: float = 0.0) -> Self:
        """With those features of `other` that these lack, after their own.

        Given an `mz_tolerance`, a peak is known by its m/z, whatever its name.
        """
        own, new = self.frame, other.frame
        if mz_tolerance:
            distance = np.abs(new["mz"].to_numpy()[:, None] - own["mz"].to_numpy()).min(axis=1)
            new = new[distance > mz_tolerance]
        both = pd.concat([own, new[~new.index.isin(own.index)]])
        annotations = {str(name): column.to_numpy() for name, column in both.items()}
        ceilings = self.ceilings | other.ceilings
        return replace(self, names=list(both.index), annotations=annotations, ceilings=ceilings)

    @property
    def from_table(self) -> bool:
        """False where the features were surely found in the samples' own files."""
        return self.reference_peaks is None

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.annotations, index=self.names)


@dataclass(frozen=True, kw_only=True)
class TableMeasurements(Measurements):
    """`table` holds the intensities, and after them the logs of the markers.

    Args:
        source: Names the table in messages.
        absent: (feature,) which of a saved model's features the file lacks.
        unnamed: The features that only their place in the file names, unless that is trusted.
        narrowed: Whether it is a part of a table, in which a sample may well have no value.
    """

    is_export = True

    source: Path | Frame
    absent: np.ndarray
    unnamed: Sequence[str] = ()
    narrowed: bool = False

    @property
    def intensities(self) -> np.ndarray:
        return self.table[:, : len(self.axes.names)]

    @property
    def markers(self) -> np.ndarray:
        return self.table[:, len(self.axes.names) :]

    def logged(self, source: str) -> bool | None:
        return self.axes.logged

    def ions(self) -> pd.DataFrame:
        """What a library is matched with."""
        return self.features

    def for_formula(self, features: Sequence[str]) -> Self:
        """Without the sheet's markers. The other features stay, to show a new table's scale."""
        return self.only(self.axes.names)

    def only(self, names: list[str]) -> Self:
        """As if the table had just these features, and there were no markers."""
        kept = pd.Index(self.axes.names).get_indexer(names)
        annotations = {key: column[kept] for key, column in self.axes.annotations.items()}
        ceilings = {name: self.axes.ceilings[name] for name in names if name in self.axes.ceilings}
        return replace(
            self,
            table=self.table[:, kept],
            features=self.features.iloc[kept].reset_index(drop=True),
            axes=replace(self.axes, names=names, annotations=annotations, ceilings=ceilings),
            absent=self.absent[kept],
            narrowed=True,
        )


def measure_table(sheet: Sheet, settings: TableSettings, context: Context) -> TableMeasurements:
    sheet = context.needed(sheet)
    if not settings.table:
        return _match_peak_lists(sheet, settings, context.axes)
    table = read_export(sheet, settings, context.axes)
    if context.purpose != "predict":  # where a failed sample stays, and gets no call
        passed = ~np.isin(sheet.text("sample"), table.failed)
        sheet, table = sheet.where(passed), replace(table, values=table.values[passed])
    return TableMeasurements(**table_fields(table, sheet, settings, context.axes))


def read_export(sheet: Sheet, settings: ExportSettings, axes: TableAxes | None) -> Table:
    """The sheet's samples in `data.table`; with a saved model's `axes`, their features."""
    path = settings.table
    assert path is not None
    table = read_table_for(
        path,
        sheet,
        [*settings.exclude, *settings.markers, *settings.covariates],
        features=axes.names if axes else settings.features,
        allow_absent=axes is not None,
        trust_order=settings.trust_order,
        trained_on=axes.block if axes else None,
        ceilings=axes.ceilings if axes else None,
        **{key: getattr(settings, key) for key in READING_KEYS},
    )
    unknown = [name for name in settings.exclude if name.casefold() not in table.all_names]
    if unknown and not axes:
        raise InputError(f"data.exclude names {listing(unknown)}, which {path} does not have.")
    if axes:
        _check_same_features(table, axes, path)
    return table


def _match_peak_lists(
    sheet: Sheet, settings: TableSettings, axes: TableAxes | None
) -> TableMeasurements:
    if "file" not in sheet.frame or (axes and "mz" not in axes.annotations):
        raise InputError("Give data.table=FILE, or name a peak list in the sheet's file column.")
    matcher = PeakMatcher(settings.mz_tolerance, settings.time_tolerance, settings.standard)
    lists = map_files(matcher.read, sheet.spots(), "Reading peak lists", threads=True)
    timed = "time" in (axes.annotations if axes else lists[0])
    if odd := [
        s for s, p in zip(sheet.text("sample"), lists, strict=True) if ("time" in p) != timed
    ]:
        raise InputError(
            f"The peak lists of {listing(odd)} have {'no ' if timed else ''}retention times, "
            f"unlike {'those of training' if axes else 'the first'}. Export all in one way. "
            "A model that took flexAnalysis' times of flight for such times must be trained again."
        )
    notes, reference = [], axes.reference_peaks if axes else None
    if not timed:
        reference = reference or reference_of(lists)
        matcher = replace(matcher, reference=reference)
        lists, notes = [matcher.warped(peaks) for peaks in lists], [matcher.note()]
    places = axes.frame.filter(["mz", "time"]).dropna() if axes else matcher.consensus(lists)
    areas = [matcher.areas(peaks, places) for peaks in lists]
    table = Table(pd.DataFrame(areas, sheet.text("sample"), places.index), places, notes)
    found = TableMeasurements(**table_fields(table, sheet, settings, axes))
    return replace(found, axes=replace(found.axes, reference_peaks=reference))


def _check_same_features(table: Table, axes: TableAxes, path: Path | Frame) -> None:
    """The same names are not enough: row numbers name other peaks in another export."""
    for column, (what, limit) in SAME_FEATURE.items():
        if column in table.annotations and column in axes.annotations:
            shift = (table.annotations[column] - axes.frame[column]).abs()
            if len(moved := shift.index[shift > limit]):
                raise unlike_training(path, f"the features {listing(moved)} have another {what}")
    if axes.block and table.measure and axes.block.lower() != table.measure.lower():
        raise unlike_training(path, f"it holds {table.measure!r}, not {axes.block!r}")


def unlike_training(path: Path | Frame, fault: str) -> InputError:
    return InputError(
        f"{path} is unlike the model's training table: {fault}. "
        "Export it in the same way, against the same feature list."
    )


def table_fields(
    table: Table, sheet: Sheet, settings: ExportSettings, axes: TableAxes | None
) -> dict[str, Any]:
    """The fields of `TableMeasurements`, on a saved model's `axes` or on the table's own."""
    annotations = {str(name): column.to_numpy() for name, column in table.annotations.items()}
    axes = axes or TableAxes(
        list(table.annotations.index),
        annotations,
        table.measure,
        logged=table.logged,
        ceilings=table.ceilings,
    )
    values = table.values.reindex(columns=axes.names).to_numpy(np.float64)
    markers = [sheet.numbers(name, limits=True) for name in settings.markers]
    levels = np.array(markers).reshape(-1, len(sheet))
    notes = [
        f"Samples without {name}, given the training median: {count}."
        for name, column in zip(settings.markers, levels[:, is_study(sheet)], strict=True)
        if (count := np.isnan(column).sum())
    ]
    names = [*axes.names, *(f"{marker} (marker)" for marker in settings.markers)]
    features = axes.frame.drop(columns="signal_to_noise", errors="ignore").reindex(names)
    if any(identities := [table.identities.get(name, "") for name in names]):
        features.insert(0, "annotation", identities)
    return {
        "sheet": sheet,
        # arcsinh is a log that allows zero.
        "table": np.hstack([values, np.arcsinh(levels.T)]) if len(levels) else values,
        "features": features.rename_axis("feature").reset_index(),
        "axes": axes,
        "notes": [*table.notes, *notes],
        "kind": "a table of features",
        "source": settings.table or sheet.path,
        "absent": ~pd.Index(axes.names).isin(table.values.columns),
        "unnamed": () if settings.trust_order else table.positional,
    }
