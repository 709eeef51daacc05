"""Looking over a measured cohort before it is scored."""

import numpy as np
import pandas as pd

from mslight.cohort import covariate
from mslight.datamodules.base import CohortDataModule
from mslight.evaluate import checks
from mslight.evaluate.confounding import batch_confounded
from mslight.evaluate.duplicates import duplicate_samples


def screen(data: CohortDataModule) -> list[checks.Finding]:
    """Run the checks, and join patients who share a measurement into one group."""
    rows = data.labelled
    names = data.features()["feature"]
    checks.stop_if_label_in_features(data.raw_values(rows), data.labels[rows], names)
    data.groups[rows], duplicates = duplicate_samples(data.values(rows), data.cohort())
    return confounding(data) + duplicates


def confounders(data: CohortDataModule) -> list[str]:
    """What the sheet lets `confounding` check."""
    names = {"batch": "batch", "order": "injection order"}
    return [name for role, name in names.items() if len(set(data.sheet.text(role)) - {""}) > 1]


def confounding(data: CohortDataModule) -> list[checks.Finding]:
    order = data.sheet.numbers("order")[data.labelled] if data.sheet.has("order") else None
    return batch_confounded(data.cohort(), order)


def subgroups(data: CohortDataModule) -> pd.DataFrame:
    """By sample: its covariates as text. Continuous ones are cut into thirds."""
    columns = {}
    for header in data.covariates:
        column = covariate(data.sheet, header)
        if pd.api.types.is_numeric_dtype(column):
            thirds = column.nunique() > 6
            bins = pd.qcut(column, 3, labels=False, duplicates="drop") if thirds else column
            low, high = (column.groupby(bins).transform(end) for end in ("min", "max"))
            text = low.map("{:g}".format) + np.where(low < high, high.map(" to {:g}".format), "")
            column = text.where(column.notna())
        columns[header] = column.fillna("").to_numpy(object)
    return pd.DataFrame(columns, index=data.sheet.text("sample"))
