"""importance.csv: which features a model uses, in the user's terms."""

import numpy as np
import pandas as pd

from mslight.cohort import Cohort

TOP = 10


def importance_table(rankings: np.ndarray, values: np.ndarray, cohort: Cohort) -> pd.DataFrame:
    """From one row of `rankings` per fold and seed."""
    features, classes, rows = cohort.measured.features, cohort.target.names, cohort.labelled
    means = np.array([values[rows[cohort.labels[rows] == k]].mean(0) for k in range(len(classes))])
    highest = np.array([f"higher in {name}" for name in classes], object)[means.argmax(axis=0)]
    places = (-rankings).argsort(axis=1, kind="stable").argsort(axis=1)
    table = pd.DataFrame(
        {
            "feature": features["feature"].to_numpy(),
            "importance": rankings.mean(axis=0),
            "rank": 0,
            "direction": np.where(np.ptp(means, axis=0) > 0, highest, ""),
            "top_ten": ((places < TOP) & (rankings > 0)).mean(axis=0),
            "sd": rankings.std(axis=0),
        }
    ).join(features.drop(columns="feature").reset_index(drop=True))
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1)
