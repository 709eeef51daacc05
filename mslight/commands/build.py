"""From a resolved config to the objects that it names."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from hydra.utils import instantiate

from mslight.commands.words import checked
from mslight.errors import InputError, listing
from mslight.study.recipe import Recipe

_LISTS = ("markers", "covariates", "classes", "exclude")  # where one name may stand for a list
_TYPES = {
    "val_size": float, "patience": int | None, "save": str, "seed": int, "resume": bool,
    "demo": bool, "importance.method": str, "importance.held_out": bool, "importance.seeds": int,
    "importance.top_ten": bool, "permutation.count": int, "trainer.max_epochs": int | None,
}  # fmt: skip


def factory(node: dict[str, Any], group: str) -> partial:
    """The node's class, with its arguments checked and bound."""
    made = instantiate(node, _partial_=True, _convert_="all")
    known = {
        name: parameter.annotation
        for kind in reversed(getattr(made.func, "__mro__", [made.func]))
        for name, parameter in inspect.signature(kind.__init__).parameters.items()
    }
    if unknown := [f"{group}.{key}" for key in made.keywords if key not in known]:
        raise InputError(f"{made.func.__name__} has no setting {listing(unknown)}.")
    for key, value in made.keywords.items():
        value = [value] if key in _LISTS and isinstance(value, str | int) else value
        typed = known[key] is not inspect.Parameter.empty and key != "samples"
        made.keywords[key] = checked(f"{group}.{key}", value, known[key]) if typed else value
    return made


def build_recipe(config: dict[str, Any], sweep: Path | None) -> Recipe:
    plain = ("val_size", "patience", "save", "importance", "permutation", "seed", "resume", "demo")
    logger, baselines = config.get("logger"), config["baselines"]
    for key, kind in _TYPES.items():
        group, _, name = key.rpartition(".")
        checked(key, config.get(group, config).get(name), kind)
    if config["seed"] < 0:
        raise InputError(f"seed={config['seed']} must be a whole number, 0 or more.")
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
