"""Chemical formulas and adducts, as libraries write them."""

import re
from functools import cache
from typing import NamedTuple

from mslight.errors import InputError

ELECTRON = 0.000548579909
USUAL_ADDUCTS = (
    "[M+H]+", "[M+Na]+", "[M+NH4]+", "[M+K]+", "[M+H-H2O]+", "[M+2H]2+", "[M+3H]3+",
    "[M-H]-", "[M+HCOO]-", "[M+CH3COO]-", "[M+Cl]-", "[M-H-H2O]-", "[M-2H]2-",
)  # fmt: skip
_SOLVENTS = {"FA": "HCOOH", "Hac": "CH3COOH", "HAc": "CH3COOH", "ACN": "CH3CN", "TFA": "CF3COOH"}
_ADDUCT = re.compile(r"\[?(\d?)M((?:[+-]\d?[A-Z]\w*)*)\]?(\d?)([+-])")


class Adduct(NamedTuple):
    molecules: int
    added: float  # Da
    charge: int

    @property
    def polarity(self) -> str:
        return "+" if self.charge > 0 else "-"

    def mz(self, mass: float) -> float:
        return (self.molecules * mass + self.added - self.charge * ELECTRON) / abs(self.charge)


@cache
def adduct_of(name: str) -> Adduct:
    """From a name such as `[M+H]+`, `[2M+Na]+` or `[M-2H]2-`. `M+H` and `M-H` are read too."""
    text = name.replace(" ", "").replace("−", "-")
    short = {f"M{own[2:].rpartition(']')[0]}": own for own in USUAL_ADDUCTS}
    if not (found := _ADDUCT.fullmatch(short.get(text.strip("[]"), text))):
        raise InputError(f"{name!r} is not an adduct such as [M+H]+ or [M-2H]2-")
    molecules, parts, charge, sign = found.groups()
    added = sum(
        int(f"{way}{count or 1}") * formula_mass(_SOLVENTS.get(formula, formula))
        for way, count, formula in re.findall(r"([+-])(\d?)(\w+)", parts)
    )
    return Adduct(int(molecules or 1), added, int(f"{sign}{charge or 1}"))


def formula_mass(formula: str) -> float:
    """The monoisotopic mass. D and `[13C]` are isotopes, and brackets may be multiplied."""
    from pyteomics.auxiliary import PyteomicsError  # slow to import
    from pyteomics.mass import calculate_mass

    text = re.sub(r"\[(\d+)([A-Z][a-z]?)\]", r"\2[\1]", formula.replace(" ", ""))
    text = re.sub(r"D(?![a-z])", "H[2]", text)
    try:
        groups = re.findall(r"\(([^()]+)\)(\d*)", text)
        parts = [(re.sub(r"\([^()]+\)\d*", "", text), ""), *groups]
        return float(sum(calculate_mass(formula=part) * int(n or 1) for part, n in parts if part))
    except (PyteomicsError, KeyError):
        raise InputError(f"{formula!r} is not a formula such as C20H39NO2") from None
