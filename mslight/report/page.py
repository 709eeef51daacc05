"""report.html: one file that opens offline. Its figures are also saved beside it."""

from functools import partial
from pathlib import Path

from mslight.evaluate.checks import ARTEFACTS
from mslight.evaluate.results import Results
from mslight.io.files import write_text
from mslight.report import (
    figures,
    markers,
    outcome_figures,
    panel,
    planning,
    tables,
    tripod,
    wording,
)
from mslight.report.embedding import embed
from mslight.report.templates import render

SHOWN_FEATURES = 20
_PLOTS = {
    "classification": [
        figures.roc,
        figures.precision_recall,
        figures.calibration,
        figures.confusion,
    ],
    "regression": [outcome_figures.predicted, outcome_figures.errors],
    "survival": [outcome_figures.survival],
}


def write_report(results: Results, folder: Path, calls: str = "") -> None:
    """`calls` is the markup of a prediction's own part, which follows the validation."""
    plots = [*_PLOTS[results.target.kind]]
    if len(results.target.names) > 2:  # the first one leads the page
        plots.insert(0, plots.pop())
    plots += [figures.decision_curve, figures.prevalence] if results.target.has_positive else []
    plots += [figures.learning] if results.network else []
    page = render(
        "report.html",
        results=results,
        calls=calls,
        target=results.target,
        has_classes=results.target.has_classes,
        artefacts=ARTEFACTS,
        heading=wording.heading(results),
        verdict=wording.verdict(results),
        lead=wording.title(results, results.lead),
        estimate=wording.estimate,
        plots=[plot(results) for plot in plots],
        top=results.network.importance[:SHOWN_FEATURES] if results.network else None,
        embed=partial(embed, folder=folder / "figures", simulated=results.simulated),
        **{
            "tables": tables,
            "figures": figures,
            "panel": panel,
            "markers": markers,
            "planning": planning,
            "tripod": tripod,
            "wording": wording,
        },
    )
    write_text(page, folder / "report.html")
