"""Evidence for each class at each patch of a section, and attention over the patches."""

import torch
from torch import Tensor, nn
from torch.nn import functional

NOWHERE = -1e4  # the attention's logit off the tissue


class PatchNetwork(nn.Module):
    """Takes images (row, y, x, peak + 1) whose last layer is 1 on tissue, and each section's
    median spectrum (row, peak).

    Each output has a `direct` mix of the peaks, averaged over 3 x 3 patches. Beside it, mNet's
    5 x 5 and 3 x 3 convolutions give context; they do not pool, so every patch keeps its place.

    Args:
        peaks: Their number.
        outputs: Classes.
        width: Channels of the convolutions.
    """

    centred: Tensor
    ceiling: Tensor
    usual_limit: Tensor

    def __init__(self, peaks: int, outputs: int, width: int) -> None:
        super().__init__()
        self.outputs = outputs
        self.mix = nn.Linear(peaks, outputs + width, bias=False)  # the direct channels come first
        # For each channel: 1 to see a patch against its section's median, 0 to see it as it is.
        self.register_buffer("centred", torch.zeros(outputs + width))
        # No higher median is taken off, or a section that is all lesion would look healthy.
        self.register_buffer("ceiling", torch.full((outputs + width,), -NOWHERE))
        # For each output: the median above which a section is unlike those of the other classes.
        self.register_buffer("usual_limit", torch.full((outputs,), -NOWHERE))
        self.wide = nn.Conv2d(width, width, 5, padding=2)
        self.narrow = nn.Conv2d(width, width, 3, padding=1)
        self.log_sharpness = nn.Parameter(torch.zeros(outputs))
        self.dense = nn.Linear(outputs + width, outputs)

    def features(self, images: Tensor, median: Tensor) -> Tensor:
        """(row, y, x, channel). Padding changes nothing."""
        mask = tissue_of(images)
        mixed = functional.linear(images, functional.pad(self.mix.weight, (0, 1)))
        usual = self.mix(median).minimum(self.ceiling)
        mixed = mixed - self.centred * usual[:, None, None]
        mixed, mask = (mixed * mask[..., None]).permute(0, 3, 1, 2), mask[:, None]
        context = self.narrow(self.wide(mixed[:, self.outputs :]).relu() * mask).relu()
        direct = smoothed(mixed[:, : self.outputs], mask)
        return torch.cat([direct, context], 1).permute(0, 2, 3, 1)

    def attention(self, evidence: Tensor, mask: Tensor) -> Tensor:
        """Weights (row, y, x, output) that favour the patches with most evidence for an output."""
        logits = (evidence * self.log_sharpness.exp()).masked_fill(~mask[..., None], NOWHERE)
        return logits.flatten(1, 2).softmax(1).view_as(evidence)


def tissue_of(images: Tensor) -> Tensor:
    return images[..., -1] > 0.5


def smoothed(layers: Tensor, mask: Tensor) -> Tensor:
    """The mean over the tissue within 3 x 3, of layers (row, channel, y, x) that are 0 off it."""
    cover = functional.avg_pool2d(functional.pad(mask.to(layers.dtype), (1,) * 4), 3, 1)
    return functional.avg_pool2d(functional.pad(layers, (1,) * 4), 3, 1) / cover.clamp(min=0.1)
