"""Tissue microarrays."""

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.tma.measure import Cores, TMAAxes, TMASettings, measure_cores
from mslight.methods.tma.preprocess import TMAPreprocessing
from mslight.methods.tma.presentation import TMAPresentation


class TMADataModule(CohortDataModule[TMASettings, Cores]):
    """Serves a cube (peak, y, x) for each core. `TMASettings` explains the arguments."""

    Settings = TMASettings
    Axes = TMAAxes
    Preprocessing = TMAPreprocessing
    Presentation = TMAPresentation
    names_its_samples = True

    def measure(self, sheet: Sheet, context: Context) -> Cores:
        return measure_cores(sheet, self.settings, context)

    def masses(self, measured: Cores) -> pd.DataFrame:
        return self.settings.masses(measured.features, measured.axes.polarity)
