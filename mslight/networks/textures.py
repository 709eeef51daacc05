"""mNet with few weights to a peak, for cohorts of hundreds of cores."""

import torch
from torch import Tensor, nn
from torch.nn import functional

GAIN = 6.0  # of the mixes' responses, so that they learn as quickly as the many single ones


class TextureNetwork(nn.Module):
    """Cores (core, peak, y, x), 0 off the tissue, to (core, output).

    Three things are averaged over a core's tissue: each peak's level; its response to a few filters
    that all peaks share, and so help to train; and the responses of mixes of peaks, which are large
    where those lie together. `models.mnet.LightMNet` explains the arguments.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, peaks: int, outputs: int, filters: int, mixes: int, noise: float) -> None:
        super().__init__()
        self.noise, self.alone = noise, peaks * (1 + 2 * filters)
        self.own, self.wide = _filters(filters), _filters(mixes)
        with torch.no_grad():  # one that starts smooth sees patches, not noise
            self.own[0].abs_()
            self.wide.abs_()
        self.mix = nn.Parameter(0.1 * torch.randn(mixes, peaks, 1, 1))
        # As logs, so that a peak that starts near 0 is not learnt by heart in a few steps.
        self.log_mix_scale = nn.Parameter(torch.zeros(peaks, 1, 1))
        self.log_scale = nn.Parameter(torch.zeros(self.alone))
        self.register_buffer("mean", torch.zeros(self.alone + mixes))
        self.register_buffer("spread", torch.ones(self.alone + mixes))
        self.dense = nn.Linear(self.alone + mixes, outputs)
        nn.init.zeros_(self.dense.weight)

    def responses(self, cores: Tensor) -> Tensor:
        """(core, response): `alone` of single peaks, in runs of one kind, and then the mixes'."""
        levels, images, weights = centred(cores)
        own = _filtered(images, self.own.repeat(cores.shape[1], 1, 1, 1))
        single = [
            _mean(each, weights).unflatten(1, (-1, len(self.own))).mT.flatten(1)
            for each in (own, own.abs())
        ]
        mixed = functional.conv2d(images, _unit(self.mix) * self.log_mix_scale.exp())
        return torch.cat([levels, *single, _mean(_filtered(mixed, self.wide).abs(), weights)], 1)

    def forward(self, cores: Tensor) -> Tensor:
        z = (self.responses(cores) - self.mean) / self.spread
        single, mixed = z[:, : self.alone].clamp(-5, 5), z[:, self.alone :]
        if self.training:
            single = single + self.noise * torch.randn_like(single)
        return self.dense(torch.cat([single * self.log_scale.exp(), GAIN * mixed], 1))


def centred(cores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each peak's level (core, peak); its image less that; and weights that average over tissue."""
    tissue = cores.any(1, keepdim=True).to(cores.dtype)
    weights = tissue / tissue.sum((2, 3), keepdim=True).clamp(min=1)
    levels = _mean(cores, weights)
    return levels, (cores - levels[..., None, None]) * tissue, weights


def _filters(count: int) -> nn.Parameter:
    return nn.Parameter(0.2 * torch.randn(count, 1, 3, 3))


def _unit(weights: Tensor) -> Tensor:
    return functional.normalize(weights.flatten(1)).view_as(weights)


def _filtered(images: Tensor, filters: Tensor) -> Tensor:
    """Each channel by its own filters."""
    return functional.conv2d(images, _unit(filters), padding=1, groups=images.shape[1])


def _mean(images: Tensor, weights: Tensor) -> Tensor:
    return (images.flatten(2) @ weights.flatten(2).mT)[..., 0]
