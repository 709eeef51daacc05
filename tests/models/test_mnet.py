import pytest
import torch
from pytorch_lightning import Trainer
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, TensorDataset

from mslight.models.mnet import LightMNet, MNet


def test_published_convolutions_have_the_published_parameter_count():
    model = MNet(n_classes=2, input_shape=(205, 14, 14))
    assert sum(p.numel() for p in model.network.convolutions.parameters()) == 557_650


@pytest.mark.parametrize("shape", [(1, 3, 3), (7, 13, 13), (20, 28, 28)])
@pytest.mark.parametrize("options", [{}, {"bottleneck": 4, "average": True}])
def test_any_channel_count_and_core_size(shape, options):
    model = MNet(n_classes=3, input_shape=shape, **options)
    assert model(torch.randn(2, *shape)).shape == (2, 3)


@pytest.mark.parametrize(("rotate", "flip", "views"), [(0, 0, 1), (1, 0, 4), (1, 1, 8)])
def test_augmentation_gives_every_turn_and_flip(rotate, flip, views):
    torch.manual_seed(0)
    model = MNet(rotate, flip, n_classes=2, input_shape=(2, 3, 3))
    cores = model.augment(torch.arange(18.0).reshape(1, 2, 3, 3).repeat(200, 1, 1, 1))
    assert len(cores.unique(dim=0)) == views
    assert (cores[:, 1] - cores[:, 0] == 9).all()  # channels turn together


@pytest.mark.parametrize("pattern", ["patches", "together"])
def test_the_light_network_learns_an_arrangement_that_leaves_the_means_alike(pattern):
    torch.manual_seed(0)
    labels, noise = torch.arange(200) % 2, torch.randn(200, 12, 8, 8)
    cores = 3 * torch.nn.functional.avg_pool2d(noise, 3, 1, 1)
    if pattern == "patches":  # the same values, scattered
        cores[::2, :3] = cores[::2, :3].flatten(2)[..., torch.randperm(64)].view(-1, 3, 8, 8)
    else:
        cores[::2, 1:4] = (cores[::2, 1:4] + cores[::2, :1]) / 2**0.5
    model = LightMNet(n_classes=2, input_shape=(12, 8, 8), lr=0.004)
    silent = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    loader = DataLoader(TensorDataset(cores[:120], labels[:120]), 16, shuffle=True)
    Trainer(max_epochs=6, accelerator="cpu", **silent).fit(model, loader)
    logits = model.eval()(cores[120:]).detach()
    assert roc_auc_score(labels[120:], logits[:, 1] - logits[:, 0]) > 0.9
