"""Where a job's curves and scores are logged. Nothing here sees a sample or patient id."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from pytorch_lightning.loggers import Logger

from mslight.evaluate.results import Results
from mslight.progress import say
from mslight.report import figures
from mslight.study.inputs import without_private
from mslight.study.output import own_folder
from mslight.study.recipe import Recipe


class Dashboard:
    """Logs nothing; the processes after the first use this one."""

    def start(self, config: dict[str, Any], sweep: Path | None) -> None: ...

    def epoch(self, fold: str, metrics: dict[str, float]) -> None: ...

    def results(self, results: Results) -> None: ...

    def close(self, failed: bool) -> None: ...


class LightningDashboard(Dashboard):
    """Any of Lightning's loggers."""

    def __init__(self, logger: Logger) -> None:
        self.logger = logger

    def start(self, config: dict[str, Any], sweep: Path | None) -> None:
        self.logger.log_hyperparams(config)

    def epoch(self, fold: str, metrics: dict[str, float]) -> None:
        curves = {f"{fold}/{name}": value for name, value in metrics.items() if name != "epoch"}
        self.logger.log_metrics(curves, step=int(metrics["epoch"]))

    def results(self, results: Results) -> None:
        self.logger.log_metrics(_final_scores(results), step=0)

    def close(self, failed: bool) -> None:
        self.logger.finalize("failed" if failed else "success")


class Wandb(Dashboard):
    """One wandb run per job. wandb's own capture is off: it would send paths and console text."""

    def __init__(self, save_dir: str, offline: bool = False, **options: Any) -> None:
        self.folder, self.offline, self.options = Path(save_dir), offline, options

    def start(self, config: dict[str, Any], sweep: Path | None) -> None:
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
            keyless = not _has_wandb_key(own)
            if keyless and not self.offline:
                say(f"wandb has no API key, so it logs offline, to {self.folder / 'wandb'}.")
            if keyless or self.offline:
                settings.mode = "offline"
        group = self.options.pop("group", None) or (_sweep_name(sweep) if sweep else None)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.run = wandb.init(
            dir=self.folder, config=config, group=group, settings=settings, reinit="create_new",
            **self.options,
        )  # fmt: skip

    def epoch(self, fold: str, metrics: dict[str, float]) -> None:
        if metrics["epoch"] == 0:
            self.run.define_metric(f"{fold}/*", step_metric=f"{fold}/epoch")
        self.run.log({f"{fold}/{name}": value for name, value in metrics.items()})

    def results(self, results: Results) -> None:
        import wandb

        pictures = [figures.roc(results), figures.confusion(results)]
        plots = {p.name: wandb.Image(str(p.save(self.folder))) for p in pictures}
        self.run.log(_final_scores(results) | plots)
        self.run.summary["findings"] = [finding.code for finding in results.all_findings]

    def close(self, failed: bool) -> None:
        self.run.finish(exit_code=int(failed))


def _has_wandb_key(settings: Any) -> bool:
    """The places where wandb looks before it prompts."""
    from requests.utils import get_netrc_auth

    given = settings.api_key or settings.identity_token_file
    return bool(given) or get_netrc_auth(settings.base_url) is not None


def _sweep_name(sweep: Path) -> str:
    """Names a sweep without giving its path away."""
    return "sweep-" + hashlib.sha256(str(sweep.resolve()).encode()).hexdigest()[:8]


def _final_scores(results: Results) -> dict[str, Any]:
    scores = {
        f"test/{model}/{metric}": score["value"]
        for model, metrics in results.scores.items()
        for metric, score in metrics.items()
    }
    scores |= {f"val/{name}": value for name, value in results.extras["validation"].items()}
    return {name: value for name, value in scores.items() if pd.notna(value)}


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


@contextmanager
def open_dashboard(recipe: Recipe | None) -> Iterator[Dashboard]:
    if recipe is None or recipe.logger is None:
        yield Dashboard()
        return
    logger = recipe.logger(save_dir=str(own_folder(recipe.output, "logs")))
    dashboard = logger if isinstance(logger, Dashboard) else LightningDashboard(logger)
    dashboard.start(_public(recipe.config), recipe.sweep)
    failed = True
    try:
        yield dashboard
        failed = False
    finally:
        dashboard.close(failed)
