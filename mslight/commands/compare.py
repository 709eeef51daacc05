"""`mslight-compare`: rank runs, or the jobs of a sweep."""

from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.errors import InputError


def _compare(config: dict[str, Any]) -> None:
    runs = config["runs"] if isinstance(config["runs"], list) else [config["runs"]]
    folders = _find_runs([Path(str(run)) for run in runs])
    from mslight.report.compare import compare_runs

    compare_runs(folders, config["model"], Path(config["output"]))


def _find_runs(given: list[Path]) -> list[Path]:
    folders = []
    for folder in given:
        files = [*folder.glob("config.yaml")] or sorted(folder.glob("*/config.yaml"))
        if not (finished := [f.parent for f in files if (f.parent / "metrics.json").exists()]):
            raise InputError(f"{folder} holds no finished run. Name a run's or a sweep's output.")
        folders += finished
    if len(folders := list(dict.fromkeys(folders))) < 2:
        raise InputError("Give two or more runs, as in runs=[run1,run2], or a sweep's folder.")
    return folders


def main() -> None:
    app.run_app(_compare, app.CONF / "compare", "compare")
