"""Columns of the sheet as a standardised matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.cohort import covariate
from mslight.io.sheet import Sheet
from mslight.transforms.scaling import Scaling


def sheet_values(
    sheet: Sheet, training: np.ndarray, headers: Sequence[str], skewed: bool, rows: np.ndarray
) -> np.ndarray:
    """(row, column), with a column for each level of a text. `skewed` levels are logged."""
    frame = pd.DataFrame({header: covariate(sheet, header) for header in headers})
    matrix = pd.get_dummies(frame).to_numpy(float)
    if skewed:
        matrix = np.arcsinh(matrix)
    return Scaling.fit(matrix[training])(matrix[rows])
