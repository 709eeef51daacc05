"""The report of `mslight-prepare`: can I train on this?"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import listing, plural
from mslight.figure import Picture, Tips, shorten, subplots
from mslight.io.files import write_text
from mslight.methods.base import Presentation
from mslight.methods.library import short_titles
from mslight.methods.pictures import dots_by_group, introductions, ring_flagged, sample_map
from mslight.quality.review import Review
from mslight.report.embedding import embed
from mslight.report.heatmap import class_tree, heatmap
from mslight.report.templates import render
from mslight.report.wording import Verdict

WHO = ["sample", "patient", "label", "batch", "flag"]
IN_HEATMAP = 40  # features
FEWEST_FOR_TREE = 4  # classes
MOST_LISTED = 200  # flagged samples, or batches
# From these, the verdict speaks of it.
IMPRECISE, DRIFTING, BY_BATCH, UNEVEN_GAPS = 0.3, 0.2, 0.2, 0.1


def verdict(review: Review) -> Verdict:
    remarks, flagged = _remarks(review), review.flagged
    if len(flagged):
        remarks.insert(
            0,
            f"Look at {plural(len(flagged), 'sample')} of {len(review.samples):,}: "
            f"{listing(flagged['sample'], 6)}. Nothing was removed.",
        )
    details = [*(finding.message for finding in review.findings), *remarks]
    if review.refusal:
        return Verdict("bad", "Not yet: training would stop.", [review.refusal, *details])
    if any(finding.tone == "bad" for finding in review.findings):
        return Verdict("bad", "Not as it is: a score from this cohort would be in doubt.", details)
    if details:
        return Verdict("unsure", "You can train on this, after a look at what follows.", details)
    return Verdict("good", "You can train on this.", ["No sample is flagged."])


def _remarks(review: Review) -> list[str]:
    """On the last stage, which is what a model gets."""
    found = [
        f"{row.among} agree poorly: the median CV is {row.median:.0%}."
        for row in review.precision.drop_duplicates("among", keep="last").itertuples()
        if row.median > IMPRECISE
    ]
    found += [
        f"{row.among} drift along the injection order in {row.drifting:.0%} of the features."
        for row in review.drift.drop_duplicates("among", keep="last").itertuples()
        if row.drifting > DRIFTING
    ]
    found += [
        f"The batch goes with {share:.0%} of the variance. cv=batch tests a model on new batches."
        for share in review.variance.query("factor == 'batch'")["alone"]
        if share > BY_BATCH
    ]
    for role, name in (("label", "class"), ("batch", "batch")):
        gaps = review.gaps.groupby(review.study[role]).mean()
        if gaps.max() - gaps.min() > UNEVEN_GAPS:
            found.append(
                f"Gaps differ by {name}: {gaps.max():.0%} of the values in {gaps.idxmax()}, "
                f"and {gaps.min():.0%} in {gaps.idxmin()}."
            )
    return found


def _groups(review: Review) -> pd.DataFrame:
    study, rows = review.study.assign(gaps=review.gaps), [("All", review.study.index)]
    for role, name in (("label", "Class"), ("batch", "Batch")):
        groups = list(study.groupby(role).groups.items())[:MOST_LISTED]
        rows += [(f"{name} {key or 'not given'}", own) for key, own in groups if len(groups) > 1]
    return pd.DataFrame(
        {
            "Group": name,
            "Samples": len(own),
            "Patients": study["patient"][own].nunique(),
            "Features detected (median)": f"{study['features_detected'][own].median():,.0f}",
            "Missing": f"{study['gaps'][own].mean():.1%}",
            "Flagged": (study["flag"][own] != "").sum(),
        }
        for name, own in rows
    )


def _as_shares(table: pd.DataFrame, *headers: str) -> pd.DataFrame:
    shown = table.map(lambda cell: f"{cell:.1%}" if isinstance(cell, float) else cell)
    return shown.set_axis(headers, axis=1)


def _by_sample(review: Review) -> Picture:
    samples = review.samples
    ordered = samples["order"].notna().all()
    across = samples["order"].to_numpy() if ordered else samples.index.to_numpy() + 1
    panels = {
        "Total signal (log2)": np.log2(samples["total_signal"].where(samples["total_signal"] > 0)),
        "Features detected": samples["features_detected"],
        "Correlation with\nits replicate": samples["replicate_correlation"],
    }
    varied = {title: column for title, column in panels.items() if column.std() > 1e-4}
    panels = varied or {"Features detected": samples["features_detected"]}
    figure, _ = subplots(len(panels), 1, (10, max(0.6 + 1.9 * len(panels), 3.4)))
    axes = list(figure.axes)
    groups, tips = np.where(samples["role"] == "qc", "QC", samples["label"]), []
    for axis, (title, column) in zip(axes, panels.items(), strict=True):
        known = column.notna().to_numpy()
        points, who = np.c_[across, column], samples.loc[known, WHO]
        dots = dots_by_group(axis, points, groups)
        ring_flagged(axis, points[known], who)
        axis.set_ylabel(title)
        tips.append(Tips(axis, points[known], introductions(who)))
    figure.legend(
        dots.values(),
        [shorten(name, 22) or "no label" for name in dots],
        loc="outside right upper",
        ncols=-(-len(dots) // 20),
        markerscale=1.5,
        fontsize=8,
        frameon=False,
    )
    axes[-1].set_xlabel("Injection order" if ordered else "Place in the sheet")
    caption = "Each sample before normalising. Flagged ones are ringed. Point at one for its id."
    return Picture("samples", caption, figure, samples, tips)


def _maps(review: Review, shown: Presentation) -> list[Picture]:
    rows, who = review.study.index.to_numpy(), review.study[WHO]
    values, logs = shown.prepared.values[rows], shown.logs()[rows]
    pictures = [sample_map(values, who)]
    seen = np.isfinite(logs).mean(axis=0) * values[:, : logs.shape[1]].any(axis=0)
    spread = pd.DataFrame(logs).std().fillna(0).to_numpy()
    columns = np.argsort(-spread * (seen >= 0.8 * seen.max()), kind="stable")[:IN_HEATMAP]
    z = np.where(shown.prepared.gaps(rows)[:, columns], np.nan, values[:, columns])
    features = shown.measured.features.iloc[columns]
    caption = f"The {len(columns)} most varied of the features that are usually detected."
    pictures.append(heatmap("heatmap", caption, z, who, features, short_titles(features, 40)))
    labelled = (who["label"] != "").to_numpy()
    if who["label"][labelled].nunique() >= FEWEST_FOR_TREE:
        pictures.append(class_tree(values[labelled], who["label"].to_numpy()[labelled]))
    return pictures


def write_quality_report(
    review: Review, shown: Presentation, notes: list[str], folder: Path, simulated: bool
) -> None:
    flagged = review.flagged[["sample", "patient", "label", "flag", "reason"]]
    page = render(
        "quality.html",
        review=review,
        verdict=verdict(review),
        shown=shown,
        notes=notes,
        simulated=simulated,
        flagged=flagged[:MOST_LISTED].rename(columns=str.capitalize),
        groups=_groups(review),
        precision=_as_shares(
            review.precision, "Among", "Values", "Median CV", "Features under 20%", "Under 30%"
        ),
        drift=_as_shares(review.drift, "Among", "Values", "Features that drift", "Median change"),
        variance=_as_shares(review.variance, "Factor", "Alone", "Beyond the others"),
        by_sample=_by_sample(review),
        maps=_maps(review, shown),
        own=[p for p in shown.pictures(review.study.index.to_numpy()) if p.name != "pca"],
        embed=partial(embed, folder=folder / "figures", simulated=simulated),
    )
    write_text(page, folder / "report.html")
