"""What a user is shown of spectra and their peaks."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.figure import Picture
from mslight.io.files import write_csv
from mslight.io.spectra.reader import read_spot
from mslight.methods.base import NewSample, Portrait, Presentation
from mslight.methods.spectra import pictures as draw
from mslight.methods.spectra.measure import Spectra, SpectraSettings
from mslight.transforms.intensities import plain_logs

_VARIANCE = {"sqrt": "square-rooted", "log": "logged"}


class SpectraPresentation(Presentation[SpectraSettings, Spectra]):
    def measured_logs(self) -> np.ndarray:
        """Of the treated heights; doubled if those are square roots, so that ratios stay true."""
        power = 2 if self.measured.axes.treatment.variance == "sqrt" else 1
        return power * plain_logs(self.measured.table)

    def peak_counts(self) -> np.ndarray:
        return self.measured.quality["peaks"].to_numpy()

    def describe(self) -> str:
        treatment = self.measured.axes.treatment
        grid, reference = treatment.grid, treatment.reference
        steps = [f"trimmed to m/z {grid.low:g}-{grid.high:g}"]
        if treatment.variance:
            steps.append(_VARIANCE[treatment.variance])
        if grid.profile and treatment.smoothing:
            steps.append("smoothed (Savitzky-Golay)")
        if grid.profile and treatment.baseline:
            steps.append("freed of its baseline (SNIP)")
        if treatment.normalize:
            steps.append("divided by its total ion current")
        if reference and len(reference.mz):
            steps.append(f"warped to {len(reference.mz)} reference peaks")
        return (
            f"Each {'spectrum' if grid.profile else 'peak list'} was {', '.join(steps)}, and put "
            f"into {grid.bins:,} bins, which the network and the baselines named bins_ saw. The "
            f"values are the standardised heights of {len(self.measured.axes.peaks):,} peaks. The "
            "range, the bins and the peaks were fixed once for the cohort, without labels."
        )

    def pictures(self, rows: np.ndarray) -> list[Picture]:
        spectra, treatment = self.measured, self.measured.axes.treatment
        ranked = np.argsort(spectra.quality["peaks"].to_numpy()[rows], kind="stable")
        usual = rows[ranked[len(rows) // 2]]
        spectrum = read_spot(spectra.spots[usual])
        return [
            draw.steps(spectrum, treatment, spectra.sheet.text("sample")[usual]),
            draw.gel_view(spectra.bins, rows, self.who(rows), treatment.grid),
            *super().pictures(rows),
        ]

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        rows, grid = cohort.labelled, self.measured.axes.treatment.grid
        labels = self.text("label", rows)
        means = {
            name: self.measured.bins[rows[labels == name]].mean(0) for name in sorted({*labels})
        }
        return [
            draw.class_means(means, importance[:12], grid),
            draw.peak_shapes(means, importance[:8], grid),
        ]

    def portrait(self, sample: NewSample) -> Portrait | None:
        axes, scaling = self.measured.axes, self.preprocessing.scaling
        usual = scaling.mean + sample.usual * np.nan_to_num(scaling.scale, posinf=0)
        return Portrait(
            f"The spectrum, above the mean peaks of {sample.likeliest} in training.",
            trace=np.c_[axes.treatment.grid.mz, self.measured.bins[sample.row]],
            mirrored=np.c_[axes.peaks, usual],
            marks=np.c_[axes.peaks[sample.leading], np.zeros(len(sample.leading))],
        )

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        spectra, samples = self.measured, self.measured.sheet.text("sample")
        heights = pd.DataFrame(spectra.table.T, columns=samples)
        write_csv(pd.concat([spectra.features, heights], axis=1), folder / "peaks.csv")
        write_csv(pd.DataFrame({"sample": samples}).join(spectra.quality), folder / "spectra.csv")
