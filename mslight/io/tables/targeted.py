"""The layouts of quantitation software, with which targeted assays are worked out.

Each offers a concentration, a ratio to the internal standard and a raw signal, in that order.
"""

from mslight.io.tables.layout import Blocks, Flag, Layout, Measure


def _measures(compound: str, worked_out: list[str], raw: list[str]) -> tuple[Measure, ...]:
    return tuple(
        Measure(header, (compound,), logged=False, optional=header in worked_out)
        for header in (*worked_out, *raw)
    )


_AGILENT = [r"Final Conc\.?", r"Calc Conc\.?", "ISTD Resp Ratio|RR"], ["Area", r"Resp\.?", "Height"]
_AGILENT_ASIDE = r"Qualifier\b.*|.* Method|ISTD Results|.*\(ISTD\) Results"
# TargetLynx may head the concentration with its unit. Without a standard, Response is the area.
_WATERS = [r"Conc\.?|[munpµ]?(g|mol)/?[dmuµ]?L|[munpµ]M|pp[mbt]", "Response"], ["Area", "Height"]

TARGETED = (
    Layout(
        "MassHunter",
        corner="Sample",
        blocks=Blocks("columns", "(.+) Results", "Compound", _AGILENT_ASIDE),
        measures=_measures("Compound", *_AGILENT),
        samples=("Name", "Data File", "Sample Name"),
        groups={"role": "Type"},
        largest_of_repeats=False,
    ),
    Layout(
        "MassHunter",
        corner="Compound Method",
        blocks=Blocks("columns", "(.+)", "Sample", _AGILENT_ASIDE),
        measures=_measures("Name|Compound|Transition", *_AGILENT),
        qualifiers=("Transition",),
        samples=("Sample", "Data File"),
        groups={"role": "Type"},
        largest_of_repeats=False,
    ),
    Layout(
        "TargetLynx",
        marks=("Name|Sample Text|ID",),
        blocks=Blocks("rows", r"Compound \d+:\s*(.+)", "Compound"),
        measures=_measures("Compound", *_WATERS),
        qualifiers=("Trace",),
        samples=("Name", "Sample Text", "ID"),
        groups={"role": "Type"},
        largest_of_repeats=False,
    ),
    Layout(
        "TargetLynx",
        marks=("Name",),
        blocks=Blocks("rows", r"Sample Name:\s*(.+?)(?:\s+Sample ID:.*)?", "Sample"),
        measures=_measures("Name", *_WATERS),
        qualifiers=("Trace",),
        samples=("Sample",),
        largest_of_repeats=False,
    ),
    Layout(
        "Xcalibur",
        marks=("Filename",),
        blocks=Blocks("rows", "Component Name", "Compound", "Created By:?|User Name"),
        measures=_measures(
            "Compound",
            ["Calc(ulated)? Am(oun)?t", "(Area|Response) Ratio", "Response"],
            ["Area", "Height"],
        ),
        samples=("Filename", "Sample Name", "Sample ID"),
        groups={"role": "Sample Type"},
        largest_of_repeats=False,
    ),
    Layout(
        "MultiQuant",
        marks=("Component Name", "Sample Name|Original Filename"),
        measures=_measures(
            "Component Name", ["Calculated Concentration", "Area Ratio"], ["Area", "Height"]
        ),
        samples=("Sample Name", "Sample ID", "Original Filename", "Sample Name+Sample Index"),
        groups={"role": "Sample Type"},
        flags=(
            Flag("internal standards", "IS"),
            Flag("qualifiers and standards", "Component Type", "qualifiers?|internal standards?"),
            Flag("not used", "Used", "false|falsch|0", "gap"),
        ),
        largest_of_repeats=False,
    ),
)
