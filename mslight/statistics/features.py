"""statistics.csv: how each feature goes with the outcome, by patient."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from mslight.cohort import Cohort, covariate
from mslight.io.sheet import Sheet
from mslight.methods.base import Prepared, Presentation
from mslight.methods.library import with_names
from mslight.statistics.comparison import Comparison, unit_means
from mslight.statistics.hazards import hazard_ratios
from mslight.statistics.linear import design_of, q_values
from mslight.targets import Survival

DETECTION_SHARE = 0.1  # of the error rate, where a feature has both tests
FEWEST_FOR_DETECTION = 3  # patients with the feature, and without it
LEADING = 30  # features whose values are kept for the heatmap


@dataclass(frozen=True)
class Statistics:
    """The statistics of each feature.

    Args:
        table: statistics.csv, the smallest p first.
        units: The `patient` and `label` of what was compared.
        leading: (unit, feature) the logs of the table's first features, NaN in a gap.
        paired: How many patients were compared with themselves.
        adjusted_for: The batch and covariates.
    """

    table: pd.DataFrame
    units: pd.DataFrame
    leading: np.ndarray
    paired: int
    adjusted_for: list[str]


def nuisances(sheet: Sheet, covariates: Sequence[str], rows: np.ndarray) -> pd.DataFrame:
    """The batch and the covariates of some rows, where they vary."""
    factors = {"batch": pd.Series(sheet.text("batch"))}
    frame = pd.DataFrame(factors | {name: covariate(sheet, name) for name in covariates}).iloc[rows]
    return frame.loc[:, frame.nunique() > 1]


def detections(logs: np.ndarray, prepared: Prepared) -> np.ndarray:
    """(row, feature) 1 where detected and 0 where not; NaN where a sample lacks a whole table."""
    seen = np.isfinite(logs).astype(np.float32)
    for table in prepared.sources().values():
        seen[np.ix_(~seen[:, table].any(axis=1), table)] = np.nan
    return seen


def feature_statistics(cohort: Cohort, shown: Presentation) -> Statistics:
    """`shown` is fitted to the whole cohort."""
    frame, target, rows = cohort.frame, cohort.target, cohort.labelled
    # Near-identical samples, or twin ids, of one class count as one patient.
    frame = frame.assign(patient=frame.groupby(["group", "label"])["patient"].transform("first"))
    unit = (
        frame.groupby(["patient", "label"] if target.has_classes else "patient").ngroup().to_numpy()
    )
    units = frame.iloc[np.unique(unit, return_index=True)[1]].reset_index(drop=True)
    member = units["label"].to_numpy()[:, None] == np.array(target.names, object)
    if not target.has_classes:
        outcomes = unit_means(cohort.outcomes[rows].reshape(len(rows), -1), unit)
        if isinstance(target, Survival):  # a mean of events is none
            outcomes = units[list(target.columns)].to_numpy(np.float64)
        tested = target.linear(outcomes.squeeze())
    else:
        tested = (
            member[:, [target.names.index(target.positive)]] if member.shape[1] == 2 else member
        )
    factors = nuisances(cohort.sheet, shown.settings.covariates, rows)
    comparison = Comparison.of(units, unit_means(design_of(factors), unit), tested.astype(float))
    logs = shown.logs()[rows]
    levels, seen = unit_means(logs, unit), unit_means(detections(logs, shown.prepared), unit)
    with warnings.catch_warnings(action="ignore"):  # what the data do not define is NaN
        table = _table(cohort, comparison, levels, seen, member)
        if isinstance(target, Survival):
            table = table.join(hazard_ratios(levels, outcomes))
    table.insert(0, "feature", cohort.measured.features["feature"].to_numpy()[: len(table)])
    table = with_names(table, cohort.measured.features).sort_values("p", kind="stable")
    leading = levels[:, table.index[: min(LEADING, table["p"].count())]]
    return Statistics(
        table.reset_index(drop=True),
        units[["patient", "label"]],
        leading,
        comparison.paired,
        list(factors),
    )


def _table(
    cohort: Cohort, comparison: Comparison, levels: np.ndarray, seen: np.ndarray, member: np.ndarray
) -> pd.DataFrame:
    target, features = cohort.target, np.arange(levels.shape[1])
    varies = np.nanmax(levels, axis=0) > np.nanmin(levels, axis=0)
    fitted = comparison.fit(np.where(varies, levels - np.nanmean(levels, axis=0), np.nan))
    variance, df = fitted.moderated()
    many = comparison.tested.shape[1] > 1
    against_rest = np.full(len(features), target.names.index(target.positive))
    if many and not target.has_positive:
        against_rest = np.nan_to_num(fitted.effects**2 * fitted.precision).argmax(axis=1)
    column = (features, against_rest if many else 0)
    change = fitted.effects[column]
    reach = stats.t.ppf(0.975, df) * np.sqrt(variance / fitted.precision[column])
    p_level, p_detection = fitted.p(variance, df), _detection(comparison, seen, member)
    # A weighted Bonferroni correction; NaN if a test is lacking, and the other then stands alone.
    both = np.minimum(p_level / (1 - DETECTION_SHARE), p_detection / DETECTION_SHARE).clip(max=1)
    p = np.where(np.isnan(both), np.fmin(p_level, p_detection), both)
    columns = {
        "log2_fold_change": change,
        "p": p,
        "q": q_values(p),
        "auc": _areas(levels, member[:, against_rest]),
        **({"class": np.array(target.names)[against_rest]} if many else {}),
        "low": change - reach,
        "high": change + reach,
        "p_level": p_level,
        "p_detection": p_detection,
        "detected": np.nanmean(seen, axis=0),
    }
    shares = zip(target.names, (np.nanmean(seen[own], axis=0) for own in member.T), strict=True)
    return pd.DataFrame(columns | {f"detected_{name}": share for name, share in shares})


def _detection(comparison: Comparison, seen: np.ndarray, member: np.ndarray) -> np.ndarray:
    """The p of a difference in the share detected: the larger of two tests.

    The linear model allows for batches, covariates and pairs, but overrates a few gaps in a small
    class. Fisher's exact test, of each class against the rest, does not.
    """
    p, detected = np.full(seen.shape[1], np.nan), seen >= 0.5
    count, known = detected.sum(axis=0), ~np.isnan(seen)
    gappy = np.minimum(count, known.sum(axis=0) - count) >= FEWEST_FOR_DETECTION
    if not gappy.any():
        return p
    fitted = comparison.fit(seen[:, gappy])
    adjusted = fitted.p((fitted.residual / fitted.df).clip(1e-6), fitted.df)
    tails = []
    for own in member.T:
        counts = [detected[own].sum(axis=0), known.sum(axis=0), known[own].sum(axis=0), count]
        (inside, *margins), place = np.unique(
            np.array(counts)[:, gappy], return_inverse=True, axis=1
        )
        tails.append(stats.hypergeom.cdf(inside, *margins)[place])
        tails.append(stats.hypergeom.sf(inside - 1, *margins)[place])
    distinct = len(tails) if len(tails) > 4 else 2  # two classes mirror each other
    p[gappy] = np.maximum(adjusted, (distinct * np.min(tails, axis=0)).clip(max=1))
    return p


def _areas(levels: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Each feature's AUC among the units that have it. Both are (unit, feature)."""
    seen = ~np.isnan(levels)
    ranks = stats.rankdata(np.where(seen, levels, np.inf), axis=0)
    cases, others = (seen & positive).sum(axis=0), (seen & ~positive).sum(axis=0)
    above = np.sum(ranks, axis=0, where=seen & positive) - cases * (cases + 1) / 2
    return above / (cases * others)
