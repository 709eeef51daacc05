"""2D gels, from scans or from a spot table."""

from mslight.datamodules.table import TableDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.gel.measure import GelAxes, GelMeasurements, GelSettings, measure_gels
from mslight.methods.gel.presentation import GelPresentation


class GelDataModule(TableDataModule):
    """Serves standardised vectors (spot,). `GelSettings` explains the arguments."""

    Settings = GelSettings
    Axes = GelAxes
    Presentation = GelPresentation

    def measure_table(self, sheet: Sheet, context: Context) -> GelMeasurements:
        return measure_gels(sheet, self.settings, context)
