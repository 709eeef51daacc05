"""`mslight-pretrain`: train an experiment's network on samples without labels."""

from functools import partial
from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs, simulate


def _pretrain(config: dict[str, Any]) -> None:
    check_inputs(config, training=False)
    app.allow_local_imports()
    if config["demo"]:
        simulate(config, Path(config["output"], "simulated"))
    from mslight.commands import jobs
    from mslight.study.processes import launch

    launch(partial(jobs.pretrain, config), config["trainer"])


def main() -> None:
    app.run_app(_pretrain, app.CONF, "train")
