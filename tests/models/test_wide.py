import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader

from mslight.estimators.network import start_from
from mslight.models.swath import SwathEnsemble

WIDTH, FIRST = 40, "network.weights.0"


def model(**options):
    return SwathEnsemble(n_classes=2, input_shape=[WIDTH], most_features=4, lr=0, **options)


def fit(network):
    """Features 3, 10, 21 and 37 follow the label, and feature 21 the batch too."""
    x, label = torch.randn(80, WIDTH, generator=torch.Generator().manual_seed(0)), np.arange(80) % 2
    x[1::2, [3, 10, 21, 37]] += 8
    x[40:, 21] += 4
    rows = [{"x": x[n], "label": label[n], "batch": n // 40} for n in range(80)]
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    trainer = Trainer(max_epochs=1, accelerator="cpu", enable_checkpointing=False, **quiet)
    trainer.fit(network, DataLoader(rows, 40))
    return x


def test_pretrained_weights_stay_with_their_features():
    pretrained, trained = model(), model()
    pretrained.before_pretraining()
    weights = {name: each.detach() for name, each in pretrained.named_parameters()}
    start_from(trained, weights)
    fit(trained)
    assert torch.equal(trained.state_dict()[FIRST], weights[FIRST][:, [3, 10, 21, 37]])


def test_weights_of_evenly_spaced_features_go_to_no_others():
    weights = {name: each.detach() for name, each in model().named_parameters()}
    start_from(trained := model(), weights)
    fit(trained)
    same = trained.state_dict()[FIRST][0, :, None, 0] == weights[FIRST][0, :, 0]
    assert same.nonzero().tolist() == [[1, 1]]  # feature 10, of 0, 10, 20 and 30


@pytest.mark.parametrize(("shift", "varies"), [(0, False), (1.7, True)])
def test_training_moves_rows_as_a_batch_would(shift, varies):
    x = fit(trained := model(shift=shift, noise=0))
    hidden = trained.network.train().hidden
    assert (not torch.equal(hidden(x), hidden(x))) == varies
    assert not varies or trained.network.shifts.abs().mean(0).argmax() == 2
