"""The statistics of each feature in the report: the words, the tables and the two figures."""

import numpy as np
import pandas as pd

from mslight.errors import listing
from mslight.evaluate.results import Results
from mslight.figure import GREY, Picture, Tips, colour, shorten, subplots
from mslight.methods.library import short_titles
from mslight.report.heatmap import heatmap
from mslight.report.wording import number
from mslight.statistics.features import Statistics

FALSE_DISCOVERIES = 0.05
LISTED, NAMED, AT_A_GLANCE, MOST_TIPS = 20, 6, 5, 1000  # features
_TESTS = {
    "regression": "a moderated t-test of its slope on the value",
    "survival": "a moderated t-test of its slope on the log-rank scores",
}


def summary(results: Results, statistics: Statistics) -> str:
    table, target = statistics.table, results.target
    adjusted = f", adjusted for {listing(statistics.adjusted_for)}" * bool(statistics.adjusted_for)
    if not (tested := table["p"].count()):
        return f"No feature could be tested{adjusted}: no patients are left to compare."
    test = _TESTS.get(target.kind, f"a moderated {'F' if len(target.names) > 2 else 't'}-test")
    pairs = f" {statistics.paired:,} patients were compared with themselves." * (
        statistics.paired > 0
    )
    return (
        f"{(table['q'] < FALSE_DISCOVERIES).sum():,} of {tested:,} features have q below "
        f"{FALSE_DISCOVERIES}. Each had {test} (Smyth 2004) on its normalised logs, with "
        f"replicates averaged and gaps left out{adjusted}.{pairs} One with gaps was also "
        "tested for being detected. q is Benjamini and Hochberg's. Values that came as logs are "
        "taken to be log2: for log10, multiply the fold changes' logs by 3.32; for ln, by 1.44."
    )


def _effect(results: Results, table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The name of the effect, and its value with the ends of its interval."""
    if "hazard_ratio" in table:
        return "log2 hazard ratio per SD", np.log2(table.filter(regex="^hazard_ratio"))
    columns = table[["log2_fold_change", "low", "high"]]
    if not results.target.has_classes:
        return "log2 fold change per SD of the value", columns
    own = shorten(results.target.positive, 24) if results.target.has_positive else "its class"
    return f"log2 fold change in {own}", columns


def leading(results: Results, statistics: Statistics) -> pd.DataFrame:
    top, names = statistics.table.dropna(subset="p")[:LISTED], results.target.names
    title, effects = _effect(results, top)
    shares = [f"detected_{name}" for name in names] if len(names) <= 3 else ["detected"]
    columns = {
        "Feature": short_titles(top, 60),
        **({"Class": top["class"]} if "class" in top else {}),
        title: [
            "n/a" if np.isnan(v) else f"{v:+.2f} ({a:+.2f} to {b:+.2f})"
            for v, a, b in effects.to_numpy()
        ],
        "q": top["q"].map("{:.2g}".format),
        **({"AUC": top["auc"].map(number)} if results.target.has_classes else {}),
        **{s.replace("detected_", "detected in "): top[s].map("{:.0%}".format) for s in shares},
    }
    return pd.DataFrame(columns).rename(
        columns=lambda name: name.replace("detected", "Detected", 1)
    )


def at_a_glance(results: Results) -> pd.DataFrame:
    """The saved panel's markers, or else the network's leading features."""
    assert results.network and results.statistics
    own = (
        results.panel.table
        if results.panel and results.lead == "panel"
        else results.network.importance
    )
    top = own.drop_duplicates("feature")[:AT_A_GLANCE]
    found = results.statistics.table.set_index("feature").reindex(top["feature"])
    title, effects = _effect(results, found)
    columns = {
        "Marker": short_titles(top, 34),
        **({"In": found["class"].fillna("").map(shorten).to_numpy()} if "class" in found else {}),
        "log2 HR" if "hazard" in title else "log2 FC": [number(v, "+") for v in effects.iloc[:, 0]],
        "q": ["n/a" if np.isnan(q) else f"{q:.1g}" for q in found["q"]],
        "Seen": ["n/a" if np.isnan(share) else f"{share:.0%}" for share in found["detected"]],
    }
    return pd.DataFrame(columns)


def volcano(results: Results, table: pd.DataFrame) -> Picture:
    title, effects = _effect(results, table)
    drawn = table[effects.iloc[:, 0].notna()]
    points = np.c_[effects.iloc[:, 0][drawn.index], -np.log10(drawn["p"].clip(1e-300))]
    found = (drawn["q"] < FALSE_DISCOVERIES).to_numpy()
    by_gaps = found & (drawn["p"] < drawn["p_level"]).to_numpy()
    figure, axis = subplots(size=(8, 4.4))
    kinds = {
        f"q ≥ {FALSE_DISCOVERIES}": (~found, GREY, "o"),
        f"q < {FALSE_DISCOVERIES}": (found & ~by_gaps, colour(1), "o"),
        f"q < {FALSE_DISCOVERIES}, by detection": (by_gaps, colour(0), "^"),
    }
    for name, (own, shade, marker) in kinds.items():
        if own.any():
            axis.scatter(
                *points[own].T, s=12, c=shade, marker=marker, lw=0, label=f"{name} ({own.sum():,})"
            )
    names = short_titles(drawn[:MOST_TIPS], 70)
    for rank, name in enumerate(short_titles(drawn[: min(NAMED, found.sum())], 36), 1):
        axis.annotate(str(rank), points[rank - 1], (3, 2), textcoords="offset points", size=8)
        axis.plot([], [], " ", label=f"{rank}: {name}")
    axis.set(xlabel=title, ylabel="−log10 p", ylim=(0, None))
    figure.legend(loc="outside right upper", fontsize=8, frameon=False, handletextpad=0)
    caption = "Each feature's effect and evidence. Point at a leading one for its name."
    if left := table["p"].count() - len(drawn):
        caption += f" Not drawn, for want of values to compare: {left:,}."
    numbers = drawn.filter(["feature", "annotation", "log2_fold_change", "hazard_ratio", "p", "q"])
    return Picture("volcano", caption, figure, numbers, [Tips(axis, points[:MOST_TIPS], names)])


def pictures(results: Results, statistics: Statistics) -> list[Picture]:
    logs, table = pd.DataFrame(statistics.leading), statistics.table
    if logs.empty:
        return []
    top, z = table[: logs.shape[1]], ((logs - logs.mean()) / logs.std().clip(1e-9)).to_numpy()
    caption = (
        f"The {len(top)} features with the smallest p. They were chosen for parting these "
        "patients, so the clusters are no evidence that they do."
    )
    cells = heatmap("heatmap", caption, z, statistics.units, top, short_titles(top, 40))
    return [volcano(results, table), cells] if table["p_level"].count() else [cells]
