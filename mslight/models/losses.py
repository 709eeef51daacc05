"""Losses for targets with one output. Each takes outputs (row, 1), and gives one value per row."""

import torch
from torch import Tensor
from torch.nn import functional

WILD = 2.0  # standard deviations, from which an error counts linearly


def squared_error(outputs: Tensor, values: Tensor) -> Tensor:
    return functional.huber_loss(outputs[:, 0], values.to(outputs), reduction="none", delta=WILD)


def partial_likelihood(outputs: Tensor, outcomes: Tensor) -> Tensor:
    """Cox's, among the rows of the batch. `outcomes` are (time, event)."""
    risks, time, event = outputs[:, 0], outcomes[:, 0], outcomes[:, 1].to(outputs)
    at_risk = torch.where(time >= time[:, None], risks, -torch.inf)
    return event * (at_risk.logsumexp(dim=1) - risks)
