"""How many patients get a sure call, and how often candidates or intervals hold the truth."""

from dataclasses import dataclass
from typing import Self

import pandas as pd


@dataclass(frozen=True)
class Sureness:
    """Of the calls for some labelled patients.

    Args:
        confidence: What was asked for.
        statuses: How many patients have each.
        right: For classes, how many of the `called` ones are right.
        covered: By class, the share whose candidates hold it. For a value, `all` has the share
            that lies within its interval. Patients without a call are left out.
        width: For a value, the intervals' mean width.
    """

    confidence: float
    statuses: dict[str, int]
    right: int | None
    covered: dict[str, float]
    width: float | None

    @classmethod
    def of(cls, patients: pd.DataFrame, confidence: float) -> Self:
        """From rows as in patients.csv, with each patient's true `label` or `value`."""
        statuses = patients["status"].value_counts().to_dict()
        answered = patients[patients["status"].isin(["called", "uncertain"])]
        if "candidates" in patients:
            pairs = zip(answered["label"], answered["candidates"], strict=True)
            holds = pd.Series([f";{a};" in f";{b};" for a, b in pairs], answered.index, bool)
            right = int(holds[answered["status"] == "called"].sum())
            return cls(
                confidence, statuses, right, dict(holds.groupby(answered["label"]).mean()), None
            )
        if "low" not in patients or answered["low"].isna().all():
            return cls(confidence, statuses, None, {}, None)
        covered = answered["value"].between(answered["low"], answered["high"]).mean()
        width = (answered["high"] - answered["low"]).mean()
        return cls(confidence, statuses, None, {"all": covered}, width)

    @property
    def patients(self) -> int:
        return sum(self.statuses.values())

    @property
    def without_call(self) -> int:
        return self.statuses.get("unknown", 0) + self.statuses.get("failed", 0)
