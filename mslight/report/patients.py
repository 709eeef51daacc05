"""A printable page for each patient of a prediction."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from mslight.calls.caller import CALLED, FAILED, WITH_CALL
from mslight.errors import plural
from mslight.figure import colour
from mslight.methods.base import NewSample
from mslight.report import drawing
from mslight.report.strips import Strips
from mslight.report.templates import render
from mslight.study.predict import Prediction
from mslight.targets import Target

FEATURES, MOST_PORTRAITS, MOST_PROBABILITIES = 8, 2, 5


@dataclass(frozen=True)
class PatientPage:
    """One row of patients.csv, in words and as a page.

    Args:
        patient: The id.
        status, reason: As in that row.
        call: The class with its probability, the value with its interval, or `No call`.
        markup: The page, without its frame.
    """

    patient: str
    status: str
    call: str
    reason: str
    markup: str


def patient_pages(
    prediction: Prediction, explanations: pd.DataFrame | None, located: dict[str, Any]
) -> list[PatientPage]:
    """`explanations` is explanations.csv, and `located` what the method keeps for its maps."""
    writer = _Writer(prediction, explanations, located)
    samples_of = pd.Series(patient_of := prediction.calls.patient_of).groupby(patient_of).indices
    patients = prediction.calls.patients.to_dict("records")
    return [writer.page(patient, samples_of[number]) for number, patient in enumerate(patients)]


def call_in_words(call: dict[str, Any], target: Target) -> str:
    """From a row of predictions.csv or patients.csv."""
    if call["status"] not in WITH_CALL:
        return "No call"
    if target.has_classes:
        return f"{call['predicted']} ({percent(call['p_' + call['predicted']])})"
    number = f"{call[target.predicted[0]]:.4g}"
    if "risk" in call:
        return f"{np.exp(call['risk']):.2g} times a typical patient's hazard"
    return number if pd.isna(call["low"]) else f"{number} ({call['low']:.4g} to {call['high']:.4g})"


def percent(share: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


class _Writer:
    def __init__(
        self, prediction: Prediction, explanations: pd.DataFrame | None, located: dict[str, Any]
    ) -> None:
        self.prediction, self.located, self.data = prediction, located, prediction.data
        self.about, self.presentation = prediction.model.about, prediction.data.presentation
        self.features = prediction.data.cohort.measured.features
        self.samples = prediction.calls.samples.to_dict("records")
        self.record = prediction.calls.caller.record(prediction.calls.assessment.evidence.patients)
        self.moved: dict[Any, pd.Series] = {}
        if explanations is not None and len(explanations):
            columns = pd.Index(self.features["feature"]).get_indexer(explanations["feature"])
            contributions = explanations["contribution"].set_axis(columns)
            self.moved = dict(iter(contributions.groupby(explanations["sample"].to_numpy())))

    def page(self, patient: dict[str, Any], positions: np.ndarray) -> PatientPage:
        """`positions` are those of the patient's samples in predictions.csv."""
        target, calls = self.about.target, self.prediction.calls
        samples, counted = [self.samples[n] for n in positions], positions[calls.counted[positions]]
        probabilities = self._probabilities(patient)
        likeliest = next(iter(probabilities), target.positive)
        moved = self._moved(patient, [self.samples[n] for n in counted])
        columns = moved.index.to_numpy() if len(moved) else self._most_relied_on()
        rows = self.data.fold.test[counted if len(counted) else positions]
        markup = render(
            "patient.html",
            patient=patient,
            call=(call := call_in_words(patient, target)),
            probabilities=probabilities,
            record=self._record(patient),
            seen=self.prediction.seen[calls.patient_of[positions[0]]],
            samples=[each | {"call": call_in_words(each, target)} for each in samples],
            portraits=self._portraits(rows, likeliest, columns),
            features=self._features(rows, columns, moved),
            strips=Strips.of(self.about, [likeliest, *list(probabilities)[:3]]),
            explained=len(moved) > 0,
            prediction=self.prediction,
            today=date.today().isoformat(),
            colour=colour,
            drawing=drawing,
            percent=percent,
        )
        status, reason = patient["status"], patient["reason"]
        return PatientPage(patient["patient"], status, call, reason, Markup(markup))

    def _probabilities(self, patient: dict[str, Any]) -> dict[str, float]:
        """Of the likeliest classes, in that order."""
        target = self.about.target
        if not target.has_classes or patient["status"] == FAILED:
            return {}
        found = {name: patient[f"p_{name}"] for name in target.names}
        return dict(sorted(found.items(), key=lambda each: -each[1])[:MOST_PROBABILITIES])

    def _record(self, patient: dict[str, Any]) -> str:
        """How often such a call was right in held-out patients."""
        status, caller = patient["status"], self.prediction.calls.caller
        if status not in WITH_CALL:
            return ""
        if not self.about.target.has_classes:
            if pd.isna(patient.get("low")):
                return ""
            return (
                f"In validation, such an interval held {100 * caller.confidence:g}% of the values."
            )
        kind = f"{'a sure' if status == CALLED else 'an uncertain'} call of {patient['predicted']}"
        if (found := self.record.get((patient["predicted"], status))) is None:
            return f"The model has no record of {kind} in validation."
        text = (
            f"In validation, {plural(found.patients, 'held-out patient')} got {kind}, and it was "
            f"right for {found.right}."
        )
        if caller.prevalence is None:
            return text
        return f"{text} At the prevalence given, that makes {percent(found.at_prevalence)}."

    def _moved(self, patient: dict[str, Any], samples: list[dict[str, Any]]) -> pd.Series:
        """By column: the leading mean contributions, over samples with the patient's call."""
        if self.about.target.has_classes:
            samples = [each for each in samples if each["predicted"] == patient["predicted"]]
        found = [self.moved[each["sample"]] for each in samples if each["sample"] in self.moved]
        if not found:
            return pd.Series(dtype=float)
        means = pd.concat(found).groupby(level=0).sum() / len(found)
        return means[means.abs().nlargest(FEATURES).index]

    def _most_relied_on(self) -> np.ndarray:
        profile = self.about.reference.profile
        order = np.argsort(-profile.reliance, kind="stable")
        return order[profile.used[order]][:FEATURES]

    def _features(
        self, rows: np.ndarray, columns: np.ndarray, moved: pd.Series
    ) -> list[dict[str, Any]]:
        measured, prepared = self.data.cohort.measured, self.data.prepared
        present, found = ~prepared.gaps(rows)[:, columns], []
        for place, feature in enumerate(self.features.iloc[columns].to_dict("records")):
            column, own = columns[place], rows[present[:, place]]
            has_value = len(own) and column < measured.intensities.shape[1]
            found.append(
                feature
                | {
                    "column": column,
                    "contribution": moved.get(column),
                    "measured": f"{measured.table[own, column].mean():.4g}" if has_value else "",
                    "scores": prepared.values[own, column],
                }
            )
        return found

    def _portraits(self, rows: np.ndarray, likeliest: str, columns: np.ndarray) -> dict[str, Any]:
        names, means = self.about.target.names, self.about.reference.profile.means
        usual, ids = (
            means[names.index(likeliest) % len(means)],
            self.data.cohort.sheet.text("sample"),
        )
        found = {
            ids[row]: self.presentation.portrait(
                NewSample(row, likeliest, usual, columns, names, self.located)
            )
            for row in rows[:MOST_PORTRAITS]
        }
        return {sample: portrait for sample, portrait in found.items() if portrait}
