"""Any table of features, or several tables of the same samples."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.memory import as_table
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.fused.measure import Fused, FusedAxes, FusedSettings, measure_tables
from mslight.methods.fused.preprocess import FusedPreprocessing
from mslight.methods.fused.presentation import FusedPresentation
from mslight.methods.table.measure import TableAxes, TableMeasurements, TableSettings, measure_table
from mslight.methods.table.peak_matching import MZ_TOLERANCE
from mslight.methods.table.preprocess import TablePreprocessing
from mslight.methods.table.presentation import TablePresentation


class TableDataModule(CohortDataModule[Any, Any]):
    """Serves standardised vectors (feature,). Those of several tables are joined end to end.

    Args:
        samples: The sample sheet: a file, a DataFrame or AnnData.
        settings: Those of `TableSettings` and of `CohortDataModule`. `table` is a file, a
            DataFrame whose index holds the ids, an array in the sheet's order, or AnnData.
            Several come in a list, or in a dict by name.
    """

    Settings: type[Any] = TableSettings
    Axes: Any = TableAxes
    Preprocessing: type[Any] = TablePreprocessing
    Presentation: type[Any] = TablePresentation
    takes_several_tables = True

    def __init__(self, samples: Any, **settings: Any) -> None:
        if self.takes_several_tables and isinstance(as_table(settings.get("table")), list):
            own = {f.name for f in fields(self.Settings)} - {f.name for f in fields(TableSettings)}
            settings = {key: value for key, value in settings.items() if key not in own}
            self.Settings, self.Axes = FusedSettings, FusedAxes
            self.Preprocessing, self.Presentation = FusedPreprocessing, FusedPresentation
        super().__init__(samples, **settings)

    @classmethod
    def from_anndata(cls, adata: Any, layer: str | None = None, **settings: Any) -> Self:
        """From AnnData, whose `obs` is the sheet and whose `obs_names` are the ids.

        Args:
            adata: The AnnData. `mz` and `minutes` in its `var` annotate the features.
            layer: Take the values from this layer, not from `X`.
            settings: As for the class itself.
        """
        table = replace(as_table(adata), values=adata.to_df(layer)) if layer else adata
        return cls(adata, table=table, **settings)

    @classmethod
    def reads_table(cls, axes: Any) -> bool:
        return isinstance(axes, FusedAxes) or axes.from_table

    def measure(self, sheet: Sheet, context: Context) -> TableMeasurements | Fused:
        if isinstance(self.settings, FusedSettings):
            return measure_tables(sheet, self.settings, context)
        return self.measure_table(sheet, context)

    def measure_table(self, sheet: Sheet, context: Context) -> TableMeasurements:
        """`measure`, where there is one table."""
        return measure_table(sheet, self.settings, context)

    def masses(self, measured: TableMeasurements | Fused) -> pd.DataFrame:
        return measured.ions()

    def for_formula(self, features: Sequence[str]) -> Self:
        assert isinstance(measured := self.cohort.measured, TableMeasurements | Fused)
        cohort = replace(self.cohort, measured=measured.for_formula(features))
        return self.replace(settings=self.settings.untreated()).for_fold(cohort, self.fold)

    def axes_after(self, pretrained: Any) -> Any:
        if isinstance(pretrained, FusedAxes):
            return pretrained.extended(self.read().measured.axes, self.settings)
        if self.settings.table:
            return pretrained.extended(self.read().measured.axes)
        if "mz" not in pretrained.annotations:  # spots, which lie on the pretraining's gel
            return pretrained
        tolerance = self.settings.mz_tolerance or MZ_TOLERANCE
        return pretrained.extended(self.read().measured.axes, tolerance)
