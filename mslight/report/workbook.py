"""panel.xlsx: a panel as live formulas, which give the model's own score."""

from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from scipy.special import logit

from mslight.calls.caller import Caller
from mslight.cohort import Cohort
from mslight.io.files import atomic
from mslight.study.panels import written_weights
from mslight.study.saved import SavedModel
from mslight.transforms.intensities import Logarithm

SPARE_ROWS = 20
_FIRST_WEIGHT = 4  # the column on the sheet Formula


def write_workbook(
    model: SavedModel,
    path: Path,
    cohort: Cohort | None = None,
    rows: np.ndarray | None = None,
    caller: Caller | None = None,
) -> None:
    """With the markers of these `rows` of `cohort`, if it is given, and some rows to fill in.

    The formulas take the `caller`'s threshold and prevalence.
    """
    formula, book = model.estimator.as_formula(), Workbook()
    assert formula is not None
    samples: Any = book.active
    samples.title, count = "Samples", len(formula.features)
    _write_formula(book.create_sheet("Formula"), model)
    given: list[list[Any]] = []
    if cohort is not None and rows is not None:
        values = cohort.measured.table[np.ix_(rows, formula.columns(cohort))]
        ids = cohort.sheet.text("sample")[rows]
        given = [
            [name, *np.where(np.isnan(v), None, v)] for name, v in zip(ids, values, strict=True)
        ]
    for number, row in enumerate([*given, *[[None]] * SPARE_ROWS], 2):
        _write_texts(samples, number, row)
        results = _results(model, number, caller or Caller(model.about.target))
        for column, cell in enumerate(results.values(), count + 2):
            samples.cell(number, column, cell)
    _write_texts(samples, 1, ["sample", *formula.features, *results], bold=True)
    samples.freeze_panes = "B2"
    with atomic(path) as partial:
        book.save(partial)


def _write_texts(sheet: Any, row: int, cells: list[Any], bold: bool = False) -> None:
    """Text stays text, even if it starts as a formula does."""
    for column, value in enumerate(cells, 1):
        cell = sheet.cell(row, column)
        cell.value = ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value
        if isinstance(value, str):
            cell.data_type, cell.quotePrefix = "s", True
        if bold:
            cell.font = Font(bold=True)
            sheet.column_dimensions[cell.column_letter].width = min(max(len(value) + 3, 14), 40)


def _write_formula(sheet: Any, model: SavedModel) -> None:
    """A row for each marker, then the intercept, then the names of the classes."""
    formula, about = model.estimator.as_formula(), model.about
    assert formula is not None
    weight, bias, names = written_weights(formula, about.target)
    header = [
        "marker",
        "if missing",
        "enters as",
        *(f"coefficient {name}".strip() for name in names),
    ]
    rows: list[list[Any]] = [
        [name, fill, logarithm.written("value"), *own]
        for name, fill, logarithm, own in zip(
            formula.features, formula.fill, formula.logarithms, weight, strict=True
        )
    ]
    rest = [name for name in about.target.names if name not in names]
    rows += [["intercept", None, None, *bias], ["class", None, None, *names, *rest], []]
    rows += [
        ["Type each marker as the training table gives it, and leave a missing one empty."],
        ["This gives the score alone: it checks no scale, and flags no sample as unknown."],
        [f"For research use, not for diagnosis. Model {model.checksum[:16]}, {about.date}."],
    ]
    _write_texts(sheet, 1, header, bold=True)
    for number, row in enumerate(rows, 2):
        _write_texts(sheet, number, row)


def _results(model: SavedModel, row: int, caller: Caller) -> dict[str, str]:
    """The formulas of one row of the sheet Samples, by their header."""
    formula, target = model.estimator.as_formula(), model.about.target
    assert formula is not None
    names, count = written_weights(formula, target)[2], len(formula.features)
    cells = [f"{get_column_letter(n + 2)}{row}" for n in range(count)]
    terms = [
        _term(cell, logarithm, f"Formula!$B${n + 2}")
        for n, (cell, logarithm) in enumerate(zip(cells, formula.logarithms, strict=True))
    ]

    def guarded(expression: str) -> str:
        return f'=IF(COUNTA({cells[0]}:{cells[-1]})=0,"",{expression})'

    def constant(line: int, output: int) -> str:
        return f"Formula!${get_column_letter(_FIRST_WEIGHT + output)}${line + 2}"

    found = {}
    for k, name in enumerate(names):
        products = (f"{constant(n, k)}*{term}" for n, term in enumerate(terms))
        header = f"score {name}" if len(names) > 1 else "score"
        found[header] = guarded("+".join([constant(count, k), *products]))
    if not target.has_classes:
        return found
    scores = [f"{get_column_letter(count + 2 + k)}{row}" for k in range(len(names))]
    weights, positive = (
        caller.risks(np.ones((1, len(target.names))))[0],
        target.names.index(target.positive),
    )
    if len(names) == 1:
        odds = weights[1 - positive] / weights[positive]
        found[f"p_{names[0]}"] = guarded(f"1/(1+{odds:.15G}*EXP(-{scores[0]}))")
        cut = logit(
            np.clip(0.5 if caller.threshold is None else caller.threshold, 1e-300, 1 - 1e-16)
        )
        call = f"IF({scores[0]}>{cut:.15G},{constant(count + 1, 0)},{constant(count + 1, 1)})"
    else:
        parts = [
            f"{weight:.15G}*EXP({score})" for weight, score in zip(weights, scores, strict=True)
        ]
        for name, part in zip(names, parts, strict=True):
            found[f"p_{name}"] = guarded(f"{part}/({'+'.join(parts)})")
        classes = ",".join(constant(count + 1, k) for k in range(len(names)))
        rivals = [s for s in scores if caller.threshold is None or s != scores[positive]]
        call = f"CHOOSE(MATCH(MAX({','.join(rivals)}),{scores[0]}:{scores[-1]},0),{classes})"
        if caller.threshold is not None:
            chance = f"EXP({scores[positive]})/({'+'.join(f'EXP({s})' for s in scores)})"
            call = f"IF({chance}>={caller.threshold:.15G},{constant(count + 1, positive)},{call})"
    whole = (
        "TRUE"
        if formula.logarithms[0].scale == "presence"
        else f"COUNT({cells[0]}:{cells[-1]})={count}"
    )
    return found | {"leading class": guarded(f'IF({whole},{call},"a marker is missing")')}


def _term(cell: str, logarithm: Logarithm, fill: str) -> str:
    """Adding 0 makes a word such as `>ULOQ` an error, which MAX alone would pass over."""
    if logarithm.scale != "linear":
        return f'IF({cell}="",{fill},{cell}+0)'
    shifted = f"MAX({cell}+0,0)+{logarithm.offset:G}"
    return f'IF({cell}="",{fill},IF({shifted}>0,LOG({shifted},2),{fill}))'
