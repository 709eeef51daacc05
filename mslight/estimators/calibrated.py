"""Any estimator, with its scores stretched and shifted to fit held-out patients."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import (
    Attribution,
    Estimator,
    FitSummary,
    KnownClasses,
    load_estimator,
    save_estimator,
)
from mslight.estimators.formula import Formula
from mslight.targets import Target


@dataclass(frozen=True)
class Calibrated(Estimator):
    """Predicts `slope * scores + bias`, which keeps every patient's rank.

    Args:
        estimator: Gives the scores.
        slope, bias: Once fitted: on its validation patients, or else in inner folds.
        fitted_on: Those rows, and their calibrated predictions.
    """

    calibrates_itself = True

    estimator: Estimator
    slope: float = 1.0
    bias: np.ndarray = field(default_factory=lambda: np.zeros(1))
    fitted_on: tuple[np.ndarray, np.ndarray] | None = None

    def is_distributed(self) -> bool:
        return self.estimator.is_distributed()

    def fit(self, data: CohortDataModule, seed: int) -> Self:
        fitted, cohort, target = self.estimator.fit(data, seed), data.cohort, data.cohort.target
        rows, found = fitted.validation(data) or (data.fold.training, fitted.held_out(data, seed))
        fit = target.calibrate(target.unlink(found), cohort.outcomes[rows], cohort.groups[rows])
        calibrated = replace(self, estimator=fitted, slope=fit.slope, bias=fit.bias)
        return replace(calibrated, fitted_on=(rows, calibrated.adjusted(target, found)))

    def adjusted(self, target: Target, predictions: np.ndarray) -> np.ndarray:
        return target.link(self.slope * target.unlink(predictions) + self.bias)

    def predict(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self.adjusted(data.cohort.target, self.estimator.predict(data, rows))

    def held_out(self, data: CohortDataModule, seed: int) -> np.ndarray:
        if self.fitted_on and len(self.fitted_on[0]) == len(data.fold.training):
            return self.fitted_on[1]
        return self.adjusted(data.cohort.target, self.estimator.held_out(data, seed))

    def validation(self, data: CohortDataModule) -> tuple[np.ndarray, np.ndarray] | None:
        return self.fitted_on

    def explain(
        self, data: CohortDataModule, rows: np.ndarray, outputs: np.ndarray, method: Attribution
    ) -> np.ndarray:
        return self.slope * self.estimator.explain(data, rows, outputs, method)

    def predict_pixels(
        self, data: CohortDataModule, inputs: dict[str, np.ndarray]
    ) -> np.ndarray | None:
        return self.estimator.predict_pixels(data, inputs)

    def unfamiliar(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
        return self.estimator.unfamiliar(data, rows)

    def embed(self, data: CohortDataModule, rows: np.ndarray) -> np.ndarray | None:
        return self.estimator.embed(data, rows)

    def extra_columns(self, data: CohortDataModule, rows: np.ndarray) -> dict[str, list[str]]:
        return self.estimator.extra_columns(data, rows)

    def as_formula(self) -> Formula | None:
        formula = self.estimator.as_formula()
        return formula.rescaled(self.slope, self.bias) if formula else None

    def summary(self) -> FitSummary:
        own = self.estimator.summary()
        return replace(own, description=f"{own.description}, calibrated on held-out patients")

    def holds_samples(self) -> bool:
        return self.estimator.holds_samples()

    def save(self, folder: Path) -> dict[str, Any]:
        saved = save_estimator(self.estimator, folder)
        return {"estimator": saved, "slope": self.slope, "bias": self.bias}

    @classmethod
    def load(cls, folder: Path, saved: dict[str, Any], classes: KnownClasses) -> Self:
        estimator = load_estimator(folder, saved["estimator"], classes)
        return cls(estimator, saved["slope"], saved["bias"])
