"""mNet, for the cores of a tissue microarray."""

from typing import Any

import torch
from torch import Tensor

from mslight.models.base import Classifier
from mslight.networks.mnet import MNetwork


class MNet(Classifier):
    """Takes cubes (core, peak, y, x) that are 0 off the tissue. The defaults are as published.

    Args:
        rotate: Train on quarter turns.
        flip: And on mirror images.
        every_turn: Train on all four turns of each core, instead of drawing one.
        bottleneck: First mix the peaks down to so many channels, which is several times quicker.
        average: Pool over the core before the dense layer.
        centre: Show the network only how each pixel differs from its core's mean.
        dropout: Before the dense layer.
        options: Those of `Classifier`.
    """

    def __init__(
        self,
        rotate: bool = True,
        flip: bool = False,
        every_turn: bool = False,
        bottleneck: int | None = None,
        average: bool = False,
        centre: bool = False,
        dropout: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.rotate, self.flip, self.every_turn, self.centre = rotate, flip, every_turn, centre
        self.network = MNetwork(self.input_shape, self.n_classes, bottleneck, average, dropout)

    def encode(self, x: Tensor) -> Tensor:
        if not self.centre:
            return x
        tissue = (x != 0).any(1, keepdim=True)
        area = tissue.sum((2, 3), keepdim=True).clamp(min=1)
        return (x - x.sum((2, 3), keepdim=True) / area) * tissue

    def augment(self, x: Tensor) -> Tensor:
        if self.rotate and self.every_turn:
            x = torch.cat([x.rot90(turn, (2, 3)) for turn in range(4)])
        return turned(x, self.rotate and not self.every_turn, self.flip)

    def describe(self) -> str:
        chosen = self.hparams
        mixed = (
            f"a 1 x 1 convolution to {chosen['bottleneck']} channels, "
            if chosen["bottleneck"]
            else ""
        )
        pooled = "global averaging, " if chosen["average"] else ""
        changes = [
            name for name, on in (("quarter turns", self.rotate), ("flips", self.flip)) if on
        ]
        return (
            f"mNet ({mixed}5 x 5 and 3 x 3 convolutions of 100 and 50 filters with max pooling, "
            f"{pooled}and a dense layer), trained with {' and '.join(changes) or 'no augmentation'}"
        )


def turned(images: Tensor, rotate: bool, flip: bool) -> Tensor:
    """Each square image (row, channel, y, x) with its own random quarter turn and flip."""
    turns = torch.randint(4 if rotate else 1, (len(images),)).tolist()
    flips = torch.randint(2 if flip else 1, (len(images),)).tolist()
    each = zip(images, turns, flips, strict=True)
    return torch.stack([(image.flip(2) if f else image).rot90(t, (1, 2)) for image, t, f in each])
