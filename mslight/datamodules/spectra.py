"""One spectrum for each sample."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.spectra.measure import Spectra, SpectraAxes, SpectraSettings, measure_spectra
from mslight.methods.spectra.preprocess import SpectraPreprocessing
from mslight.methods.spectra.presentation import SpectraPresentation


class SpectraDataModule(CohortDataModule[SpectraSettings, Spectra]):
    """Serves standardised spectra (bin,). `SpectraSettings` explains the arguments."""

    Settings = SpectraSettings
    Axes = SpectraAxes
    Preprocessing = SpectraPreprocessing
    Presentation = SpectraPresentation

    def measure(self, sheet: Sheet, context: Context) -> Spectra:
        return measure_spectra(sheet, self.settings, context)

    def masses(self, measured: Spectra) -> pd.DataFrame:
        """A library's m/z fits if it lies within a peak's width at half height."""
        width = measured.axes.treatment.grid.width  # in the root of m/z
        return measured.features.assign(tolerance=width * np.sqrt(measured.features["mz"]))

    def train_dataloader(self) -> DataLoader:
        """Each spectrum is shifted anew every time, as if calibrated a little differently."""
        prepared: Any = self.prepared
        spread = (self.settings.shift or 0) * prepared.spectra.axes.treatment.grid.bins_a_peak
        shifted = replace(prepared, shifts=partial(_normal, spread))
        return self.replace(prepared=shifted).loader(self.fold.train, shuffle=True)


def _normal(spread: float, count: int) -> np.ndarray:
    return spread * torch.randn(count).numpy()  # torch's generator is seeded in every worker
