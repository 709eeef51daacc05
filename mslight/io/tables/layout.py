"""How a maker's export is described.

Headers match in any letter case and with any punctuation, since R and Perseus rewrite them.
Where a header is asked for, `a|b` is either, and `a+b` is `a` joined with `b` if that is there.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

TRUE = r"\+|true|wahr|vrai|yes|y|x|1(\.0)?"


@dataclass(frozen=True)
class Measure:
    """A quantity that an export can hold.

    `header` is a regular expression. `names` are the headers that name what it measures, best
    first: rows with the same name then repeat one value. `data.measure` takes the `level` too.
    `qualifiers` tell apart different things that those headers give one name.
    """

    header: str
    names: tuple[str, ...] = ()
    level: str = ""
    qualifiers: tuple[str, ...] = ()

    @property
    def pattern(self) -> str:
        return self.header.replace(" ", "[ ._]*")


@dataclass(frozen=True)
class Flag:
    """Rows are left out, as `what`, where the column `header` has a cell like `pattern`."""

    what: str
    header: str
    pattern: str = TRUE


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...] = ()  # headers that tell it from the others; it has them all
    names: tuple[str, ...] = ()  # headers that name the features, best first
    qualifiers: tuple[str, ...] = ()  # headers that tell apart features of one name
    measures: tuple[Measure, ...] = ()  # best first
    quantity: str = ""  # the measure, where no header gives it
    zero_missing: bool = False
    flags: tuple[Flag, ...] = ()
    # A column or row for each sample:
    wraps: tuple[str, ...] = ()  # regular expressions for a sample's header
    last_description: str = ""  # the measurements begin after the last of these headers
    worksheets: tuple[str, ...] = ()  # the one to read, best first
    # A row for each sample and feature:
    samples: tuple[str, ...] = ()  # headers that can hold the sheet's ids, best first
    groups: Mapping[str, str] = field(default_factory=dict)  # a sheet's column: its header here
    at_most: Mapping[str, float] = field(default_factory=dict)  # q-value filters
    largest_of_repeats: bool = True  # else a value given twice, differently, is refused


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
