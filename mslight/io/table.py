"""Feature tables, as peak-picking, proteomics and gel software exports them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mslight.errors import InputError, listing
from mslight.io.cells import Cells, read_worksheets
from mslight.io.memory import Frame, as_table, is_h5ad, read_h5ad
from mslight.io.sheet import OUTCOME_ROLES, ROLES, Sheet
from mslight.io.source import Source, open_source
from mslight.io.tables import draft
from mslight.io.tables.blocks import find_blocks
from mslight.io.tables.frames import read_frame
from mslight.io.tables.layout import Headers
from mslight.io.tables.layouts import LAYOUTS
from mslight.io.tables.long import read_long
from mslight.io.tables.reading import Account, Options
from mslight.io.tables.reading import Table as Table
from mslight.io.tables.reports import Report, find_report
from mslight.io.tables.sections import Sections, read_sections
from mslight.io.tables.standards import may_have_standards, read_ratios
from mslight.io.tables.wide import read_wide
from mslight.io.tables.worksheets import choose_worksheets

Content = Report | Sections | list[Cells]
# The `data` keys that say how a file is laid out.
READING_KEYS = ("measure", "samples_in", "decimal", "worksheet", "feature_names", "long",
                "zero_missing", "ignore_flags")  # fmt: skip


def read_table(path: Any, samples: Sequence[str], **options: Any) -> pd.DataFrame:
    """Samples x features, in the order asked. Takes the options of `read_annotated_table`."""
    return read_annotated_table(path, samples, **options).values


def read_annotated_table(
    path: Any,
    samples: Sequence[str],
    features: str | Sequence[str] | None = None,
    measure: str | None = None,
    samples_in: str | None = None,
    decimal: str | None = None,
    worksheet: str | None = None,
    id_header: str | None = None,
    exclude: Collection[str] = (),
    allow_absent: bool = False,
    *,
    feature_names: str | int | None = None,
    long: Sequence[str] | None = None,
    zero_missing: bool | None = None,
    trust_order: bool = False,
    is_sheet: bool = False,
    ignore_flags: Collection[str] = (),
    trained_on: str | None = None,
    ceilings: Mapping[str, float] | None = None,
) -> Table:
    """Read the named samples, wherever they are.

    Args:
        path: A file; or a DataFrame or AnnData, whose index holds the ids.
        samples: The ids.
        features: A list, a range `first:last` or a pattern. A list's names are kept as given.
        measure: One of several quantities, by its header or its level (protein, precursor).
        samples_in: `rows` or `columns`, if the ids fit both.
        decimal: `point` or `comma`, if the file does not settle it.
        worksheet: Its name, if several hold the samples.
        id_header: The header of the ids, if several columns hold them.
        exclude: Names that are not features.
        allow_absent: Leave out listed `features` that the file lacks, instead of refusing it.
        feature_names: The header, or the number, of the column that names the features.
        long: The headers of sample, feature and value in a table with a row for each pair.
            `a+b` joins two columns.
        zero_missing: Whether 0 is missing. By default, where the maker writes 0 for that.
        trust_order: Find listed `features` by row number, though the table has true names.
        is_sheet: The file is the sample sheet too, so it may hold clinical values.
        ignore_flags: The headers of flags and q-values that are not to be obeyed.
        trained_on: A model's `Table.measure`, which is read if the file has it.
        ceilings: What `> ULOQ` is, by feature. By default, just above the highest value.
    """
    options = Options(
        features, measure, samples_in, decimal, worksheet, id_header, exclude, allow_absent,
        feature_names, long, zero_missing, trust_order, is_sheet, ignore_flags, trained_on,
        ceilings,
    )  # fmt: skip
    samples = [str(sample) for sample in samples]
    if not samples:
        raise InputError(f"{path}: no samples are asked for.")
    if twice := [sample for sample, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{path}: the samples {listing(twice)} are asked for twice.")
    if is_h5ad(path := as_table(path)):
        path = as_table(read_h5ad(path), Path(path).stem)
    if isinstance(path, Frame):
        return read_frame(path, samples, options)
    content = _open(open_source(path), samples, options)

    def read(options: Options) -> Table:
        return _read(content, samples, options, Account(Path(path), options.ceilings))

    if _has_standards(content, options):
        return read_ratios(read, options, Account(Path(path), ceilings))
    return read(options)


def _read(content: Content, samples: list[str], options: Options, account: Account) -> Table:
    if isinstance(content, Report):
        return read_long(content, samples, options, account)
    if isinstance(content, Sections):
        account.measure = content.quantity
        options = replace(options, samples_in=content.layout.samples_in)
        if options.measure in [cells.worksheet for cells in content.tables]:
            options = replace(options, measure=None, worksheet=options.measure)
        return read_wide(content.tables, samples, options, account, content.layout)
    return read_wide(content, samples, options, account)


def _has_standards(content: Content, options: Options) -> bool:
    if isinstance(content, Report):
        return may_have_standards(content.titles, [content.layout], options)
    if isinstance(content, Sections):
        return False
    # A pivot's layout shows only once its samples are found.
    titles = Headers(t for t in content[0].top(5, 2000).flat if t.lower() != "label")
    return may_have_standards(titles, LAYOUTS, options)


def read_table_for(
    path: str | Path | Frame, sheet: Sheet, exclude: Collection[str] = (), **options: Any
) -> Table:
    """The table of a sheet's samples, in which none of the sheet's columns is a feature.

    Takes the options of `read_annotated_table`. The two may be one file.
    """
    files = [] if isinstance(path, Frame) else [Path(path), sheet.path]
    is_sheet = bool(files) and all(map(Path.exists, files)) and Path.samefile(*files)
    if isinstance(path, Frame) and path.in_sheet_order:
        if len(path.values) != len(sheet.all_samples):
            raise InputError(f"{path} needs a row for each of the sheet's, in the same order.")
        path = replace(path, values=path.values.set_axis(sheet.all_samples))
    own = [*(role for role in ROLES if role not in OUTCOME_ROLES), *sheet.headers.values()]
    if options.get("features") is None and not is_sheet:
        own += list(sheet.frame)
    elif not is_sheet and not isinstance(options.get("features"), str):
        # A list comes from a model, to which a new sheet's `time` means nothing.
        own = [header for header in own if header.casefold() not in OUTCOME_ROLES]
    options |= {"id_header": options.get("id_header") or sheet.headers.get("sample")}
    samples = list(sheet.text("sample"))
    return read_annotated_table(
        path, samples, exclude=[*exclude, *own], is_sheet=is_sheet, **options
    )


def draft_sheet(path: str | Path, **options: Any) -> pd.DataFrame:
    """A sheet to fill in: `sample`, `patient`, `label`, and what else the file says of each.

    All cells are text, and empty where the file says nothing. Takes the options of
    `read_annotated_table`.
    """
    reading = Options(**options)
    content = _open(open_source(path), [], reading)
    if isinstance(content, Report):
        return draft.as_sheet(draft.from_report(content))
    if isinstance(content, Sections):
        return draft.as_sheet(content.samples, factors=content.layout.samples_in == "columns")
    return draft.as_sheet(draft.from_worksheets(content, reading))


def _open(source: Source, samples: list[str], options: Options) -> Content:
    """A long report is only looked at here, since it may be far larger than memory."""
    sheets = read_worksheets(source, errors=True) if source.kind == "workbook" else []
    chosen = choose_worksheets(sheets, options, None) if sheets else []
    if found := read_sections(source) or find_report(source, chosen, options):
        return found
    sheets = sheets or [cells.with_row_names_headed() for cells in read_worksheets(source)]
    return find_blocks(chosen or sheets, samples, options) or sheets
