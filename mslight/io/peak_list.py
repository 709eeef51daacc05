"""One sample's picked peaks: a table of m/z and area, and after chromatography, time."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.cells import read_cells
from mslight.io.headers import ANNOTATIONS
from mslight.io.tables.lines import in_minutes

_COLUMNS = {
    **{name: ANNOTATIONS[name] for name in ("mz", "time", "signal_to_noise")},
    "area": re.compile(r"(.* )?area|into", re.IGNORECASE),
    "height": re.compile(r"(.* )?(height|intensity)|intens\.?", re.IGNORECASE),
}
# Without its times, a list from chromatography would pass for one from MALDI.
_TIME_BY_ANOTHER_NAME = re.compile(
    r"(?<![a-z])(r\.?t|tr|ret(ention)?|time)(?![a-z])", re.IGNORECASE
)


def read_peak_list(path: Path) -> pd.DataFrame:
    """Columns mz and area (or height); time, in minutes, and signal_to_noise if given."""
    cells = read_cells(path)
    for header, titles in enumerate(cells.top(50)):
        found = {
            name: column
            for name, pattern in _COLUMNS.items()
            for column in reversed(range(len(titles)))
            if pattern.fullmatch(titles[column])
        }
        if "height" in found:
            found.setdefault("area", found.pop("height"))
        if {"mz", "area"} <= found.keys():
            rows = header + 1 + np.flatnonzero(cells.filled[header + 1 :])
            peaks = pd.DataFrame(cells.numbers(rows, list(found.values())), rows, list(found))
            break
    else:
        raise InputError(
            f"{path} is not a peak list: it needs the columns m/z and area or intensity. "
            "Give a table of all samples as data.table; raw runs go to experiment=swath."
        )
    if "time" not in found and (odd := list(filter(_TIME_BY_ANOTHER_NAME.search, titles))):
        raise InputError(
            f"{cells.name}: is {odd[0]!r} the retention time? Head it time, or else delete it."
        )
    if "time" in peaks and peaks["time"].isna().all():
        del peaks["time"]  # MALDI lists from software that always writes the column
    peaks = peaks[~(peaks["mz"] <= 0)]  # rows of zeros pad some exports
    gaps = peaks.index[peaks.filter(["mz", "time"]).isna().any(axis=1)]
    if len(gaps) or peaks.empty:
        place = f"row {gaps[0] + 1} lacks m/z or time" if len(gaps) else "there are no peaks"
        raise InputError(f"{cells.name}: {place}. Export the peak list again.")
    if "time" in peaks:
        peaks["time"] = in_minutes(peaks["time"].to_numpy(np.float64), titles[found["time"]])
    return peaks.reset_index(drop=True)
