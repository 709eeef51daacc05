"""Testing a map's fit on the spectra: one patient's cores, or one control's, resemble each other.

A map's outline may fit as well when it is mirrored, or moved by a line. Its replicates seldom do.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from mslight.methods.tma.map_fit import ORIENTATIONS, MapMismatch

CLEARLY = 4.0  # standard errors by which another fit must be better
NAMED = 0.7  # share of the cores that it must name
_MOVES = {(-1, 0): "down", (1, 0): "up", (0, -1): "right", (0, 1): "left"}


def check_replicates(
    spectra: np.ndarray, entry: np.ndarray, cells: np.ndarray, donors: np.ndarray, orientation: str
) -> None:
    """Raise MapMismatch if another way of laying the map makes replicates clearly more alike.

    Args:
        spectra: (core, peak) mean spectra.
        entry: (core,) each one's row of the sheet under the chosen fit, or -1.
        cells: The map as drawn, which holds those rows.
        donors: (row of the sheet,) equal for replicates.
        orientation: That of the chosen fit.
    """
    used = (entry >= 0) & spectra.any(1)
    if used.sum() < 6:
        return
    alike, codes = _likeness(spectra[used]), np.r_[pd.factorize(donors)[0], -1]
    chosen = _pairs(codes[entry[used]])
    gains = {
        name: _gain(alike, chosen, _pairs(codes[other]))
        for name, other in _other_fits(entry[used], cells, orientation)
    }
    if better := [name for name in sorted(gains, key=lambda n: -gains[n]) if gains[name] > CLEARLY]:
        best = [name for name in better if gains[name] > gains[better[0]] - 1e-6]
        raise MapMismatch(
            "the map's outline fits, but replicate cores resemble each other far more with "
            + " or ".join(best[:3])
        )


def _likeness(spectra: np.ndarray) -> np.ndarray:
    """(core, core) correlations, in standard deviations of those between any two cores."""
    shares = spectra.clip(0) / spectra.clip(0).sum(1, keepdims=True).clip(1e-30)
    logs = np.log(shares + 0.1 * shares.mean(0) + 1e-30)
    z = (logs - logs.mean(0)) / (logs.std(0) + 1e-9)
    z /= np.linalg.norm(z, axis=1, keepdims=True) + 1e-9
    correlations = z @ z.T
    apart = correlations[np.triu_indices(len(z), 1)]
    return (correlations - apart.mean()) / (apart.std() + 1e-9)


def _pairs(donors: np.ndarray) -> np.ndarray:
    """(core, core) weights of replicate pairs. A donor's k cores are worth k - 1 pairs."""
    same = (donors[:, None] == donors) & (donors >= 0)
    return np.triu(2 * same / same.sum(1).clip(1), 1)


def _gain(alike: np.ndarray, chosen: np.ndarray, other: np.ndarray) -> float:
    """In standard errors, on the pairs that only one of the two fits has."""
    lost, won = chosen * (other == 0), other * (chosen == 0)
    if not (won.any() and lost.any()):
        return 0.0
    new, old = np.average(alike, weights=won), np.average(alike, weights=lost)
    return float((new - max(old, 0)) / np.sqrt(1 / won.sum() + 1 / lost.sum()))


def _other_fits(entry: np.ndarray, cells: np.ndarray, orientation: str) -> Iterator[tuple]:
    """What to call each other fit, and each core's entry under it. Gaps play no part."""
    cells = cells[(cells >= 0).any(1)][:, (cells >= 0).any(0)]
    chosen = ORIENTATIONS[orientation](cells)
    places = np.zeros((cells.max() + 1, 2), int)
    places[chosen[chosen >= 0]] = np.argwhere(chosen >= 0)
    for (name, turn), move in product(ORIENTATIONS.items(), [(0, 0), *_MOVES]):
        if turn(cells).shape != chosen.shape:
            continue
        other = np.pad(turn(cells), 1, constant_values=-1)[*(places[entry] + 1 + move).T]
        words = [f"data.orientation={name}"] if name != orientation else []
        words += [f"the map moved one line {_MOVES[move]}"] if move in _MOVES else []
        if words and (other >= 0).mean() >= NAMED:
            yield " and ".join(words), other
