"""`mslight-compare`: rank runs, or the jobs of a sweep."""

from pathlib import Path

from omegaconf import DictConfig

from mslight.commands import app
from mslight.errors import InputError


def _task(config: DictConfig) -> None:
    plain = app.resolve(config)
    try:
        runs = plain["runs"] if isinstance(plain["runs"], list) else [plain["runs"]]
        folders = _find_runs([Path(str(run)) for run in runs])
        from mslight.run.compare import compare_runs

        compare_runs(folders, plain["model"], Path(plain["output"]))
    finally:
        app.remove_if_empty(plain["output"])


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
    app.run_app(_task, app.CONF / "compare", "compare")
