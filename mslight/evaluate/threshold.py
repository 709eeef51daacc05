"""A cut-off for a wanted sensitivity or specificity."""

import numpy as np

from mslight.errors import InputError


def choose_threshold(
    scores: np.ndarray, positive: np.ndarray, sensitivity: float | None, specificity: float | None
) -> float:
    """The best cut-off at which these held-out `scores` reach the wanted rate; calls are `>=`."""
    wanted = sensitivity if specificity is None else specificity
    if (
        None not in (sensitivity, specificity)
        or not isinstance(wanted, int | float)
        or not 0 < wanted <= 1
    ):
        raise InputError("Give either sensitivity or specificity, as a share such as 0.95.")
    ranked = np.sort(scores[positive])[::-1] if specificity is None else np.sort(scores[~positive])
    if not len(ranked):
        raise InputError("The model's held-out samples lack a class, so they give no threshold.")
    edge = ranked[int(np.ceil(wanted * len(ranked) - 1e-9)) - 1]
    return float(edge if specificity is None else np.nextafter(edge, np.inf))
