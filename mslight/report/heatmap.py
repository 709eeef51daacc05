"""A clustered heatmap of samples, and the tree of the classes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from scipy.cluster import hierarchy

from mslight.figure import GREY, MOST_IN_LEGEND, Picture, Tips, colour, shorten, subplots
from mslight.methods.pictures import introductions

MOST_NAMED = 90  # columns whose names have room
MOST_CLUSTERED = 6000  # columns; the work grows with their square, so a larger cohort is thinned


def _tree(rows: np.ndarray, method: str = "ward") -> tuple[np.ndarray, list[list[tuple]]]:
    """The rows' order, and each join as a line through (place, height) points."""
    if len(rows) < 2:
        return np.arange(len(rows)), []
    joins = hierarchy.linkage(np.nan_to_num(rows), method)
    order, lines = hierarchy.leaves_list(joins), []
    nodes = [(float(place), 0.0) for place in np.argsort(order)]
    for first, second, height, _ in joins:
        a, b = nodes[int(first)], nodes[int(second)]
        lines.append([a, (a[0], height), (b[0], height), b])
        nodes.append(((a[0] + b[0]) / 2, height))
    return order, lines


def heatmap(
    name: str,
    caption: str,
    z: np.ndarray,
    who: pd.DataFrame,
    features: pd.DataFrame,
    titles: list[str],
) -> Picture:
    """`z` is (row of `who`, row of `features`), NaN in a gap. `who` begins with the ids."""
    some = slice(None, None, -(-len(z) // MOST_CLUSTERED))
    caption += f" One in {some.step} is shown." * (some.step > 1)
    (across, lines), (down, _) = _tree(z[some]), _tree(z[some].T)
    z, who = z[some][np.ix_(across, down)], who[some].iloc[across].reset_index(drop=True)
    bars = [role for role in ("label", "batch") if role in who and who[role].nunique() > 1]
    body, named = max(0.115 * len(titles), 0.6), len(who) <= MOST_NAMED
    figure = Figure(
        figsize=(10, body + 2.2 + 0.6 * named), layout=ConstrainedLayoutEngine(w_pad=0.15)
    )
    heights = [0.6, 0.13 * len(bars) + 0.01, body]
    tree, bar, cells = figure.subplots(3, height_ratios=heights, gridspec_kw={"hspace": 0})
    tree.add_collection(LineCollection(lines, colors=GREY, linewidths=0.5))
    tree.autoscale_view()
    tree.set(xlim=(-0.5, len(who) - 0.5))
    tree.set_axis_off()
    _colour_bars(bar, who[bars].rename(columns={"label": "class"}))
    scale = colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = cells.imshow(z.T, cmap=scale, vmin=-3, vmax=3, aspect="auto", interpolation="none")
    ids = [shorten(each, 18) for each in who.iloc[:, 0]] if named else []
    cells.set_xticks(range(len(ids)), ids, rotation=90, size=6)
    cells.set_yticks(range(len(titles)), np.array(titles)[down], size=7)
    cells.set_xlabel(f"{len(who):,} {who.columns[0]}s, clustered")
    figure.colorbar(image, ax=cells, label="z-score", fraction=0.02, pad=0.01)
    centres = np.c_[np.arange(len(who)), np.full(len(who), (len(titles) - 1) / 2)]
    tips = Tips(cells, centres, introductions(who), (1, len(titles)))
    numbers = pd.DataFrame(z.round(3), columns=features["feature"].to_numpy()[down])
    caption += " Grey is a gap." * bool(np.isnan(z).any()) + " Point at a column for its id."
    return Picture(name, caption, figure, pd.concat([who, numbers], axis=1), [tips])


def _colour_bars(axis: Any, groups: pd.DataFrame) -> None:
    """A row of colours for each column of `groups`, with one legend."""
    rows, keys = [], list[Patch]()
    for role, column in groups.items():
        names, place = np.unique(column, return_inverse=True)
        shades = [colour(index) for index in range(len(names))]
        if role != "class":  # a ramp, so that no batch has a class's colour
            shades = list(colormaps["bone"](np.linspace(0.15, 0.85, len(names))))
        rows.append(np.array([to_rgb(shade) for shade in shades])[place])
        lead = "" if role == "class" else f"{role} "
        keys += [
            Patch(color=s, label=lead + shorten(n or "none", 18))
            for s, n in zip(shades, names, strict=True)
        ]
    if not rows:
        return axis.set_axis_off()
    axis.imshow(np.array(rows), aspect="auto", interpolation="none")
    axis.set_yticks(range(len(rows)), list(groups), size=7)
    axis.set(xticks=[], frame_on=False)
    keys = keys[:MOST_IN_LEGEND]
    texts = [key.get_label() for key in keys]
    axis.figure.legend(keys, texts, loc="outside lower center", ncols=6, fontsize=8, frameon=False)


def class_tree(values: np.ndarray, labels: np.ndarray) -> Picture:
    names = np.unique(labels)
    means = np.array([values[labels == name].mean(axis=0) for name in names])
    order, lines = _tree(means / np.sqrt(max(values.any(axis=0).sum(), 1)), "average")
    figure, axis = subplots(size=(6.8, 1 + 0.19 * len(names)))
    axis.add_collection(LineCollection(list(np.array(lines)[..., ::-1]), colors=colour(0)))
    axis.autoscale_view()
    axis.set_yticks(range(len(names)), [shorten(name) for name in names[order]], size=8)
    axis.set(xlim=(0, None), xlabel="Distance between class means (standard deviations)")
    joined = [np.mean([end[1] for end in line[1:3]]) for line in lines]
    first = {
        line[end][0]: at
        for line, at in zip(lines, joined, strict=True)
        for end in (0, 3)
        if not line[end][1]
    }
    numbers = pd.DataFrame(
        {"class": names[order], "joins_at": pd.Series(first).sort_index().to_numpy()}
    )
    caption = "The classes by their mean values. Those that join early will be hard to tell apart."
    return Picture("class_tree", caption, figure, numbers)
