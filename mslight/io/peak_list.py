"""One sample's picked peaks: a table of m/z and area, and after chromatography, time."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.cells import Cells, read_worksheets
from mslight.io.headers import ANNOTATIONS
from mslight.io.spot import SPOT_COLUMN, Names, Spot
from mslight.io.tables.layout import Headers
from mslight.io.tables.lines import in_minutes

_COLUMNS = {
    **{name: ANNOTATIONS[name] for name in ("mz", "time", "signal_to_noise")},
    "area": re.compile(r"(?!rel|norm|%)(.* )?area|into", re.IGNORECASE),
    "height": re.compile(r"(?!rel|norm|%)(.* )?(height|intensity)|int(ens)?\.?", re.IGNORECASE),
}
# Without its times, a list from chromatography would pass for one from MALDI.
_TIME_BY_ANOTHER_NAME = re.compile(
    r"(?<![a-z])(r\.?t|tr|ret(ention)?|time)(?![a-z])", re.IGNORECASE
)
_USUAL = re.compile(r"(peak )?(area|height|intensity)|into|int(ens)?\.?", re.IGNORECASE)
_FLEX = ("Intens.", "Quality Fac.|Res.|SN")  # flexAnalysis' headers; its time is that of flight


@dataclass(frozen=True)
class _List:
    names: Names
    cells: Cells
    header: int
    rows: np.ndarray


def read_peak_list(spot: Spot | Path) -> pd.DataFrame:
    """Columns mz and area (or height); time, in minutes, and signal_to_noise if given."""
    spot = spot if isinstance(spot, Spot) else Spot(spot)
    lists = spot.parsed(_lists)
    return _peaks(lists[spot.among([each.names for each in lists])])


def _lists(path: Path) -> list[_List]:
    """One for each worksheet, or for each spot that a column names."""
    lists = []
    for cells in read_worksheets(path):
        headed = (
            n for n, row in enumerate(cells.top(50)) if {"mz", "area"} <= _columns(row).keys()
        )
        if (header := next(headed, None)) is not None:
            rows = header + 1 + np.flatnonzero(cells.filled[header + 1 :])
            label = [p for p, title in enumerate(cells.row(header)) if SPOT_COLUMN.fullmatch(title)]
            spots = cells.text(rows, label[:1])[:, 0] if label else np.full(len(rows), "")
            if 2 * len(set(spots)) > len(spots):
                spots = np.full(len(rows), "")  # it says something of each peak
            for name in dict.fromkeys(spots) or [""]:
                lists.append(_List((name, cells.worksheet), cells, header, rows[spots == name]))
    if not lists:
        raise InputError(
            f"{path} is not a peak list: it needs the columns m/z and area or intensity. "
            "Give a table of all samples as data.table; raw runs go to experiment=swath."
        )
    return lists


def _columns(titles: np.ndarray) -> dict[str, list[int]]:
    found = {
        n: [p for p, t in enumerate(titles) if each.fullmatch(t)] for n, each in _COLUMNS.items()
    }
    heights = found.pop("height")
    found["area"] = found["area"] or heights
    return {name: places for name, places in found.items() if places}


def _is_flight_time(peaks: pd.DataFrame, titles: np.ndarray) -> bool:
    """It rises with the root of the mass, as no retention time does so exactly."""
    roots = peaks["mz"].clip(0) ** 0.5
    exact = len(peaks) > 3 and peaks["time"].nunique() > 3 and peaks["time"].corr(roots) > 0.99999
    return bool(exact or Headers(titles).has(_FLEX))


def _peaks(chosen: _List) -> pd.DataFrame:
    cells, rows, titles = chosen.cells, chosen.rows, chosen.cells.row(chosen.header)
    columns = _columns(titles)
    areas = titles[columns["area"]]
    usual = [n for n, title in enumerate(areas) if _USUAL.fullmatch(title)]
    if len(set(areas)) < len(areas) or (len(areas) > 1 and not usual):
        raise InputError(
            f"{cells.name} has {len(areas)} columns of values: {listing(areas)}. Keep one. "
            "A table of all samples goes to data.table."
        )
    found = {name: places[0] for name, places in columns.items()}
    found["area"] = columns["area"][min(usual, default=0)]
    peaks = pd.DataFrame(cells.numbers(rows, list(found.values())), rows, list(found))
    if "time" not in found and (odd := list(filter(_TIME_BY_ANOTHER_NAME.search, titles))):
        raise InputError(
            f"{cells.name}: is {odd[0]!r} the retention time? Head it time, or else delete it."
        )
    if "time" in peaks and (peaks["time"].isna().all() or _is_flight_time(peaks, titles)):
        del peaks["time"]  # MALDI lists from software that always writes the column
    peaks = peaks[~(peaks["mz"] <= 0)]  # rows of zeros pad some exports
    gaps = peaks.index[peaks.filter(["mz", "time"]).isna().any(axis=1)]
    if len(gaps) or peaks.empty:
        place = f"row {gaps[0] + 1} lacks m/z or time" if len(gaps) else "there are no peaks"
        raise InputError(f"{cells.name}: {place}. Export the peak list again.")
    if "time" in peaks:
        peaks["time"] = in_minutes(peaks["time"].to_numpy(np.float64), titles[found["time"]])
    return peaks.reset_index(drop=True)
