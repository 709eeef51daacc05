"""The recommended network for raw runs."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from mslight.methods.swath.measure import EncoderSettings as Default
from mslight.models.ensemble import Ensemble
from mslight.models.wide import WideFeatures
from mslight.networks.finetuned import FinetunedEncoder


class SwathEnsemble(Ensemble):
    """Takes a run's vectors or images as `x`, and its standardised `peaks` (row, peak) beside it.

    Args:
        finetune: Train so many of the encoder's last blocks that are read, or `all`. The network
            then takes the images, not the frozen encoder's vectors.
        n_peaks: How many peaks a batch has. `data.shapes` gives it.
        encoder, pretrained, weights, pooling, grid, stage: As `EncoderSettings` explains them.
        backbone_share, backbone_rate: As in `WideFeatures`.
        most_features: Keep only so many, those with the largest scales.
        options: Those of `Ensemble`.
    """

    OFFLINE: ClassVar[dict[str, Any]] = {"pretrained": False, "weights": None}
    EXTRAS = ("peaks",)

    def __init__(
        self,
        finetune: PositiveInt | Literal["all"] | None = None,
        n_peaks: int = 0,
        encoder: str | None = Default.encoder,
        pretrained: bool = Default.pretrained,
        weights: str | Path | None = Default.weights,
        pooling: str = Default.pooling,
        grid: Sequence[int] = Default.grid,
        stage: int = Default.stage,
        backbone_share: NonNegativeFloat = 0.2,
        backbone_rate: NonNegativeFloat = 0.005,
        most_features: PositiveInt | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.finetune, self.n_peaks, shape, reader = finetune, n_peaks, self.input_shape, None
        if finetune and encoder:
            cells = (grid[0], grid[1]) if pooling == "grid" else None
            reader = FinetunedEncoder(encoder, pretrained, weights, cells, stage, finetune, shape)
        width = n_peaks + (reader.width if reader else math.prod(shape))
        features = WideFeatures(n_peaks, width, backbone_share, backbone_rate)
        features.install(self, most_features, reader)

    def encode(self, x: Tensor, **extras: Tensor) -> Tensor:
        """The features: the peaks, and then the vectors or the pixels."""
        return torch.cat([extras["peaks"], x.flatten(1)], dim=1) if self.n_peaks else x.flatten(1)

    def describe(self) -> str:
        blocks = "all layers" if self.finetune == "all" else f"its last {self.finetune} blocks"
        tuned = f"the encoder's reading of the aligned images, with {blocks} trained"
        read = tuned if self.finetune else "the frozen encoder's vectors"
        inputs = ["the aligned peaks"] * bool(self.n_peaks) + [read] * all(self.input_shape)
        return f"{super().describe()}, on {' and '.join(inputs)}"
