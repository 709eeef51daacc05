"""The peaks of raw runs as a table, with a row for each ion and a column for each run."""

from pathlib import Path
from typing import Any

import pandas as pd

from mslight.arguments import checked_arguments
from mslight.io.sheet import read_sheet
from mslight.methods.base import Context
from mslight.methods.swath.measure import FeatureSettings, Runs, SwathSettings, measure_runs

# Where only the peaks are wanted, the images just tell which run is typical.
THUMBNAILS: dict[str, Any] = {"size": (32, 512), "mz_range": (0, 20_000), "keep_images": False}


def find_features(samples: str | Path, **options: Any) -> pd.DataFrame:
    """The peaks.csv of a sheet of raw runs. `options` are those of `FeatureSettings`."""
    options = checked_arguments(FeatureSettings, options, "data")
    settings = SwathSettings(samples=Path(samples), **THUMBNAILS, **options)
    return peak_table(measure_runs(read_sheet(samples), settings, Context("prepare"), None))


def peak_table(runs: Runs) -> pd.DataFrame:
    """Of runs that were measured for `prepare`, which keeps the areas of single ions."""
    ions = runs.axes.ion_table[["feature", "mz", "minutes", "window", "group"]]
    assert runs.areas.ions is not None
    areas = pd.DataFrame(runs.areas.ions.T, columns=runs.sheet.text("sample"))
    return pd.concat([ions.dropna(axis=1, how="all"), areas], axis=1)
