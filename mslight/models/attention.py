"""Multiple-instance learning on tissue sections, or learning from labelled regions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mslight.models.base import Batch, Classifier
from mslight.models.lesions import Bag, find_marker
from mslight.models.objectives import as_outcomes
from mslight.networks.attention import PatchNetwork, smoothed, tissue_of

MOST_PATCHES = 60_000  # of all training sections, that markers are found on
MOST_PEAKS = 500  # likewise
LEAST_GAIN = 0.05
UNUSUAL = 2.0  # standard deviations between the medians of sections
TO_VALUES = 0.25  # from the log-odds of lying above the mean to standard deviations


class Sections(NamedTuple):
    images: Tensor  # (row, y, x, peak + 1)
    median: Tensor  # (row, peak)


class AttentionNet(Classifier):
    """Takes images of patches (row, y, x, peak + 1) of any size, and each one's `median`.

    Args:
        width: Channels of the convolutions that give context.
        markers: Start from the mix of peaks that marks each class, not from random weights.
        jitter: In training, shift each peak of a section by so many standard deviations, as
            another patient would.
        by_region: Every patch bears its row's label, so none needs attention. The data sets it.
        options: Those of `Classifier`.
    """

    EXTRAS = ("median",)

    def __init__(
        self,
        width: int = 8,
        markers: bool = True,
        jitter: float = 0.3,
        *,
        by_region: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.markers, self.jitter, self.by_region = markers, jitter, by_region
        self.network: PatchNetwork = PatchNetwork(self.input_shape[-1] - 1, self.n_classes, width)
        self.network.log_sharpness.requires_grad_(not by_region)  # DDP refuses one that is unused

    def encode(self, x: Tensor, **extras: Tensor) -> Sections:
        return Sections(x, extras["median"])

    def _evidence(self, sections: Sections) -> Tensor:
        return self.network.dense(self.network.features(*sections))

    def pixel_logits(self, x: Tensor, **extras: Tensor) -> Tensor:
        return self._evidence(self.encode(x, **extras))

    def head(self, encoded: Sections) -> Tensor:
        evidence, mask = self._evidence(encoded), tissue_of(encoded.images)
        if not self.by_region:
            return (self.network.attention(evidence, mask) * evidence).sum((1, 2))
        if not self.objective.target.has_classes:
            return _mean(evidence, mask)
        return _mean(evidence.softmax(-1), mask).clamp(min=1e-30).log()  # the share of each class

    def embed(self, x: Tensor, **extras: Tensor) -> Tensor:
        features, mask = self.network.features(x, extras["median"]), tissue_of(x)
        if self.by_region:
            return _mean(features, mask)
        weights = self.network.attention(self.network.dense(features), mask)
        return torch.einsum("ryxo,ryxc->roc", weights, features).flatten(1)

    def augment(self, encoded: Sections) -> Sections:
        shift = self.jitter * torch.randn_like(encoded.images[:, :1, :1])
        shift[..., -1] = 0
        return Sections(encoded.images + shift, encoded.median + shift[:, 0, 0, :-1])

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        if not (self.by_region and self.training and self.objective.target.has_classes):
            return super().step(batch, stage)
        evidence = self._evidence(self.augment(self.encoded(batch))).float()
        mask = tissue_of(batch["x"])
        labels = batch["label"][:, None, None].expand_as(mask)
        losses = self.loss(evidence.flatten(0, 2), labels.flatten()).view(*mask.shape, 1)
        return self.logged_mean(_mean(losses, mask)[:, 0], batch, stage), _mean(evidence, mask)

    def fit_to_data(self) -> None:
        if not self.markers:
            return
        (bags, labels, peaks), network = self._bags(), self.network
        network.dense.weight.zero_()
        to_outputs = 1 if self.objective.target.has_classes else TO_VALUES
        for k, inside in self._sides(labels).items():
            marker = find_marker(bags, inside, attends=not self.by_region)
            gain = max(marker.gain * to_outputs, LEAST_GAIN)
            size = float(np.linalg.norm(marker.direction)) or 1.0
            network.mix.weight[k] = 0
            network.mix.weight[k, peaks] = network.mix.weight.new_tensor(marker.direction / size)
            network.dense.weight[k, k], network.dense.bias[k] = gain * size, -gain * marker.middle
            network.log_sharpness[k], network.centred[k] = -np.log(gain), marker.centred
            network.ceiling[k] = float(marker.ceiling / size)
        # The context sees patches as the clearest marker does.
        network.centred[self.n_classes :] = network.centred[network.log_sharpness.argmin()]

    @torch.no_grad()
    def on_train_end(self) -> None:
        """Note where each marker's median lies in sections without its class."""
        if self.by_region or not self.objective.target.has_classes:
            return
        batches = [(self._median_levels(b["median"]), b["label"]) for b in self.training_batches()]
        levels, labels = (torch.cat(each) for each in zip(*batches, strict=True))
        network = self.network
        has_marker = (-network.log_sharpness).exp() > 2 * LEAST_GAIN
        for k in torch.nonzero(has_marker & (network.centred[: self.n_classes] > 0)).flatten():
            others = levels[labels != k, k]
            network.usual_limit[k] = others.mean() + UNUSUAL * others.std()

    def unfamiliar(self, x: Tensor, **extras: Tensor) -> Tensor:
        """A marker that is raised all over a section leaves no healthy tissue to stand out from."""
        raised = self._median_levels(extras["median"]) > self.network.usual_limit
        called = self(x, **extras).argmax(dim=1, keepdim=True)
        return raised.any(dim=1) & ~raised.gather(1, called)[:, 0]

    def _median_levels(self, median: Tensor) -> Tensor:
        return self.network.mix(median)[:, : self.n_classes].float()

    def _sides(self, labels: np.ndarray) -> dict[int, np.ndarray]:
        """For each output, the rows in which it should be high."""
        if self.objective.target.has_classes:
            return {k: labels == k for k in np.unique(labels)}
        high = self.objective.target.linear(labels)[:, 0] > 0
        return {0: high} if 0 < high.sum() < len(high) else {}

    def _bags(self) -> tuple[list[Bag], np.ndarray, list[int]]:
        """The training rows and their labels, on the peaks that vary most within a section."""
        loader: Any = self.trainer.train_dataloader
        found, labels, each = [], [], max(50, MOST_PATCHES // len(loader.dataset))
        for batch in self.training_batches():
            labels += as_outcomes(batch["label"]).tolist()
            for image, median in zip(batch["x"].float().split(1), batch["median"], strict=True):
                mask = tissue_of(image)
                layers = smoothed(image[..., :-1].permute(0, 3, 1, 2), mask[:, None])
                patches = layers.permute(0, 2, 3, 1)[mask]
                some = patches[:: 1 + len(patches) // each].cpu().numpy()
                found.append((median.float().cpu().numpy().copy(), some.copy()))
        variances = np.mean([some.var(0) for _, some in found], axis=0)
        peaks = np.sort(np.argsort(-variances)[:MOST_PEAKS]).tolist()
        bags = [Bag.of(median[peaks], some[:, peaks]) for median, some in found]
        return bags, np.array(labels), peaks

    def describe(self) -> str:
        pooled = "a loss on every patch" if self.by_region else "attention over the patches"
        start = ", which started from the mix that marks each class" if self.markers else ""
        return (
            f"a network that mixes each patch's peaks{start}, with context from 5 x 5 and 3 x 3 "
            f"convolutions and {pooled}"
        )


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    """Over the tissue: (row, y, x, channel) to (row, channel)."""
    return (values * mask[..., None]).sum((1, 2)) / mask.sum((1, 2)).clamp(min=1)[:, None]
