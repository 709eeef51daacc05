"""The recommended network for raw runs."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt
from torch import Tensor

from mslight.methods.swath.measure import EncoderSettings as Default
from mslight.models.wide import WideEnsemble
from mslight.networks.finetuned import FinetunedEncoder


class SwathEnsemble(WideEnsemble):
    """Takes what `SwathDataModule` serves with the same `finetune`.

    Args:
        finetune: Train so many of the encoder's last blocks that are read, or `all`. The network
            then takes the images, not the frozen encoder's vectors.
        run_shape: Of those images or vectors, if they follow the peaks in one flat input.
        encoder, pretrained, weights, pooling, grid, stage: As `EncoderSettings` explains them.
        options: Those of `WideEnsemble`.
    """

    OFFLINE: ClassVar[dict[str, Any]] = {"pretrained": False, "weights": None}

    def __init__(
        self,
        finetune: PositiveInt | Literal["all"] | None = None,
        run_shape: Sequence[int] | None = None,
        encoder: str | None = Default.encoder,
        pretrained: bool = Default.pretrained,
        weights: str | Path | None = Default.weights,
        pooling: str = Default.pooling,
        grid: Sequence[int] = Default.grid,
        stage: int = Default.stage,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        shape, self.finetune = run_shape or self.input_shape, finetune
        peaks = math.prod(self.input_shape) - math.prod(shape)
        self.reads_images = math.prod(shape) > 0
        if finetune and encoder:
            cells = (grid[0], grid[1]) if pooling == "grid" else None
            reader = FinetunedEncoder(encoder, pretrained, weights, cells, stage, finetune, shape)
            self.build(peaks, reader.width, reader)
        else:
            self.build(peaks, math.prod(shape))

    def encode(self, x: Tensor) -> Tensor:
        return x.flatten(1)

    def describe(self) -> str:
        blocks = "all layers" if self.finetune == "all" else f"its last {self.finetune} blocks"
        tuned = f"the encoder's reading of the aligned images, with {blocks} trained"
        read = tuned if self.finetune else "the frozen encoder's vectors"
        inputs = ["the aligned peaks"] * bool(self.cells) + [read] * self.reads_images
        return f"{super().describe()}, on {' and '.join(inputs)}"
