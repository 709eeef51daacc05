"""What a user is told about a cohort's runs."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.errors import listing
from mslight.methods.features.ions import Ions
from mslight.methods.swath.views import RunSummary


def run_notes(
    samples: np.ndarray, runs: Sequence[RunSummary], time_range: Sequence[float] | None
) -> list[str]:
    """What was left out, and which runs are far from the length of `time_range` or of the rest."""
    kinds: dict[str, dict[str, str]] = defaultdict(dict)  # notes that differ only in numbers
    for sample, run in zip(samples, runs, strict=True):
        for note in run.notes:
            kinds[re.sub(r"\d[\d.,]*", "", note)][sample] = note
    notes = []
    for found in kinds.values():
        first, note = next(iter(found.items()))
        named = "Every run" if len(found) == len(runs) else listing(found, 3)
        notes.append(f"{named}{f', as in {first}' if len(set(found.values())) > 1 else ''}: {note}")
    lengths = np.array([np.ptp(run.time_range) for run in runs])
    usual = np.ptp(time_range) if time_range else np.median(lengths)
    if (odd := abs(lengths - usual) > 0.2 * usual).any():
        notes.append(
            f"Runs far from the usual {usual / 60:.1f} minutes, stretched to that length: "
            f"{listing(samples[odd])}. Check that they used the same gradient."
        )
    return notes


def run_table(runs: Sequence[RunSummary], shifts: np.ndarray) -> pd.DataFrame:
    """A row for each run. `shifts` is (run, time), in seconds."""
    minutes = np.array([run.time_range for run in runs]) / 60
    return pd.DataFrame(minutes.round(2), columns=["first_minute", "last_minute"]).assign(
        median_shift_seconds=np.median(shifts, axis=1).round(1),
        notes=[" ".join(run.notes) for run in runs],
    )


def merge_precursors(importance: pd.DataFrame, precursors: pd.Series) -> pd.DataFrame:
    """One row for a precursor and its fragments, that of the more important.

    `precursors` gives the name of a precursor's feature by that of its fragments.
    """
    compound = importance["feature"].map(precursors).fillna(importance["feature"])
    together = importance.groupby(compound)
    table = importance.assign(
        importance=together["importance"].transform("sum"),
        top_ten=together["top_ten"].transform("max"),
    )[~compound.duplicated()]
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1)


def describe_ions(ions: Ions) -> str:
    """Sentences for the report's methods."""
    limits = {
        f"{absolute:.2f} m/z" if absolute else f"{relative * 1e6:.0f} ppm"
        for absolute, relative in ions.reference.tolerance
    }
    corrected = "m/z and time" if ions.reference.in_time else "m/z"
    found = "integrated over the whole infusion" if ions.infusion else "integrated in each run"
    return (
        f"Ions were followed from scan to scan, and each run's {corrected} corrected to the "
        f"cohort's. {len(ions.peaks):,} ions were found in the sum of the runs, and {found} within "
        f"{' or '.join(sorted(limits))}. Isotopes, adducts and co-eluting fragments were summed "
        f"into {len(ions.leaders):,} groups. The windows, the landmarks for alignment, the ions "
        "and their groups were fixed once for the cohort, without labels."
    )
