"""What a Lightning user tries first, on every method's DataModule and model."""

import copy
from functools import partial

import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.tuner import Tuner
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, TensorDataset

from mslight.datamodules.barcode import BarcodeDataModule
from mslight.datamodules.swath import SwathDataModule
from mslight.datamodules.table import TableDataModule
from mslight.datamodules.tma import TMADataModule
from mslight.methods.swath.simulate import simulate_swath
from mslight.methods.tma.simulate import simulate_tma
from mslight.models import Classifier, LightMNet
from mslight.models.alexnet import BarcodeNet
from mslight.models.barcode import BarcodeEnsemble
from mslight.models.encoder_head import EncoderHead
from mslight.models.ensemble import Ensemble
from mslight.models.mlp import MLP, IndependentMLP
from mslight.models.mnet import MNet
from mslight.models.spectrum import SpectrumNet
from mslight.models.swath import SwathEnsemble

small_barcode_net = partial(BarcodeNet, "test_resnet", pretrained=False, size=16, grid=4, stage=1)
SMALL_BACKBONE = ("test_resnet", False)  # its name, and whether it is pretrained
MODELS = {
    "mlp": (MLP, [12]),
    "ensemble": (Ensemble, [12]),
    "independent": (IndependentMLP, [12]),
    "frozen_backbone": (small_barcode_net, [3, 4, 4]),
    "trained_backbone": (partial(small_barcode_net, frozen=False), [3, 4, 4]),
    "barcode_ensemble": (partial(BarcodeEnsemble, *SMALL_BACKBONE, size=8, grid=2), [3, 4, 4]),
    "swath_ensemble": (partial(SwathEnsemble, most_features=9), [2, 6]),
    "finetuned": (partial(SwathEnsemble, 1, 0, *SMALL_BACKBONE, grid=[2, 2]), [1, 16, 16]),
    "spectrum": (SpectrumNet, [40]),
    "encoder_head": (EncoderHead, [2, 6]),
    "mnet": (partial(MNet, bottleneck=2), [3, 4, 4]),
}
every_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def trainer(tmp_path, accelerator):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return partial(
        Trainer,
        accelerator=accelerator,
        devices=1,
        default_root_dir=tmp_path,
        max_epochs=2,
        **quiet,
    )


def build(name, **options):
    """A model, and plain loaders of samples whose first third is higher in one class."""
    torch.manual_seed(0)
    make, shape = MODELS[name]
    labels = torch.arange(192) % 2
    x = 0.5 * torch.rand(192, *shape)
    x.view(192, -1)[:, : x[0].numel() // 3] += 0.3 * labels[:, None]
    loaders = [DataLoader(TensorDataset(x[r], labels[r]), 16) for r in (slice(96), slice(96, None))]
    return make(n_classes=2, input_shape=shape, **options), *loaders


@every_model
def test_a_planted_signal_is_learnt_and_without_a_learning_rate_it_is_not(name, trainer):
    def loss(lr):
        model, train, test = build(name, lr=lr)
        fitted = trainer(max_epochs=12, enable_checkpointing=False)
        fitted.fit(model, train)
        return fitted.test(model, test, verbose=False)[0]["test_loss"]

    assert loss(0.01) < 0.4 and loss(0) > 0.6


@every_model
def test_a_checkpoint_loads_as_the_model_that_was_trained(name, trainer, tmp_path):
    scheduler = partial(torch.optim.lr_scheduler.StepLR, step_size=1, gamma=0.5)
    model, train, val = build(name, optimizer=partial(torch.optim.SGD, lr=0.1), scheduler=scheduler)
    assert "val_auc" in trainer().validate(model, val, verbose=False)[0]
    callbacks = [ModelCheckpoint(monitor="val_loss"), monitor := LearningRateMonitor("epoch")]
    fitted = trainer(callbacks=callbacks, logger=CSVLogger(tmp_path), check_val_every_n_epoch=2)
    fitted.fit(model, train, val)
    loaded = type(model).load_from_checkpoint(callbacks[0].best_model_path, weights_only=True)
    assert torch.equal(*(torch.cat(trainer().predict(each, val)) for each in (model, loaded)))
    assert next(iter(monitor.lrs.values())) == [0.1, 0.05]


@every_model
@pytest.mark.parametrize("precision", ["bf16-true", "bf16-mixed", "16-true", "64-true"])
def test_every_precision(name, precision, trainer):
    model, train, val = build(name)
    fitted = trainer(precision=precision, max_epochs=1, enable_checkpointing=False)
    fitted.fit(model, train, val)
    assert torch.cat(fitted.predict(model, val)).isfinite().all()


@every_model
def test_a_network_compiles_as_one_graph(name):
    model, train, _ = build(name)
    x = next(iter(train))[0]
    compiled = torch.compile(model.eval(), backend="eager", fullgraph=True)
    assert torch.allclose(compiled(x), model(x))
    torch.compiler.reset()


def test_a_compiled_model_trains(trainer):
    model, train, val = build("frozen_backbone", lr=0.01)
    trainer().fit(torch.compile(model, backend="eager"), train, val)
    x, labels = val.dataset.tensors
    assert roc_auc_score(labels, model.eval()(x).softmax(1)[:, 1].detach()) > 0.9


@pytest.mark.parametrize("method", ["table", "barcode", "swath", "tma"])
def test_each_pair_runs_with_a_plain_trainer_and_workers(method, serum, trainer, tmp_path):
    table = {"samples": serum / "samples.csv", "table": serum / "peaks.csv"}
    if method == "swath":
        files = simulate_swath(tmp_path, patients=10, windows=1, cycles=30, peptides=60)
        encoder = {"encoder": "test_resnet", "pretrained": False, "pixels": 32, "grid": [2, 2]}
        make, data = EncoderHead, partial(SwathDataModule, **files, **encoder, size=32, jobs=1)
    elif method == "tma":
        files = simulate_tma(tmp_path, patients=10, slides=1, n_peaks=20)
        make, data = MNet, partial(TMADataModule, **files)
    elif method == "barcode":
        make, data = small_barcode_net, partial(BarcodeDataModule, **table)
    else:
        make, data = MLP, partial(TableDataModule, **table)
    data = data(num_workers=1)
    data.prepare_data()
    data.setup()
    model, fitted = make(**data.shapes), trainer(max_epochs=1)
    fitted.fit(model, datamodule=data)
    own = Classifier(network=torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(2)))
    trainer(max_epochs=1).fit(own, datamodule=data)
    assert own.n_classes == 2
    assert torch.cat(fitted.predict(model, datamodule=data)).shape == (len(data.fold.test), 2)
    assert not set(data.cohort.groups[data.fold.test]) & set(data.cohort.groups[data.fold.training])


@pytest.mark.parametrize("finetune, layers", [(1, {"layer2"}), ("all", {"conv1", "layer2"})])
def test_fine_tuning_moves_the_layers_that_were_asked_for(finetune, layers, trainer):
    _, train, _ = build("finetuned")
    sizes = {"n_classes": 2, "input_shape": [1, 16, 16], "grid": [2, 2]}
    model = SwathEnsemble(finetune, 0, *SMALL_BACKBONE, lr=0.1, **sizes)
    before = copy.deepcopy(model.network.reader.backbone.state_dict())
    trainer(max_epochs=1, enable_checkpointing=False).fit(model, train)
    after = model.network.reader.backbone.state_dict()
    moved = {key.split(".")[0] for key in before if not torch.equal(before[key], after[key])}
    assert moved & {"conv1", "layer2"} == layers


def test_the_tuners_rate_and_batch_size_are_used_and_logged(serum, trainer, tmp_path):
    data = TableDataModule(serum / "samples.csv", table=serum / "peaks.csv", batch_size=8, seed=3)
    model = MLP(**data.shapes, optimizer=partial(torch.optim.SGD, lr=0.5))
    fitted = trainer(max_epochs=4, logger=CSVLogger(tmp_path))
    search = {"num_training": 30, "early_stop_threshold": None}
    rate = Tuner(fitted).lr_find(model, datamodule=data, **search).suggestion()
    assert data.train_dataloader().batch_size == 8
    size = Tuner(fitted).scale_batch_size(model, datamodule=data, max_trials=2, steps_per_trial=1)
    fitted.fit(model, datamodule=data)
    assert fitted.optimizers[0].param_groups[0]["lr"] == rate != 0.5
    assert fitted.train_dataloader.batch_size == size != 8
    assert f"lr: {rate}" in (tmp_path / "lightning_logs/version_0/hparams.yaml").read_text()


def test_setup_takes_its_seed_and_shares(serum):
    def split(**options):
        data = TableDataModule(serum / "samples.csv", table=serum / "peaks.csv", **options)
        data.setup()
        return data.fold

    assert list(split().test) != list(split(seed=1).test)
    assert len(split(test_size=0.5).test) > 40 and not len(split(val_size=0).val)


def test_values_train_in_bfloat16(trainer):
    model = LightMNet(n_classes=1, input_shape=[3, 5, 5], target="regression")
    loader = DataLoader(TensorDataset(torch.randn(16, 3, 5, 5), torch.randn(16)), 8)
    fitted = trainer(precision="bf16-true", max_epochs=1, enable_checkpointing=False)
    fitted.fit(model, loader, loader)
    assert fitted.callback_metrics["val_mae"].isfinite()


def test_a_network_without_a_linear_layer_has_an_embedding():
    network = torch.nn.Sequential(torch.nn.Conv1d(3, 2, 4), torch.nn.Flatten())
    assert Classifier(network=network).embed(torch.ones(5, 3, 4)).shape == (5, 12)
