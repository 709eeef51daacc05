"""What the history shows: whether recent samples have shifted, and a running validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mslight.calls.caller import CALLED, FAILED, UNKNOWN, WITH_CALL, WITHOUT_CALL
from mslight.errors import plural
from mslight.evaluate.shift import FEWEST_FOR_SHIFT
from mslight.serve.history import RECENT, History
from mslight.study.about import About

CHARTED = 500  # samples
USUALLY_UNKNOWN, CHANCE = 0.1, 0.01
WIDTH, HEIGHT = 300, 100


@dataclass(frozen=True)
class Chart:
    """Values in the order of their calls, in the units of its SVG.

    Args:
        title: Says what they are.
        points: x and y of each.
        top: The value at the top. The bottom is 0.
        limit: The height of a line that they should stay under, if there is one.
        span: The first and the last day.
    """

    title: str
    points: list[tuple[float, float]]
    top: float
    limit: float | None
    span: tuple[str, str]


def charts(history: History) -> list[Chart]:
    samples, qc = (pd.DataFrame(history.samples(role, CHARTED)) for role in ("sample", "qc"))
    found = []
    if len(samples):
        uncalled = samples["status"].isin(WITHOUT_CALL).rolling(RECENT, min_periods=1).mean()
        novelty = samples["novelty"].where(samples["status"] != FAILED)
        found.append(_chart("Novelty of each sample; above 1 is unknown", samples, novelty, 1))
        found.append(_chart(f"Without a call, % of the last {RECENT}", samples, 100 * uncalled))
    if len(qc):
        found.append(_chart("QC injections: median intensity", qc, qc["signal"]))
        found.append(_chart("QC injections: novelty", qc, qc["novelty"]))
    return found


def _chart(title: str, rows: pd.DataFrame, values: pd.Series, limit: float | None = None) -> Chart:
    values = values.astype(float).dropna()
    top = float(f"{1.1 * max(values.abs().to_numpy().max(initial=0), limit or 0):.2g}") or 1.0
    across = WIDTH * (values.index.to_numpy() + 0.5) / len(rows)
    points = list(zip(across.round(1), (HEIGHT * (1 - values / top)).round(1), strict=True))
    span = rows["time"].iloc[0][:10], rows["time"].iloc[-1][:10]
    return Chart(title, points, top, limit and HEIGHT * (1 - limit / top), span)


def drift(history: History, about: About) -> tuple[bool, str]:
    """Whether the recent samples have shifted, by the model's own check; and that in words."""
    recent = [row for row in history.samples("sample", RECENT) if row["scores"]]
    patients = np.array([row["entry"] for row in recent])
    if len(set(patients)) < FEWEST_FOR_SHIFT:
        return False, f"A shift shows from {FEWEST_FOR_SHIFT} patients on."
    scores = np.array([np.frombuffer(row["scores"], "<f2") for row in recent], np.float32)
    unknown = {row["entry"] for row in recent if row["status"] == UNKNOWN}
    many = stats.binom.sf(len(unknown) - 1, len(set(patients)), USUALLY_UNKNOWN) < CHANCE
    shift = about.reference.profile.cohort_shifted(
        np.nan_to_num(scores), np.isnan(scores), patients, np.array(history.features()), many
    )
    if shift is None:
        return False, f"The last {len(recent)} samples are like the training ones."
    return True, f"The last {len(recent)} samples have shifted. {shift.finding().message}"


def validation(history: History, about: About) -> list[str]:
    """Sentences on the calls whose truth has been entered."""
    if not (rows := history.diagnosed()):
        return []
    patients = pd.DataFrame(rows).query("seen == 0")
    called = patients[patients["status"].isin(WITH_CALL)]
    found = [
        f"With a true diagnosis: {plural(len(patients), 'patient')}, {len(called)} with a call."
    ]
    if seen := len(rows) - len(patients):
        found.append(f"Not counted, since the model was trained on them: {seen}.")
    if called.empty:
        return found
    if not about.target.has_classes:
        values = called["truth"].astype(float)
        found.append(
            f"On average a value is {(called['predicted'] - values).abs().mean():.3g} off."
        )
        bounds = called[["low", "high"]].astype(float)
        return [*found, _share("Within their interval", values.between(*bounds.T.to_numpy()))]
    right = called["predicted"] == called["truth"]
    found += [
        _share("Right", right),
        _share("Right among sure calls", right[called["status"] == CALLED]),
    ]
    return found + [_share(f"Right among {n}", own) for n, own in right.groupby(called["truth"])]


def _share(lead: str, hits: Any) -> str:
    if not len(hits):
        return f"{lead}: none yet."
    low, high = stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{lead}: {hits.sum()} of {len(hits)} (95% interval {low:.0%} to {high:.0%})."
