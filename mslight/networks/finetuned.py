"""A timm network that reads a run's images, and trains with the head."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from mslight.networks.backbones import load_backbone, set_size
from mslight.networks.encoder import GRID_MAPS

PIXELS_AT_ONCE = 32 * 224**2  # More are read in turns, and again in the backward pass.


class FinetunedEncoder(nn.Module):
    """(row, peaks and then pixels) to (row, peaks and then `width` features).

    Args:
        name, pretrained, weights, stage: As `EncoderSettings` explains them.
        grid: The cells that `stage` is averaged over; None for the last pooled layer.
        blocks: How many of the last blocks that are read train, or `all`.
        shape: Of a run's images: (channel, pixels, pixels).
    """

    def __init__(
        self,
        name: str,
        pretrained: bool,
        weights: str | Path | None,
        grid: tuple[int, int] | None,
        stage: int,
        blocks: int | Literal["all"],
        shape: Sequence[int],
    ) -> None:
        super().__init__()
        backbone: Any = load_backbone(name, pretrained, weights).eval()
        set_size(backbone, shape[-1])
        self.backbone: Any = backbone
        self.grid, self.stage, self.shape, self.mix = grid, stage, tuple(shape), nn.Identity()
        if grid:  # DDP refuses parameters that get no gradient.
            backbone.prune_intermediate_layers([stage], prune_norm=True)
        if blocks != "all":
            _train_only_the_last(self.backbone, blocks)
        with torch.no_grad():
            probe = torch.zeros(1, *self.shape[1:])
            if grid:
                maps = self._read(probe).shape[1] // math.prod(grid)
                self.mix = nn.Conv2d(maps, GRID_MAPS, 1, bias=False)  # type: ignore[assignment]
            self.width = self.shape[0] * self._read(probe).shape[1]

    def forward(self, x: Tensor) -> Tensor:
        peaks = x.shape[1] - math.prod(self.shape)
        images = x[:, peaks:].reshape(-1, *self.shape[1:])
        turns = images.split(max(1, PIXELS_AT_ONCE // math.prod(self.shape[1:])))
        if len(turns) > 1 and torch.is_grad_enabled():
            vectors = [checkpoint(self._read, each, use_reentrant=False) for each in turns]
        else:
            vectors = [self._read(each) for each in turns]
        return torch.cat([x[:, :peaks], torch.cat(vectors).reshape(len(x), -1)], dim=1)

    def _read(self, images: Tensor) -> Tensor:
        scale = self.backbone.pretrained_cfg
        mean, std = (images.new_tensor(scale[key]).view(-1, 1, 1) for key in ("mean", "std"))
        x = ((images[:, None] - mean) / std).contiguous(memory_format=torch.channels_last)
        if not self.grid:
            return self.backbone(x)
        options = {"indices": [self.stage], "intermediates_only": True, "stop_early": True}
        maps = self.backbone.forward_intermediates(x, **options)[0]
        return self.mix(functional.adaptive_avg_pool2d(maps, self.grid)).flatten(1)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)  # BatchNorm would learn a batch's runs by their neighbours.


def _train_only_the_last(backbone: Any, blocks: int) -> None:
    from timm.models import group_parameters

    groups = group_parameters(backbone, backbone.group_matcher(coarse=False), return_values=True)
    for group in [groups[number] for number in sorted(groups)][:-blocks]:
        for parameter in group:
            parameter.requires_grad_(False)
