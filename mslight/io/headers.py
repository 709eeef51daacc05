"""What the headers of exported feature tables mean, whoever made them."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from mslight.io.tables.layout import Layout, Measure
from mslight.io.tables.layouts import LAYOUTS


def _pattern(*choices: str) -> re.Pattern[str]:
    """Any of these, in any letter case. A space stands for any separator, or none."""
    return re.compile("|".join(choices).replace(" ", "[ _.-]?"), re.IGNORECASE)


EXTENSION = re.compile(
    r"(\.(raw|d|wiff2?|scan|dia|htrms|mzml|mzxml|mzdata|cdf|featurexml|mgf|abf|lcd|tiff?|gel|png|jpe?g|gz))+$",
    re.IGNORECASE,
)
# Headers that name features, best first. The first column comes between these two lists.
FEATURE_IDS = (
    "precursor.id", "eg.precursorid", "pep.strippedsequence", "protein.group", "pg.proteingroups",
    "pg.proteinaccessions", "protein ids", "majority protein ids", "sequence", "compound",
    "alignment id", "row id", "#", "feature", "spot", "peak",
)  # fmt: skip
FEATURE_NAMES = (
    "Modified Sequence|Peptide Sequence|Peptide|Protein|Accession|Protein ID|Proteins|UniProt"
    "|Metabolite|Metabolite Name|Metabolites|metabolite_identification|Compound Name|BIOCHEMICAL"
    "|Chemical Name|Lipid|Glycan|Analyte|Molecule|Feature Name|Feature ID|Protein Name|Genes|Gene"
    "|Gene Names|Gene Name|Gene Symbol"
)
ROW_NUMBER = _pattern(r"|x|#|no\.?|nr|n|idx?|index|row (names?|number)?|unnamed.*|\.\.\.1|v1")
SAMPLE_IDS = _pattern(
    "(parent |client )?(sample|gel)s? (id|name|identification|identifier|code)?", "id|name",
    "client identifier",
)  # fmt: skip
OTHER_IDS = _pattern("(file|run|subject|patient)s? (id|name)?")
PATIENT = _pattern("(patient|subject|individual|donor|participant) (id|no|number)?")
ANNOTATIONS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "mz": r"(row |average |med|calc)?m[/._]?z(med)?|(exp_)?mass_to_charge|pepmass",
        "time": r"(row |average |med|base)?(rt(med)?|(retention[ _.])?time)(_in)?[ _]?"
        r"[(\[]?(min|s|sec|seconds)?[)\]]?|minutes",
        "x": r"x",
        "y": r"y",
        "signal_to_noise": r"s/n( average)?|snr?",
    }.items()
}
MEAN = _pattern("average|mean|median")
SPREAD = _pattern("sd|cv|rsd")  # also names of features, so summaries only beside a mean
SUMMARY = _pattern(MEAN.pattern, "stdev|std|total|sum")
STATISTIC = _pattern(
    r"anova.*|(.*\b)?(adj )?p val(ue)?(\b.*)?|p adj|(max )?fold( change)?|log2? fc"
)
# Also the confidence of an identification, where there are proteins.
FALSE_DISCOVERY = _pattern("q value|fdr")
# Describe a sample or its measurement, and measure nothing in it.
BOOKKEEPING = _pattern(
    r"id|idx|index|no\.?|#|unnamed: \d+|\.\.\.\d+|qc|tic|total ion (current|count|chromatogram)",
    "(parent |client )?(sample|patient|subject|donor) (id|no|number|name|type|code|index)?",
    "(run|injection|batch|plate|box|vial|well|rack|tube) (id|no|nr|number|day|position|index)?",
    "((injection|run|analysis|acquisition) )?(order|date)|replicate|dilution( factor)?",
    r".*bar code|(sample|injection) (volume|amount|weight)\b.*",
    "(collection|measurement) (date|time)",
)
CLINICAL = _pattern(
    r"(age|bmi|weight|height)( [(\[].*| years?| kg| cm|[\s_.]at[\s_.].*)?",
    "sex|gender|visit|time point",
)
LABEL = _pattern("label|class|group( name| id)?|condition|diagnosis|phenotype")


@dataclass(frozen=True)
class Wrapper:
    """A way to wrap a sample's id in a header, which also names a measure."""

    pattern: re.Pattern[str]
    layout: Layout
    measure: Measure


def _wrappers() -> Iterator[Wrapper]:
    """Best first. Beside a column for each sample, a protein's value only repeats."""
    for layout in LAYOUTS:
        for measure in sorted(layout.measures, key=lambda m: (m.level == "protein", m.optional)):
            for wrap in layout.wraps:
                pattern = wrap.replace(" ", "[ ._]").replace("{id}", "(?P<id>.+)")
                pattern = pattern.replace("{measure}", f"(?P<measure>{measure.pattern})")
                yield Wrapper(re.compile(pattern, re.IGNORECASE), layout, measure)


WRAPPERS = list(_wrappers())
_ANY_MEASURE = re.compile("|".join({w.measure.pattern: 0 for w in WRAPPERS}), re.IGNORECASE)


def unwrap(header: str) -> Iterator[tuple[str, str, int]]:
    """Each (id, measure, place in WRAPPERS) that a header could stand for, best first."""
    if _ANY_MEASURE.search(header):
        for rank, wrapper in enumerate(WRAPPERS):
            if match := wrapper.pattern.fullmatch(header):
                yield match["id"], match["measure"], rank


def readings(header: str, measure: str | None = None) -> Iterator[tuple[str, str, int]]:
    """Each (id, measure, rank of the measure) that a header could stand for, plainest first."""
    found = [(header, "", len(WRAPPERS)), *unwrap(header)]
    if measure:
        before, _, after = map(re.escape, measure.partition("*"))
        around = re.fullmatch(f"{before}(.+){after}", header, re.I) if "*" in measure else None
        if text := around[1] if around else without(header, measure, middle=""):
            found.append((text, measure, len(WRAPPERS)))
    for text, name, rank in found:
        file = file_name(text)
        stem = EXTENSION.sub("", file)
        for candidate in dict.fromkeys([text, file, stem]):
            yield candidate, name, rank
        if stem[:1] == "X" and stem[1:2].isdigit():  # R puts X before digits
            yield stem[1:], name, rank


def without(header: str, part: str, middle: str = "*") -> str:
    """The rest of a header that has `part` once; else empty. `middle` marks a part within it."""
    pieces = re.split(re.escape(part), header, flags=re.IGNORECASE)
    if len(pieces) > 2:  # then as a word of its own
        pieces = re.split(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", header, flags=re.IGNORECASE)
    if len(pieces) != 2:
        return ""
    return middle.join(pieces) if middle and all(pieces) else "".join(pieces).strip(" :._-")


def file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def stem(path: str) -> str:
    """A run's name, without its folder and extension. Other text stays as it is."""
    return EXTENSION.sub("", file_name(path)) if EXTENSION.search(path.rstrip("\\/")) else path


def select(names: Sequence[str], pattern: str) -> list[int]:
    """Positions of the names in a range `first:last`, or that match a glob or a regex."""
    position = {name: index for index, name in enumerate(names)}
    if pattern in position:
        return [position[pattern]]
    for cut in re.finditer(r":|\.\.", pattern):
        first, last = pattern[: cut.start()], pattern[cut.end() :]
        if first in position and last in position and position[first] <= position[last]:
            return list(range(position[first], position[last] + 1))
    for expression in (fnmatch.translate(pattern), pattern):
        with suppress(re.error):
            if chosen := [i for i, name in enumerate(names) if re.fullmatch(expression, name)]:
                return chosen
    return []
