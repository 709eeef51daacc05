"""Whole tissue sections."""

from typing import Any

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.io.sheet import Sheet
from mslight.methods.base import Context
from mslight.methods.tissue.measure import Sections, TissueAxes, TissueSettings, measure_sections
from mslight.methods.tissue.preprocess import TissuePreprocessing
from mslight.methods.tissue.presentation import TissuePresentation
from mslight.methods.tissue.section_sheet import named_sections, split_into_regions


class TissueDataModule(CohortDataModule[TissueSettings, Sections]):
    """Serves an image of patches (y, x, peak + 1) for each section or labelled region.

    `PreparedSections` explains its layout, and `TissueSettings` the arguments.
    """

    Settings = TissueSettings
    Axes = TissueAxes
    Preprocessing = TissuePreprocessing
    Presentation = TissuePresentation
    names_its_samples = True

    def list_samples(self, sheet: Sheet, context: Context) -> Sheet:
        sheet, settings = named_sections(sheet), self.settings
        if not sheet.has("regions") or (
            context.purpose == "predict" and not context.axes.by_region
        ):
            return sheet
        return split_into_regions(sheet, settings.mask_classes or {}, settings.outside)

    def measure(self, sheet: Sheet, context: Context) -> Sections:
        return measure_sections(sheet, self.settings, context)

    def masses(self, measured: Sections) -> pd.DataFrame:
        return self.settings.masses(measured.features, measured.axes.polarity)

    @property
    def shapes(self) -> dict[str, Any]:
        return super().shapes | {"by_region": self.cohort.measured.axes.by_region}
