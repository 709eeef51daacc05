"""Several tables of the same samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.fused.measure import Fused, FusedAxes, FusedSettings, measure_tables
from mslight.methods.fused.order import in_training_order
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

    def for_formula(self, features: Sequence[str]) -> Self:
        assert isinstance(measured := self.cohort.measured, Fused)
        listed = measured.features
        unused = ~listed["table"].isin(listed["table"][listed["feature"].isin(features)])
        cohort = replace(self.cohort, measured=measured.without(list(listed["feature"][unused])))
        return self.but(settings=self.settings.untreated()).on(cohort, self.fold)

    def axes_after(self, pretrained: FusedAxes) -> FusedAxes:
        own, tables = self.read().measured.axes.tables.values(), self.settings.table
        by_file = dict(zip(tables, own, strict=True))
        files = in_training_order(tables, pretrained.tables, self.settings.trust_order)
        pairs = zip(pretrained.tables.items(), files, strict=True)
        return FusedAxes({n: axes.extended(by_file.get(file, axes)) for (n, axes), file in pairs})
