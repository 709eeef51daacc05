"""Spectra that a user should look at."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.errors import counted
from mslight.methods.spectra.treatment import Treated
from mslight.transforms.scaling import chunks

MOST_COMPARED = 1000  # spectra among which each one's neighbours are sought
NEIGHBOUR = 3  # the third nearest, since a spoilt spot may have been measured in triplicate
OUTLYING = 5  # robust deviations of the log distance to it
UNLIKE = 0.8  # correlation with it, above which no spectrum is outlying
FEWEST_FOR_OUTLIERS = 10
SHORT = 0.99  # share of the m/z range


def quality_table(treated: Sequence[Treated], heights: np.ndarray) -> pd.DataFrame:
    """A row for each spectrum. `heights` is (row, peak)."""
    table = pd.DataFrame(
        {
            "peaks": [len(each.peaks) for each in treated],
            "best_snr": [round(each.best_snr, 1) for each in treated],
            "shift_ppm": [round(each.shift_ppm) for each in treated],
            "flat": [each.flat for each in treated],
            "saturated": [each.saturated for each in treated],
            "short": [each.covered < SHORT for each in treated],
        }
    )
    return table.assign(outlying=_outlying(heights) & ~table["flat"])


def _outlying(heights: np.ndarray) -> np.ndarray:
    """Far from their nearest neighbours, not from the mean: a cohort may hold many species."""
    if len(heights) < FEWEST_FOR_OUTLIERS:
        return np.zeros(len(heights), bool)
    unit = heights - heights.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-12
    others = unit[:: 1 + len(unit) // MOST_COMPARED]
    parts = (unit[rows] @ others.T for rows in chunks(np.arange(len(unit)), 1000))
    alike = np.concatenate([np.sort(part)[:, -1 - NEIGHBOUR] for part in parts])  # last: itself
    distance = np.log(np.maximum(1 - alike, 1e-6))
    excess = distance - np.median(distance)
    return (excess > OUTLYING * 1.4826 * np.median(np.abs(excess))) & (alike < UNLIKE)


def quality_notes(samples: np.ndarray, quality: pd.DataFrame) -> list[str]:
    faults = {
        "flat": "Flat spectra, with no peak well above the noise",
        "saturated": "Saturated spectra, whose strongest peaks read too low",
        "short": "Spectra that cover only a part of the m/z range",
        "outlying": "Outlying spectra, far from any others",
    }
    return [n for key, what in faults.items() for n in counted(what, samples[quality[key]])]
