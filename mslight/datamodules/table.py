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

    def for_formula(self, features: Sequence[str]) -> Self:
        assert isinstance(measured := self.cohort.measured, TableMeasurements)
        without_markers = replace(self.cohort, measured=measured.only(measured.axes.names))
        return self.but(settings=self.settings.untreated()).on(without_markers, self.fold)

    def axes_after(self, pretrained: Any) -> Any:
        if self.settings.table:
            return pretrained.extended(self.read().measured.axes)
        if (
            "mz" not in pretrained.annotations
        ):  # spots, which lie on the pretraining's reference gel
            return pretrained
        return pretrained.extended(self.read().measured.axes, self.settings.mz_tolerance or 0.08)

    def measure(self, sheet: Sheet, context: Context) -> TableMeasurements:
        return measure_table(sheet, self.settings, context)
