"""`mslight-predict`: classify new samples with a saved model."""

from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs
from mslight.errors import InputError


def _predict(config: dict[str, Any]) -> None:
    if config["model"] is None or not Path(str(config["model"])).is_dir():
        raise InputError(f"model={config['model']} is not a folder. Give one such as run1/model.")
    check_inputs(config, training=False)
    app.allow_local_imports()
    from mslight.commands import jobs

    jobs.predict(config)


def main() -> None:
    app.run_app(_predict, app.CONF / "predict", "predict")
