"""Checking a user's settings against the annotations of the class that takes them."""

import inspect
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from mslight.errors import InputError, listing

_LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def convert(value: Any, kind: Any) -> Any:
    """Plain values as the type `kind`, which may be a dataclass. Raises `ValidationError`."""
    return TypeAdapter(tuple[kind], config=_LENIENT).validate_python([value])[0]


def checked(key: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, or a refusal that names `key`."""
    # null and false both turn a step off, and one name may stand for a list.
    other = False if value is None else None if value is False else [value]
    causes = []
    for reading in (value, other):
        try:
            result = convert(reading, kind)
        except ValidationError as error:
            causes.append(error.errors()[0]["msg"].replace("Input", "It"))
        else:
            if isinstance(result, bool) == isinstance(reading, bool):
                return result
            causes.append("true and false do not stand for numbers, nor numbers for them")
    raise InputError(f"{key}={value} is not valid. {causes[0]}.")


def parameters(kind: type) -> dict[str, Any]:
    """The annotation of each argument of `kind` and of its base classes."""
    return {
        name: Any if parameter.annotation is parameter.empty else parameter.annotation
        for base in reversed(kind.__mro__)
        for name, parameter in inspect.signature(base.__init__, eval_str=True).parameters.items()  # type: ignore[misc]
    }


def checked_arguments(kind: type, given: Mapping[str, Any], group: str) -> dict[str, Any]:
    kinds, prefix = parameters(kind), f"{group}." if group else ""
    if unknown := [prefix + key for key in given if key not in kinds]:
        raise InputError(f"{kind.__name__} has no setting {listing(unknown)}.")
    return {key: checked(prefix + key, value, kinds[key]) for key, value in given.items()}
