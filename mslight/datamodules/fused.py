"""Several tables of the same samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.fused.measure import Fused, FusedAxes, FusedSettings, measure_tables
from mslight.methods.fused.preprocess import FusedPreprocessing
from mslight.methods.fused.presentation import FusedPresentation


class FusedDataModule(CohortDataModule):
    """Serves the tables' vectors end to end (feature,). `FusedSettings` explains the arguments."""

    Settings = FusedSettings
    Axes = FusedAxes
    Preprocessing = FusedPreprocessing
    Presentation = FusedPresentation

    def measure(self, sheet: Sheet, context: Context) -> Fused:
        return measure_tables(sheet, self.settings, context)

    def masses(self, measured: Fused) -> pd.DataFrame:
        parts = ((name, part.features) for name, part in measured.parts.items())
        return pd.concat(own.assign(feature=f"{name}: " + own["feature"]) for name, own in parts)

    def narrowed(self, features: Sequence[str]) -> Self:
        assert isinstance(measured := self.cohort.measured, Fused)
        narrow = measured.without(list(set(measured.features["feature"]) - set(features)))
        data = self.but(settings=self.settings.untreated())
        return data.on(replace(self.cohort, measured=narrow), self.fold)
