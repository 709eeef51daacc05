"""From a resolved config to the objects that it names."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from hydra.utils import instantiate

from mslight.errors import InputError, listing
from mslight.study.inputs import FILE_KEYS
from mslight.study.recipe import Recipe

_LISTS = ("markers", "covariates", "classes", "exclude")  # where one name may stand for a list
_NUMERIC = (int, float, int | None, float | None)


def factory(node: dict[str, Any], group: str) -> partial:
    """The node's class, with its arguments bound."""
    options = {key: _as_typed(key, value) for key, value in node.items()}
    made = instantiate(options, _partial_=True, _convert_="all")
    known = {
        name: parameter.annotation
        for kind in getattr(made.func, "__mro__", [made.func])
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
    }
    if unknown := [f"{group}.{key}" for key in made.keywords if key not in known]:
        raise InputError(f"{made.func.__name__} has no setting {listing(unknown)}.")
    _check_numbers({f"{group}.{k}": v for k, v in made.keywords.items() if known[k] in _NUMERIC})
    return made


def _check_numbers(settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        if not isinstance(value, int | float | None):
            raise InputError(f"{key}={value} must be a plain number, such as 5 or 0.2.")


def _as_typed(key: str, value: Any) -> Any:
    if key in FILE_KEYS and isinstance(value, int | float):
        return str(value)
    return [value] if key in _LISTS and isinstance(value, str | int) else value


def build_recipe(config: dict[str, Any], sweep: Path | None) -> Recipe:
    plain = ("val_size", "patience", "save", "importance", "permutation", "seed", "resume", "demo")
    logger, baselines = config.get("logger"), config["baselines"]
    if not isinstance(config["seed"], int) or config["seed"] < 0:
        raise InputError(f"seed={config['seed']} must be a whole number, 0 or more.")
    counts = {"trainer": "max_epochs", "importance": "seeds", "permutation": "count"}
    _check_numbers({f"{group}.{key}": config[group].get(key) for group, key in counts.items()})
    _check_numbers({key: config[key] for key in ("val_size", "patience")})
    return Recipe(
        data=factory(config["data"], "data"),
        model=factory(config["model"], "model"),
        cv=factory(config["cv"], "cv")(),
        trainer=instantiate(config["trainer"], _convert_="all"),
        logger=instantiate(logger, _partial_=True, _convert_="all") if logger else None,
        baselines=[baselines] if isinstance(baselines, str) else baselines,
        output=Path(config["output"]),
        sweep=sweep,
        config=config,
        **{key: config[key] for key in plain},
    )
