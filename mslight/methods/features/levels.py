"""Peak areas on a log scale, without each run's sensitivity."""

import warnings
from dataclasses import dataclass

import numpy as np

BLOCKS = 8  # stretches of the gradient, each with a sensitivity of its own
PER_BLOCK = 150  # the strong peaks that one needs
FAINT = 0.1  # the quantile of the peaks' usual areas, below half of which the log flattens


@dataclass(frozen=True)
class PeakLevels:
    """Logs peak areas, and takes out each run's sensitivity as it drifts along the gradient.

    Args:
        strong: The peaks that gauge it, in order of time.
        usual: Their log areas in the training runs.
        floor: The log flattens below this area, where there is mostly noise.
    """

    strong: np.ndarray
    usual: np.ndarray
    floor: float

    @classmethod
    def fit(cls, areas: np.ndarray, apex: np.ndarray) -> "PeakLevels":
        typical = usual_areas(areas)
        seen = np.flatnonzero(typical > 0)
        strong = seen[np.argsort(-typical[seen])[: max(PER_BLOCK, len(seen) // 5)]]
        strong = strong[np.argsort(apex[strong], kind="stable")]
        floor = 0.5 * np.quantile(typical[seen], FAINT) if len(seen) else np.nanmean(areas)
        # Rounded, since a median is some patient's value.
        return cls(strong, np.log(typical[strong]).round(1), float(f"{floor:.2e}") or 1.0)

    def corrected(self, areas: np.ndarray, apex: np.ndarray) -> np.ndarray:
        """(run, peak) at the usual sensitivity. Each run is treated alone, and NaN stays NaN."""
        found = np.empty_like(areas)
        for row, run in enumerate(areas):
            ratios = np.log(run[self.strong] + 1e-3 * self.floor) - self.usual
            seen = np.flatnonzero(np.isfinite(ratios))
            count = np.clip(len(seen) // PER_BLOCK, 1, BLOCKS if np.ptp(apex) else 1)
            # Among a few peaks, a change in one could not be told from a change in sensitivity.
            blocks = np.array_split(seen, count) if len(seen) > 9 else []
            times = [apex[self.strong[block]].mean() for block in blocks]
            gain = np.interp(apex, times, [np.median(ratios[b]) for b in blocks]) if blocks else 0
            found[row] = run / np.exp(gain)
        return found

    def __call__(self, areas: np.ndarray, apex: np.ndarray) -> np.ndarray:
        return np.log1p(self.corrected(areas, apex) / np.float32(self.floor))


def usual_areas(areas: np.ndarray) -> np.ndarray:
    """Each peak's median over the runs that reach it; 0 if none does."""
    typical = np.median(areas, axis=0)
    gaps = np.isnan(typical)
    with warnings.catch_warnings(action="ignore"):
        typical[gaps] = np.nan_to_num(np.nanmedian(areas[:, gaps], axis=0))
    return typical
