"""An image backbone that reads barcodes."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mslight.errors import InputError
from mslight.networks.backbones import fixed_size, load_backbone

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class BarcodeReader(nn.Module):
    """Barcodes (row, 3, cell, cell) in 0..1 to vectors. `BarcodeNet` explains the arguments."""

    def __init__(
        self,
        name: str,
        pretrained: bool,
        weights: str | Path | None,
        frozen: bool,
        size: int,
        grid: int | None,
        stage: int,
    ) -> None:
        super().__init__()
        backbone: Any = load_backbone(name, pretrained, weights)
        self.name, self.frozen, self.grid, self.stage = name, frozen, grid, stage
        self.fixed = fixed_size(backbone)
        self.size = self.fixed or size
        # What a grid leaves unread is cut off: DDP refuses parameters that get no gradient.
        if grid and name == "alexnet":
            backbone = nn.ModuleDict({"features": backbone.features[: 3 * stage]})
        elif grid and hasattr(backbone, "forward_intermediates"):
            backbone.prune_intermediate_layers([stage], prune_norm=True)
        elif grid:
            raise InputError(f"{name} has no stages to read. Set model.grid=null.")
        self.backbone: Any = backbone.requires_grad_(not frozen)

    def forward(self, barcodes: Tensor) -> Tensor:
        size = self.fixed or max(self.size, *barcodes.shape[2:])  # shrinking would drop peaks
        images = functional.interpolate(barcodes, (size, size), mode="nearest-exact")
        scale = getattr(self.backbone, "pretrained_cfg", _IMAGENET)
        mean, std = (images.new_tensor(scale[key]).view(3, 1, 1) for key in ("mean", "std"))
        images = ((images - mean) / std).contiguous(memory_format=torch.channels_last)
        if not self.grid:
            return self.backbone(images)
        if self.name == "alexnet":
            maps = self.backbone["features"](images)
        else:
            options = {"indices": [self.stage], "intermediates_only": True, "stop_early": True}
            maps = self.backbone.forward_intermediates(images, **options)[0]
        return functional.adaptive_avg_pool2d(maps, self.grid).flatten(1)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)  # else BatchNorm would drift

    def describe(self, pretrained: bool) -> str:
        origin = "pretrained" if pretrained else "randomly initialised"
        pooled = f", read at stage {self.stage} on a {self.grid} x {self.grid} grid"
        return (
            f"a {origin}, {'frozen' if self.frozen else 'fully trained'} {self.name} at "
            f"{self.size} pixels{pooled if self.grid else ''}"
        )

    def split_at_dropout(self) -> nn.Module:
        """Give up AlexNet's dense layers, in which dropout acts, and return them."""
        dense, self.backbone.classifier = self.backbone.classifier, nn.Identity()
        return dense


class WithCells(nn.Module):
    """Barcodes to their cells, followed by what `reader` makes of them."""

    def __init__(self, reader: BarcodeReader) -> None:
        super().__init__()
        self.reader = reader.eval()

    def forward(self, barcodes: Tensor) -> Tensor:
        return torch.cat([barcodes.flatten(1), self.reader(barcodes)], dim=1)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # The features were standardised without BatchNorm's drift.
