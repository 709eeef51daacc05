"""A linear formula on the logs of a few markers, as a laboratory can work it by hand."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.transforms.intensities import Logarithm


@dataclass(frozen=True)
class Formula:
    """scores = bias + logs @ weight. It needs no feature but its own, so nothing is normalised.

    Args:
        features: The markers.
        logarithms: Take each one's measured value to its log.
        fill: The log that a missing value gets.
        mean: Of each one's logs in training.
        weight: (marker, output).
        bias: (output,).
        by_size: For each size of panel that was tried: `size`, and the `score` and its `error` in
            inner folds.
    """

    features: list[str]
    logarithms: list[Logarithm]
    fill: np.ndarray
    mean: np.ndarray
    weight: np.ndarray
    bias: np.ndarray
    by_size: dict[str, list[float]] = field(default_factory=dict)

    def rescaled(self, slope: float, bias: np.ndarray) -> "Formula":
        """The formula for `slope * scores + bias`."""
        return replace(self, weight=slope * self.weight, bias=slope * self.bias + bias)

    def columns(self, cohort: Cohort) -> np.ndarray:
        return pd.Index(cohort.measured.features["feature"]).get_indexer(self.features)

    def logs(self, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
        measured = cohort.measured.table[np.ix_(rows, self.columns(cohort))]
        logs = np.array([log(x) for log, x in zip(self.logarithms, measured.T, strict=True)]).T
        return np.where(np.isnan(logs), self.fill, logs)
