"""Pictures of any table of standardised values."""

import numpy as np
from sklearn.decomposition import PCA

from mslight.figure import Picture, colour, shorten, subplots


def sample_map(values: np.ndarray, labels: np.ndarray, batches: np.ndarray) -> Picture:
    # A margin of zeros, so that one sample or one feature still has two components.
    padded = (
        np.pad(values, [(0, max(0, 2 - size)) for size in values.shape])
        if min(values.shape) < 2
        else values
    )
    pca = PCA(2, random_state=0)
    with np.errstate(invalid="ignore"):
        points = pca.fit_transform(padded)[: len(values)]
    shares = np.nan_to_num(pca.explained_variance_ratio_)
    panels = {"Class": labels} | ({"Batch": batches} if len(set(batches)) > 1 else {})
    figure, axes = subplots(1, len(panels), (5 * len(panels), 3.8))
    for axis, (title, names) in zip(np.atleast_1d(axes), panels.items(), strict=True):
        found = np.unique(names)
        dots = [axis.scatter(*points[names == n].T, s=16, c=colour(i)) for i, n in enumerate(found)]
        axis.set(xlabel=f"PC1 ({shares[0]:.0%})", ylabel=f"PC2 ({shares[1]:.0%})")
        if any(found) and len(found) <= 7:
            axis.legend(dots, [shorten(n, 20) or "none" for n in found], title=title, fontsize=8)
    caption = "Samples on the first two principal components, which are found without labels."
    return Picture("pca", caption, figure)


def feature_strips(values: np.ndarray, names: list[str], labels: np.ndarray) -> Picture:
    figure, axes = subplots(2, 4, (10, 4.8))
    classes, position = np.unique(labels, return_inverse=True)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(labels))
    for axis in axes.flat[len(names) :]:
        axis.set_axis_off()
    for axis, column, name in zip(axes.flat, values.T, names, strict=False):
        axis.scatter(position + jitter, column, s=7, c=[colour(i) for i in position], alpha=0.6)
        for index in range(len(classes)):
            axis.hlines(np.median(column[position == index]), index - 0.3, index + 0.3, "k")
        axis.set_xticks(range(len(classes)), [shorten(c, 14) for c in classes], fontsize=8)
        axis.set_title(shorten(name, 28), fontsize=8)
    caption = "The leading features in every sample, as z-scores of the log value, with medians."
    return Picture("top_features", caption, figure)
