"""`hydra/sweeper=optuna`. Hydra 1.3's own sweeper is held to Optuna 2, so this one calls Optuna.

Hydra imports every plugin at each start, so Optuna itself is imported only for a search.
"""

from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from omegaconf import OmegaConf

from mslight.errors import InputError

# Searching over these would change who is in the test set.
_DECIDE_THE_SPLIT = ("seed", "cv", "val_size", "simulation", "data.samples", "data.classes",
                     "data.columns")  # fmt: skip


class OptunaSweeper(Sweeper):
    """conf/hydra/sweeper/optuna.yaml explains the arguments."""

    def __init__(self, n_trials: int, n_jobs: int, seed: int, params: Any = None) -> None:
        self.n_trials, self.n_jobs, self.seed, self.params = n_trials, n_jobs, seed, params or {}

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.config, self.hydra_context = config, hydra_context
        self.folder = Path(config.hydra.sweep.dir)
        self.launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> None:
        from mslight.study.output import refuse_overwrite

        try:
            import optuna
        except ImportError:
            raise InputError('A search needs Optuna: pip install ".[optuna]"') from None
        refuse_overwrite(self.folder, ["best.yaml"])
        words = [*(f"{key}={values}" for key, values in self.params.items()), *arguments]
        parsed = OverridesParser.create().parse_overrides(words)
        overrides = list({override.key_or_group: override for override in parsed}.values())
        for key in (o.key_or_group for o in overrides if o.is_sweep_override()):
            if any(f"{key}.".startswith(f"{fixed}.") for fixed in _DECIDE_THE_SPLIT):
                raise InputError(f"A search needs one fixed test set, so {key} cannot vary.")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self.seed))
        launcher: Any = self.launcher
        for first in range(0, self.n_trials, self.n_jobs):
            trials = [study.ask() for _ in range(min(self.n_jobs, self.n_trials - first))]
            jobs = [[_suggest(trial, override) for override in overrides] for trial in trials]
            self.validate_batch_is_legal(jobs)
            for trial, job in zip(trials, launcher.launch(jobs, first), strict=True):
                study.tell(trial, job.return_value)
        best = {"job": study.best_trial.number, "val_log_loss": study.best_value}
        OmegaConf.save(best | {"settings": study.best_params}, self.folder / "best.yaml")
        print(f"Best on validation patients: {self.folder / str(best['job'])} {study.best_params}")


def _suggest(trial: Any, override: Override) -> str:
    key = override.get_key_element()
    if override.is_interval_sweep():
        span: Any = override.value()
        suggest = trial.suggest_int if isinstance(span.start, int) else trial.suggest_float
        value = suggest(key, span.start, span.end, log="log" in span.tags)
    elif override.is_sweep_override():
        value = trial.suggest_categorical(key, list(override.sweep_string_iterator()))
    else:
        return str(override.input_line)
    return f"{key}={value}"
