"""report.html: one file that opens offline. Its figures are also saved beside it."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mslight.evaluate.results import Results
from mslight.figure import Picture
from mslight.io.files import write_text
from mslight.report import figures, tables
from mslight.report.wording import estimate, model_name, verdict

SHOWN_FEATURES = 20


def write_report(results: Results, folder: Path) -> None:
    def embed(picture: Picture) -> str:
        if results.simulated:
            picture.figure.text(0.003, 0.003, "simulated data", fontsize=7, color="#a33")
        return base64.b64encode(picture.save(folder / "figures").read_bytes()).decode()

    plots = [figures.roc, figures.precision_recall, figures.calibration, figures.confusion,
             figures.prevalence, *([figures.learning] if results.curves else [])]  # fmt: skip
    top = None if results.importance is None else results.importance[:SHOWN_FEATURES]
    environment = Environment(
        loader=PackageLoader("mslight.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("report.html").render(
        results=results,
        verdict=verdict(results),
        lead=model_name(results.lead),
        estimate=estimate,
        tables=tables,
        figures=figures,
        plots=[plot(results) for plot in plots],
        top=top,
        embed=embed,
    )
    write_text(page, folder / "report.html")
