"""Cox's model for each feature alone, without its gaps."""

import numpy as np
import pandas as pd

from mslight.transforms.scaling import chunks

STEPS, SETTLED = 20, 1e-4  # of Newton's method


def hazard_ratios(logs: np.ndarray, outcomes: np.ndarray) -> pd.DataFrame:
    """Per standard deviation of each column of `logs` (patient, feature), with Breslow's ties."""
    order = np.argsort(-outcomes[:, 0], kind="stable")
    time, event = outcomes[order].T
    last_at_risk = np.searchsorted(-time, -time[event == 1], side="right") - 1
    parts = chunks(np.arange(logs.shape[1]), 512)
    slope, error = np.hstack(
        [_cox(logs[np.ix_(order, p)], event == 1, last_at_risk) for p in parts]
    )
    ends = {"": slope, "_low": slope - 1.96 * error, "_high": slope + 1.96 * error}
    return pd.DataFrame({f"hazard_ratio{end}": np.exp(value) for end, value in ends.items()})


def _cox(logs: np.ndarray, event: np.ndarray, last_at_risk: np.ndarray) -> np.ndarray:
    """The slopes and their standard errors; NaN where there is no finite best one."""
    seen, slope = ~np.isnan(logs), np.zeros(logs.shape[1])
    z = np.nan_to_num((logs - np.nanmean(logs, axis=0)) / np.nanstd(logs, axis=0, ddof=1))
    for _ in range(STEPS):
        hazard = seen * np.exp(slope * z)
        total, first, second = ((hazard * w).cumsum(axis=0)[last_at_risk] for w in (1, z, z * z))
        mean = first / total
        information = np.sum(second / total - mean**2, axis=0, where=seen[event])
        step = np.sum(z[event] - mean, axis=0, where=seen[event]) / information
        slope += step.clip(-1, 1)
        if not (np.abs(step) > SETTLED).any():
            break
    return np.where(np.abs(step) <= SETTLED, [slope, information**-0.5], np.nan)
