"""Pictures of spectra: each step on one, all of them as a gel, and where the classes differ."""

from typing import Any

import numpy as np
import pandas as pd

from mslight.figure import COLOURS, GREY, Picture, colour, shorten, subplots
from mslight.io.spectra.reader import Spectrum
from mslight.methods.spectra.grid import Grid
from mslight.methods.spectra.treatment import Treatment

MOST_LINES = len(COLOURS)  # classes drawn as lines; more become rows of an image
MOST_ROWS, MOST_COLUMNS = 400, 1000  # of a gel view
ZOOM = 12  # peak widths on each side of a peak


def _mz_axis(axis: Any, grid: Grid) -> None:
    """Even in flight time, so that an image of bins lies true."""
    axis.set_xscale("function", functions=(lambda mz: np.sqrt(np.abs(mz)), np.square))
    axis.set_xlim(grid.low, grid.high)
    axis.locator_params("x", nbins=5)


def steps(spectrum: Spectrum, treatment: Treatment, title: str) -> Picture:
    grid, treated = treatment.grid, treatment.treat(spectrum)
    figure, axes = subplots(4 if grid.profile else 2, 2, (10, 7.5 if grid.profile else 4.2))
    strongest = np.sqrt(grid.mz[treated.bins.argmax()])
    reach = 2 * ZOOM * grid.width * max(1, 1 / grid.bins_a_peak)
    for pair, (name, curves) in zip(axes, _panels(spectrum, treatment).items(), strict=True):
        for axis, limits in zip(pair, [(0, np.inf), strongest + np.r_[-reach, reach]], strict=True):
            for mz, values, style in curves:
                shown = (mz >= max(limits[0], 0) ** 2) & (mz <= limits[1] ** 2)
                axis.plot(mz[shown], values[shown], **{"linewidth": 0.6} | style)
            axis.tick_params(labelsize=8)
        _mz_axis(pair[0], grid)
        pair[1].set_xlim(max(strongest - reach, 0) ** 2, (strongest + reach) ** 2)
        pair[0].set_title(name, fontsize=9, loc="left")
    axes[0, 1].set_title("Around the strongest peak", fontsize=9, loc="left")
    for axis in axes[-1]:
        axis.set_xlabel("m/z")
    figure.supylabel("Intensity", fontsize=9)
    figure.suptitle(shorten(title, 70), fontsize=10)
    return Picture("steps", "One spectrum after each step of its preparation.", figure)


def _panels(spectrum: Spectrum, treatment: Treatment) -> dict[str, list[tuple]]:
    grid, treated = treatment.grid, treatment.treat(spectrum)
    blue, orange = {"color": COLOURS[0]}, {"color": COLOURS[1], "linewidth": 1}
    marks = orange | {"linestyle": "", "marker": ".", "markersize": 4}
    picked = (treated.peaks, treated.bins[grid.bin_of(treated.peaks)], marks)
    last = f"Warped by {-treated.shift_ppm:+.0f} ppm, binned, and {len(treated.peaks)} peaks picked"
    binned = {last: [(grid.mz, treated.bins, blue), picked]}
    if not grid.profile:
        sticks = np.outer(spectrum.intensity, [0, 1, 0]).ravel()
        return {"As listed": [(spectrum.mz.repeat(3), sticks, blue)], **binned}
    after = treatment.stages(spectrum)
    mz = grid.cell_mz(np.arange(len(after["net"])))
    return {
        "As measured, trimmed": [(spectrum.mz, spectrum.intensity, blue)],
        "Variance stabilised (grey), smoothed, and its baseline": [
            (mz, after["stabilised"], {"color": GREY}),
            (mz, after["smoothed"], blue),
            (mz, after["smoothed"] - after["net"], orange),
        ],
        "Baseline removed": [(mz, after["net"], blue)],
        **binned,
    }


def _image(axis: Any, bins: np.ndarray, grid: Grid) -> None:
    """A column shows its strongest bin, or narrow peaks would vanish."""
    starts = np.arange(0, grid.bins, 1 + (grid.bins - 1) // MOST_COLUMNS)
    image = np.maximum.reduceat(bins, starts, axis=1)
    edges, top = grid.bin_edges[[*starts, -1]] ** 2, np.quantile(image, 0.995) or 1
    axis.pcolormesh(edges, np.arange(len(image) + 1), image, cmap="Greys", vmin=0, vmax=top)
    _mz_axis(axis, grid)
    axis.set(xlabel="m/z", ylim=(len(image), 0))


def gel_view(bins: np.ndarray, rows: np.ndarray, who: pd.DataFrame, grid: Grid) -> Picture:
    """`who` has the `sample` and `label` of each of the `rows`."""
    labels, classes = who["label"].to_numpy(), np.unique(who["label"])
    most = max(MOST_ROWS // len(classes), 3)
    members = [rows[labels == name] for name in classes]
    members = [each[:: 1 + (len(each) - 1) // most] for each in members]
    figure, axis = subplots(size=(10, max(4, 0.8 + 0.2 * len(classes))))
    _image(axis, bins[np.concatenate(members)], grid)
    ends = np.cumsum([0, *map(len, members)])
    axis.hlines(ends[1:-1], grid.low, grid.high, COLOURS[1], linewidth=0.6)
    names = [shorten(name or "no label", 28) for name in classes]
    axis.set_yticks((ends[1:] + ends[:-1]) / 2, names, fontsize=8)
    which = "Each spectrum" if ends[-1] == len(rows) else f"Each of {ends[-1]} spectra"
    axis.set_ylabel("Spectra")
    numbers = who.set_axis(rows).loc[np.concatenate(members)].assign(row=np.arange(ends[-1]) + 1)
    return Picture("gel_view", f"{which} as a row, by class; darker is stronger.", figure, numbers)


def class_means(means: dict[str, np.ndarray], top: pd.DataFrame, grid: Grid) -> Picture:
    few = len(means) <= MOST_LINES
    figure, axis = subplots(size=(10, 4 if few else 1.2 + 0.2 * len(means)))
    names = [shorten(name, 28) for name in means]
    if few:
        lines = [
            axis.plot(grid.mz, mean, color=colour(index), linewidth=0.7, alpha=0.8)[0]
            for index, mean in enumerate(means.values())
        ]
        _mz_axis(axis, grid)
        axis.set(xlabel="m/z", ylabel="Mean intensity", ylim=(0, None))
        axis.legend(lines, names, fontsize=8, frameon=False, loc="upper right")
    else:
        _image(axis, np.array(list(means.values())), grid)
        axis.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=8)
    # Neighbours take turns on three lines, so that their numbers do not collide.
    for turn, index in enumerate(np.argsort(top["mz"].to_numpy())):
        mz = top["mz"].iloc[index]
        axis.axvline(mz, color=GREY if few else COLOURS[1], linewidth=0.5, linestyle=":")
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        axis.annotate(
            str(index + 1), (mz, 1), (0, 2 + 9 * (turn % 3)), ha="center", size=8, **place
        )
    caption = "Each class's mean spectrum, with the leading peaks marked by their rank."
    numbers = pd.DataFrame({f"mean_{name}": mean for name, mean in means.items()}, grid.mz)
    return Picture("class_means", caption, figure, numbers.reset_index(names="mz"))


def peak_shapes(means: dict[str, np.ndarray], top: pd.DataFrame, grid: Grid) -> Picture:
    figure, axes = subplots(2, 4, (10, 4.8))
    reach, curves = round(ZOOM / 2 * max(grid.bins_a_peak, 1)), np.array(list(means.values()))
    for axis in axes.flat[len(top) :]:
        axis.set_axis_off()
    for rank, (axis, peak) in enumerate(zip(axes.flat, top.itertuples(), strict=False), 1):
        centre = int(grid.bin_of(np.array(peak.mz)))
        near = slice(max(centre - reach, 0), centre + reach + 1)
        named = np.arange(len(means))
        if len(means) > MOST_LINES:
            axis.plot(grid.mz[near], curves[:, near].T, color=GREY, linewidth=0.4)
            named = np.argsort(-curves[:, centre])[:3]
        lines = [
            axis.plot(grid.mz[near], curves[index, near], color=colour(turn), linewidth=1.2)[0]
            for turn, index in enumerate(named)
        ]
        if rank == 1 or len(named) < len(means):
            names = [shorten(list(means)[index], 20) for index in named]
            axis.legend(lines, names, fontsize=7, frameon=False, handlelength=0.8)
        axis.set_title(f"{rank}: {peak.feature}", fontsize=8)
        axis.set_ylim(bottom=0)
        axis.tick_params(labelsize=7)
    figure.supxlabel("m/z", fontsize=9)
    figure.supylabel("Mean intensity", fontsize=9)
    many = " The three highest classes are named." if len(means) > MOST_LINES else ""
    return Picture("top_features", f"The class means around the leading peaks.{many}", figure)
