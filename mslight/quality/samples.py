"""quality.csv: which samples are weak, outlying, or unlike their replicates."""

import numpy as np
import pandas as pd

from mslight.transforms.intensities import median
from mslight.transforms.scaling import chunks

# A flag needs both: so many robust standard deviations, and a difference that matters.
FAR, FAR_FROM_REPLICATE = 4.0, 3.0
WEAK_SIGNAL, FEW_FEATURES = 0.5, 0.75  # of what is usual
OUTLYING, DISAGREEING = 1.5, 2.0  # times the usual distance, to other patients and to a replicate
UNUSUAL_PATIENT = 2.5  # in place of OUTLYING
CLOSER = 0.7  # of the distance to its replicate, within which a sample resembles another patient
FEWEST = 5  # samples, from which a group has a usual value
NEIGHBOURS = 3  # a sample's distance from others is its mean to so many
MOST_FEATURES = 1000  # that distances are worked out on
FLAGS = ("weak", "outlier", "resembles_other_patient", "unlike_replicates")


def typical_features(logs: np.ndarray) -> np.ndarray:
    """The columns that vary and are most often detected, spread evenly over the table."""
    count = np.isfinite(logs).sum(axis=0) * (np.fmax.reduce(logs) > np.fmin.reduce(logs))
    often = np.flatnonzero(count >= max(count.max() / 2, 1))
    return often[:: max(1, -(-len(often) // MOST_FEATURES))]


def _less_usual(values: np.ndarray, groupings: list[pd.Series]) -> np.ndarray:
    """(row, column) less the median of the row's group, in the last grouping that has enough."""
    usual = np.tile(median(values, axis=0), (len(values), 1))
    for grouping in groupings:
        for rows in grouping.groupby(grouping.to_numpy()).indices.values():
            if len(rows) >= FEWEST:
                usual[rows] = median(values[rows], axis=0)
    return values - usual


def _departure(values: np.ndarray, groupings: list[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
    """Of some log2 values from their group's: as a ratio, and in robust standard deviations."""
    excess = _less_usual(values[:, None], groupings)[:, 0]
    spread = 1.4826 * np.nanmedian(np.abs(excess))
    return 2**excess, excess / max(spread, 0.01) * (np.isfinite(values).sum() >= FEWEST)


def _standardised(logs: np.ndarray, batches: pd.Series) -> np.ndarray:
    """Within batches, so that a replicate from another day is still near."""
    centred = _less_usual(logs, [batches])
    spread = np.nanquantile(np.abs(centred), 0.8, axis=0)
    return (centred / spread.clip(0.3 * np.nanmedian(spread) + 1e-9)).clip(-8, 8).astype("f4")


def _neighbours(z: np.ndarray, patient: np.ndarray, unit: np.ndarray) -> pd.DataFrame:
    """Each row's nearest replicate and nearest other patient, over the features that both have."""
    seen, filled, parts = np.isfinite(z).astype("f4"), np.nan_to_num(z), []
    for rows in chunks(np.arange(len(z)), 256):
        shared = seen[rows] @ seen.T
        squares = filled[rows] ** 2 @ seen.T + seen[rows] @ (filled**2).T
        distance = np.sqrt((squares - 2 * filled[rows] @ filled.T).clip(0) / shared) + 1e-3
        distance[shared < 0.2 * seen[rows].sum(axis=1, keepdims=True).clip(1)] = np.inf
        distance[np.arange(len(rows)), rows] = np.inf
        own = np.where(unit[rows, None] == unit, distance, np.inf)
        others = np.where(patient[rows, None] != patient, distance, np.inf)
        count = min(NEIGHBOURS, len(z))
        found = {
            "replicate": own.argmin(axis=1),
            "to_replicate": own.min(axis=1),
            "other": others.argmin(axis=1),
            "to_other": others.min(axis=1),
            "to_others": np.partition(others, count - 1, axis=1)[:, :count].mean(axis=1),
        }
        parts.append(pd.DataFrame(found))
    return pd.concat(parts, ignore_index=True).replace(np.inf, np.nan)


def _correlations(logs: np.ndarray, partner: np.ndarray) -> np.ndarray:
    pair = np.stack([logs, logs[partner]])
    pair[:, np.isnan(pair).any(axis=0)] = np.nan
    a, b = np.nan_to_num(pair - np.nanmean(pair, axis=2, keepdims=True))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))


def assess_samples(who: pd.DataFrame, raw: np.ndarray, logs: np.ndarray) -> pd.DataFrame:
    """A row for each of `who`. Each sample is held against its own class and batch.

    Args:
        who: `patient, label, batch`; the `unit` that replicates share; the `count` of features
            detected, and the one `expected` of the tables that the sample has.
        raw: (row, feature) logs before normalising.
        logs: The same after it.
    """
    peers = [
        who["label"],
        who["batch"].where(who["batch"] != ""),
        who["batch"] + "\n" + who["label"],
    ]
    columns = typical_features(logs)
    raw_typical, logs = raw[:, columns], logs[:, columns].astype(np.float64)
    signal, signal_z = _departure(median(raw_typical - median(raw_typical, 0), axis=1), peers)
    filled = who["count"].clip(lower=0.5) / who["expected"]
    share, share_z = _departure(np.log2(filled.to_numpy()), peers)
    # As many as another class has are not too few: a flag must not depend on the label.
    share_z[filled >= 0.9 * filled.groupby(who["label"]).median().min()] = 0
    patient, unit = (pd.factorize(who[key])[0] for key in ("patient", "unit"))
    z = _standardised(logs, who["batch"]) if len(columns) else logs
    near = _neighbours(z, patient, unit)
    apart, apart_z = _departure(np.log2(near["to_others"].to_numpy()), peers)
    off, off_z = _departure(np.log2(near["to_replicate"].to_numpy()), peers[1:2])
    faint, few = (
        (signal < WEAK_SIGNAL) & (signal_z < -FAR),
        (share < FEW_FEATURES) & (share_z < -FAR),
    )
    # Replicates that agree vouch for the measurement, so the patient must then be further out.
    outlier = (apart > np.where(off < DISAGREEING, UNUSUAL_PATIENT, OUTLYING)) & (apart_z > FAR)
    nearness, spoilt = (near["to_other"] / near["to_replicate"]).to_numpy(), faint | few | outlier
    swapped = (nearness < CLOSER) & (nearness * off < DISAGREEING) & (off_z > FAR_FROM_REPLICATE)
    swapped &= ~spoilt[near["replicate"]]  # which would explain the distance
    blamed = pd.Series(spoilt | swapped).groupby(unit).transform("any").to_numpy()
    differs = (off > DISAGREEING) & (off_z > FAR) & ~blamed
    resembles = who["patient"].to_numpy()[near["other"]]
    reasons = [
        (faint, "Its signal is {:.0%} of the usual.", signal),
        (few, "It has {:.0%} of the usual number of features.", share),
        (outlier, "It is {:.1f} times as far from its neighbours as is usual.", apart),
        (swapped, "It is more like patient {} than like its own replicates.", resembles),
        (differs, "It is {:.1f} times as far from its replicates as is usual.", off),
    ]
    flags = np.column_stack([faint | few, outlier, swapped, differs])
    agreement = _correlations(logs, near["replicate"].to_numpy())
    found = {
        "flag": [";".join(np.array(FLAGS)[row]) for row in flags],
        "reason": [
            " ".join(text.format(of[row]) for holds, text, of in reasons if holds[row])
            for row in range(len(who))
        ],
        "features_detected": who["count"],
        "total_signal": np.nansum(np.exp2(raw, dtype=np.float64), axis=1),
        "relative_signal": signal,
        "relative_distance": apart,
        "replicate_correlation": np.where(near["to_replicate"].notna(), agreement, np.nan),
        "resembles": np.where(swapped, resembles, ""),
    }
    return pd.DataFrame(found, who.index)
