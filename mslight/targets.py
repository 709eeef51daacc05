"""What a model predicts: a sample's class."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.sheet import Sheet

_CONTROL = re.compile(
    r"(?<![a-z])(controls?|ctr?l|normal|healthy|benign|neg(ative)?|wt|wild.?type|hc|nc|cn|nat|bph"
    r"|adjacent|sham|untreated|non?|not|false)(?![a-z])|^non|^0$",
    re.IGNORECASE,
)
_NO_CLASS = re.compile(r"(pool(ed)?[ _-]?)?qc|pool(ed)?|blank", re.IGNORECASE)
# "None" and "ND" are not here: they can mean no disease and non-diabetic.
_NO_LABEL = re.compile(
    r"[-?._/*\u2013\u2014]*|[#<\[(]?(n[./]?a\.?|nan|null|n[./]d\.?|unk|tbd|tbc|missing.*|pending"
    r"|un(known|labell?ed|assigned|specified|determined|classified|available|defined|reported)"
    r"|no[ _-](label|data|diagnosis)|anonymi[sz]ed|restricted[ _]access"
    r"|not[ _.-]?(available|applicable|provided|collected|reported|known|specified|determined"
    r"|recorded|given|assessed|evaluated|done|tested)|(value|ref|name)[!?])[>\])]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Classes:
    """Two or more classes, named in the sheet's `label` column.

    Args:
        names: In alphabetical order. A sample's label is its class's position here.
        positive: The class that leads the report.
    """

    names: list[str]
    positive: str

    @classmethod
    def choose(cls, sheet: Sheet, wanted: Sequence[object] | None, positive: object) -> Self:
        """From the rows of a study's samples."""
        labelled = sheet.where(sheet.text("label") != "")
        labelled.require("label")
        names = sorted(set(labelled.text("label")))
        real = [name for name in names if not _NO_LABEL.fullmatch(name)]
        if wanted and names:
            names = sorted({_match(given, names, "data.classes") for given in wanted})
        else:
            classes = [name for name in real if not _NO_CLASS.fullmatch(name)]
            names = classes if len(classes) >= 2 else real
        if len(names) < 2:
            raise InputError(
                f"{sheet.path} has the classes [{listing(names)}]. Two are needed. A label such "
                "as NA or unknown counts only if data.classes lists it."
            )
        if not wanted or set(names) != set(map(str, wanted)):
            labels = labelled.frame["label"][labelled.frame["label"].isin(real)]
            remedy = " If they do differ, list them in data.classes."
            refuse_twins(sheet, labels, labels.str.casefold(), "labels", remedy)
        if positive is not None:
            return cls(names, _match(positive, names, "data.positive"))
        return cls(names, next((name for name in names if not _CONTROL.search(name)), names[-1]))

    def labels(self, sheet: Sheet, any_case: bool = False) -> np.ndarray:
        """Each row's class number, or -1. Exact spelling wins."""
        numbers = {name: number for number, name in enumerate(self.names)}
        folded = {name.casefold(): number for name, number in numbers.items() if any_case}
        found = [numbers.get(text, folded.get(text.casefold(), -1)) for text in sheet.text("label")]
        return np.array(found, int)


def balanced_weights(labels: np.ndarray) -> np.ndarray:
    """A weight per row, averaging 1, that gives each class the same total."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return len(labels) / (len(counts) * counts[index])


def refuse_twins(sheet: Sheet, names: pd.Series, folded: pd.Series, what: str, remedy: str) -> None:
    """Refuse `names` that differ although their `folded` forms are the same."""
    spelt = pd.DataFrame({"name": names, "folded": folded}).drop_duplicates()
    if len(twice := spelt["folded"][spelt["folded"].duplicated()]):
        twins = spelt["name"][spelt["folded"] == twice.iloc[0]]
        raise InputError(
            f"{sheet.path}, rows {listing(twins.index)}: the {what} {listing(map(repr, twins))} "
            f"differ only in letter case or padding. Spell them one way.{remedy}"
        )


def _match(given: object, labels: Sequence[str], key: str) -> str:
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


def effect_sizes(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Spread of the class means over the spread within classes, which is kept off zero."""
    moments = [(x[labels == k].mean(axis=0), x[labels == k].var(axis=0)) for k in set(labels)]
    means, variances = np.array(moments).transpose(1, 0, 2)
    return means.std(axis=0) / np.sqrt(variances.mean(axis=0) + 0.05)
