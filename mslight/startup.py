"""What a console script settles before the slow imports."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

predicts_only = False  # `mslight.lightning` explains it


def is_script(name: str) -> bool:
    """Whether this process is that console script, and not a program that calls its `main`."""
    path = Path(getattr(sys.modules["__main__"], "__file__", ""))
    return name in (path.stem, path.parent.stem)  # on Windows, a script is a zipped folder


@contextmanager
def importing() -> Iterator[None]:
    """Imports make a million objects that live for ever. Collecting among them takes seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
