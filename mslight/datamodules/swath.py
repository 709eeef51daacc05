"""Raw LC-MS runs. The frozen encoder runs once for each run, as the cache is filled."""

from typing import Any

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.swath.measure import Runs, SwathAxes, SwathSettings, measure_runs
from mslight.methods.swath.preprocess import SwathPreprocessing
from mslight.methods.swath.presentation import SwathPresentation
from mslight.networks.encoder import FrozenEncoder


class SwathDataModule(CohortDataModule[SwathSettings, Runs]):
    """Serves each run's vectors (channel, width), or as `SwathSettings` says."""

    Settings = SwathSettings
    Axes = SwathAxes
    Preprocessing = SwathPreprocessing
    Presentation = SwathPresentation

    def measure(self, sheet: Sheet, context: Context) -> Runs:
        settings, saved, encoder = self.settings, context.axes, None
        predicts = context.purpose == "predict"
        if settings.encoder and context.purpose != "prepare":
            encoder = FrozenEncoder(
                settings.encoder,
                settings.pretrained and not saved,
                settings.weights,
                settings.pooling,
                settings.grid,
                settings.stage,
                settings.pixels,
                normalize=settings.scale == "log",
                device=context.device,
                precision=saved.precision if saved and predicts else context.precision,
            )
            if saved:
                encoder.restore(saved.encoder)
        return measure_runs(sheet, settings, context, encoder)

    def masses(self, measured: Runs) -> pd.DataFrame:
        return measured.axes.spectra

    @property
    def shapes(self) -> dict[str, Any]:
        peaks = {"n_peaks": self.prepared.values.shape[1]} if self.settings.skip else {}
        return super().shapes | peaks
