"""What a user is shown of a prepared table."""

from pathlib import Path

import numpy as np
import pandas as pd

from mslight.io.files import write_csv
from mslight.methods.base import Presentation
from mslight.transforms.intensities import plain_logs

_SCALES = {
    "linear": "logged",
    "log": "taken as already logged",
    "presence": "taken as present or absent",
}


class TablePresentation(Presentation):
    @property
    def used(self) -> np.ndarray:
        return np.isfinite(self.preprocessing.scaling.scale)

    def measured_logs(self) -> np.ndarray:
        intensities = self.preprocessing.logarithm.measured(self.measured.intensities)
        levels = np.sinh(self.measured.markers)  # one with negative levels is a log already
        return np.hstack([intensities, np.where((levels < 0).any(0), levels, plain_logs(levels))])

    def logs(self) -> np.ndarray:
        logs, count = self.measured_logs(), len(self.measured.axes.names)
        logs[:, :count] = self.preprocessing.levelled(logs[:, :count], self.measured)
        return logs

    def describe(self) -> str:
        return f"{self.origin()} {self.steps()}"

    def steps(self) -> str:
        fitted, count = self.preprocessing, len(self.measured.axes.names)
        steps = [_SCALES[fitted.logarithm.scale]]
        if fitted.qc_levels:
            steps.append("divided by the QC injections of their batch (fixed once for the cohort)")
        if fitted.normalizer.method:
            steps.append(f"{fitted.normalizer.method}-normalised to the training samples")
        constant = fitted.dropped.get("constant", 0) + len(fitted.kept) - self.used[:count].sum()
        reasons = fitted.dropped | {"constant": constant}
        dropped = "; ".join(f"{number:,} {why}" for why, number in reasons.items() if number)
        sentences = [
            f"The whole cohort keeps {self.used[:count].sum():,} of {count:,} features"
            + (f" (dropped: {dropped})." if dropped else "."),
            f"Values were {', '.join(steps)}, and standardised; a gap got about the feature's "
            f"{fitted.handling.impute} training value, or a middle one where gaps were rare.",
        ]
        if (correction := fitted.handling.batch_correction) != "none":
            how = "ComBat" if correction == "combat" else "centring"
            sentences.append(
                f"Training batches were evened out by {how}; tested samples never were."
            )
        if fitted.unit is not None:
            sentences.append("The network itself saw them neither logged nor normalised.")
        if self.settings.features is not None:
            sentences.append(
                "The features were named by the user; if they were chosen on these patients, the "
                "score is void."
            )
        return " ".join(sentences)

    def origin(self) -> str:
        if self.settings.table is None:
            return "Peak lists were matched to one list of peaks for the cohort, without labels."
        return (
            "Anything that the exporting software shared between samples, such as matching "
            "between runs, lies outside this validation."
        )

    def export(self, folder: Path, rows: np.ndarray) -> None:
        super().export(folder, rows)
        features, samples = (
            self.measured.features,
            pd.Index(self.text("sample", rows), name="sample"),
        )
        values = pd.DataFrame(self.prepared.values[rows], samples, features["feature"])
        write_csv(values.loc[:, self.used].reset_index(), folder / "values.csv")
        write_csv(features.assign(kept=self.used), folder / "features.csv")
