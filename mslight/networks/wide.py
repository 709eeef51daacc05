"""Perceptrons on very many features: an image's own cells, and what a backbone reads in it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mslight.networks.ensemble import Perceptrons

CLIP = 5.0  # standard deviations
FIRST_SPREAD = 0.1  # of the first weights: a small cohort has too few steps to unlearn more


class WidePerceptrons(Perceptrons):
    """(row, ...) to (member, row, output). It standardises the features that `reader` gives.

    Args:
        members, sizes, dropout: As in `Perceptrons`.
        noise: The standard deviation of what training adds to the standardised features.
        reader: From the input to features (row, feature).
        width: Their number. The perceptrons take the `sizes[0]` of them that are `kept`.
    """

    kept: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(
        self,
        members: int,
        sizes: list[int],
        dropout: float,
        noise: float,
        reader: nn.Module,
        width: int,
    ) -> None:
        super().__init__(members, sizes, dropout)
        self.reader, self.noise = reader, noise
        nn.init.normal_(self.weights[0], std=FIRST_SPREAD)
        self.register_buffer("kept", torch.arange(sizes[0]) * width // sizes[0])
        self.register_buffer("centre", torch.zeros(sizes[0]))
        self.register_buffer("spread", torch.zeros(sizes[0]))  # until the model measures it

    def hidden(self, x: Tensor) -> Tensor:
        x = self._standardised(self.reader(x).index_select(1, self.kept))
        if self.training:
            x = self.jittered(x, self.noise)
        # Scaling the weights, not the rows, spares a copy of the batch for each member.
        first = self.weights[0] * (self.prior * self.log_scale.exp())[..., None]
        x = functional.gelu(torch.einsum("rf,mfh->mrh", x, first) + self.biases[0])
        for layer in range(1, len(self.weights) - 1):
            x = functional.gelu(torch.baddbmm(self.biases[layer], x, self.weights[layer]))
        return x

    def _standardised(self, x: Tensor) -> Tensor:
        centre, spread = self.centre, self.spread
        if self.training:  # Until they are measured, as in pretraining, the batch stands in.
            measured, own = spread.any(), x.detach()
            centre = torch.where(measured, centre, own.mean(0))
            spread = torch.where(measured, spread, damped(own.std(0, correction=0)))
        return ((x - centre) / torch.where(spread > 0, spread, 1)).clamp(-CLIP, CLIP)


def damped(spread: Tensor) -> Tensor:
    """A feature that hardly varies must not blow up."""
    return spread + 0.1 * spread.mean() + 1e-4
