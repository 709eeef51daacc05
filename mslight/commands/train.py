"""`mslight-train`, and `mslight.train` for notebooks."""

import shlex
from collections.abc import Mapping, Sequence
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
    from mslight.study.run import Run


def train(
    overrides: str | Sequence[str] = (),
    *,
    samples: Any = None,
    table: Any = None,
    spectra: Mapping[Any, Any] | None = None,
    config_dir: str | Path | None = None,
) -> "Run":
    """Run as `mslight-train` would, given the same words: `train(["experiment=gel", ...])`.

    Args:
        overrides: The words, in a list or in one string.
        samples: The sample sheet: a file, a DataFrame or AnnData. A DataFrame's ids are in its
            `sample` column, or else its index.
        table: The table: a file, a DataFrame whose index holds the ids, an array in the sheet's
            order, or AnnData. Several come in a list, or in a dict by name. AnnData alone is both
            the sheet and the table. The experiment is `table` unless the words name another.
        spectra: For `experiment=spectra`: by id, a `Spectrum` or a pair (m/z, intensity).
        config_dir: A folder of your own configs, as `--config-dir` takes.

    Returns:
        The finished run, which a notebook shows as its scores and its report.
    """
    from mslight.io.memory import InMemorySpectra, as_sheet, as_table, is_anndata

    words = shlex.split(overrides) if isinstance(overrides, str) else list(overrides)
    samples = table if samples is None and is_anndata(table) else samples
    table = samples if table is None and is_anndata(samples) else table
    if not any(word.lstrip("+~").startswith("experiment") for word in words):
        if spectra is not None:
            words.insert(0, "experiment=spectra")
        elif table is not None:
            words.insert(0, "experiment=table")
    config = compose_config(words, config_dir)
    given = {"samples": as_sheet(samples), "table": as_table(table)}
    given["spectra"] = None if spectra is None else InMemorySpectra(spectra)
    config["data"] |= {key: value for key, value in given.items() if value is not None}
    return _train(config, sweep=None)


def compose_config(words: Sequence[str], config_dir: str | Path | None = None) -> dict[str, Any]:
    """The resolved config that `mslight-train` would have, given those words."""
    if config_dir is not None:
        if not Path(config_dir).is_dir():
            raise InputError(f"config_dir={config_dir} is not a folder (seen from {Path.cwd()}).")
        words = [*words, f"hydra.searchpath=['file://{Path(config_dir).resolve().as_posix()}']"]
    try:
        with initialize_config_dir(str(app.CONF), version_base="1.3"):
            config: Any = OmegaConf.to_container(compose("train", as_typed(words)), resolve=True)
    except HydraException as error:
        raise InputError(app.explain(error)) from None
    return config | {"output": str(config["output"])}


def _train(config: dict[str, Any], sweep: Path | None) -> "Run":
    check_inputs(config, training=True)
    from mslight.progress import say
    from mslight.study.output import FINISHED, refuse_overwrite
    from mslight.study.record import check_same_run
    from mslight.study.run import Run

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
