"""panel.csv: a panel's formula, and how often each marker was chosen."""

from collections import Counter

import numpy as np
import pandas as pd

from mslight.estimators.formula import Formula
from mslight.evaluate.results import PanelResult
from mslight.targets import Target


def written_weights(formula: Formula, target: Target) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Weights (marker, score), biases and each score's class. Two classes need only one score."""
    if len(target.predicted) != 2:
        return formula.weight, formula.bias, target.names if target.has_classes else [""]
    sign = np.where(np.array(target.names) == target.positive, 1, -1)[:, None]
    return formula.weight @ sign, formula.bias @ sign, [target.positive]


def panel_table(formula: Formula, target: Target, chosen: dict[str, float]) -> pd.DataFrame:
    """score = intercept + the sum of coefficient * transform(value), a row per marker.

    For two classes, the score is the log-odds of the positive one. More have a formula each.
    """
    weight, bias, names = written_weights(formula, target)
    markers = pd.DataFrame(
        {
            "feature": formula.features,
            "coefficient": 0.0,
            "transform": [each.written("value") for each in formula.logarithms],
            "if_missing": formula.fill,
            "chosen": [chosen.get(feature, 0.0) for feature in formula.features],
        }
    )
    formulas = [
        markers.assign(coefficient=w, intercept=b) for w, b in zip(weight.T, bias, strict=True)
    ]
    if formula.weight.shape[1] > 1:
        formulas = [each.assign(**{"class": n}) for each, n in zip(formulas, names, strict=True)]
    if formula.weight.shape[1] == 2:
        formulas[0]["threshold"] = 0.0
    return pd.concat(formulas, ignore_index=True)


def panel_result(formula: Formula, target: Target, in_folds: list[list[str]]) -> PanelResult:
    counts = Counter(feature for fold in in_folds for feature in fold)
    chosen = {feature: count / len(in_folds) for feature, count in counts.most_common()}
    table, sizes = panel_table(formula, target, chosen), [len(fold) for fold in in_folds]
    return PanelResult(table, formula.features, chosen, sizes, formula.by_size)
