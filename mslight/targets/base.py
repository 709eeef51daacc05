"""What the study, the estimators and the models ask of a target.

Three arrays recur. `outcomes` are the truth: class numbers, values, or (time, event) pairs.
`scores` (row, output) are on the scale where models add up, such as log-odds. `predictions`
(row, output) are what the user gets, such as probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from mslight.io.sheet import Sheet

Kind = Literal["classification", "regression", "survival"]
SLOPES = (0.02, 50.0)  # per standard deviation of the scores. Above 0, so that a ranking is kept


class Calibration(NamedTuple):
    """`slope * scores + bias` fits held-out patients, with this negative log likelihood each."""

    slope: float
    bias: np.ndarray
    loss: float


@dataclass(frozen=True)
class Target:
    """Has the behaviour of a target with one output.

    Args:
        names: The strata, which splits keep balanced and pictures colour by. A row's `label` is
            its stratum's position here. For classes, they are the classes.
        positive: The stratum that leads the report.
        kind: As `target` names it.
        has_positive: Whether `positive` is a class that stands against the rest. Of three or more
            classes, one does so only if the user names it.
    """

    columns: ClassVar[tuple[str, ...]]  # of the sheet
    linear_baseline: ClassVar[str]  # its name in conf/estimators
    has_classes: ClassVar[bool] = False

    names: list[str]
    positive: str
    kind: str = field(kw_only=True)
    has_positive: bool = field(default=False, kw_only=True)

    @classmethod
    def choose(cls, sheet: Sheet, wanted: Sequence[object] | None, positive: object) -> Self:
        """From the rows of a study's samples, `data.classes` and `data.positive`."""
        raise NotImplementedError

    def labels(self, sheet: Sheet, any_case: bool = False) -> np.ndarray:
        """Each row's stratum; -1 where its outcome is not known."""
        raise NotImplementedError

    def outcomes(self, sheet: Sheet, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def outside(self, sheet: Sheet) -> np.ndarray:
        """A mask of the rows with an outcome that the model has no name for."""
        return np.zeros(len(sheet), bool)

    def left_out(self, sheet: Sheet) -> list[str]:
        """Notes on the samples of a study that have no outcome."""
        count, columns = (self.labels(sheet) < 0).sum(), " or ".join(self.columns)
        return [f"Rows without a {columns}, left out: {count}."] if count else []

    @property
    def predicted(self) -> list[str]:
        """The header of each output in predictions.csv."""
        raise NotImplementedError

    def calls(self, predictions: np.ndarray, threshold: float | None = None) -> pd.DataFrame:
        """Their columns of predictions.csv. A row of NaN gets no call."""
        return pd.DataFrame(predictions, columns=self.predicted)

    def model_arguments(self, outcomes: np.ndarray) -> dict[str, Any]:
        """What a Lightning model must know of the target, given its training outcomes."""
        return {"target": self.kind}

    def conformal_scores(self, predictions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """(row, k): what a model keeps of held-out predictions, to say how sure a new one is."""
        return predictions[:, :0]

    def background(self) -> np.ndarray:
        """A mask of the strata that stand for no disease; none, if their names do not show that."""
        return np.zeros(len(self.names), bool)

    def link(self, scores: np.ndarray) -> np.ndarray:
        return scores.astype(np.float64)

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    @staticmethod
    def linear(outcomes: np.ndarray) -> np.ndarray:
        """(row, output), centred: what least squares should fit."""
        raise NotImplementedError

    @staticmethod
    def weights(outcomes: np.ndarray) -> np.ndarray:
        """Of each row in a loss, averaging 1."""
        return np.ones(len(outcomes))

    @classmethod
    def effect_sizes(cls, x: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """For each standardised column, its spread along the outcome over its spread around it."""
        along = cls.linear(outcomes)[:, 0].astype(x.dtype) @ x / len(x)
        return np.abs(along) / np.sqrt((x.var(axis=0) - along**2).clip(0) + 0.05)

    def true_outputs(self, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the output that its truth bears on, and how strongly it should rise."""
        return np.zeros(len(outcomes), int), self.linear(outcomes)[:, 0]

    def calibrate(
        self, scores: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        raise NotImplementedError

    def loss(self, predictions: np.ndarray, outcomes: np.ndarray) -> float:
        """A mean negative log likelihood, but for a constant."""
        raise NotImplementedError


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """A weight per row, averaging 1, that gives each class the same total."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return len(labels) / (len(counts) * counts[index])


def by_unit(
    values: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mean of `values` (row, k) over each patient's rows of one outcome, and those outcomes."""
    units = pd.DataFrame(values).groupby([groups, *outcomes.reshape(len(outcomes), -1).T])
    firsts = np.unique(units.ngroup(), return_index=True)[1]
    return units.mean().to_numpy(np.float64), outcomes[firsts]


def standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / (values.std() or 1))[:, None]


def middle(values: np.ndarray) -> float:
    """A number near the median that has values on both sides, and is no patient's own."""
    distinct = np.unique(values)
    above = np.clip(np.searchsorted(distinct, np.median(values)), 1, len(distinct) - 1)
    low, high = distinct[above - 1], distinct[above]
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((cut for cut in rounded if low < cut < high), high)
