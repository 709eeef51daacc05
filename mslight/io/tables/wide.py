"""Tables with a column or a row for each sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mslight.errors import InputError, listing
from mslight.io import headers
from mslight.io.cells import Cells
from mslight.io.numbers import SET_DECIMAL, UnreadableNumber, are_numbers, settle_mark, to_numbers
from mslight.io.tables import identities, line_names, measured, names
from mslight.io.tables.layout import Layout, Measure
from mslight.io.tables.layouts import PLAIN, PROTEINS
from mslight.io.tables.lines import GLANCE, Lines, find_lines, in_minutes
from mslight.io.tables.names import Choice, Naming
from mslight.io.tables.reading import Account, Options, Table
from mslight.io.tables.worksheets import find_samples, has_samples

# Proteomics software writes 0 for "not quantified".
_ZERO_IS_MISSING = re.compile("intensity|ibaq|quantity", re.IGNORECASE)
_DESCRIPTIONS = "descriptions of samples"


@dataclass
class Named:
    """A table's lines, named and sorted into features and the rest."""

    lines: Lines
    namings: list[Naming]  # the first is the table's own
    usable: np.ndarray  # not flagged as a decoy or the like
    unlisted: np.ndarray | None  # outside the workbook's list of features, if it has one
    failed: np.ndarray  # flagged for their quality, so that their values are gaps
    repeats: bool  # lines of one name repeat one value


def read_wide(
    sheets: list[Cells],
    samples: Sequence[str],
    options: Options,
    account: Account,
    layout: Layout | None = None,
) -> Table:
    """`layout` is given where the file's format has already told it."""
    at = find_samples(sheets, samples, options, layout)
    lines = find_lines(at, layout)
    measure, wrapper = _measure(lines)
    if lines.layout is PLAIN and wrapper and not wrapper.layout.marks:
        lines.layout = wrapper.layout if lines.titles.parts(wrapper.measure.names) else PLAIN
    lists = [s for s in sheets if s is not at.cells and not has_samples(s, samples, at)]
    named = _name(
        lines, wrapper.measure if wrapper else None, [] if layout else lists, options, account
    )
    choice = _choose(named, options, account)
    values = at.cells.numbers(*lines.block(choice.lines), options.mark, limits=True)
    values = values if at.in_rows else values.T
    account.count("error cells, read as gaps", at.cells.errors(*lines.block(choice.lines)))
    values[:, named.failed[choice.lines]] = np.nan
    _fail_samples(values, named, choice, options, account)
    account.zeros_to_missing(values, _zero_is_missing(lines, measure, values, options))
    if named.repeats:
        values, choice = _once(values, choice, account)
    _check_names(lines, choice)
    _describe(lines, measure, choice, account)
    account.logged = lines.layout.logged
    if wrapper and wrapper.layout is lines.layout:
        account.logged = wrapper.measure.logged
    table = account.table(values, samples, _annotations(lines, choice, options.mark))
    if wrapper and (places := lines.titles.parts(wrapper.measure.names)):
        table.stems = list(lines[places[0]][choice.lines])
    described = [p for p in identities.places(lines.titles) if at.in_rows or p not in at.positions]
    lines.fetch(described)
    columns = {place: lines[place][choice.lines] for place in described}
    table.identities = identities.by_feature(list(table.values), lines.titles, columns)
    table.measure, table.all_names = measure, names.all_names(named.namings)
    table.positional = list(table.values.columns[_positional(choice)])
    return table


def _measure(lines: Lines) -> tuple[str, headers.Wrapper | None]:
    """What the samples' headers name, also where the sheet's ids are those whole headers."""
    at = lines.at
    row = at.line if at.in_rows or at.measure else lines.header
    readings = [
        {(name, rank) for _, name, rank in headers.unwrap(header) if at.measure in ("", name)}
        for header in at.across([row], at.positions[:GLANCE])[0]
    ]
    shared = set.intersection(*readings)
    if not shared:
        return at.measure, None
    own = [(name, rank) for name, rank in shared if headers.WRAPPERS[rank].layout is lines.layout]
    name, rank = min(own or shared, key=lambda reading: reading[1])
    return name, headers.WRAPPERS[rank]


def _name(
    lines: Lines, measure: Measure | None, lists: list[Cells], options: Options, account: Account
) -> Named:
    if measure not in lines.layout.measures:
        measure = None
    listed = unlisted = None
    written = line_names.name_lines(lines, measure, None)
    if lines.layout is PLAIN or not lines.layout.names:
        listed = line_names.from_worksheet(lines, written, lists)
    own = written
    if listed:
        inside = np.flatnonzero(listed.names != "")
        unlisted = ~np.isin(np.arange(len(lines)), range(inside[0], inside[-1] + 1))
        own = replace(listed, names=np.where(listed.names == "", written.names, listed.names))
    if options.feature_names is not None:
        own = line_names.name_lines(lines, measure, options.feature_names)
    usable, failed = _obey_flags(lines, own.names, options, account)
    repeats = lines.layout.repeats or bool(measure and lines.titles.parts(measure.names))
    if repeats := repeats and options.feature_names is None:
        places = lines.titles.every("|".join((measure or lines.layout).qualifiers))
        own = names.told_apart(own, [lines[place] for place in places], usable)
    elif names.unclear(own.names, usable).any():
        extra = [written.names] if listed else []
        own = names.qualified(own, [*extra, *line_names.qualifiers(lines)], usable)
        own = own if lines.layout is PLAIN else names.numbered(own, usable)
    return Named(lines, [own, written] if listed else [own], usable, unlisted, failed, repeats)


def _obey_flags(
    lines: Lines, own: np.ndarray, options: Options, account: Account
) -> tuple[np.ndarray, np.ndarray]:
    """Which lines are usable, and which of the others failed a check of their quality."""
    usable, failed = np.ones(len(lines), bool), np.zeros(len(lines), bool)
    for flag, found in measured.flagged(lines, own, options):
        if flag.effect == "warn":
            account.count(f"{flag.what}, kept", (found & usable).sum())
            continue
        shown = lines[0] if flag.what == measured.PERSEUS_ROWS else own
        account.leave_out(flag.what, shown[found & usable])
        usable &= ~found
        failed |= found & (flag.effect == "gap")
    return usable, failed


def _fail_samples(
    values: np.ndarray, named: Named, choice: Choice, options: Options, account: Account
) -> None:
    """Empties those `values` whose sample failed the maker's checks."""
    lines, own = named.lines, named.namings[0].names
    for flag, cells in measured.flagged_samples(lines, own, choice.lines, options):
        marked = np.array(list(lines.at.places), object)[cells.any(axis=1)]
        if flag.effect == "gap":
            values[cells] = np.nan
            account.flagged |= set(marked)
        fate = "kept" if flag.effect == "warn" else "read as gaps"
        account.count(f"samples with {flag.what}, {fate}", len(marked))


def _choose(named: Named, options: Options, account: Account) -> Choice:
    lines, own = named.lines, named.namings[0]
    unwanted = names.excluded(named.namings, options.exclude)
    if options.features is not None:
        listed = not isinstance(options.features, str | int)
        lacking = listed and not set(own.names).issuperset(map(str, options.features))
        namings = [*named.namings, *(line_names.other_namings(lines) if lacking else ())]
        choice = names.choose(namings, named.usable, options, lines.at.cells.name)
        _check_order(lines, choice, own, options)
        read = choice.lines[~named.failed[choice.lines]]
        taken = set(choice.naming.names[read]) | set(own.names[read])
        for what, left in list(account.left_out.items()):
            del account.left_out[what]
            account.leave_out(what, [name for name in left if name not in taken])
        if rest := named.usable.sum() - named.usable[choice.lines].sum():
            account.remarks.append(f"{rest:,} others were not asked for")
        return Choice(choice.lines[~unwanted[choice.lines]], choice.naming)
    describing = measured.describing(lines, own.names)
    if named.unlisted is not None and lines.at.in_rows:
        describing |= named.unlisted
    account.leave_out(_DESCRIPTIONS, own.names[named.usable & describing])
    account.leave_out("excluded by name", own.names[named.usable & ~describing & unwanted])
    kept = named.usable & ~describing & ~unwanted
    if options.is_sheet and named.unlisted is None and lines.layout is PLAIN and kept.any():
        measured.check_own_sheet(lines, own.names, kept)
        account.notes.append(
            f"The sheet is also the table, and these are its features: {listing(own.names[kept])}. "
            "If any of them describes the patients, leave it out with data.exclude."
        )
    return Choice(np.flatnonzero(kept), own)


def _positional(choice: Choice) -> np.ndarray:
    return np.broadcast_to(choice.naming.positional, len(choice.naming.names))[choice.lines]


def _check_order(lines: Lines, choice: Choice, own: Naming, options: Options) -> None:
    """A row number that stands for a feature today stands for another once the table is sorted."""
    asked = choice.naming.names[choice.lines]
    if options.trust_order or (asked == own.names[choice.lines]).all():
        return
    # Other numbers, such as a database's keys, are trusted if they are all there.
    partly = len(asked) < len(options.features or ()) and are_numbers(asked).all()
    if _positional(choice).any() or (partly and not {"mz", "x"} & set(lines.annotation_places)):
        raise InputError(
            f"{lines.at.cells.name}: the features asked for ({listing(asked, 3)}) are row numbers "
            "or internal ids, which stand for other features once a table is sorted or exported "
            f"again. Train again, to have them named by {own.source}. If the rows are those of "
            "the training table, in its order, set data.trust_order=true."
        )


def _zero_is_missing(lines: Lines, measure: str, values: np.ndarray, options: Options) -> bool:
    if options.zero_missing is not None:
        return options.zero_missing
    if _ZERO_IS_MISSING.search(lines.at.measure):
        return True
    header = lines.at.across([lines.at.line], lines.at.positions[:1])[0, 0]
    if re.search(r"(?<![a-z])(count|peptides)", header, re.IGNORECASE):
        return False
    # Among logs or z-scores, as in an export that was processed further, 0 is a value.
    linear = not np.fmin.reduce(values, axis=None, initial=0) < 0
    return linear and (lines.layout.zero_missing or _ZERO_IS_MISSING.search(measure) is not None)


def _once(values: np.ndarray, choice: Choice, account: Account) -> tuple[np.ndarray, Choice]:
    """A protein's value stands on each of its precursors' rows."""
    codes, distinct = pd.factorize(choice.naming.names[choice.lines])
    if len(distinct) == len(codes):
        return values, choice
    largest = np.full((len(distinct), len(values)), np.nan)
    np.fmax.at(largest, codes, values.T)
    if count := np.count_nonzero(largest[codes] > values.T):
        account.remarks.append(f"of {count:,} values given twice, the larger is kept")
    return largest.T, Choice(choice.lines[np.unique(codes, return_index=True)[1]], choice.naming)


def _check_names(lines: Lines, choice: Choice) -> None:
    if not len(choice.lines):
        raise InputError(
            f"{lines.at.cells.name} has no numeric features for these samples. If it is a list "
            "of samples, give it as data.samples; data.worksheet chooses another worksheet."
        )
    chosen = choice.naming.names[choice.lines]
    for name in chosen[names.unclear(chosen, np.ones(len(chosen), bool))]:
        fault = f"the feature {name!r} is repeated" if name else "a feature has no name"
        raise InputError(
            f"{lines.place(choice.lines[chosen == name])}: {fault} in {choice.naming.source}. "
            "Give each its own, or take the names from elsewhere with data.feature_names=HEADER."
        )


def _annotations(lines: Lines, choice: Choice, mark: str | None) -> pd.DataFrame:
    """A cell that is no single number, such as 1.2|1.4, is unknown."""
    places, cells = lines.annotation_places, lines.at.cells
    texts = {name: pa.array(lines[p][choice.lines], pa.string()) for name, p in places.items()}
    if places and not mark:
        # Beside a sample's values, so that both settle on one decimal mark.
        sample = pa.array(lines.cells(choice.lines, slice(1))[:, 0], pa.string())
        try:
            mark = settle_mark([*texts.values(), sample], cells.separator, SET_DECIMAL)
        except UnreadableNumber as error:
            raise InputError(f"{cells.name}: {error}") from None
    found = {name: to_numbers(text, mark or ".", lenient=True) for name, text in texts.items()}
    if "time" in found:
        found["time"] = in_minutes(found["time"], lines.titles.titles[places["time"]])
    return pd.DataFrame(found, index=list(choice.naming.names[choice.lines]))


def _describe(lines: Lines, measure: str, choice: Choice, account: Account) -> None:
    at = lines.at
    worksheet = f", {at.cells.worksheet}" if at.cells.worksheet else ""
    side = "rows" if at.in_rows else "columns"
    account.layout = f"{lines.layout.name} table{worksheet}, samples in {side}"
    account.measure = account.measure or measure or lines.layout.quantity
    account.named_by = choice.naming.source
    for what, rows in lines.skipped.items():
        account.leave_out(what, [str(row + 1) for row in rows])
    if not at.in_rows and lines.layout.marks:
        between = at.cells.text(range(at.line + 1, lines.header))
        account.leave_out(_DESCRIPTIONS, [next(filter(None, row)) for row in between if any(row)])
    if at.other_measures:
        account.notes.append(
            f"The table's {at.measure!r} block is used; data.measure can choose "
            f"{listing(at.other_measures)} instead."
        )
    if (positional := _positional(choice)).any():
        account.notes.append(
            f"Features known only by their order in the file: {positional.sum():,} "
            f"({listing(choice.naming.names[choice.lines[positional]], 3)}). "
            "Give each a name, so that another export cannot be misread."
        )
    tests = [title for title in lines.titles.titles if headers.STATISTIC.fullmatch(title)]
    if tests or lines.titles.first(PROTEINS) is None:
        tests += [
            title for title in lines.titles.titles if headers.FALSE_DISCOVERY.fullmatch(title)
        ]
    if tests:
        account.notes.append(
            f"The table carries statistics ({listing(tests)}), which are not used. If its rows "
            "were selected by them, the test patients took part and every score is too high."
        )
