"""A measured value, such as a kidney's filtration rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from mslight.errors import InputError
from mslight.io.sheet import Sheet
from mslight.targets.base import SLOPES, Calibration, Target, by_unit, middle, standardised


@dataclass(frozen=True)
class Value(Target):
    """A number in the sheet's `value` column. Predictions are in its units.

    Args:
        cut: Parts the two strata.
    """

    columns = ("value",)
    linear_baseline = "ridge"

    cut: float
    kind: Literal["regression"] = field(default="regression", kw_only=True)

    @classmethod
    def choose(cls, sheet: Sheet, wanted: Sequence[object] | None, positive: object) -> Self:
        sheet.where(sheet.text("value") != "").require("value")
        values = _values(sheet)
        if len(set(known := values[~np.isnan(values)])) < 3:
            raise InputError(
                f"{sheet.path}: target=regression needs three or more different numbers in the "
                "value column. For two, use them as the label, and leave target out."
            )
        cut = middle(known)
        return cls([f"below {cut:g}", f"from {cut:g}"], f"from {cut:g}", cut)

    def labels(self, sheet: Sheet, any_case: bool = False) -> np.ndarray:
        values = _values(sheet)
        return np.where(np.isnan(values), -1, values >= self.cut)

    def outcomes(self, sheet: Sheet, labels: np.ndarray) -> np.ndarray:
        return _values(sheet)

    @property
    def predicted(self) -> list[str]:
        return ["predicted"]

    def model_arguments(self, outcomes: np.ndarray) -> dict[str, Any]:
        return {"target": self.kind, "units": [float(outcomes.mean()), float(outcomes.std() or 1)]}

    def conformal_scores(self, predictions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return np.abs(predictions - outcomes[:, None])

    @staticmethod
    def linear(outcomes: np.ndarray) -> np.ndarray:
        return standardised(outcomes)

    def calibrate(
        self, scores: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        scores, values = by_unit(scores, outcomes, groups)
        correlation = (standardised(scores[:, 0]) * standardised(values)).mean()
        slope = max(correlation, SLOPES[0]) * values.std() / (scores.std() or 1)
        bias = values.mean() - slope * scores.mean(axis=0)
        return Calibration(float(slope), bias, self.loss(slope * scores + bias, values))

    def loss(self, predictions: np.ndarray, outcomes: np.ndarray) -> float:
        return float(np.log(np.mean((predictions[:, 0] - outcomes) ** 2) + 1e-300) / 2)


def _values(sheet: Sheet) -> np.ndarray:
    values = sheet.numbers("value") if sheet.has("value") else np.full(len(sheet), np.nan)
    for row in sheet.frame.index[np.isinf(values)]:
        raise InputError(f"{sheet.path}, row {row}: value is not a finite number.")
    return values
