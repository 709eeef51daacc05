"""Looking over a measured cohort before it is scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.cohort import Cohort, covariate
from mslight.errors import InputError, listing
from mslight.evaluate import checks
from mslight.evaluate.confounding import Confounding, batch_confounded, table_confounded
from mslight.evaluate.duplicates import duplicate_samples
from mslight.evaluate.splits import MIN_PATIENTS
from mslight.io.sheet import Sheet
from mslight.methods.base import Prepared


def refuse_too_few(cohort: Cohort) -> None:
    counts = cohort.frame.groupby("label")["patient"].nunique()
    if few := [name for name in cohort.target.names if counts.get(name, 0) < MIN_PATIENTS]:
        raise InputError(
            f"{cohort.sheet.path}: too_few_patients: a class needs at least {MIN_PATIENTS} "
            f"patients, and {listing(f'{name!r} has {counts.get(name, 0)}' for name in few)}. "
            "Check the labels' spelling, add patients, or choose classes with data.classes=[a,b]."
        )


def screen(cohort: Cohort, prepared: Prepared) -> tuple[Cohort, list[checks.Finding]]:
    """The cohort with near-identical samples in one group, and what the checks found."""
    rows, measured, groups = cohort.labelled, cohort.measured, cohort.groups.copy()
    if measured.may_hold_label:
        names = measured.features["feature"]
        checks.stop_if_label_in_features(measured.table[rows], cohort.labels[rows], names)
        for role in set(cohort.target.columns) - {"label"}:
            numbers = cohort.frame[role].to_numpy()
            checks.stop_if_number_in_features(measured.table[rows], numbers, names, role)
    groups[rows], findings = duplicate_samples(prepared.values[rows], cohort.frame)
    cohort = replace(cohort, groups=groups)
    for name, mask in prepared.sources().items():
        has_table = np.any(~prepared.gaps(rows)[:, mask], axis=1)
        findings += table_confounded(cohort.frame, has_table, name)
    return cohort, findings


def confounders(sheet: Sheet) -> list[str]:
    """What the sheet lets `confounding` check."""
    names = {"batch": "batch", "order": "injection order"}
    return [name for role, name in names.items() if len(set(sheet.text(role)) - {""}) > 1]


def confounding(cohort: Cohort) -> list[Confounding]:
    sheet = cohort.sheet
    order = sheet.numbers("order")[cohort.labelled] if sheet.has("order") else None
    return batch_confounded(cohort.frame, order)


def missingness(
    cohort: Cohort, prepared: Prepared, used: np.ndarray | None = None
) -> dict[str, float]:
    """The share of the values in use that were filled in: in all, and at the worst."""
    gaps = prepared.gaps(cohort.labelled)[:, slice(None) if used is None else used]
    by_sample = gaps.mean(axis=1)
    by_label = pd.Series(by_sample).groupby(cohort.frame["label"].to_numpy()).mean()
    return {
        "values": by_sample.mean(),
        "worst_sample": by_sample.max(),
        "worst_feature": gaps.mean(axis=0).max(),
        **{f"in_{name}": share for name, share in by_label.items()},
    }


def covariates(sheet: Sheet, headers: Sequence[str]) -> pd.DataFrame:
    columns = {header: covariate(sheet, header).to_numpy() for header in headers}
    return pd.DataFrame(columns, index=sheet.text("sample"))


def subgroups(sheet: Sheet, covariates: Sequence[str]) -> pd.DataFrame:
    """By sample: its covariates as text. Continuous ones are cut into thirds."""
    columns = {}
    for header in covariates:
        column = covariate(sheet, header)
        if pd.api.types.is_numeric_dtype(column):
            thirds = column.nunique() > 6
            bins = pd.qcut(column, 3, labels=False, duplicates="drop") if thirds else column
            low, high = (column.groupby(bins).transform(end) for end in ("min", "max"))
            text = low.map("{:g}".format) + np.where(low < high, high.map(" to {:g}".format), "")
            column = text.where(column.notna())
        columns[header] = column.fillna("").to_numpy(object)
    return pd.DataFrame(columns, index=sheet.text("sample"))
