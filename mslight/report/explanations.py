"""explanations.html: each call's leading features, against the training classes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.figure import colour
from mslight.io.files import write_csv, write_text
from mslight.report.page import render
from mslight.study.explain import explanations
from mslight.study.saved import SavedModel

MOST_ON_PAGE = 1000  # samples
MOST_CLASSES = 6  # beyond these, a sample is shown against its own class alone


def write_explanations(
    model: SavedModel, data: CohortDataModule, calls: pd.DataFrame, folder: Path
) -> list[str]:
    """Gives a note if there are none."""
    table = explanations(model, data, calls)
    write_csv(table, folder / "explanations.csv")
    if table.empty:
        return ["No call is explained: there is none, or the model sees no named features."]
    by_sample, profile, target = (
        table.groupby("sample"),
        model.about.reference.profile,
        model.about.target,
    )
    names = target.names if len(profile.means) > 1 else ["training"]
    # The z-scores have a variance of 1, part of which lies between the classes.
    spread = np.sqrt((1 - np.average(profile.means**2, 0, profile.counts)).clip(0.01))
    features = pd.Index(data.cohort.measured.features["feature"])

    def describe(call: dict[str, Any]) -> dict[str, Any]:
        rows = by_sample.get_group(call["sample"])
        shown = [n for n in names if len(names) <= MOST_CLASSES or n == call["predicted"]]
        columns = features.get_indexer(rows["feature"])
        means = profile.means[np.ix_([names.index(name) for name in shown], columns)]
        rows = rows.assign(means=list(means.T), spread=spread[columns])
        return call | {
            "rows": rows.to_dict("records"),
            "shown": shown,
            "summary": _summary(call, target.predicted),
        }

    explained = calls[calls["sample"].isin(table["sample"])]
    page = render(
        "explanations.html",
        calls=[describe(call) for call in explained[:MOST_ON_PAGE].to_dict("records")],
        count=len(explained),
        about=model.about,
        colour=colour,
    )
    write_text(page, folder / "explanations.html")
    return []


def _summary(call: dict[str, Any], outputs: list[str]) -> str:
    if len(outputs) == 1:
        return f"{outputs[0]} {call[outputs[0]]:.4g}"
    return f"{call['predicted']}, with probability {call['p_' + call['predicted']]:.2f}"
