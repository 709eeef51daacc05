"""What a user is shown of runs and their peaks."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.figure import Picture
from mslight.io.files import numbered_name, write_csv
from mslight.methods.base import Presentation
from mslight.methods.swath import pictures as draw
from mslight.methods.swath.findings import merge_coeluting, run_table
from mslight.progress import track


class SwathPresentation(Presentation):
    def describe(self) -> str:
        runs = self.measured
        peaks = runs.axes.runs.describe(self.settings.align)
        if runs.encoder is None:
            return peaks
        table = "table_ the logged and quantile-normalised table, " if runs.proteins else ""
        return (
            f"{peaks} Separately, the unaligned images passed, with {self.settings.scale} "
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
        if self.settings.align:
            pictures.append(draw.time_shifts(runs.shifts[rows], labels, runs.axes.runs))
        return [*pictures, *super().pictures(rows)]

    def arrange(self, importance: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
        return merge_coeluting(importance, self.measured.axes.runs, self.prepared.values, cohort)

    def feature_pictures(self, importance: pd.DataFrame, cohort: Cohort) -> list[Picture]:
        runs = self.measured
        return [
            draw.feature_map(importance[:20], runs.cached.profile(runs.typical), runs.axes.runs),
            self.strips(importance, cohort, draw.short_names(importance[:8])),
        ]

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        runs, axes, samples = (
            self.measured,
            self.measured.axes.runs,
            self.measured.sheet.text("sample"),
        )
        names = [numbered_name(row, sample) for row, sample in enumerate(samples)]
        for row, name in enumerate(track(names, "Drawing runs")):
            self._run(row, name).save(folder / "images")
        files = pd.DataFrame({"sample": samples, "picture": [f"images/{n}.png" for n in names]})
        write_csv(
            files.join(run_table(runs.summaries, runs.shifts * axes.row_seconds)),
            folder / "runs.csv",
        )
        channels = [{"channel": str(c), **c._asdict()} for c in axes.channels]
        write_csv(pd.DataFrame(channels), folder / "channels.csv")
        write_csv(runs.features, folder / "features.csv")
