"""A package's public names, each imported when it is first used.

Importing torch takes seconds, and each method's libraries more. Nobody should wait for those that
they do not use.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(
    package: str, **modules: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for a package. `modules` has each name's module."""

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return get, lambda: list(modules), list(modules)
