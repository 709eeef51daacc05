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
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.origin = "pretrained" if pretrained or weights else "randomly initialised"
        self.reader = BarcodeReader(backbone, pretrained, weights, frozen, size, grid, stage)
        self.has_frozen_layers = frozen
        with torch.no_grad():
            width = self.reader.eval()(torch.zeros(1, *self.input_shape)).shape[1]
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.dropout, self.last = nn.Dropout(dropout), nn.Linear(width, self.n_classes)
        self.train()

    def encode(self, x: Tensor) -> Tensor:
        return self.reader(x) if self.has_frozen_layers else x

    def head(self, encoded: Tensor) -> Tensor:
        described = encoded if self.has_frozen_layers else self.reader(encoded)
        return self.last(self.dropout((described - self.centre) / self.spread))

    @torch.no_grad()
    def on_train_start(self) -> None:
        if self.has_frozen_layers and self.reader.grid:  # barcodes differ little from each other
            encoded = torch.cat([self.encoded(batch) for batch in self.training_batches()])
            self.centre.copy_(encoded.mean(dim=0))
            self.spread.copy_(encoded.std(dim=0) + 0.1 * encoded.std(dim=0).mean() + 1e-6)

    def describe(self) -> str:
        reader = self.reader
        state = "frozen" if reader.frozen else "fully trained"
        pooled = f", read at stage {reader.stage} on a {reader.grid} x {reader.grid} grid"
        return (
            f"a {self.origin}, {state} {reader.name} at {reader.size} pixels"
            f"{pooled if reader.grid else ''}, with a new linear layer"
        )
