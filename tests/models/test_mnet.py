import pytest
import torch

from mslight.models.mnet import MNet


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
