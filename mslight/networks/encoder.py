"""A frozen timm network that turns each image of a run into a vector."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mslight.errors import InputError
from mslight.networks.backbones import load_backbone, set_size

GRID_MAPS = 32  # feature maps kept for each cell of the grid
_HALVES: dict[str, Any] = {"16": torch.float16, "bf16": torch.bfloat16}
BATCH_PIXELS = {"cpu": 2 * 224**2, "cuda": 128 * 224**2}  # a CPU is fastest within its cache


class FrozenEncoder:
    """Not a Module, so no optimiser or `train()` can reach its weights or its BatchNorm.

    Args:
        name, pretrained, weights, pooling, grid, stage, pixels: As `EncoderSettings` explains them.
        normalize: Whether the images are logs in 0..1, which get the network's own normalisation.
        device: Where it runs.
        precision: Lightning's name. It runs in 16 bits only if that says so.
    """

    def __init__(
        self,
        name: str,
        pretrained: bool,
        weights: str | Path | None,
        pooling: str,
        grid: Sequence[int],
        stage: int,
        pixels: int | None,
        normalize: bool,
        device: str = "cpu",
        precision: str = "32-true",
    ) -> None:
        with torch.random.fork_rng(devices=[]):  # Untrained weights too are the same each time.
            torch.default_generator.manual_seed(0)  # `torch.manual_seed` would reach the GPUs
            self.network: Any = load_backbone(name, pretrained, weights).eval()
        self._timm_config: dict[str, Any] = getattr(self.network, "pretrained_cfg", {})
        if not self._timm_config:
            raise InputError(f"model.encoder={name} is not a timm model. See timm.list_models().")
        self.name, self.pooling, self.grid, self.stage = name, pooling, (grid[0], grid[1]), stage
        self.normalize, self.trained = normalize, pretrained or weights is not None
        self.pixels: int = pixels or self._timm_config["input_size"][-1]
        try:
            set_size(self.network, self.pixels)
            self.network.requires_grad_(False)
            probe = torch.zeros(1, 3, self.pixels, self.pixels)
            maps = self._forward(self.network, probe)
        except (AttributeError, AssertionError, ValueError, IndexError, RuntimeError) as error:
            raise InputError(
                f"{name} cannot run at {self.pixels} pixels with {pooling} pooling ({error}). "
                "Set model.pixels=null, another model.stage, or model.pooling=global."
            ) from None
        mixed = (maps.shape[1], GRID_MAPS) if pooling == "grid" else (0, 0)
        self.mix = torch.randn(mixed, generator=torch.Generator().manual_seed(0))
        self.cells = self.grid if pooling == "grid" else (1, 1)
        self.device = torch.device(device)
        # Raw intensities overflow 16 bits.
        self.half = normalize and _HALVES.get(str(precision).split("-")[0], False)

    def describe(self) -> str:
        origin = "pretrained" if self.trained else "randomly initialised"
        on_grid = "at stage {} on a {} x {} grid".format(self.stage, *self.grid)
        pooled = on_grid if self.pooling == "grid" else "globally"
        return f"a frozen, {origin} {self.name} at {self.pixels} pixels, pooled {pooled}"

    def state(self) -> dict[str, np.ndarray]:
        weights = {"mix": self.mix, **self.network.state_dict()}
        return {key: value.numpy() for key, value in weights.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        weights = {key: torch.tensor(value) for key, value in state.items()}
        self.mix = weights.pop("mix")
        self.network.load_state_dict(weights)

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256()
        for value in self.state().values():
            digest.update(value.tobytes())
        return digest.hexdigest()

    def settings(self) -> dict[str, Any]:
        """All that decides the vectors, for the cache."""
        place = [self.grid, self.stage] if self.pooling == "grid" else []
        return {
            "encoder": [self.name, self._digest, self.pixels, self.half and str(self.half), *place]
        }

    @cached_property
    def _runner(self) -> nn.Module:
        folded = fold_batch_norm(self.network, self.pixels)
        return folded.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def __call__(self, images: np.ndarray) -> np.ndarray:
        """(image, pixels, pixels) to float32 (image, width); a grid flattens as (cell, map)."""
        device = self.device
        batches = torch.from_numpy(images).split(
            max(1, BATCH_PIXELS[device.type] // self.pixels**2)
        )
        vectors = [self._encode(self._runner, batch.to(device)) for batch in batches]
        found = torch.cat(vectors).cpu().numpy()
        if not np.isfinite(found).all():
            raise InputError(f"{self.name} overflows on these images. Choose another encoder.")
        return found

    def _encode(self, network: nn.Module, images: Tensor) -> Tensor:
        x = images[:, None].expand(-1, 3, -1, -1)
        if self.normalize:
            scale = self._timm_config
            mean, std = (x.new_tensor(scale[key]).view(-1, 1, 1) for key in ("mean", "std"))
            x = (x - mean) / std
        x = x.contiguous(memory_format=torch.channels_last)
        with torch.autocast(x.device.type, self.half or None, enabled=bool(self.half)):
            found = self._forward(network, x)
        if self.pooling == "global":
            return found.float()
        cells = functional.adaptive_avg_pool2d(found.float(), self.grid)
        return (cells.permute(0, 2, 3, 1) @ self.mix.to(x.device)).flatten(1)

    def _forward(self, network: Any, x: Tensor) -> Tensor:
        if self.pooling == "global":
            return network(x)
        options = {"indices": [self.stage], "intermediates_only": True, "stop_early": True}
        return network.forward_intermediates(x, **options)[0]


@torch.no_grad()
def fold_batch_norm(network: nn.Module, pixels: int) -> nn.Module:
    """A copy with each BatchNorm merged into the convolution before it, where that is exact."""
    folded = copy.deepcopy(network)
    if not any(isinstance(module, nn.BatchNorm2d) for module in folded.modules()):
        return folded
    probe = torch.rand(1, 3, pixels, pixels, generator=torch.Generator().manual_seed(0))
    pairs, expected = _conv_norm_pairs(folded, probe)
    for conv, name in pairs:
        norm: Any = folded.get_submodule(name)
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight,
            norm.bias,
        )  # fmt: skip
        folded.set_submodule(name, getattr(norm, "act", nn.Identity()))  # timm joins the two
    # Some networks also use a convolution's output elsewhere, or rescale its weights.
    exact = (folded(probe) - expected).abs().max() <= 1e-4 * expected.abs().max()
    return folded if exact else copy.deepcopy(network)


def _conv_norm_pairs(network: nn.Module, probe: Tensor) -> tuple[list[tuple[Any, str]], Tensor]:
    """Convolutions with the name of the BatchNorm that each feeds, and the network's output."""
    names = {module: name for name, module in network.named_modules()}
    pairs: list[tuple[Any, str]] = []
    latest: list[Any] = [None, None]

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            latest[:] = module, output
        elif inputs[0] is latest[1]:
            pairs.append((latest[0], names[module]))

    watched = (module for module in names if isinstance(module, nn.Conv2d | nn.BatchNorm2d))
    hooks = [module.register_forward_hook(note) for module in watched]
    output = network(probe)
    for hook in hooks:
        hook.remove()
    return pairs, output
