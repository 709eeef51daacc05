"""A table of features, filtered, logged, normalised and imputed within each fold."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import is_study
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.figure import Picture
from mslight.io.files import write_csv
from mslight.io.sheet import ROLES, Sheet
from mslight.io.table import Table, read_annotated_table
from mslight.methods.table.pictures import feature_strips, sample_map
from mslight.transforms import intensities, peak_filters
from mslight.transforms.scaling import Scaling

MIN_PRESENT = 0.1  # share of training samples in which a feature must be seen
SAME_FEATURE = {"mz": ("m/z", 0.1), "x": ("position", 5), "y": ("position", 5)}  # at most this far


class TableDataModule(CohortDataModule):
    """The network's input is the standardised vector itself. conf/data/table.yaml has the keys."""

    kind = "a table of features"
    TRAINING_ONLY = (*CohortDataModule.TRAINING_ONLY, "decimal", "samples_in", "worksheet")

    def __init__(
        self,
        table: str | Path | None = None,
        features: str | Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        measure: str | None = None,
        samples_in: str | None = None,
        decimal: str | None = None,
        worksheet: str | None = None,
        logged: bool | None = None,
        normalize: str | None = "quotient",
        qc_cv: float | None = 0.5,
        qc_ratio: bool = True,
        signal_to_noise: float | None = 5.0,
        blank_ratio: float | None = 3.0,
        coeluting: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.table, self.wanted, self.exclude = table, features, list(map(str, exclude))
        self.reading: dict[str, Any] = {"measure": measure, "samples_in": samples_in}
        self.reading |= {"decimal": decimal, "worksheet": worksheet}
        self.reading |= {"id_header": (self.columns or {}).get("sample")}
        self.stated_logged, self.qc_ratio = logged, qc_ratio
        self.normalize = normalize if normalize and normalize != "none" else None
        self.qc_cv, self.signal_to_noise = qc_cv, signal_to_noise
        self.blank_ratio, self.coeluting = blank_ratio, coeluting
        self.restored = False

    def read_files(self, sheet: Sheet) -> Table:
        """With no `table`: make one from the files that the sheet names, a row per sheet row."""
        raise InputError("This model takes a table of features. Give data.table=FILE.")

    def _read_table(self, path: Path, sheet: Sheet) -> Table:
        if self.wanted is None and path.samefile(sheet.path):
            raise InputError(
                f"{path} is both the sheet and the table, so say which columns are features, "
                "with a range (data.features=M1:M189) or a pattern (\"data.features='M*'\")."
            )
        own = [*ROLES, *map(str, (self.columns or {}).values()), *self.markers, *self.covariates]
        exclude = [*self.exclude, *own, *(sheet.frame if self.wanted is None else ())]
        samples = list(sheet.text("sample"))
        table = read_annotated_table(
            path,
            samples,
            self.wanted,
            exclude=exclude,
            allow_absent=self.restored and self.may_lack,
            **self.reading,
        )
        unknown = [name for name in self.exclude if name.casefold() not in table.all_names]
        if unknown and not self.restored:
            raise InputError(f"data.exclude names {listing(unknown)}, which {path} does not have.")
        return table

    def measure(self, sheet: Sheet) -> Sheet:
        sheet = self.needed(sheet)
        sheet.require("sample")
        table = self._read_table(Path(self.table), sheet) if self.table else self.read_files(sheet)
        self.notes += table.notes
        if self.restored:
            self._check_alike(table)
        else:
            self.annotations, self.block = table.annotations, table.measure
        self.raw = table.values.reindex(columns=self.annotations.index).to_numpy(np.float64)
        self.presence = intensities.is_presence(table.values.to_numpy())
        if self.presence:
            self.raw = np.where(
                self.annotations.index.isin(table.values), np.nan_to_num(self.raw), np.nan
            )
        empty = is_study(sheet) & ~np.nan_to_num(self.raw).any(axis=1)
        if empty.any() and not self.presence and not (self.restored and self.may_lack):
            raise InputError(
                f"{self.table or sheet.path} has no values for "
                f"{listing(sheet.text('sample')[empty])}. Take these samples off the sheet."
            )
        self.qc, self.blank = (sheet.text("role") == role for role in ("qc", "blank"))
        self.batches = sheet.text("batch")
        self._read_markers(sheet)
        if self.restored:
            self._standardise(self.normalizer(self._logs()[:, self.kept]))
        return sheet

    def _read_markers(self, sheet: Sheet) -> None:
        levels = np.array([sheet.numbers(name) for name in self.markers]).reshape(-1, len(sheet))
        for name, column in zip(self.markers, levels[:, is_study(sheet)], strict=True):
            if count := np.isnan(column).sum():
                self.notes.append(f"Samples without {name}, given the training median: {count}.")
        self.marker_levels = np.arcsinh(levels.T)  # a log that allows zero

    def _check_alike(self, table: Table) -> None:
        """The same names are not enough: row numbers name other peaks in another export."""
        fault = ""
        for column, (what, limit) in SAME_FEATURE.items():
            if column in table.annotations and column in self.annotations:
                shift = (table.annotations[column] - self.annotations[column]).abs()
                if (shift > limit).any():
                    fault = (
                        f"the features {listing(shift.index[shift > limit])} have another {what}"
                    )
        if self.block and table.measure and self.block.lower() != table.measure.lower():
            fault = f"it holds {table.measure!r}, not {self.block!r}"
        if self.logged and table.values.abs().max().max() > 20 * intensities.LARGEST_LOG:
            fault = "its values are not logged"
        huge = np.nanmedian(self.normalizer.fill) > np.log2(intensities.LARGEST_LOG)
        if not self.logged and huge and intensities.looks_logged(table.values.to_numpy()):
            fault = "its values are logged"
        if fault:
            raise InputError(
                f"{self.table} is unlike the model's training table: {fault}. "
                "Export it in the same way, against the same feature list."
            )

    def fit(self, rows: np.ndarray) -> None:
        training = self.raw[rows]
        guessed = self.presence or intensities.looks_logged(training)
        self.logged = guessed if self.stated_logged is None else self.stated_logged
        self.offset = 0.0 if self.logged else intensities.log_offset(training)
        self.kept = self._filter(rows)
        self.qc_levels: dict[str, np.ndarray] = {}
        logs = self._logs()[:, self.kept]
        self.normalizer = intensities.Normalizer.fit(
            logs[rows], None if self.presence else self.normalize
        )
        self.marker_fill = np.nan_to_num(
            intensities.blurred(
                intensities.median(self.marker_levels[rows], axis=0), self.marker_levels[rows]
            )
        )
        self._standardise(self.normalizer(logs), rows)

    def _filter(self, rows: np.ndarray) -> np.ndarray:
        """Positions of the features that pass. Each filter runs where its inputs are given."""
        training = self.raw[rows]
        seen = np.isfinite(training) & (self.logged | (training > 0))
        fails = {f"seen in under {MIN_PRESENT:.0%} of samples": seen.mean(axis=0) < MIN_PRESENT}
        qc, batches, blanks = self.raw[self.qc], self.batches[self.qc], self.raw[self.blank]
        if self.qc_cv and len(qc) > 2 and self.logged:
            unsteady = peak_filters.noisier_than_samples(qc, batches, training)
            fails["more varied in QC injections than in samples"] = unsteady
        elif self.qc_cv and len(qc) > 2:
            unsteady = peak_filters.irreproducible(qc, batches, self.qc_cv)
            fails[f"QC CV above {self.qc_cv:.0%}"] = unsteady
        if self.signal_to_noise and "signal_to_noise" in self.annotations:
            ratio = self.annotations["signal_to_noise"].to_numpy()
            fails[f"S/N below {self.signal_to_noise:g}"] = ratio < self.signal_to_noise
        if self.blank_ratio and len(blanks) and self.logged:
            fails["as high in the blanks"] = peak_filters.as_high_in_blanks(training, blanks)
        elif self.blank_ratio and len(blanks):
            background = peak_filters.in_blanks(training, blanks, self.blank_ratio)
            fails[f"under {self.blank_ratio:g} times the blanks"] = background
        kept = np.flatnonzero(~np.any(list(fails.values()), axis=0))
        self.dropped = {reason: int(mask.sum()) for reason, mask in fails.items() if mask.any()}
        if not len(kept):
            raise InputError(
                f"{self.table or self.samples}: no feature passes the filters "
                f"({listing(self.dropped)}). Check the sheet's roles, or set a filter to null."
            )
        if self.coeluting and {"mz", "time"} <= set(self.annotations):
            mz, time = self.annotations[["mz", "time"]].to_numpy()[kept].T
            related = peak_filters.coeluting(
                (training if self.logged else intensities.to_log(training, 0))[:, kept], mz, time
            )
            self.dropped["co-eluting isotopes, adducts or fragments"] = int(related.sum())
            kept = kept[~related]
        return kept

    def _logs(self) -> np.ndarray:
        """All rows on a log scale, as ratios to the QC injections of their batch."""
        logs = self.raw if self.logged else intensities.to_log(self.raw, self.offset)
        if not (self.qc_levels if self.restored else self.qc_ratio and self.qc.any()):
            return logs
        batches = np.unique(self.batches[self.qc])
        levels = {
            b: intensities.median(logs[self.qc & (self.batches == b)], axis=0) for b in batches
        }
        if not self.restored:
            self.qc_levels = levels
        usual = intensities.median(np.array(list(self.qc_levels.values())), axis=0)
        ratios = logs.copy()
        for batch in np.unique(self.batches[~self.qc & ~self.blank]):
            level = levels[batch] if batch in levels else self._level_without_qc(batch, usual)
            # Times the usual QC level, so that a ratio still says how strong a peak is.
            ratios[self.batches == batch] -= np.nan_to_num(level - usual)
        return ratios

    def _level_without_qc(self, batch: str, usual: np.ndarray) -> np.ndarray:
        if self.restored and len(self.qc_levels) == 1:
            self.notes.append("No QC injections are given, so those of training stand in.")
            return usual
        raise InputError(
            f"{self.samples}: the batch {batch!r} has no QC injection to take ratios to. Add its "
            "QC rows (role qc, with that batch), or train with data.qc_ratio=false."
        )

    def _standardise(self, normalised: np.ndarray, training: np.ndarray | None = None) -> None:
        """Dropped features keep their column, all zero, so that columns match across folds."""
        full = np.zeros(self.raw.shape)
        full[:, self.kept] = normalised
        markers = np.where(np.isnan(self.marker_levels), self.marker_fill, self.marker_levels)
        full = np.hstack([full, markers])
        if training is not None:
            self.scaling = Scaling.fit(full[training])
        self.standardised = self.scaling(full)

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.standardised[rows]

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.values(rows)

    def raw_values(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.raw, self.marker_levels])[rows]

    def missing(self, rows: np.ndarray) -> np.ndarray:
        raw = self.raw[rows]
        gaps = np.isnan(raw) | (not self.logged) & (raw <= 0)
        return np.hstack([gaps, np.isnan(self.marker_levels[rows])]) & np.isfinite(
            self.scaling.scale
        )

    def keep_only(self, features: np.ndarray) -> None:
        self.standardised = self.standardised * np.isin(np.arange(len(self.features())), features)

    def features(self) -> pd.DataFrame:
        named = self.annotations.drop(columns="signal_to_noise", errors="ignore")
        names = [*named.index, *(f"{marker} (marker)" for marker in self.markers)]
        return named.reindex(names).rename_axis("feature").reset_index()

    def state(self) -> dict[str, Any]:
        return {
            "features": list(self.annotations.index),
            "annotations": {name: column.to_numpy() for name, column in self.annotations.items()},
            "normalizer": asdict(self.normalizer),
            "scaling": asdict(self.scaling),
            "qc_levels": list(self.qc_levels.values()),
            **{k: getattr(self, k) for k in ("block", "logged", "offset", "kept", "marker_fill")},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.annotations = pd.DataFrame(state["annotations"], index=state["features"])
        self.normalizer = intensities.Normalizer(**state["normalizer"])
        self.scaling = Scaling(**state["scaling"])
        self.qc_levels = {str(number): level for number, level in enumerate(state["qc_levels"])}
        self.block, self.logged, self.offset = state["block"], state["logged"], state["offset"]
        self.kept, self.marker_fill = state["kept"], state["marker_fill"]
        self.wanted, self.restored = list(self.annotations.index[self.kept]), True

    def describe(self) -> str:
        steps = ["taken as already logged" if self.logged else "logged"]
        steps = ["taken as present or absent"] if self.presence else steps
        if self.qc_levels:
            steps.append("divided by the QC injections of their batch (fixed once for the cohort)")
        if self.normalizer.method:
            steps.append(f"{self.normalizer.method}-normalised to the training samples")
        dropped = "; ".join(f"{count:,} {why}" for why, count in self.dropped.items() if count)
        return (
            f"The saved model uses {np.isfinite(self.scaling.scale[: len(self.annotations)]).sum():,} of {len(self.annotations):,} features"
            f"{f' (dropped: {dropped})' if dropped else ''}. Values were {', '.join(steps)}, "
            "and standardised; missing values got the feature's lowest training value. "
            "Anything that the exporting software shared between samples, such as matching "
            "between runs, lies outside this validation."
        )

    def _class_names(self, rows: np.ndarray) -> np.ndarray:
        return self.sheet.text("label")[rows]

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        return [sample_map(self.values(rows), self._class_names(rows), self.batches[rows])]

    def importance_pictures(self, importance: pd.DataFrame) -> list[Picture]:
        names = list(importance["feature"][:8])
        columns = pd.Index(self.features()["feature"]).get_indexer(names)
        rows = self.labelled
        return [feature_strips(self.values(rows)[:, columns], names, self._class_names(rows))]

    def export(self, folder: Path) -> None:
        super().export(folder)
        features = self.features()
        used = np.isfinite(self.scaling.scale)
        frame = pd.DataFrame(self.values(self.study), columns=features["feature"]).loc[:, used]
        samples = pd.Index(self.sheet.text("sample")[self.study], name="sample")
        write_csv(frame.set_axis(samples).reset_index(), folder / "values.csv")
        write_csv(features.assign(kept=used), folder / "features.csv")
