"""What a prediction says beside its calls."""

import numpy as np

from mslight.calls.held_out import fewest_patients
from mslight.datamodules.base import CohortDataModule
from mslight.errors import counted, listing, plural
from mslight.study.about import About
from mslight.study.calling import Calls
from mslight.study.overlap import Overlap
from mslight.study.saved import SavedModel

JUST_RECALIBRATED = (
    "Each labelled patient's call comes from an adjustment made without them. The model that is "
    "saved was adjusted to all, so its probabilities for them differ a little."
)
_INHERITED = {
    "batch_confounded": "In this model's training data, batch or order alone predicted the label.",
    "table_confounded": "In this model's training data, having a table alone predicted the label.",
    "fails_in_batch": "In this model's training data, the score did not hold in every batch.",
}


def cautions(model: SavedModel, data: CohortDataModule, calls: Calls) -> list[str]:
    """What bears on every patient's call. They name no sample."""
    about, rows, notes = model.about, data.fold.test, _on_the_model(model.about)
    if about.share_rule and data.prepared.mixed is not None and data.prepared.mixed[rows].any():
        notes.append(about.share_rule.describe(about.target))
    notes += _on_confidence(calls) + _on_positive_calls(about, calls)
    unchecked = int(np.count_nonzero(~calls.assessment.scale_checked))
    if unchecked and model.estimator.as_formula() and data.cohort.measured.is_export:
        notes.append(
            f"The scale was not checked for {plural(unchecked, 'sample')}: that needs the table's "
            "other features, or QC injections. A panel's calls hold only in the units of its "
            "training table."
        )
    return notes


def cohort_notes(about: About, data: CohortDataModule, overlap: Overlap) -> list[str]:
    """On what was read."""
    cohort, rows = data.cohort, data.fold.test
    lost = cohort.measured.features["feature"][
        about.reference.profile.lost(data.prepared.gaps(rows))
    ]
    notes = [*cohort.measured.notes, *data.prepared.notes]
    notes += counted("Features that are missing, and were filled in", lost)
    if (known := overlap.rows[rows].sum()) and not overlap.findings:
        notes.append(f"Samples of patients who were in training, not scored: {known}.")
    if nameless := (cohort.sheet.text("patient")[cohort.labelled] == "").sum():
        notes.append(f"Samples without a patient, each scored as a person: {nameless}.")
    return notes


def _on_the_model(about: About) -> list[str]:
    notes = [*about.notes, *(text for code, text in _INHERITED.items() if code in about.findings)]
    if about.simulated:
        notes.append("This model was trained on simulated data.")
    if about.recalibrated_on:
        notes.append(f"This model was recalibrated on {plural(about.recalibrated_on, 'patient')}.")
    return notes


def _on_confidence(calls: Calls) -> list[str]:
    held_out, target = calls.assessment.evidence.samples, calls.caller.target
    needed, at = fewest_patients(calls.caller.confidence), f"{100 * calls.caller.confidence:g}%"
    if not target.has_classes:
        too_few = "low" in calls.samples and held_out.patients(0) < needed
        return [f"An interval at {at} needs {needed} held-out patients."] if too_few else []
    counts = {name: held_out.patients(k) for k, name in enumerate(target.names)}
    if not (few := [f"{name} ({count})" for name, count in counts.items() if count < needed]):
        return []
    return [
        f"For the candidates to hold a class at {at}, it needs {needed} held-out patients. These "
        f"have fewer, and may be missed more often: {listing(few, 4)}."
    ]


def _on_positive_calls(about: About, calls: Calls) -> list[str]:
    caller, target, notes = calls.caller, about.target, []
    held_out, k = calls.assessment.evidence.samples, target.names.index(target.positive)
    source = "recalibration" if about.recalibrated_on else "training"
    if caller.threshold is not None:
        equal = " where the classes are equally common" * (caller.prevalence is not None)
        notes.append(
            f"A sample is called {target.positive} from a probability of {caller.threshold:.3f}"
            f"{equal}, chosen on the {source} cohort's held-out samples."
        )
    if caller.prevalence is None:
        return notes
    shares = listing(f"{p:.3g} {n}" for n, p in zip(target.names, caller.prevalence, strict=True))
    notes.append(
        f"Probabilities are risks at a prevalence of {shares}. The calls, and any scores, are "
        "made with the classes counting equally."
    )
    right = caller.predictive_values(held_out)
    if np.isfinite(right[k]):
        order = np.argsort(np.arange(len(right)) != k, kind="stable")
        each = (f"{right[n]:.0%} for a call of {target.names[n]}" for n in order if right[n] >= 0)
        notes.append(
            "At that prevalence, and by the held-out patients, the chance that a call is right is "
            f"{listing(each, 6)}."
        )
    return notes
