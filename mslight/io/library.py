"""A library to name features by: the user's compounds, or spectra from DIA-NN, OpenSWATH or MSP."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.cells import Cells, read_worksheets, text_lines
from mslight.io.formulas import adduct_of, formula_mass
from mslight.io.headers import ANNOTATIONS
from mslight.io.source import Source, open_source
from mslight.io.tables.lines import in_minutes

# Headers in lower case without punctuation, the preferred one first.
_COMPOUNDS = {
    "name": "name|compoundname|compound|metabolitename|metabolite|molecule|moleculename|analyte",
    "mz": "mz|precursormz|theoreticalmz|masstocharge",
    "formula": "formula|molecularformula|chemicalformula|sumformula|moleculeformula",
    "mass": "monoisotopicmass|exactmass|neutralmass",
    "adduct": "adduct|adducttype|precursortype|precursoradduct",
}
_TRANSITIONS = {
    "name": "modifiedpeptide|modifiedpeptidesequence|modifiedsequence|fullunimodpeptidename|"
    "fullpeptidename|peptidesequence|strippedsequence|compoundname|transitiongroupid",
    "mz": "precursormz",
    "fragment": "productmz|fragmentmz",
    "charge": "precursorcharge|charge",
    "protein": "genes|genename|proteinname|proteinid|proteingroup|uniprotid",
    "decoy": "decoy|isdecoy",
}
_ENTRY = {"name": "", "mz": np.nan, "mass": np.nan, "adduct": "", "charge": 0, "polarity": "",
          "minutes": np.nan}  # fmt: skip
_PEAK = re.compile(r"(?:^|[;(])\s*(\d+\.?\d*(?:[eE]\+?\d+)?)[\s,:]+\d")


@dataclass(frozen=True)
class Library:
    """What `read_library` gives.

    Args:
        entries: A row for each compound or precursor: `name`; its `mz`, or else its neutral
            `mass`; and, where stated, `adduct`, `charge`, `polarity` and `minutes`.
        fragments: `entry` (a row number) and `mz`. Empty for a list of compounds.
    """

    entries: pd.DataFrame
    fragments: pd.DataFrame


def read_library(path: str | Path) -> Library:
    """The kind of library is told from the file's content."""
    source = open_source(path)
    if re.search(r"^num ?peaks\s*:", source.head, re.IGNORECASE | re.MULTILINE):
        return _read_msp(source)
    for cells in read_worksheets(source):
        for header, titles in enumerate(cells.top(50)):
            rows = header + 1 + np.flatnonzero(cells.filled[header + 1 :])
            if {"name", "mz", "fragment"} <= (found := _columns(titles, _TRANSITIONS)).keys():
                return _read_transitions(cells, rows, found)
            found = _columns(titles, _COMPOUNDS)
            if "name" in found and found.keys() & {"mz", "formula", "mass"}:
                return _read_compounds(cells, rows, found, titles)
    raise InputError(
        f"{path} is no library. Give a table with the columns name and mz or formula, a DIA-NN or "
        "OpenSWATH library as TSV, or an MSP file."
    )


def _folded(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _columns(titles: np.ndarray, known: dict[str, str]) -> dict[str, int]:
    folded = [_folded(title) for title in titles]
    return {
        role: folded.index(header)
        for role, headers in known.items()
        for header in reversed(headers.split("|"))
        if header in folded
    }


def _library(entries: pd.DataFrame, fragments: pd.DataFrame | None, where: object) -> Library:
    if entries.empty:
        raise InputError(f"{where} lists no compound with an m/z or a formula. Export it again.")
    entries = entries.assign(**{key: v for key, v in _ENTRY.items() if key not in entries})
    none = pd.DataFrame({"entry": np.zeros(0, int), "mz": np.zeros(0)})
    return Library(
        entries[list(_ENTRY)].reset_index(drop=True), none if fragments is None else fragments
    )


def _read_compounds(
    cells: Cells, rows: np.ndarray, columns: dict[str, int], titles: np.ndarray
) -> Library:
    def text(role: str) -> np.ndarray:
        return (
            cells.text(rows, [columns[role]])[:, 0] if role in columns else np.full(len(rows), "")
        )

    timed = [n for n, title in enumerate(titles) if ANNOTATIONS["time"].fullmatch(title)]
    numeric: dict[str, int] = {role: columns[role] for role in ("mz", "mass") if role in columns}
    numeric |= {"minutes": timed[0]} if timed else {}
    numbers = cells.numbers(rows, list(numeric.values())) if numeric else None
    given = pd.DataFrame(numbers, rows, list(numeric), float).reindex(
        columns=["mz", "mass", "minutes"]
    )
    if timed and given["minutes"].notna().any():
        given["minutes"] = in_minutes(given["minutes"].to_numpy(), titles[timed[0]])
    entries = []
    for row, name, formula, adduct, (mz, mass, minutes) in zip(
        rows, text("name"), text("formula"), text("adduct"), given.to_numpy(), strict=True
    ):
        try:
            if not name:
                raise InputError("it has no name")
            entries.append(_entry(name, mz, mass, formula, adduct) | {"minutes": minutes})
        except InputError as error:
            raise InputError(f"{cells.name}, row {row + 1}: {error}. Correct the row.") from None
    return _library(pd.DataFrame(entries), None, cells.name)


def _entry(name: str, mz: float, mass: float, formula: str, adduct: str) -> dict[str, object]:
    """A stated m/z counts before a formula, and a formula before a mass."""
    entry = _ENTRY | {"name": name, "adduct": adduct}
    if mz > 0:
        sign = adduct.rstrip(" *.")[-1:]
        return entry | {"mz": mz, "polarity": sign if sign in ("+", "-") else ""}
    if formula:
        mass = formula_mass(formula.rstrip("+-"))
        adduct = adduct or (f"[M]{formula[-1]}" if formula[-1] in "+-" else "")
    if not mass > 0:
        raise InputError(f"{name} has no m/z above 0, and no formula")
    if not adduct:
        return entry | {"mass": mass}
    ion = adduct_of(adduct)
    return entry | {"mz": ion.mz(mass), "adduct": adduct, "charge": abs(ion.charge),
                    "polarity": ion.polarity}  # fmt: skip


def _read_transitions(cells: Cells, rows: np.ndarray, columns: dict[str, int]) -> Library:
    """A row for each fragment. Its times are on a scale of the library's own, and are not used."""
    if "decoy" in columns:
        decoy = pd.Series(cells.text(rows, [columns["decoy"]])[:, 0], dtype=str).str.lower()
        rows = rows[~decoy.isin(["1", "true"])]
    mz, fragment = cells.numbers(rows, [columns["mz"], columns["fragment"]]).T
    if not (sound := (mz > 0) & (fragment > 0)).all():
        raise InputError(f"{cells.name}, row {rows[sound.argmin()] + 1} lacks an m/z. Correct it.")
    names = cells.text(rows, [columns["name"]])[:, 0]
    entry = pd.DataFrame({"name": names, "mz": mz}).groupby(["name", "mz"], sort=False).ngroup()
    first = np.unique(entry, return_index=True)[1]
    entries = pd.DataFrame({"name": names[first], "mz": mz[first]})
    entries["name"] = [name.strip("_.") for name in entries["name"]]
    if "charge" in columns:
        charge = np.nan_to_num(cells.numbers(rows[first], [columns["charge"]])[:, 0]).astype(int)
        entries["charge"] = abs(charge)
        entries["name"] += [f"/{z}" if z else "" for z in charge]
    if "protein" in columns:
        proteins = cells.text(rows[first], [columns["protein"]])[:, 0]
        entries["name"] += [f" of {each}" if each not in ("", "NA") else "" for each in proteins]
    return _library(entries, pd.DataFrame({"entry": entry, "mz": fragment}), cells.name)


def _read_msp(source: Source) -> Library:
    """Its times come from other people's columns, and are not used."""
    entries, fragments = [], []
    for line, fields, peaks in _msp_records(source):
        name, comment = (
            fields.get("name") or fields.get("compoundname", ""),
            fields.get("comment", ""),
        )
        parent = re.search(r"\bParent=([\d.]+)", comment)
        stated = fields.get("precursormz") or fields.get("pepmass") or (parent[1] if parent else "")
        if not (stated or fields.get("formula")):
            continue  # nothing to find it by
        try:
            mz = float(re.split(r"[\s;]|,(?=\d+\.)", stated)[0].replace(",", ".") or "nan")
            adduct = fields.get("precursortype") or fields.get("adduct", "")
            entry = _entry(name, mz, np.nan, fields.get("formula", ""), adduct)
        except ValueError as error:
            raise InputError(f"{source.path}, line {line}: {error}. Correct the entry.") from None
        mode = {"p": "+", "n": "-"}.get(fields.get("ionmode", "")[:1].lower(), "")
        entry["polarity"] = entry["polarity"] or ("" if fields.get("ionmode") == "N/A" else mode)
        if peptide := re.match(r"\S*[A-Z]{4}\S*/(\d)", name):
            entry["charge"] = int(peptide[1])
        fragments.append(np.array(peaks, float))
        entries.append(entry)
    owner = np.repeat(np.arange(len(entries)), list(map(len, fragments)))
    listed = pd.DataFrame({"entry": owner, "mz": np.concatenate([np.zeros(0), *fragments])})
    return _library(pd.DataFrame(entries), listed, source.path)


def _msp_records(source: Source) -> Iterator[tuple[int, dict[str, str], list[str]]]:
    """Each entry's first line, its fields by folded key, and the m/z of its peaks."""
    start, fields, peaks = 1, dict[str, str](), list[str]()
    for number, line in enumerate(chain(text_lines(source), ["end:"]), 1):
        if "numpeaks" in fields and not line.lstrip()[:1].isalpha():
            peaks += _PEAK.findall(re.sub(r'"[^"]*"', "", line))
        elif ":" in line:
            if "numpeaks" in fields:
                yield start, fields, peaks
                start, fields, peaks = number, {}, []
            key, _, value = line.partition(":")
            fields.setdefault(_folded(key), value.strip())
