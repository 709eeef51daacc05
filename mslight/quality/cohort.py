"""The cohort as a whole: precision, gaps, drift, and what its variance goes with."""

import numpy as np
import pandas as pd

from mslight.statistics.comparison import unit_means
from mslight.statistics.linear import columns_of, design_of, fit, q_values

FEWEST_QC = 3
FEWEST_FOR_DRIFT = 8  # injections
DRIFT = np.log2(1.2)  # from the first injection to the last


def cvs(logs: np.ndarray, unit: pd.Series) -> np.ndarray:
    """Each feature's CV within the units, such as patients, pooled on the log scale."""
    codes = pd.factorize(unit)[0]
    means = unit_means(logs, codes)
    df = np.isfinite(logs).sum(axis=0) - np.isfinite(means).sum(axis=0)
    variance = np.nansum((logs - means[codes]) ** 2, axis=0)[df > 0] / df[df > 0]
    return np.sqrt(np.expm1(variance * np.log(2) ** 2))


def precision(who: pd.DataFrame, stages: dict[str, np.ndarray]) -> pd.DataFrame:
    """`among, stage, median, under_20, under_30`, for the logs at each stage."""
    qc = (who["role"] == "qc").to_numpy()
    sets = {
        "QC injections": (qc & (qc.sum() >= FEWEST_QC), who["role"]),
        "Replicates": ((who["role"] == "sample") & who["unit"].duplicated(keep=False), who["unit"]),
    }
    rows = []
    for among, (own, unit) in sets.items():
        for stage, logs in stages.items() if own.any() else ():
            if len(cv := cvs(logs[own], unit[own])):
                rows.append((among, stage, np.median(cv), np.mean(cv < 0.2), np.mean(cv < 0.3)))
    return pd.DataFrame(rows, columns=["among", "stage", "median", "under_20", "under_30"])


def drift(who: pd.DataFrame, stages: dict[str, np.ndarray]) -> pd.DataFrame:
    """`among, stage, drifting, median`: the share of features that drift, and the usual change.

    Changes are along the order within a batch, and apart from the class.
    """
    order = who["order"].groupby(who["batch"])
    place = (who["order"] - order.transform("min")) / (
        order.transform("max") - order.transform("min")
    )
    rows = []
    for among, role in (("QC injections", "qc"), ("Samples", "sample")):
        own = ((who["role"] == role) & place.notna()).to_numpy()
        for stage, logs in stages.items() if own.sum() >= FEWEST_FOR_DRIFT else ():
            others = design_of(who.loc[own, ["batch", "label"]])
            fitted = fit(logs[own], others, place.to_numpy()[own, None])
            q, change = q_values(fitted.p(*fitted.moderated())), np.abs(fitted.effects[:, 0])
            if (tested := ~np.isnan(q)).any():
                drifting = np.mean((q < 0.05) & (change > DRIFT), where=tested)
                rows.append((among, stage, drifting, 2 ** np.median(change[tested]) - 1))
    return pd.DataFrame(rows, columns=["among", "stage", "drifting", "median"])


def variance_shares(logs: np.ndarray, factors: pd.DataFrame, unit: pd.Series) -> pd.DataFrame:
    """`factor, alone, beyond_others`: its mean share of a feature's variance between patients.

    What a factor with so many levels would explain by chance is taken off (adjusted R²).
    """
    codes = pd.factorize(unit)[0]
    y = unit_means(logs, codes)
    y = (y - np.nanmean(y, axis=0)) / np.nanstd(y, axis=0)

    def share(name: str, others: pd.DataFrame) -> float:
        design, own = design_of(others), columns_of(factors[name])
        fitted = fit(y, unit_means(design, codes), unit_means(own, codes))
        by_chance = fitted.rank * fitted.residual / fitted.df.clip(1)
        beyond = np.sum(fitted.explained - by_chance, where=fitted.df > 0)
        return max(float(beyond / np.nansum(y**2)), 0.0)

    rows = [(n, share(n, factors[[]]), share(n, factors.drop(columns=n))) for n in factors]
    return pd.DataFrame(rows, columns=["factor", "alone", "beyond_others"])
