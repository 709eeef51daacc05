"""How a maker's export is described.

Headers match in any letter case and with any punctuation, since R and Perseus rewrite them.
Where a header is asked for, `a|b` is either, and `a+b` is `a` joined with `b` if that is there.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

OTHER = "other"  # the level of a column that is read only when it is asked for
TRUE = r"\+|true|wahr|vrai|yes|y|x|1(\.0)?"


@dataclass(frozen=True)
class Measure:
    """A quantity that an export can hold.

    Args:
        header: A regular expression.
        names: The headers that name what it measures, best first. Rows with the same name then
            repeat one value.
        level: Such as protein. `data.measure` takes it too.
        qualifiers: Tell apart different things that those headers give one name.
        logged: Whether its values are logs, if the maker's are always on one scale.
        optional: It may be empty, as a concentration is without calibration. The next then counts.
    """

    header: str
    names: tuple[str, ...] = ()
    level: str = ""
    qualifiers: tuple[str, ...] = ()
    logged: bool | None = None
    optional: bool = False

    @classmethod
    def literal(cls, header: str, names: str, level: str = "") -> "Measure":
        return cls(re.escape(header).replace("\\ ", " "), (names,), level)

    @property
    def pattern(self) -> str:
        return self.header.replace(" ", "[ ._]*")


@dataclass(frozen=True)
class Flag:
    """Marks rows as `what`, where the column `header` has a cell like `pattern`.

    By its `effect`, they are no features (`drop`), their values failed a check (`gap`), or they
    are only counted in the note (`warn`).
    """

    what: str
    header: str
    pattern: str = TRUE
    effect: Literal["drop", "gap", "warn"] = "drop"


@dataclass(frozen=True)
class Blocks:
    """A block of results for each compound or sample, which only its heading names.

    Args:
        of: Blocks of `columns` lie side by side. Those of `rows` follow each other, or each has
            a worksheet.
        heading: A regular expression. The name is its group; without one, the cell below.
        column: The header under which `Layout.samples` or `Measure.names` find the names.
        aside: The headings of blocks that hold no results.
    """

    of: Literal["columns", "rows"]
    heading: str
    column: str
    aside: str = ""


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...] = ()  # headers that tell it from the others; it has them all
    corner: str = ""  # the first header, where the marks are too common to tell
    names: tuple[str, ...] = ()  # headers that name the features, best first
    qualifiers: tuple[str, ...] = ()  # headers that tell apart features of one name
    measures: tuple[Measure, ...] = ()  # best first
    quantity: str = ""  # the measure, where no header gives it
    logged: bool | None = None  # its scale then
    zero_missing: bool = False
    flags: tuple[Flag, ...] = ()
    at_most: Mapping[str, float] = field(default_factory=dict)  # q-value filters
    standards: Flag | None = None  # the heavy-labelled rows, which the others are divided by
    samples: tuple[str, ...] = ()  # headers that can hold the sheet's ids, best first
    # A column or row for each sample:
    samples_in: Literal["rows", "columns"] = "columns"
    wraps: tuple[str, ...] = ()  # regular expressions for a sample's header
    not_samples: str = ""  # a regular expression for ids that stand for sums, limits and the like
    aliases: str = ""  # one for a remark that gives a sample's `key` and its `file`
    last_description: str = ""  # the measurements begin after the last of these headers
    worksheets: tuple[str, ...] = ()  # the one to read, best first
    time_first: str = ""  # the header of the time, if features of one name share their m/z
    renumbers: bool = False  # its ids count the rows anew in each export
    repeats: bool = False  # rows of one name repeat one value
    # A row for each sample and feature, perhaps in blocks:
    blocks: Blocks | None = None
    groups: Mapping[str, str] = field(default_factory=dict)  # a sheet's column: its header here
    largest_of_repeats: bool = True  # else a value given twice, differently, is refused

    def fits(self, titles: "Headers") -> bool:
        return titles.has(self.marks) and (not self.corner or titles.first(self.corner) == 0)


@lru_cache(2**12)
def fold(header: str) -> str:
    return re.sub(r"^[tcnm]: |[^\w#%]|_", "", header.casefold())


class Headers:
    """A row of headers, to look columns up in."""

    def __init__(self, titles: Iterable[str]) -> None:
        self.titles = list(titles)
        self._places: dict[str, list[int]] = {}
        for place, title in enumerate(self.titles):
            if key := fold(title):
                self._places.setdefault(key, []).append(place)

    def every(self, wanted: str) -> list[int]:
        """The places of all of `a|b|c`, in that order."""
        return [place for name in wanted.split("|") for place in self._places.get(fold(name), [])]

    def first(self, wanted: str) -> int | None:
        return next(iter(self.every(wanted)), None)

    def named(self, title: str) -> int | None:
        """The place of a header that the user typed."""
        return self.titles.index(title) if title in self.titles else self.first(title)

    def parts(self, choices: Iterable[str]) -> list[int]:
        """The places of the first `a+b+c` of which `a` is there."""
        for choice in choices:
            found = [self.first(part) for part in choice.split("+")]
            if found[0] is not None:
                return [place for place in found if place is not None]
        return []

    def has(self, marks: Iterable[str]) -> bool:
        return all(map(self.every, marks))
