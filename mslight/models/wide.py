"""What the recommended networks for barcodes and runs share."""

from typing import Any

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from mslight.evaluate.splits import PARTS
from mslight.models.base import Batch
from mslight.models.ensemble import Ensemble
from mslight.networks.wide import WidePerceptrons, damped


class WideEnsemble(Ensemble):
    """An `Ensemble` on an image's own cells, followed by what a backbone reads in the image.

    In these images position is identity, which a backbone blurs. So the cells skip it.

    Args:
        backbone_share: A backbone's features start at this share of a cell's scale, at the same
            effect size: they are many, and alike.
        backbone_rate: The learning rate of a backbone's trained layers, as a share of `lr`.
        options: Those of `Ensemble`.
    """

    network: WidePerceptrons

    def __init__(
        self,
        backbone_share: NonNegativeFloat = 0.3,
        backbone_rate: NonNegativeFloat = 0.005,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.backbone_share, self.backbone_rate = backbone_share, backbone_rate

    def build(self, cells: int, read: int, reader: nn.Module | None = None) -> None:
        """For `cells` and then `read` features, from `encode` or from a `reader` that trains."""
        self.cells, self.sizes[0] = cells, cells + read
        self.network = WidePerceptrons(
            len(self.powers),
            self.sizes,
            self.network.dropout.p,
            self.noise,
            reader or nn.Identity(),
        )
        # A reader that trains has seen every part.
        self.holds_parts_out = reader is None

    @torch.no_grad()
    def on_train_start(self) -> None:
        """In one pass, a batch at a time: the features' spread, and their effect sizes."""
        device, width = self.device, self.sizes[0]
        # By part, sums of 1, each residual and its square, times 1, each feature and its square.
        sums = torch.zeros(PARTS + 1, 1 + 2 * self.n_classes, 1 + 2 * width, device=device)
        origin = None  # near the mean, so that float32 sums keep their precision
        for batch in self.training_batches():
            x, residuals = self.network.reader(self.encoded(batch)).float(), self._residuals(batch)
            origin = x.mean(0) if origin is None else origin
            left, right = (_with_squares(each) for each in (residuals, x - origin))
            parts = batch.get("part", torch.full((len(x),), PARTS, device=device))
            for part in parts.unique():
                sums[part] += left[parts == part].T @ right[parts == part]
        mean, variance = _moments(sums.sum(0)[0])
        self.network.centre.copy_(origin + mean)
        for block in (slice(self.cells), slice(self.cells, None)):
            self.network.spread[block] = damped(variance[block].sqrt())
        for member, power in enumerate(self.powers):
            effects = _effect_sizes(sums.sum(0) - sums[member % PARTS], self.network.spread.float())
            scale = (effects / (effects.max() + 1e-12)) ** power * (effects > 0)
            scale[self.cells :] *= self.backbone_share
            self.network.prior[member] = scale / (scale.norm() + 1e-12)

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
