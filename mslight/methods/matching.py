"""Matching peaks or spots between samples. Points are scaled so that the tolerance is 1."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree


def shared_places(
    found: pd.DataFrame, points: np.ndarray, sample: np.ndarray, fewest: float = 0
) -> pd.DataFrame:
    """The median of each group of `found` that two samples share, and `fewest`; crowded first."""
    tree = KDTree(points)
    crowding = tree.query_ball_point(points, 0.5, p=np.inf, return_length=True)
    group = np.full(len(points), -1)
    for seed in np.argsort(-crowding, kind="stable"):
        if group[seed] < 0:
            near = np.array(tree.query_ball_point(points[seed], 1, p=np.inf))
            group[near[group[near] < 0]] = seed
    shared = pd.Series(sample).groupby(group).nunique() >= max(fewest, min(2, len(set(sample))))
    return found.groupby(group).median()[shared]


def nearest_values(values: pd.Series, points: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each place, the value of one sample's nearest point; NaN if none. Each counts once."""
    distance, place = KDTree(places).query(points, p=np.inf)
    matched = pd.DataFrame({"value": values, "distance": distance, "place": place})[distance <= 1]
    nearest = matched.sort_values("distance").drop_duplicates("place").set_index("place")
    return nearest["value"].reindex(range(len(places))).to_numpy()
