"""mzTab, mwTab, SomaScan's ADAT and OpenMS's text, whose table is one section of the file.

Only the lines that are needed are kept, as text: an id 007 stays 007, and spectrum matches, which
are most of an mzTab file, are passed over.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from urllib.parse import unquote

import pandas as pd

from mslight.errors import InputError
from mslight.io import headers
from mslight.io.cells import Cells, text_lines, to_cells
from mslight.io.source import Source
from mslight.io.tables.layout import Layout
from mslight.io.tables.layouts import BY_NAME

_MZTAB = re.compile(r'^[ "]*MTD[ "]*([\t;,])[ "]*mzTab-version', re.MULTILINE | re.IGNORECASE)
_MWTAB = re.compile(r"^SUBJECT_SAMPLE_FACTORS *([\t;,])", re.MULTILINE)
_ADAT = re.compile(r"^\^COL_DATA\s+!Name(\t)", re.MULTILINE)
_OPENMS = re.compile(r'^"?#CONSENSUS"?([\t;,])"?rt_cf', re.MULTILINE)
_MZTAB_TABLES = {"PRH": "protein", "PEH": "peptide", "SMH": "molecule", "SFH": "feature"}
_MZTAB_ROWS = {"PRT": "PRH", "PEP": "PEH", "SML": "SMH", "SMF": "SFH"}
_ABUNDANCE = re.compile(r"(?:[a-z]+_)?abundance_((assay|study_variable)\[\d+\])")
_POSITION = ("exp_mass_to_charge", "retention_time_in_seconds")
_MWTAB_START = re.compile(r"(?!EXTENDED)\w+_DATA_START")

Row = tuple[int, list[str]]  # the line's number, and its cells


@dataclass
class Sections:
    layout: Layout
    tables: list[Cells]  # as worksheets
    samples: pd.DataFrame  # `sample`, and what the file says of each
    quantity: str = ""


def read_sections(source: Source) -> Sections | None:
    """None for a file of another format."""
    for sign, read in ((_MZTAB, _mztab), (_MWTAB, _mwtab), (_ADAT, _adat), (_OPENMS, _openms)):
        if found := sign.search(source.head):
            return read(replace(source, separator=found[1]))
    return None


def _rows(source: Source, skipped: tuple[str, ...] = ()) -> Iterator[Row]:
    """A line at a time, since neither format lets a quote in its prose run on."""
    for number, line in enumerate(text_lines(source)):
        if not line.startswith(skipped):
            cells = next(source.split([line.rstrip("\n")]), [])
            if any(cells):
                yield number, [cells[0].strip(), *cells[1:]]


def _mztab(source: Source) -> Sections:
    metadata: dict[str, str] = {}
    tables, samples = [], {}
    rows = _rows(source, skipped=("PSM", "SME", "COM"))
    for kind, section in groupby(rows, lambda row: _MZTAB_ROWS.get(row[1][0], row[1][0])):
        if kind == "MTD":
            metadata |= {row[1].strip(): row[2].strip() for _, row in section if len(row) > 2}
        elif kind in _MZTAB_TABLES and (found := _mztab_table(source, kind, section, metadata)):
            tables.append(found[0])
            samples[found[0].worksheet] = found[1]
    if not tables:
        raise InputError(
            f"{source.path} is an mzTab file with no abundances, only identifications. "
            "Export one of the type Quantification."
        )
    layout = BY_NAME["mzTab"]
    return Sections(layout, tables, samples[min(samples, key=layout.worksheets.index)])


def _mztab_table(
    source: Source, kind: str, section: Iterator[Row], metadata: dict[str, str]
) -> tuple[Cells, pd.DataFrame] | None:
    """The section, under a row for each way in which the metadata names its columns."""
    section = _with_positions(source, section) if kind == "SMH" else section
    line, titles = next(section)
    found = {p: m for p, title in enumerate(titles) if (m := _ABUNDANCE.fullmatch(title.strip()))}
    spellings = {place: _mztab_names(match[1], metadata) for place, match in found.items()}
    ways = dict.fromkeys(way for each in spellings.values() for way in each)
    above = [
        ["", *(spellings.get(p, {}).get(way, "") for p in range(1, len(titles)))] for way in ways
    ]
    measured: set[int] = set()

    def rows() -> Iterator[list[str]]:
        yield from [*above, titles]
        for _, row in section:
            measured.update(
                p for p in found.keys() - measured if row[p : p + 1] not in ([], ["null"], [""])
            )
            yield row

    title = _MZTAB_TABLES[kind]
    cells = to_cells(rows(), f"{source.path} ({title} section)", source.separator)
    if not measured:
        return None
    level = "assay" if any(found[place][2] == "assay" for place in measured) else "study_variable"
    columns = {found[p][1]: spellings[p] for p in found if found[p][2] == level}
    cells = replace(
        cells, worksheet=title, lines_above=line - len(above), header_rows=len(above) + 1
    )
    return cells, _mztab_samples(columns, metadata)


def _with_positions(source: Source, molecules: Iterator[Row]) -> Iterator[Row]:
    """Add the m/z and time of each molecule's first feature: an unknown has no other name."""
    line, titles = next(molecules)
    positions = _feature_positions(source) if "SMF_ID_REFS" in titles else {}
    yield line, [*titles, *(_POSITION if positions else ())]
    for line, row in molecules:
        if positions and len(row) > (place := titles.index("SMF_ID_REFS")):
            position = positions.get(row[place].partition("|")[0].strip(), ["", ""])
            # Some writers end only the header with a tab. A row that is cut short stays so.
            if len(row) >= len(titles) - titles.count("") and not any(row[len(titles) :]):
                row = [*(row + [""] * len(titles))[: len(titles)], *position]
        yield line, row


def _feature_positions(source: Source) -> dict[str, list[str]]:
    rows = (row for _, row in _rows(source, skipped=("MTD", "SML", "SME", "COM")))
    titles = next((row for row in rows if row[0] == "SFH"), [])
    features = (dict(zip(titles, row, strict=False)) for row in rows if row[0] == "SMF")
    return {f.get("SMF_ID", ""): [f.get(title, "") for title in _POSITION] for f in features}


def _mztab_names(column: str, metadata: dict[str, str]) -> dict[str, str]:
    """What an assay or a study variable can be called, best first."""
    if column.startswith("study_variable"):
        described = metadata.get(f"{column}-description", "")
        return {
            "variable": metadata.get(column) or described,
            "description": described,
            "key": column,
        }
    run = re.split(r"\s*[|,]\s*", metadata.get(f"{column}-ms_run_ref", ""))[0]
    sample = metadata.get(f"{column}-sample_ref", "")
    return {
        "name": metadata.get(column, ""),
        "file": headers.file_name(unquote(metadata.get(f"{run}-location", ""))),
        "sample": metadata.get(sample) or metadata.get(f"{sample}-description", ""),
        "key": column,
    }


def _mztab_samples(columns: dict[str, dict[str, str]], metadata: dict[str, str]) -> pd.DataFrame:
    spellings = pd.DataFrame(list(columns.values()), dtype=object).replace("null", "")
    distinct = (spellings[way].map(headers.stem) for way in spellings)
    frame = pd.DataFrame({"sample": next(ids for ids in distinct if ids.is_unique and ids.all())})
    if "sample" in spellings:
        frame["patient"] = spellings["sample"]
    groups = defaultdict(list)
    for key, value in metadata.items():
        if key.endswith("-assay_refs"):
            name = _mztab_names(key.removesuffix("-assay_refs"), metadata)["variable"]
            for assay in re.findall(r"assay\[\d+\]", value):
                groups[assay].append(name)
    frame["label"] = [" | ".join(groups[column]) for column in columns]
    return frame


def _mwtab(source: Source) -> Sections:
    tables: list[Cells] = []
    samples: dict[str, dict[str, str]] = {}
    analysis, units = "", []
    rows = _rows(source)
    for line, row in rows:
        if found := re.search(r"ANALYSIS_ID:(\w+)", row[0]):
            analysis = found[1]
        elif row[0] == "SUBJECT_SAMPLE_FACTORS" and len(row) > 2:
            samples[row[2].strip()] = _mwtab_sample(row)
        elif row[0].endswith("_DATA:UNITS") and len(row) > 1:
            units.append(row[1].strip())
        elif _MWTAB_START.fullmatch(row[0]):
            cells = to_cells(_mwtab_block(source, rows), str(source.path), source.separator)
            title = (
                analysis if analysis not in [t.worksheet for t in tables] else f"line {line + 1}"
            )
            tables.append(replace(cells, worksheet=title, lines_above=line + 1, header_rows=1))
    tables = [cells for cells in tables if cells.shape[0] > 1]
    if not tables:
        raise InputError(
            f"{source.path} is an mwTab file with no block of values. An untargeted study keeps "
            "them in the results file that it names: give that as data.table."
        )
    ids = [sample for sample in tables[0].row(0)[1:] if sample]
    frame = pd.DataFrame([{"sample": s, **samples.get(s, {})} for s in ids], dtype=object)
    quantity = units[0] if len(set(units)) == 1 else ""
    return Sections(BY_NAME["mwTab"], tables, frame.fillna(""), quantity)


def _mwtab_block(source: Source, rows: Iterator[Row]) -> Iterator[list[str]]:
    width = 0
    for _, row in rows:
        if row[0].endswith("_DATA_END"):
            return
        if not width:
            width, row = len(row), ["Metabolite", *row[1:]]
        # Deposited files often end a row at its last value.
        yield [] if row[0].lower() == "factors" else row + [""] * (width - len(row))
    raise InputError(f"{source.path} ends inside its block of values. Download it again.")


def _mwtab_sample(row: list[str]) -> dict[str, str]:
    """The subject; factors as `a:1 | b:2`; further data as `c=3; d=4`."""
    _, subject, _, factors, further = [*row, "", ""][:5]
    pairs = [pair.partition(":") for pair in factors.split("|")]
    pairs += [pair.partition("=") for pair in further.split(";")]
    said = {name.strip(): value.strip() for name, sign, value in pairs if sign}
    said = {name: value for name, value in said.items() if name not in ("sample", "patient")}
    return {"patient": subject.strip().strip("-") and subject.strip(), **said}


def _adat(source: Source) -> Sections:
    rows = (row for _, row in _rows(source))
    about = {
        row[0].lstrip("!"): row[1:2] for row in takewhile(lambda r: r[0] != "^TABLE_BEGIN", rows)
    }
    organism = "".join(about.get("StudyOrganism", "")).strip()
    kept = ["SeqId", "Type", "TargetFullName", "ColCheck"]
    if re.fullmatch("|human|homo sapiens|n/?a", organism, re.IGNORECASE):
        kept.append("Organism")  # which then leaves out the reagents for others
    described: list[list[str]] = []
    cells = to_cells(_adat_table(source, rows, kept, described), str(source.path), source.separator)
    if len(described) < 2:
        raise InputError(f"{source.path} is an ADAT file with no samples. Download it again.")
    frame = pd.DataFrame(described[1:], columns=described[0], dtype=object)
    # Calibrators and buffers share their ids.
    frame = frame.rename(columns={"SampleId": "sample"}).drop_duplicates("sample", keep=False)
    return Sections(BY_NAME["SomaScan"], [cells], frame.fillna(""), "RFU")


def _adat_table(
    source: Source, rows: Iterator[list[str]], kept: list[str], described: list[list[str]]
) -> Iterator[list[str]]:
    """The assays' `kept` rows, then each sample's id, check and values.

    A sample's other cells go to `described`.
    """
    corner = 0  # the column that says what each of the assays' rows holds
    for row in rows:
        corner = corner or next(place for place, cell in enumerate(row) if cell)
        if not described and not any(row[:corner]):
            if row[corner] in kept:
                yield [
                    row[corner],
                    "RowCheck" if row[corner] == "SeqId" else "",
                    *row[corner + 1 :],
                ]
            continue
        described.append((row + [""] * corner)[:corner])
        if "SampleId" not in described[0]:
            raise InputError(f"{source.path} has no column SampleId. Export it again.")
        if len(described) > 1:
            said = dict(zip(described[0], described[-1], strict=True))
            yield [said["SampleId"], said.get("RowCheck") or "PASS", *row[corner + 1 :]]


def _openms(source: Source) -> Sections:
    """TextExporter's consensus features. The MAP rows give each numbered column its file."""
    kinds: dict[str, list[list[str]]] = defaultdict(list)
    for _, row in _rows(source, skipped=("PEPTIDE", "UNASSIGNED", "PROTEIN")):
        kinds[row[0]].append(row)
    titles = kinds["#CONSENSUS"][0]
    maps = [row + [""] for row in kinds["MAP"] if len(row) > 2 and f"intensity_{row[1]}" in titles]
    if not maps:
        raise InputError(f"{source.path} names no runs in MAP rows. Export its consensusXML again.")
    ids = [headers.stem(row[2]) for row in maps]
    if len(set(ids)) < len(ids):  # the channels of one run
        ids = [f"{name}_{row[3] or row[1]}" for name, row in zip(ids, maps, strict=True)]
    places = [titles.index(t) for t in ("mz_cf", "rt_cf", *(f"intensity_{m[1]}" for m in maps))]
    rows = ([row[p] for p in places if p < len(row)] for row in kinds["CONSENSUS"])
    cells = to_cells([["m/z", "RT (s)", *ids], *rows], str(source.path), source.separator)
    samples = pd.DataFrame({"sample": ids}, dtype=object)
    return Sections(BY_NAME["OpenMS"], [replace(cells, header_rows=1)], samples, "intensity")
