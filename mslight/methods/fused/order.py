"""Which of a saved model's tables each new file is."""

import re
from itertools import combinations
from os.path import commonprefix
from pathlib import Path

from mslight.errors import InputError, listing
from mslight.io.memory import Frame
from mslight.methods.table.measure import TableAxes

Source = Path | Frame


def in_training_order(
    files: list[Source | None], tables: dict[str, TableAxes], trust_order: bool
) -> list[Source | None]:
    """A file, or None, for each of `tables`: by the files' names, or else by their order."""
    given, names = [file for file in files if file], list(tables)
    if not trust_order and (matches := _by_name(given, names)):
        return [matches.get(name) for name in names]
    if len(files) != len(names) or not given:
        raise InputError(
            f"The model takes the tables {listing(names)}. List them in that order, as in "
            "data.table=[a.csv,b.csv], with null for one that you lack."
        )
    for first, second in combinations(names, 2):
        a, b = set(tables[first].names), set(tables[second].names)
        if not trust_order and len(a & b) > min(len(a), len(b)) / 2:
            raise InputError(
                f"The tables {first} and {second} have the same features, and the names of "
                f"{listing(given)} do not say which is which. Put {first} and {second} in the "
                "files' names, or list the files in that order and set data.trust_order=true."
            )
    return files


def _by_name(files: list[Source], names: list[str]) -> dict[str, Source]:
    """Empty unless each file's name points to a table of its own."""
    stems = [file.name.split(".")[0].casefold() for file in files]
    whole = [name.casefold() for name in names]
    keys = _differing_parts(whole)
    pointers = (
        [[stem == name for name in whole] for stem in stems],
        [[_has_word(stem, name) for name in whole] for stem in stems],
        [[part == key for key in keys] for part in _differing_parts(stems) if len(stems) > 1],
        [[len(key) > 2 and _has_word(stem, key) for key in keys] for stem in stems],
    )
    for rows in pointers:
        found = [row.index(True) for row in rows if sum(row) == 1]
        if len(set(found)) == len(files):
            return {names[number]: file for number, file in zip(found, files, strict=True)}
    return {}


def _has_word(stem: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", stem) is not None


def _differing_parts(names: list[str]) -> list[str]:
    """Without the words that all of them start or end with: `may_urine` beside `may_blood`."""
    words = [re.findall(r"[^\W\d_]+|\d+", name) for name in names]
    start, end = len(commonprefix(words)), len(commonprefix([each[::-1] for each in words]))
    return ["_".join(each[start : len(each) - end]) for each in words]
