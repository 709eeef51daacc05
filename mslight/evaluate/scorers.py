"""Each target's scorer."""

import numpy as np
import pandas as pd

from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.outcomes import SurvivalScorer, ValueScorer
from mslight.evaluate.scorer import Scorer
from mslight.targets import Target, by_unit

SCORERS: dict[str, type[Scorer]] = {
    "classification": ClassScorer,
    "regression": ValueScorer,
    "survival": SurvivalScorer,
}


def scorer_for(
    frame: pd.DataFrame, target: Target, threshold: float | None = None, test_share: float = 0.0
) -> Scorer:
    return SCORERS[target.kind](frame, target, threshold, test_share)


def quick_score(
    target: Target, predictions: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
) -> float:
    """The headline score by patient, without an interval; NaN if these rows do not define it."""
    predictions, outcomes = by_unit(predictions, outcomes, groups)
    return SCORERS[target.kind].statistic(predictions, outcomes, np.arange(len(outcomes))).value
