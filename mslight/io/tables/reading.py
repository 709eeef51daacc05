"""What a reader is asked, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.tables.layout import Flag, Headers, Layout
from mslight.io.tables.layouts import FLAGS

LARGEST_LOG = 64  # no log2 of an intensity is larger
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
    ignore_flags: Collection[str] | None = None
    trained_on: str | None = None
    ceilings: Mapping[str, float] | None = None
    heavy: bool = False  # read a targeted assay's standards, in place of its analytes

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

    def obeys(self, header: str) -> bool:
        """Whether the flag in a column, which may have several spellings, counts."""
        return not Headers(self.ignore_flags or ()).every(header)

    def flags(self, layout: Layout) -> list[Flag]:
        standards = [layout.standards] if layout.standards and not self.heavy else []
        if layout.standards and self.heavy:
            standards = [replace(layout.standards, what="analytes", pattern="l|light|")]
        return [flag for flag in (*standards, *layout.flags, *FLAGS) if self.obeys(flag.header)]

    def limits(self, layout: Layout, titles: Headers) -> dict[int, float]:
        """The highest q-value that passes, by column."""
        found = {titles.first(h): most for h, most in layout.at_most.items() if self.obeys(h)}
        return {place: most for place, most in found.items() if place is not None}


@dataclass
class Table:
    values: pd.DataFrame  # samples x features, NaN where missing
    annotations: pd.DataFrame  # by feature, where known: mz, time (minutes), x, y, signal_to_noise
    notes: list[str] = field(default_factory=list)  # the first says what was read
    measure: str = ""  # such as "LFQ intensity", where the headers say
    all_names: Collection[str] = ()  # in lower case, with those that are not taken as features
    positional: Sequence[str] = ()  # the features that only their place in the file names
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names, by what they are
    ceilings: dict[str, float] = field(default_factory=dict)  # by feature, what `> ULOQ` is read as
    logged: bool | None = None  # whether the values are logs, if the layout says
    failed: Sequence[str] = ()  # the samples that the maker's checks leave without a value
    stems: Sequence[str] = ()  # by feature, the first part of its name, such as its peptide
    identities: dict[str, str] = field(default_factory=dict)  # genes, proteins, compounds


@dataclass
class Account:
    """What was read, gathered along the way."""

    path: Path
    ceilings: Mapping[str, float] | None = None  # a saved model's
    layout: str = ""  # such as "DIA-NN long report"
    measure: str = ""
    named_by: str = ""
    remarks: list[str] = field(default_factory=list)  # clauses of the first note
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    logged: bool | None = None
    flagged: set[str] = field(default_factory=set)  # samples with values that failed a check

    def count(self, what: str, number: int) -> None:
        if number:
            self.remarks.append(f"{what}: {number:,}")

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
        if self.ceilings is None:
            ceilings = _above_the_highest(values)
            rule = "a round number above its feature's highest value, fixed once for the cohort"
        else:
            ceilings = np.array([self.ceilings.get(name, np.nan) for name in annotations.index])
            rule = "in training: as the model's number for its feature, or else as a gap"
        above = np.nonzero(np.isinf(values))
        values[above] = ceilings[above[1]]
        if count := len(above[0]):
            self.notes.append(f"Values above the assay's range: {count:,}. Each is read as {rule}.")
        missing = sum(int(np.isnan(part).sum()) for part in _parts(values))
        frame = pd.DataFrame(
            values, pd.Index(samples, name="sample"), annotations.index, copy=False
        )
        failed = [s for s in samples if s in self.flagged and frame.loc[s].isna().all()]
        self.leave_out("samples that failed the maker's checks", failed)
        logged = self.logged
        if logged and np.nanmax(ceilings, initial=0) > LARGEST_LOG:
            logged = None  # someone has undone the maker's logs
        if logged:
            self.remarks.append("the values are logs")
        notes = [self._summary(values.shape, missing / values.size), *self.notes]
        table = Table(frame, annotations, notes, self.measure, left_out=self.left_out)
        known = {str(n): float(c) for n, c in zip(frame, ceilings, strict=True) if not np.isnan(c)}
        return replace(table, ceilings=known, logged=logged, failed=failed)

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


def _above_the_highest(values: np.ndarray) -> np.ndarray:
    """Each column's maximum, raised to the next number of two digits: a saved model keeps it."""
    highest = np.max(values, axis=0, where=np.isfinite(values), initial=-np.inf)
    highest[np.isinf(highest)] = np.nan
    step = 10 ** (np.floor(np.log10(np.where(highest == 0, 1, np.abs(highest)))) - 1)
    return step * (np.floor(highest / step + 1e-6) + 1)


def _brief(name: str) -> str:
    """A protein group can run to thousands of characters."""
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST else name[: _LONGEST - 3] + "..."


def _parts(values: np.ndarray) -> list[np.ndarray]:
    """Views that are quick to walk and need little working memory."""
    rows = values.T if values.flags.f_contiguous else values
    return np.array_split(rows, values.size // 2**20 + 1)
