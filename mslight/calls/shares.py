"""Calling a whole section from its map, for a model that learnt from regions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from mslight.calls.held_out import HeldOut
from mslight.methods.base import MapShares
from mslight.targets import Target

TRACE = 0.005  # a share of the tissue below which calls are noise


@dataclass(frozen=True)
class ShareRule:
    """A section is called a lesion from some share of its tissue, far below a half.

    Args:
        background: (class,) which are the tissue that lesions lie in.
        slope, bias: From the log of the lesions' share to the log-odds that there is one.
        held_out: The probabilities that it gave the examples.
    """

    background: np.ndarray
    slope: float
    bias: float
    held_out: HeldOut

    @classmethod
    def fit(cls, examples: MapShares, target: Target) -> Self:
        """From held-out maps: of sections with a lesion, and of regions without."""
        background, slope, bias = target.background(), 0.0, 0.0
        if background.any():
            logs = np.log(examples.shares[:, ~background].sum(axis=1) + TRACE)
            has_lesion = (~background[examples.labels]).astype(int)
            fit = target.calibrate(np.c_[-logs, logs] / 2, has_lesion, examples.patients)
            slope, bias = fit.slope, float(fit.bias[1] - fit.bias[0])
        found = _probabilities(examples.shares, background, slope, bias)
        held_out = HeldOut.of(target, found, examples.labels, examples.patients)
        return cls(background, slope, bias, held_out)

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        """From the shares (section, class) of their maps to the sections' probabilities."""
        return _probabilities(shares, self.background, self.slope, self.bias)

    def describe(self, target: Target) -> str:
        if not self.background.any():
            return "A whole section is called by the class that has most of its map."
        share = np.exp(min(-self.bias / self.slope, 0)) - TRACE
        lesions = " or ".join(np.array(target.names)[~self.background])
        return (
            f"A whole section is called {lesions} from {max(share, 0):.1%} of its map, a share "
            "chosen on held-out sections."
        )


def _probabilities(
    shares: np.ndarray, background: np.ndarray, slope: float, bias: float
) -> np.ndarray:
    shares = shares + 1e-6
    lesions, rest = shares * ~background, shares * background
    if not background.any():
        return shares / shares.sum(axis=1, keepdims=True)
    total = lesions.sum(axis=1, keepdims=True)
    chance = expit(slope * np.log(total + TRACE) + bias)
    return chance * lesions / total + (1 - chance) * rest / rest.sum(axis=1, keepdims=True)
