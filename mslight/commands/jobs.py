"""What training and prediction do, from start to end, once their cheap checks have passed."""

from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from mslight.arguments import checked
from mslight.calls.caller import CallOptions
from mslight.commands.build import build, build_recipe
from mslight.io.files import write_csv, write_json
from mslight.progress import rank, say
from mslight.quiet import quiet
from mslight.report.dashboards import log_epoch, log_results, open_dashboard
from mslight.report.explanations import write_explanations
from mslight.report.page import write_report
from mslight.report.terminal import show_prediction, show_results
from mslight.study.maps import locate, write_maps
from mslight.study.output import FINISHED, RESULTS, claim, publish
from mslight.study.predict import predict_cohort
from mslight.study.pretrain import pretrain_network
from mslight.study.saved import call_options, load_model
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


def predict(config: dict[str, Any]) -> None:
    output = Path(config["output"])
    keys = ("recalibrate", "embeddings", "explain", "report")
    switches = {key: checked(key, config[key], bool) for key in keys}
    options = call_options(**{field.name: config[field.name] for field in fields(CallOptions)})
    with quiet(), claim(output, ["predictions.csv", FINISHED]):
        model = load_model(str(config["model"]), config["trust"])
        data = model.measure(accelerator=config["accelerator"], output=output, **config["data"])
        prediction = predict_cohort(model, data, options, switches["recalibrate"])
        model, calls = prediction.model, prediction.calls.samples
        with publish(output) as folder:
            prediction.write(folder)
            if switches["embeddings"]:
                write_csv(model.embeddings(data), folder / "embeddings.csv")
            if switches["explain"]:
                prediction.notes.extend(write_explanations(model, data, calls, folder))
            data.presentation.export_calls(folder, calls)
            located = [locate(model.estimator, data)]
            prediction.notes.extend(write_maps(folder, data, calls, located, prediction.results))
            if prediction.results and switches["report"]:
                write_report(prediction.results, folder)
            write_json(prediction.metrics(), folder / FINISHED)
    show_prediction(prediction, output)
