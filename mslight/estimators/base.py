"""What the study asks of any model, be it a network, a classical one or a stack."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from mslight.datamodules.base import CohortDataModule
from mslight.transforms.scaling import chunks

Attribution = Literal["integrated_gradients", "sensitivity"]
Finder = Callable[[str], Any]  # from the name that a saved model gives a class, to the class


class Estimator:
    """Estimators are dataclasses that `fit` leaves as they were, so folds share no state."""

    target = "classification"  # a baseline runs for this kind alone
    prior = 1.0  # its say in a stack, before held-out patients have theirs
    balanced = True  # whether its probabilities assume that the classes are equally common

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        """A copy that has learnt from the training part of the fold that `data` serves."""
        raise NotImplementedError

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        """(row, output): probabilities, values or risks."""
        raise NotImplementedError

    def predict_parts(self, data: CohortDataModule, inputs: np.ndarray) -> np.ndarray | None:
        """Probabilities (row, ..., class) for each place in the inputs, if it has any."""
        return None

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        """Once fitted: predictions for the training part, each from an inner fold."""
        raise NotImplementedError

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        """(row, feature), for each row's score in `outputs`: for a class, its log-odds.

        integrated_gradients: how far the feature moves it, from the mean training input.
        sensitivity: its derivative with respect to the feature.
        """
        raise NotImplementedError

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray | None:
        """(row, k): what its network makes of each sample, if it has one."""
        return None

    def calls(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        """Further columns for predictions.csv."""
        return {}

    def describe(self) -> str:
        """A phrase for the report's methods."""
        return type(self).__name__

    def needs(self) -> list[str]:
        """Once fitted: the features that it reads, if those are only a few."""
        return []

    def holds_samples(self) -> bool:
        """Whether the training samples' values could be read from what `save` writes."""
        return False

    def save(self, folder: Path, name: str) -> dict[str, Any]:
        """Write any files, named after `name`, and return the rest: JSON types and arrays."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], find: Finder) -> Self:
        raise NotImplementedError


def stable_name(kind: type) -> str:
    """mslight's own classes go by their name alone, so that they are free to move."""
    own = kind.__module__.partition(".")[0] == "mslight"
    return kind.__name__ if own else f"{kind.__module__}.{kind.__qualname__}"


def against_the_rest(scores: Any) -> Any:
    """Along the last axis, each class's score less the mean of the others'."""
    count = scores.shape[-1]
    return scores if count == 1 else (scores - scores.mean(-1)[..., None]) * count / (count - 1)


def importance(
    estimator: Estimator, data: CohortDataModule, rows: np.ndarray, method: Attribution
) -> np.ndarray:
    """(feature,): the mean over `rows` of how far each moves the score towards the truth."""
    outputs, weights = data.cohort.target.towards(data.cohort.outcomes[rows])
    total = np.zeros(data.prepared.values.shape[1])
    for part in chunks(np.arange(len(rows)), 256):
        found = estimator.explain(data, rows[part], outputs[part], method)
        sizes_only = method == "sensitivity"
        total += np.abs(weights[part]) @ np.abs(found) if sizes_only else weights[part] @ found
    return total / len(rows)
