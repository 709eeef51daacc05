"""How the recommended networks for barcodes and runs treat their very many features."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mslight.evaluate.splits import INNER_FOLDS
from mslight.models.base import Batch
from mslight.models.ensemble import Ensemble, Features, inner_folds
from mslight.networks.wide import FIRST_SPREAD, WidePerceptrons, damped
from mslight.transforms.batches import SMALLEST

_BY_FEATURE = ("network.weights.0", "network.log_scale")  # (member, feature, ...)


@dataclass
class WideFeatures(Features):
    """An image's own cells or peaks, followed by what a backbone reads in the image.

    In these images a place names a molecule, which a backbone blurs. So the cells bypass it.

    Args:
        cells: How many features come first.
        width: How many there are in all.
        backbone_share: The scales of all the backbone's features start at this share of those of
            all the cells. They are many and alike, and would drown the cells otherwise.
        backbone_rate: The learning rate of a backbone's trained layers, as a share of `lr`.
        pretrained: The features that were pretrained, ascending, and their weights. They are kept
            until the labels have chosen the model's features.
    """

    cells: int
    width: int
    backbone_share: float
    backbone_rate: float
    pretrained: tuple[Tensor, dict[str, Tensor]] | None = None

    def install(self, model: Ensemble, most: int | None, reader: nn.Module | None = None) -> None:
        """Give the model a network for the `most` features with the largest scales.

        They come from its `encode`, or from a `reader` that trains.
        """
        model.features, model.sizes[0] = self, min(self.width, most or self.width)
        dropout, reading = model.network.dropout.p, reader or nn.Identity()
        model.network = WidePerceptrons(
            len(model.powers), model.sizes, dropout, model.noise, reading, self.width
        )
        model.holds_patients_out = reader is None  # A reader that trains has seen every patient.

    def before_pretraining(self, model: Ensemble) -> None:
        """Only labels can tell which features to keep, so all are pretrained."""
        if model.sizes[0] < self.width:
            self.install(model, None, None if model.holds_patients_out else _network(model).reader)

    def adopt(self, model: Ensemble, pretrained: dict[str, Tensor]) -> dict[str, Tensor]:
        weights = {name: pretrained[name] for name in _BY_FEATURE if name in pretrained}
        count = weights[_BY_FEATURE[0]].shape[1] if len(weights) == len(_BY_FEATURE) else 0
        if count not in (self.width, model.sizes[0]):
            return pretrained
        # Weights for fewer than all features are those of evenly spaced ones, as first `kept`.
        features = torch.arange(count) * self.width // count
        self.pretrained = features, weights
        rows = torch.searchsorted(features, _network(model).kept)
        return pretrained | {name: each[:, rows] for name, each in weights.items()}

    def _follow_features(self, network: WidePerceptrons) -> None:
        """Give each kept feature its own pretrained weights, or new ones if it has none."""
        assert self.pretrained is not None
        (features, weights), kept = self.pretrained, network.kept.cpu()
        rows = torch.searchsorted(features, kept).clamp(max=len(features) - 1)
        first, log_scale = (weights[name][:, rows] for name in _BY_FEATURE)
        new, alike = features[rows] != kept, torch.Generator().manual_seed(0)  # in every process
        first[:, new] = FIRST_SPREAD * torch.randn(first[:, new].shape, generator=alike)
        log_scale[:, new] = 0
        network.weights[0].copy_(first)
        network.log_scale.copy_(log_scale)
        self.pretrained = None

    def fit(self, model: Ensemble) -> None:
        """Measure each feature's spread, and its effect size without each inner fold."""
        origin, sums, batch_means = self._sums(model)
        mean, variance = _moments(sums.sum(0)[0])
        blocks = variance.sqrt().split([self.cells, self.width - self.cells])
        spread = torch.cat([damped(block) for block in blocks if len(block)])
        effects = [_effect_sizes(sums.sum(0) - sums[fold], spread) for fold in range(INNER_FOLDS)]
        scales = torch.stack(
            [self._scales(effects[n % INNER_FOLDS], p) for n, p in enumerate(model.powers)]
        )
        network = _network(model)
        kept = network.kept.copy_(scales.amax(0).topk(model.sizes[0]).indices.sort().values)
        network.centre.copy_((origin + mean)[kept])
        network.spread.copy_(spread[kept])
        network.prior.copy_(functional.normalize(scales[:, kept]))
        if len(batch_means) > 1:
            shifts = ((batch_means - mean) / spread)[:, kept]
            network.shifts = shifts * model.shift / len(shifts) ** 0.5
        if self.pretrained:
            self._follow_features(network)

    def _sums(self, model: Ensemble) -> tuple[Tensor, Tensor, Tensor]:
        """By inner fold: sums of (1, residuals, their squares) times (1, features, their squares).

        The features are taken from an origin near their mean, to keep float32's precision.
        Returns that origin, the sums, and the means (batch, feature) of the larger batches.
        """
        shape = INNER_FOLDS + 1, 1 + 2 * model.n_classes, 1 + 2 * self.width
        sums, origin = torch.zeros(shape, device=model.device), torch.zeros(0)
        by_batch: dict[int, Tensor] = {}  # the count, and then the sums
        for batch in model.training_batches():
            x = _network(model).reader(model.encoded(batch)).float()
            origin = origin if len(origin) else x.mean(0)
            left, right = _with_squares(_residuals(model, batch)), _with_squares(x - origin)
            folds = inner_folds(batch)  # -1, for none, has the last place
            for fold in folds.unique():
                sums[fold] += left[folds == fold].T @ right[folds == fold]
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

    def augment(self, model: Ensemble, x: Tensor) -> Tensor:
        return x  # Noise and shifts are added once the features are standardised.

    def parameter_groups(self, model: Ensemble, parameters: list[nn.Parameter]) -> list[Any]:
        slow = set(_network(model).reader.parameters())
        groups: list[Any] = [{"params": [each for each in parameters if each not in slow]}]
        if trained := [each for each in parameters if each in slow]:
            groups.append({"params": trained, "lr": model.hparams["lr"] * self.backbone_rate})
        return groups


def _network(model: Ensemble) -> WidePerceptrons:
    assert isinstance(model.network, WidePerceptrons)
    return model.network


@torch.enable_grad()
def _residuals(model: Ensemble, batch: Batch) -> Tensor:
    """(row, output): what a model that knows nothing gets wrong, whatever the target."""
    logits = torch.zeros(len(batch["x"]), model.n_classes, device=model.device).requires_grad_()
    return torch.autograd.grad(model.loss(logits, batch["label"]).sum(), logits)[0]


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
