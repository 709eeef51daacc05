"""Several small perceptrons, computed as one."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Perceptrons(nn.Module):
    """(row, feature) to (member, row, output). `models.ensemble.Ensemble` explains the arguments.

    Each member scales each feature by a learnt factor times its `prior` (member, feature), which
    has length 1. So one learning rate serves 10 features and 10,000.
    """

    prior: Tensor
    shifts: Tensor

    def __init__(self, members: int, sizes: list[int], dropout: float) -> None:
        super().__init__()
        self.register_buffer("prior", torch.full((members, sizes[0]), sizes[0] ** -0.5))
        # (batch, feature): training moves each row by a random mixture of these.
        self.register_buffer("shifts", torch.zeros(0, sizes[0]), persistent=False)
        self.log_scale = nn.Parameter(torch.zeros(members, sizes[0]))
        spreads = [0.5, *(size**-0.5 for size in sizes[1:-2]), 0.1]
        self.weights = nn.ParameterList(
            spread * torch.randn(members, inputs, outputs)
            for spread, inputs, outputs in zip(spreads, sizes[:-1], sizes[1:], strict=True)
        )
        self.biases = nn.ParameterList(torch.zeros(members, 1, size) for size in sizes[1:])
        self.dropout = nn.Dropout(dropout)

    def jittered(self, x: Tensor, noise: float) -> Tensor:
        """With `noise` in standard deviations, and moved as another batch might be."""
        moved = torch.randn(len(x), len(self.shifts), device=x.device).to(x) @ self.shifts.to(x)
        return x + noise * torch.randn_like(x) + moved

    def hidden(self, x: Tensor) -> Tensor:
        """The last hidden layer: (member, row, unit)."""
        x = x * (self.prior * self.log_scale.exp())[:, None]
        for layer in range(len(self.weights) - 1):
            x = functional.gelu(torch.baddbmm(self.biases[layer], x, self.weights[layer]))
        return x

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.biases[-1], self.dropout(self.hidden(x)), self.weights[-1])
