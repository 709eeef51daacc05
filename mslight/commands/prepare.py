"""`mslight-prepare`: a cohort's quality, and what models would see; or a table's first sheet."""

import sys
from pathlib import Path
from typing import Any

from mslight.commands import app
from mslight.commands.checks import check_inputs, check_paths, simulate


def _draft(config: dict[str, Any], output: Path) -> None:
    """A sheet to fill in, from a table alone."""
    check_paths(config)
    from mslight.io.files import write_csv
    from mslight.io.table import READING_KEYS, draft_sheet
    from mslight.progress import say
    from mslight.quiet import quiet
    from mslight.study.output import claim, publish

    data = config["data"]
    table = data["table"][0] if isinstance(data["table"], list) else data["table"]
    with quiet(), claim(output, ["samples.csv"]):
        options = {key: data.get(key) for key in READING_KEYS}
        sheet = draft_sheet(str(table), id_header=data["columns"]["sample"], **options)
        with publish(output) as folder:
            write_csv(sheet, folder / "samples.csv")
    empty = [role for role in ("patient", "label") if (sheet[role] == "").all()]
    task = f"Fill in {' and '.join(empty)}" if empty else "Check its labels"
    say(
        f"Drafted {output / 'samples.csv'}, with {len(sheet)} samples. {task}, "
        "delete the rows that are no samples, and give it as data.samples."
    )


def _prepare(config: dict[str, Any]) -> None:
    output, given = Path(config["output"]), config["data"]
    if given.get("table") and given.get("samples") is None and not config["demo"]:
        return _draft(config, output)
    check_inputs(config, training=False)
    app.allow_local_imports()
    from mslight.commands.build import build_data
    from mslight.evaluate.splits import Fold
    from mslight.io.files import write_csv, write_text
    from mslight.methods.base import Context
    from mslight.progress import say
    from mslight.quality.review import review
    from mslight.quiet import quiet
    from mslight.report.quality import verdict, write_quality_report
    from mslight.study.output import claim, publish

    with quiet(), claim(output, ["notes.txt", "quality.csv", "report.html", "figures"]):
        if config["demo"]:
            simulate(config, output / "simulated")
        data = build_data(config)
        cohort = data.read(Context("prepare", output=output))
        shown = data.for_fold(cohort, Fold.of(cohort.study)).presentation
        notes = (
            ["Simulated data.", *cohort.measured.notes] if config["demo"] else cohort.measured.notes
        )
        found = review(cohort, shown)
        with publish(output) as folder:
            shown.export(folder, cohort.study)
            write_csv(found.samples, folder / "quality.csv")
            if config["report"]:
                write_quality_report(found, shown, notes, folder, config["demo"])
            write_text("\n".join([*notes, shown.describe(), ""]), folder / "notes.txt")
    for note in notes:
        say(note)
    judged = verdict(found)
    for sentence in (judged.headline, *judged.details):
        say(sentence)
    see = output / "report.html" if config["report"] else output
    say(f"Samples prepared: {len(cohort.study)}. See {see}")


def main() -> None:
    keys = {word.partition("=")[0] for word in sys.argv[1:]}
    if "data.table" in keys and "experiment" not in keys:
        sys.argv.insert(1, "~experiment")  # A table alone needs none, and the default is the demo.
    app.run_app(_prepare, app.CONF, "train")
