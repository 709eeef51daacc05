"""The gene, protein and compound names that an export gives beside a feature's id."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mslight.io.files import unescape
from mslight.io.tables.layout import Headers
from mslight.io.tables.layouts import PROTEINS

# The headers of each kind of name, best first. A feature gets the first of each that it has.
_GENES = (
    "Gene names|Gene name|Genes|Gene|Gene symbol|Gene symbols|PG.Genes|EntrezGeneSymbol"
    "|Protein Gene|Symbol|HGNC symbol"
)
_NAMES = (
    "First.Protein.Description|PG.ProteinDescriptions|Protein Description|Protein Descriptions"
    "|Master Protein Descriptions|TargetFullName|Protein names|Protein name|PG.ProteinNames"
    "|Metabolite name|Compound name|compound_db_identity:compound_name|row identity (main ID)"
    "|Accepted Description|Accepted ID|Chemical name|BIOCHEMICAL|metabolite_identification"
    "|Metabolite|Lipid name|Description|Annotation|Identification|Fasta headers|Name|Compound"
)
_NO_NAME = re.compile(r"unknown|n/?a|nan|null|none|#n/a|[\W\d_]*", re.IGNORECASE)
LONGEST = 200  # characters; a protein group can run to thousands


def places(titles: Headers) -> list[int]:
    """The columns that may hold such names."""
    return sorted({*titles.every(f"{_GENES}|{_NAMES}"), *titles.every(PROTEINS)[:1]})


def by_feature(
    features: Sequence[str], titles: Headers, columns: Mapping[int, Iterable[str]]
) -> dict[str, str]:
    """Such as `MSLN, Mesothelin`, from the cells of those `places`; else a peptide's protein."""
    cells = {place: list(column) for place, column in columns.items()}
    genes, names, proteins = (
        [cells[place] for place in titles.every(kind) if place in cells]
        for kind in (_GENES, _NAMES, PROTEINS)
    )
    found = {}
    for row, feature in enumerate(features if cells else ()):
        parts = [_first(kind, row, feature) for kind in (genes, names)]
        text = ", ".join(dict.fromkeys(filter(None, parts))) or _first(proteins, row, feature)
        if text:
            found[feature] = text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"
    return found


def _first(columns: list[list[str]], row: int, feature: str) -> str:
    """The first cell that says more than the feature's own name does."""
    for column in columns:
        text = unescape(column[row] or "").strip()
        own = feature == text or feature.startswith(f"{text}_") or text.startswith(f"{feature};")
        if not own and not _NO_NAME.fullmatch(text):
            return text
    return ""
