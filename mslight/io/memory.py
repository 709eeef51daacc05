"""Sheets and tables that are held in memory, as DataFrames, arrays or AnnData; and .h5ad files."""

import hashlib
from collections import UserDict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mslight.errors import InputError
from mslight.io.headers import SAMPLE_IDS

MOST_VALUES = 2_000_000_000  # of a sparse matrix, which is made dense


@dataclass(frozen=True, eq=False)
class Frame:
    """Stands where a file's path would.

    Args:
        name: For messages, and for the name of one of several tables.
        values: A row for each sample. The index holds the ids, unless `in_sheet_order`.
        features: By column of `values`, whatever is known of the features.
        in_sheet_order: Whether it was an array, whose rows are those of the sheet.
    """

    name: str
    values: pd.DataFrame
    features: pd.DataFrame | None = None
    in_sheet_order: bool = False

    def __str__(self) -> str:
        return f"{self.name} (in memory)"

    def digest(self) -> str:
        cells = pd.util.hash_pandas_object(self.values.astype(object, copy=False)).to_numpy()
        return hashlib.sha256(cells.tobytes() + str(list(self.values)).encode()).hexdigest()


class InMemorySpectra(UserDict):
    """Spectra by sample id. The type tells them from a config's own dicts."""


def as_sheet(given: Any) -> Any:
    """A `Frame` for data in memory. A path or None stays as it is."""
    if is_anndata(given):
        return Frame("obs", given.obs.assign(sample=given.obs_names))
    return Frame("samples", given) if isinstance(given, pd.DataFrame) else given


def as_table(given: Any, name: str = "table") -> Any:
    """The same for a table; or for several, in a list or by name."""
    if isinstance(given, Mapping):
        return [as_table(each, str(key)) for key, each in given.items()]
    if isinstance(given, list | tuple):
        return [as_table(each, f"table_{number}") for number, each in enumerate(given, 1)]
    if is_anndata(given):
        values = pd.DataFrame(_dense(given.X), given.obs_names, given.var_names)
        return Frame(name, values, given.var)
    if isinstance(given, np.ndarray) or sparse.issparse(given):
        return Frame(name, pd.DataFrame(_dense(given)), in_sheet_order=True)
    return Frame(name, given) if isinstance(given, pd.DataFrame) else given


def is_h5ad(path: str | Path | Frame) -> bool:
    return not isinstance(path, Frame) and Path(path).suffix.lower() == ".h5ad"


def read_h5ad(path: Any) -> Any:
    import anndata  # slow to import

    try:
        return anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole AnnData file ({error}). Write it again.") from None


def as_text(column: pd.Series | pd.Index) -> np.ndarray:
    """As a file would hold it: empty for a gap, and a whole number without its `.0`."""

    def text(cell: Any) -> str:
        if isinstance(cell, float | np.floating) and cell.is_integer():
            return str(int(cell))
        return "" if pd.isna(cell) is True else str(cell).strip()

    return np.array([text(cell) for cell in column], object)


def id_column(values: pd.DataFrame, header: str | None) -> Any:
    """The column of ids, if any. One such as `Sample ID` goes before mere row numbers."""
    wanted = {"sample", (header or "sample").casefold()}
    found = [title for title in values if str(title).strip().casefold() in wanted]
    if values.index.name is None and pd.api.types.is_integer_dtype(values.index):
        usual = (title for title in values if SAMPLE_IDS.fullmatch(str(title)))
        found += sorted((t for t in usual if t.casefold() != "name"), key=len, reverse=True)
    return next(iter(found), None)


def is_anndata(given: Any) -> bool:
    return hasattr(given, "obs_names") and hasattr(given, "var_names")


def _dense(matrix: Any) -> np.ndarray:
    if np.ndim(matrix) != 2:
        raise InputError("A table needs two dimensions: samples in rows, features in columns.")
    if matrix.shape[0] * matrix.shape[1] > MOST_VALUES:
        raise InputError(f"The table has over {MOST_VALUES:,} cells. Keep fewer features.")
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
