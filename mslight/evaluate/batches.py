"""Does the score hold in every batch, and in one that the model has not seen?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mslight.errors import listing
from mslight.evaluate.checks import Finding
from mslight.evaluate.intervals import Estimate, Statistic
from mslight.evaluate.scorer import TITLES, Scorer
from mslight.evaluate.scorers import scorer_for
from mslight.evaluate.splits import MIN_PATIENTS
from mslight.targets import Target

FAR_WORSE = 0.25  # in the share of a class that is found
DROP = 0.1  # in the headline score
PAIRED_DROP = 0.05  # the same patients score both ways, so a smaller one shows
TOLERATED = 0.1  # a fold's threshold lands a little off, even where nothing is wrong
CHANCE = 0.05
MOST_LEFT_OUT = 6  # further batches are left out together with these
HEADLINE = "The score does not hold in every batch, so do not expect it at a new site."


def failures(by_batch: Mapping[str, Any], whole: Scorer) -> list[str]:
    """The batches in which a class is found, or ranked, far worse than the headline says."""
    score, classes = whole.headline.value, whole.target.names
    if len(by_batch) < 2 or not score > whole.chance:
        return []
    recalls, title = whole.expected_recalls(), TITLES[whole.metric]
    level = CHANCE / (len(by_batch) * (len(classes) + 1))
    found = []
    for name, batch in by_batch.items():
        for k, expected in enumerate(recalls):
            recall = batch.recall(k)
            if recall.value < expected - FAR_WORSE:
                count, right = int(recall.trials), round(recall.value * recall.trials)
                if stats.binom.cdf(right, count, expected - TOLERATED) < level:
                    found.append((recall.value, _found(recall, classes[k], name)))
        own = batch.design.interval(batch.headline, z=stats.norm.isf(level))
        if own.high < score - DROP:
            found.append((own.value, f"{title} {own.value:.2f} in {name}"))
    return [text for _, text in sorted(found)]


def _weakest(by_batch: Mapping[str, Any], whole: Scorer) -> str:
    """A sentence on the class and batch that are most surely below the headline, if one is."""
    found = [
        (batch.design.interval(recall).high - expected, _found(recall, whole.target.names[k], name))
        for name, batch in by_batch.items()
        for k, expected in enumerate(whole.expected_recalls())
        if np.isfinite((recall := batch.recall(k)).value)
    ]
    gap, text = min(found, default=(0, ""))
    return f" The calls are right for only {text}." if gap < 0 else ""


def _found(recall: Statistic, label: str, batch: str) -> str:
    return f"{round(recall.value * recall.trials)} of {int(recall.trials)} {label} in {batch}"


def fails_in_batch(
    by_batch: dict[str, Scorer], whole: Scorer, quick: "Transfer | None"
) -> list[Finding]:
    if not (found := failures(by_batch, whole)):
        return quick.findings(TITLES[whole.metric], _weakest(by_batch, whole)) if quick else []
    message = (
        f"Some batches are called far worse than the headline suggests. It gets only "
        f"{listing(found, 4)}. With all batches pooled, the {TITLES[whole.metric]} is "
        f"{whole.pooled.value:.2f}."
    )
    return [Finding("fails_in_batch", message, HEADLINE, "bad")]


@dataclass(frozen=True)
class Transfer:
    """A quick model's score by sample, on batches that it never saw and on as many mixed ones."""

    left_out: Estimate
    mixed: Estimate
    drop: Estimate
    failures: list[str]

    def findings(self, title: str, weakest: str) -> list[Finding]:
        if self.drop.value > PAIRED_DROP and self.drop.low > 0:
            cause = (
                f"scores {title} {self.mixed.value:.2f} with the batches mixed, and "
                f"{self.left_out.value:.2f} on batches left out"
            )
        elif self.failures:
            cause = f"with batches left out gets only {listing(self.failures, 4)}"
        else:
            return []
        message = f"The batches or sites differ: a quick linear model {cause}.{weakest}"
        headline = "The score depends on the batch or site, so do not expect it at a new one."
        return [Finding("fails_in_batch", message, headline, "bad")]


def transfer(
    cohort: pd.DataFrame,
    target: Target,
    fit_and_predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Transfer | None:
    """Leave batches out in turn. None if no batch can be, as where each class has its own.

    The yardstick has batches of the same sizes and class mixes, drawn at random, so that a smaller
    training part is not taken for a failure.
    """
    cohort = cohort[cohort["batch"] != ""]
    by_size = cohort["batch"].value_counts().index
    if len(by_size) < 2:
        return None
    fold = by_size.get_indexer(cohort["batch"]) % MOST_LEFT_OUT
    frames = [
        _held_out(cohort.assign(repeat=0, fold=each), target, fit_and_predict)
        for each in (fold, _shuffled(cohort, fold))
    ]
    tested = frames[0].index.intersection(frames[1].index)
    if cohort["label"][tested].nunique() < 2:
        return None
    share = 1 / (fold.max() + 1)
    left_out, mixed = (scorer_for(f.loc[tested], target, None, share) for f in frames)
    by_batch = {
        str(name): scorer_for(rows, target) for name, rows in left_out.frame.groupby("batch")
    }
    design = left_out.design
    return Transfer(
        design.interval(left_out.headline),
        design.interval(mixed.headline),
        design.difference(mixed.headline, left_out.headline),
        failures(by_batch, left_out),
    )


def _shuffled(cohort: pd.DataFrame, fold: np.ndarray) -> np.ndarray:
    """Each patient takes the folds of another patient of the class."""
    rng, drawn = np.random.default_rng(0), fold.copy()
    for _, rows in cohort.reset_index(drop=True).groupby("label"):
        patients = [part.to_numpy() for part in rows.groupby("group").groups.values()]
        for own, other in zip(patients, rng.permutation(len(patients)), strict=True):
            drawn[own] = np.resize(fold[patients[other]], len(own))
    return drawn


def _held_out(
    cohort: pd.DataFrame,
    target: Target,
    fit_and_predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> pd.DataFrame:
    parts = [cohort[:0]]
    for _, test in cohort.groupby("fold"):
        train = cohort[~cohort["group"].isin(test["group"])]
        counts = train.groupby("label")["group"].nunique().reindex(target.names, fill_value=0)
        if counts.min() >= MIN_PATIENTS:
            p = fit_and_predict(train.index.to_numpy(), test.index.to_numpy())
            parts.append(test.join(pd.DataFrame(p, test.index, target.predicted)))
    return pd.concat(parts)
