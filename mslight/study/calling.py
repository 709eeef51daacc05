"""A saved model's calls for new samples and for their patients. Each is judged on its own."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mslight.calls.caller import FAILED, UNKNOWN, Caller, CallOptions, Doubts
from mslight.calls.held_out import Evidence
from mslight.calls.patients import combine_samples, mean_predictions
from mslight.cohort import Cohort, patients
from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing, plural
from mslight.estimators.base import Estimator
from mslight.study.about import About, measured_scores, qc_rows
from mslight.study.maps import locate

_NO_RULE = (
    "The model learnt from regions, and has no rule for a whole section. Give the section's "
    "regions, or train again with the network as the saved model."
)


@dataclass(frozen=True)
class Assessment:
    """What a model makes of the rows `data.fold.test`, before any choice of how to call them.

    Args:
        predictions: (row, output); NaN for a row that failed.
        doubts: Why a row gets no call.
        novelty: (row,) above 1, it is like none of the classes.
        scale_checked: (row,) whether anything showed its table's scale.
        evidence: The held-out predictions that are like these.
    """

    predictions: np.ndarray
    doubts: Doubts
    novelty: np.ndarray
    scale_checked: np.ndarray
    evidence: Evidence


@dataclass(frozen=True)
class Calls:
    """The calls for a sheet.

    Args:
        samples: predictions.csv.
        patients: patients.csv: a row per patient, and per outcome where a patient has several.
        patient_of: For each row of `samples`, its row of `patients`.
        counted: For each row of `samples`, whether it is in that patient's mean.
        assessment, caller: What the calls were made from, and how.
    """

    samples: pd.DataFrame
    patients: pd.DataFrame
    patient_of: np.ndarray
    counted: np.ndarray
    assessment: Assessment
    caller: Caller


def assess(about: About, estimator: Estimator, data: CohortDataModule) -> Assessment:
    rows, prepared, reference = data.fold.test, data.prepared, about.reference
    predictions, evidence = estimator.predict(data, rows), about.evidence
    mixed = np.zeros(len(rows), bool) if prepared.mixed is None else prepared.mixed[rows]
    if (rule := about.share_rule) and mixed.any():
        predictions[mixed] = rule(data.presentation.shares(rows[mixed], locate(estimator, data)))
        evidence = Evidence(rule.held_out, rule.held_out, 1) if mixed.all() else evidence
    novelty, scale = reference.novelty(prepared.values[rows], mixed), _scale(about, data)
    unlike = (
        f"It is like none of the {'classes' if about.target.has_classes else 'training samples'}"
    )
    doubts = (
        _lacking(about, data)
        .adding(mixed & (rule is None), UNKNOWN, _NO_RULE)
        .adding(scale > 1, UNKNOWN, "Its table is on a higher scale than the training one.")
        .adding(scale < -1, UNKNOWN, "Its table is on a lower scale than the training one.")
        .adding(novelty > 1, UNKNOWN, f"{unlike}, and further from them than held-out ones were.")
        .adding(estimator.unfamiliar(data, rows), UNKNOWN, f"{unlike}, as the network knows them.")
    )
    predictions[doubts.status == FAILED] = np.nan
    return Assessment(predictions, doubts, novelty, np.isfinite(scale), evidence)


def _lacking(about: About, data: CohortDataModule) -> Doubts:
    profile, gaps = about.reference.profile, data.prepared.gaps(data.fold.test)
    order, failed = np.argsort(-profile.reliance, kind="stable"), profile.lacks_too_much(gaps)
    names = data.cohort.measured.features["feature"].to_numpy()[order]
    reasons = np.full(len(gaps), "It has no usable signal.", object)
    for row in np.flatnonzero(failed & ~gaps.all(axis=1)):
        lacking = listing(names[(gaps[row] & profile.used)[order]], 3)
        reasons[row] = f"It lacks features that the model relies on: {lacking}."
    return Doubts.none(len(gaps)).adding(failed, FAILED, reasons)


def _scale(about: About, data: CohortDataModule) -> np.ndarray:
    """(row,) the largest sign of another scale, as a share of its limit; NaN if there is none."""
    rows, qc, batches = data.fold.test, qc_rows(data), data.cohort.sheet.text("batch")
    signs = [np.full(len(rows), np.nan)]
    for check in about.reference.scales:
        by_batch = {
            batch: check.by_qc(measured_scores(data, qc[batches[qc] == batch]))
            for batch in set(batches[rows])
        }
        signs.append(np.array([by_batch[batch] for batch in batches[rows]]))
        signs.append(check.by_features(measured_scores(data, rows)))
    largest = np.nan_to_num(np.abs(signs), nan=-1).argmax(axis=0)
    return np.array(signs)[largest, np.arange(len(rows))]


def make_calls(caller: Caller, assessment: Assessment, cohort: Cohort, rows: np.ndarray) -> Calls:
    """`assessment` is of the cohort's `rows`."""
    sheet, evidence, doubts = cohort.sheet, assessment.evidence, assessment.doubts
    samples = caller(assessment.predictions, evidence.samples, doubts)
    samples.insert(0, "sample", sheet.text("sample")[rows])
    samples["novelty"] = assessment.novelty.round(3)
    samples["unlike_training"] = assessment.novelty > 1
    outcomes = {role: sheet.text(role)[rows] for role in cohort.target.columns if sheet.has(role)}
    grouped = pd.DataFrame({"patient": patients(sheet)[rows]} | outcomes).groupby(
        ["patient", *outcomes], sort=False
    )
    who, patient_of = grouped.size().reset_index(name="samples"), grouped.ngroup().to_numpy()
    counted, patient_doubts = combine_samples(patient_of, doubts)
    means = mean_predictions(assessment.predictions, patient_of, counted)
    call = partial(caller, means, doubts=patient_doubts)
    # A patient with fewer replicates than those of training is no surer than a single sample.
    few = np.bincount(patient_of, counted) < evidence.replicates
    by_patient = call(evidence.patients)
    by_patient.loc[few] = call(evidence.samples).loc[few]
    left_out = np.bincount(patient_of, ~counted).astype(int) * (patient_doubts.status == "")
    by_patient["reason"] += [
        f" Left out, for lack of a call: {plural(count, 'sample')}." if count else ""
        for count in left_out
    ]
    return Calls(samples, who.join(by_patient), patient_of, counted, assessment, caller)


def caller_for(
    about: About, estimator: Estimator, options: CallOptions, evidence: Evidence
) -> Caller:
    prior = 1.0 if estimator.assumes_equal_classes() else about.reference.profile.counts
    return Caller.of(about.target, options, evidence.samples, prior)
