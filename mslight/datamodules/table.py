"""Any table of features."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, Self

from mslight.datamodules.base import CohortDataModule
from mslight.datamodules.fused import FusedDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.table.measure import TableAxes, TableMeasurements, TableSettings, measure_table
from mslight.methods.table.preprocess import TablePreprocessing
from mslight.methods.table.presentation import TablePresentation


class TableDataModule(CohortDataModule):
    """Serves standardised vectors (feature,). `TableSettings` explains the arguments."""

    Settings = TableSettings
    Axes = TableAxes
    Preprocessing: ClassVar[Any] = TablePreprocessing
    Presentation = TablePresentation

    def __new__(cls, *arguments: Any, **settings: Any) -> Any:
        """Given a list of tables, a DataModule that serves vectors becomes a `FusedDataModule`."""
        if isinstance(settings.get("table"), list) and cls.Preprocessing is TablePreprocessing:
            own = {f.name for f in fields(cls.Settings)} - {f.name for f in fields(TableSettings)}
            return FusedDataModule(
                *arguments, **{k: v for k, v in settings.items() if k not in own}
            )
        return super().__new__(cls)

    def narrowed(self, features: Sequence[str]) -> Self:
        assert isinstance(measured := self.cohort.measured, TableMeasurements)
        data = self.but(settings=self.settings.untreated())
        return data.on(replace(self.cohort, measured=measured.only(list(features))), self.fold)

    def measure(self, sheet: Sheet, context: Context) -> TableMeasurements:
        return measure_table(sheet, self.settings, context)
