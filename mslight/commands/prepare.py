"""`mslight-prepare`: what the network would see, with pictures. Needs no labels."""

from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs, simulate


def _prepare(config: dict[str, Any]) -> None:
    output = Path(config["output"])
    check_inputs(config, training=False)
    app.allow_local_imports()
    from mslight.commands.build import factory
    from mslight.io.files import write_text
    from mslight.progress import say
    from mslight.study import processes
    from mslight.study.output import claim, publish
    from mslight.study.quiet import quiet

    if config["demo"]:
        simulate(config, output / "simulated")
    with quiet(), claim(output, ["notes.txt"]):
        data = factory(config["data"], "data")()
        data.device, data.output = processes.device(config["trainer"]), output
        data.load("prepare")
        data.fit(data.study)
        notes = ["Simulated data."] * config["demo"] + data.notes
        with publish(output) as folder:
            data.export(folder)
            write_text("\n".join([*notes, data.describe(), ""]), folder / "notes.txt")
    for note in notes:
        say(note)
    say(f"Samples prepared: {len(data.study)}. See {output}")


def main() -> None:
    app.run_app(_prepare, app.CONF, "train")
