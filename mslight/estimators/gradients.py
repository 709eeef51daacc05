"""Attributions from a network's gradients. Tests hold them to captum's, which is slow to import."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

STEPS = 4  # of Gauss and Legendre's quadrature, along the path from the origin

Forward = Callable[..., Tensor]  # from the inputs, each (row, ...), to (row, output)


def gradients(forward: Forward, inputs: Sequence[Tensor], outputs: Tensor) -> list[Tensor]:
    """Of each row's own output, which `outputs` (row,) numbers, by each of the inputs."""
    inputs = [each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        total = forward(*inputs).gather(1, outputs[:, None]).sum()
    return list(torch.autograd.grad(total, inputs))


def integrated_gradients(
    forward: Forward, inputs: Sequence[Tensor], origins: Sequence[Tensor | float], outputs: Tensor
) -> list[Tensor]:
    """Each input's share of the change in that output since its origin (Sundararajan, 2017)."""
    nodes, weights = np.polynomial.legendre.leggauss(STEPS)
    moves = [each - origin for each, origin in zip(inputs, origins, strict=True)]
    paths = [
        torch.cat([origin + (1 + node) / 2 * move for node in nodes.tolist()])
        for origin, move in zip(origins, moves, strict=True)
    ]
    slopes = gradients(forward, paths, outputs.repeat(STEPS))
    return [
        move * torch.tensordot(move.new_tensor(weights / 2), slope.unflatten(0, (STEPS, -1)), 1)
        for move, slope in zip(moves, slopes, strict=True)
    ]
