"""Pictures of LC-MS runs, their alignment, and where the important peaks lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from mslight.figure import COLOURS, Picture, colour, shorten, subplots
from mslight.methods.swath.axes import RunAxes
from mslight.methods.swath.views import RunSummary, usual_signal


def short_names(top: pd.DataFrame) -> list[str]:
    """Ranked peaks, named to fit above a small panel."""
    mz, minutes = ((top[f"{x}_low"] + top[f"{x}_high"]) / 2 for x in ("mz", "minutes"))
    places = enumerate(zip(mz, minutes, strict=True), 1)
    return [f"{rank}: m/z {x:.0f}, {y:.1f} min" for rank, (x, y) in places]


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


def time_shifts(shifts: np.ndarray, labels: np.ndarray, axes: RunAxes) -> Picture:
    figure, axis = subplots()
    minutes = np.linspace(axes.time_range[0], axes.time_range[1], shifts.shape[1]) / 60
    for index, label in enumerate(np.unique(labels)):
        seconds = shifts[labels == label].T * axes.row_seconds
        lines = axis.plot(minutes, seconds, color=colour(index), linewidth=0.8, alpha=0.6)
        lines[0].set_label(" " + shorten(label or "no label", 24))
    axis.set(xlabel="Minutes in the typical run", ylabel="Seconds later in this run")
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
    for rank, peak in enumerate(top.itertuples(), 1):
        place = (peak.mz_low + peak.mz_high) / 2, (peak.minutes_low + peak.minutes_high) / 2
        axis.plot(*place, "o", markersize=9, fillstyle="none", color=COLOURS[1])
        options = {"textcoords": "offset points", "color": COLOURS[1], "fontweight": "bold"}
        axis.annotate(str(rank), place, (6, 4), fontsize=8, **options)
    axis.set_ylabel("Minutes")
    caption = "The leading peaks by rank, on the typical run with all its windows overlaid."
    return Picture("feature_map", caption, figure)
