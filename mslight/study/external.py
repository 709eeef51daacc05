"""Scoring a saved model's calls against a new cohort's labels."""

from collections import Counter

import numpy as np
import pandas as pd

from mslight.calls.caller import WITHOUT_CALL
from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing
from mslight.evaluate import screening
from mslight.evaluate.checks import Finding, too_few_patients
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role, Scored
from mslight.evaluate.scorer import REFUSED
from mslight.evaluate.sureness import Sureness
from mslight.figure import Picture
from mslight.study.calling import Calls
from mslight.study.description import describe_external
from mslight.study.outlines import among_training
from mslight.study.saved import SavedModel

RECALIBRATED, NO_CALL = "recalibrated", "no call"
TOLERATED = 0.1  # share of the patients with other labels who may be given a class


def validate(
    model: SavedModel, data: CohortDataModule, calls: Calls, before: Calls | None
) -> Results | None:
    """Scores the labelled rows of `data`, if any has a prediction.

    `before` are the calls that the model made before it was recalibrated on these rows.
    """
    about, cohort = model.about, data.cohort
    lead = _scored_rows(calls, cohort, RECALIBRATED if before else about.name)
    if lead.empty:
        return None
    rows = {lead["model"].iloc[0]: lead}
    if before:  # on the very same samples, whether or not it would have called them
        earlier = before.assessment.predictions[np.searchsorted(cohort.study, lead.index)]
        columns = dict(zip(about.target.predicted, earlier.T, strict=True))
        rows[about.name] = lead.assign(model=about.name, **columns)
    return Results(
        pd.concat(rows.values()),
        cohort.frame,
        about.target,
        [Scored(name, Role.SAVED) for name in rows],
        lead=next(iter(rows)),
        validation="adjusting the saved model without each patient in turn"
        if before
        else "applying the saved model to this cohort",
        subgroups=screening.subgroups(cohort.sheet, data.settings.covariates),
        confounders=screening.confounders(cohort.sheet),
        confounding=screening.confounding(cohort),
        findings=too_few_patients(cohort.frame),
        simulated=about.simulated,
        kind=cohort.measured.kind,
        flow=cohort.flow,
        covariates=screening.covariates(cohort.sheet, data.settings.covariates),
        missing=screening.missingness(cohort, data.prepared, about.reference.profile.used),
        sureness=sureness(calls, cohort, cohort.study),
        balanced=model.estimator.assumes_equal_classes(),
        threshold=calls.caller.threshold,
        external=True,
        methods=describe_external(about, recalibrated_here=before is not None),
        inputs=_pictures(model, data),
    )


def _pictures(model: SavedModel, data: CohortDataModule) -> list[Picture]:
    """The method's own, with the PCA on the training cohort's axes."""
    rows, shown, about = data.cohort.labelled, data.presentation, model.about
    values, shapes = shown.prepared.values[rows], about.reference.novelty.shapes
    outlined = among_training(shapes, about.target.names, values, shown.who(rows))
    pictures = shown.pictures(rows)
    return [outlined, *(p for p in pictures if p.name != outlined.name)] if outlined else pictures


def _scored_rows(calls: Calls, cohort: Cohort, name: str) -> pd.DataFrame:
    """The samples behind each labelled patient's mean, by their row in the sheet."""
    target, found = cohort.target, calls.assessment.predictions
    refused = calls.patients["status"].isin(WITHOUT_CALL).to_numpy()[calls.patient_of]
    frame = pd.DataFrame(found, cohort.study, target.predicted).assign(**{REFUSED: refused})
    # Probabilities stand without a call, and can be ranked. A value or a risk is itself the call.
    frame = frame[calls.counted & (~refused | target.has_classes)]
    who = cohort.frame[["sample", "patient", *target.columns]]
    return who.join(frame, how="inner").assign(model=name, repeat=0, fold=0)


def labelled_patients(calls: Calls, cohort: Cohort, rows: np.ndarray) -> pd.DataFrame:
    """Those of patients.csv who have an outcome, with it as the cohort reads it.

    `calls` are of the cohort's `rows`.
    """
    # From any of their samples, since one that failed has no label here.
    truth = (
        cohort.frame[list(cohort.target.columns)].reindex(rows).groupby(calls.patient_of).first()
    )
    return calls.patients.assign(**truth)[truth.notna().all(axis=1)]


def sureness(calls: Calls, cohort: Cohort, rows: np.ndarray) -> Sureness:
    return Sureness.of(labelled_patients(calls, cohort, rows), calls.caller.confidence)


def outside_labels(calls: Calls, cohort: Cohort) -> dict[str, dict[str, int]]:
    """For each label that is none of the model's classes, how many patients got each call."""
    outside = np.unique(calls.patient_of[cohort.target.outside(cohort.sheet)[cohort.study]])
    if not len(outside):
        return {}
    by_label = calls.patients.iloc[outside].groupby("label")["predicted"]
    return {
        str(label): dict(Counter(called.replace("", NO_CALL)).most_common())
        for label, called in by_label
    }


def describe_outside(outside: dict[str, dict[str, int]]) -> list[str]:
    """A sentence for each label."""
    return [
        f"{label} is none of the model's classes. Of {sum(counts.values())} with that label: "
        f"{listing(f'{count} {call}' for call, count in counts.items())}."
        for label, counts in outside.items()
    ]


def outside_findings(outside: dict[str, dict[str, int]]) -> list[Finding]:
    total = sum(sum(counts.values()) for counts in outside.values())
    named = total - sum(counts.get(NO_CALL, 0) for counts in outside.values())
    if named <= TOLERATED * total:
        return []
    headline = (
        f"The model wrongly names {named} of {total} patients who are of none of its classes."
    )
    message = (
        f"{named} of {total} patients labelled {listing(outside, 5)} were given one of the "
        "model's classes. The scores leave them out. Where such patients occur, train with them."
    )
    return [Finding("outside_labels", message, headline, "bad")]
