"""explanations.csv: the features that moved each new sample's call the most."""

import numpy as np
import pandas as pd

from mslight.calls.caller import WITH_CALL
from mslight.datamodules.base import CohortDataModule
from mslight.methods.library import with_names
from mslight.study.saved import SavedModel
from mslight.transforms.scaling import chunks

LEADING = 10


def explanations(model: SavedModel, data: CohortDataModule, calls: pd.DataFrame) -> pd.DataFrame:
    """`contribution` is to the log-odds of the class that was called, or to the value or risk."""
    target, measured = model.about.target, data.cohort.measured
    called = calls["status"].isin(WITH_CALL).to_numpy()
    explained = calls["predicted"][called] if target.has_classes else target.columns[0]
    rows, parts = data.fold.test[called], []
    outputs = pd.Index(target.names).get_indexer(np.resize(explained, len(rows))).clip(0)
    for part in chunks(np.arange(len(rows)), 256):
        found = model.estimator.explain(data, rows[part], outputs[part], "integrated_gradients")
        columns = np.argsort(-np.abs(found), axis=1, kind="stable")[:, :LEADING]
        place, columns = np.repeat(part, columns.shape[1]), columns.ravel()
        leading = {
            "sample": measured.sheet.text("sample")[rows[place]],
            "feature": measured.features["feature"].to_numpy()[columns],
            "contribution": found[place - part[0], columns],
            "measured": np.where(
                columns < measured.intensities.shape[1],
                measured.table[rows[place], columns],
                np.nan,
            ),
            "z_score": data.prepared.values[rows[place], columns],
        }
        parts.append(pd.DataFrame(leading))
    table = pd.concat(parts or [pd.DataFrame(columns=["sample", "feature", "contribution"])])
    return with_names(table[table["contribution"] != 0].reset_index(drop=True), measured.features)
