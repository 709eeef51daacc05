"""Offers each class's default arguments as the config `_defaults/CLASS`, so they are written once.

They are read from the source, since importing torch would keep `--help` waiting for seconds.
"""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

import mslight

_SOURCES = ("models/*.py", "methods/base.py", "methods/*/measure.py", "methods/*/study.py",
            "evaluate/splits.py")  # fmt: skip
# A model learns these from `data.shapes`, or is given them in Python.
_FROM_DATA = ("n_classes", "input_shape", "target", "units", "n_peaks", "network")


def _defaults(kind: ast.ClassDef) -> dict[str, Any]:
    """Those of a dataclass's own fields or of `__init__`, where they are plain values."""
    pairs: list[tuple[str, Any]] = []
    for node in kind.body:
        if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
            pairs.append((ast.unparse(node.target), node.value))
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            names = [argument.arg for argument in node.args.args]
            pairs += zip(
                names[len(names) - len(node.args.defaults) :], node.args.defaults, strict=True
            )
    found = {}
    for name, value in pairs:
        with suppress(ValueError):
            found[name] = ast.literal_eval(value)
    return {name: value for name, value in found.items() if name not in _FROM_DATA}


for _pattern in _SOURCES:
    for _file in Path(mslight.__file__).parent.glob(_pattern):
        for _node in ast.parse(_file.read_bytes()).body:
            if isinstance(_node, ast.ClassDef):
                ConfigStore.instance().store(
                    _node.name, _defaults(_node), "_defaults", provider="mslight"
                )
