"""What a user is told about a cohort's runs and its important peaks."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mslight.cohort import Cohort
from mslight.errors import listing
from mslight.methods.swath.axes import RunAxes
from mslight.methods.swath.views import RunSummary

MERGED = 500  # leading peaks among which fragments of one compound are sought
TOGETHER = 0.7  # the correlation within classes that joins them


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


def merge_coeluting(
    importance: pd.DataFrame, axes: RunAxes, values: np.ndarray, cohort: Cohort
) -> pd.DataFrame:
    """One row for the peaks of a window that elute together and rise and fall together.

    They are a compound's fragments or isotopes, and would otherwise crowd out all else.
    """
    index = pd.Index(axes.features["feature"]).get_indexer(importance["feature"][:MERGED])
    channel, apex = axes.peaks[index, 0], axes.apex[index]
    centred, labels = values[np.ix_(cohort.labelled, index)], cohort.labels[cohort.labelled]
    for label in set(labels):  # Any two markers correlate through the class; that does not count.
        centred[labels == label] -= centred[labels == label].mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0) + 1e-9
    alike = (channel[:, None] == channel) & (abs(apex[:, None] - apex) <= 1)
    alike &= centred.T @ centred > TOGETHER
    lead = np.arange(len(importance))
    for row in range(len(index)):
        if lead[row] == row:
            free = alike[row] & (lead[: len(index)] == np.arange(len(index)))
            lead[row + np.flatnonzero(free[row:])] = row
    merged = lead != np.arange(len(lead))
    others = importance[merged]
    ranges = pd.Series([f"{f.mz_low:.1f}-{f.mz_high:.1f}" for f in others.itertuples()], dtype=str)
    table = importance[~merged].assign(
        importance=importance["importance"].groupby(lead).sum(),
        top_ten=importance["top_ten"].groupby(lead).max(),
        coeluting_mz=ranges.groupby(lead[merged]).agg("; ".join),
    )
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table.assign(rank=table.index + 1, coeluting_mz=table["coeluting_mz"].fillna(""))
