"""explanations.html: each call's leading features, against the training classes."""

from pathlib import Path
from typing import Any

import pandas as pd

from mslight.figure import colour
from mslight.io.files import write_csv, write_text
from mslight.report.strips import Strips
from mslight.report.templates import render
from mslight.study.predict import Prediction

MOST_ON_PAGE = 1000  # samples


def write_explanations(prediction: Prediction, table: pd.DataFrame, folder: Path) -> list[str]:
    """`table` is explanations.csv. Gives a note if it is empty."""
    write_csv(table, folder / "explanations.csv")
    if table.empty:
        return ["No call is explained: there is none, or the model sees no named features."]
    about, calls = prediction.model.about, prediction.calls.samples
    features = pd.Index(prediction.data.cohort.measured.features["feature"])
    by_sample = table.assign(column=features.get_indexer(table["feature"])).groupby("sample")

    def describe(call: dict[str, Any]) -> dict[str, Any]:
        return call | {
            "rows": by_sample.get_group(call["sample"]).to_dict("records"),
            "strips": Strips.of(about, [call.get("predicted")]),
            "summary": _summary(call, about.target.predicted),
        }

    explained = calls[calls["sample"].isin(table["sample"])]
    page = render(
        "explanations.html",
        calls=[describe(call) for call in explained[:MOST_ON_PAGE].to_dict("records")],
        count=len(explained),
        about=about,
        colour=colour,
    )
    write_text(page, folder / "explanations.html")
    return []


def _summary(call: dict[str, Any], outputs: list[str]) -> str:
    if len(outputs) == 1:
        return f"{outputs[0]} {call[outputs[0]]:.4g}"
    return f"{call['predicted']}, with probability {call['p_' + call['predicted']]:.2f}"
