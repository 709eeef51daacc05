"""Pictures of LC-MS runs, their alignment, and where the important peaks lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from scipy.ndimage import maximum_filter1d

from mslight.figure import COLOURS, GREY, Picture, colour, shorten, subplots
from mslight.methods.swath.axes import RunAxes
from mslight.methods.swath.views import RunSummary, usual_signal

Curve = tuple[np.ndarray, np.ndarray]


def short_names(top: pd.DataFrame) -> list[str]:
    """Ranked peaks, named to fit above a small panel."""
    places = enumerate(zip(*_places(top), strict=True), 1)
    return [
        f"{rank}: m/z {round(mz, 3):.10g}" + ("" if np.isnan(time) else f", {time:.1f} min")
        for rank, (mz, time) in places
    ]


def _places(top: pd.DataFrame) -> list[pd.Series]:
    """The m/z and the minutes."""
    return [top.get(x, (top[f"{x}_low"] + top[f"{x}_high"]) / 2) for x in ("mz", "minutes")]


def _show(axis: Any, image: np.ndarray, times: Sequence[float], mz: Sequence[float]) -> None:
    """Drawn a little wider than they are, or single columns would vanish."""
    logs = np.log1p(image / usual_signal(image))
    logs = maximum_filter1d(logs, max(1, image.shape[1] // 256), axis=1)
    extent = (*mz, times[0] / 60, max(times[1], times[0] + 1) / 60)
    top = np.quantile(logs[logs > 0], 0.995) if logs.any() else 1
    axis.imshow(logs, "Greys", aspect="auto", origin="lower", extent=extent, vmin=0, vmax=top)
    axis.set_xlabel("m/z")


def run_images(
    profile: np.ndarray, run: RunSummary, axes: RunAxes, title: str, name: str
) -> Picture:
    shown = np.unique(np.linspace(0, len(profile) - 1, 4).round().astype(int))
    figure, _ = subplots(1, len(shown), (max(5.5, 2.7 * len(shown)), 3.4))
    for axis, channel in zip(figure.axes, shown, strict=True):
        _show(axis, profile[channel], run.time_range, axes.mz_range)
        axis.set_title(str(run.channels[channel]), fontsize=9)
    figure.axes[0].set_ylabel("Minutes")
    figure.suptitle(shorten(title, 70), fontsize=10)
    which = f"{len(shown)} of the {len(profile)} images" if len(profile) > 1 else "The image"
    return Picture(name, f"{which} of one run, on a log scale; darker is stronger.", figure)


def time_shifts(delays: np.ndarray, labels: np.ndarray, axes: RunAxes) -> Picture:
    figure, axis = subplots()
    minutes = np.linspace(axes.time_range[0], axes.time_range[1], delays.shape[1]) / 60
    for index, label in enumerate(np.unique(labels)):
        seconds = delays[labels == label].T
        lines = axis.plot(minutes, seconds, color=colour(index), linewidth=0.8, alpha=0.6)
        lines[0].set_label(" " + shorten(label or "no label", 24))
    axis.set(xlabel="Minutes, aligned", ylabel="Seconds later in this run")
    axis.legend(fontsize=8, frameon=False)
    caption = (
        "The time shift that alignment took out of each run. If the classes lie apart here, they "
        "differ in how they were run."
    )
    return Picture("alignment", caption, figure)


def feature_map(top: pd.DataFrame, profile: np.ndarray, axes: RunAxes) -> Picture:
    figure, axis = subplots(size=(7.5, 4.6))
    _show(axis, profile.max(axis=0), axes.time_range, axes.mz_range)
    axis.images[0].set_alpha(0.45)
    for rank, (mz, minutes) in enumerate(zip(*_places(top), strict=True), 1):
        place = mz, np.mean(axes.time_range) / 60 if np.isnan(minutes) else minutes
        axis.plot(*place, "o", markersize=9, fillstyle="none", color=COLOURS[1])
        options = {"textcoords": "offset points", "color": COLOURS[1], "fontweight": "bold"}
        axis.annotate(str(rank), place, (6, 4), fontsize=8, **options)
    axis.set_ylabel("Minutes")
    caption = "The leading peaks by rank, on the typical run with all its windows overlaid."
    return Picture("feature_map", caption, figure)


def chromatograms(
    curves: Sequence[Sequence[Curve]], labels: np.ndarray, top: pd.DataFrame
) -> Picture:
    """`curves` has, for each row of `top`, the seconds and intensities of each label's run."""
    figure, panels = subplots(2, 4, (11, 5.2))
    classes, position = np.unique(labels, return_inverse=True)
    for axis in panels.flat[len(top) :]:
        axis.set_axis_off()
    numbers = []
    shown = zip(panels.flat, curves, top.itertuples(), short_names(top), strict=False)
    for axis, runs, peak, title in shown:
        axis.axvspan(peak.minutes_low, peak.minutes_high, color=GREY, alpha=0.15, linewidth=0)
        for run, ((seconds, intensity), index) in enumerate(zip(runs, position, strict=True), 1):
            axis.plot(seconds / 60, intensity, color=colour(index), linewidth=0.7, alpha=0.7)
            whose = {"feature": peak.feature, "run": run, "label": classes[index]}
            numbers.append(pd.DataFrame(whose | {"minutes": seconds / 60, "intensity": intensity}))
        axis.set_title(title, fontsize=8)
        axis.tick_params(labelsize=7)
    keys = [Line2D([], [], color=colour(index)) for index in range(len(classes))]
    names = [" " + shorten(name, 20) for name in classes]
    figure.legend(keys, names, loc="outside upper center", ncols=6, fontsize=8, frameon=False)
    figure.supxlabel("Minutes, aligned", fontsize=9)
    figure.supylabel("Intensity", fontsize=9)
    caption = (
        f"The leading ion of each leading feature in {len(labels)} runs, by class. The shaded part "
        "was integrated. Distrust a feature whose peak is ragged, cut or out of line."
    )
    return Picture("chromatograms", caption, figure, pd.concat(numbers))
