"""Who is in a study: the classes, the rows that count, and the sheet's extra columns."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.locate import is_number
from mslight.io.numbers import MISSING
from mslight.io.sheet import Sheet

_CONTROL = re.compile(
    r"(?<![a-z])(controls?|ctr?l|normal|healthy|benign|neg(ative)?|wt|wild.?type|hc|nc|cn|nat|bph"
    r"|adjacent|sham|untreated|non?|not|false)(?![a-z])|^non|^0$",
    re.IGNORECASE,
)
_NO_CLASS = re.compile(r"(pool(ed)?[ _-]?)?qc|pool(ed)?|blank", re.IGNORECASE)
_PADDING = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$")  # 001 and 1.0
# "None" and "ND" are not here: they can mean no disease and non-diabetic.
_NO_LABEL = re.compile(
    r"[-?._/*\u2013\u2014]*|[#<\[(]?(n[./]?a\.?|nan|null|n[./]d\.?|unk|tbd|tbc|missing.*|pending"
    r"|un(known|labell?ed|assigned|specified|determined|classified|available|defined|reported)"
    r"|no[ _-](label|data|diagnosis)|anonymi[sz]ed|restricted[ _]access"
    r"|not[ _.-]?(available|applicable|provided|collected|reported|known|specified|determined"
    r"|recorded|given|assessed|evaluated|done|tested)|(value|ref|name)[!?])[>\])]?",
    re.IGNORECASE,
)


def is_study(sheet: Sheet) -> np.ndarray:
    """Rows that are samples, not QC injections or blanks."""
    return np.isin(sheet.text("role"), ["", "sample"])


def match_class(given: object, labels: Sequence[str], key: str) -> str:
    """The sheet's label for a value from the command line, where 1.10 arrives as 1.1."""
    if str(given) in labels and not isinstance(given, float):
        return str(given)
    found = [label for label in labels if label.casefold() == str(given).casefold()]
    for label in labels if type(given) in (int, float) else ():
        with suppress(ValueError):
            found += [label] if float(label) == given and label not in found else []
    if len(found) != 1:
        raise InputError(
            f"{key}={given} does not name one of the classes {listing(labels)}. "
            f"Quote it to keep its spelling, as in \"data.positive='{labels[0]}'\"."
        )
    return found[0]


def choose_classes(
    sheet: Sheet, wanted: Sequence[object] | None, positive: object
) -> tuple[list[str], str]:
    """The classes in alphabetical order, and the one that leads the report."""
    labelled = sheet.where(is_study(sheet) & (sheet.text("label") != ""))
    labelled.require("label")
    classes = sorted(set(labelled.text("label")))
    if wanted and classes:
        classes = sorted({match_class(given, classes, "data.classes") for given in wanted})
    else:
        classes = [name for name in classes if not _NO_LABEL.fullmatch(name)]
        if len(real := [name for name in classes if not _NO_CLASS.fullmatch(name)]) >= 2:
            classes = real
    if len(classes) < 2:
        raise InputError(
            f"{sheet.path} has the classes [{listing(classes)}]. Two are needed. A label such as "
            "NA or unknown counts only if data.classes lists it."
        )
    if not wanted or set(classes) != set(map(str, wanted)):
        named = labelled.where(~labelled.frame["label"].str.fullmatch(_NO_LABEL).to_numpy(bool))
        _check_spelling(named, "label", " If they do differ, list them in data.classes.")
    labelled = labelled.where(np.isin(labelled.text("label"), classes))
    labelled.require("patient")
    _check_spelling(labelled, "patient", "")
    if positive is not None:
        return classes, match_class(positive, classes, "data.positive")
    return classes, next((name for name in classes if not _CONTROL.search(name)), classes[-1])


def class_numbers(labels: np.ndarray, classes: Sequence[str], any_case: bool) -> np.ndarray:
    """Each label's position in `classes`, or -1. Exact spelling wins."""
    numbers = {name: number for number, name in enumerate(classes)}
    folded = {name.casefold(): number for name, number in numbers.items() if any_case}
    return np.array([numbers.get(label, folded.get(label.casefold(), -1)) for label in labels], int)


def _unpadded(ids: pd.Series) -> pd.Series:
    return ids.str.replace(r"\s", "", regex=True).str.replace(_PADDING, "", regex=True)


def patient_groups(sheet: Sheet) -> np.ndarray:
    """A number per row. Ids that differ only in padding may be one person, and so share it."""
    ids = pd.Series(sheet.text("patient"), dtype=str)
    return (
        pd.Series(pd.factorize(ids, sort=True)[0])
        .groupby(_unpadded(ids))
        .transform("min")
        .to_numpy(copy=True)
    )


def _check_spelling(sheet: Sheet, role: str, remedy: str) -> None:
    """P01, p01 and P1 as three patients would put one person on both sides of a split."""
    names = sheet.frame[role].drop_duplicates()
    folded = names.str.casefold()
    if role == "patient" and not folded.duplicated().any():
        # Padded twins of different classes may well be two people. `patient_groups` copes.
        folded = _unpadded(folded) + " " + sheet.frame["label"][~sheet.frame[role].duplicated()]
    if folded.duplicated().any():
        twins = names[folded == folded[folded.duplicated()].iloc[0]]
        raise InputError(
            f"{sheet.path}, rows {listing(twins.index)}: the {role}s {listing(map(repr, twins))} "
            f"differ only in letter case or padding. Spell them one way.{remedy}"
        )


def covariate(sheet: Sheet, header: str) -> pd.Series:
    """A column of the sheet: floats if it is all numbers, else text; NaN where missing."""
    text = pd.Series(sheet.text(sheet.find(header)))
    present = ~text.str.lower().isin(MISSING)
    if text[present].map(is_number).all():
        return pd.Series(sheet.numbers(header))
    return text.groupby(text.str.casefold()).transform("first").where(present)
