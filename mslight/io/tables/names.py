"""Giving features names that hold from one export to the next, and finding them by name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.tables.reading import Options

_NO_NAME = ("", "null")
_NO_PART = ("", "null", "NA", "NaN", "#N/A", "Unmodified", "-1")  # -1: Sage's charges together


@dataclass(frozen=True)
class Naming:
    """A name for each line of a table."""

    names: np.ndarray  # of str
    source: str  # for the user, such as the column's header
    positional: np.ndarray | bool = False  # the names that only count the lines

    @property
    def complete(self) -> bool:
        distinct = set(self.names)
        return len(distinct) == len(self.names) and "" not in distinct


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Such as a sequence with its charge. Parts that are absent are passed over."""
    names = np.where(pd.Index(parts[0], object).isin(_NO_NAME), "", parts[0])
    for part in parts[1:]:
        names = _with_part(names, part, names != "")
    return names


def _with_part(names: np.ndarray, part: np.ndarray, where: np.ndarray) -> np.ndarray:
    where = where & ~pd.Index(part, object).isin(_NO_PART)
    names = names.copy()
    names[where] = [f"{n}_{p}" if n else p for n, p in zip(names[where], part[where], strict=True)]
    return names


def unclear(names: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of the lines `among` have no name, or share one."""
    found = np.zeros(len(names), bool)
    found[among] = pd.Index(names[among], object).duplicated(keep=False) | (names[among] == "")
    return found


def qualified(naming: Naming, qualifiers: Iterable[np.ndarray], among: np.ndarray) -> Naming:
    """Add to unclear names what tells them apart, such as an m/z."""
    names = naming.names
    for part in qualifiers:
        names = _with_part(names, part, unclear(names, among))
    return replace(naming, names=names)


def told_apart(naming: Naming, qualifiers: list[np.ndarray], among: np.ndarray) -> Naming:
    """As `qualified`, where lines that agree in all of it are one feature and keep one name."""
    if not len(among):
        return naming
    codes = pd.MultiIndex.from_arrays([naming.names, among, *qualifiers]).factorize()[0]
    firsts = np.unique(codes, return_index=True)[1]
    distinct = replace(naming, names=naming.names[firsts])
    distinct = qualified(distinct, [part[firsts] for part in qualifiers], among[firsts])
    return replace(naming, names=distinct.names[codes])


def numbered(naming: Naming, among: np.ndarray) -> Naming:
    """Tell apart by their order the lines that nothing else does."""
    twins, names = unclear(naming.names, among), naming.names.copy()
    counts: dict[str, int] = defaultdict(int)
    for line in np.flatnonzero(twins):
        counts[names[line]] += 1
        names[line] = f"{names[line] or 'unnamed'} ({counts[names[line]]})"
    shared = pd.Index(naming.names, object).duplicated(keep=False)
    return Naming(names, naming.source, (twins & shared) | naming.positional)


@dataclass(frozen=True)
class Choice:
    lines: np.ndarray  # positions among the table's lines
    naming: Naming


def choose(namings: Sequence[Naming], usable: np.ndarray, options: Options, where: str) -> Choice:
    """The lines that `options.features` asks for. The first of `namings` is the table's own.

    The naming with most matches counts: M* means the headers M1, M2, not the few labels with an M.
    A range or a pattern picks among the `usable` lines, and a list finds any.
    """
    wanted = options.features
    if not isinstance(wanted, str | int):
        return _listed(namings, usable, list(map(str, wanted or ())), options.allow_absent, where)
    lines = np.flatnonzero(usable)
    matching = (headers.select(list(naming.names[lines]), str(wanted)) for naming in namings)
    if chosen := max(matching, key=len):
        return Choice(lines[chosen], namings[0])
    raise InputError(
        f"{where}: data.features={wanted} matches none of {listing(namings[0].names[lines])}. "
        "Give a range such as M1:M189, or a pattern such as 'M*'."
    )


def _listed(
    namings: Sequence[Naming], usable: np.ndarray, wanted: list[str], allow_absent: bool, where: str
) -> Choice:
    asked = set(wanted)
    naming = max(namings, key=lambda each: len(asked.intersection(each.names)))
    places: dict[str, list[int]] = {}
    for among in (~usable, usable):  # a usable line wins over a decoy of its name
        found = defaultdict(list)
        for line in np.flatnonzero(among):
            found[naming.names[line]].append(line)
        places |= found
    lost = [name for name in wanted if name not in places]
    if lost and not (allow_absent and len(lost) < len(wanted)):
        own = namings[0]
        raise InputError(
            f"{where} lacks {len(lost)} of the features needed: {listing(lost, 20)}. "
            f"Its own are named by {own.source}, as in {listing(own.names[usable][:3])}. "
            "Export the table with them, under these names."
        )
    return Choice(np.array([line for name in wanted for line in places.get(name, [])], int), naming)


def excluded(namings: Sequence[Naming], exclude: Iterable[str]) -> np.ndarray:
    """Which lines have one of these names, in any letter case."""
    unwanted = {str(name).casefold() for name in exclude}
    found = np.zeros(len(namings[0].names), bool)
    for naming in namings if unwanted else ():
        found |= np.array([name.casefold() in unwanted for name in naming.names], bool)
    return found


def all_names(namings: Sequence[Naming]) -> set[str]:
    return {name.casefold() for naming in namings for name in naming.names}
