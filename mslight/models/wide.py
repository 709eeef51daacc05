"""What the recommended networks for barcodes and runs share."""

from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from mslight.evaluate.splits import PARTS
from mslight.models.base import Batch
from mslight.models.ensemble import Ensemble
from mslight.networks.wide import FIRST_SPREAD, WidePerceptrons, damped
from mslight.transforms.batches import SMALLEST

_BY_FEATURE = ("network.weights.0", "network.log_scale")  # (member, feature, ...)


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
        # Which features were pretrained, ascending, and their weights, until some are chosen.
        self._pretrained: tuple[Tensor, dict[str, Tensor]] | None = None

    def build(self, cells: int, read: int, reader: nn.Module | None = None) -> None:
        """For `cells` and then `read` features, from `encode` or from a `reader` that trains."""
        self.cells, self.width = cells, cells + read
        self.sizes[0] = min(self.width, self.most_features or self.width)
        dropout, reading = self.network.dropout.p, reader or nn.Identity()
        self.network = WidePerceptrons(
            len(self.powers), self.sizes, dropout, self.noise, reading, self.width
        )
        self.holds_parts_out = reader is None  # A reader that trains has seen every part.

    def before_pretraining(self) -> None:
        """Only labels can tell which features to keep, so all are pretrained."""
        if self.sizes[0] < self.width:
            reader, self.most_features = self.network.reader, None
            self.build(
                self.cells, self.width - self.cells, None if self.holds_parts_out else reader
            )

    def adopt(self, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        weights = {name: pretrained[name] for name in _BY_FEATURE if name in pretrained}
        count = weights[_BY_FEATURE[0]].shape[1] if len(weights) == len(_BY_FEATURE) else 0
        if count not in (self.width, self.sizes[0]):
            return pretrained
        # Weights for fewer than all features are those of evenly spaced ones, as first `kept`.
        features = torch.arange(count) * self.width // count
        self._pretrained = features, weights
        rows = torch.searchsorted(features, self.network.kept)
        return pretrained | {name: each[:, rows] for name, each in weights.items()}

    def _follow_features(self) -> None:
        """Give each kept feature its own pretrained weights, or new ones if it has none."""
        assert self._pretrained is not None
        (features, weights), kept = self._pretrained, self.network.kept.cpu()
        rows = torch.searchsorted(features, kept).clamp(max=len(features) - 1)
        first, log_scale = (weights[name][:, rows] for name in _BY_FEATURE)
        new, alike = features[rows] != kept, torch.Generator().manual_seed(0)  # in every process
        first[:, new] = FIRST_SPREAD * torch.randn(first[:, new].shape, generator=alike)
        log_scale[:, new] = 0
        self.network.weights[0].copy_(first)
        self.network.log_scale.copy_(log_scale)
        self._pretrained = None

    @torch.no_grad()
    def on_train_start(self) -> None:
        """Measure each feature's spread, and its effect size without each part of the patients."""
        origin, sums, batch_means = self._sums()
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
        if len(batch_means) > 1:
            shifts = ((batch_means - mean) / spread)[:, kept]
            network.shifts = shifts * self.shift / len(shifts) ** 0.5
        if self._pretrained:
            self._follow_features()

    def _sums(self) -> tuple[Tensor, Tensor, Tensor]:
        """By part: sums of (1, residuals, their squares) times (1, features, their squares).

        The features are taken from an origin near their mean, to keep float32's precision.
        Returns that origin, the sums, and the means (batch, feature) of the larger batches.
        """
        shape = PARTS + 1, 1 + 2 * self.n_classes, 1 + 2 * self.width
        sums, origin = torch.zeros(shape, device=self.device), torch.zeros(0)
        by_batch: dict[int, Tensor] = {}  # the count, and then the sums
        for batch in self.training_batches():
            x = self.network.reader(self.encoded(batch)).float()
            origin = origin if len(origin) else x.mean(0)
            left, right = _with_squares(self._residuals(batch)), _with_squares(x - origin)
            parts = batch.get("part", torch.full((len(x),), PARTS, device=self.device))
            for part in parts.unique():
                sums[part] += left[parts == part].T @ right[parts == part]
            for number in batch["batch"].unique().tolist() if "batch" in batch else ():
                own = right[batch["batch"] == number, : 1 + self.width].sum(0)
                by_batch[number] = own + by_batch.get(number, 0)
        means = [each[1:] / each[0] for each in by_batch.values() if each[0] >= SMALLEST]
        return origin, sums, torch.stack(means) if means else torch.zeros(0)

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
        return x  # Noise and shifts are added once the features are standardised.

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
