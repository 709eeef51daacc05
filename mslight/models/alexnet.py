"""Barcode classifiers: AlexNet as published, or any timm backbone in its place."""

from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mslight.errors import InputError
from mslight.models.backbones import load_backbone
from mslight.models.base import Classifier

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class BarcodeNet(Classifier):
    """Takes barcodes (row, 3, cell, cell) in 0..1, and enlarges them to `size` pixels.

    By default the backbone's last pooled layer feeds a new linear one. With `grid`, an early
    `stage` is pooled to grid x grid instead: in a barcode, position says which peak it is.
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
        self.name, self.size, self.grid, self.stage = backbone, size, grid, stage
        self.origin = "pretrained" if pretrained or weights else "randomly initialised"
        self.backbone: Any = load_backbone(backbone, pretrained, weights)
        if grid and backbone != "alexnet":
            if not hasattr(self.backbone, "forward_intermediates"):
                raise InputError(f"{backbone} has no stages to read. Set model.grid=null.")
            self.backbone.prune_intermediate_layers([stage], prune_norm=True)  # type: ignore[operator]
        self.backbone.requires_grad_(not frozen).eval()
        if grid and backbone == "alexnet":
            del self.backbone.classifier
        self.has_frozen_layers = frozen
        with torch.no_grad():
            width = self._describe(torch.zeros(1, *self.input_shape)).shape[1]
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.dropout, self.last = nn.Dropout(dropout), nn.Linear(width, self.n_classes)
        if self.direct is not None:  # start from the direct path's answer
            nn.init.zeros_(self.last.weight)
        self.train()

    def _describe(self, barcodes: Tensor) -> Tensor:
        size = max(self.size, *barcodes.shape[2:])  # shrinking would drop peaks
        images = functional.interpolate(barcodes, (size, size), mode="nearest-exact")
        scale = getattr(self.backbone, "pretrained_cfg", _IMAGENET)
        mean, std = (images.new_tensor(scale[key]).view(3, 1, 1) for key in ("mean", "std"))
        images = ((images - mean) / std).contiguous(memory_format=torch.channels_last)
        if not self.grid:
            return self.backbone(images)
        if self.name == "alexnet":
            maps = self.backbone.features[: 3 * self.stage](images)
        else:
            maps = self.backbone.forward_intermediates(
                images, indices=[self.stage], intermediates_only=True, stop_early=True
            )[0]
        return functional.adaptive_avg_pool2d(maps, self.grid).flatten(1)

    def encode(self, x: Tensor) -> Tensor:
        return self._describe(x) if self.has_frozen_layers else x

    def start(self, encoded: Tensor) -> None:
        if self.grid:  # all barcodes look alike; what differs between them is small
            self.centre.copy_(encoded.mean(dim=0))
            self.spread.copy_(encoded.std(dim=0) + 0.1 * encoded.std(dim=0).mean() + 1e-6)

    def head(self, encoded: Tensor) -> Tensor:
        described = encoded if self.has_frozen_layers else self._describe(encoded)
        return self.last(self.dropout((described - self.centre) / self.spread))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and not self.has_frozen_layers)  # else BatchNorm would drift
        return self

    def describe(self) -> str:
        state = "frozen" if self.has_frozen_layers else "fully trained"
        pooled = f", read at stage {self.stage} on a {self.grid} x {self.grid} grid"
        return (
            f"a {self.origin}, {state} {self.name} at {self.size} pixels"
            f"{pooled if self.grid else ''}, with a new linear layer"
        )
