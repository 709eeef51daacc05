"""A first sample sheet, from a table alone."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.locate import LONG_HINT, SEARCHED
from mslight.io.numbers import are_numbers
from mslight.io.sheet import ROLES
from mslight.io.tables import line_names, measured, names, worksheets
from mslight.io.tables.guess import guess_ids, shortened
from mslight.io.tables.lines import GLANCE, Lines, find_lines
from mslight.io.tables.long import Keys, data_rows
from mslight.io.tables.reading import Options
from mslight.io.tables.reports import Report

_ROLE_HEADERS = {
    "label": re.compile(rf"({headers.LABEL.pattern})( +hmdb.*)?", re.IGNORECASE),
    "patient": headers.PATIENT,
    "batch": re.compile(r"batch([ _.]?id)?|plate[ _.]?(id|bar[ _.]?code)|run_day", re.IGNORECASE),
    "order": re.compile(r"((injection|run)[ _.]?)?order", re.IGNORECASE),
    "role": re.compile(r"(sample|file)[ _.]?type|role", re.IGNORECASE),
}
_CONTROL = re.compile(
    r"control|ctrl|blank|pool|calib|buffer|standard|neg|pbs|zero|(?<![a-z])(qc|ipc|[nps]c|std)",
    re.IGNORECASE,
)
_NO_GROUP = ("not defined", "undefined", "null", "na", "-")


def as_sheet(found: pd.DataFrame, factors: bool = False) -> pd.DataFrame:
    """`sample`, `patient` and `label`, then the other columns that say something.

    If the columns are a study's `factors`, the first that varies can stand for the label.
    """
    found = found.map(lambda cell: "" if cell.lower() in _NO_GROUP else cell).assign(
        sample=found["sample"]
    )
    found = found.loc[:, (found != "").any()]
    others = [title for title in found if title not in ("sample", "patient")]
    sheet = pd.DataFrame({"sample": found["sample"], "patient": "", "label": ""}, dtype=object)
    used = {"sample"}
    for role, pattern in _ROLE_HEADERS.items():
        titles = [title for title in found if pattern.fullmatch(title)]
        if role == "label" and factors:
            titles = [t for t in (*titles, *others) if 1 < found[t].nunique() < len(found)]
        if titles:
            sheet[role] = found[titles[0]].map(_role) if role == "role" else found[titles[0]]
            used |= {title for title in titles[:1] if role != "role" and not factors}
    for title in (title for title in found if title not in used):
        if title not in sheet:
            # A column that happens to bear a role's name is not that role.
            sheet[f"{title} (table)" if title.casefold() in ROLES else title] = found[title]
    return sheet.reset_index(drop=True).astype(object)


def _role(kind: str) -> str:
    if re.search(r"blank|negative|^pbs$|zero|solvent|buffer", kind, re.IGNORECASE):
        return "blank"
    return (
        "qc" if re.search(r"qc|quality|pool|_control|calibrator", kind, re.IGNORECASE) else "sample"
    )


def from_report(report: Report) -> pd.DataFrame:
    ways = report.sample_columns()
    groups = {role: report.titles.first(header) for role, header in report.layout.groups.items()}
    said = {role: place for role, place in groups.items() if place is not None}
    identity = [column for way in ways for column in way]
    keys = Keys([*identity, *said.values()], report.name)
    for batch in report.batches(keys.columns):
        keys.number(batch, data_rows(report, batch))
    if not len(keys):
        raise InputError(f"{report.name} has no rows below its header. Export it again.")
    runs = pd.DataFrame(keys.cells(), dtype=object).drop_duplicates(identity)
    spellings = [names.joined([runs[column].to_numpy() for column in way]) for way in ways]
    ids = max(spellings, key=lambda each: len(set(each)))
    frame = pd.DataFrame(
        {role: runs[place].to_numpy() for role, place in said.items()}, range(len(ids))
    )
    return frame.assign(sample=shortened(list(ids))).drop_duplicates("sample")


def from_worksheets(sheets: list[Cells], options: Options) -> pd.DataFrame:
    chosen = worksheets.choose_worksheets(sheets, options, None)
    cells = max(chosen, key=_count_numbers)
    ids, in_rows = guess_ids(cells, options)
    if not ids:
        raise InputError(
            f"{cells.name}: no samples are found. Set data.samples_in=rows or "
            "data.samples_in=columns, or write the sheet yourself."
        )
    if in_rows and 2 * len(set(ids)) <= len(ids):
        raise InputError(f"{cells.name} repeats its sample ids. {LONG_HINT}")
    # Controls come again on each plate, under one id, and so cannot be read as samples.
    counts = Counter(ids)
    ids = [each for each, count in counts.items() if count == 1 or not _CONTROL.search(each)]
    side = "rows" if in_rows else "columns"
    at = worksheets.find_samples(
        [cells], ids, replace(options, samples_in=side, worksheet=None), None
    )
    said = _descriptions(find_lines(at))
    for other in (each for each in sheets if each is not cells):
        said = _from_list(other, ids) | said
    return pd.DataFrame({**said, "sample": ids}, dtype=object)


def _count_numbers(cells: Cells) -> float:
    top = cells.top(GLANCE, GLANCE)
    return are_numbers(top).mean() * np.prod(cells.shape)


def _descriptions(lines: Lines) -> dict[str, np.ndarray]:
    """What the table says about its samples, by title."""
    at, said = lines.at, {}
    own = line_names.name_lines(lines, None, None).names
    found = measured.describing(lines, own)
    if not at.in_rows:
        first = min(at.positions)
        for number, row in enumerate(at.cells.top(max(lines.header, at.line) + 1)):
            title = next(filter(None, row[:first][::-1]), "")
            if number != at.line and row[at.positions].all() and title:
                said[title] = row[at.positions]
        perseus = np.array([cell.startswith("#!{") for cell in lines[0]], bool)
        found &= ~perseus
        for line in np.flatnonzero(perseus):
            title, _, rest = lines[0][line][3:].partition("}")
            if ":" in title:
                row = lines.cells(np.array([line]))[0]
                said[title.partition(":")[2]] = np.where(np.array(at.positions) == 0, rest, row)
    described = np.flatnonzero(found)[:SEARCHED]
    return said | dict(zip(own[described], lines.cells(described), strict=True))


def _from_list(cells: Cells, ids: list[str]) -> dict[str, np.ndarray]:
    """What another worksheet, a list of the samples, says about them."""
    if cells.shape[1] > SEARCHED or are_numbers(cells.top(GLANCE)[1:]).mean() > 0.6:
        return {}
    block = cells.text(np.flatnonzero(cells.filled > 1))
    for column in block.T:
        rows = {sample: row for row, sample in enumerate(column)}
        if rows.keys() >= set(ids) and column[0] not in ids:
            described = block[[rows[sample] for sample in ids]].T
            return {t: c for t, c in zip(block[0], described, strict=True) if t and list(c) != ids}
    return {}
