"""The sample sheet: one row per measurement, everything as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.cells import Cells, read_worksheets
from mslight.io.headers import SAMPLE_IDS
from mslight.io.memory import Frame, as_sheet, as_text, id_column, is_h5ad, read_h5ad
from mslight.io.numbers import LIMIT, UnreadableNumber, parse_numbers
from mslight.io.sheet_headers import find_header, fold, holds_features, kept_columns, usual_roles
from mslight.io.spot import Spot

# A table's features may bear these names, unless the sheet has such a column too.
OUTCOME_ROLES = ("value", "time", "event", "regions")
ROLES = (
    "sample", "label", "patient", "file", "row", "column", "x", "y",
    "batch", "order", "role", "split", *OUTCOME_ROLES,
)  # fmt: skip
_CHOICES = {
    "role": ("sample", "qc", "blank"),
    "split": ("train", "test", "discovery", "validation"),
}
_SPLITS = {"discovery": "train", "validation": "test"}


@dataclass(frozen=True)
class Sheet:
    """`frame` has a text column per role found, then the user's other columns under their own
    headers. Its index is the row number in the file, for messages."""

    path: Path
    frame: pd.DataFrame
    separator: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # the file's own, by role
    all_samples: Sequence[str] = ()  # the ids as they were read, before any row was left out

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
            if fold(column) == fold(str(header)):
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

    def numbers(self, header: str, limits: bool = False) -> np.ndarray:
        """A column as floats, NaN where empty.

        With `limits`, a laboratory's `>300` is 300 and its `<1.0` is half of 1.0.
        """
        texts = self.text(self.find(header)).copy()
        below = np.zeros(len(texts), bool)
        try:
            for index, text in enumerate(texts):
                if limit := LIMIT.fullmatch(text):
                    if not limits:
                        raise UnreadableNumber(index, f"{text!r} is a limit. Write a number.")
                    texts[index], below[index] = limit[2], limit[1] in "<≤"
            values = parse_numbers(texts, self.separator)
        except UnreadableNumber as error:
            row = self.frame.index[error.index]
            raise InputError(f"{self.path}, row {row}, column {header}: {error}") from None
        return np.where(below, values - np.abs(values) / 2, values)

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

    def spots(self) -> list[Spot]:
        """Each row's file, with the `spectrum` in it that the row names."""
        names = self.text(next((c for c in self.frame if fold(c) == "spectrum"), ""))
        rows = pd.DataFrame({"path": self.files(), "name": names, "sample": self.text("sample")})
        rows["shared"] = rows.groupby("path")["name"].transform("nunique") > 1
        return [Spot(*row) for row in rows.itertuples(index=False)]


_EVERYONE_DIFFERENT = (
    " One patient's samples must stay on one side of every split. If every sample is a "
    "different person, say so with data.columns.patient=sample."
)


def read_sheet(path: Any, columns: Mapping[str, str | None] | None = None) -> Sheet:
    """Read a sheet: a file, a DataFrame or AnnData's `obs`.

    `columns` maps a role to the user's header for it. The file may be the table too, with its
    samples in rows or in columns. Headers such as SampleID and Class then stand for the roles that
    it lacks.
    """
    if isinstance(path, Sheet):
        return path
    named = {role: str(header) for role, header in (columns or {}).items() if header is not None}
    if unknown := set(named) - set(ROLES):
        raise InputError(f"data.columns has no role {listing(unknown)}. Use {listing(ROLES, 20)}.")
    wanted = {fold(named.get(role, role)) for role in ROLES}
    source = as_sheet(path)
    if is_h5ad(source):
        sheet = replace(_from_memory(as_sheet(read_h5ad(source)), named), path=Path(source))
    elif isinstance(source, Frame):
        sheet = _from_memory(source, named)
    else:
        cells, header = find_header(read_worksheets(source), wanted)
        once = wanted - (set(OUTCOME_ROLES) - set(map(fold, named.values())))
        sheet = Sheet(Path(source), _frame_below(cells, header, wanted, once), cells.separator)
    sheet = _name_roles(sheet, usual_roles(sheet.frame, named, ROLES) | named)
    _check_values(sheet)
    if "split" in sheet.frame:
        sheet.frame["split"] = sheet.frame["split"].replace(_SPLITS)
    return replace(sheet, all_samples=list(sheet.text("sample")))


def _from_memory(given: Frame, named: dict[str, str]) -> Sheet:
    """The index holds the ids, unless a column does. Files are sought from the current folder."""
    values = given.values
    frame = pd.DataFrame({str(header): as_text(column) for header, column in values.items()})
    if len(set(map(fold, frame.columns))) < values.shape[1] or not len(values):
        raise InputError(f"{given} needs a row for each measurement, and each header only once.")
    if fold(ids := named.get("sample", "sample")) not in map(fold, frame.columns):
        column = id_column(values, None)
        frame[ids] = as_text(values.index if column is None else values[column])
    return Sheet(Path(str(given)), frame.astype(object), separator=",")


def _frame_below(cells: Cells, header: int, wanted: set[str], once: set[str]) -> pd.DataFrame:
    rows = header + 1 + np.flatnonzero(cells.filled[header + 1 :])
    columns = kept_columns(cells, header, rows, wanted)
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
    folded = pd.Index(map(fold, names))
    if twice := set(folded[folded.duplicated()]) & once:
        raise InputError(f"{cells.name} has the column {listing(twice)} twice. Rename one.")
    if not names[0] and not any(map(SAMPLE_IDS.fullmatch, names)) and holds_features(block):
        names[0] = "ID"  # R and pandas leave the corner above the ids empty
    keep = (names != "") & ~folded.duplicated()
    return pd.DataFrame(block[:, keep], rows + 1, names[keep], dtype=object)


def _name_roles(sheet: Sheet, named: dict[str, str]) -> Sheet:
    titles = {fold(header): header for header in sheet.frame}
    source = {role: titles[role] for role in ROLES if role in titles}
    own = {role: header for role, header in named.items() if fold(header) != "sample"}
    source |= {role: sheet.find(header) for role, header in own.items()}
    # "sample" means the id column, whatever the user's header for that is.
    source |= {role: source.get("sample") or sheet.find("sample") for role in named.keys() - own}
    roles = pd.DataFrame({r: sheet.frame[source[r]] for r in ROLES if r in source}, dtype=object)
    for role in _CHOICES.keys() & source:
        roles[role] = roles[role].str.lower()
    others = [h for h in sheet.frame if fold(h) not in source]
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
