"""The short summary that ends a command."""

from pathlib import Path

from rich import box
from rich.table import Table

from mslight.calls.caller import WITHOUT_CALL
from mslight.errors import listing
from mslight.evaluate.results import Results
from mslight.progress import say
from mslight.report.wording import count_calls, estimate, number, sure_calls, verdict
from mslight.study.external import describe_outside
from mslight.study.predict import Prediction

_SHORT = {"sensitivity": "Sens.", "specificity": "Spec.", "brier": "Brier", "mae": "MAE",
          "accuracy": "Accuracy", "balanced_accuracy": "Balanced"}  # fmt: skip
MOST_REASONS = 8


def show_table(header: list[str], rows: list[list[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    say(table)


def show_prediction(prediction: Prediction, output: Path) -> None:
    calls, target = prediction.calls, prediction.model.about.target
    say(f"Samples: {count_calls(calls.samples, target)}.")
    if len(calls.patients) < len(calls.samples):
        say(f"Patients: {count_calls(calls.patients, target)}.")
    refused = calls.samples[calls.samples["status"].isin(WITHOUT_CALL)]
    for (status, reason), rows in list(refused.groupby(["status", "reason"]))[:MOST_REASONS]:
        say(f"No call ({status}) for {listing(rows['sample'], 6)}. {reason}")
    for sentence in describe_outside(prediction.outside):
        say(sentence)
    for note in prediction.notes:
        say(note)
    if prediction.results:
        show_results(prediction.results, output)
        if prediction.recalibration:
            say(f"Model:  {output / 'model'}")
        return
    for finding in prediction.findings:
        say(f"! {finding.code}: {finding.message}")
    if (output / "report.html").exists():
        say(f"Report: {output / 'report.html'}")
    say(f"Calls:  {output / 'predictions.csv'}")


def show_results(results: Results, output: Path) -> None:
    shown = results.leading.shown
    rows = [
        [name, estimate(results.score(name)), *(number(scores[m]["value"]) for m in shown)]
        for name, scores in results.scores.items()
    ]
    show_table(["Model", f"{results.title} (95% interval)", *(_SHORT[m] for m in shown)], rows)
    headline = verdict(results).headline
    say(f"Simulated data. {headline}" if results.simulated else headline)
    for sentence in sure_calls(results):
        say(sentence)
    for finding in results.all_findings:
        say(f"! {finding.code}: {finding.message}")
    if (output / "report.html").exists():
        say(f"Report: {output / 'report.html'}")
    say(
        f"Calls:  {output / 'predictions.csv'}"
        if results.external
        else f"Model:  {output / 'model'}"
    )
