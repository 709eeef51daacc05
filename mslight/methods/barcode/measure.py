"""Barcodes start from a table like any other, or from raw runs; these are their own settings."""

from dataclasses import dataclass
from typing import Literal

from mslight.errors import InputError
from mslight.methods.swath.measure import FeatureSettings
from mslight.methods.table.measure import TableSettings


@dataclass(frozen=True, kw_only=True)
class BarcodeSettings(TableSettings, FeatureSettings):
    """How a table is drawn as barcodes.

    Args:
        layout: Order the peaks by their PCA loadings, or by retention time.
        groups_in: Where `pca` puts the peaks that have a like first loading.
        colour: Tint by the one or two `markers`, if there are any.
    """

    training_only = (*TableSettings.training_only, "jobs")

    layout: Literal["pca", "time"] = "pca"
    groups_in: Literal["rows", "columns"] = "rows"
    colour: bool = True

    def __post_init__(self) -> None:
        if self.colour and len(self.markers) > 2:
            raise InputError(
                "Two markers at most can colour. Name fewer, or set data.colour=false."
            )
