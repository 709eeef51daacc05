"""Columns of the sheet as a standardised matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.cohort import covariate
from mslight.io.sheet import Sheet
from mslight.transforms.scaling import Scaling

SKEWED = 2.0


def sheet_values(
    sheet: Sheet, training: np.ndarray, headers: Sequence[str], skewed: bool, rows: np.ndarray
) -> np.ndarray:
    """(row, column), with a column for each level of a text.

    Levels that are `skewed`, or turn out to be, are logged. Else a marker such as AFP would be
    judged by its few highest values, and anything would seem to add to it.
    """
    frame = pd.DataFrame({header: covariate(sheet, header) for header in headers})
    matrix = pd.get_dummies(frame).to_numpy(float)
    seen = pd.DataFrame(matrix[training])
    logged = (skewed | ((seen.min() >= 0) & (seen.skew() > SKEWED))).to_numpy()
    unit = seen.where(seen > 0).quantile(0.05).fillna(1).to_numpy()
    matrix = np.where(logged, np.arcsinh(matrix / unit), matrix)
    return Scaling.fit(matrix[training])(matrix[rows])
