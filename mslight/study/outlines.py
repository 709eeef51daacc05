"""New samples among the training classes, drawn from the shapes that a saved model keeps."""

import numpy as np
import pandas as pd

from mslight.calls.novelty import DAMPING, ClassShapes
from mslight.figure import Picture, Tips, colour, legend_beside, shape, subplots
from mslight.methods.pictures import introductions

REACH = 2.448  # standard deviations, within which 95% of a normal cloud lies in two dimensions


def _plane(shapes: ClassShapes) -> tuple[np.ndarray, np.ndarray]:
    """The training cohort's two leading axes (2, feature), and a class's covariance on them."""
    spread = np.where(np.isfinite(shapes.spread), shapes.spread, 0).astype(np.float64)
    squares = spread[spread > 0] ** 2
    # In units of `spread`, a class has the variance `rest` in most directions, more on its axes.
    total = np.sum(1 - DAMPING / (1 + DAMPING) * squares.mean() / squares)
    excess = (1 - shapes.shortening) ** -2 - 1
    rest = total / (len(squares) + excess.sum())
    within = np.sqrt(rest * excess)[:, None] * shapes.axes * spread
    between = (shapes.means - shapes.means.mean(axis=0)) / np.sqrt(len(shapes.means))
    axes = np.linalg.svd(np.vstack([between, within]), full_matrices=False)[2][:2]
    return axes, (axes @ within.T) @ (within @ axes.T) + rest * (axes * spread**2) @ axes.T


def among_training(
    shapes: ClassShapes, classes: list[str], values: np.ndarray, who: pd.DataFrame
) -> Picture | None:
    """None if the model has under two features with a shape."""
    from matplotlib.patches import Ellipse  # most predictions draw nothing

    if np.isfinite(shapes.spread).sum() < 2 or len(shapes.means) != len(classes):
        return None
    axes, covariance = _plane(shapes)
    middle, (variances, directions) = shapes.means.mean(axis=0), np.linalg.eigh(covariance)
    points, centres = (values - middle) @ axes.T, (shapes.means - middle) @ axes.T
    width, height = 2 * REACH * np.sqrt(variances.clip(0))
    angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
    figure, axis = subplots(size=(6.8, 4.2))
    dots, labels = [], who["label"].str.casefold().to_numpy()
    for index, (name, centre) in enumerate(zip(classes, centres, strict=True)):
        axis.add_patch(Ellipse(centre, width, height, angle=angle, fill=False, ec=colour(index)))
        own = points[labels == name.casefold()]
        dots.append(axis.scatter(*own.T, s=16, c=colour(index), marker=shape(index), lw=0))
    legend_beside(axis, dots, classes, "Class")
    axis.set(xlabel="PC1 of training", ylabel="PC2 of training")
    caption = (
        "These samples on the principal components of the model's cohort. Each outline is where "
        "about 95% of a training class lies, if all have one shape. Point at a sample for its id."
    )
    numbers = who.assign(PC1=points[:, 0], PC2=points[:, 1])
    return Picture("pca", caption, figure, numbers, [Tips(axis, points, introductions(who))])
