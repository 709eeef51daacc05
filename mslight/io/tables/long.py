"""A long report to a table, in one pass and in the memory of the table."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mslight.errors import InputError, listing
from mslight.io.cells import as_text, check_cells
from mslight.io.files import unescape
from mslight.io.locate import Ids, absent
from mslight.io.numbers import (
    SET_DECIMAL,
    UnreadableNumber,
    count_errors,
    matches,
    settle_mark,
    to_numbers,
)
from mslight.io.tables import identities, names
from mslight.io.tables.layout import OTHER
from mslight.io.tables.layouts import PLAIN
from mslight.io.tables.names import Naming
from mslight.io.tables.reading import Account, Options, Table
from mslight.io.tables.reports import Quantity, Report, choose_quantities
from mslight.io.tables.stream import Batch

_JOINT = "\x1f"
_SAME = 1e-5  # relative; a value that is repeated may be rounded differently
_MOST_KEYS = 5_000_000  # features, or runs
_FILLED = 0.9  # share of the features that an optional measure must have
_MARK_ROWS = 5000  # rows that settle the decimal mark


class Keys:
    """Numbers the distinct combinations of some columns, in the order of their first rows."""

    def __init__(self, columns: Sequence[int], where: str) -> None:
        self.columns, self.where = list(dict.fromkeys(columns)), where
        self.known = pa.array([], pa.string())

    def __len__(self) -> int:
        return len(self.known)

    def number(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """The number of each row that the mask picks."""
        codes = np.zeros(np.count_nonzero(rows), np.int64)
        for column in self.columns:
            cells = batch.encoded(column)
            codes = pd.factorize(codes * len(cells.dictionary) + cells.indices.to_numpy()[rows])[0]
        firsts = np.flatnonzero(rows)[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]
        texts = [batch.encoded(column).take(firsts).dictionary_decode() for column in self.columns]
        keys = pc.binary_join_element_wise(*texts, _JOINT)
        numbers = pc.index_in(keys, self.known).fill_null(-1).to_numpy().astype(np.int64)
        new = numbers < 0
        numbers[new] = len(self) + np.arange(new.sum())
        self.known = pa.concat_arrays([self.known, keys.filter(new)])
        if len(self) > _MOST_KEYS:
            raise InputError(f"{self.where} has over {_MOST_KEYS:,} features or runs, the limit.")
        return numbers[codes]

    def cells(self, start: int = 0) -> dict[int, np.ndarray]:
        """By column, each combination's text."""
        rows = [list(map(unescape, key.split(_JOINT))) for key in self.known[start:].to_pylist()]
        block = np.array(rows, object).reshape(-1, len(self.columns))
        return dict(zip(self.columns, block.T, strict=True))


def data_rows(report: Report, batch: Batch) -> np.ndarray:
    """Those that name a run: not empty rows, or the header again where reports were joined."""
    column = report.sample_columns()[0][0]
    cells = batch.encoded(column)
    other = pc.is_in(cells.dictionary, pa.array(["", report.titles.titles[column]]))
    return ~other.to_numpy(zero_copy_only=False)[cells.indices.to_numpy()]


def _with_marks(cells: pa.Array) -> pa.Array:
    """The first numbers that have a point or a comma."""
    for part in (cells[:_MARK_ROWS], cells):
        if len(found := part.filter(pc.match_substring_regex(part, r"\d[.,]\d"))):
            break
    return found[:_MARK_ROWS]


class _Pivot:
    """Gathers (feature, run) values, for the runs that could be the sheet's samples."""

    def __init__(
        self, report: Report, quantity: Quantity, samples: Sequence[str], options: Options
    ) -> None:
        self.report, self.quantity, self.mark = report, quantity, options.mark
        layout, titles = report.layout, report.titles
        self.ids, self.ways = Ids(samples), report.sample_columns()
        self.runs = Keys([column for way in self.ways for column in way], report.name)
        self.qualifiers = quantity.qualifiers
        summed = [] if quantity.summed_by is None else [quantity.summed_by]
        self.features = Keys([*quantity.names, *self.qualifiers, *summed], report.name)
        flags = [(titles.first(flag.header), flag) for flag in options.flags(layout)]
        self.flags = [(place, flag) for place, flag in flags if place is not None]
        self.at_most = options.limits(layout, titles)
        self.failing: set[int] = set()  # the runs with values that failed a check
        self.strict = not layout.largest_of_repeats or options.feature_names is not None
        self.zero_missing = (
            layout.zero_missing if options.zero_missing is None else options.zero_missing
        )
        self.values = np.full((0, len(samples)), np.nan)
        self.slots: list[int] = []  # each run's column of `values`, or -1
        self.flagged = {flag.what: Keys(quantity.names, report.name) for _, flag in self.flags}
        self.counts: Counter[str] = Counter()
        places = [place for place in identities.places(titles) if place not in self.runs.columns]
        self.described: dict[int, list[str]] = {place: [] for place in places}
        # Those that have had one text for each run so far, as a sample's description has.
        self.by_run = {place: Keys([*self.runs.columns, place], report.name) for place in places}

    def read(self) -> None:
        columns = {*self.runs.columns, *self.features.columns, self.quantity.column, *self.at_most}
        columns |= self.described.keys()
        for batch in self.report.batches(sorted(columns | {place for place, _ in self.flags})):
            rows = data_rows(self.report, batch)
            runs = np.zeros(len(rows), np.int64)
            runs[rows] = self.runs.number(batch, rows)
            self._place_new_runs()
            for keys in self.by_run.values():
                keys.number(batch, rows)
            self.by_run = {
                p: keys for p, keys in self.by_run.items() if len(keys) == len(self.runs)
            }
            rows = self._passing(batch, rows, runs)
            known, features = len(self.features), self.features.number(batch, rows)
            new = np.flatnonzero(features >= known)
            firsts = np.flatnonzero(rows)[new[np.unique(features[new], return_index=True)[1]]]
            for place, cells in self.described.items():
                cells += as_text(batch[place].take(firsts)).to_pylist()
            slots = np.array(self.slots, np.int64)[runs[rows]]
            rows[rows] = asked = slots >= 0
            self._store(features[asked], slots[asked], self._numbers(batch, rows))

    def run_names(self, way: Sequence[int], start: int = 0) -> np.ndarray:
        cells = self.runs.cells(start)
        return names.joined([cells[column] for column in way])

    def _place_new_runs(self) -> None:
        if len(self.runs) > len(self.slots):
            used = max(self.slots, default=-1) + 1
            for spellings in zip(
                *(self.run_names(w, len(self.slots)) for w in self.ways), strict=True
            ):
                asked = any(map(self.ids.match, spellings))
                self.slots.append(used if asked else -1)
                used += asked

    def _passing(self, batch: Batch, rows: np.ndarray, runs: np.ndarray) -> np.ndarray:
        for place, flag in self.flags:
            cells = batch.encoded(place)
            found = rows & matches(cells.dictionary, flag.pattern)[cells.indices.to_numpy()]
            self.counts[flag.what] += found.sum()
            if found.any() and flag.effect != "warn":
                self.flagged[flag.what].number(batch, found)
                self.failing.update(np.unique(runs[found]).tolist() if flag.effect == "gap" else ())
                rows = rows & ~found
        self._settle_mark(batch)
        failing = np.zeros(len(rows), bool)
        for place, most in self.at_most.items():
            # 0.01 in single precision is a little off. Spectronaut writes "Profiled" for some.
            failing |= self._floats(batch[place], lenient=True) > most * (1 + 1e-6)
        self.counts["q"] += (rows & failing).sum()
        return rows & ~failing

    def _settle_mark(self, batch: Batch) -> None:
        """On the first rows that show one."""
        columns = [batch[place] for place in (self.quantity.column, *self.at_most)]
        if self.mark is None and (texts := [c for c in columns if pa.types.is_string(c.type)]):
            marked = list(map(_with_marks, texts))
            try:
                if any(map(len, marked)):
                    self.mark = settle_mark(marked, self.report.separator, SET_DECIMAL)
            except UnreadableNumber as error:
                raise InputError(f"{self.report.name}: {error}") from None

    def _floats(self, column: pa.Array, lenient: bool = False) -> np.ndarray:
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            values = column.to_numpy(zero_copy_only=False).astype(np.float64)
            return np.where(values == -np.inf, np.nan, values)
        return to_numbers(as_text(column), self.mark or ".", limits=True, lenient=lenient)

    def _numbers(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        cells = batch[self.quantity.column].filter(rows)
        self.counts["errors"] += count_errors(cells) if pa.types.is_string(cells.type) else 0
        try:
            values = self._floats(cells)
        except UnreadableNumber as error:
            row = np.flatnonzero(rows)[error.index]
            keys = (*self.ways[0], *self.quantity.names)
            raise InputError(
                f"{self.report.name}, {self.report.titles.titles[self.quantity.column]} of "
                f"{listing(batch[place][row].as_py() for place in keys)}: {error}"
            ) from None
        self.counts["zeros"] += int((values == 0).sum())
        return np.where(values == 0, np.nan, values) if self.zero_missing else values

    def _store(self, features: np.ndarray, slots: np.ndarray, values: np.ndarray) -> None:
        self._grow(len(self.features), max(self.slots, default=0) + 1)
        flat, cells = self.values.reshape(-1), features * self.values.shape[1] + slots
        before = flat[cells]
        np.fmax.at(flat, cells, values)
        largest, least = flat[cells], np.fmin(before, values)
        with np.errstate(invalid="ignore"):
            differing = np.flatnonzero(largest - least > _SAME * np.abs(largest))
        self.counts["repeats"] += len(differing)
        if len(differing) and self.strict:
            run = self.run_names(self.ways[0])[self.slots.index(slots[differing[0]])]
            feature = self.feature_names()[features[differing[0]]]
            more = "Or name features by more columns: data.long=[SAMPLE,FEATURE+CHARGE,VALUE]."
            raise InputError(
                f"{self.report.name}: sample {run!r} has two different values for {feature!r}. "
                "Give each measurement and each feature its own name. "
                + ("" if self.report.layout.blocks else more)
            )

    def _grow(self, features: int, runs: int) -> None:
        rows, columns = self.values.shape
        check_cells(features, max(runs, columns), f"The table of {self.report.name}")
        if runs > columns:
            self.values = np.hstack([self.values, np.full((rows, runs - columns), np.nan)])
        if features > rows:
            self.values.resize((features + features // 8, self.values.shape[1]), refcheck=False)
            self.values[rows:] = np.nan

    def feature_names(self) -> np.ndarray:
        cells = self.features.cells()
        return names.joined([cells[column] for column in self.quantity.names])

    def sample_slots(self, samples: Sequence[str]) -> list[int]:
        """By the first way of naming runs that gives each sample one run."""
        tried = []
        for way in self.ways:
            spellings = self.run_names(way)
            hits = {run: hit for run, name in enumerate(spellings) if (hit := self.ids.match(name))}
            spelt = {hit.sample for hit in hits.values() if hit.exact}
            found = defaultdict(list)
            for run, hit in hits.items():
                if hit.exact or hit.sample not in spelt:
                    found[hit.sample].append(run)
            if len(found) == len(samples) and all(len(runs) == 1 for runs in found.values()):
                return [self.slots[found[sample][0]] for sample in samples]
            tried.append((found, way, spellings))
        found, way, spellings = max(tried, key=lambda each: len(each[0]))
        where = f"{self.report.name}, column {self.report.titles.titles[way[0]]}"
        if lost := [sample for sample in samples if sample not in found]:
            runs_are = f" Its runs are {listing(dict.fromkeys(spellings), 3)}."
            raise absent(where, lost, list(spellings[:5000]), runs_are)
        sample, runs = next(each for each in found.items() if len(each[1]) > 1)
        apart = max(map(self.run_names, self.ways), key=lambda each: len(set(each[runs])))
        raise InputError(
            f"{where}: sample {sample!r} is in several runs or channels. "
            f"Give each a row of the sheet, with ids such as {listing(apart[runs], 3)}."
        )


def read_long(report: Report, samples: Sequence[str], options: Options, account: Account) -> Table:
    for quantity in choose_quantities(report, options):
        pivot = _Pivot(report, quantity, samples, options)
        pivot.read()
        slots = pivot.sample_slots(samples)
        values = pivot.values[: len(pivot.features), slots]
        if not quantity.measure.optional or (values > 0).any(axis=1).sum() >= _FILLED * len(values):
            break
    failing = {pivot.slots[run] for run in pivot.failing}
    account.flagged = {s for s, slot in zip(samples, slots, strict=True) if slot in failing}
    account.logged = quantity.measure.logged
    values, naming = _name(pivot, values, account)
    usable = naming.names != ""
    _describe(pivot, options, set(pivot.feature_names()), account)
    if not usable.all():
        account.remarks.append("rows with no name are left out")
    unwanted = names.excluded([naming], options.exclude)
    if options.features is None:
        account.leave_out("excluded by name", naming.names[usable & unwanted])
        choice = names.Choice(np.flatnonzero(usable), naming)
    else:
        choice = names.choose([naming], usable, options, report.name)
    lines = choice.lines[~unwanted[choice.lines]]
    if not len(lines):
        filters = "".join(f"; {remark}" for remark in account.remarks)
        raise InputError(f"{report.name} has no features left{filters}. Check the export.")
    annotations = pd.DataFrame(index=list(choice.naming.names[lines]))
    if not annotations.index.is_unique:
        twice = annotations.index[annotations.index.duplicated()]
        raise InputError(
            f"{report.name}: several features are named {listing(twice)}. Rename them."
        )
    table = account.table(values[lines].T, samples, annotations)
    table.all_names = names.all_names([naming])
    if quantity.summed_by is None:
        table.stems = list(pivot.features.cells()[quantity.names[0]][lines])
    of_samples = [p for p, keys in pivot.by_run.items() if len(set(keys.cells()[p])) > 1]
    table.identities = identities.by_feature(
        list(
            choice.naming.names
            if quantity.summed_by is None
            else pivot.features.cells()[quantity.summed_by]
        ),
        report.titles,
        {place: cells for place, cells in pivot.described.items() if place not in of_samples},
    )
    return table


def _name(pivot: _Pivot, values: np.ndarray, account: Account) -> tuple[np.ndarray, Naming]:
    """The values by feature, and the features' names."""
    titles, quantity, cells = pivot.report.titles.titles, pivot.quantity, pivot.features.cells()
    account.measure = titles[quantity.column]
    if quantity.summed_by is not None:
        sums = pd.DataFrame(values).groupby(cells[quantity.summed_by], sort=False).sum(min_count=1)
        account.measure, account.named_by = f"summed {account.measure}", titles[quantity.summed_by]
        return sums.to_numpy(), Naming(sums.index.to_numpy(object), account.named_by)
    used = [column for column in quantity.names if set(cells[column]) - {"", "NA"}]
    account.named_by = "+".join(titles[column] for column in used)
    plain = Naming(pivot.feature_names(), account.named_by)
    parts = [cells[column] for column in pivot.qualifiers]
    return values, names.qualified(plain, parts, plain.names != "")


def _describe(pivot: _Pivot, options: Options, kept: set[str], account: Account) -> None:
    report, counts = pivot.report, pivot.counts
    titles = report.titles.titles
    maker = "" if report.layout.name == PLAIN.name else f"{report.layout.name} "
    account.layout = f"{maker}long report"
    if pivot.at_most:
        limits = (f"{titles[place]} <= {most:g}" for place, most in pivot.at_most.items())
        account.remarks.append(f"rows that fail {', '.join(limits)}: {counts['q']:,}")
    elif report.layout.at_most:
        account.remarks.append("it has no q-values to filter by")
    if counts["zeros"]:
        account.remarks.append("0 is missing" if pivot.zero_missing else "0 is kept as a value")
    if counts["repeats"]:
        account.remarks.append(f"of {counts['repeats']:,} values given twice, the larger is kept")
    account.count("error cells, read as gaps", counts["errors"])
    for what, keys in pivot.flagged.items():
        found = list(dict.fromkeys(names.joined(list(keys.cells().values()))))
        account.count(f"rows with {what}, kept", 0 if found else counts[what])
        account.leave_out(what, [name for name in found if name not in kept])
        if kept.intersection(found):
            account.remarks.append(f"rows left out as {what}: {counts[what]:,}")
    others = [
        titles[p] for p, m in report.measures() if p != pivot.quantity.column and m.level != OTHER
    ]
    if others and not options.measure:
        account.notes.append(
            f"The report's {account.measure!r} is used; data.measure can choose "
            f"{listing(dict.fromkeys(others))} instead."
        )
