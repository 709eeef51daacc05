"""A panel in the report: its formula, its markers, and score against size."""

import pandas as pd

from mslight.errors import listing
from mslight.evaluate.results import Results
from mslight.figure import GREY, Picture, colour, subplots


def formulas(results: Results) -> list[str]:
    assert results.panel is not None
    panel = results.panel.table
    several = len(results.target.predicted) > 2
    found = []
    for name, rows in panel.groupby("class") if several else [("", panel)]:
        terms = [
            f"{'−' if row.coefficient < 0 else '+'} {abs(row.coefficient):.5g} × "
            + row.transform.replace("value", f"[{row.feature}]")
            for row in rows.itertuples()
        ]
        found.append(f"{name} score = {rows['intercept'].iloc[0]:.5g} {' '.join(terms)}".strip())
    return found


def reading(results: Results) -> str:
    target = results.target
    if len(target.predicted) == 1:
        return f"The score is the predicted {'risk' if target.kind == 'survival' else 'value'}."
    if len(target.predicted) > 2:
        return "The class with the highest score is called."
    return (
        f"A score above 0 calls {target.positive}. Its probability, where the classes are equally "
        "common, is 1 / (1 + exp(−score))."
    )


def markers(results: Results) -> pd.DataFrame:
    assert results.panel is not None
    rows = results.panel.table.drop_duplicates("feature")
    return pd.DataFrame(
        {
            "Marker": rows["feature"],
            **({"Annotation": rows["annotation"]} if "annotation" in rows else {}),
            "Chosen in folds": rows["chosen"].map("{:.0%}".format),
            "Detected": rows["detected"].fillna(1).map("{:.0%}".format),
            "Enters as": rows["transform"],
            "If missing or without a log, enter": rows["if_missing"].map("{:.5g}".format),
        }
    )


def others(results: Results) -> str:
    assert (panel := results.panel) is not None
    left = {name: share for name, share in panel.chosen.items() if name not in panel.features}
    return listing(f"{name} ({share:.0%})" for name, share in left.items())


def sizes(results: Results) -> list[Picture]:
    assert (panel := results.panel) is not None
    if len(numbers := pd.DataFrame(panel.by_size)) < 2:
        return []
    figure, axis = subplots(size=(6, 3.4))
    axis.errorbar(*numbers.to_numpy().T, marker="o", color=colour(0), ecolor=GREY)
    axis.axvline(len(panel.features), linestyle=":", color=GREY)
    axis.set(xlabel="Markers", ylabel=results.title, xticks=numbers["size"])
    caption = (
        "Score against size in the whole cohort's inner folds, with one standard error. The line "
        "is the smallest size within that of the best. Quote the panel's own score, not these."
    )
    return [Picture("panel_sizes", caption, figure, numbers)]
