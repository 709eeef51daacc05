"""The sample sheet: one row per measurement, everything as text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells, read_worksheets, to_cells
from mslight.io.numbers import UnreadableNumber, are_numbers, are_words, parse_numbers

# A table's features may bear these names, unless the sheet has such a column too.
OUTCOME_ROLES = ("value", "time", "event", "regions")
ROLES = (
    "sample", "label", "patient", "file", "row", "column", "x", "y",
    "batch", "order", "role", "split", *OUTCOME_ROLES,
)  # fmt: skip
MAX_CELLS = 2_000_000  # a larger sheet is a table too, and keeps only its outer and text columns
_CHOICES = {
    "role": ("sample", "qc", "blank"),
    "split": ("train", "test", "discovery", "validation"),
}
_SPLITS = {"discovery": "train", "validation": "test"}
# How files that are a table too head these roles.
_USUAL_HEADERS = {"sample": headers.SAMPLE_IDS, "label": headers.LABEL, "patient": headers.PATIENT}
_HEADER_WITHIN = 50  # rows
_OUTER = 60  # columns from either side
_FEWEST_FEATURES = 3


@dataclass(frozen=True)
class Sheet:
    """`frame` has a text column per role found, then the user's other columns under their own
    headers. Its index is the row number in the file, for messages."""

    path: Path
    frame: pd.DataFrame
    separator: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # the file's own, by role

    def __len__(self) -> int:
        return len(self.frame)

    def has(self, column: str) -> bool:
        return column in self.frame and bool((self.frame[column] != "").any())

    def text(self, column: str) -> np.ndarray:
        """A column as an array of str; all empty if the sheet lacks it."""
        if column not in self.frame:
            return np.full(len(self), "", object)
        return self.frame[column].to_numpy(object)

    def where(self, keep: np.ndarray) -> "Sheet":
        """The rows picked by a mask or by positions."""
        return replace(self, frame=self.frame.iloc[keep])

    def find(self, header: str) -> str:
        """The column that the user means, in any letter case."""
        for column in self.frame:
            if _fold(column) == _fold(str(header)):
                return str(column)
        raise InputError(
            f"{self.path} has no column {header!r}. Its columns are {listing(self.frame, 20)}."
        )

    def require(self, *roles: str) -> None:
        """Each role must be a column, filled on every row."""
        for role in roles:
            if role not in self.frame:
                hint = _EVERYONE_DIFFERENT if role == "patient" else ""
                raise InputError(
                    f"{self.path} has no {role!r} column (it has {listing(self.frame)}). "
                    f"Add one, or name yours with data.columns.{role}=HEADER.{hint}"
                )
            if len(empty := self.frame.index[self.frame[role] == ""]):
                raise InputError(f"{self.path}, row {listing(empty)}: {role} is empty. Fill it in.")

    def numbers(self, header: str) -> np.ndarray:
        """A column as floats, NaN where empty."""
        try:
            return parse_numbers(self.text(self.find(header)), self.separator)
        except UnreadableNumber as error:
            row = self.frame.index[error.index]
            raise InputError(f"{self.path}, row {row}, column {header}: {error}") from None

    def files(self) -> list[Path]:
        """Each row's file, relative to the sheet. All must exist."""
        self.require("file")
        paths = [self.path.parent / name.replace("\\", "/") for name in self.frame["file"]]
        rows = dict(zip(paths[::-1], self.frame.index[::-1], strict=True))
        lost = [f"{p} (row {rows[p]})" for p in dict.fromkeys(paths) if not p.exists()]
        if lost:
            raise InputError(
                f"{self.path} names files that do not exist: {listing(lost)}. "
                "Paths are relative to the sheet."
            )
        return paths


_EVERYONE_DIFFERENT = (
    " One patient's samples must stay on one side of every split. If every sample is a "
    "different person, say so with data.columns.patient=sample."
)


def read_sheet(path: str | Path, columns: Mapping[str, str | None] | None = None) -> Sheet:
    """Read a sheet. `columns` maps a role to the user's header for it.

    The file may be the table too, with its samples in rows or in columns. Headers such as
    SampleID and Class then stand for the roles that it lacks.
    """
    named = {role: str(header) for role, header in (columns or {}).items() if header is not None}
    if unknown := set(named) - set(ROLES):
        raise InputError(f"data.columns has no role {listing(unknown)}. Use {listing(ROLES, 20)}.")
    wanted = {_fold(named.get(role, role)) for role in ROLES}
    cells, header = _find_header(read_worksheets(path), wanted)
    once = wanted - (set(OUTCOME_ROLES) - set(map(_fold, named.values())))
    sheet = Sheet(Path(path), _frame_below(cells, header, wanted, once), cells.separator)
    sheet = _name_roles(sheet, _usual_roles(sheet.frame, named) | named)
    _check_values(sheet)
    if "split" in sheet.frame:
        sheet.frame["split"] = sheet.frame["split"].replace(_SPLITS)
    return sheet


def _fold(header: str) -> str:
    return " ".join(header.casefold().split())


def _find_header(worksheets: list[Cells], wanted: set[str]) -> tuple[Cells, int]:
    """The row with most roles. If the first column has more, the worksheet is turned."""
    candidates = []
    for cells in worksheets:
        cells = cells.with_row_names_headed() if cells.separator == " " else cells
        sides = range(cells.shape[1])
        top = cells.text(
            range(cells.shape[0])[:_HEADER_WITHIN], sorted({*sides[:500], *sides[-_OUTER:]})
        )
        top[pd.DataFrame(top, dtype=object).duplicated()] = ""  # the header again
        # A word that recurs down its column, as Sample does under SampleType, is no header.
        recurs = pd.DataFrame(top, dtype=object).apply(lambda c: c.duplicated(keep=False))
        titles = np.where(recurs, "", top)
        candidates += [(_claim(row, wanted), cells, number) for number, row in enumerate(titles)]
        first = int(np.argmax(cells.filled >= 0.6 * cells.filled.max()))
        below = list(titles[first + 1 :, 0])
        if _claim(below, wanted) and cells.shape[1] > 2:
            candidates.append(
                (_claim(["sample", *below], wanted | {"sample"}) - 1, cells, -1 - first)
            )
    _, cells, header = max(candidates, key=lambda candidate: candidate[0])
    return (cells, header) if header >= 0 else (_turned(cells, -1 - header, wanted), 0)


def _claim(titles: Iterable[str], wanted: set[str]) -> int:
    """How much like a sheet's header these are."""
    folded = {_fold(title) for title in titles if title[:1].isalpha() or _fold(title) in wanted}
    others = folded - wanted - {"id", "name"}
    usual = [role for role, p in _USUAL_HEADERS.items() if any(map(p.fullmatch, others))]
    ids = "sample" in usual or "sample" in folded
    return 4 * len(folded & wanted) + 2 * len(set(usual) - folded) + 3 * ids


def _turned(cells: Cells, first: int, wanted: set[str]) -> Cells:
    """MetaboAnalyst's layout with samples in columns: ids, then a row of classes."""
    rows = first + np.flatnonzero(cells.filled[first:])
    if len(rows) * cells.shape[1] > MAX_CELLS:
        rows = rows[_describing(cells.text(rows, range(2)).T, wanted)]
    block = cells.text(rows)
    if _fold(block[0, 0]) not in wanted:
        block[0, 0] = "sample"
    about_features = [p.fullmatch for p in headers.ANNOTATIONS.values()]
    turned = [list(column) for column in block.T if not any(m(column[0]) for m in about_features)]
    return to_cells(turned, cells.name, cells.separator)


def _describing(top: np.ndarray, wanted: set[str]) -> np.ndarray:
    """Which columns of a large table could describe the samples, given its first rows."""
    keep = np.array([_fold(title) in wanted for title in top[0]])
    keep[:_OUTER] = keep[-_OUTER:] = True
    words = are_words(pa.array(top[1:].ravel(), pa.string())).reshape(top[1:].shape)
    return keep | words.any(axis=0)


def _frame_below(cells: Cells, header: int, wanted: set[str], once: set[str]) -> pd.DataFrame:
    rows = header + 1 + np.flatnonzero(cells.filled[header + 1 :])
    columns = np.arange(cells.shape[1])
    if len(rows) * len(columns) > MAX_CELLS:
        columns = columns[_describing(cells.text([header, *rows[:3]]), wanted)]
    names, block = cells.row(header)[columns], cells.text(rows, columns)
    own = (block != names).any(axis=1)
    rows, block = rows[own], block[own]
    if not len(rows):
        raise InputError(f"{cells.name} has no rows below its header. Add one per measurement.")
    for row in rows[cells.reach[rows] > cells.widths[header]]:
        raise InputError(
            f"{cells.name}, row {row + 1} has more cells than the header. "
            "Put quotes around text that holds the separator."
        )
    folded = pd.Index(map(_fold, names))
    if twice := set(folded[folded.duplicated()]) & once:
        raise InputError(f"{cells.name} has the column {listing(twice)} twice. Rename one.")
    if not names[0] and not _claim(names, {"sample"}) % 2 and _holds_features(block):
        names[0] = "sample"  # R and pandas leave the corner empty
    keep = (names != "") & ~folded.duplicated()
    return pd.DataFrame(block[:, keep], rows + 1, names[keep], dtype=object)


def _holds_features(block: np.ndarray) -> bool:
    top = block[:_HEADER_WITHIN, -_OUTER:]
    numbers = are_numbers(pa.array(top.ravel(), pa.string())).reshape(top.shape)
    return bool(numbers.any(axis=0).sum() >= max(_FEWEST_FEATURES, top.shape[1] / 2))


def _usual_roles(frame: pd.DataFrame, named: Mapping[str, str]) -> dict[str, str]:
    """In a file that is a table too, the headers that can only be the roles that it lacks."""
    titles = list(frame.columns[:_OUTER])
    lacking = _USUAL_HEADERS.keys() - named.keys() - set(map(_fold, frame.columns))
    if not lacking or not _holds_features(frame.iloc[:_HEADER_WITHIN].to_numpy()):
        return {}
    fitting = {role: [t for t in titles if _USUAL_HEADERS[role].fullmatch(t)] for role in lacking}
    found = {role: each[0] for role, each in fitting.items() if len(each) == 1 and role != "sample"}
    if "sample" in lacking and "file" not in map(_fold, titles):
        worded = titles[:1] if _worded(frame[titles[0]]) else []
        choices = [*sorted(fitting["sample"], key=lambda title: len(title) <= len("name")), *worded]
        if ids := next((t for t in choices if frame[t].is_unique and frame[t].all()), None):
            found["sample"] = ids
    # MetaboAnalyst takes the second column for the class, under any header.
    if "label" in lacking and not fitting["label"] and len(titles) > 2:
        text = [title for title in titles[1:] if _worded(frame[title])]
        plain = not headers.CLINICAL.fullmatch(titles[1]) and not headers.BOOKKEEPING.fullmatch(
            titles[1]
        )
        if (
            text == titles[1:2]
            and plain
            and _fold(text[0]) not in ROLES
            and not frame[text[0]].is_unique
        ):
            found["label"] = text[0]
    return found


def _worded(column: pd.Series) -> bool:
    return bool(are_words(pa.array(column.to_numpy(), pa.string())).mean() > 0.5)


def _name_roles(sheet: Sheet, named: dict[str, str]) -> Sheet:
    titles = {_fold(header): header for header in sheet.frame}
    source = {role: titles[role] for role in ROLES if role in titles}
    own = {role: header for role, header in named.items() if _fold(header) != "sample"}
    source |= {role: sheet.find(header) for role, header in own.items()}
    # "sample" means the id column, whatever the user's header for that is.
    source |= {role: source.get("sample") or sheet.find("sample") for role in named.keys() - own}
    roles = pd.DataFrame({r: sheet.frame[source[r]] for r in ROLES if r in source}, dtype=object)
    for role in _CHOICES.keys() & source:
        roles[role] = roles[role].str.lower()
    others = [h for h in sheet.frame if _fold(h) not in source]
    return replace(sheet, frame=sheet.frame[others].join(roles)[[*roles, *others]], headers=source)


def _check_values(sheet: Sheet) -> None:
    frame = sheet.frame
    for role, choices in _CHOICES.items():
        for row, value in zip(frame.index, sheet.text(role), strict=True):
            if value and value not in choices:
                raise InputError(
                    f"{sheet.path}, row {row}: {role} is {value!r}. Use {listing(choices)}."
                )
    if "sample" in frame:
        repeated = frame["sample"][frame["sample"].duplicated(keep=False) & (frame["sample"] != "")]
        if len(repeated):
            rows = repeated.index[repeated == repeated.iloc[0]]
            raise InputError(
                f"{sheet.path}: sample {repeated.iloc[0]!r} is on rows {listing(rows)}. "
                "Give each measurement its own id."
            )
