"""A convolutional classifier of single spectra."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mslight.models.base import Classifier
from mslight.networks.spectrum import SpectrumCNN


class SpectrumNet(Classifier):
    """Takes spectra (row, bin).

    Args:
        channels: Of each block: a convolution, and a mean over four bins.
        kernel: The convolutions' width.
        dropout: Before the last layer.
        noise: The standard deviation of the noise that training adds to the inputs.
        options: Those of `Classifier`.
    """

    def __init__(
        self,
        channels: Annotated[Sequence[PositiveInt], Field(min_length=1)] = (8, 16),
        kernel: PositiveInt = 7,
        dropout: float = 0.2,
        noise: float = 0.2,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.channels, self.noise = list(channels), noise
        self.network = SpectrumCNN(
            self.input_shape[0], self.n_classes, self.channels, kernel, dropout
        )

    def augment(self, x: Tensor) -> Tensor:
        return x + self.noise * torch.randn_like(x)

    def describe(self) -> str:
        return f"a 1D convolutional network with {'-'.join(map(str, self.channels))} channels"
