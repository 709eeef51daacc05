"""From predictions to calls, each with a status and a reason."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from mslight.calls.held_out import HeldOut
from mslight.errors import InputError, listing
from mslight.targets import Target

CALLED, UNCERTAIN, UNKNOWN, FAILED = STATUSES = ("called", "uncertain", "unknown", "failed")
WITH_CALL, WITHOUT_CALL = (CALLED, UNCERTAIN), (UNKNOWN, FAILED)
CONFIDENCE = 0.9
Share = Annotated[float, Field(gt=0, lt=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class CallOptions:
    """How the user wants calls made.

    Args:
        confidence: How often the candidates, or a value's interval, should hold the truth.
        sensitivity: Call the positive class at the threshold that reaches this share of it.
        specificity: Or at that which clears this share of the others.
        prevalence: The positive class's share where the model is used, or each class's by name.
            Probabilities are then risks at that place.
    """

    confidence: Share = CONFIDENCE
    sensitivity: Rate | None = None
    specificity: Rate | None = None
    prevalence: Share | Mapping[str, Share] | None = None


@dataclass(frozen=True)
class Doubts:
    """For each row: `unknown` or `failed` if it gets no call, else empty; and the `reason`."""

    status: np.ndarray
    reason: np.ndarray

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full(count, "", object), np.full(count, "", object))

    def adding(self, rows: np.ndarray, status: str, reason: str | np.ndarray) -> Self:
        """With a doubt for the mask `rows`, unless they have one already."""
        new = rows & (self.status == "")
        return type(self)(np.where(new, status, self.status), np.where(new, reason, self.reason))


@dataclass(frozen=True)
class Record:
    """Of the held-out `patients` with one kind of call, how many it was `right` for.

    `at_prevalence` is the share that this makes where the model is used; NaN if that is not given.
    """

    patients: int
    right: int
    at_prevalence: float


@dataclass(frozen=True)
class Caller:
    """Makes calls in one way.

    Args:
        target: What is predicted.
        confidence: As in `CallOptions`.
        threshold: The probability from which the positive class is called; else the likeliest is.
        prevalence: (class,) their shares where the model is used.
        prior: (class,) those that the model's own probabilities assume.
    """

    target: Target
    confidence: float = CONFIDENCE
    threshold: float | None = None
    prevalence: np.ndarray | None = None
    prior: np.ndarray | float = 1.0

    @classmethod
    def of(
        cls, target: Target, options: CallOptions, held_out: HeldOut, prior: np.ndarray | float
    ) -> Self:
        rates = options.sensitivity, options.specificity
        if not target.has_classes and any([*rates, options.prevalence]):
            raise InputError("This model calls no classes, so it has no sensitivity or prevalence.")
        if all(rates):
            raise InputError("Give either sensitivity or specificity, as a share such as 0.95.")
        positive = target.names.index(target.positive)
        threshold = held_out.threshold(positive, *rates) if any(rates) else None
        shares = _class_shares(options.prevalence, target) if options.prevalence else None
        return cls(target, options.confidence, threshold, shares, prior)

    def risks(self, probabilities: np.ndarray) -> np.ndarray:
        """By Bayes' rule, the probabilities at the prevalence."""
        if self.prevalence is None:
            return probabilities
        odds = probabilities * self.prevalence / self.prior
        return odds / odds.sum(axis=1, keepdims=True)

    def predictive_values(self, held_out: HeldOut) -> np.ndarray:
        """(class,) how often a call of each is right at the prevalence; NaN if that is unknown."""
        calls = self._held_out_calls(held_out)
        return np.array(
            [
                self._record(calls, calls["predicted"] == name, name).at_prevalence
                for name in self.target.names
            ]
        )

    def record(self, held_out: HeldOut) -> dict[tuple[str, str], Record]:
        """By class and status: how such calls fared in the held-out patients."""
        calls = self._held_out_calls(held_out)
        kinds = calls.groupby(["predicted", "status"]).indices.items()
        return {kind: self._record(calls, calls.index.isin(rows), kind[0]) for kind, rows in kinds}

    def _held_out_calls(self, held_out: HeldOut) -> pd.DataFrame:
        """`predicted, status, label, weight`. Empty, unless all their probabilities are known."""
        if not self.target.has_classes or (held_out.labels < 0).any():
            return pd.DataFrame(columns=["predicted", "status", "label", "weight"])
        calls = self(np.column_stack(held_out.scores), held_out, Doubts.none(len(held_out.labels)))
        return calls.assign(label=held_out.labels, weight=held_out.weights)

    def _record(self, calls: pd.DataFrame, chosen: np.ndarray, name: str) -> Record:
        """Of the `chosen` rows of `_held_out_calls`, which were all called `name`."""
        if calls.empty:
            return Record(0, 0, np.nan)
        own, k = np.array(self.target.names) == name, len(self.target.names)
        counts, totals = (np.bincount(c["label"], c["weight"], k) for c in (calls[chosen], calls))
        # Half a patient is added to the errors, or a call that was never wrong would seem certain.
        shares = (counts + 0.5 * ~own / (k - 1)) / (totals + 0.5)
        shares *= np.nan if self.prevalence is None else self.prevalence
        return Record(round(counts.sum()), round(counts[own][0]), shares[own][0] / shares.sum())

    def __call__(self, predictions: np.ndarray, held_out: HeldOut, doubts: Doubts) -> pd.DataFrame:
        """The columns of predictions.csv from `predicted` on."""
        refused = doubts.status != ""
        if self.target.has_classes:
            calls = self._classes(predictions, held_out, refused)
        else:
            calls = self._numbers(np.where(refused[:, None], np.nan, predictions), held_out)
        status = np.where(refused, doubts.status, calls["status"])
        return calls.assign(status=status, reason=np.where(refused, doubts.reason, calls["reason"]))

    def _classes(
        self, probabilities: np.ndarray, held_out: HeldOut, refused: np.ndarray
    ) -> pd.DataFrame:
        names, risks = np.array(self.target.names, object), self.risks(probabilities)
        calls = self.target.calls(probabilities, self.threshold)
        calls[self.target.predicted] = risks
        called = calls["predicted"].to_numpy()[:, None] == names
        plausible = held_out.candidates(probabilities, self.confidence) | called
        plausible |= risks == risks.max(axis=1, keepdims=True)
        plausible[refused] = False
        order = np.lexsort((-risks, ~called))  # the call first, and then the likeliest
        sets = [names[o][row[o]] for o, row in zip(order, plausible, strict=True)]
        return calls.assign(
            predicted=calls["predicted"].where(~refused, ""),
            status=[UNCERTAIN if len(each) > 1 else CALLED for each in sets],
            reason=[self._reason(each) for each in sets],
            candidates=[";".join(each) for each in sets],
        )

    def _reason(self, candidates: np.ndarray) -> str:
        at = f"at {100 * self.confidence:g}% confidence"
        if len(candidates) > 1:
            return f"It may also be {listing(candidates[1:], 5)}, {at}."
        return f"No other class is plausible {at}."

    def _numbers(self, predictions: np.ndarray, held_out: HeldOut) -> pd.DataFrame:
        calls = self.target.calls(predictions)
        calls = calls.assign(status=CALLED, reason="It is like the training samples.")
        if held_out.scores:
            margin = held_out.margin(self.confidence)
            calls = calls.assign(low=predictions[:, 0] - margin, high=predictions[:, 0] + margin)
        return calls


def _class_shares(given: float | Mapping[str, float], target: Target) -> np.ndarray:
    """One class may be left out, and takes the rest."""
    named = dict(given) if isinstance(given, Mapping) else {target.positive: given}
    shares = np.array([named.get(name, np.nan) for name in target.names])
    shares[np.isnan(shares)] = 1 - np.nansum(shares)
    complete = len(named) >= len(shares) - 1 and set(named) <= set(target.names)
    if not complete or shares.min() <= 0 or abs(shares.sum() - 1) > 0.02:
        example = ",".join(f"{name}:{1 / len(shares):.3g}" for name in target.names)
        raise InputError(
            f"prevalence needs a share for each of the classes {listing(target.names)}, which "
            f'sum to 1, as in "prevalence={{{example}}}".'
        )
    return shares / shares.sum()
