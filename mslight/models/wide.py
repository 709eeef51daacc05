"""What the recommended networks for barcodes and runs share."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mslight.evaluate.splits import PARTS
from mslight.models.base import Batch
from mslight.models.ensemble import Ensemble
from mslight.networks.wide import WidePerceptrons, damped


class WideEnsemble(Ensemble):
    """An `Ensemble` on an image's own cells, followed by what a backbone reads in the image.

    In these images position is identity, which a backbone blurs. So the cells skip it.

    Args:
        backbone_share: The scales of all the backbone's features start at this share of those of
            all the cells. They are many and alike, and would drown the cells otherwise.
        most_features: Keep only so many, those with the largest scales.
        backbone_rate: The learning rate of a backbone's trained layers, as a share of `lr`.
        options: Those of `Ensemble`.
    """

    network: WidePerceptrons

    def __init__(
        self,
        backbone_share: NonNegativeFloat = 0.2,
        backbone_rate: NonNegativeFloat = 0.005,
        most_features: PositiveInt | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.backbone_share, self.backbone_rate = backbone_share, backbone_rate
        self.most_features = most_features

    def build(self, cells: int, read: int, reader: nn.Module | None = None) -> None:
        """For `cells` and then `read` features, from `encode` or from a `reader` that trains."""
        self.cells, self.width = cells, cells + read
        self.sizes[0] = min(self.width, self.most_features or self.width)
        dropout, reading = self.network.dropout.p, reader or nn.Identity()
        self.network = WidePerceptrons(
            len(self.powers), self.sizes, dropout, self.noise, reading, self.width
        )
        self.holds_parts_out = reader is None  # A reader that trains has seen every part.

    @torch.no_grad()
    def on_train_start(self) -> None:
        """Measure each feature's spread, and its effect size without each part of the patients."""
        origin, sums = self._sums()
        mean, variance = _moments(sums.sum(0)[0])
        blocks = variance.sqrt().split([self.cells, self.width - self.cells])
        spread = torch.cat([damped(block) for block in blocks if len(block)])
        effects = [_effect_sizes(sums.sum(0) - sums[part], spread) for part in range(PARTS)]
        scales = torch.stack(
            [self._scales(effects[n % PARTS], p) for n, p in enumerate(self.powers)]
        )
        network = self.network
        kept = network.kept.copy_(scales.amax(0).topk(self.sizes[0]).indices.sort().values)
        network.centre.copy_((origin + mean)[kept])
        network.spread.copy_(spread[kept])
        network.prior.copy_(functional.normalize(scales[:, kept]))

    def _sums(self) -> tuple[Tensor, Tensor]:
        """By part: sums of (1, residuals, their squares) times (1, features, their squares).

        The features are taken from an origin near their mean, to keep float32's precision.
        """
        shape = PARTS + 1, 1 + 2 * self.n_classes, 1 + 2 * self.width
        sums, origin = torch.zeros(shape, device=self.device), torch.zeros(0)
        for batch in self.training_batches():
            x = self.network.reader(self.encoded(batch)).float()
            origin = origin if len(origin) else x.mean(0)
            left, right = _with_squares(self._residuals(batch)), _with_squares(x - origin)
            parts = batch.get("part", torch.full((len(x),), PARTS, device=self.device))
            for part in parts.unique():
                sums[part] += left[parts == part].T @ right[parts == part]
        return origin, sums

    def _scales(self, effects: Tensor, power: float) -> Tensor:
        blocks = effects.split([self.cells, self.width - self.cells])
        scales = (
            (each / (each.max() + 1e-12)) ** power * (each > 0) for each in blocks if len(each)
        )
        shares = (1, self.backbone_share) if 0 < self.cells < self.width else (1,)
        summing_to_1 = (functional.normalize(each, p=1, dim=0) for each in scales)
        return torch.cat([share * each for share, each in zip(shares, summing_to_1, strict=True)])

    @torch.enable_grad()
    def _residuals(self, batch: Batch) -> Tensor:
        """(row, output): what a model that knows nothing gets wrong, whatever the target."""
        logits = torch.zeros(len(batch["x"]), self.n_classes, device=self.device).requires_grad_()
        return torch.autograd.grad(self.loss(logits, batch["label"]).sum(), logits)[0]

    def augment(self, x: Tensor) -> Tensor:
        return x  # Noise is added once the features are standardised.

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        return super().step(batch | {"x": self.encoded(batch)} if self.training else batch, stage)

    def embed(self, x: Tensor) -> Tensor:
        return super().embed(self.encode(x))

    def held_out(self, x: Tensor, parts: Tensor) -> Tensor:
        return super().held_out(self.encode(x), parts)

    def optimizing(self, parameters: list[Any]) -> Any:
        slow = set(self.network.reader.parameters())
        groups: list[Any] = [{"params": [each for each in parameters if each not in slow]}]
        if trained := [each for each in parameters if each in slow]:
            rate = self.optimizer.keywords["lr"] * self.backbone_rate
            groups.append({"params": trained, "lr": rate})
        return super().optimizing(groups)


def _with_squares(x: Tensor) -> Tensor:
    return torch.cat([torch.ones_like(x[:, :1]), x, x * x], dim=1)


def _moments(sums: Tensor) -> tuple[Tensor, Tensor]:
    """The means and variances, from the column sums of `_with_squares`."""
    mean, square = (sums[1:] / sums[0].clamp(min=1)).chunk(2)
    return mean, (square - mean**2).clamp(min=0)


def _effect_sizes(sums: Tensor, spread: Tensor) -> Tensor:
    """Each feature's spread along the residuals, over its spread around them."""
    (mean, variance), (residual, residual_variance) = _moments(sums[0]), _moments(sums[:, 0])
    products = sums[1 : 1 + len(residual), 1 : 1 + len(mean)] / sums[0, 0].clamp(min=1)
    covariance = products - residual[:, None] * mean
    along = (covariance**2).sum(0) / (residual_variance.sum() + 1e-12)
    return (along / ((variance - along).clamp(min=0) + 0.05 * spread**2)).sqrt()
