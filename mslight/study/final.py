"""The model that a run saves, and how sure its kind of call was in the test folds."""

from dataclasses import replace
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd

from mslight.calls.caller import Caller, Doubts
from mslight.calls.held_out import Evidence
from mslight.calls.shares import ShareRule
from mslight.cohort import Cohort
from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator, importance
from mslight.evaluate.results import Results
from mslight.evaluate.splits import Fold
from mslight.evaluate.sureness import Sureness
from mslight.methods.library import names_of
from mslight.study.about import About, Reference
from mslight.study.calling import Assessment, make_calls
from mslight.study.external import labelled_patients
from mslight.study.folds import FoldResult, own_evidence
from mslight.study.maps import first_seen
from mslight.study.saved import SavedModel

STATUS_COLUMNS = ["status", "reason", "candidates", "low", "high"]


def final_model(
    estimator: Estimator,
    data: CohortDataModule,
    results: Results,
    folds: list[tuple[Fold, FoldResult]],
) -> SavedModel:
    """`estimator` was fitted to the whole cohort. What its safeguards found goes into `results`."""
    cohort, name, formula = data.cohort, results.lead, estimator.as_formula()
    evidence = own_evidence(estimator, data)
    tested = _tested(cohort, name, folds)
    if evidence is None or _patients(evidence) < min(
        _patients(tested), len(set(cohort.groups)) / 2
    ):
        evidence = tested
    reliance = np.vstack([result.rankings for _, result in folds]).mean(axis=0)
    if formula:
        data = data.for_formula(formula.features)
        reliance = importance(estimator, data, cohort.labelled, "integrated_gradients")
    reference, refusals = Reference.fit(data, reliance, formula.features if formula else [])
    if len(cohort.target.predicted) > 2:
        results.refusals = refusals
    about = About(
        version("mslight"),
        date.today().isoformat(),
        results.simulated,
        name,
        cohort.target,  # type: ignore[arg-type]
        [finding.code for finding in results.all_findings],
        reference,
        evidence,
        names=names_of(data.cohort.measured.features),
    )
    located = first_seen([result.located for _, result in folds])
    examples = data.presentation.share_examples(located, cohort) if located else None
    if examples:
        about = replace(about, share_rule=(rule := ShareRule.fit(examples, cohort.target)))
        results.notes.append(rule.describe(cohort.target))
    return SavedModel.of(about, data, estimator)


def held_out_calls(
    cohort: Cohort, name: str, folds: list[tuple[Fold, FoldResult]], confidence: float
) -> tuple[pd.DataFrame, Sureness] | None:
    """The model's statuses for its rows of predictions.csv, and their summary by patient.

    As for new patients, they rest on held-out predictions from the training part. A model without
    those goes by the other folds, and there are none if it had only one.
    """
    samples, patients = [], []
    for fold, result in folds:
        others = [each for each in folds if each[0].repeat == fold.repeat and each[0] is not fold]
        if result.evidence is None and not others:
            return None
        count, evidence = len(fold.test), result.evidence or _tested(cohort, name, others)
        found = result.models[name].predictions
        assessment = Assessment(
            found, Doubts.none(count), np.zeros(count), np.zeros(count), evidence
        )
        calls = make_calls(Caller(cohort.target, confidence), assessment, cohort, fold.test)
        samples.append(calls.samples.filter(STATUS_COLUMNS))
        patients.append(labelled_patients(calls, cohort, fold.test))
    summary = Sureness.of(pd.concat(patients, ignore_index=True), confidence)
    return pd.concat(samples, ignore_index=True), summary


def _tested(cohort: Cohort, name: str, folds: list[tuple[Fold, FoldResult]]) -> Evidence:
    """From the test patients of some folds, each as the first of them saw it."""
    rows = np.concatenate([fold.test for fold, _ in folds])
    found = np.vstack([result.models[name].predictions for _, result in folds])
    rows, first = np.unique(rows, return_index=True)
    return Evidence.of(cohort.target, found[first], cohort.outcomes[rows], cohort.groups[rows])


def _patients(evidence: Evidence) -> int:
    return len(evidence.patients.labels)
