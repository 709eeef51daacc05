"""A job's curves and scores, sent to one of Lightning's loggers. No sample or patient id is."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.image import imread
from pytorch_lightning.loggers import Logger, TensorBoardLogger, WandbLogger
from pytorch_lightning.loggers.logger import DummyLogger
from requests.utils import get_netrc_auth

from mslight.evaluate.results import Results
from mslight.progress import say
from mslight.report import figures
from mslight.study.inputs import without_private
from mslight.study.output import own_folder


class Wandb(WandbLogger):
    """One run per job, without wandb's own capture of paths, the console and the machine.

    Args:
        save_dir: Where wandb keeps its files.
        offline: Send nothing. Without an API key, nothing is sent either way.
        options: Those of Lightning's `WandbLogger`, and of `wandb.init`.
    """

    def __init__(self, save_dir: str, offline: bool = False, **options: Any) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        settings = wandb.Settings(
            console="off", silent=True, save_code=False, disable_git=True, disable_code=True,
            x_disable_meta=True, x_disable_machine_info=True, x_disable_stats=True,
            x_save_requirements=False, host="",
        )  # fmt: skip
        # What `wandb offline`, `wandb disabled` and the environment have set. We only hold back.
        own = wandb.setup(settings).settings
        if own.mode not in ("offline", "dryrun", "disabled"):
            has_key = own.api_key or own.identity_token_file or get_netrc_auth(own.base_url)
            if not has_key and not offline:
                say(f"wandb has no API key, so it logs offline, to {save_dir}/wandb.")
            if offline or not has_key:
                settings.mode = "offline"
        run = wandb.init(dir=save_dir, settings=settings, reinit="create_new", **options)
        run.define_metric("*", step_metric="trainer/global_step")
        super().__init__(save_dir=save_dir, experiment=run)

    def finalize(self, status: str) -> None:
        self.experiment.finish(exit_code=int(status != "success"))


@contextmanager
def open_dashboard(
    make: Callable[..., Logger] | None, config: dict[str, Any], sweep: Path | None
) -> Iterator[Logger]:
    if make is None:
        yield DummyLogger()
        return
    options = {"save_dir": str(own_folder(Path(config["output"]), "logs"))}
    if sweep and config["logger"].get("group", "") is None:  # named without giving its path away
        options["group"] = "sweep-" + hashlib.sha256(bytes(sweep.resolve())).hexdigest()[:8]
    logger, status = make(**options), "failed"
    try:
        logger.log_hyperparams(_public(config))
        yield logger
        status = "success"
    finally:
        logger.finalize(status)


def log_epoch(logger: Logger, fold: str, logged: dict[str, float]) -> None:
    curves = {f"{fold}/{name}": value for name, value in logged.items() if name != "epoch"}
    logger.log_metrics(curves, step=int(logged["epoch"]))


def log_results(logger: Logger, results: Results, output: Path) -> None:
    scores = {
        f"test/{model}/{metric}": score["value"]
        for model, metrics in results.scores.items()
        for metric, score in metrics.items()
    }
    validation = results.network.validation if results.network else {}
    scores |= {f"val/{name}": value for name, value in validation.items()}
    logger.log_metrics({name: value for name, value in scores.items() if pd.notna(value)}, step=0)
    for name in figures.FOR_DASHBOARDS:
        if not (file := output / "figures" / f"{name}.png").exists():  # another target's
            continue
        image = imread(file)
        if isinstance(logger, WandbLogger):
            logger.log_image(name, [(255 * image).astype("uint8")])
        elif isinstance(logger, TensorBoardLogger):
            logger.experiment.add_image(name, image, dataformats="HWC")
    if isinstance(logger, WandbLogger):
        logger.experiment.summary["findings"] = [each.code for each in results.all_findings]


def _public(config: Any) -> Any:
    """The config without file names. A path can sit under any key of a user's own class."""
    if isinstance(config, dict):
        return {k: _public(v) for k, v in without_private(config).items() if k != "output"}
    if isinstance(config, list):
        return [_public(value) for value in config]
    is_path = isinstance(config, str) and (
        "/" in config or "\\" in config or os.path.isfile(config)
    )
    return "(path)" if is_path else config
