"""Pictures of any table of standardised values.

`who` has the `sample`, `patient`, `label` and `batch` of each row, and perhaps its `flag`.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from mslight.figure import Picture, Tips, colour, legend_beside, shape, shorten, subplots

MOST_NAMED = 15  # flagged samples whose ids are written in a picture
MOST_SIDE_BY_SIDE = 4  # classes whose names fit below a small panel


def principal_components(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on the first two, and their shares of the variance."""
    if min(values.shape) < 2:  # a margin of zeros gives one sample or feature two components
        margins = [(0, max(0, 2 - size)) for size in values.shape]
        points, shares = principal_components(np.pad(values, margins))
        return points[: len(values)], shares
    pca = PCA(2, svd_solver="randomized", random_state=0)
    with np.errstate(invalid="ignore"):
        return pca.fit_transform(values), np.nan_to_num(pca.explained_variance_ratio_)


def introductions(who: pd.DataFrame) -> list[str]:
    """What a tooltip says of each row."""
    return [", ".join(dict.fromkeys(filter(None, row))) for row in who.itertuples(index=False)]


def dots_by_group(axis: Any, points: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    """Draw each group in its own colour and shape, and give the handles for a legend."""
    names = sorted(set(groups), key=lambda name: (name == "QC", name))  # classes keep their colours
    size = 16 if len(points) < 1000 else 5
    return {
        name: axis.scatter(*points[groups == name].T, s=size, c=colour(i), marker=shape(i), lw=0)
        for i, name in enumerate(names)
    }


def ring_flagged(axis: Any, points: np.ndarray, who: pd.DataFrame) -> None:
    flagged = np.flatnonzero(who["flag"] != "") if "flag" in who else np.zeros(0, int)
    axis.scatter(*points[flagged].T, s=70, facecolors="none", edgecolors="black", linewidths=0.7)
    for row in flagged[:MOST_NAMED]:
        name = shorten(who["sample"].iloc[row], 20)
        axis.annotate(
            name, points[row], (5, 4), textcoords="offset points", size=6, in_layout=False
        )


def sample_map(values: np.ndarray, who: pd.DataFrame) -> Picture:
    points, shares = principal_components(values)
    panels = {"Class": "label"} | ({"Batch": "batch"} if who["batch"].nunique() > 1 else {})
    figure, axes = subplots(1, len(panels), (10 if len(panels) > 1 else 6.8, 4.2))
    for axis, (title, role) in zip(np.atleast_1d(axes), panels.items(), strict=True):
        dots = dots_by_group(axis, points, who[role].to_numpy())
        legend_beside(axis, list(dots.values()), list(dots), title)
        ring_flagged(axis, points, who)
        axis.set(xlabel=f"PC1 ({shares[0]:.0%})", ylabel=f"PC2 ({shares[1]:.0%})")
    caption = (
        "Samples on the first two principal components, which are found without labels. "
        "Point at a sample for its id."
    )
    tips = [Tips(axis, points, introductions(who)) for axis in np.atleast_1d(axes)]
    return Picture("pca", caption, figure, who.assign(PC1=points[:, 0], PC2=points[:, 1]), tips)


def feature_strips(
    values: pd.DataFrame, filled: np.ndarray, titles: list[str], who: pd.DataFrame
) -> Picture:
    """`values` has a column for each of at most eight features, and `filled` marks its gaps."""
    classes, position = np.unique(who["label"], return_inverse=True)
    many = len(classes) > MOST_SIDE_BY_SIDE
    figure, axes = subplots(2, 4, (10, 5.4 if many else 4.8))
    across = position + np.random.default_rng(0).uniform(-0.22, 0.22, len(who))
    colours = np.array([colour(index) for index in range(len(classes))])
    for axis in axes.flat[len(titles) :]:
        axis.set_axis_off()
    for axis, z, gap, title in zip(axes.flat, values.to_numpy().T, filled.T, titles, strict=False):
        axis.scatter(across[~gap], z[~gap], s=9, c=colours[position[~gap]], alpha=0.7, lw=0)
        axis.scatter(across[gap], z[gap], s=9, c="0.3", marker="x", linewidths=0.6)
        medians = pd.Series(z[~gap]).groupby(position[~gap]).median()
        axis.hlines(medians, medians.index - 0.3, medians.index + 0.3, "k")
        names = [] if many else [shorten(name, 28 // len(classes)) for name in classes]
        axis.set_xticks(range(len(names)), names)
        axis.tick_params(labelsize=8)
        axis.set_title(
            title + f"\ndetected in {(~gap).sum()} of {len(gap)}" * bool(gap.any()), size=8
        )
    figure.supylabel("z-score", fontsize=9)
    if many:
        keys = [axes.flat[0].scatter([], [], s=16, c=each) for each in colours]
        names = [shorten(name, 20) for name in classes]
        figure.legend(keys, names, loc="outside lower center", ncols=6, fontsize=8, frameon=False)
    caption = "The leading features in every sample, with the medians of what was measured."
    caption += " A grey cross is a gap that was filled in." * bool(filled.any())
    numbers = pd.concat(
        who.assign(feature=name, z_score=z.to_numpy(), filled=gap)
        for (name, z), gap in zip(values.items(), filled.T, strict=True)
    )
    return Picture("top_features", caption, figure, numbers)
