"""Pictures to judge spot detection and alignment by, and where the leading spots lie."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from mslight.figure import GREY, Picture, colour, legend_beside, shorten, subplots
from mslight.methods.gel.reference import preview


def _extent(shape: tuple[int, ...] | np.ndarray) -> tuple[float, ...]:
    return (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)


def overlay(gel: dict[str, np.ndarray], reference: np.ndarray, sample: str, name: str) -> Picture:
    figure, (left, right) = subplots(1, 2, (12, 6.4))
    left.imshow(gel["preview"], cmap="gray_r", extent=_extent(gel["shape"]))
    left.plot(*gel["spots"][:, :2].T, ".", color=colour(1), ms=2)
    left.set_title(f"{shorten(sample)}: {len(gel['spots'])} spots", fontsize=10)
    right.imshow(255 - np.dstack([reference, gel["aligned_preview"], reference]))
    right.set_title(f"On the reference: correlation {gel['alignment']:.2f}", fontsize=10)
    right.set_axis_off()
    caption = (
        "Left: its spots. Right: the gel in magenta on the reference in green; grey where they "
        "agree."
    )
    return Picture(name, caption, figure)


def dendrogram(values: np.ndarray, samples: np.ndarray, labels: np.ndarray) -> Picture:
    figure, axis = subplots(size=(9, 4))
    tree = hierarchy.dendrogram(hierarchy.linkage(values, "ward"), no_plot=True)
    for across, up in zip(tree["icoord"], tree["dcoord"], strict=True):
        axis.plot(across, up, color=GREY, linewidth=1)
    order, places = tree["leaves"], 10 * np.arange(len(values)) + 5
    classes = np.unique(labels)
    dots = [
        axis.scatter(at, 0 * at, s=22, color=colour(index), zorder=3)
        for index, at in enumerate(places[labels[order] == name] for name in classes)
    ]
    named = slice(None if len(values) <= 70 else 0)
    axis.set_xticks(
        places[named], [shorten(s, 18) for s in samples[order][named]], rotation=90, fontsize=7
    )
    axis.set(xlabel="Samples", ylabel="Ward distance")
    legend_beside(axis, dots, list(classes))
    numbers = pd.DataFrame({"sample": samples[order], "label": labels[order]})
    caption = "Samples grouped by their values, without labels."
    return Picture("dendrogram", caption, figure, numbers)


def spot_map(importance: pd.DataFrame, reference: np.ndarray | None) -> Picture:
    figure, axis = subplots(size=(7, 7))
    if reference is None:
        axis.plot(importance["x"], importance["y"], ".", color=GREY, ms=3)
        axis.invert_yaxis()
    else:
        axis.imshow(preview(reference), cmap="gray_r", extent=_extent(reference.shape))
    top = importance[:10].dropna(subset=["x", "y"])
    directions, rings = sorted(set(importance["direction"][:20])), {}
    for spot in top.itertuples():
        shade = colour(directions.index(spot.direction))
        rings[shorten(spot.direction)] = axis.scatter(
            spot.x, spot.y, 220, "none", edgecolors=shade, linewidths=1.8
        )
        axis.annotate(
            spot.rank,
            (spot.x, spot.y),
            (8, 6),
            textcoords="offset points",
            color=shade,
            weight="bold",
        )
    figure.legend(rings.values(), rings, loc="outside lower center", ncols=3, frameon=False)
    where = "at their positions" if reference is None else "on the reference gel"
    return Picture("spots", f"The ten leading spots {where}, numbered by rank.", figure)
