"""The loaded model and its history: all that the server does, without the web."""

import math
import os
import tempfile
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from mslight.cache import Cache
from mslight.calls.caller import FAILED, CallOptions
from mslight.errors import InputError
from mslight.io.files import PARTIAL, plain
from mslight.quiet import quiet
from mslight.report.patients import PatientPage, patient_pages
from mslight.report.prediction import calls_page
from mslight.report.templates import render
from mslight.serve.batch import Batch
from mslight.serve.history import Entry, History, Sample
from mslight.serve.uploads import Upload
from mslight.study.about import measured_scores, qc_rows
from mslight.study.calling import caller_for
from mslight.study.explain import explanations
from mslight.study.maps import locate
from mslight.study.predict import Prediction
from mslight.study.saved import SavedModel
from mslight.transforms.intensities import median

Named = tuple[str, IO[bytes]]  # an uploaded file


class Service:
    """Calls one upload at a time, and logs it.

    Args:
        model: The saved model.
        options: How calls are made.
        output: The folder of the history, and of uploads while they are called.
        accelerator: `auto`, `cpu` or `gpu`.
        most_bytes: Of one upload.
    """

    def __init__(
        self,
        model: SavedModel,
        options: CallOptions,
        output: Path,
        accelerator: str,
        most_bytes: int,
    ) -> None:
        caller_for(model.about, model.estimator, options, model.about.evidence)  # checks them
        self.model, self.options, self.accelerator = model, options, accelerator
        self.output, self.most_bytes = output.resolve(), most_bytes
        self.history = History(self.output / "history.sqlite", model.checksum)
        self._lock = threading.Lock()
        # What is cached of a file is as private as the file, and goes with it.
        os.environ["MSLIGHT_CACHE"] = str(self.output / f"{PARTIAL}cache")

    def call(
        self, files: Sequence[Named], sheet: Named | None = None, core_map: Named | None = None
    ) -> dict[str, Any]:
        """The answer to `POST /predict`."""
        with (
            self._lock,
            tempfile.TemporaryDirectory(prefix=PARTIAL, dir=self.output) as folder,
            quiet(),
            warnings.catch_warnings(action="ignore"),  # a library's may name a file
        ):
            upload = Upload(Path(folder), self.most_bytes)
            try:
                return self._call(upload, files, sheet, core_map)
            except InputError as error:
                raise type(error)(upload.shown(error)) from None
            finally:
                Cache().clear()

    def _call(
        self, upload: Upload, files: Sequence[Named], sheet: Named | None, core_map: Named | None
    ) -> dict[str, Any]:
        places = [upload.add(*each) if each else None for each in (sheet, core_map)]
        if upload.errors:
            raise InputError(" ".join(upload.errors.values()))
        for name, content in files:
            upload.add(name, content)
        predictions = Batch(
            self.model, self.options, self.accelerator, upload, *places
        ).predictions()
        entries = [entry for each in predictions for entry in _entries(each)]
        failed = [
            self._failure(name, message, sample, patient)
            for name, message in upload.errors.items()
            for sample, patient in upload.owners.get(name, {name: name}).items()
        ]
        if not entries and not failed:
            raise InputError("There is nothing to call. Give the measurements as `files`.")
        qc = [sample for each in predictions for sample in _qc(each)]
        features = [list(each.data.cohort.measured.features["feature"]) for each in predictions]
        batch = self.history.add(entries + failed, qc, next(iter(features), []))
        calls = [row for each in predictions for row in _records(each, each.calls.samples)]
        answer = {
            "batch": batch,
            "model": self.model.checksum,
            "calls": calls + [entry.samples[0].fields for entry in failed],
            "patients": [entry.fields for entry in entries],
            "errors": [{"file": name, "message": text} for name, text in upload.errors.items()],
            "findings": [finding.record() for each in predictions for finding in each.findings],
            "notes": list({upload.shown(note): 0 for each in predictions for note in each.notes}),
        }
        return plain(answer)

    def _failure(self, name: str, message: str, sample: str, patient: str) -> Entry:
        """A file that cannot be read is a sample that failed."""
        target = self.model.about.target
        empty = {"predicted": ""} if target.has_classes else {}
        fields = empty | dict.fromkeys(target.predicted) | {"status": FAILED, "reason": message}
        markup = render(
            "failure.html", name=name, patient=patient, message=message, model=self.model
        )
        page = PatientPage(patient, FAILED, "No call", message, markup)
        return Entry(page, {"patient": patient} | fields, [Sample({"sample": sample} | fields)])

    def report(self, batch: int | None, entry: int | None) -> str | None:
        """The page of a batch, or of one patient."""
        pages = [
            PatientPage(
                row["patient"], row["status"], row["call"], row["reason"], Markup(row["page"])
            )
            for row in self.history.pages(batch, entry)
        ]
        return calls_page(pages) if pages else None

    def diagnose(self, entry: int, truth: str) -> None:
        """An empty `truth` takes an earlier one back."""
        if truth and (truth := _outcome(self.model, truth)) == "":
            raise InputError("A diagnosis is the name of a class, or a number for a value.")
        if not self.history.diagnose(entry, truth):
            raise InputError("There is no such entry.")


def _outcome(model: SavedModel, text: str) -> str:
    """As the history keeps it; empty if it is none that a running validation can use."""
    target = model.about.target
    if target.has_classes:  # also one that the model does not know
        return next(
            (name for name in target.names if name.casefold() == text.casefold()), text[:100]
        )
    with suppress(ValueError):
        return text if target.columns == ("value",) and math.isfinite(float(text)) else ""
    return ""


def _records(prediction: Prediction, calls: pd.DataFrame) -> list[dict[str, Any]]:
    return prediction.rows(calls).to_dict("records")


def _entries(prediction: Prediction) -> list[Entry]:
    model, data, calls = prediction.model, prediction.data, prediction.calls
    moved, rows = explanations(model, data, calls.samples), data.fold.test
    pages = patient_pages(prediction, moved, locate(model.estimator, data))
    signals, scores = _signals(prediction, rows), measured_scores(data, rows)
    samples: list[list[Sample]] = [[] for _ in pages]
    for n, fields in enumerate(_records(prediction, calls.samples)):
        own = None if fields["status"] == FAILED else scores[n]
        samples[calls.patient_of[n]].append(Sample(fields, signals[n], own))
    known = (data.cohort.labels >= 0) | data.cohort.target.outside(data.cohort.sheet)
    truths = np.where(known, data.cohort.sheet.text(model.about.target.columns[0]), "")[rows]
    if not model.about.target.has_classes:  # as read, since the sheet may have decimal commas
        truths = data.cohort.frame[model.about.target.columns[0]].reindex(rows).to_numpy(str)
    firsts = np.unique(calls.patient_of, return_index=True)[1]
    return [
        Entry(page, fields, own, _outcome(model, truth), bool(seen))
        for page, fields, own, truth, seen in zip(
            pages,
            _records(prediction, calls.patients),
            samples,
            truths[firsts],
            prediction.seen,
            strict=True,
        )
    ]


def _qc(prediction: Prediction) -> list[Sample]:
    data, rows = prediction.data, qc_rows(prediction.data)
    novelty = prediction.model.about.reference.novelty(data.prepared.values[rows])
    found = zip(
        data.cohort.sheet.text("sample")[rows], novelty, _signals(prediction, rows), strict=True
    )
    return [Sample({"sample": name, "novelty": own}, signal) for name, own, signal in found]


def _signals(prediction: Prediction, rows: np.ndarray) -> np.ndarray:
    return median(prediction.data.cohort.measured.intensities[rows].astype(float), axis=1)
