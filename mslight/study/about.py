"""What a saved model keeps beside its weights, to say whether and how surely it can make a call."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from mslight.calls.held_out import Evidence
from mslight.calls.novelty import Novelty
from mslight.calls.scale import ScaleCheck
from mslight.calls.seen import SeenCohort
from mslight.calls.shares import ShareRule
from mslight.datamodules.base import CohortDataModule
from mslight.evaluate.checks import Refusals
from mslight.evaluate.shift import TrainingProfile
from mslight.methods.library import Names
from mslight.targets import Classes, Survival, Value


@dataclass(frozen=True)
class Reference:
    """What usual samples look like. It holds means, spreads and hashes, and no patient's values.

    Args:
        profile: The cohort's class means and gaps, and what the model relies on.
        novelty: The shape of each class.
        scales: For each exported table, its usual level.
        seen: The training cohort, and then any that the model was recalibrated on.
    """

    profile: TrainingProfile
    novelty: Novelty
    scales: list[ScaleCheck]
    seen: list[SeenCohort]

    @classmethod
    def fit(
        cls, data: CohortDataModule, importance: np.ndarray, markers: list[str]
    ) -> tuple[Self, Refusals]:
        """From the labelled rows. `markers` are the model's features, if it is a formula."""
        cohort, rows, features = data.cohort, data.cohort.labelled, data.cohort.measured.features
        used = np.ones(len(features), bool)
        if markers and cohort.measured.is_export:
            used = features["feature"].isin(markers).to_numpy()
        values, gaps = data.uncorrected.values[rows], data.uncorrected.gaps(rows)
        profile = TrainingProfile.fit(values, gaps, cohort.frame, importance, used)
        novelty, refusals = Novelty.fit(values * used, cohort.labels[rows], cohort.groups[rows])
        return cls(profile, novelty, _scales(data, profile), [_seen(data, used)]), refusals

    def at_site(self, data: CohortDataModule) -> Self:
        """With the labelled rows of another site as what is usual."""
        cohort, rows, old = data.cohort, data.cohort.labelled, self.profile
        values, gaps = data.uncorrected.values[rows], data.uncorrected.gaps(rows)
        profile = TrainingProfile.fit(values, gaps, cohort.frame, np.sqrt(old.reliance), old.used)
        novelty = self.novelty.at_site(values, cohort.labels[rows], cohort.groups[rows])
        z, qc = measured_scores(data, rows), measured_scores(data, qc_rows(data))
        scales = [scale.at_site(z, qc) for scale in self.scales]
        return type(self)(profile, novelty, scales, [*self.seen, _seen(data, old.used)])


@dataclass(frozen=True)
class About:
    """What a saved model says of itself.

    Args:
        mslight: The version that trained it.
        date: The day on which it was trained or recalibrated; empty if that is not known.
        simulated: Whether that was on simulated data.
        name: Its name among the run's models.
        target: What it predicts.
        findings: The codes that its run raised.
        reference: What usual samples look like.
        evidence: Its predictions for held-out patients.
        share_rule: If it learnt from regions, how it calls a whole section.
        recalibrated_on: How many patients it was last recalibrated on; 0 if it never was.
        notes: What every prediction should say of it.
        names: What the export and a library said of its features.
    """

    mslight: str
    date: str
    simulated: bool
    name: str
    target: Annotated[Classes | Value | Survival, Field(discriminator="kind")]
    findings: list[str]
    reference: Reference
    evidence: Evidence
    share_rule: ShareRule | None = None
    recalibrated_on: int = 0
    notes: list[str] = field(default_factory=list)
    names: Names = field(default_factory=dict)


def measured_scores(data: CohortDataModule, rows: np.ndarray) -> np.ndarray:
    """(row, feature) z-scores, NaN where nothing was measured."""
    return np.where(data.uncorrected.gaps(rows), np.nan, data.uncorrected.values[rows])


def qc_rows(data: CohortDataModule) -> np.ndarray:
    return np.flatnonzero(data.cohort.sheet.text("role") == "qc")


def _tables(data: CohortDataModule) -> list[np.ndarray]:
    """A mask of the features of each table; of all of them, if there is one."""
    return [*data.uncorrected.sources().values()] or [
        np.ones(data.uncorrected.values.shape[1], bool)
    ]


def _scales(data: CohortDataModule, profile: TrainingProfile) -> list[ScaleCheck]:
    if not data.cohort.measured.is_export:
        return []
    z, qc = measured_scores(data, data.cohort.labelled), measured_scores(data, qc_rows(data))
    varies = np.nan_to_num(z).any(axis=0)
    minor = profile.reliance < 1 / len(varies) if profile.used.all() else ~profile.used
    return [
        ScaleCheck.fit(
            z, qc, np.flatnonzero(table & varies), np.flatnonzero(table & varies & minor)
        )
        for table in _tables(data)
    ]


def _seen(data: CohortDataModule, used: np.ndarray) -> SeenCohort:
    cohort, rows, tables = data.cohort, data.cohort.labelled, _tables(data)
    masks = tables if used.all() else [*tables, used]
    return SeenCohort.fit(
        data.uncorrected.values[rows], cohort.labels[rows], cohort.groups[rows], masks
    )
