"""Crowded simulated DIA runs with known amounts, as four kinds of instrument would record them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import poisson

from mslight.methods.swath.simulate import Scan, write_mzml

SECONDS, WINDOWS, FIRST, WIDTH, FRAGMENTS = 1800.0, 2, 400.0, 25.0, 5


@dataclass(frozen=True)
class Instrument:
    ppm: float  # the scatter of a strong peak; weak ones scatter up to twice as much
    drift: float  # ppm between runs, and half as much again along time and m/z
    isotopes: int
    noise: int  # peaks in each scan
    resolution: float = 0  # if set, spectra are profiles
    shift: float = 10.0  # seconds between runs
    tail: float = 0.0  # by which a peak's second half is wider
    cycles: int = 150


INSTRUMENTS = {
    "plain": Instrument(ppm=10, drift=0, isotopes=1, noise=40),
    "orbitrap": Instrument(ppm=1.5, drift=8, isotopes=3, noise=300, shift=60, tail=0.6, cycles=240),
    "tof": Instrument(ppm=6, drift=20, isotopes=2, noise=3000, shift=30, tail=0.3),
    "profile": Instrument(ppm=2, drift=5, isotopes=1, noise=100, resolution=30_000),
}


def simulate(folder: Path, kind: str, seed: int, patients: int = 60, peptides: int = 8000) -> None:
    """Writes the runs, samples.csv, amounts.csv and truth.csv.

    The fragments of ten weak peptides, from the 10th to the 30th percentile, double in cases.
    """
    rng, made = np.random.default_rng(seed), INSTRUMENTS[kind]
    time = SECONDS * (0.1 + 0.8 * rng.beta(1.5, 1.5, peptides))
    window, charge = rng.integers(WINDOWS, size=peptides), rng.choice([2, 2, 3], peptides)
    usual, spread = rng.lognormal(np.log(5000), 1.2, peptides), rng.lognormal(2.3, 0.2, peptides)
    precursor = FIRST + WIDTH * (window + rng.random(peptides))
    fragments = rng.uniform(200, 1500, (peptides, FRAGMENTS))
    shares = rng.dirichlet(np.full(FRAGMENTS, 2.0), peptides)
    markers = rng.choice(np.argsort(usual)[peptides // 10 : 3 * peptides // 10], 10, replace=False)
    case = rng.permutation(np.arange(patients) % 2 == 0)
    before = usual * rng.lognormal(0, 0.4, (patients, peptides))
    amounts = before.copy()
    amounts[np.ix_(case, markers)] *= 2
    place = time / SECONDS
    bends = np.stack([np.ones(peptides), place - 0.5, 0.3 * np.sin(2 * np.pi * place)], 1)

    def scans(patient):
        apex = time + bends @ rng.normal(0, made.shift, 3) + rng.normal(0, 2, peptides)
        gain, drift = np.exp(bends @ rng.normal(0, 0.3, 3)), rng.normal(0, made.drift, 3)
        for index, now in enumerate(np.linspace(0, SECONDS, made.cycles * (WINDOWS + 1))):
            own = index % (WINDOWS + 1) - 1
            away = (now - apex) / spread / (1 + made.tail * (now > apex))
            seen = np.flatnonzero((abs(away) < 3.5) & ((window == own) | (own < 0)))
            height = gain[seen] * np.exp(-0.5 * away[seen] ** 2)
            if own < 0:
                mz, z, height = precursor[seen], charge[seen], 5 * height * before[patient, seen]
            else:
                mz, z = fragments[seen].ravel(), np.ones(FRAGMENTS * len(seen))
                height = (shares[seen] * (height * amounts[patient, seen])[:, None]).ravel()
            steps = np.arange(made.isotopes)[:, None]
            pattern = poisson.pmf(steps, mz * z / 1800) if made.isotopes > 1 else 1
            mz, counts = (mz + steps * 1.003355 / z).ravel(), rng.poisson(height * pattern).ravel()
            error = drift @ [1, now / SECONDS - 0.5, 0] + drift[2] * (mz / 1500 - 0.5)
            error += made.ppm * (1 + 20 / (20 + counts)) * rng.normal(size=len(mz))
            mz = np.r_[(mz * (1 + 1e-6 * error))[counts > 5], rng.uniform(100, 1800, made.noise)]
            counts = np.r_[counts[counts > 5], rng.exponential(40, made.noise)]
            order = np.argsort(mz)
            peaks = (
                _profile(rng, mz, counts, made) if made.resolution else (mz[order], counts[order])
            )
            bounds = None if own < 0 else (FIRST + WIDTH * own, FIRST + WIDTH * (own + 1))
            yield Scan(now, bounds, *peaks)

    names = [f"simulated_{number + 1:03d}" for number in range(patients)]
    for patient, name in enumerate(names):
        write_mzml(scans(patient), made.cycles * (WINDOWS + 1), folder / f"{name}.mzML")
    sheet = {"sample": names, "patient": names, "label": np.where(case, "case", "control")}
    files = [f"{name}.mzML" for name in names]
    pd.DataFrame(sheet | {"file": files}).to_csv(folder / "samples.csv", index=False)
    table = pd.DataFrame(amounts.round(1), names).add_prefix("peptide_")
    table.to_csv(folder / "amounts.csv", index_label="sample")
    truth = pd.DataFrame(fragments[markers]).add_prefix("fragment_")
    truth.assign(precursor=precursor[markers], minutes=time[markers] / 60).to_csv(
        folder / "truth.csv", index=False
    )


def _profile(rng, mz, counts, made):
    """Four points across a peak's half height, with counting noise. Zeros are left out."""
    position = np.log(mz) * 4 * made.resolution
    points = np.round(position)[:, None] + np.arange(-5, 6)
    shape = np.exp(-0.5 * ((points - position[:, None]) / 1.7) ** 2) / 4.26
    points, at = np.unique(points.ravel(), return_inverse=True)
    heights = rng.poisson(np.bincount(at, (shape * counts[:, None]).ravel()))
    return np.exp(points / (4 * made.resolution))[heights > 0], heights[heights > 0]


def markers_found(top: pd.DataFrame, truth: pd.DataFrame) -> int:
    """How many markers have an ion that is the `mz` of one of these rows, within 10 ppm."""
    ions = truth.drop(columns="minutes").to_numpy()[..., None]
    same_mz = (abs(top["mz"].to_numpy() / ions - 1) < 10e-6).any(axis=1)
    same_time = abs(top["minutes"].to_numpy() - truth[["minutes"]].to_numpy()) < 1
    return int((same_mz & same_time).any(axis=1).sum())
