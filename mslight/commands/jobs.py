"""What training and pretraining do, from start to end, once their cheap checks have passed."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mslight.commands.build import build, build_recipe
from mslight.io.files import write_json
from mslight.progress import rank, say
from mslight.quiet import quiet
from mslight.report.dashboards import log_epoch, log_results, open_dashboard
from mslight.report.page import write_report
from mslight.report.terminal import show_results
from mslight.report.workbook import write_workbook
from mslight.study.output import FINISHED, RESULTS, claim, publish
from mslight.study.pretrain import pretrain_network
from mslight.study.recipe import PANEL
from mslight.study.store import checksum_of
from mslight.study.study import Study


def train(config: dict[str, Any], sweep: Path | None) -> None:
    """Runs in each of the job's processes. Only the first one scores and writes."""
    recipe, first = build_recipe(config), rank() == 0
    make_logger = (
        build(config["logger"], _partial_=True) if first and config.get("logger") else None
    )
    written = RESULTS + recipe.data.Presentation.map_files
    with (
        quiet(),
        claim(recipe.output, written) if first else nullcontext(),
        open_dashboard(make_logger, config, sweep) as logger,
    ):
        study = Study(recipe, partial(log_epoch, logger))
        study.fit()
        if not first:
            return
        results = study.score()
        with publish(recipe.output) as folder:
            study.write(results, folder)
            if recipe.save == PANEL:
                saved = replace(study.saved, checksum=checksum_of(folder / "model"))
                write_workbook(saved, folder / "panel.xlsx")
            if recipe.report:
                write_report(results, folder)
            write_json(results.metrics(), folder / FINISHED)
        study.steps.finish()
        log_results(logger, results, recipe.output)
    show_results(results, recipe.output)


def pretrain(config: dict[str, Any]) -> None:
    """Runs in each of the job's processes."""
    recipe, first = build_recipe(config), rank() == 0
    make_logger = (
        build(config["logger"], _partial_=True) if first and config.get("logger") else None
    )
    with (
        quiet(),
        claim(recipe.output, ["model"]) if first else nullcontext(),
        open_dashboard(make_logger, config, None) as logger,
    ):
        pretrained, curves = pretrain_network(recipe, partial(log_epoch, logger, "pretrain"))
        if first:
            with publish(recipe.output) as folder:
                pretrained.save(folder / "model")
    losses = [logged["train_loss"] for logged in curves if "train_loss" in logged]
    say(
        f"Pretrained on {pretrained.count} samples. "
        f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}."
    )
    say(f"Start from it with model.weights={recipe.output / 'model'}")
