"""mNet: two convolution blocks and a dense layer, on a core with one channel per peak."""

import math
from collections.abc import Sequence

from torch import Tensor, nn


class MNetwork(nn.Module):
    """(core, peak, y, x) to (core, output). `models.mnet.MNet` explains the arguments."""

    def __init__(
        self,
        shape: Sequence[int],
        outputs: int,
        bottleneck: int | None,
        average: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        peaks, height, width = shape
        self.convolutions = nn.Sequential(
            nn.Conv2d(peaks, bottleneck, 1, bias=False) if bottleneck else nn.Identity(),
            *_block(bottleneck or peaks, 100, 5),
            *_block(100, 50, 3),
        )
        cells = 1 if average else math.ceil(height / 4) * math.ceil(width / 4)
        self.average, self.dropout = average, nn.Dropout(dropout)
        self.dense = nn.Linear(50 * cells, outputs)

    def forward(self, cores: Tensor) -> Tensor:
        maps = self.convolutions(cores)
        return self.dense(self.dropout(maps.mean((2, 3)) if self.average else maps.flatten(1)))


def _block(channels: int, filters: int, kernel: int) -> list[nn.Module]:
    convolution = nn.Conv2d(channels, filters, kernel, padding=kernel // 2)
    return [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()]
