"""What the headers of exported feature tables mean."""

import fnmatch
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from mslight.errors import InputError, listing

# Ways to wrap a sample id, each naming a measure. Where a table has several, the earliest wins.
_WRAPPERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<measure>LFQ intensity) (?P<id>.+)",  # MaxQuant
        r"(?P<id>.+) (?P<measure>MaxLFQ Intensity)",  # FragPipe
        r"(?:\[\d+\] )?(?P<id>.+)\.(?P<measure>PG\.Quantity)",  # Spectronaut
        r"(?:\[\d+\] )?(?P<id>.+)\.(?P<measure>(?:PG|PEP|EG|FG)\.\w*Quantity(?: \(\w+\))?)",
        r"(?P<id>.+?)(?: filtered)? (?P<measure>Peak area)",  # MZmine 2
        r"datafile:(?P<id>.+):(?P<measure>area)",  # MZmine 3
        r"(?P<measure>Norm\. Area): (?P<id>.+?)(?: \(F\d+\))?",  # Compound Discoverer
        r"(?P<measure>Area): (?P<id>.+?)(?: \(F\d+\))?",
        r"(?P<id>.+?)(?: filtered)? (?P<measure>Peak height)",
        r"datafile:(?P<id>.+):(?P<measure>height)",
        r"(?P<measure>Intensity) (?P<id>.+)",
        r"(?P<id>.+) (?P<measure>Intensity)",
        r"(?P<measure>iBAQ) (?P<id>.+)",
    )
]
_EXTENSION = re.compile(
    r"(\.(raw|d|wiff2?|scan|dia|htrms|mzml|mzxml|mzdata|cdf|abf|lcd|tiff?|gel|png|jpe?g|gz))+$",
    re.IGNORECASE,
)

FEATURE_IDS = (
    "precursor.id", "eg.precursorid", "pep.strippedsequence", "protein.group", "pg.proteingroups",
    "pg.proteinaccessions", "protein ids", "majority protein ids", "sequence", "compound",
    "alignment id", "row id", "#", "feature", "spot", "peak",
)  # fmt: skip
SAMPLE_IDS = re.compile(r"(sample|gel)s?[ _.]?(id|name)?|id|name", re.IGNORECASE)
OTHER_IDS = re.compile(r"(file|run|subject|patient)s?[ _.]?(id|name)?", re.IGNORECASE)
ANNOTATIONS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "mz": r"(row |average )?m[/._]?z(med)?",
        "time": r"(row |average )?(rt(med)?|(retention[ _.])?time)[ _]?[(\[]?(min|s|sec)?[)\]]?",
        "x": r"x",
        "y": r"y",
        "signal_to_noise": r"s/n( average)?|snr?",
    }.items()
}
SUMMARY = re.compile(r"average|mean|median|stdev|std|sd|cv|total|sum", re.IGNORECASE)
STATISTIC = re.compile(
    r"anova.*|[pq][ _.-]?value|fdr|(max )?fold( change)?|log2?[ _]?fc", re.IGNORECASE
)
# Describe a sample without measuring it. A numeric label stays, for the label check to stop on.
BOOKKEEPING = re.compile(
    r"id|run|injection|idx|index|no\.?|#|unnamed: \d+|(sample|patient|subject)[ _.]?(id)?"
    r"|batch([ _.]?id)?|((injection|run)[ _.]?)?order|age|sex",
    re.IGNORECASE,
)
LABEL = re.compile(r"label|class|group|condition|diagnosis", re.IGNORECASE)
DECOY_FLAGS = ("reverse", "potential contaminant", "contaminant", "only identified by site")
DECOY_ID = re.compile(r"REV__|CON__|rev_|contam_|Cont_|cRAP-")


def readings(header: str, measure: str | None = None) -> Iterator[tuple[str, str, int]]:
    """Each (id, measure, rank of the measure) that a header could stand for, plainest first."""
    found = [(header, "", len(_WRAPPERS))]
    for rank, wrapper in enumerate(_WRAPPERS):
        if match := wrapper.fullmatch(header):
            found.append((match["id"], match["measure"], rank))
            break
    if measure and len(parts := re.split(re.escape(measure), header, flags=re.IGNORECASE)) == 2:
        found.append(("".join(parts).strip(" :._"), measure, 0))
    for text, name, rank in found:
        file = re.split(r"[\\/]", text.rstrip("\\/"))[-1]
        stem = _EXTENSION.sub("", file)
        for candidate in (
            text,
            file,
            stem,
            re.sub(r"^X(?=\d)", "", stem),
        ):  # R puts X before digits
            yield candidate, name, rank


def select(names: Sequence[str], wanted: str | Sequence[str], where: str) -> list[int]:
    """Positions of the features asked for: a list, a range `first:last`, a glob or a regex."""
    position = {name: index for index, name in enumerate(names)}
    if not isinstance(wanted, str | int):
        if lost := [name for name in map(str, wanted) if name not in position]:
            raise InputError(
                f"{where} lacks {len(lost)} of the features needed: {listing(lost, 20)}. "
                "Export the table with them, under these names."
            )
        return [position[str(name)] for name in wanted]
    pattern = str(wanted)
    for cut in re.finditer(r":|\.\.", pattern):
        first, last = pattern[: cut.start()], pattern[cut.end() :]
        if first in position and last in position and position[first] <= position[last]:
            return list(range(position[first], position[last] + 1))
    for expression in (fnmatch.translate(pattern), pattern):
        with suppress(re.error):
            if chosen := [i for i, name in enumerate(names) if re.fullmatch(expression, name)]:
                return chosen
    raise InputError(
        f"{where}: data.features={pattern} matches none of {listing(names)}. "
        "Give a range such as M1:M189, or a pattern such as 'M*'."
    )
