"""The command line's words, kept as they were typed."""

import re
from collections.abc import Sequence

# Keys whose values are paths or names, however much they look like numbers.
_TEXT_KEY = re.compile(
    r"\+{0,2}(output|model|runs|model\.weights|data\.(samples|table|peaks|map|weights|reference"
    r"|worksheet|markers|covariates|exclude|features|measure|columns\.\w+))"
)
_NOT_TEXT = re.compile(
    r"(?<![^\[,])\s*([+-]?(?:[\d_.]*\d[\d_.]*(?:e[+-]?\d+)?|inf|nan)|true|false)\s*(?![^\],])",
    re.IGNORECASE,
)


def as_typed(words: Sequence[str]) -> list[str]:
    """Quote paths and names that Hydra would take for numbers, such as output=2024_01_15."""

    def quoted(word: str) -> str:
        key, _, value = word.partition("=")
        if word == "scheduler=null":  # Hydra's own word for no choice of a group
            return "~scheduler"
        if not _TEXT_KEY.fullmatch(key) or set(value) & set("'\""):
            return word
        return key + "=" + _NOT_TEXT.sub(r"'\1'", value)

    return [quoted(word) for word in words]
