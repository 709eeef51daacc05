import numpy as np
import pytest
import timm
import torch
from torch import nn

from mslight import InputError
from mslight.networks.encoder import FrozenEncoder, fold_batch_norm

IMAGES = np.random.default_rng(0).random((3, 64, 64), np.float32)


def encoder(name="test_resnet", weights=None, pooling="global", stage=2, normalize=True):
    return FrozenEncoder(name, False, weights, pooling, (2, 4), stage, 64, normalize)


def with_statistics(name):
    """An untrained network's BatchNorm does nothing, which would hide a wrong folding."""
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=0)
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var):
                values.uniform_(0.5, 1)
    return network.eval()


@pytest.mark.parametrize("name", ["test_resnet", "mobilenetv2_035", "test_nfnet"])
@pytest.mark.parametrize("normalize", [True, False])
def test_vectors_are_those_of_plain_timm(tmp_path, name, normalize):
    network = with_statistics(name)
    torch.save(network.state_dict(), tmp_path / "weights.pt")
    x = torch.tensor(IMAGES)[:, None].repeat(1, 3, 1, 1)
    if normalize:
        mean, std = (torch.tensor(network.pretrained_cfg[k]).view(3, 1, 1) for k in ("mean", "std"))
        x = (x - mean) / std
    expected = network(x).detach().numpy()
    found = encoder(name, tmp_path / "weights.pt", normalize=normalize)(IMAGES)
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


def test_batch_norm_is_folded_in_a_copy():
    network = with_statistics("test_resnet")
    folded = fold_batch_norm(network, 64)
    kept = [any(isinstance(m, nn.BatchNorm2d) for m in n.modules()) for n in (network, folded)]
    assert kept == [True, False]


def test_a_vector_does_not_depend_on_its_batch():
    frozen = encoder(pooling="grid")
    np.testing.assert_allclose(frozen(IMAGES)[:1], frozen(IMAGES[:1]), atol=1e-4)


def test_the_grid_keeps_position():
    images = np.zeros((2, 64, 64), np.float32)
    images[1, 44:52, 20:28] = 1  # in the second row and second column of cells
    blank, spot = encoder(pooling="grid", stage=1)(images).reshape(2, 2, 4, -1)
    change = abs(spot - blank).sum(axis=2)
    assert np.unravel_index(change.argmax(), change.shape) == (1, 1)


def test_other_weights_have_another_cache_key(tmp_path):
    torch.save(with_statistics("test_resnet").state_dict(), tmp_path / "weights.pt")
    keys = [encoder(weights=w).settings() for w in (None, None, tmp_path / "weights.pt")]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "resnet5000"}, "timm"),
        ({"pooling": "grid", "stage": 9}, "model.stage"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        encoder(**options)


def test_building_an_encoder_leaves_every_random_stream_alone(monkeypatch):
    seeded, before = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    encoder()
    assert not seeded and torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("pooling", "width"), [("grid", 2 * 4 * 32), ("global", 64)])
def test_a_vision_transformer_runs_at_the_size_that_is_asked(pooling, width):
    trained, loaded = (encoder("test_vit", pooling=pooling) for _ in range(2))
    loaded.restore(trained.state())
    assert trained.pixels == 64 and loaded(IMAGES).shape == (3, width)
