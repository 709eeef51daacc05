"""The recommended model for a table, as estimators for scikit-learn."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from mslight.cohort import Cohort
from mslight.commands.build import build_recipe
from mslight.commands.train import compose_config
from mslight.datamodules.base import CohortDataModule
from mslight.evaluate.splits import Fold
from mslight.io.sheet import read_sheet
from mslight.io.tables.reading import Table
from mslight.methods.table.measure import TableMeasurements, table_fields
from mslight.quiet import quiet
from mslight.study.recipe import Placement
from mslight.targets import Classes, Target, Value
from mslight.targets.base import middle


class _TableEstimator(BaseEstimator):
    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        lr: float | None = None,
        max_epochs: int | None = None,
        stack: str | None = "full",
        logged: bool | None = None,
        normalize: str | None = "quotient",
        accelerator: str = "cpu",
        overrides: Sequence[str] = (),
        random_state: Any = 0,
    ) -> None:
        self.hidden, self.lr, self.max_epochs, self.stack = hidden, lr, max_epochs, stack
        self.logged, self.normalize, self.accelerator = logged, normalize, accelerator
        self.overrides, self.random_state = overrides, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _config(self) -> dict[str, Any]:
        config = copy.deepcopy(_recommended(tuple(self.overrides)))
        chosen = {"hidden": self.hidden, "lr": self.lr}
        config["model"] |= {key: value for key, value in chosen.items() if value is not None}
        config["model"]["direct"] = self.stack
        config["data"] |= {"samples": "", "logged": self.logged, "normalize": self.normalize}
        config["trainer"]["accelerator"] = self.accelerator
        if self.max_epochs is not None:
            config["trainer"]["max_epochs"] = self.max_epochs
            if "T_max" in (config["model"]["scheduler"] or {}):
                config["model"]["scheduler"]["T_max"] = self.max_epochs
        return config

    def _fit(self, x: np.ndarray, target: Target, outcomes: np.ndarray, groups: Any) -> Self:
        check_consistent_length(x, groups)
        recipe = build_recipe(self._config())
        recipe = replace(recipe, training=replace(recipe.training, output=None))
        self.data_, self.target_, self.axes_ = recipe.data, target, None
        cohort = self._cohort(x, {target.columns[0]: outcomes}, groups)
        seed = check_random_state(self.random_state).randint(2**30)
        with quiet(), torch.random.fork_rng(devices=[]):  # the caller's random numbers stay theirs
            data = recipe.serve(cohort, Fold.of(np.arange(len(x))))
            self.estimator_ = recipe.network(Placement()).fit(data, seed)
        self.axes_, self.preprocessing_ = cohort.measured.axes, data.preprocessing
        return self

    def _cohort(self, x: np.ndarray, columns: dict[str, np.ndarray], groups: Any = None) -> Cohort:
        sheet = read_sheet(pd.DataFrame(columns, range(len(x))))
        values = pd.DataFrame(x, sheet.text("sample")).add_prefix("x")
        table = Table(values, pd.DataFrame(index=values.columns))
        fields = table_fields(table, sheet, self.data_.settings, self.axes_)
        patients = np.arange(len(x)) if groups is None else pd.factorize(np.asarray(groups))[0]
        measured = TableMeasurements(**fields, narrowed=True)
        return Cohort(measured, self.target_, self.target_.labels(sheet), patients)

    def _predict(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        x = validate_data(self, x, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        cohort, rows = self._cohort(x, {}), np.arange(len(x))
        self.preprocessing_.check(cohort.measured)
        data: CohortDataModule = self.data_.for_fold(cohort, Fold.of(rows[:0]), self.preprocessing_)
        with quiet():
            return self.estimator_.predict(data, rows)


class TableClassifier(ClassifierMixin, _TableEstimator):
    """The recommended classifier. Its probabilities take the classes to be equally common.

    It logs, filters, normalises, fills gaps and standardises as `experiment=table` does, and then
    trains that experiment's stack. Give it intensities as measured, with NaN for a gap.

    Args:
        hidden: The sizes of the perceptrons' hidden layers. None, here and below, takes the
            experiment's own.
        lr: The learning rate.
        max_epochs: How long the perceptrons train.
        stack: What they are stacked with: `full`, `linear`, `kernel` or None.
        logged: Whether the values are logs already; by default, judged from them.
        normalize: `quotient`, `quantile` or None.
        accelerator: `cpu`, `gpu` or `auto`.
        overrides: Further words of `mslight-train`, such as `["data.min_present=0.5"]`.
        random_state: A seed, a `RandomState` or None.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each sample's patient, whose samples stay together in the inner folds."""
        x, y = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2
        )
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and two are needed.")
        names = [f"class_{number:06}" for number in range(len(self.classes_))]
        return self._fit(x, Classes(names, names[-1]), np.array(names)[numbers], groups)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(sample, class), in the order of `classes_`."""
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's likeliest class."""
        likeliest = self._predict(X).argmax(axis=1)
        return self.classes_[likeliest]


class TableRegressor(RegressorMixin, _TableEstimator):
    """The recommended model for a measured value. `TableClassifier` explains the arguments."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` names each sample's patient, whose samples stay together in the inner folds."""
        options = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 2, "y_numeric": True}
        x, y = validate_data(self, X, y, dtype=np.float64, **options)
        if not np.ptp(y := y.astype(np.float64)):
            raise ValueError("y has only one value, and so there is nothing to learn.")
        return self._fit(x, Value(["low", "high"], "high", middle(y)), y, groups)

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's value."""
        return self._predict(X)[:, 0]


@lru_cache(16)
def _recommended(overrides: tuple[str, ...]) -> dict[str, Any]:
    return compose_config(["experiment=table", "callbacks=none", *overrides])
