"""Which ions are one compound's: its isotopes, its adducts, and its fragments in a window.

They elute together and rise and fall together from run to run. No label is used.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mslight.methods.features.levels import PeakLevels, usual_areas
from mslight.methods.features.traces import CHANNEL, allowed, channel_and_mz
from mslight.transforms.intervals import best_of_each, pairs_within

ISOTOPE, OTHER_ISOTOPES = 1.003355, 0.001  # carbon's step, and how far other elements move it
CHARGES, LIGHTEST = (5, 4, 3, 2, 1), 120  # Each charge after the first needs so much m/z.
# From the protonated or deprotonated ion: Na, K or NH4 for H, and loss of water; formate, acetate,
# chloride, and loss of water. Then the heavy isotope of chlorine or bromine.
ADDUCTS = {
    "+": (21.981944, 37.955882, 17.026549, -18.010565, 1.9975),
    "-": (46.005479, 60.021129, 35.976678, -18.010565, 1.9975),
}
TOGETHER = 0.25  # between apexes, in peak widths
LOOSE, CLOSE = 0.5, 0.75  # correlations: of isotopes in a natural ratio, and of any other ions
STEADY = 0.2  # or the deviation of the log of their ratio, for isotopes and adducts
CHANCE = 4.0  # standard errors of a correlation. With few runs, it asks for more than CLOSE.


class Window(Protocol):
    """What grouping needs to know of a channel."""

    @property
    def level(self) -> int: ...
    @property
    def polarity(self) -> str: ...
    @property
    def lower(self) -> float: ...
    @property
    def upper(self) -> float: ...


@dataclass(frozen=True)
class Groups:
    """For each ion.

    Args:
        leader: The ion that names its group: monoisotopic, and the strongest of fragments.
        isotope: 0 for a monoisotopic ion, 1 for the next, and so on.
        charge: From the spacing of isotopes; 0 if it has none.
        precursor: For a leader of fragments, the leader in MS1 that they follow; else -1.
        share: Its usual area, as a share of its group's.
    """

    leader: np.ndarray
    isotope: np.ndarray
    charge: np.ndarray
    precursor: np.ndarray
    share: np.ndarray


class _Ions:
    """Peaks with their areas in some runs."""

    def __init__(self, peaks: np.ndarray, areas: np.ndarray, tolerance: np.ndarray) -> None:
        self.keys, self.apex, self.width = (peaks[n].copy() for n in ("key", "apex", "width"))
        self.channel, self.mz = channel_and_mz(self.keys)
        self.reach = allowed(self.keys, tolerance)
        areas = PeakLevels.fit(areas, self.apex).corrected(areas, self.apex)
        areas = np.where(np.isnan(areas), usual_areas(areas), areas)
        self.size = areas.mean(axis=0, dtype=float) + 1e-30
        logs = np.log(areas.T / self.size[:, None].astype(np.float32) + np.float32(0.1))
        self.spread = logs.std(axis=1)
        logs -= logs.mean(axis=1, keepdims=True)
        limit = 2 * self.spread[:, None]  # One spoilt run must not make all ions correlate.
        logs = logs.clip(-limit, limit)
        logs -= logs.mean(axis=1, keepdims=True)
        self.unit = np.ascontiguousarray(logs / (np.linalg.norm(logs, axis=1)[:, None] + 1e-9))
        self.close = max(CLOSE, np.tanh(CHANCE / np.sqrt(len(areas) - 3))) if len(areas) > 4 else 2

    def coelute(self, one: np.ndarray | int, other: np.ndarray) -> np.ndarray:
        width = np.minimum(self.width[one], self.width[other])
        return abs(self.apex[one] - self.apex[other]) <= TOGETHER * width

    def pairs(self, ions: np.ndarray, step: np.ndarray | float) -> tuple[np.ndarray, ...]:
        """Those of `ions` with a co-eluting one `step` higher, that one, their correlation, and
        whether their ratio is steady."""
        there, reach = self.keys[ions] + step, self.reach[ions] + OTHER_ISOTOPES
        one, other = pairs_within(self.keys, there - reach, there + reach)
        one = ions[one]
        near = self.coelute(one, other) & (one != other)
        one, other = one[near], other[near]
        r = np.einsum("ij,ij->i", self.unit[one], self.unit[other])
        a, b = self.spread[one], self.spread[other]
        return one, other, r, a * a + b * b - 2 * r * a * b <= STEADY**2


def group_ions(
    peaks: np.ndarray, areas: np.ndarray, tolerance: np.ndarray, channels: Sequence[Window]
) -> Groups:
    """`areas` is (run, peak)."""
    ions = _Ions(peaks, areas, tolerance)
    leader, isotope, charge = _isotopes(ions)
    precursor = np.full(len(peaks), -1)
    sizes = np.bincount(leader, ions.size, len(peaks))
    for number, channel in enumerate(channels):  # MS1 comes first
        first, last = np.searchsorted(ions.keys, [number * CHANNEL, (number + 1) * CHANNEL])
        own = first + np.flatnonzero(isotope[first:last] == 0)
        own = own[np.argsort(-sizes[own], kind="stable")]
        if channel.level == 1:
            _join_adducts(ions, own, charge, ADDUCTS[channel.polarity or "+"], leader)
            continue
        _join_fragments(ions, own, leader)
        surveys = [
            n for n, c in enumerate(channels) if (c.level, c.polarity) == (1, channel.polarity)
        ]
        isolated = np.isin(ions.channel, surveys) & (isotope == 0)
        isolated &= (ions.mz >= channel.lower - 0.5) & (ions.mz <= channel.upper)
        _find_precursors(ions, own[leader[own] == own], np.flatnonzero(isolated), precursor)
    leader = leader[leader]  # isotopes follow their monoisotopic ion
    share = ions.size / np.bincount(leader, ions.size, len(peaks))[leader]
    return Groups(leader, isotope, charge, precursor, share.round(4))


def _isotopes(ions: _Ions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each ion's monoisotopic one, its place after that, and its charge: by the longest chain."""
    count = len(ions.keys)
    following = np.full((len(CHARGES), count), -1)
    for row, z in enumerate(CHARGES):
        resolved = np.flatnonzero(ions.reach < 0.45 * ISOTOPE / z / (1 if z == 1 else 2))
        one, other, r, steady = ions.pairs(
            resolved[ions.mz[resolved] > LIGHTEST * (z - 1)], ISOTOPE / z
        )
        ratio, mass = ions.size[other] / ions.size[one], ions.mz[one] * z
        natural = (mass / 20_000 <= ratio) & (ratio <= 0.1 + mass / 1000)  # carbon has mass / 1100
        fits = (natural & (steady | (r >= LOOSE))) | ((ratio <= 1) & (r >= ions.close))
        best = np.flatnonzero(fits)[best_of_each(one[fits], -r[fits])]
        following[row, one[best]] = other[best]
    leader, isotope, charge = np.arange(count), np.zeros(count, int), np.zeros(count, int)
    steps, taken = following.tolist(), [False] * count
    for ion in np.flatnonzero((following >= 0).any(axis=0)).tolist():
        if taken[ion]:
            continue
        chains = [[ion] for _ in CHARGES]
        for chain, step in zip(chains, steps, strict=True):
            while step[chain[-1]] >= 0 and not taken[step[chain[-1]]]:
                chain.append(step[chain[-1]])
        chain = max(chains, key=len)
        z = CHARGES[chains.index(chain)] if len(chain) > 1 else 0
        for place, member in enumerate(chain):
            leader[member], isotope[member], charge[member], taken[member] = ion, place, z, True
    return leader, isotope, charge


def _join_adducts(
    ions: _Ions, own: np.ndarray, charge: np.ndarray, steps: Sequence[float], leader: np.ndarray
) -> None:
    """`own` are a channel's monoisotopic ions, the strongest first."""
    rank = np.full(len(leader), -1)
    rank[own] = np.arange(len(own))
    links: list[tuple[int, int]] = []
    for step in steps:
        one, other, r, steady = ions.pairs(own, step / charge[own].clip(1))
        same = (charge[one] == charge[other]) | (charge[one] * charge[other] == 0)
        fits = (rank[other] >= 0) & same & ((r >= ions.close) | (steady & (r >= LOOSE)))
        if step < 2:  # Water may as well have been added, and a halogen's isotope is no larger.
            fits &= ions.size[other] <= ions.size[one]
        fits &= (ions.reach[one] < 0.45) & (ions.size[other] < 10 * ions.size[one])
        links += zip(rank[one[fits]].tolist(), other[fits].tolist(), strict=True)
    leads = set()
    for place, adduct in sorted(links):
        if leader[ion := own[place]] == ion and leader[adduct] == adduct and adduct not in leads:
            leader[adduct] = ion
            leads.add(ion)


def _join_fragments(ions: _Ions, own: np.ndarray, leader: np.ndarray) -> None:
    """Each of `own`, the strongest first, takes the free ones that go with it."""
    by_time = own[np.argsort(ions.apex[own])]
    times, free = ions.apex[by_time], np.ones(len(leader), bool)
    apex, reach = ions.apex[own], TOGETHER * ions.width[own]
    starts, stops = times.searchsorted(apex - reach), times.searchsorted(apex + reach, "right")
    unit = ions.unit[by_time]
    for ion, start, stop in zip(own.tolist(), starts.tolist(), stops.tolist(), strict=True):
        if free[ion]:
            free[ion] = False
            near = by_time[start:stop][unit[start:stop] @ ions.unit[ion] >= ions.close]
            near = near[free[near]]
            leader[near], free[near] = ion, False


def _find_precursors(
    ions: _Ions, fragments: np.ndarray, isolated: np.ndarray, precursor: np.ndarray
) -> None:
    """For each leader of `fragments`, the ion of its window that it follows best, if closely."""
    isolated = isolated[np.argsort(ions.apex[isolated])]
    for part in np.array_split(fragments, 1 + len(fragments) // 500):
        reach = TOGETHER * ions.width[part]
        one, other = pairs_within(
            ions.apex[isolated], ions.apex[part] - reach, ions.apex[part] + reach
        )
        one, other = part[one], isolated[other]
        r = np.einsum("ij,ij->i", ions.unit[one], ions.unit[other])
        best = best_of_each(one, -r)
        best = best[r[best] >= ions.close]
        precursor[one[best]] = other[best]
