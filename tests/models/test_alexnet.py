import numpy as np
import pytest
import timm
import torch
import torchvision
from pytorch_lightning import Trainer
from safetensors.torch import load_file

import mslight
from mslight import InputError
from mslight.datamodules.barcode import BarcodeDataModule
from mslight.models.alexnet import BarcodeNet


@pytest.fixture
def data(serum):
    data = BarcodeDataModule(samples=serum / "samples.csv", table=serum / "peaks.csv")
    data.setup()
    return data


def fit(model, data, epochs):
    trainer = Trainer(
        max_epochs=epochs, accelerator="cpu", logger=False, enable_checkpointing=False
    )
    trainer.fit(model, datamodule=data)
    return trainer


def test_a_frozen_backbone_stays_as_it_was_and_runs_once(data):
    model = BarcodeNet("resnet18", size=32, **data.shapes)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    images = []
    model.reader.backbone.conv1.register_forward_hook(lambda _, x, y: images.append(len(y)))
    trainer = fit(model, data, epochs=3)
    changed = {k for k, value in model.state_dict().items() if not torch.equal(value, before[k])}
    assert changed == {"last.weight", "last.bias"} and sum(images) == len(data.fold.training)
    assert before["reader.backbone.bn1.running_mean"].any()  # pretrained
    assert torch.cat(trainer.predict(model, datamodule=data)).shape == (len(data.fold.test), 2)


def test_fine_tuning_trains_every_layer(data):
    model = BarcodeNet(pretrained=False, frozen=False, size=64, optimizer="sgd", **data.shapes)
    before = model.reader.backbone.features[0].weight.clone()
    fit(model, data, epochs=1)
    assert not torch.equal(before, model.reader.backbone.features[0].weight)


@pytest.mark.parametrize("backbone", ["alexnet", "test_resnet"])
def test_on_a_grid_every_parameter_gets_a_gradient(backbone):
    options = {"pretrained": False, "frozen": False, "size": 64, "grid": 2}
    model = BarcodeNet(backbone, **options, n_classes=2, input_shape=[3, 5, 5])
    model(torch.rand(2, 3, 5, 5)).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_a_fixed_size_backbone_and_weights_without_counters(tmp_path):
    shapes = {"n_classes": 2, "input_shape": [3, 5, 5]}
    assert BarcodeNet("test_vit", pretrained=False, **shapes)(torch.rand(1, 3, 5, 5)).shape == (
        1,
        2,
    )
    state = timm.create_model("test_resnet").state_dict()
    torch.save({k: v for k, v in state.items() if "tracked" not in k}, tmp_path / "weights.pt")
    model = BarcodeNet("test_resnet", weights=tmp_path / "weights.pt", **shapes)
    assert torch.equal(model.reader.backbone.conv1[0].weight, state["conv1.0.weight"])


def test_the_published_recipe_with_weights_from_a_file(quick, serum, tmp_path):
    weights = torchvision.models.alexnet().state_dict()
    torch.save(weights, tmp_path / "alexnet.pt")
    words = [f"model.weights={tmp_path}/alexnet.pt", "model.size=64", "cv=holdout"]
    run = mslight.train(quick("experiment=barcode_paper", *words, f"output={tmp_path}/run"))
    (tmp_path / "alexnet.pt").unlink()
    saved = load_file(run.output / "model/network.safetensors")
    assert torch.equal(saved["reader.backbone.features.0.weight"], weights["features.0.weight"])
    calls = mslight.load_model(run.output / "model").predict(
        serum / "samples.csv", serum / "peaks.csv"
    )
    assert np.allclose(calls["p_case"] + calls["p_control"], 1) and len(calls) == 93


def test_weights_that_cannot_be_had_are_an_error(data, tmp_path, monkeypatch):
    def offline(*args, **options):
        raise OSError("no network")

    monkeypatch.setattr(torchvision.models.WeightsEnum, "get_state_dict", offline)
    with pytest.raises(InputError, match="model.weights=FILE.*model.pretrained=false"):
        BarcodeNet(**data.shapes)
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pt")
    with pytest.raises(InputError, match="does not hold weights for alexnet"):
        BarcodeNet(weights=tmp_path / "other.pt", **data.shapes)
