"""What a user is shown of runs and their peaks."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv, write_text
from mslight.methods.base import NewSample, Portrait, Presentation, dark_on_white
from mslight.methods.features.ions import Ions
from mslight.methods.swath import pictures as draw
from mslight.methods.swath.findings import describe_ions, merge_precursors, run_table
from mslight.methods.swath.measure import Runs, SwathSettings
from mslight.methods.swath.naming import mgf_text
from mslight.methods.swath.table import peak_table
from mslight.progress import track
from mslight.transforms.intensities import plain_logs

MOST_CURVES, MOST_POINTS = 40, 200  # runs whose chromatograms are drawn, and the points of each
MOST_SPECTRA = 50  # leading features in markers.mgf


class SwathPresentation(Presentation[SwathSettings, Runs]):
    @property
    def ions(self) -> Ions | None:
        peaks = self.measured.axes.peaks
        return peaks if isinstance(peaks, Ions) else None

    def measured_logs(self) -> np.ndarray:
        return plain_logs(self.measured.table)

    def logs(self) -> np.ndarray:
        runs = self.measured
        return plain_logs(self.preprocessing.levels.corrected(runs.table, runs.axes.peaks.apex))

    def describe(self) -> str:
        runs = self.measured
        origin = "Peaks were measured in columns of the images, fixed once for the cohort."
        peaks = (
            f"{describe_ions(self.ions) if self.ions else origin} Their areas were corrected for "
            "sensitivity, logged and standardised; these are the values. Each run was also binned "
            f"into {runs.axes.runs.describe()}."
        )
        if runs.encoder is None:
            return peaks
        table = "table_ the logged and quantile-normalised table, " if runs.proteins else ""
        return (
            f"{peaks} The unaligned images passed, with {self.settings.scale} "
            f"intensities, through {runs.encoder.describe()}. What the network takes from these "
            "vectors is known only by window or grid cell, and was shared among the peaks there by "
            "how much they differ between classes. Baselines named encoder_ used the vectors, "
            f"coarse_image the unaligned coarse log images, {table}and the others the values."
        )

    def _run(self, row: int, name: str) -> Picture:
        runs, sheet = self.measured, self.measured.sheet
        sample, label = sheet.text("sample")[row], sheet.text("label")[row]
        title = f"{sample} ({label})" if label else sample
        return draw.run_images(
            runs.cached.profile(row), runs.summaries[row], runs.axes.runs, title, name
        )

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        runs, labels = self.measured, self.text("label", rows)
        firsts = rows[np.unique(labels, return_index=True)[1][:3]]
        pictures = [self._run(row, f"run_{number}") for number, row in enumerate(firsts, 1)]
        if runs.areas.delays.any():
            pictures.append(draw.time_shifts(runs.areas.delays[rows], labels, runs.axes.runs))
        return [*pictures, *super().pictures(rows)]

    def arrange(self, importance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        if self.ions is None:
            return importance
        names = self.measured.features["feature"].to_numpy()
        precursor = self.ions.groups.precursor[self.ions.leaders]
        known = precursor >= 0
        precursors = pd.Series(names[self.ions.group[precursor[known]]], names[known], object)
        return merge_precursors(importance, precursors)

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        runs = self.measured
        pictures = [
            draw.feature_map(importance[:20], runs.cached.profile(runs.typical), runs.axes.runs),
            self.strips(importance, cohort, draw.short_names(importance[:8])),
        ]
        if self.ions:
            labels = self.text("label", cohort.labelled)
            pictures.append(chromatograms(runs, importance, cohort.labelled, labels))
        return pictures

    def export_features(self, folder: Path, importance: pd.DataFrame) -> None:
        if self.ions:
            write_markers(self.measured, importance, folder)

    def portrait(self, sample: NewSample) -> Portrait | None:
        runs = self.measured
        return Portrait(
            "The run's first channel, with m/z across and time down.",
            image=dark_on_white(runs.cached.views(sample.row, "coarse")["coarse"][0]),
        )

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        runs, samples = self.measured, self.measured.sheet.text("sample")
        names = [numbered_name(row, sample) for row, sample in enumerate(samples)]
        for row, name in enumerate(track(names, "Drawing runs")):
            self._run(row, name).save(folder / "images")
        files = pd.DataFrame({"sample": samples, "picture": [f"images/{n}.png" for n in names]})
        write_csv(files.join(run_table(runs.summaries, runs.areas.delays)), folder / "runs.csv")
        channels = [{"channel": str(c), **c._asdict()} for c in runs.axes.runs.channels]
        write_csv(pd.DataFrame(channels), folder / "channels.csv")
        write_csv(runs.features, folder / "features.csv")
        write_peaks(runs, folder / "peaks.csv")


def chromatograms(
    runs: Runs, importance: pd.DataFrame, rows: np.ndarray, labels: np.ndarray
) -> Picture:
    """Of the leading features in these rows, or in as many of each class as there is room for."""
    ions, top, tolerance = runs.ions, importance[:8], runs.ions.reference.tolerance
    chosen = np.argsort(pd.Series(labels).groupby(labels).cumcount().to_numpy())[:MOST_CURVES]
    aligned = [ions.aligned(runs.cached.traces(row)) for row in rows[chosen]]
    groups = pd.Index(runs.features["feature"]).get_indexer(top["feature"])
    curves = []
    for peak in ions.peaks[ions.leaders[groups]]:
        margin = max(peak["stop"] - peak["start"], 2 * ions.reference.width)
        limits = [peak["start"] - margin, peak["stop"] + margin]
        start, stop = np.clip(limits, *runs.axes.runs.time_range)
        step = max(float(aligned[0].traces.cycle), (stop - start) / MOST_POINTS)
        edges = np.arange(start - step, stop + step, step)
        seconds = edges[:-1] + step / 2
        curves.append(
            [(seconds, run.chromatogram(peak["key"], tolerance, edges)) for run in aligned]
        )
    return draw.chromatograms(curves, labels[chosen], top)


def write_markers(runs: Runs, importance: pd.DataFrame, folder: Path) -> None:
    leading = list(importance["feature"][:MOST_SPECTRA])
    write_text(mgf_text(runs.axes.spectra, leading), folder / "markers.mgf")


def write_peaks(runs: Runs, path: Path) -> None:
    """A row for each ion and a column for each run, as `data.table` takes them."""
    if runs.areas.ions is not None:
        write_csv(peak_table(runs), path)
