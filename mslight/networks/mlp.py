"""A small multilayer perceptron."""

from collections.abc import Sequence
from itertools import pairwise

from torch import nn


def perceptron(sizes: Sequence[int], dropout: float) -> nn.Sequential:
    """(row, sizes[0]) to (row, sizes[-1]), with dropout before each hidden layer."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes[:-1]):
        layers += nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, outputs), nn.Tanh())
    return layers.append(nn.Linear(sizes[-2], sizes[-1]))
