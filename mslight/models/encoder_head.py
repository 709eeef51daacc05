"""The trained part of a SWATH classifier: a head on the frozen encoder's vectors."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mslight.errors import InputError
from mslight.models.base import Classifier


class EncoderHead(Classifier):
    """Takes (row, channel, width). Linear, or with a `hidden` layer that all channels share.

    The encoder runs once per run, so `SwathDataModule` holds it. The config sets it under `model`,
    where users look for it, and passes `encoder` to `pixels` on: here they change nothing.
    """

    def __init__(
        self,
        hidden: int | None = None,
        dropout: float = 0.0,
        encoder: str = "resnet50",
        pretrained: bool = True,
        weights: str | Path | None = None,
        pooling: str = "grid",
        grid: Sequence[int] = (4, 16),
        stage: int = 2,
        pixels: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if hidden is not None and (not isinstance(hidden, int) or hidden < 1):
            raise InputError("model.hidden is a number of units, or null for a linear head.")
        channels, width = self.input_shape
        self.hidden, self.encoder = hidden, encoder
        self.shared = (
            nn.Sequential(nn.Linear(width, hidden), nn.GELU()) if hidden else nn.Identity()
        )
        self.dropout = nn.Dropout(dropout)
        self.last = nn.Linear(channels * (hidden or width), self.n_classes)
        nn.init.zeros_(self.last.weight)

    def head(self, encoded: Tensor) -> Tensor:
        flat = self.shared(self.dropout(encoded)).flatten(1)
        # Keeps one learning rate right for 1 channel and for 101.
        return self.last(flat * min(1, 16 / math.sqrt(flat.shape[1])) ** 1.5)

    def describe(self) -> str:
        shared = f"a head with {self.hidden} hidden units shared by all channels"
        return f"{shared if self.hidden else 'a linear head'} on the vectors of {self.encoder}"
