"""Multiple-instance learning on tissue sections, or learning from labelled regions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mslight.models.base import Batch, Classifier
from mslight.models.lesions import Bag, find_marker
from mslight.networks.attention import PatchNetwork, medians, smoothed, tissue_of
from mslight.targets import TARGETS

MOST_PATCHES = 60_000  # of all training sections, that markers are found on
MOST_PEAKS = 500  # likewise
LEAST_GAIN = 0.05
UNUSUAL = 2.0  # standard deviations between the medians of sections
TO_VALUES = 0.25  # from the log-odds of lying above the mean to standard deviations


class AttentionNet(Classifier):
    """Takes images of patches (row, y, x, peak + 1) of any size, as `PatchNetwork` does.

    Args:
        width: Channels of the convolutions that give context.
        markers: Start from the mix of peaks that marks each class, not from random weights.
        jitter: In training, shift each peak of a section by so many standard deviations, as
            another patient would.
        by_region: Every patch bears its row's label, so none needs attention. The data sets it.
        options: Those of `Classifier`.
    """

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

    def parts(self, images: Tensor) -> Tensor:
        """Each patch's logits (row, y, x, class)."""
        return self.network.dense(self.network.features(images))

    def head(self, images: Tensor) -> Tensor:
        evidence, mask = self.parts(images), tissue_of(images)
        if not self.by_region:
            return (self.network.attention(evidence, mask) * evidence).sum((1, 2))
        if self.n_classes == 1:
            return _mean(evidence, mask)
        return _mean(evidence.softmax(-1), mask).clamp(min=1e-30).log()  # the share of each class

    def embed(self, images: Tensor) -> Tensor:
        features, mask = self.network.features(images), tissue_of(images)
        if self.by_region:
            return _mean(features, mask)
        weights = self.network.attention(self.network.dense(features), mask)
        return torch.einsum("ryxo,ryxc->roc", weights, features).flatten(1)

    def augment(self, images: Tensor) -> Tensor:
        shift = self.jitter * torch.randn_like(images[:, :1, :1])
        shift[..., -1] = 0
        return images + shift

    def step(self, batch: Batch, stage: str) -> tuple[Tensor, Tensor]:
        if not (self.by_region and self.training and self.n_classes > 1):
            return super().step(batch, stage)
        evidence, mask = self.parts(self.augment(batch["x"])).float(), tissue_of(batch["x"])
        labels = batch["label"][:, None, None].expand_as(mask)
        losses = self.loss(evidence.flatten(0, 2), labels.flatten()).view(*mask.shape, 1)
        return self.logged_mean(_mean(losses, mask)[:, 0], batch, stage), _mean(evidence, mask)

    @torch.no_grad()
    def on_train_start(self) -> None:
        if not self.markers or self.trainer.global_step:
            return
        (bags, labels, peaks), network = self._bags(), self.network
        network.dense.weight.zero_()
        for k, inside in self._sides(labels).items():
            marker = find_marker(bags, inside, attends=not self.by_region)
            gain = max(marker.gain * (1 if self.n_classes > 1 else TO_VALUES), LEAST_GAIN)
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
        if self.by_region or self.n_classes == 1:
            return
        batches = [(self._median_levels(b["x"]), b["label"]) for b in self.training_batches()]
        levels, labels = (torch.cat(each) for each in zip(*batches, strict=True))
        network = self.network
        has_marker = (-network.log_sharpness).exp() > 2 * LEAST_GAIN
        for k in torch.nonzero(has_marker & (network.centred[: self.n_classes] > 0)).flatten():
            others = levels[labels != k, k]
            network.usual_limit[k] = others.mean() + UNUSUAL * others.std()

    def unfamiliar(self, x: Tensor) -> Tensor:
        """A marker that is raised all over a section leaves no healthy tissue to stand out from."""
        raised = self._median_levels(x) > self.network.usual_limit
        called = self(x).argmax(dim=1, keepdim=True)
        return raised.any(dim=1) & ~raised.gather(1, called)[:, 0]

    def _median_levels(self, images: Tensor) -> Tensor:
        return self.network.mix(medians(images))[:, : self.n_classes].float()

    def _sides(self, labels: np.ndarray) -> dict[int, np.ndarray]:
        """For each output, the rows in which it should be high."""
        if self.n_classes > 1:
            return {k: labels == k for k in np.unique(labels)}
        high = TARGETS[self.target].linear(labels)[:, 0] > 0
        return {0: high} if 0 < high.sum() < len(high) else {}

    def _bags(self) -> tuple[list[Bag], np.ndarray, list[int]]:
        """The training rows and their labels, on the peaks that vary most within a section."""
        loader: Any = self.trainer.train_dataloader
        found, labels, each = [], [], max(50, MOST_PATCHES // len(loader.dataset))
        for batch in self.training_batches():
            labels += batch["label"].tolist()
            for image in batch["x"].float().split(1):
                mask = tissue_of(image)
                layers = smoothed(image[..., :-1].permute(0, 3, 1, 2), mask[:, None])
                patches = layers.permute(0, 2, 3, 1)[mask]
                some = patches[:: 1 + len(patches) // each].cpu().numpy()
                found.append((medians(image)[0].cpu().numpy().copy(), some.copy()))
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
