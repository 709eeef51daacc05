"""Peak tables, or raw runs, as barcodes."""

from typing import Any

import pandas as pd

from mslight.datamodules.table import TableDataModule
from mslight.io.sheet import Sheet
from mslight.methods.barcode.measure import BarcodeSettings
from mslight.methods.barcode.preprocess import BarcodePreprocessing
from mslight.methods.barcode.presentation import BarcodePresentation
from mslight.methods.barcode.runs import BarcodeAxes, RunTable, measure_run_table, takes_runs
from mslight.methods.base import Context
from mslight.methods.table.measure import TableMeasurements


class BarcodeDataModule(TableDataModule):
    """Serves RGB barcodes (3, height, width). `BarcodeSettings` explains the arguments."""

    Settings = BarcodeSettings
    Axes = BarcodeAxes
    Preprocessing = BarcodePreprocessing
    Presentation = BarcodePresentation
    takes_several_tables = False

    def measure_table(self, sheet: Sheet, context: Context) -> TableMeasurements:
        if takes_runs(sheet, self.settings, context):
            return measure_run_table(sheet, self.settings, context)
        return super().measure_table(sheet, context)

    def axes_after(self, pretrained: BarcodeAxes) -> BarcodeAxes:
        return pretrained if pretrained.runs else super().axes_after(pretrained)

    def masses(self, measured: Any) -> pd.DataFrame:
        return measured.runs.axes.spectra if isinstance(measured, RunTable) else measured.features
