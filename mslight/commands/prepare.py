"""`mslight-prepare`: what the network would see, with pictures. Needs no labels."""

from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs, simulate


def _prepare(config: dict[str, Any]) -> None:
    output = Path(config["output"])
    check_inputs(config, training=False)
    app.allow_local_imports()
    from mslight.commands.build import build_data
    from mslight.evaluate.splits import Fold
    from mslight.io.files import write_text
    from mslight.methods.base import Context
    from mslight.progress import say
    from mslight.quiet import quiet
    from mslight.study.output import claim, publish

    with quiet(), claim(output, ["notes.txt"]):
        if config["demo"]:
            simulate(config, output / "simulated")
        data = build_data(config)
        cohort = data.read(Context("prepare", output=output))
        shown = data.on(cohort, Fold.of(cohort.study)).presentation
        notes = (
            ["Simulated data.", *cohort.measured.notes] if config["demo"] else cohort.measured.notes
        )
        with publish(output) as folder:
            shown.export(folder, cohort.study)
            write_text("\n".join([*notes, shown.describe(), ""]), folder / "notes.txt")
    for note in notes:
        say(note)
    say(f"Samples prepared: {len(cohort.study)}. See {output}")


def main() -> None:
    app.run_app(_prepare, app.CONF, "train")
