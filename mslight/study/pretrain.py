"""One run of pretraining: read, measure, prepare, and train without labels."""

from collections.abc import Callable
from dataclasses import replace

import torch

from mslight.errors import InputError
from mslight.estimators.base import Logged
from mslight.estimators.network import start_from
from mslight.evaluate.splits import Fold
from mslight.methods.base import Context
from mslight.models.contrastive import Contrastive
from mslight.study import processes
from mslight.study.pretrained import Pretrained
from mslight.study.recipe import Recipe

FEWEST = 8  # samples


def pretrain_network(
    recipe: Recipe, log: Callable[[Logged], None]
) -> tuple[Pretrained, list[Logged]]:
    """The weights, and what their training logged."""
    trainer, before = recipe.training.trainer, recipe.pretrained
    device, precision = processes.device(trainer), trainer.get("precision", "32-true")
    context = Context("pretrain", output=recipe.output, device=device, precision=precision)
    cohort = recipe.data.read(replace(context, axes=before.axes if before else None))
    if len(cohort.study) < FEWEST:
        raise InputError(f"Pretraining needs {FEWEST} samples, and gains only from hundreds.")
    data = recipe.serve(cohort, Fold.of(cohort.study))
    torch.manual_seed(recipe.seed)
    model = recipe.model(**data.shapes | {"n_classes": 2})  # its last layer is not kept
    model.before_pretraining()
    start_from(model, before.state() if before else {})
    example = {key: torch.tensor(each) for key, each in data.inputs(cohort.study[:2]).items()}
    learner = Contrastive(model, example)
    training = replace(recipe.training, trainer=processes.placed(trainer), report=log)
    curves = training.fit(learner, data.replace(), validates=False)
    return Pretrained.of(data, learner.learnt()), curves
