"""One suite of checks, for every model that conf/ names, as a run builds it."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Trainer
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily

from mslight.cohort import Cohort, Measurements
from mslight.commands.app import CONF
from mslight.commands.build import build_recipe
from mslight.commands.train import compose_config
from mslight.datamodules import CohortDataModule
from mslight.estimators import Network
from mslight.estimators.base import load_estimator, save_estimator
from mslight.estimators.network import start_from
from mslight.estimators.training import Training
from mslight.evaluate.metrics import auc
from mslight.evaluate.splits import Fold
from mslight.io.sheet import read_sheet
from mslight.methods.base import Prepared
from mslight.models.contrastive import Contrastive
from mslight.study.store import Registry
from mslight.targets import Classes

BACKBONE = "model.backbone=test_resnet model.pretrained=false model.size=16 model.grid=2"
# Each model's experiment, the shape of its input, and words that make it small and quick.
MODELS = {
    "alexnet": ("barcode", (3, 4, 4), f"{BACKBONE} model.stage=1 model.frozen=false"),
    "attention": ("tissue", (5, 5, 7), ""),
    "barcode_grid": ("barcode", (3, 4, 4), BACKBONE),
    "encoder_head": ("swath_paper", (2, 12), "model.hidden=8"),
    "ensemble": ("table", (24,), ""),
    "mlp": ("table", (24,), ""),
    "mlp_independent": ("table", (24,), ""),
    "mlp_regularised": ("table", (24,), ""),
    "mnet": ("tma", (3, 4, 4), "model.bottleneck=2"),
    "mnet_light": ("tma", (6, 4, 4), ""),
    "spectrum_cnn": ("spectra", (48,), ""),
    "spectrum_mlp": ("spectra", (48,), ""),
    "swath_ensemble": ("swath", (2, 12), "model.most_features=16"),
}
every_model = pytest.mark.parametrize("name", MODELS)


def test_every_model_is_listed():
    assert {file.stem for file in CONF.glob("model/*.yaml")} == {*MODELS, "classifier"}


@dataclass(frozen=True, kw_only=True)
class Given(Prepared):
    x: np.ndarray
    others: dict

    def inputs(self, rows):
        return self.x[rows]

    def extras(self, rows):
        return {key: each[rows] for key, each in self.others.items()}


def planted(name, effect=1.0):
    """48 patients in duplicate, and 48 to test. Every other value of one class is raised."""
    rng, patients = np.random.default_rng(0), np.r_[np.arange(48).repeat(2), 48 + np.arange(48)]
    shape, labels, others = MODELS[name][1], patients % 2, {}
    x = (rng.normal(size=(96, *shape))[patients] + rng.normal(0, 0.05, (144, *shape))).astype("f4")
    x.reshape(144, -1)[:, : x[0].size // 2] += effect * labels[:, None]
    if name == "attention":
        x[..., :2] += effect * labels[:, None, None, None]
        x[..., -1], others = 1, {"median": np.median(x[..., :-1], axis=(1, 2))}
    if name == "swath_ensemble":
        others = {"peaks": rng.normal(size=(96, 8)).astype("f4")[patients]}
        others["peaks"][:, :3] += 1.5 * effect * labels[:, None]
    sheet = read_sheet(pd.DataFrame(index=range(144)))
    measured = Measurements(sheet=sheet, table=x.reshape(144, -1), features=pd.DataFrame())
    cohort = Cohort(measured, Classes(["a", "b"], "b"), labels, patients)
    data = CohortDataModule(Path(), batch_size=16).for_fold(
        cohort, Fold.of(np.arange(96), np.arange(96, 144))
    )
    return data.replace(prepared=Given(values=measured.table, x=x, others=others))


def network(name, accelerator="cpu", epochs=8, lr=0.02):
    experiment, _, words = MODELS[name]
    words = [f"experiment={experiment}", f"model={name}", f"model.lr={lr}", *words.split()]
    make = build_recipe(compose_config([*words, "data.samples=s.csv", "scheduler=null"])).model
    make.keywords.update({"n_peaks": 8} if name == "swath_ensemble" else {})
    return Network(make, Training({"max_epochs": epochs, "accelerator": accelerator, "devices": 1}))


@every_model
def test_it_learns_loads_to_the_same_numbers_and_is_not_rewritten(name, accelerator, tmp_path):
    data = planted(name)
    fitted, rows = network(name, accelerator).fit(data, 0), data.fold.test
    found = fitted.predict(data, rows)
    assert auc(found, data.cohort.labels[rows]) > 0.85
    loaded = load_estimator(tmp_path, save_estimator(fitted, tmp_path), Registry([]))
    assert loaded.predict(data, rows) == pytest.approx(found, abs=1e-6)

    # A second fit, from a checkpoint and on other data, starts where the first one ended.
    trainer = Trainer(accelerator="cpu", max_epochs=1, logger=False, enable_checkpointing=False)
    trainer.strategy.connect(fitted.model)
    trainer.save_checkpoint(tmp_path / "it.ckpt")
    again = type(fitted.model).load_from_checkpoint(tmp_path / "it.ckpt", lr=0).train()
    for module in again.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.eval()
    trainer.fit(again, data.replace(fold=Fold.of(rows[:20])).train_dataloader())
    assert replace(fitted, model=again.eval()).predict(data, rows) == pytest.approx(found, abs=1e-5)


@every_model
def test_held_out_patients_were_not_seen(name, accelerator):
    """Labels are noise, and duplicates nearly alike: a fit that saw a patient would know them."""
    data, epochs = planted(name, effect=0), 15 if "ensemble" in name else 3
    held_out = network(name, accelerator, epochs).fit(data, 0).held_out(data, 0)
    assert auc(held_out, data.cohort.labels[:96]) < 0.72


@every_model
def test_pretrained_weights_go_back_to_the_same_features(name):
    data, make = planted(name), network(name).make
    inputs = {key: torch.tensor(each) for key, each in data.inputs(np.arange(8)).items()}
    torch.manual_seed(0)
    (pretrained := make(**data.shapes)).before_pretraining()
    weights = Contrastive(pretrained, inputs).learnt()
    torch.manual_seed(1)
    start_from(fresh := make(**data.shapes), weights)
    if name == "swath_ensemble":  # it keeps only some features
        kept, first = fresh.network.kept, pretrained.network.weights[0]
        assert torch.equal(fresh.network.weights[0], first[:, kept])
    else:
        if name == "barcode_grid":  # the backbone is frozen, and here it is random
            fresh.frozen_reader = pretrained.frozen_reader
        assert torch.allclose(fresh.eval().embed(**inputs), pretrained.eval().embed(**inputs))


@every_model
def test_no_tensor_stays_behind_on_the_cpu(name, monkeypatch):
    """Fake tensors have no values, but refuse to meet those of another device.

    Autograd asks the driver about a CUDA device, so the backward pass is on a fake `meta` one.
    """
    data = planted(name)
    data = data.replace(fold=Fold.of(np.arange(32)))
    model, batch = network(name, epochs=1).fit(data, 0).model, next(iter(data.train_dataloader()))
    draw, mode = torch.randint, FakeTensorMode(allow_non_fake_inputs=True)

    def real_draw(*arguments):  # a model may choose its augmentations on the CPU
        with unset_fake_temporarily():
            return draw(*arguments).numpy()

    def on(device):
        def faked(tensor):
            return FakeTensor(mode, tensor.detach().to("meta"), torch.device(device))

        moved = copy.deepcopy(model).train()
        moved.log = lambda *_, **__: None
        for module in moved.modules():
            for key, each in module.named_parameters(recurse=False):
                module._parameters[key] = faked(each).requires_grad_(each.requires_grad)
            module._buffers |= {k: faked(v) for k, v in module.named_buffers(recurse=False)}
        return moved, {key: faked(each) for key, each in batch.items()}

    monkeypatch.setattr(torch, "randint", real_draw)
    (forward, on_cuda), (backward, on_meta) = on("cuda:0"), on("meta")
    with mode:
        assert forward.training_step(on_cuda).is_cuda
        assert forward.eval()(**forward.inputs(on_cuda)).is_cuda
        backward.training_step(on_meta).backward()
    assert all(each.grad is not None for each in backward.parameters() if each.requires_grad)


def test_an_ensemble_learns_to_ignore_how_batches_differ():
    """The first feature tells the classes only through the batch; the second does so truly."""
    data, rng = planted("ensemble", effect=0), np.random.default_rng(1)
    labels, x = data.cohort.labels, data.prepared.x
    batch = np.where(rng.random(144) < 0.85, labels, 1 - labels)
    x[:, 0], x[:, 1] = 2 * batch - 1, x[:, 1] + 1.5 * labels - 0.75
    data.cohort.sheet.frame["batch"] = batch.astype(str)

    def reliance(shift):
        (estimator := network("ensemble", epochs=25)).make.keywords["shift"] = shift
        outputs = np.ones(48, int)
        return (
            estimator.fit(data, 0)
            .explain(data, data.fold.test, outputs, "sensitivity")[:, 0]
            .mean()
        )

    assert reliance(1.7) < 0.5 * reliance(0)
