"""A patient's call, from those of their samples."""

import numpy as np
import pandas as pd

from mslight.calls.caller import FAILED, UNKNOWN, Doubts


def combine_samples(patients: np.ndarray, doubts: Doubts) -> tuple[np.ndarray, Doubts]:
    """Which samples count towards their patient's mean; and the doubts about each patient.

    `patients` numbers them from 0. A patient is unknown if most of their measured samples are.
    Otherwise, samples without a call are left out.
    """
    measured, unknown = doubts.status != FAILED, doubts.status == UNKNOWN
    failed = np.bincount(patients, measured) == 0
    strange = 2 * np.bincount(patients, unknown) > np.bincount(patients, measured)
    counted = measured & (~unknown | strange[patients])
    found = Doubts.none(len(failed))
    for rows, status in ((failed, FAILED), (strange, UNKNOWN)):
        reasons = pd.Series(doubts.reason).where(doubts.status == status).groupby(patients).first()
        found = found.adding(rows, status, reasons.to_numpy())
    return counted, found


def mean_predictions(
    predictions: np.ndarray, patients: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """(patient, output); NaN for one with no sample that counts."""
    frame = pd.DataFrame(np.where(counted[:, None], predictions, np.nan))
    return frame.groupby(patients).mean().to_numpy()
