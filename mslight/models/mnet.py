"""mNet, for the cores of a tissue microarray."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mslight.models.base import Classifier
from mslight.networks.mnet import MNetwork
from mslight.networks.textures import TextureNetwork, centred

MOST_PAIRS = 50_000  # of peaks, whose correlations are looked at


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

    def encode(self, x: Tensor, **extras: Tensor) -> Tensor:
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


class LightMNet(Classifier):
    """Takes cubes (core, peak, y, x) that are 0 off the tissue.

    Args:
        filters: 3 x 3 filters that each peak's image passes through.
        mixes: Of the peaks, each with a filter of its own.
        noise: Added to single peaks' responses in training, in standard deviations.
        scaled: Start each peak's scales from their effect sizes on the training cores, not from 1.
        rotate: Train on quarter turns.
        flip: And on mirror images.
        options: Those of `Classifier`.
    """

    def __init__(
        self,
        filters: int = 2,
        mixes: int = 8,
        noise: float = 1.0,
        scaled: bool = True,
        rotate: bool = True,
        flip: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.scaled, self.rotate, self.flip = scaled, rotate, flip
        self.network: TextureNetwork = TextureNetwork(
            self.input_shape[0], self.n_classes, filters, mixes, noise
        )

    def augment(self, x: Tensor) -> Tensor:
        return turned(x, self.rotate, self.flip)

    def fit_to_data(self) -> None:
        network = self.network
        if self.scaled:
            network.log_mix_scale.copy_(self._mix_scales().log()[:, None, None])
        found, labels, variances = [], [], []
        for batch in self.training_batches():
            _, images, weights = centred(batch["x"].float())
            variances.append((images**2 * weights).sum((2, 3)).mean(1))
            found.append(network.responses(batch["x"]).float())
            labels.append(batch["label"])
        responses = torch.cat(found)
        network.mean.copy_(responses.mean(0))
        network.spread.copy_(responses.std(0) + 1e-3)
        network.spread[network.alone :] = torch.cat(variances).mean().sqrt() + 1e-3
        if self.scaled:
            t = self._t(responses[:, : network.alone], torch.cat(labels)).view(
                -1, self.input_shape[0]
            )
            # A kind of response that is at chance in all the peaks would only be learnt by heart.
            beyond_chance = ((t**2).mean(1, keepdim=True) - 1).clamp(min=0.05)
            scales = t / t.max().clamp(min=1) * beyond_chance / beyond_chance.max().clamp(min=1)
            network.log_scale.copy_(scales.flatten().clamp(min=1e-3).log())

    def _mix_scales(self) -> Tensor:
        """(peak,) near 1 where its correlations with other peaks within a core part the classes."""
        peaks, found, labels = self.input_shape[0], [], []
        partners = slice(None, None, 1 + peaks**2 // MOST_PAIRS)
        for batch in self.training_batches():
            images = functional.normalize(centred(batch["x"].float())[1].flatten(2), dim=2)
            found.append((images @ images[:, partners].mT).flatten(1))
            labels.append(batch["label"])
        t = self._t(torch.cat(found), torch.cat(labels)).view(peaks, -1)
        # At chance, t squared averages 1, or a little more since a patient's cores are alike.
        excess = ((t**2).mean(1) - 1.2 - 4 * (2 / t.shape[1]) ** 0.5).clamp(min=0)
        return (excess / (excess + 1)).clamp(min=0.01)

    def _t(self, values: Tensor, labels: Tensor) -> Tensor:
        """Each column's effect size, in standard errors."""
        z = (values - values.mean(0)) / (values.std(0) + 1e-3)
        effects = self.objective.effect_sizes(z, labels)
        return values.new_tensor(effects) * len(values) ** 0.5

    def describe(self) -> str:
        start = ", whose scales started from their effect sizes" if self.scaled else ""
        return (
            "a light mNet (a dense layer on each peak's level, its responses to shared 3 x 3 "
            f"filters and those of mixes of peaks{start})"
        )


def turned(images: Tensor, rotate: bool, flip: bool) -> Tensor:
    """Each square image (row, channel, y, x) with its own random quarter turn and flip."""
    turns = torch.randint(4 if rotate else 1, (len(images),)).tolist()
    flips = torch.randint(2 if flip else 1, (len(images),)).tolist()
    each = zip(images, turns, flips, strict=True)
    return torch.stack([(image.flip(2) if f else image).rot90(t, (1, 2)) for image, t, f in each])
