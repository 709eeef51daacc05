"""How far an ion's m/z strays from scan to scan, judged from the run itself."""

from collections.abc import Sequence

import numpy as np

from mslight.methods.features.centroids import Spectrum

LEAST, UNKNOWN = 5e-6, 20e-6  # of the m/z: the narrowest tolerance, and that without evidence
UNIT_RESOLUTION = 150e-6  # Beyond this, the error is taken to be the same at every m/z.
PAIRS, POINTS = 100, 500  # of neighbouring scans that are compared, and of each one's peaks
DECOY = 0.41  # m/z. Peaks that are moved so far match only by chance.
COVERED, MARGIN = 0.9, 1.5  # The tolerance is the margin times the error that covers this share.
STEPS = np.geomspace(5e-7, 2e-3, 120)


def judge_tolerance(series: Sequence[Sequence[Spectrum]]) -> tuple[float, float]:
    """(absolute, relative), for a tolerance of `absolute + relative * mz`.

    Each of `series` holds the consecutive spectra of a channel.
    """
    pairs = [
        (one, following)
        for spectra in series
        for one, following in zip(spectra, spectra[1:], strict=False)
        if len(one[0]) and len(following[0])
    ]
    if not pairs:
        return 0.0, UNKNOWN
    pairs = pairs[:: 1 + len(pairs) // PAIRS]
    strong = [_stronger_half(*one) for one, _ in pairs]
    real, decoy = (
        np.concatenate(
            [
                _distance(mz + shift, other)
                for mz, (_, (other, _)) in zip(strong, pairs, strict=True)
            ]
        )
        for shift in (0, DECOY)
    )
    mz = np.concatenate(strong)
    relative, step = _scatter(real / mz, decoy / mz), _grid_step(mz)
    typical = float(np.median(mz))
    if max(relative, 1.5 * step / typical) < UNIT_RESOLUTION:
        return 0.0, max(relative, 1.5 * step / typical, LEAST)
    absolute = typical * _scatter(real / typical, decoy / typical)
    # Values that were rounded to a fine grid may flip between neighbours; coarse bins stay apart.
    return max(absolute, 1.5 * step if step < 0.3 else 0.45 * step), 1e-6


def _stronger_half(mz: np.ndarray, intensity: np.ndarray) -> np.ndarray:
    strong = mz[intensity >= np.median(intensity)]
    return strong[:: 1 + len(strong) // POINTS].astype(float)


def _distance(mz: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From each m/z to the nearest of the others."""
    after = np.searchsorted(others, mz.astype(others.dtype)).clip(0, len(others) - 1)
    return np.minimum(abs(others[after] - mz), abs(others[(after - 1).clip(0)] - mz))


def _scatter(real: np.ndarray, decoy: np.ndarray) -> float:
    """From relative distances: one that covers the matches which chance does not explain."""
    matched, chance = (np.searchsorted(np.sort(d), STEPS) / len(d) for d in (real, decoy))
    rare = chance < 0.5
    true = (matched - chance)[rare] / (1 - chance[rare])
    if true.max(initial=0) < 3 / np.sqrt(len(real)):
        return UNKNOWN
    # The curve levels off where four times the distance adds little, but may creep on by chance.
    further = np.interp(4 * STEPS[rare], STEPS[rare], np.maximum.accumulate(true))
    levelled = (true >= COVERED * further) & (true >= 0.6 * true.max())
    return float(MARGIN * STEPS[levelled.argmax()])


def _grid_step(mz: np.ndarray) -> float:
    """The step to which the m/z were rounded or binned; 0 if they were not."""
    gaps = np.diff(np.unique(mz.round(3)))
    if len(gaps) < 30 or gaps.min() < 0.005:
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if (abs(multiples - multiples.round()) < 0.05).mean() > 0.95 else 0.0
