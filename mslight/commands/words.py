"""The command line's words, and the types of the settings that they give."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from mslight.errors import InputError

# Keys whose values are paths or names, however much they look like numbers.
_TEXT_KEY = re.compile(
    r"\+{0,2}(output|model|runs|model\.weights|data\.(samples|table|peaks|map|weights|reference"
    r"|worksheet|markers|covariates|exclude|features|measure|columns\.\w+))"
)
_NOT_TEXT = re.compile(
    r"(?<![^\[,])\s*([+-]?(?:[\d_.]*\d[\d_.]*(?:e[+-]?\d+)?|inf|nan)|true|false)\s*(?![^\],])",
    re.IGNORECASE,
)
_LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def as_typed(words: Sequence[str]) -> list[str]:
    """Quote paths and names that Hydra would take for numbers, such as output=2024_01_15."""

    def quoted(word: str) -> str:
        key, _, value = word.partition("=")
        if not _TEXT_KEY.fullmatch(key) or set(value) & set("'\""):
            return word
        return key + "=" + _NOT_TEXT.sub(r"'\1'", value)

    return [quoted(word) for word in words]


def checked(key: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or a refusal. null and false both turn a step off."""
    adapter = TypeAdapter(tuple[kind], config=_LENIENT)
    allowed = _names(kind)
    if value is False and "bool" not in allowed and "null" in allowed:
        return None
    if value is None and allowed == "bool":
        return False
    try:
        result = adapter.validate_python([value])[0]
    except ValidationError:
        pass
    else:
        if isinstance(result, bool) == isinstance(value, bool):
            return result
    raise InputError(f"{key}={value} is of the wrong type. It takes {allowed}.")


def _names(kind: Any) -> str:
    text = kind.__name__ if isinstance(kind, type) else str(kind)
    text = re.sub(r"[a-z_]+\.(?=[a-zA-Z_])|Literal", "", text).replace("NoneType", "None")
    return text.replace("None", "null").replace("Sequence", "list").replace(" | ", " or ")
