"""All that `mslight-predict` writes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from markupsafe import Markup

from mslight.calls.caller import WITH_CALL
from mslight.evaluate.checks import Finding
from mslight.io.files import write_csv, write_json, write_text
from mslight.report.explanations import write_explanations
from mslight.report.patients import PatientPage, patient_pages
from mslight.report.templates import render
from mslight.study.explain import explanations
from mslight.study.external import describe_outside
from mslight.study.maps import locate, write_maps
from mslight.study.output import FINISHED
from mslight.study.predict import Prediction
from mslight.study.store import checksum_of

MOST_BYTES = 6_000_000  # of patients' pages in one file. The others go into further ones


def write_prediction(
    prediction: Prediction, folder: Path, explain: bool, embeddings: bool, report: bool
) -> None:
    """Adds to the prediction's notes what the writing shows."""
    prediction.write(folder)
    if prediction.recalibration:
        saved = replace(prediction.model, checksum=checksum_of(folder / "model"))
        prediction = replace(prediction, model=saved)
    model, data, calls = prediction.model, prediction.data, prediction.calls.samples
    if embeddings:
        write_csv(model.embeddings(data), folder / "embeddings.csv")
    if (moved := explanations(model, data, calls) if explain else None) is not None:
        prediction.notes.extend(write_explanations(prediction, moved, folder))
    if model.estimator.as_formula():
        from mslight.report.workbook import write_workbook

        # Its formulas would score any sample, so those without a call are left out.
        called = data.fold.test[calls["status"].isin(WITH_CALL)]
        write_workbook(model, folder / "panel.xlsx", data.cohort, called, prediction.calls.caller)
    data.presentation.export_calls(folder, calls)
    located = locate(model.estimator, data)
    prediction.notes.extend(write_maps(folder, data, calls, [located], prediction.results))
    if report:
        _write_report(prediction, patient_pages(prediction, moved, located), folder)
    write_json(prediction.metrics(), folder / FINISHED)


def calls_page(pages: list[PatientPage]) -> str:
    """A whole page with all of these patients."""
    return render("prediction.html", calls=_calls(pages, [1] * len(pages), 1))


def _write_report(prediction: Prediction, pages: list[PatientPage], folder: Path) -> None:
    files, size = [], 0
    for page in pages:
        size += len(page.markup)
        files.append(1 + size // MOST_BYTES)
    for number in set(files) - {1}:
        further = render("prediction.html", calls=_calls(pages, files, number))
        write_text(further, folder / _file_name(number))
    if prediction.results:  # whose verdict has the findings and the notes
        from mslight.report.page import write_report

        write_report(prediction.results, folder, _calls(pages, files, 1))
        return
    notes = [*describe_outside(prediction.outside), *prediction.notes]
    calls = _calls(pages, files, 1, prediction.findings, notes)
    write_text(render("prediction.html", calls=calls), folder / "report.html")


def _calls(
    pages: list[PatientPage],
    files: list[int],
    file: int,
    findings: Sequence[Finding] = (),
    notes: Sequence[str] = (),
) -> Markup:
    """The part of one file: in the first, all at a glance. `files` has each page's number."""

    def link(number: int) -> str:
        return f"{'' if files[number] == file else _file_name(files[number])}#patient-{number}"

    shown = [(number, page) for number, page in enumerate(pages) if files[number] == file]
    values = {"findings": findings, "notes": notes, "shown": shown, "link": link}
    return Markup(render("calls.html", pages=pages if file == 1 else [], **values))


def _file_name(number: int) -> str:
    return "report.html" if number == 1 else f"report_{number}.html"
