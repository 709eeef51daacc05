"""Features that only their place in the file names: are a new table's in the training order?"""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mslight.cohort import is_study
from mslight.errors import InputError, listing
from mslight.methods.base import Prepared
from mslight.methods.table.measure import TableMeasurements

FAR = 4  # standard deviations between a feature's new median and its training mean
MOST_FAR = 0.02  # share of the features, if the order is right
TELLING = 0.2  # share that must be far once each takes its neighbour's place


def check_order(
    measured: TableMeasurements, prepare: Callable[[TableMeasurements], Prepared], used: np.ndarray
) -> None:
    """Refuse unless each `used` feature is at its training level, and a wrong order would show."""
    unnamed = np.flatnonzero(np.isin(measured.axes.names, measured.unnamed))
    if not len(checked := unnamed[used[unnamed]]):
        return
    moved = measured.table.copy()
    moved[:, unnamed] = moved[:, np.roll(unnamed, 1)]
    if _share_far(measured, prepare, checked) > MOST_FAR:
        fault = "their levels are not those of training, so the order seems to have changed"
    elif _share_far(replace(measured, table=moved), prepare, checked) < TELLING:
        fault = "their levels are too alike to show whether it is that of training"
    else:
        return
    raise InputError(
        f"{measured.source}: the features {listing(measured.unnamed, 3)} are known only by their "
        f"order, and {fault}. Give each a name, and train again. If the rows are those of the "
        "training table, in its order, set data.trust_order=true."
    )


def _share_far(
    measured: TableMeasurements,
    prepare: Callable[[TableMeasurements], Prepared],
    features: np.ndarray,
) -> float:
    rows, prepared = np.flatnonzero(is_study(measured.sheet)), prepare(measured)
    scores = np.where(prepared.gaps(rows), np.nan, prepared.values[rows])[:, features]
    with warnings.catch_warnings(action="ignore"):  # a feature that no new sample has is not far
        return float(np.mean(np.abs(np.nanmedian(scores, axis=0)) > FAR))
