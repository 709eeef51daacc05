"""`mslight-predict`: classify new samples with a saved model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mslight import startup
from mslight.commands import app
from mslight.commands.checks import check_inputs, check_model


def _predict(config: dict[str, Any]) -> None:
    script, output = startup.is_script("mslight-predict"), Path(config["output"])
    startup.predicts_only = script and not config["trust"]  # a user's class may use Lightning
    with startup.importing() if script else nullcontext():
        check_model(config)
        check_inputs(config, training=False)
        app.allow_local_imports()
        from mslight.arguments import checked
        from mslight.quiet import quiet
        from mslight.report.prediction import write_prediction
        from mslight.report.terminal import show_prediction
        from mslight.study.output import FINISHED, claim, publish
        from mslight.study.predict import predict_cohort
        from mslight.study.saved import call_options, load_model

        with quiet():
            model = load_model(str(config["model"]), config["trust"])
    files = {key: checked(key, config[key], bool) for key in ("explain", "embeddings", "report")}
    options = call_options(**config)
    adjust = checked("recalibrate", config["recalibrate"], bool)
    with quiet(), claim(output, ["predictions.csv", FINISHED]):
        data = model.measure(accelerator=config["accelerator"], output=output, **config["data"])
        prediction = predict_cohort(model, data, options, adjust)
        with publish(output) as folder:
            write_prediction(prediction, folder, **files)
    show_prediction(prediction, output)


def main() -> None:
    app.run_app(_predict, app.CONF / "predict", "predict")
