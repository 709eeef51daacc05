"""New samples: their calls, what is amiss with them, and with labels an external validation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.calls.caller import FAILED, UNKNOWN, CallOptions
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.evaluate.checks import Finding
from mslight.evaluate.results import FORMAT, Results
from mslight.evaluate.shift import Shift
from mslight.io.files import write_csv
from mslight.study import external
from mslight.study.calling import Calls
from mslight.study.notes import JUST_RECALIBRATED, cautions, cohort_notes
from mslight.study.overlap import find_overlap
from mslight.study.panels import panel_table
from mslight.study.recalibrate import Recalibration, recalibrate
from mslight.study.saved import SavedModel

UNLIKE = 0.2  # share of samples that are unlike the training ones, from which the cohort is


@dataclass(frozen=True)
class Prediction:
    """What `mslight-predict` found.

    Args:
        model: The model that made the calls: after recalibration, the adjusted one.
        data: The new samples.
        calls: For them, and for their patients.
        seen: (patient,) whether the model was trained or recalibrated on them.
        findings: Those that need no scores.
        notes: For the terminal, the report and metrics.json.
        cautions: Those of the notes that bear on every call, and name no sample.
        outside: For each label that is none of the model's classes, its patients by call.
        results: The external validation, if the sheet has labels.
        recalibration: If that was asked for.
    """

    model: SavedModel
    data: CohortDataModule
    calls: Calls
    seen: np.ndarray
    findings: list[Finding]
    notes: list[str]
    cautions: list[str]
    outside: dict[str, dict[str, int]]
    results: Results | None
    recalibration: Recalibration | None

    def metrics(self) -> dict[str, Any]:
        statuses = {"statuses": self.calls.samples["status"].value_counts().to_dict()}
        if self.results:
            return self.results.metrics() | statuses
        findings = [finding.record() for finding in self.findings]
        outside = {"outside_labels": self.outside} if self.outside else {}
        return {"format": FORMAT, "findings": findings, "notes": self.notes} | statuses | outside

    def rows(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Calls as they are handed out, which say so if the model knows only simulated data."""
        simulated = self.model.about.simulated
        return calls.assign(model_trained_on="simulated data") if simulated else calls

    def write(self, folder: Path) -> None:
        write_csv(self.rows(self.calls.samples), folder / "predictions.csv")
        if self.data.cohort.sheet.has("patient"):
            write_csv(self.rows(self.calls.patients), folder / "patients.csv")
        if self.recalibration:
            self.model.save(folder / "model")
            write_csv(self.recalibration.splits, folder / "splits.csv")
            if formula := self.model.estimator.as_formula():
                table = panel_table(formula, self.model.about.target, {}).drop(columns="chosen")
                write_csv(table, folder / "panel.csv")


def predict_cohort(
    model: SavedModel,
    data: CohortDataModule,
    options: CallOptions,
    adjust: bool = False,
    score: bool = True,
) -> Prediction:
    """`adjust` recalibrates the model first. `score` validates it, if the sheet has labels."""
    calls, overlap = model.call(data, options), find_overlap(model, data)
    # Only new patients are scored, as when a lab adds rows to its old sheet; or, with a finding
    # that this is no validation, all of them.
    unscored = overlap.rows & (not overlap.findings)
    unscored[data.fold.test] |= calls.assessment.doubts.status == FAILED
    scored = data.replace(
        cohort=replace(data.cohort, labels=np.where(unscored, -1, data.cohort.labels))
    )
    shift, before, adjusted = _shift(model, data, calls), None, None
    if adjust:
        if overlap.findings:
            raise InputError("The model was trained on these samples. Recalibrate it on new ones.")
        # The shift is why the user is here, and the labels now say what it costs.
        shift, before, adjusted = None, calls, recalibrate(model, scored, calls.assessment)
        model, calls = adjusted.model, adjusted.model.call(data, options, adjusted.assessment)
    general = cautions(model, data, calls) + [JUST_RECALIBRATED] * adjust
    notes = cohort_notes(model.about, data, overlap) + general
    outside = external.outside_labels(calls, data.cohort)
    findings = [*overlap.findings, *external.outside_findings(outside)]
    results = external.validate(model, scored, calls, before) if score else None
    if results:
        results.shift, results.notes, results.outside = shift, notes, outside
        results.findings[:0] = findings
    findings += [shift.finding()] if shift else []
    seen = np.bincount(calls.patient_of, overlap.rows[data.fold.test]) > 0
    return Prediction(
        model, data, calls, seen, findings, notes, general, outside, results, adjusted
    )


def _shift(model: SavedModel, data: CohortDataModule, calls: Calls) -> Shift | None:
    """Of the samples that could be of the model's classes."""
    cohort, prepared = data.cohort, data.prepared
    inside = ~cohort.target.outside(cohort.sheet)[data.fold.test]
    if not len(rows := data.fold.test[inside]):
        return None
    unknown = pd.Series(calls.assessment.doubts.status[inside]).eq(UNKNOWN).sum()
    return model.about.reference.profile.cohort_shifted(
        prepared.values[rows],
        prepared.gaps(rows),
        cohort.groups[rows],
        cohort.measured.features["feature"].to_numpy(),
        many_unlike=unknown >= max(UNLIKE * len(rows), 5),
    )
