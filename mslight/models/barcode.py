"""The recommended network for barcodes."""

import math
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from mslight.models.ensemble import Ensemble
from mslight.models.wide import WideFeatures
from mslight.networks.barcode import BarcodeReader, WithCells


class BarcodeEnsemble(Ensemble):
    """Takes barcodes (row, 3, cell, cell) in 0..1: their cells, and what a backbone reads in them.

    Args:
        backbone, pretrained, weights, frozen, size, grid, stage: As in `BarcodeNet`.
        backbone_share, backbone_rate: As in `WideFeatures`.
        most_features: Keep only so many, those with the largest scales.
        options: Those of `Ensemble`.
    """

    OFFLINE: ClassVar[dict[str, Any]] = {"pretrained": False, "weights": None}

    def __init__(
        self,
        backbone: str = "resnet18",
        pretrained: bool = True,
        weights: str | Path | None = None,
        frozen: bool = True,
        size: int = 112,
        grid: int | None = 7,
        stage: int = 2,
        backbone_share: NonNegativeFloat = 0.2,
        backbone_rate: NonNegativeFloat = 0.005,
        most_features: PositiveInt | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        reader = WithCells(BarcodeReader(backbone, pretrained, weights, frozen, size, grid, stage))
        self.backbone = reader.reader.describe(pretrained or weights is not None)
        with torch.no_grad():
            width = reader(torch.zeros(1, *self.input_shape)).shape[1]
        features = WideFeatures(math.prod(self.input_shape), width, backbone_share, backbone_rate)
        self.has_frozen_layers, self.frozen_reader = frozen, reader if frozen else None
        features.install(self, most_features, None if frozen else reader)

    def encode(self, x: Tensor, **extras: Tensor) -> Tensor:
        return self.frozen_reader(x) if self.frozen_reader else x

    def describe(self) -> str:
        return f"{super().describe()}, on the barcode's cells and on {self.backbone}"
