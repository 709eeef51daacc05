"""Image networks by name, with the weights that were asked for or an error."""

import pickle
from functools import lru_cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from mslight.errors import InputError, listing


def load_backbone(name: str, pretrained: bool, weights: str | Path | None = None) -> nn.Module:
    """torchvision's `alexnet` or any timm model, less its last layer. `weights` wins."""
    network = _create(name, pretrained=False)
    if weights is not None or pretrained:
        state = _pretrained(name) if weights is None else _read(Path(weights))
        # Only training reads BatchNorm's counter, and files converted from elsewhere lack it.
        wanted = {k: v for k, v in network.state_dict().items() if "num_batches_tracked" not in k}
        if unfit := [k for k in wanted if k not in state or state[k].shape != wanted[k].shape]:
            raise InputError(
                f"{weights} does not hold weights for {name}: {listing(unfit, 3)} are missing or "
                "of another shape. Give a state dict saved from that network."
            )
        network.load_state_dict({key: state[key] for key in wanted}, strict=False)
    return network


def fixed_size(network: nn.Module) -> int | None:
    """The one side in pixels that a network such as a vision transformer takes."""
    config = getattr(network, "pretrained_cfg", {})
    return config["input_size"][-1] if config.get("fixed_input_size") else None


def set_size(network: Any, pixels: int) -> None:
    """Make a network of a fixed size take another, by resampling its position embedding."""
    if fixed_size(network) not in (None, pixels):
        network.set_input_size(img_size=(pixels, pixels))


def _create(name: str, pretrained: bool) -> nn.Module:
    import timm  # takes seconds, which a model without a backbone is spared
    import torchvision

    if name == "alexnet":
        network = torchvision.models.alexnet()
        if pretrained:
            weights = torchvision.models.AlexNet_Weights.IMAGENET1K_V1
            network.load_state_dict(weights.get_state_dict(progress=False, weights_only=True))
        network.classifier[-1] = nn.Identity()
        return network
    if not timm.is_model(name) or ":" in name:
        raise InputError(f"{name!r} is not alexnet or a timm model. See timm.list_models().")
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0)
    except RuntimeError as error:  # an unknown tag after the dot
        raise InputError(f"{name}: {error} {_CHOICES}") from None


_CHOICES = (
    "Give a file with model.weights=FILE, name another network, or train from scratch with "
    "model.pretrained=false where the model offers it."
)


@lru_cache(maxsize=1)
def _pretrained(name: str) -> dict[str, torch.Tensor]:
    try:
        # Fetched once for all folds, so it must not shift the first fold's random numbers.
        with torch.random.fork_rng(devices=[]):
            return _create(name, pretrained=True).state_dict()
    except InputError:
        raise
    except Exception as error:  # each download library has errors of its own
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"The pretrained weights of {name} cannot be fetched ({cause}). {_CHOICES}"
        ) from None


def _read(path: Path) -> dict[str, torch.Tensor]:
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, RuntimeError, EOFError, TypeError, pickle.UnpicklingError, SafetensorError):
        raise InputError(
            f"{path} is not a readable state dict. Give a .safetensors file, or one written by "
            "torch.save(network.state_dict(), ...)."
        ) from None
