"""What the study asks of any model, be it a network, a classical one or a stack."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.formula import Formula
from mslight.estimators.ranks import computed_once
from mslight.evaluate.splits import inner_folds
from mslight.transforms.scaling import chunks

Attribution = Literal["integrated_gradients", "sensitivity"]
Logged = dict[str, float]  # one call to a logger, with its `epoch`
REFITS = 3  # for held-out predictions, where a fit gives none itself


class KnownClasses(Protocol):
    """The classes that a saved model may name: mslight's own, and those that the user trusts."""

    @property
    def trusted(self) -> list[str]: ...

    def find(self, name: str) -> Any: ...


@dataclass(frozen=True)
class FitSummary:
    """What the report says of one fit.

    Args:
        description: A phrase for the methods.
        curves: What a network's training logged.
        shares: In a stack, each member's share of the weight.
    """

    description: str
    curves: list[Logged] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)


class Estimator:
    """A model as the fold loop sees it. A subclass gives `fit` and `predict`.

    Estimators are frozen dataclasses, and `fit` returns a new one, so folds share no state.
    `rows` are always positions in the cohort's sheet.
    """

    target = "classification"  # as a baseline, it runs for this kind of target alone
    view = "values"  # which of the DataModule's `views` it reads
    prior = 1.0  # its weight in a stack, before held-out patients adjust that
    can_be_saved = True
    calibrates_itself = False  # if not, a run wraps it in `Calibrated`

    def assumes_equal_classes(self) -> bool:
        """Whether its probabilities take the classes to be equally common."""
        return True

    def is_distributed(self) -> bool:
        """Whether all of a job's processes must take part in `fit`, as under DDP."""
        return False

    def fit(self, data: CohortDataModule, seed: int) -> "Estimator":
        """A copy that has learnt from `data.fold.training`."""
        raise NotImplementedError

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        """(row, output): probabilities, values or risks."""
        raise NotImplementedError

    def predict_pixels(
        self, data: CohortDataModule, inputs: dict[str, np.ndarray]
    ) -> np.ndarray | None:
        """Probabilities (row, y, x, class) for each place in the images, if it gives any."""
        return None

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        """Predictions for `data.fold.training`, each by a fit that never saw the row's patient."""
        rows, cohort = data.fold.training, data.cohort
        found = cohort.target.link(np.zeros((len(rows), len(cohort.target.predicted))))
        for fit, held in inner_folds(cohort.labels[rows], cohort.groups[rows], REFITS, seed):
            inner = data.for_inner_fold(rows[fit], rows[held], seed)
            found[held] = self.fit(inner, seed).predict(inner, rows[held])
        return found

    def validation(self, data: CohortDataModule) -> tuple[np.ndarray, np.ndarray] | None:
        """Some rows of the training part and their held-out predictions, if those cost no fit."""
        return data.fold.training, self.held_out(data, 0)

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        """(row, feature), for each row's score in `outputs`: for a class, its log-odds.

        integrated_gradients: how far the feature moves it, from the mean training input.
        sensitivity: its derivative with respect to the feature.
        """
        raise NotImplementedError

    def unfamiliar(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        """(row,) the samples that the model can tell it was not made for."""
        return np.zeros(len(rows), bool)

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray | None:
        """(row, k): its network's embedding of each sample, if it has a network."""
        return None

    def extra_columns(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        """Further columns for predictions.csv."""
        return {}

    def components(self) -> dict[str, "Estimator"]:
        """The fitted estimators that it combines, by name."""
        return {}

    def as_formula(self) -> Formula | None:
        """Once fitted: the whole model as a formula on a few markers, if it is one."""
        return None

    def summary(self) -> FitSummary:
        return FitSummary(type(self).__name__)

    def holds_samples(self) -> bool:
        """Whether the training samples' values could be read from what `save` writes."""
        return False

    def save(self, folder: Path) -> dict[str, Any]:
        """Write any files, named by `new_file`, and return the rest: JSON types and arrays."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        raise NotImplementedError


def fit_once(estimator: Estimator, data: CohortDataModule, seed: int) -> Estimator:
    """Fit in the first of a job's processes alone, unless the estimator needs them all."""
    if estimator.is_distributed():
        return estimator.fit(data, seed)
    return computed_once(lambda: estimator.fit(data, seed))


def save_estimator(estimator: Estimator, folder: Path) -> dict[str, Any]:
    return {"class": stable_name(type(estimator)), "saved": estimator.save(folder)}


def load_estimator(folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Estimator:
    return classes.find(saved["class"]).load(folder, saved["saved"], classes)


def new_file(folder: Path, name: str) -> Path:
    """`name` in `folder`; numbered if another member of the model has taken it."""
    stem, suffix = Path(name).stem, Path(name).suffix
    files = (folder / (f"{stem}_{number}{suffix}" if number else name) for number in count())
    return next(file for file in files if not file.exists())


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
    outputs, weights = data.cohort.target.true_outputs(data.cohort.outcomes[rows])
    total = np.zeros(data.prepared.values.shape[1])
    for chunk in chunks(np.arange(len(rows)), 256):
        found = estimator.explain(data, rows[chunk], outputs[chunk], method)
        if method == "sensitivity":
            total += np.abs(weights[chunk]) @ np.abs(found)
        else:
            total += weights[chunk] @ found
    return total / len(rows)
