"""Writing outputs: whole or not at all, and safe to open in a spreadsheet."""

import hashlib
import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

PARTIAL = ".mslight-partial-"  # starts the name of whatever is still being written
# Text that a spreadsheet would run. Leading apostrophes count, so that escaping can be undone.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!\d*\.?\d*\Z))")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary name for a file or new folder, which becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        partial.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def numbered_name(row: int, sample: str) -> str:
    """A safe file name for a sample. Numbered, since two ids can come to one name."""
    return f"{row + 1:04d}_" + re.sub(r"[^\w.-]", "_", sample)[:60]


def escape(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index. Text that looks like a formula gets an apostrophe."""
    with atomic(path) as partial:
        _escaped(frame).to_csv(partial, index=False)


def csv_text(frame: pd.DataFrame) -> str:
    """What `write_csv` writes."""
    return _escaped(frame).to_csv(index=False)


def _escaped(frame: pd.DataFrame) -> pd.DataFrame:
    safe = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(escape))
    return safe.rename(columns=escape)


def read_csv(path: Path, text: tuple[str, ...]) -> pd.DataFrame:
    """Read back a file from `write_csv`, keeping the `text` columns exactly as they were."""
    frame = pd.read_csv(
        path, converters=dict.fromkeys(text, unescape), float_precision="round_trip"
    )
    return frame.rename(columns=unescape)


def write_text(text: str, path: Path) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(plain(content), indent=1, ensure_ascii=False) + "\n", path)


def plain(content: Any) -> Any:
    """NumPy values and paths as JSON types; NaN and infinity become None."""
    if isinstance(content, np.ndarray | np.generic):
        return plain(content.tolist())
    if hasattr(content, "_asdict"):
        return plain(content._asdict())
    if isinstance(content, dict):
        return {str(key): plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(value) for value in content]
    if isinstance(content, float) and not math.isfinite(content):
        return None
    return str(content) if isinstance(content, Path) else content
