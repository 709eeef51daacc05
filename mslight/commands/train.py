"""`mslight-train`, and `mslight.train` for notebooks."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf

from mslight.commands import app
from mslight.commands.checks import check_inputs, simulate
from mslight.commands.words import as_typed
from mslight.errors import InputError

if TYPE_CHECKING:
    from mslight.study.output import Run


def train(overrides: Sequence[str] = ()) -> "Run":
    """Run as `mslight-train` would, given the same words: `train(["experiment=gel", ...])`."""
    try:
        with initialize_config_dir(str(app.CONF), version_base="1.3"):
            config: Any = OmegaConf.to_container(
                compose("train", as_typed(overrides)), resolve=True
            )
    except HydraException as error:
        raise InputError(app.explain(error)) from None
    return _train(config | {"output": str(config["output"])}, sweep=None)


def _train(config: dict[str, Any], sweep: Path | None) -> "Run":
    check_inputs(config, training=True)
    from mslight.progress import say
    from mslight.study.output import FINISHED, Run, refuse_overwrite
    from mslight.study.record import check_same_run

    output = Path(config["output"])
    if not config["resume"]:
        refuse_overwrite(output, [FINISHED])
    app.allow_local_imports()
    if config["demo"]:
        simulate(config, output / "simulated")
    if config["resume"] and (output / FINISHED).exists():
        check_same_run(config, output)
        say(f"{output} is finished already, and is left as it is.")
        return Run(output)
    from mslight.commands import jobs
    from mslight.study.processes import launch

    launch(partial(jobs.train, config, sweep), config["trainer"], config["cv"].get("jobs", 1))
    return Run(output)


def _task(config: dict[str, Any]) -> float | None:
    """Returns what a sweeper may minimise: the log loss on validation patients."""
    hydra = HydraConfig.get()
    sweep = Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else None
    if searching := sweep and "BasicSweeper" not in hydra.sweeper["_target_"]:
        _check_one_test_set(config)
    run = _train(config, sweep)
    from mslight.study.output import FINISHED

    finished = (run.output / FINISHED).exists()  # not yet, in the later processes of torchrun
    if finished and searching and not run.metrics["validation"]:
        raise InputError("A search is scored on validation patients. Set val_size=0.2.")
    return run.metrics["validation"].get("log_loss") if finished else None


def _check_one_test_set(config: dict[str, Any]) -> None:
    cv = config["cv"]
    scheme = cv["_target_"].rpartition(".")[2]
    if not (scheme == "Fixed" or (scheme == "Holdout" and cv["repeats"] == 1)):
        raise InputError(
            "A search needs one fixed test set: with several, one fold's validation patients are "
            "another's test patients. Use cv=holdout with one repeat, or cv=fixed."
        )


def main() -> None:
    app.run_app(_task, app.CONF, "train")
