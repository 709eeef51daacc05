"""What a reader is asked, and what it answers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing

_SHOWN, _LONGEST = 12, 30  # names in the summary, and their characters
_MARKS = {None: None, "point": ".", "comma": ","}


@dataclass(frozen=True)
class Options:
    """The arguments of `read_annotated_table`, which explains them."""

    features: str | Sequence[str] | None = None
    measure: str | None = None
    samples_in: str | None = None
    decimal: str | None = None
    worksheet: str | None = None
    id_header: str | None = None
    exclude: Collection[str] = ()
    allow_absent: bool = False
    feature_names: str | int | None = None
    long: Sequence[str] | None = None
    zero_missing: bool | None = None
    trust_order: bool = False
    is_sheet: bool = False
    format_1_measure: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in _MARKS or self.samples_in not in (None, "rows", "columns"):
            raise InputError(
                "data.decimal is point or comma, and data.samples_in is rows or columns."
            )
        if self.long is not None and (isinstance(self.long, str) or len(self.long) != 3):
            raise InputError("data.long names three columns: [SAMPLE,FEATURE,VALUE].")

    @property
    def mark(self) -> str | None:
        return _MARKS[self.decimal]


@dataclass
class Table:
    values: pd.DataFrame  # samples x features, NaN where missing
    annotations: pd.DataFrame  # by feature, where known: mz, time (minutes), x, y, signal_to_noise
    notes: list[str] = field(default_factory=list)  # the first says what was read
    measure: str = ""  # such as "LFQ intensity", where the headers say
    all_names: Collection[str] = ()  # in lower case, with those that are not taken as features
    positional: Sequence[str] = ()  # the features that only their place in the file names
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names, by what they are


@dataclass
class Account:
    """What was read, gathered along the way."""

    path: Path
    layout: str = ""  # such as "DIA-NN long report"
    measure: str = ""
    named_by: str = ""
    remarks: list[str] = field(default_factory=list)  # clauses of the first note
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, what: str, names: Collection[str]) -> None:
        if len(names):
            self.left_out.setdefault(what, []).extend(names)

    def zeros_to_missing(self, values: np.ndarray, missing: bool) -> None:
        """Changes `values` in place."""
        zeros = 0
        for row in _parts(values):
            zeros += int((row == 0).sum())
            if missing:
                row[row == 0] = np.nan
        if zeros:
            self.remarks.append("0 is missing" if missing else "0 is kept as a value")

    def table(self, values: np.ndarray, samples: Sequence[str], annotations: pd.DataFrame) -> Table:
        """`values` is (sample, feature), and infinite where above the assay's range."""
        above = missing = 0
        for row in _parts(values):
            above += int(np.isinf(row).sum())
            row[np.isinf(row)] = np.nan
            missing += int(np.isnan(row).sum())
        if above:
            self.notes.append(
                f"Values above the assay's range, or infinite: {above:,}. They are missing, and so "
                "filled like low ones. Put the upper limit in their cells to keep them high."
            )
        frame = pd.DataFrame(
            values, pd.Index(samples, name="sample"), annotations.index, copy=False
        )
        notes = [self._summary(values.shape, missing / values.size), *self.notes]
        return Table(frame, annotations, notes, left_out=self.left_out)

    def _summary(self, shape: tuple[int, ...], missing: float) -> str:
        left = [
            f"{what}: {len(n):,} ({listing(map(_brief, n), _SHOWN)})"
            for what, n in self.left_out.items()
        ]
        clauses = [
            f"Read {self.path.name} ({self.layout}): {self.measure or 'values'} of {shape[1]:,} "
            f"features in {shape[0]:,} samples, named by {self.named_by}, {missing:.0%} missing",
            *self.remarks,
        ]
        return "; ".join(clauses) + f". Left out: {'; '.join(left) or 'nothing'}."


def _brief(name: str) -> str:
    """A protein group can run to thousands of characters."""
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST else name[: _LONGEST - 3] + "..."


def _parts(values: np.ndarray) -> list[np.ndarray]:
    """Views that are quick to walk and need little working memory."""
    rows = values.T if values.flags.f_contiguous else values
    return np.array_split(rows, values.size // 2**20 + 1)
