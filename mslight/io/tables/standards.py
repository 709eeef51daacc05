"""A targeted assay's heavy-labelled standards: each peptide is read as light over heavy."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from mslight.errors import InputError
from mslight.io.tables import names
from mslight.io.tables.layout import Headers, Layout
from mslight.io.tables.reading import Account, Options, Table

RATIO = ", light over heavy"  # ends the name of the measure
MOST = 0.5  # share of the values that must have a standard; else it is no targeted assay
_SIGNAL = re.compile(r"(light)?[ ._]*((total[ ._]*)?area([ ._]*(fragment|ms1))?|intensity)", re.I)
_HEAVY_COLUMN = re.compile(r"(.*[ ._])?heavy[ ._]*(total[ ._]*)?area.*", re.IGNORECASE)
# A label within a sequence, and the charge and fragment that MSstats puts after one.
_NOT_THE_PEPTIDE = re.compile(
    r"\[(\+(4|6|7|8|10)(\.\d+)?|Label:.*?|13C.*?)\]|\(UniMod:(188|259|267)\)|(?<=[A-Z\])])_\d_.*"
)


def may_have_standards(titles: Headers, layouts: Iterable[Layout], options: Options) -> bool:
    """A user who names a measure, and a model that learnt a raw one, get that as it is."""
    flags = [layout.standards for layout in layouts if layout.standards]
    shown = any(titles.every(flag.header) for flag in flags if options.obeys(flag.header))
    shown |= bool(flags) and any(map(_HEAVY_COLUMN.fullmatch, titles.titles))
    raw = options.trained_on is not None and not options.trained_on.endswith(RATIO)
    return shown and not raw and options.measure in (None, "peptide") and options.long is None


def read_ratios(read: Callable[[Options], Table], options: Options, account: Account) -> Table:
    """By peptide, over the transitions that have both forms. Without standards, as `read` does."""
    raw = replace(options, measure=None, features=None, exclude=(), ceilings=None)
    raw = replace(raw, trained_on=options.trained_on and options.trained_on.removesuffix(RATIO))
    light = read(raw)
    heavy = _read_heavy(read, raw, light)
    above, below = _paired(light, heavy) if heavy else (pd.DataFrame(), pd.DataFrame())
    counted = _by_ion(light, set(above.index)).count().sum() if heavy else 0
    if above.empty or (above.count().sum() <= MOST * counted and not options.trained_on):
        plain = options.features is None and not (options.exclude or options.measure)
        return light if plain and options.trained_on is None else read(options)
    sums = [each.groupby(level=0, sort=False).sum(min_count=1) for each in (above, below)]
    ratios = sums[0] / sums[1]
    naming = names.Naming(ratios.index.to_numpy(object), "peptide")
    lines = np.flatnonzero(~names.excluded([naming], options.exclude))
    if options.features is not None:
        usable = np.isin(np.arange(len(ratios)), lines)
        lines = names.choose([naming], usable, options, str(account.path)).lines
    account.layout, account.named_by = "targeted assay", "peptide or molecule"
    account.measure, account.logged = light.measure + RATIO, False
    account.left_out = {what: n for what, n in light.left_out.items() if "heavy" not in what}
    account.leave_out("without a standard", sorted(set(_peptides(light)) - set(ratios.index)))
    account.notes.append(f"\"data.measure='{light.measure}'\" gives the raw values instead.")
    annotations = pd.DataFrame(index=list(naming.names[lines]))
    table = account.table(ratios.to_numpy()[lines].T.copy(), list(ratios), annotations)
    peptides = dict(zip(light.values, _peptides(light), strict=True))
    identities = {peptides[ion]: text for ion, text in light.identities.items() if ion in peptides}
    return replace(table, all_names=names.all_names([naming]), identities=identities)


def _read_heavy(read: Callable[[Options], Table], raw: Options, light: Table) -> Table | None:
    """From a column of their own, or from rows of their own."""
    if not (signal := _SIGNAL.fullmatch(light.measure)) or not len(light.stems):
        return None
    if signal[1]:
        options = replace(raw, measure=f"heavy {signal[2]}", trained_on=None)
    elif any("heavy" in what for what in light.left_out) or "heavy" in light.notes[0]:
        options = replace(raw, trained_on=light.measure, heavy=True)
    else:
        return None
    try:
        return read(options)
    except InputError:
        if signal[1]:  # it has no such column
            return None
        raise


def _peptides(table: Table) -> list[str]:
    return [_NOT_THE_PEPTIDE.sub("", stem) for stem in table.stems]


def _ions(table: Table) -> list[tuple[str, str]]:
    """Each feature's peptide, and the rest of its name."""
    rests = [name.removeprefix(stem) for name, stem in zip(table.values, table.stems, strict=True)]
    return list(zip(_peptides(table), rests, strict=True))


def _by_ion(table: Table, shared: set[tuple[str, str]]) -> pd.DataFrame:
    """(ion, sample). A peptide with no `shared` ion, as when ions go by their m/z, is one sum."""
    matched = {peptide for peptide, rest in shared if rest}
    keys = [(peptide, rest if peptide in matched else "") for peptide, rest in _ions(table)]
    frame = table.values.T.set_axis(pd.MultiIndex.from_tuples(keys))
    return frame.groupby(level=[0, 1], sort=False).sum(min_count=1)


def _paired(light: Table, heavy: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    shared = set(_ions(light)) & set(_ions(heavy))
    above, below = _by_ion(light, shared), _by_ion(heavy, shared)
    above = above[above.index.isin(below.index)]
    below = below.reindex(above.index)
    both = above.notna() & (below > 0)
    return above.where(both), below.where(both)
