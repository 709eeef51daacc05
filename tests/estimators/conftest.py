from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mslight.cohort import Cohort, Measurements
from mslight.datamodules import CohortDataModule
from mslight.evaluate.splits import Fold
from mslight.io.sheet import read_sheet
from mslight.methods.base import Prepared
from mslight.targets import TARGETS


class EveryView(Prepared):
    """Serves its values under any view that an estimator names."""

    def views(self):
        names = ["values", "mean_spectrum", "spatial", "bins", "coarse_image", "encoder", "table"]
        pixels = {"pixels": lambda rows: (np.tile(self.values[row], (3, 1)) for row in rows)}
        return dict.fromkeys(names, self.values.__getitem__) | pixels


@pytest.fixture(scope="session")
def planted():
    """A fold of 60 patients in duplicate, and 40 to test. Three of twelve features are signal."""

    def planted(kind, signal=True):
        rng, patients = np.random.default_rng(0), np.r_[np.arange(60).repeat(2), 60 + np.arange(40)]
        own = rng.normal(size=(100, 12 if signal else 150))
        score = (own[:, :3].sum(axis=1) if signal else rng.normal(size=100))[patients]
        x = (own[patients] + rng.normal(0, 0.05, (160, own.shape[1]))).astype("f4")
        outcomes = {"label": np.where(score > 0, "case", "control"), "value": score}
        sheet = read_sheet(pd.DataFrame(outcomes | {"time": np.exp(-score), "event": 1}))
        target = TARGETS[kind].choose(sheet, None, None)
        features = pd.DataFrame({"feature": [f"f{n}" for n in range(x.shape[1])]})
        measured = Measurements(sheet=sheet, table=x, features=features)
        cohort = Cohort(measured, target, target.labels(sheet), patients)
        data = CohortDataModule(Path()).for_fold(
            cohort, Fold.of(np.arange(120), np.arange(120, 160))
        )
        return data.replace(prepared=EveryView(values=x))

    return planted
