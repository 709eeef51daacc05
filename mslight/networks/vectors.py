"""A head on the vectors of a run's images."""

import math

from torch import Tensor, nn


class VectorHead(nn.Module):
    """(row, channel, width) to (row, output). `EncoderHead` explains the arguments."""

    def __init__(
        self, channels: int, width: int, outputs: int, hidden: int | None, dropout: float
    ) -> None:
        super().__init__()
        self.shared = (
            nn.Sequential(nn.Linear(width, hidden), nn.GELU()) if hidden else nn.Identity()
        )
        self.dropout = nn.Dropout(dropout)
        self.last = nn.Linear(channels * (hidden or width), outputs)
        nn.init.zeros_(self.last.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        flat = self.shared(self.dropout(vectors)).flatten(1)
        # Keeps one learning rate right for 1 channel and for 101.
        return self.last(flat * min(1, 16 / math.sqrt(flat.shape[1])) ** 1.5)
