"""New samples: calls, and with labels an external validation."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.errors import listing
from mslight.evaluate import checks
from mslight.evaluate.metrics import call_columns, probability_columns
from mslight.evaluate.results import FORMAT, Results
from mslight.io.files import write_csv, write_json
from mslight.progress import say
from mslight.report.page import write_report
from mslight.report.terminal import show_results
from mslight.study.methods import SCORING
from mslight.study.output import FINISHED, publish
from mslight.study.saved import SavedModel
from mslight.study.screening import confounders, confounding, subgroups


def predict_cohort(
    model: SavedModel, data: CohortDataModule, threshold: float | None, output: Path
) -> None:
    calls = model.classify(data, threshold)
    notes = [*data.notes, *_cautions(model, data, calls, threshold)]
    rows, names = data.study, data.features()["feature"].to_numpy()
    who = np.where(
        data.sheet.text("patient") == "", data.sheet.text("sample"), data.sheet.text("patient")
    )
    findings = model.profile.cohort_shifted(data.values(rows), data.missing(rows), who[rows], names)
    if (lost := model.profile.lost(data.missing(rows))).any():
        notes.append(f"Missing, and filled in ({lost.sum()}): {listing(names[lost])}.")
    if (uncalled := (calls["predicted"] == "").to_numpy()).any():
        notes.append(
            f"No call, for lack of features that the model relies on: {listing(calls['sample'][uncalled])}."
        )
        data.labelled = np.setdiff1d(data.labelled, rows[uncalled])
    results = _score(model, data, calls, threshold, notes, findings) if len(data.labelled) else None
    with publish(output) as folder:
        marked = {"model_trained_on": "simulated data"} if model.simulated else {}
        write_csv(calls.assign(**marked), folder / "predictions.csv")
        if data.sheet.has("patient"):
            write_csv(_by_patient(model, data, calls, threshold), folder / "patients.csv")
        data.export_placement(folder)
        if results is not None:
            write_report(results, folder)
            write_json(results.metrics(), folder / FINISHED)
        else:
            records = [finding.record() for finding in findings]
            write_json({"format": FORMAT, "findings": records, "notes": notes}, folder / FINISHED)
    counts = calls["predicted"].value_counts()
    say(f"Samples called: {listing(f'{n} {name}' for name, n in counts.items())}.")
    for note in notes:
        say(note)
    if results is None:
        for finding in findings:
            say(f"! {finding.code}: {finding.message}")
        say(f"Calls: {output / 'predictions.csv'}")
    else:
        show_results(results, output)


def _cautions(
    model: SavedModel, data: CohortDataModule, calls: pd.DataFrame, threshold: float | None
) -> list[str]:
    notes = ["This model was trained on simulated data."] * model.simulated
    if "batch_confounded" in model.content["findings"]:
        notes.append("In this model's training data, batch or order alone predicted the label.")
    if threshold is not None:
        notes.append(
            f"A sample is called {model.positive} from a probability of {threshold:.3f}, chosen "
            "on the training cohort's held-out samples."
        )
    if len(unusual := calls["sample"][calls["unlike_training"]]):
        notes.append(
            f"Unlike the training data, so not to be relied on ({len(unusual)} of {len(calls)}): "
            f"{listing(unusual)}."
        )
    labels = data.sheet.text("label")[data.study]
    if len(unknown := labels[(labels != "") & (data.labels[data.study] < 0)]):
        notes.append(
            f"Not scored: {len(unknown)} samples labelled {listing(np.unique(unknown))}; "
            f"the model's classes are {listing(model.classes)}."
        )
    return notes


def _by_patient(
    model: SavedModel, data: CohortDataModule, calls: pd.DataFrame, threshold: float | None
) -> pd.DataFrame:
    """A row per patient, and per label where a patient has several."""
    roles = ["patient", "label"] if data.sheet.has("label") else ["patient"]
    known = calls.assign(**{role: data.sheet.text(role)[data.study] for role in roles})
    grouped = known[known["patient"] != ""].groupby(roles, sort=False)
    means = grouped[probability_columns(model.classes)].mean().to_numpy()
    called = call_columns(means, model.classes, model.positive, threshold)
    return grouped.size().reset_index(name="samples").join(called)


def _leave_out_trained(
    model: SavedModel, data: CohortDataModule, notes: list[str]
) -> list[checks.Finding]:
    """Score only new patients, as when a lab adds rows to its old sheet; or say there are none."""
    groups = data.groups[data.labelled]
    seen = model.profile.seen(data.values(data.labelled))
    trained = np.isin(groups, groups[seen])
    if trained.all():
        message = "The model was trained on all these patients. Score it on new ones."
        return [
            checks.Finding(
                "duplicate_samples",
                message,
                "This is no validation: the model knows these samples.",
                "bad",
            )
        ]
    if trained.any():
        notes.append(f"Samples of patients who were in training, not scored: {trained.sum()}.")
        data.labelled = data.labelled[~trained]
    return []


def _score(
    model: SavedModel,
    data: CohortDataModule,
    calls: pd.DataFrame,
    threshold: float | None,
    notes: list[str],
    findings: list[checks.Finding],
) -> Results:
    cohort = data.cohort()
    if (nameless := cohort["patient"] == "").any():
        notes.append(f"Samples without a patient, each scored as a person: {nameless.sum()}.")
        cohort.loc[nameless, "patient"] = cohort["sample"]
        cohort["group"] = data.groups[data.labelled] = pd.factorize(cohort["patient"])[0]
    duplicates = _leave_out_trained(model, data, notes)
    cohort = cohort.loc[data.labelled]
    predictions = cohort[["sample", "patient", "label"]].merge(calls, on="sample")
    return Results(
        predictions.assign(model=model.name, repeat=0, fold=0),
        cohort,
        model.classes,
        model.positive,
        lead=model.name,
        validation="applying the saved model to this cohort",
        subgroups=subgroups(data),
        confounders=confounders(data),
        findings=duplicates + findings + confounding(data) + checks.too_few_patients(cohort),
        notes=notes,
        simulated=model.simulated,
        kind=data.kind,
        threshold=threshold,
        external=True,
        methods=(
            f"A saved mslight {model.content['mslight']} model ({model.name}) was applied with "
            f"the preprocessing of its training run; nothing was fitted to these samples. {SCORING}"
        ),
        inputs=data.pictures(data.labelled),
    )
