"""Text to numbers, with one decimal mark for a whole block and no silent coercion."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

# Spectronaut writes "Filtered", Progenesis "---".
MISSING = frozenset(
    ["", "na", "n/a", "#n/a", "nan", "null", "none", "nd", "n.d.", "filtered", "-", "---"]
)
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, group in _GROUPING.items()
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


class UnreadableNumber(ValueError):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def parse_numbers(cells: np.ndarray, separator: str = "", decimal: str | None = None) -> np.ndarray:
    """Floats for a flat array of text, NaN where missing. `separator` is that of the file."""
    codes, texts = pd.factorize(cells)
    present = np.array([text.lower() not in MISSING for text in texts], bool)
    values = np.full(len(texts), np.nan)
    try:
        values[present] = _parse(texts[present], separator, decimal)
    except UnreadableNumber as error:
        error.index = int(np.argmax(codes == np.flatnonzero(present)[error.index]))
        raise
    return values[codes]


def _parse(texts: np.ndarray, separator: str, decimal: str | None) -> np.ndarray:
    if decimal == "." or (decimal is None and separator != ";"):
        with suppress(ValueError):  # the common case, at C speed
            values = texts.astype(float)
            if np.isfinite(values).all() and "_" not in "".join(texts):
                return values
    clean = [text.translate(_TYPOGRAPHY) for text in texts]
    mark = decimal or _settle_mark(clean, separator)
    plain = str.maketrans(mark, ".", _GROUPING[mark] + " '")
    values = np.array([float(t.translate(plain)) if _NUMBER[mark].fullmatch(t) else np.inf
                       for t in clean])  # fmt: skip
    for index in np.flatnonzero(np.isinf(values)):
        raise UnreadableNumber(
            int(index),
            f"{texts[index][:60]!r} is not a number with the decimal mark {mark!r}. "
            "Correct it, or empty the cell if the value is missing.",
        )
    return values


def _settle_mark(texts: list[str], separator: str) -> str:
    """The mark that reads most cells. A tie, as for 1.234 alone, needs the file's convention."""
    read = {mark: sum(bool(_NUMBER[mark].fullmatch(t)) for t in texts) for mark in _NUMBER}
    if read["."] != read[","]:
        return max(read, key=read.__getitem__)
    usual = "," if separator == ";" else "."
    for index, text in enumerate(texts):
        if _GROUPING[usual] in text and read[usual] == len(texts):
            raise UnreadableNumber(
                index,
                f"{text!r} could have a decimal mark or a thousands separator. Save the file "
                "without thousands separators, or set data.decimal=point or data.decimal=comma.",
            )
    return usual
