"""Barcode classifiers: AlexNet as published, or any timm backbone in its place."""

from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mslight.models.base import Classifier
from mslight.networks.barcode import BarcodeReader


class BarcodeNet(Classifier):
    """Takes barcodes (row, 3, cell, cell) in 0..1. A backbone feeds a new linear layer.

    Args:
        backbone: `alexnet` or any timm model.
        pretrained: False trains from scratch.
        weights: A state dict in a local file, instead of a download.
        frozen: Train the new layer alone.
        size: Barcodes are enlarged to so many pixels, or to a fixed-size backbone's own.
        grid: Pool an early stage to this grid, instead of the last one to a point. In a barcode,
            position says which peak it is.
        stage: That early stage.
        dropout: Before the new layer.
        backbone_dropout: Keep the dropout in a frozen AlexNet's dense layers on, as published.
        options: Those of `Classifier`.
    """

    OFFLINE: ClassVar[dict[str, Any]] = {"pretrained": False, "weights": None}
    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        backbone: str = "alexnet",
        pretrained: bool = True,
        weights: str | Path | None = None,
        frozen: bool = True,
        size: int = 227,
        grid: int | None = None,
        stage: int = 2,
        dropout: float = 0.0,
        backbone_dropout: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.pretrained = pretrained or weights is not None
        self.reader = BarcodeReader(backbone, pretrained, weights, frozen, size, grid, stage)
        self.has_frozen_layers = frozen
        with torch.no_grad():
            width = self.reader.eval()(torch.zeros(1, *self.input_shape)).shape[1]
        drops = backbone_dropout and frozen and backbone == "alexnet" and not grid
        self.dense = self.reader.split_at_dropout() if drops else nn.Identity()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.dropout, self.last = nn.Dropout(dropout), nn.Linear(width, self.n_classes)
        self.train()

    def encode(self, x: Tensor, **extras: Tensor) -> Tensor:
        return self.reader(x) if self.has_frozen_layers else x

    def head(self, encoded: Tensor) -> Tensor:
        described = self.dense(encoded) if self.has_frozen_layers else self.reader(encoded)
        return self.last(self.dropout((described - self.centre) / self.spread))

    def fit_to_data(self) -> None:
        if self.has_frozen_layers and self.reader.grid:  # barcodes differ little from each other
            encoded = torch.cat([self.encoded(batch) for batch in self.training_batches()])
            self.centre.copy_(encoded.mean(dim=0))
            self.spread.copy_(encoded.std(dim=0) + 0.1 * encoded.std(dim=0).mean() + 1e-6)

    def describe(self) -> str:
        return f"{self.reader.describe(self.pretrained)}, with a new linear layer"
