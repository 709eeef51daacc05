"""`mslight-predict`: classify new samples with a saved model."""

from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs
from mslight.errors import InputError


def _predict(config: dict[str, Any]) -> None:
    output = Path(config["output"])
    if config["model"] is None or not Path(str(config["model"])).is_dir():
        raise InputError(f"model={config['model']} is not a folder. Give one such as run1/model.")
    check_inputs(config, training=False)
    from mslight.study.output import FINISHED, claim, refuse_overwrite

    refuse_overwrite(output, ["predictions.csv", FINISHED])
    app.allow_local_imports()
    from mslight.study.predict import predict_cohort
    from mslight.study.quiet import quiet
    from mslight.study.saved import load_model

    with quiet(), claim(output, []):
        model = load_model(str(config["model"]), config["trust"])
        threshold = model.threshold(config["sensitivity"], config["specificity"])
        data = model.measure(accelerator=config["accelerator"], output=output, **config["data"])
        predict_cohort(model, data, threshold, output)


def main() -> None:
    app.run_app(_predict, app.CONF / "predict", "predict")
