"""What a fold learns of a table: which features to keep, and how to make samples comparable."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mslight.cohort import Cohort, is_study
from mslight.errors import InputError, listing
from mslight.methods.base import Prepared, Preprocessing
from mslight.methods.table.handling import Handling, choose_handling
from mslight.methods.table.measure import TableMeasurements, TableSettings, unlike_training
from mslight.methods.table.order import check_order
from mslight.transforms import filters
from mslight.transforms.batches import corrected, rare_in_a_batch
from mslight.transforms.intensities import LARGEST_LOG, Logarithm, Normalizer, blurred, median
from mslight.transforms.scaling import Scaling


@dataclass(frozen=True, kw_only=True)
class AsMeasured(Prepared):
    """The published recipes' inputs.

    Args:
        shown: (row, feature) intensities over one common unit, with 0 for a gap.
    """

    shown: np.ndarray

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.shown[rows]

    def only(self, features: np.ndarray) -> Self:
        return replace(super().only(features), shown=self.shown * features)


@dataclass(frozen=True)
class TablePreprocessing(Preprocessing[TableSettings, TableMeasurements]):
    """Filters, logs, ratios to QC, normalises, fills gaps and standardises.

    Args:
        logarithm: Brings the values to a log scale.
        kept: The features that pass the filters. The others keep a column, all zero.
        dropped: How many features each filter drops.
        qc_levels: The median QC injection of each batch; empty if no ratios are taken.
        normalizer: Levels each sample, and fills its gaps.
        marker_fill: For a marker that was not measured.
        unit: With `inputs=measured`, the intensity that the network sees as 1.
        required: Features that a new table must have, because a gap in them cannot be judged.
        handling: How gaps and batches are treated.
    """

    logarithm: Logarithm
    kept: np.ndarray
    dropped: dict[str, int]
    qc_levels: list[np.ndarray]
    normalizer: Normalizer
    marker_fill: np.ndarray
    unit: float | None
    required: list[str]
    handling: Handling

    @classmethod
    def fit(cls, cohort: Cohort, rows: np.ndarray, settings: TableSettings) -> Self:
        measured = cohort.measured
        assert isinstance(measured, TableMeasurements)
        logged = measured.axes.logged if settings.logged is None else settings.logged
        logarithm = Logarithm.fit(measured.intensities[rows], logged)
        if logarithm.scale != "presence" and not measured.narrowed:
            _refuse_empty_samples(measured)
        kept, dropped = _filter(measured, rows, cohort.groups[rows], logarithm, settings)
        logs = logarithm(measured.intensities)
        qc_levels = list(_qc_levels(logs, measured).values()) if settings.qc_ratio else []
        ratios = _ratios_to_qc(logs, measured, qc_levels, lenient=False)[np.ix_(rows, kept)]
        plain = settings.normalize == "none" or logarithm.scale == "presence"
        method, gaps = (
            None if plain else settings.normalize,
            logarithm.gaps(measured.intensities[np.ix_(rows, kept)]),
        )
        normalizer = Normalizer.fit(ratios, method)
        handling = choose_handling(normalizer.levelled(ratios), gaps, cohort, rows, settings)
        if least := handling.batch_present:
            rare = rare_in_a_batch(gaps, measured.sheet.text("batch")[rows], least)
            if rare.all():
                raise InputError(f"No feature passes data.batch_present={least}. Lower it.")
            dropped[f"seen in under {least:.0%} of a batch"] = int(rare.sum())
            kept, ratios = kept[~rare], ratios[:, ~rare]
        if handling != Handling():
            normalizer = Normalizer.fit(ratios, method, handling.impute)
        markers = measured.markers[rows]
        unusable = filters.too_rare(~np.isnan(markers), cohort.groups[rows])
        markers[:, unusable | filters.constant(markers)] = np.nan
        fill = np.nan_to_num(blurred(median(markers, axis=0), markers))
        unit = None
        if settings.inputs == "measured":
            unit = float(f"{np.nanquantile(np.abs(logarithm.undo(ratios)), 0.99):.1e}") or 1.0
        scaling = Scaling.fit(_joined(normalizer(ratios), kept, markers, fill, measured))
        return cls(
            scaling, logarithm, kept, dropped, qc_levels, normalizer, fill, unit, [], handling
        )

    def __call__(self, measured: TableMeasurements) -> Prepared:
        logs = self.logarithm(measured.intensities)
        logs[:, measured.absent] = np.nan
        ratios = _ratios_to_qc(logs, measured, self.qc_levels, lenient=True)[:, self.kept]
        filled = _joined(
            self.normalizer(ratios), self.kept, measured.markers, self.marker_fill, measured
        )
        gaps = self.logarithm.gaps(measured.intensities) | measured.absent
        missing = np.hstack([gaps, np.isnan(measured.markers)]) & np.isfinite(self.scaling.scale)
        notes = []
        if self.qc_levels and not (measured.sheet.text("role") == "qc").any():
            notes.append("No QC injections are given, so those of training stand in.")
        prepared = Prepared(values=self.scaling(filled), missing=missing, notes=notes)
        if self.unit is None:
            return prepared
        shown = prepared.values.copy()
        shown[:, self.kept] = np.nan_to_num(self.logarithm.undo(ratios)) / self.unit
        return AsMeasured(**vars(prepared), shown=shown)

    def levelled(self, logs: np.ndarray, measured: TableMeasurements) -> np.ndarray:
        """The logs of all intensities, divided by the QC injections and normalised as fitted."""
        ratios = _ratios_to_qc(logs, measured, self.qc_levels, lenient=True)
        if self.normalizer.method != "quotient":
            return self.normalizer.levelled(ratios)
        kept = ratios[:, self.kept]
        usual = median(kept[is_study(measured.sheet)], axis=0)
        return ratios - np.nan_to_num(median(kept - usual, axis=1))[:, None]

    def for_training(self, prepared: Prepared, cohort: Cohort, rows: np.ndarray) -> Prepared:
        if (method := self.handling.batch_correction) == "none":
            return prepared
        values = prepared.values.copy()
        values[rows] = corrected(values[rows], cohort.sheet.text("batch")[rows], method)
        return replace(prepared, values=values)

    def check(self, measured: TableMeasurements) -> None:
        """Refuse new samples that lack a required feature, or have another scale or order."""
        values, scale = measured.intensities, self.logarithm.scale
        absent = np.array(measured.axes.names, object)[measured.absent]
        if len(lost := absent[np.isin(absent, self.required)]):
            raise InputError(
                f"{measured.source} lacks {len(lost)} of the features needed: {listing(lost, 20)}. "
                "Export the table with them, under these names."
            )
        if scale != "linear" and np.nanmax(np.abs(values), initial=0) > 20 * LARGEST_LOG:
            raise unlike_training(measured.source, "its values are not logged")
        huge = np.nanmedian(self.normalizer.fill) > np.log2(LARGEST_LOG)
        if scale == "linear" and huge and Logarithm.fit(values, None).scale == "log":
            raise unlike_training(measured.source, "its values are logged")
        check_order(measured, self, np.isfinite(self.scaling.scale))


def _joined(
    normalised: np.ndarray,
    kept: np.ndarray,
    markers: np.ndarray,
    fill: np.ndarray,
    measured: TableMeasurements,
) -> np.ndarray:
    """A column for every feature, so that columns match across folds."""
    full = np.zeros((len(normalised), measured.table.shape[1]))
    full[:, kept] = normalised
    full[:, len(measured.axes.names) :] = np.where(np.isnan(markers), fill, markers)
    return full


def _refuse_empty_samples(measured: TableMeasurements) -> None:
    empty = is_study(measured.sheet) & ~np.nan_to_num(measured.intensities).any(axis=1)
    if empty.any():
        raise InputError(
            f"{measured.source} has no values for {listing(measured.sheet.text('sample')[empty])}. "
            "Take these samples off the sheet."
        )


def _filter(
    measured: TableMeasurements,
    rows: np.ndarray,
    patients: np.ndarray,
    logarithm: Logarithm,
    settings: TableSettings,
) -> tuple[np.ndarray, dict[str, int]]:
    """The features that pass, and how many each filter drops. Each runs where its inputs are."""
    training, annotations = measured.intensities[rows], measured.axes.annotations
    fails = _fails_controls(measured, training, logarithm.scale == "linear", settings)
    seen = ~logarithm.gaps(training)
    if least := settings.min_present:
        fails[f"seen in under {least:.0%} of samples"] = seen.mean(axis=0) < least
    if (least := settings.signal_to_noise) and "signal_to_noise" in annotations:
        fails[f"S/N below {least:g}"] = annotations["signal_to_noise"] < least
    passing = ~np.any([np.zeros(seen.shape[1], bool), *fails.values()], axis=0)
    # The saved mean and spread of such a feature would be a patient's value.
    rare = passing & filters.too_rare(seen, patients)
    constant = passing & ~rare & filters.constant(logarithm(training))
    fails |= {f"seen in under {filters.FEWEST_PATIENTS} patients": rare, "constant": constant}
    kept = np.flatnonzero(passing & ~rare & ~constant)
    dropped = {reason: int(mask.sum()) for reason, mask in fails.items() if mask.any()}
    if not len(kept):
        raise InputError(
            f"{measured.source}: no feature passes the filters ({listing(dropped)}). "
            "Check the sheet's roles, or set a filter to null."
        )
    if settings.coeluting and {"mz", "time"} <= set(annotations):
        logs = replace(logarithm, offset=0)(training[:, kept])
        related = filters.coeluting(logs, annotations["mz"][kept], annotations["time"][kept])
        dropped["co-eluting isotopes, adducts or fragments"] = int(related.sum())
        kept = kept[~related]
    return kept, dropped


def _fails_controls(
    measured: TableMeasurements, training: np.ndarray, linear: bool, settings: TableSettings
) -> dict[str, np.ndarray]:
    """The filters on QC injections and blanks, by their reason."""
    role, fails = measured.sheet.text("role"), {}
    qc, blanks = measured.intensities[role == "qc"], measured.intensities[role == "blank"]
    batches = measured.sheet.text("batch")[role == "qc"]
    if (most := settings.qc_cv) and len(qc) > 2:
        if linear:
            fails[f"QC CV above {most:.0%}"] = filters.irreproducible(qc, batches, most)
        else:
            noisy = filters.noisier_than_samples(qc, batches, training)
            fails["more varied in QC injections than in samples"] = noisy
    if (least := settings.blank_ratio) and len(blanks):
        if linear:
            fails[f"under {least:g} times the blanks"] = filters.in_blanks(training, blanks, least)
        else:
            fails["as high in the blanks"] = filters.as_high_in_blanks(training, blanks)
    return fails


def _qc_levels(logs: np.ndarray, measured: TableMeasurements) -> dict[str, np.ndarray]:
    qc, batches = measured.sheet.text("role") == "qc", measured.sheet.text("batch")
    return {
        batch: median(logs[qc & (batches == batch)], axis=0) for batch in np.unique(batches[qc])
    }


def _ratios_to_qc(
    logs: np.ndarray, measured: TableMeasurements, training: list[np.ndarray], lenient: bool
) -> np.ndarray:
    """Times the usual QC level, so that a ratio still says how strong a peak is.

    If `lenient`, and training had one batch, a batch may come without QC injections.
    """
    if not training:
        return logs
    levels, usual = _qc_levels(logs, measured), median(np.array(training), axis=0)
    batches, ratios = measured.sheet.text("batch"), logs.copy()
    for batch in np.unique(batches[is_study(measured.sheet)]):
        if batch in levels:
            ratios[batches == batch] -= np.nan_to_num(levels[batch] - usual)
        elif not (lenient and len(training) == 1):
            raise InputError(
                f"{measured.sheet.path}: the batch {batch!r} has no QC injection to take ratios "
                "to. Add its QC rows (role qc, with that batch), or train with data.qc_ratio=false."
            )
    return ratios
