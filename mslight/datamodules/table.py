"""Any table of features."""

from typing import Any, ClassVar

from mslight.datamodules.base import CohortDataModule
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

    def measure(self, sheet: Sheet, context: Context) -> TableMeasurements:
        return measure_table(sheet, self.settings, context)
