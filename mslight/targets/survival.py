"""The time to an event, which for some patients had not come when they were last seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from scipy.optimize import minimize_scalar

from mslight.errors import InputError
from mslight.io.numbers import MISSING
from mslight.io.sheet import Sheet
from mslight.targets.base import SLOPES, Calibration, Target, by_unit, middle, standardised

FEWEST_EVENTS = 6  # at different times
_EVENTS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1, "0,0": 0, "1,0": 1, "false": 0, "true": 1}


@dataclass(frozen=True)
class Survival(Target):
    """The sheet's `time`, and `event`: 1 if it came then, 0 if censored.

    A prediction is a `risk`: the log of the hazard over a typical training patient's.

    Args:
        cut: Events before this time make one stratum.
    """

    columns = ("time", "event")
    linear_baseline = "cox"

    cut: float
    kind: Literal["survival"] = field(default="survival", kw_only=True)

    @classmethod
    def choose(cls, sheet: Sheet, wanted: Sequence[object] | None, positive: object) -> Self:
        for role in cls.columns:
            sheet.where(sheet.text(role) != "").require(role)
        time, event = _times_and_events(sheet).T
        if len(set(times := time[(event == 1) & ~np.isnan(time)])) < FEWEST_EVENTS:
            raise InputError(
                f"{sheet.path} has events at only {len(set(times))} different times, and "
                f"target=survival needs {FEWEST_EVENTS}. Is event 1 where it came, and 0 if not?"
            )
        cut = middle(times)
        return cls([f"event before {cut:g}", "later or censored"], f"event before {cut:g}", cut)

    def labels(self, sheet: Sheet, any_case: bool = False) -> np.ndarray:
        time, event = _times_and_events(sheet).T
        return np.where(np.isnan(time + event), -1, (event == 0) | (time >= self.cut))

    def outcomes(self, sheet: Sheet, labels: np.ndarray) -> np.ndarray:
        return _times_and_events(sheet)

    @property
    def predicted(self) -> list[str]:
        return ["risk"]

    @staticmethod
    def linear(outcomes: np.ndarray) -> np.ndarray:
        """Log-rank scores: least squares on them is the first step of fitting Cox's model."""
        return standardised(-partial_likelihood(np.zeros(len(outcomes)), outcomes)[1])

    def calibrate(
        self, scores: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        scores, outcomes = by_unit(scores, outcomes, groups)
        z = standardised(scores[:, 0])
        best = minimize_scalar(lambda slope: self.loss(slope * z, outcomes), bounds=SLOPES)
        slope = float(best.x / (scores.std() or 1))
        return Calibration(slope, -slope * scores.mean(axis=0), float(best.fun))

    def loss(self, predictions: np.ndarray, outcomes: np.ndarray) -> float:
        return partial_likelihood(predictions[:, 0], outcomes)[0] / len(outcomes)


def partial_likelihood(risks: np.ndarray, outcomes: np.ndarray) -> tuple[float, np.ndarray]:
    """Cox's negative log partial likelihood with Breslow's ties, and its gradient."""
    time, event = outcomes.T
    place = np.unique(time, return_inverse=True)[1]
    hazards = np.exp((risks - risks.max()).clip(-500))
    at_risk = np.bincount(place, hazards)[::-1].cumsum()[::-1]
    expected = hazards * (np.bincount(place, event) / at_risk).cumsum()[place]
    return float(event @ np.log(at_risk[place] / hazards)), expected - event


def _times_and_events(sheet: Sheet) -> np.ndarray:
    """(row, 2), NaN where not given."""
    time = sheet.numbers("time") if sheet.has("time") else np.full(len(sheet), np.nan)
    for row in sheet.frame.index[(time < 0) | np.isinf(time)]:
        raise InputError(
            f"{sheet.path}, row {row}: time is {sheet.frame['time'][row]}. It is how long the "
            "patient was followed, and cannot be negative or infinite."
        )
    events = [text.lower() for text in sheet.text("event")]
    for row, text in zip(sheet.frame.index, events, strict=True):
        if text not in _EVENTS and text not in MISSING:
            raise InputError(
                f"{sheet.path}, row {row}: event is {text!r}. Use 1 where the event came, and 0 "
                "where the patient was last seen without it."
            )
    return np.c_[time, [_EVENTS.get(text, np.nan) for text in events]]
