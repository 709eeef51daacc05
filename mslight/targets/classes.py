"""Two or more classes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from mslight.errors import InputError, listing
from mslight.io.sheet import Sheet
from mslight.targets.base import SLOPES, Calibration, Target, balanced_weights, by_unit

_CONTROL = re.compile(
    r"(?<![a-z])(controls?|ctr?l|normal|healthy|benign|neg(ative)?|wt|wild.?type|hc|nc|cn|nat|bph"
    r"|adjacent|sham|untreated|non?|not|false)(?![a-z])|^non|^0$",
    re.IGNORECASE,
)
_NO_CLASS = re.compile(r"(pool(ed)?[ _-]?)?qc|pool(ed)?|blank", re.IGNORECASE)
# "None" and "ND" are not here: they can mean no disease and non-diabetic.
_NO_LABEL = re.compile(
    r"[-?._/*\u2013\u2014]*|[#<\[(]?(n[./]?a\.?|nan|null|n[./]d\.?|unk|tbd|tbc|missing.*|pending"
    r"|un(known|labell?ed|assigned|specified|determined|classified|available|defined|reported)"
    r"|no[ _-](label|data|diagnosis)|anonymi[sz]ed|restricted[ _]access"
    r"|not[ _.-]?(available|applicable|provided|collected|reported|known|specified|determined"
    r"|recorded|given|assessed|evaluated|done|tested)|(value|ref|name)[!?])[>\])]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Classes(Target):
    """Named in the sheet's `label` column; `names` are in alphabetical order."""

    columns = ("label",)
    linear_baseline = "logistic"
    has_classes = True

    has_positive: bool = field(default=True, kw_only=True)
    kind: Literal["classification"] = field(default="classification", kw_only=True)

    @classmethod
    def choose(cls, sheet: Sheet, wanted: Sequence[object] | None, positive: object) -> Self:
        labelled = sheet.where(sheet.text("label") != "")
        labelled.require("label")
        names = sorted(set(labelled.text("label")))
        if not names:
            raise InputError(f"{sheet.path} has no labels. Fill in each sample's class as `label`.")
        real = [name for name in names if not _NO_LABEL.fullmatch(name)]
        if wanted:
            names = sorted({_match(given, names, "data.classes") for given in wanted})
        else:
            classes = [name for name in real if not _NO_CLASS.fullmatch(name)]
            names = classes if len(classes) >= 2 else real
        if len(names) < 2:
            raise InputError(
                f"{sheet.path} has the classes [{listing(names)}]. Two are needed. A label such "
                "as NA or unknown counts only if data.classes lists it."
            )
        if not wanted or set(names) != set(map(str, wanted)):
            labels = labelled.frame["label"][labelled.frame["label"].isin(real)]
            remedy = " If they do differ, list them in data.classes."
            refuse_twins(sheet, labels, labels.str.casefold(), "labels", remedy)
        if positive is not None:
            return cls(names, _match(positive, names, "data.positive"))
        return cls(names, usual_positive(names), has_positive=len(names) == 2)

    def background(self) -> np.ndarray:
        if len(self.names) > 2:
            controls = np.array([bool(_CONTROL.search(name)) for name in self.names])
            if 0 < controls.sum() < len(controls):
                return controls
        return (np.array(self.names) != self.positive) & self.has_positive

    def outside(self, sheet: Sheet) -> np.ndarray:
        real = [not (_NO_LABEL.fullmatch(t) or _NO_CLASS.fullmatch(t)) for t in sheet.text("label")]
        return np.array(real, bool) & (self.labels(sheet, any_case=True) < 0)

    def labels(self, sheet: Sheet, any_case: bool = False) -> np.ndarray:
        """Each row's class number, or -1. Exact spelling wins."""
        numbers = {name: number for number, name in enumerate(self.names)}
        folded = {name.casefold(): number for name, number in numbers.items() if any_case}
        found = [numbers.get(text, folded.get(text.casefold(), -1)) for text in sheet.text("label")]
        return np.array(found, int)

    def outcomes(self, sheet: Sheet, labels: np.ndarray) -> np.ndarray:
        return labels

    def left_out(self, sheet: Sheet) -> list[str]:
        labels = sheet.text("label")[self.labels(sheet) < 0]
        notes = super().left_out(sheet.where(sheet.text("label") == ""))
        if len(other := labels[labels != ""]):
            notes.append(
                f"Rows labelled {listing(np.unique(other))}, left out: {len(other)}. "
                "data.classes lists the classes to use; QC injections and blanks need a role."
            )
        return notes

    @property
    def predicted(self) -> list[str]:
        return [f"p_{name}" for name in self.names]

    def decide(self, probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
        """The likeliest class; with a threshold, the positive one exactly where it reaches that."""
        if threshold is not None:
            probabilities, k = probabilities.copy(), self.names.index(self.positive)
            probabilities[:, k] = np.where(probabilities[:, k] >= threshold, 2, -1)
        return probabilities.argmax(axis=1)

    def calls(self, predictions: np.ndarray, threshold: float | None = None) -> pd.DataFrame:
        called = np.array(self.names, object)[self.decide(predictions, threshold)]
        frame = super().calls(predictions)
        frame.insert(0, "predicted", np.where(np.isnan(predictions[:, 0]), "", called))
        return frame

    def model_arguments(self, outcomes: np.ndarray) -> dict[str, Any]:
        return {}

    def conformal_scores(self, predictions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return predictions

    def link(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores.astype(np.float64), axis=1)

    def unlink(self, predictions: np.ndarray) -> np.ndarray:
        return np.log(predictions.clip(1e-300))

    @staticmethod
    def linear(outcomes: np.ndarray) -> np.ndarray:
        count = outcomes.max() + 1
        return np.eye(count)[outcomes] - 1 / count

    @staticmethod
    def weights(outcomes: np.ndarray) -> np.ndarray:
        return balanced_weights(outcomes)

    @classmethod
    def effect_sizes(cls, x: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return effect_sizes(x, outcomes)

    def true_outputs(self, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return outcomes, balanced_weights(outcomes)

    def calibrate(
        self, scores: np.ndarray, outcomes: np.ndarray, groups: np.ndarray
    ) -> Calibration:
        """With every class counting equally.

        Targets are softened as in Platt scaling, so that a few perfectly separated patients do
        not give certainty. However many classes there are, that adds the doubt of two patients.
        """
        scores, labels = by_unit(scores, outcomes, groups)
        classes = scores.shape[1]
        scores = scores - scores.mean(axis=1, keepdims=True)
        spread = scores.std() or 1.0
        counts = np.bincount(labels, minlength=classes)[labels, None] * classes / 2
        doubt = 1 / (counts + 2)
        targets = np.where(np.eye(classes)[labels], 1 - doubt, doubt / (classes - 1))
        weights = balanced_weights(labels)[:, None] / len(labels)
        shrink = 1 / len(labels)  # a standard normal prior on each bias

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            slope, bias = parameters[0], parameters[1:]
            log_p = log_softmax(slope * scores / spread + bias, axis=1)
            error = weights * (np.exp(log_p) - targets)
            gradient = np.r_[(error * scores).sum() / spread, error.sum(axis=0) + shrink * bias]
            return -(weights * targets * log_p).sum() + shrink * bias @ bias / 2, gradient

        bounds = [SLOPES, *[(None, None)] * classes]
        best = minimize(loss, np.r_[1.0, np.zeros(classes)], jac=True, bounds=bounds)
        return Calibration(float(best.x[0] / spread), best.x[1:], float(best.fun))

    def loss(self, predictions: np.ndarray, outcomes: np.ndarray) -> float:
        own = predictions[np.arange(len(outcomes)), outcomes]
        return float(-np.mean(balanced_weights(outcomes) * np.log(own.clip(1e-15))))


def usual_positive(names: list[str]) -> str:
    """The first class that is not named like a control."""
    return next((name for name in names if not _CONTROL.search(name)), names[-1])


def refuse_twins(sheet: Sheet, names: pd.Series, folded: pd.Series, what: str, remedy: str) -> None:
    """Refuse `names` that differ although their `folded` forms are the same."""
    spelt = pd.DataFrame({"name": names, "folded": folded}).drop_duplicates()
    if len(twice := spelt["folded"][spelt["folded"].duplicated()]):
        twins = spelt["name"][spelt["folded"] == twice.iloc[0]]
        raise InputError(
            f"{sheet.path}, rows {listing(twins.index)}: the {what} {listing(map(repr, twins))} "
            f"differ only in letter case or padding. Spell them one way.{remedy}"
        )


def _match(given: object, labels: Sequence[str], key: str) -> str:
    """The sheet's label for a value from the command line, where 1.10 arrives as 1.1."""
    if str(given) in labels and not isinstance(given, float):
        return str(given)
    found = [label for label in labels if label.casefold() == str(given).casefold()]
    for label in labels if type(given) in (int, float) else ():
        with suppress(ValueError):
            found += [label] if float(label) == given and label not in found else []
    if len(found) != 1:
        raise InputError(
            f"{key}={given} does not name one of the classes {listing(labels)}. "
            f"Quote it to keep its spelling, as in \"data.positive='{labels[0]}'\"."
        )
    return found[0]


def effect_sizes(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Spread of the class means over the spread within classes, which is kept off zero."""
    moments = [(x[labels == k].mean(axis=0), x[labels == k].var(axis=0)) for k in set(labels)]
    means, variances = np.array(moments).transpose(1, 0, 2)
    return means.std(axis=0) / np.sqrt(variances.mean(axis=0) + 0.05)
