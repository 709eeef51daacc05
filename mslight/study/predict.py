"""New samples: their calls, what is amiss with them, and with labels an external validation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cohort import Cohort, patients
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, counted, listing
from mslight.evaluate import screening
from mslight.evaluate.checks import Finding, too_few_patients
from mslight.evaluate.results import FORMAT, Results
from mslight.evaluate.roles import Role, Scored
from mslight.io.files import write_csv
from mslight.study.description import SCORING
from mslight.study.recalibrate import RECALIBRATED, Recalibration, recalibrate
from mslight.study.saved import SavedModel

UNLIKE = 0.2  # share of samples that are unlike the training ones, from which the cohort is
_INHERITED = {
    "batch_confounded": "In this model's training data, batch or order alone predicted the label.",
    "fails_in_batch": "In this model's training data, the score did not hold in every batch.",
}


@dataclass(frozen=True)
class Prediction:
    """What `mslight-predict` found.

    Args:
        calls: predictions.csv.
        patients: patients.csv, if the sheet has patients.
        findings: Those that need no labels.
        notes: For the terminal and metrics.json.
        results: The external validation, if the sheet has labels.
        recalibration: The model adjusted to these samples, if that was asked for.
    """

    calls: pd.DataFrame
    patients: pd.DataFrame | None
    findings: list[Finding]
    notes: list[str]
    results: Results | None
    recalibration: Recalibration | None

    def metrics(self) -> dict[str, Any]:
        if self.results:
            return self.results.metrics()
        findings = [finding.record() for finding in self.findings]
        return {"format": FORMAT, "findings": findings, "notes": self.notes}

    def write(self, folder: Path) -> None:
        write_csv(self.calls, folder / "predictions.csv")
        if self.patients is not None:
            write_csv(self.patients, folder / "patients.csv")
        if self.recalibration:
            self.recalibration.model.save(folder / "model")


def predict_cohort(
    model: SavedModel, data: CohortDataModule, threshold: float | None, adjust: bool = False
) -> Prediction:
    calls, cohort = model.classify(data, threshold), data.cohort
    shift, notes = _shift(model, data, calls), _notes(model, data, calls, threshold)
    findings = [shift.finding()] if shift else []
    scored, known = _new_patients(model, data, calls, notes)
    results, adjusted = None, None
    if adjust and known:
        raise InputError("The model was trained on these samples. Recalibrate it on new ones.")
    if adjust:
        adjusted = recalibrate(model, data.but(cohort=scored))
    if len(scored.labelled):
        results = _score(model, data.but(cohort=scored), calls, threshold, known, notes, shift)
    if results and adjusted:
        results = _with_recalibration(results, adjusted)
    by_patient = _by_patient(cohort, calls, threshold) if cohort.sheet.has("patient") else None
    marked = {"model_trained_on": "simulated data"} if model.about.simulated else {}
    return Prediction(calls.assign(**marked), by_patient, findings, notes, results, adjusted)


def _with_recalibration(results: Results, adjusted: Recalibration) -> Results:
    """Led by the adjusted model, with the saved one on the same folds beside it."""
    folds = adjusted.predictions.set_index("sample")["fold"]
    before = results.predictions.assign(fold=results.predictions["sample"].map(folds))
    return replace(
        results,
        predictions=pd.concat([adjusted.predictions, before]),
        lead=RECALIBRATED,
        threshold=None,
        # The shift is why the user is here, and the labels now say what it costs.
        shift=None,
        models=[Scored(RECALIBRATED, Role.SAVED), *results.models],
        validation=f"adjusting the saved model in {adjusted.validation}",
        methods=(
            "A saved model's scores were shifted, and with enough patients stretched, to fit these "
            f"samples. Each was scored by an adjustment made without its patient. {SCORING}"
        ),
    )


def _shift(model: SavedModel, data: CohortDataModule, calls: pd.DataFrame) -> Any:
    rows, prepared, cohort = data.fold.test, data.prepared, data.cohort
    names = cohort.measured.features["feature"].to_numpy()
    unlike = calls["unlike_training"].sum() >= max(UNLIKE * len(calls), 5)
    return model.about.profile.cohort_shifted(
        prepared.values[rows], prepared.gaps(rows), cohort.groups[rows], names, unlike
    )


def _notes(
    model: SavedModel, data: CohortDataModule, calls: pd.DataFrame, threshold: float | None
) -> list[str]:
    about, cohort, rows = model.about, data.cohort, data.fold.test
    notes = [*cohort.measured.notes, *data.prepared.notes]
    if about.simulated:
        notes.append("This model was trained on simulated data.")
    notes += [text for code, text in _INHERITED.items() if code in about.findings]
    if threshold is not None:
        notes.append(
            f"A sample is called {about.target.positive} from a probability of {threshold:.3f}, "
            "chosen on the training cohort's held-out samples."
        )
    lost = cohort.measured.features["feature"][about.profile.lost(data.prepared.gaps(rows))]
    labels = cohort.sheet.text(about.target.columns[0])[rows]
    unknown = np.unique(
        labels[(labels != "") & (cohort.labels[rows] < 0) & ("label" in about.target.columns)]
    )
    samples, classes = calls["sample"], listing(about.target.names)
    return [
        *notes,
        *counted("Features that are missing, and were filled in", lost),
        *counted(
            "No call, for lack of features that the model relies on",
            samples[calls[about.target.predicted[0]].isna()],
        ),
        *counted(
            "Unlike the training data, so not to be relied on", samples[calls["unlike_training"]]
        ),
        *counted(f"Labels that are not scored, since the model's classes are {classes}", unknown),
    ]


def _new_patients(
    model: SavedModel, data: CohortDataModule, calls: pd.DataFrame, notes: list[str]
) -> tuple[Cohort, list[Finding]]:
    """Score only new patients, as when a lab adds rows to its old sheet; or say there are none."""
    cohort, labels, findings = data.cohort, data.cohort.labels.copy(), []
    groups = cohort.groups[cohort.labelled]
    trained = np.isin(
        groups, groups[model.about.profile.seen(data.prepared.values[cohort.labelled])]
    )
    if trained.any() and trained.all():
        message = "The model was trained on all these patients. Score it on new ones."
        headline = "This is no validation: the model knows these samples."
        findings.append(Finding("duplicate_samples", message, headline, "bad"))
    elif count := model.about.profile.overlap(data.prepared.values[cohort.labelled]):
        message = f"The model was trained on about {count} of these samples. Score it on new ones."
        headline = "This is no validation: the model knows many of these samples."
        findings.append(Finding("duplicate_samples", message, headline, "bad"))
    elif trained.any():
        notes.append(f"Samples of patients who were in training, not scored: {trained.sum()}.")
        labels[cohort.labelled[trained]] = -1
    labels[data.fold.test[calls[cohort.target.predicted[0]].isna()]] = -1
    return replace(cohort, labels=labels), findings


def _by_patient(cohort: Cohort, calls: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """A row per patient, and per label where a patient has several."""
    sheet, target = cohort.sheet, cohort.target
    roles = ["patient", *filter(sheet.has, target.columns)]
    named = calls.assign(
        **{role: sheet.text(role)[cohort.study] for role in roles}
        | {"patient": patients(sheet)[cohort.study]}
    )
    grouped = named.groupby(roles, sort=False)
    means = grouped[target.predicted].mean().to_numpy()
    called = target.calls(means, threshold)
    return grouped.size().reset_index(name="samples").join(called)


def _score(
    model: SavedModel,
    data: CohortDataModule,
    calls: pd.DataFrame,
    threshold: float | None,
    findings: list[Finding],
    notes: list[str],
    shift: Any,
) -> Results:
    about, cohort = model.about, data.cohort
    if nameless := (cohort.sheet.text("patient")[cohort.labelled] == "").sum():
        notes.append(f"Samples without a patient, each scored as a person: {nameless}.")
    predictions = cohort.frame[["sample", "patient", *about.target.columns]].merge(
        calls, on="sample"
    )
    return Results(
        predictions.assign(model=about.name, repeat=0, fold=0),
        cohort.frame,
        about.target,
        [Scored(about.name, Role.SAVED)],
        shift=shift,
        confounding=screening.confounding(cohort),
        lead=about.name,
        validation="applying the saved model to this cohort",
        subgroups=screening.subgroups(cohort.sheet, data.settings.covariates),
        confounders=screening.confounders(cohort.sheet),
        findings=findings + too_few_patients(cohort.frame),
        notes=notes,
        simulated=about.simulated,
        kind=cohort.measured.kind,
        flow=cohort.flow,
        covariates=screening.covariates(cohort.sheet, data.settings.covariates),
        missing=screening.missingness(cohort, data.prepared),
        balanced=model.estimator.assumes_equal_classes(),
        threshold=threshold,
        external=True,
        methods=(
            f"A saved mslight {about.mslight} model ({about.name}) was applied with the "
            f"preprocessing of its training run; nothing was fitted to these samples. {SCORING}"
        ),
        inputs=data.presentation.pictures(cohort.labelled),
    )
