"""Text to numbers, with one decimal mark for a whole block and no silent coercion."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# A spreadsheet's errors, with those of German and French Excel.
_ERRORS = ["#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
           "#nv", "#wert!", "#zahl!", "#bezug!", "#valeur!", "#nombre!"]  # fmt: skip
# Spectronaut writes "Filtered", Progenesis "---".
MISSING = frozenset(
    ["", "na", "n/a", "nan", "null", "none", "nd", "n.d.", "filtered", "-", "---", *_ERRORS]
)
# What a table of measurements has in place of a value beyond the assay's range, or the log of 0.
_BELOW = (
    r"[-\x{2212}](inf(inity)?|∞)|<=? ?(l?lo[dq]|mdl|dl|threshold|min|[\d.,]+(e-?\d+)?)|b?l?lo[dq]"
    r"|b[dq]l|blq|below l?lo[dq]|n\.?[afq]\.?|n\.d|n/[df]|not (found|detected)|no (peak|data)|\\n"
    r"|nc|no root|degenerate|no intercept|peak not found"  # of a calibration curve
)
_ABOVE = r"\+?(inf(inity)?|∞)|>=? ?(u?loq|max|[\d.,]+(e\+?\d+)?)|above u?loq"
_MISSING = "|".join(map(re.escape, sorted(MISSING)))
_USUAL_GAPS = pa.array(["", "NA", "NaN", "#N/A", "null", "Filtered"])
_LOOSE_NUMBER = "[+\\-\u2212]?[\\d.,\\s'\u00a0\u202f\u2019]*\\d[.,]?([eE][+-]?\\d+)?"
_LOOSE = re.compile(_LOOSE_NUMBER)
LIMIT = re.compile(rf"([<>≤≥])=?\s*({_LOOSE_NUMBER})")  # as a laboratory reports <1.0 or >300
SET_DECIMAL = ", or set data.decimal=point or data.decimal=comma"  # for feature tables alone
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in _GROUPING.items()
}
_TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"}


class UnreadableNumber(ValueError):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def is_number(text: str) -> bool:
    """Whether it looks like a number, under either decimal mark."""
    return _LOOSE.fullmatch(text) is not None


def matches(texts: pa.Array | np.ndarray, pattern: str) -> np.ndarray:
    """Which texts match as a whole, in any letter case. The pattern is in RE2's syntax."""
    if isinstance(texts, np.ndarray):
        return matches(pa.array(texts.ravel(), pa.string()), pattern).reshape(texts.shape)
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return found.to_numpy(zero_copy_only=False)


def are_numbers(texts: pa.Array | np.ndarray) -> np.ndarray:
    return matches(texts, _LOOSE_NUMBER)


def count_errors(texts: pa.Array) -> int:
    """How many cells hold a spreadsheet's error, such as #DIV/0!."""
    marked = pc.utf8_lower(texts.filter(pc.starts_with(texts, "#")))
    return len(marked.filter(pc.is_in(marked, pa.array(_ERRORS))))


def are_words(texts: pa.Array | np.ndarray) -> np.ndarray:
    """Which texts stand for no measurement, found or missing."""
    return ~matches(texts, f"{_LOOSE_NUMBER}|{_MISSING}|{_BELOW}|{_ABOVE}|#.*")


def parse_numbers(cells: np.ndarray, separator: str = "", decimal: str | None = None) -> np.ndarray:
    """Floats for a flat array of text, NaN where missing. `separator` is that of the file."""
    texts = pa.array(cells, pa.string())
    if decimal is None and separator != ";" and (values := plain_numbers(texts)) is not None:
        return values
    return to_numbers(texts, decimal or settle_mark([texts], separator))


def plain_numbers(texts: pa.Array, limits: bool = False) -> np.ndarray | None:
    """The common case at C speed: decimal points and no grouping. None for anything else."""
    with suppress(pa.ArrowInvalid):
        gaps = pc.is_in(texts, _USUAL_GAPS).to_numpy(zero_copy_only=False)
        values = _cast(texts, gaps)
        if (np.isfinite(values) | gaps).all():
            return values
    with suppress(pa.ArrowInvalid):
        gaps, above = _gaps(texts, limits)
        values = _cast(texts, gaps | above)
        if (np.isfinite(values) | gaps | above).all():
            return np.where(above, np.inf, values)
    return None


def to_numbers(
    texts: pa.Array, mark: str, limits: bool = False, lenient: bool = False
) -> np.ndarray:
    """Floats, NaN where missing. With `limits`, `< LOD` is NaN and `> ULOQ` is infinite.

    Other text raises `UnreadableNumber`, or is NaN if `lenient`.
    """
    if mark == "." and (values := plain_numbers(texts, limits)) is not None:
        return values
    gaps, above = _gaps(texts, limits)
    clean = _without_typography(texts)
    readable = matches(clean, _NUMBER[mark])
    for sign in (_GROUPING[mark], " ", "'", "+"):
        clean = pc.replace_substring(clean, sign, "")
    values = _cast(pc.replace_substring(clean, mark, "."), ~readable)
    if not lenient and not (good := np.isfinite(values) | gaps | above).all():
        index = int(np.argmin(good))
        raise UnreadableNumber(
            index,
            f"{texts[index].as_py()[:60]!r} is not a number with the decimal mark {mark!r}. "
            "Correct it, or empty the cell if the value is missing.",
        )
    return np.where(above, np.inf, values)


def settle_mark(chunks: Iterable[pa.Array], separator: str, advice: str = "") -> str:
    """The mark that reads most cells. A tie, as for 1.234 alone, needs the file's convention.

    An `UnreadableNumber` counts its index through all the chunks. `advice` ends its message.
    """
    usual = "," if separator == ";" else "."
    read, passed, unclear = dict.fromkeys(_NUMBER, 0), 0, None
    for texts in chunks:
        clean = _without_typography(texts)
        readable = {mark: matches(clean, pattern) for mark, pattern in _NUMBER.items()}
        read = {mark: count + int(readable[mark].sum()) for mark, count in read.items()}
        grouped = pc.match_substring(clean, _GROUPING[usual]).to_numpy(zero_copy_only=False)
        if unclear is None and len(both := np.flatnonzero(grouped & readable[usual])):
            unclear = passed + int(both[0]), texts[both[0]].as_py()
        passed += len(texts)
    if read["."] != read[","]:
        return max(read, key=read.__getitem__)
    if unclear:
        index, text = unclear
        whole, fraction = (text.replace(_GROUPING[usual], mark) for mark in ("", usual))
        raise UnreadableNumber(
            index,
            f"{text!r} could have a decimal mark or a thousands separator. Write such numbers as "
            f"{whole} or as {fraction}{advice}.",
        )
    return usual


def _gaps(texts: pa.Array, limits: bool) -> tuple[np.ndarray, np.ndarray]:
    """Which texts are missing values, and which are above the assay's range."""
    if not limits:
        return matches(texts, _MISSING), np.zeros(len(texts), bool)
    return matches(texts, f"{_MISSING}|{_BELOW}"), matches(texts, _ABOVE)


def _cast(texts: pa.Array, skipped: np.ndarray) -> np.ndarray:
    if not skipped.any():
        return pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    values = np.full(len(texts), np.nan)
    values[~skipped] = pc.cast(texts.filter(~skipped), pa.float64()).to_numpy()
    return values


def _without_typography(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts)).as_py() is False:
        for sign, plain in _TYPOGRAPHY.items():
            texts = pc.replace_substring(texts, sign, plain)
    return texts
