"""mNet: two convolution blocks and a dense layer, on a core with one channel per peak."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from mslight.models.base import Classifier


class MNet(Classifier):
    """The defaults are as published. Input is (core, peak, y, x), and 0 off the tissue.

    `bottleneck` first mixes the peaks down to so many channels, which makes training several times
    quicker. `average` pools over the core before the dense layer.
    """

    def __init__(
        self,
        rotate: bool = True,
        flip: bool = False,
        bottleneck: int | None = None,
        average: bool = False,
        dropout: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.rotate, self.flip, self.bottleneck, self.average = rotate, flip, bottleneck, average
        peaks, height, width = self.input_shape
        self.convolutions = nn.Sequential(
            nn.Conv2d(peaks, bottleneck, 1, bias=False) if bottleneck else nn.Identity(),
            *_block(bottleneck or peaks, 100, 5),
            *_block(100, 50, 3),
        )
        cells = 1 if average else math.ceil(height / 4) * math.ceil(width / 4)
        self.dropout = nn.Dropout(dropout)
        self.dense = nn.Linear(50 * cells, self.n_classes)
        if self.direct is not None:  # start from the direct path's answer
            nn.init.zeros_(self.dense.weight)

    def encode(self, x: Tensor) -> Tensor:
        """The direct path has the core's mean spectrum, so the branch gets what varies about it."""
        if self.direct is None:
            return x
        tissue = (x != 0).any(1, keepdim=True)
        area = tissue.sum((2, 3), keepdim=True).clamp(min=1)
        return (x - x.sum((2, 3), keepdim=True) / area) * tissue

    def augment(self, x: Tensor) -> Tensor:
        """Each core gets its own quarter turn and flip."""
        turns = torch.randint(4 if self.rotate else 1, (len(x),)).tolist()
        flips = torch.randint(2 if self.flip else 1, (len(x),)).tolist()
        cores = zip(x, turns, flips, strict=True)
        return torch.stack([(c.flip(2) if f else c).rot90(t, (1, 2)) for c, t, f in cores])

    def head(self, encoded: Tensor) -> Tensor:
        maps = self.convolutions(encoded)
        return self.dense(self.dropout(maps.mean((2, 3)) if self.average else maps.flatten(1)))

    def describe(self) -> str:
        mixed = f"a 1 x 1 convolution to {self.bottleneck} channels, " if self.bottleneck else ""
        changes = " and ".join(["quarter turns"] * self.rotate + ["flips"] * self.flip)
        return (
            f"mNet ({mixed}5 x 5 and 3 x 3 convolutions of 100 and 50 filters with max pooling, "
            f"{'global averaging, ' * self.average}and a dense layer), "
            f"trained with {changes or 'no augmentation'}"
        )


def _block(channels: int, filters: int, kernel: int) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, filters, kernel, padding=kernel // 2)
    return [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]
