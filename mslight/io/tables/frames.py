"""A table that is held in memory. It has no maker's layout: its columns are the features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.locate import absent
from mslight.io.memory import Frame, as_text, id_column
from mslight.io.tables.reading import Options, Table


def read_frame(frame: Frame, samples: list[str], options: Options) -> Table:
    values = _rows_of(frame, samples, options.id_header)
    names = values.columns = pd.Index(as_text(values.columns))
    if names.has_duplicates:
        raise InputError(f"{frame} has the features {listing(names[names.duplicated()])} twice.")
    wanted = _wanted(frame, list(names), options)
    if words := [name for name in wanted if not pd.api.types.is_numeric_dtype(values[name])]:
        raise InputError(
            f"{frame}: the columns {listing(words)} do not hold numbers. Convert them, or leave "
            "them out with data.exclude."
        )
    numbers = values[wanted].astype(float)
    numbers = numbers.mask(numbers == -np.inf)  # the log of 0
    numbers = numbers.mask(numbers == 0) if options.zero_missing else numbers
    if np.isinf(numbers).any(axis=None):
        raise InputError(f"{frame} holds infinite values. Replace them with numbers or NaN.")
    note = (
        f"Read {frame}: {len(wanted):,} features in {len(samples):,} samples, "
        f"{numbers.isna().mean(axis=None):.0%} missing."
    )
    annotations = _annotations(frame, names).loc[wanted]
    return Table(numbers, annotations, [note], all_names=set(names.str.casefold()))


def _rows_of(frame: Frame, samples: list[str], header: str | None) -> pd.DataFrame:
    """The ids are in the index, in a column such as `sample`, or else in the header."""
    values = frame.values
    if (column := id_column(values, header)) is not None:
        values = values.set_index(column)
    if not set(samples) & set(as_text(values.index)):
        values = values.T.infer_objects()
    ids = pd.Index(as_text(values.index))
    if lost := [sample for sample in samples if sample not in ids]:
        raise absent(str(frame), lost, list(ids), " Its index must hold the sheet's ids.")
    if len(twice := ids[ids.duplicated() & ids.isin(samples)]):
        raise InputError(f"{frame} has the samples {listing(twice)} twice. Give each its own id.")
    return values.set_axis(ids)[ids.isin(samples)].loc[samples]


def _wanted(frame: Frame, names: list[str], options: Options) -> list[str]:
    """Those that `features` asks for, less the sheet's columns and others that are excluded."""
    unwanted: Collection[str] = {str(name).casefold() for name in options.exclude}
    if isinstance(options.features, str):
        found = [names[place] for place in headers.select(names, options.features)]
    else:
        asked, present = list(map(str, options.features or names)), set(names)
        found, lost = [n for n in asked if n in present], [n for n in asked if n not in present]
        # In an array, a column that is lacking moves the others.
        if lost and (frame.in_sheet_order or not (options.allow_absent and found)):
            raise InputError(f"{frame} lacks {len(lost)} of the features needed: {listing(lost)}.")
    if not (found := [name for name in found if name.casefold() not in unwanted]):
        raise InputError(f"{frame} has no features left. Check data.features and data.exclude.")
    return found


def _annotations(frame: Frame, names: pd.Index) -> pd.DataFrame:
    """The columns `mz` and `minutes` of AnnData's `var`, where its features are in columns."""
    if frame.features is None or len(frame.features) != len(names):
        return pd.DataFrame(index=names)
    known = frame.features.filter(["mz", "minutes"]).select_dtypes("number").astype(float)
    return known.rename(columns={"minutes": "time"}).set_axis(names)
