"""From a resolved config to the objects that it names."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

from hydra.errors import InstantiationException
from hydra.utils import get_class, instantiate
from pydantic import NonNegativeInt, PositiveInt

from mslight.arguments import checked, checked_arguments, parameters
from mslight.calls.caller import Share
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Estimator
from mslight.estimators.classical import as_estimator
from mslight.estimators.training import Training
from mslight.study.pretrained import Pretrained
from mslight.study.recipe import Importance, Permutation, Recipe

_SWITCHES = dict.fromkeys(("resume", "demo", "report", "calibrate", "learning_curve"), bool)
_PLAIN = {"val_size": float, "baselines": list[str] | None, "save": str, "seed": NonNegativeInt,
          "confidence": Share, **_SWITCHES}  # fmt: skip


def build(node: Any, **options: Any) -> Any:
    try:
        return instantiate(node, _convert_="all", **options)
    except InstantiationException as error:
        raise InputError(str(error).split("\nfull_key")[0]) from None


def factory(node: dict[str, Any], group: str) -> partial:
    """The node's class, with its arguments checked and bound."""
    made = build(node, _partial_=True)
    return partial(made.func, **checked_arguments(made.func, made.keywords, group))


def build_data(config: dict[str, Any]) -> CohortDataModule:
    settings = {key: value for key, value in config["data"].items() if key != "_target_"}
    return get_class(config["data"]["_target_"])(**settings)


def _apart_from_pretrained(config: dict[str, Any]) -> tuple[dict[str, Any], Path | None]:
    """`model.weights` names a backbone's file, or the folder that `mslight-pretrain` wrote."""
    if (weights := config["model"].get("weights")) is None or not Path(str(weights)).is_dir():
        return config, None
    groups = {g: config[g] | {"weights": None} for g in ("model", "data") if "weights" in config[g]}
    return config | groups, Path(str(weights))


def build_recipe(given: dict[str, Any]) -> Recipe:
    config, pretrained = _apart_from_pretrained(given)
    data = build_data(config)
    # A key that the data's config repeats, such as a frozen encoder's, is meant for the data.
    own = parameters(get_class(config["model"]["_target_"]))
    for_others = {"direct", *(config["data"].keys() - own.keys() - {"_target_"})}
    if "weights" not in own and config["model"].get("weights") is None:
        for_others.add("weights")
    model = {key: value for key, value in config["model"].items() if key not in for_others}
    if model.get("network") is not None:
        raise InputError("Each fold builds its own network, so give a subclass of Classifier.")
    direct = config["model"].get("direct") or None
    if direct is not None and direct not in config["stacks"]:
        raise InputError(f"model.direct is {listing(config['stacks'])} or null.")
    return Recipe(
        data=data,
        pretrained=Pretrained.load(pretrained, data) if pretrained else None,
        model=factory(model, "model"),
        stacked=_estimators(config["stacks"][direct]) if direct else {},
        training=_training(config),
        cv=factory(config["cv"], "cv")(),
        estimators=_estimators(config["estimators"]),
        panel=checked("panel.size", config["panel"]["size"], PositiveInt | Literal["auto"] | None),
        importance=Importance(**checked_arguments(Importance, config["importance"], "importance")),
        permutation=Permutation(
            **checked_arguments(Permutation, config["permutation"], "permutation")
        ),
        output=Path(config["output"]),
        config=given,
        **{key: checked(key, config[key], kind) for key, kind in _PLAIN.items()},
    )


def _estimators(nodes: dict[str, Any]) -> dict[str, Estimator]:
    return {name: as_estimator(each) for name, each in build(nodes).items() if each is not None}


def _training(config: dict[str, Any]) -> Training:
    checked("patience", config["patience"], NonNegativeInt | None)
    trainer = build(config["trainer"])
    trainer["max_epochs"] = checked("trainer.max_epochs", trainer.get("max_epochs"), int | None)
    named = build(config.get("callbacks") or {}).values()
    callbacks = [*(trainer.pop("callbacks", None) or ()), *filter(None, named)]
    compiled = checked("compile", config["compile"], bool)
    return Training(trainer, callbacks, compiled, Path(config["output"]))
