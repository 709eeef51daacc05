"""Checks of the config, the paths and the sheet that need no long import."""

import json
from pathlib import Path
from typing import Any

from mslight.errors import InputError
from mslight.quiet import quiet
from mslight.study.inputs import input_paths, inputs


def check_inputs(config: dict[str, Any], training: bool) -> None:
    data = config["data"]
    if data.get("samples") is None and str(data.get("table")).lower().endswith(".h5ad"):
        data["samples"] = data["table"]  # its `obs`
    if config.get("demo"):
        own = inputs(config).keys() - {"data.weights", "data.library"}
        if given := sorted(key for key in own if key.startswith("data.")):
            raise InputError(
                f"The demo runs on simulated data, so it cannot take {given[0]}. For your own "
                "data, leave demo=true out and set experiment to table, or another."
            )
        if not config.get("simulation"):
            raise InputError("This data type has no simulation, so demo=true cannot run.")
    elif data.get("samples") is None:
        hint = " mslight-prepare data.table=FILE drafts one." if data.get("table") else ""
        raise InputError(f"Give the sample sheet with data.samples=FILE.{hint}")
    check_paths(config)
    if not config.get("demo"):
        _check_sheet(data, training)


def check_model(config: dict[str, Any]) -> None:
    if config["model"] is None:
        raise InputError("Name a trained model's folder, as in model=run1/model.")
    if not Path(str(config["model"])).is_dir():
        raise InputError(f"model={config['model']} is not a folder. Give one such as run1/model.")


def check_paths(config: dict[str, Any]) -> None:
    for key, path in input_paths(config).items():
        if not (path.exists() if key.endswith("weights") else path.is_file()):
            fault = "is a folder" if path.is_dir() else "does not exist"
            raise InputError(f"{key}: {path} {fault} (seen from {Path.cwd()}). Name a file.")


def _check_sheet(data: dict[str, Any], training: bool) -> None:
    from mslight.arguments import checked
    from mslight.cohort import choose_target
    from mslight.io.sheet import read_sheet
    from mslight.targets import Kind

    with quiet():
        sheet = read_sheet(data["samples"], data.get("columns"))
    if sheet.has("order"):
        sheet.numbers("order")
    if training and not sheet.has("regions"):  # whose files hold the labels
        kind = checked("target", data.get("target", "classification"), Kind)
        classes = checked("data.classes", data.get("classes"), list | None)
        choose_target(sheet, kind, classes, data.get("positive"))


def simulate(config: dict[str, Any], folder: Path) -> None:
    """Write the demo's cohort, once for all of a job's processes, and point the config at it."""
    from filelock import FileLock
    from hydra.utils import instantiate

    from mslight.io.files import atomic, write_json
    from mslight.study.output import refuse_overwrite

    record, settings = folder / "simulation.json", {"seed": 0, **config["simulation"]}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock := folder.with_name(".mslight-simulating")):
        made = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {}
        if made.get("settings") != settings or "folder" not in made:
            refuse_overwrite(folder.parent, [folder.name])
            with atomic(folder) as partial:
                partial.mkdir()
                options = instantiate(settings, _partial_=True, _convert_="all")(folder=partial)
                write_json({"settings": settings, "folder": partial, "data": options},
                           partial / record.name)  # fmt: skip
            made = json.loads(record.read_text(encoding="utf-8"))
    lock.unlink(missing_ok=True)
    for key, value in made["data"].items():
        moved = isinstance(value, str) and value.startswith(made["folder"])
        config["data"][key] = (
            str(folder / Path(value).relative_to(made["folder"])) if moved else value
        )
