"""All that is known of a cohort before training, and whether training would be refused."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort, choose_target, is_study, patients
from mslight.errors import InputError
from mslight.evaluate import screening
from mslight.evaluate.checks import Finding, too_few_patients
from mslight.methods.base import Presentation
from mslight.quality import cohort as whole
from mslight.quality.samples import assess_samples, typical_features
from mslight.statistics.features import detections, nuisances

HOPELESS = 0.85  # the AUC of the batch or order alone, above which little is left to compare


@dataclass(frozen=True)
class Review:
    """What `mslight-prepare` reports.

    Args:
        samples: quality.csv, with the study samples and QC injections by their row in the sheet.
        precision, drift, variance: As `mslight.quality.cohort` gives them.
        gaps: By study sample, the share of its values that is missing.
        refusal: Why `mslight-train` would stop; empty if it would not.
        findings: What it would warn of.
    """

    samples: pd.DataFrame
    precision: pd.DataFrame
    drift: pd.DataFrame
    variance: pd.DataFrame
    gaps: pd.Series
    refusal: str
    findings: list[Finding]

    @property
    def study(self) -> pd.DataFrame:
        return self.samples[self.samples["role"] == "sample"]

    @property
    def flagged(self) -> pd.DataFrame:
        return self.samples[self.samples["flag"] != ""]


def review(cohort: Cohort, shown: Presentation) -> Review:
    """`cohort` was read without labels, and `shown` is fitted to its study samples."""
    refusal, findings = "", list[Finding]()
    try:
        cohort = _labelled(cohort, shown)
        screening.refuse_too_few(cohort)
        findings += [
            replace(each.finding(), tone="bad" if each.auc > HOPELESS else "unsure")
            for each in screening.confounding(cohort)
        ]
        findings += screening.screen(cohort, shown.prepared)[1] + too_few_patients(cohort.frame)
    except InputError as error:
        refusal = str(error)
    who, count = _who(cohort), cohort.measured.intensities.shape[1]
    raw, logs = shown.measured_logs()[:, :count], shown.logs()[:, :count]
    detected, study = detections(logs, shown.prepared), cohort.study
    if (counts := shown.peak_counts()) is None:
        who["count"] = np.nansum(detected, axis=1).astype(int)
        who["expected"] = np.isfinite(detected) @ np.nanmean(detected[study], axis=0)
    else:
        who["count"], who["expected"] = counts, 1
    factors = nuisances(cohort.sheet, shown.settings.covariates, study)
    outcome = {"class": who["label"]} if cohort.target.has_classes else _outcome(cohort)
    own = pd.DataFrame(outcome | {"injection order": who["order"]}).iloc[study]
    factors = own.loc[:, own.nunique() > 1].join(factors, rsuffix=" (covariate)")
    with warnings.catch_warnings(action="ignore"):  # what the data do not define is NaN
        columns = typical_features(logs[study])
        stages = {"as measured": raw[:, columns], "normalised": logs[:, columns]}
        if np.array_equal(stages["as measured"], stages["normalised"], equal_nan=True):
            del stages["normalised"]
        parts = [
            assess_samples(own, raw[own.index], logs[own.index])
            for role, own in who.groupby("role")
            if role != "blank"
        ]
        samples = who[["sample"]].join(pd.concat(parts), how="inner").sort_index()
        return Review(
            samples.join(who.drop(columns=["sample", "unit", "count", "expected"])),
            whole.precision(who, stages),
            whole.drift(who, stages if len(columns) else {}),
            whole.variance_shares(
                logs[np.ix_(study, columns)],
                factors if len(columns) else factors[[]],
                who["unit"][study],
            ),
            pd.Series(1 - np.nanmean(detected[study], axis=1), study),
            refusal,
            sorted(findings, key=lambda finding: finding.tone != "bad"),
        )


def _labelled(cohort: Cohort, shown: Presentation) -> Cohort:
    settings = shown.settings
    target = choose_target(cohort.sheet, settings.target, settings.classes, settings.positive)
    return replace(cohort, target=target, labels=target.labels(cohort.sheet))


def _outcome(cohort: Cohort) -> dict[str, pd.Series]:
    rows = cohort.labelled
    return {"outcome": pd.Series(cohort.target.linear(cohort.outcomes[rows])[:, 0], rows)}


def _who(cohort: Cohort) -> pd.DataFrame:
    """Replicates, which share a `unit`, are a patient's samples with one outcome."""
    sheet, study = cohort.sheet, is_study(cohort.sheet)
    labels = sheet.text("label")
    if not cohort.target.has_classes:
        labels = np.array([*cohort.target.names, ""], object)[cohort.labels]
    columns = {
        "sample": sheet.text("sample"),
        "patient": np.where(study, patients(sheet), sheet.text("sample")),
        "label": np.where(study, labels, ""),
        "role": np.where(study, "sample", sheet.text("role")),
        "batch": sheet.text("batch"),
        "order": sheet.numbers("order") if sheet.has("order") else np.nan,
    }
    who = pd.DataFrame(columns)
    outcomes = [sheet.text(column) for column in cohort.target.columns]
    return who.assign(unit=who.groupby([who["patient"], who["role"], *outcomes]).ngroup())
