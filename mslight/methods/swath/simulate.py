"""Simulated SWATH runs in mzML: many peptides, of which a few change with the class."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mslight.io.files import atomic, write_csv

DURATION = 1800.0  # seconds
PEAK_WIDTH = 12.0  # seconds, one standard deviation
FIRST_WINDOW, WINDOW_WIDTH = 400.0, 25.0
FRAGMENTS = 5


class Scan(NamedTuple):
    time: float  # seconds
    window: tuple[float, float] | None  # None for MS1
    mz: np.ndarray
    intensity: np.ndarray


@dataclass
class Peptides:
    time: np.ndarray  # (peptides,)
    window: np.ndarray
    precursor: np.ndarray
    abundance: np.ndarray
    fragments: np.ndarray  # (peptides, FRAGMENTS) m/z
    shares: np.ndarray  # (peptides, FRAGMENTS), strongest first


def simulate_swath(
    folder: Path,
    seed: int = 0,
    patients: int = 40,
    windows: int = 4,
    cycles: int = 150,
    peptides: int = 1000,
    changed: int = 10,
    fold_change: float = 2.5,
    shift: float = 10.0,
    drift: float = 0.3,
) -> dict[str, Any]:
    """Write a run per patient, samples.csv and truth.csv.

    Only the fragments of the `changed` peptides differ between classes, so MS1 holds no signal.
    `shift` (seconds) and `drift` (log intensity) are standard deviations between runs.
    """
    rng = np.random.default_rng(seed)
    library = draw_peptides(rng, peptides, windows)
    inside = abs(library.time / DURATION - 0.5) < 0.35
    visible = np.flatnonzero(inside & (library.abundance > np.median(library.abundance)))
    planted = rng.choice(visible, changed, replace=False)
    effect = np.ones(peptides)
    effect[planted] = fold_change ** np.resize([1.0, -1.0], changed)

    names = [f"simulated_{index + 1:03d}" for index in range(patients)]
    labels = rng.permutation(np.resize(["case", "control"], patients))
    for name, label in zip(names, labels, strict=True):
        change = effect if label == "case" else np.ones(peptides)
        scans = acquire(rng, library, change, windows, cycles, shift, drift)
        write_mzml(scans, cycles * (windows + 1), folder / f"{name}.mzML")
    sheet = {"sample": names, "patient": names, "label": labels}
    sheet |= {"file": [f"{name}.mzML" for name in names], "order": range(1, patients + 1)}
    write_csv(pd.DataFrame(sheet), folder / "samples.csv")
    truth = {
        "window": FIRST_WINDOW + WINDOW_WIDTH * (library.window[planted] + 0.5),
        "minutes": library.time[planted] / 60,
        "fold_change": effect[planted],
    } | {f"fragment_{i + 1}": library.fragments[planted, i] for i in range(FRAGMENTS)}
    write_csv(pd.DataFrame(truth), folder / "truth.csv")
    return {"samples": str(folder / "samples.csv")}


def count_planted(peaks: pd.DataFrame, truth: pd.DataFrame, slack: float = 1.5) -> int:
    """How many peptides of truth.csv have a fragment among these rows of importance.csv.

    Times there are those of the typical run, so they may be off by `slack` minutes.
    """
    found = 0
    for _, peptide in truth.iterrows():
        near = (peaks["window_low"] < peptide["window"]) & (
            peaks["window_high"] > peptide["window"]
        )
        near &= peaks["minutes_low"] - slack < peptide["minutes"]
        near &= peaks["minutes_high"] + slack > peptide["minutes"]
        mz = peptide.filter(like="fragment").to_numpy()
        low, high = peaks.loc[near, ["mz_low", "mz_high"]].to_numpy().T[..., None]
        found += ((low <= mz) & (mz <= high)).any()
    return int(found)


def draw_peptides(rng: np.random.Generator, count: int, windows: int) -> Peptides:
    window = rng.integers(windows, size=count)
    return Peptides(
        time=DURATION * (0.05 + 0.9 * rng.beta(1.5, 1.5, count)),
        window=window,
        precursor=FIRST_WINDOW + WINDOW_WIDTH * (window + rng.random(count)),
        abundance=rng.lognormal(np.log(5000), 1.2, count),
        fragments=rng.uniform(200, 1500, (count, FRAGMENTS)),
        shares=-np.sort(-rng.dirichlet(np.full(FRAGMENTS, 2.0), count)),
    )


def acquire(
    rng: np.random.Generator,
    library: Peptides,
    change: np.ndarray,
    windows: int,
    cycles: int,
    shift: float,
    drift: float,
    noise_peaks: int = 40,
) -> Iterator[Scan]:
    """One patient's scans. Time and sensitivity both wander smoothly along the gradient."""
    place = library.time / DURATION
    bends = np.stack([np.ones_like(place), place - 0.5, 0.3 * np.sin(2 * np.pi * place)], 1)
    apex = library.time + bends @ rng.normal(0, shift, 3) + rng.normal(0, 2, len(place))
    gain = np.exp(bends @ rng.normal(0, drift, 3))
    amount = library.abundance * gain * rng.lognormal(0, 0.4, len(place))
    for index in range(cycles * (windows + 1)):
        time, window = DURATION * index / (cycles * (windows + 1)), index % (windows + 1) - 1
        eluting = abs(apex - time) < 3.5 * PEAK_WIDTH
        seen = np.flatnonzero(eluting if window < 0 else eluting & (library.window == window))
        height = amount[seen] * np.exp(-0.5 * ((apex[seen] - time) / PEAK_WIDTH) ** 2)
        if window < 0:
            mz, intensity, bounds = library.precursor[seen], 5 * height, None
        else:
            mz = library.fragments[seen].ravel()
            intensity = (library.shares[seen] * (height * change[seen])[:, None]).ravel()
            lower = FIRST_WINDOW + WINDOW_WIDTH * window
            bounds = (lower, lower + WINDOW_WIDTH)
        mz = np.append(mz * rng.normal(1, 1e-5, len(mz)), rng.uniform(100, 1800, noise_peaks))
        intensity = np.append(rng.poisson(intensity), rng.exponential(40, noise_peaks))
        order = np.argsort(mz)
        yield Scan(time, bounds, mz[order], intensity[order])


def write_mzml(scans: Iterable[Scan], count: int, path: Path) -> None:
    with atomic(path) as partial, open(partial, "w", encoding="utf-8") as file:
        file.write(_HEAD.format(count=count))
        file.writelines(_spectrum(index, scan) for index, scan in enumerate(scans))
        file.write("</spectrumList></run></mzML>\n")


_HEAD = """<?xml version="1.0" encoding="utf-8"?>
<mzML xmlns="http://psi.hupo.org/ms/mzml" version="1.1.0" id="simulated">
<cvList count="2">
<cv id="MS" fullName="PSI-MS" URI="http://purl.obolibrary.org/obo/ms.obo"/>
<cv id="UO" fullName="Unit Ontology" URI="http://purl.obolibrary.org/obo/uo.obo"/>
</cvList>
<fileDescription><fileContent/></fileDescription>
<softwareList count="1"><software id="mslight" version="simulated"/></softwareList>
<instrumentConfigurationList count="1"><instrumentConfiguration id="simulated"/>
</instrumentConfigurationList>
<dataProcessingList count="1"><dataProcessing id="simulation">
<processingMethod order="0" softwareRef="mslight"/></dataProcessing></dataProcessingList>
<run id="simulated" defaultInstrumentConfigurationRef="simulated">
<spectrumList count="{count}" defaultDataProcessingRef="simulation">
"""


def _param(accession: int, name: str, value: object = "", unit: str = "") -> str:
    return f'<cvParam cvRef="MS" accession="MS:{accession}" name="{name}" value="{value}"{unit}/>'


def _spectrum(index: int, scan: Scan) -> str:
    seconds = ' unitCvRef="UO" unitAccession="UO:0000010" unitName="second"'
    precursor = ""
    if scan.window:
        lower, upper = scan.window
        precursor = (
            '<precursorList count="1"><precursor><isolationWindow>'
            + _param(1000827, "isolation window target m/z", (lower + upper) / 2)
            + _param(1000828, "isolation window lower offset", (upper - lower) / 2)
            + _param(1000829, "isolation window upper offset", (upper - lower) / 2)
            + "</isolationWindow><activation/></precursor></precursorList>"
        )
    return (
        f'<spectrum index="{index}" id="scan={index + 1}" defaultArrayLength="{len(scan.mz)}">'
        + _param(1000511, "ms level", 2 if scan.window else 1)
        + _param(1000130, "positive scan")
        + _param(1000127, "centroid spectrum")
        + f'<scanList count="1"><scan>{_param(1000016, "scan start time", scan.time, seconds)}'
        + f'</scan></scanList>{precursor}<binaryDataArrayList count="2">'
        + _array(scan.mz, _param(1000514, "m/z array"))
        + _array(scan.intensity, _param(1000515, "intensity array"))
        + "</binaryDataArrayList></spectrum>\n"
    )


def _array(values: np.ndarray, content: str) -> str:
    text = base64.b64encode(zlib.compress(np.asarray(values, "<f4").tobytes(), 1)).decode()
    encoding = _param(1000521, "32-bit float") + _param(1000574, "zlib compression")
    return (
        f'<binaryDataArray encodedLength="{len(text)}">{encoding}{content}'
        f"<binary>{text}</binary></binaryDataArray>"
    )
