"""How a fold treats gaps and batches: as told, or as works on training batches left out."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

from mslight.cohort import Cohort
from mslight.methods.table.measure import TableSettings
from mslight.transforms import batches as batch_effects
from mslight.transforms.batches import Correction
from mslight.transforms.intensities import Imputation, Normalizer
from mslight.transforms.scaling import Scaling

MARGIN = 0.05  # in log loss; what a change must gain on left-out and on mixed batches together
MOST_ROWS, MOST_FEATURES, MOST_LEFT_OUT = 600, 3000, 4  # bound the time that choosing takes
PRESENT = 0.5  # where there are batches, unless keeping all features does better
_TRIED = {"batch_present": (None,), "impute": ("median",), "batch_correction": ("centre", "combat")}


@dataclass(frozen=True)
class Handling:
    """`TableSettings` explains the fields. The defaults are for a cohort without batches."""

    batch_present: float | None = None
    impute: Imputation = "lowest"
    batch_correction: Correction = "none"


def choose_handling(
    logs: np.ndarray, gaps: np.ndarray, cohort: Cohort, rows: np.ndarray, settings: TableSettings
) -> Handling:
    """`logs` and `gaps` are those of the training `rows`. One change is tried at a time."""
    given = {key: getattr(settings, key) for key in _TRIED}
    best = Handling(**{key: value for key, value in given.items() if value != "auto"})
    open_keys = [key for key, value in given.items() if value == "auto"]
    open_keys = [key for key in open_keys if gaps.any() or key == "batch_correction"]
    if not open_keys or settings.inputs == "measured" or (cohort.labels[rows] < 0).any():
        return best
    some = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]
    cells = np.ix_(some, np.arange(0, logs.shape[1], 1 + logs.shape[1] // MOST_FEATURES))
    trial = _Trial(logs[cells], gaps[cells], cohort, rows[some])
    if not trial.schemes:
        return best
    if "batch_present" in open_keys:  # which features a site sees is its signature
        best = replace(best, batch_present=PRESENT)
    lowest = trial.loss(best)
    for key in open_keys:
        for option in (replace(best, **{key: value}) for value in _TRIED[key]):  # type: ignore[arg-type]
            if (loss := trial.loss(option)) < lowest - MARGIN:
                best, lowest = option, loss
    return best


class _Trial:
    """A quick ridge regression, with training batches left out and with them mixed."""

    def __init__(self, logs: np.ndarray, gaps: np.ndarray, cohort: Cohort, rows: np.ndarray):
        self.logs, self.gaps, self.target = logs, gaps, cohort.target
        self.outcomes, self.groups = cohort.outcomes[rows], cohort.groups[rows]
        self.batches, labels = cohort.sheet.text("batch")[rows], cohort.labels[rows]

        def with_all_classes(tests: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
            parts = [(~np.isin(self.groups, self.groups[test]), test) for test in tests]
            return [(fit, test) for fit, test in parts if set(labels[fit]) == set(labels)]

        largest = sorted(batch_effects.large_batches(self.batches), key=len)[-MOST_LEFT_OUT:]
        self.schemes = []
        if len(left_out := with_all_classes(largest)) > 1 and len(set(self.groups)) > 3:
            mixed = [test for _, test in GroupKFold(3).split(labels, groups=self.groups)]
            self.schemes = [each for each in (left_out, with_all_classes(mixed)) if each]

    def loss(self, handling: Handling) -> float:
        least = handling.batch_present or 0
        kept = ~batch_effects.rare_in_a_batch(self.gaps, self.batches, least)
        if not kept.any():
            return np.inf
        logs = self.logs[:, kept]
        filled = Normalizer.fit(logs, None, handling.impute)(logs)
        z, total = Scaling.fit(filled)(filled), 0.0
        for parts in self.schemes:
            scores = np.vstack([self._scores(z, fit, test, handling) for fit, test in parts])
            tested = np.concatenate([test for _, test in parts])
            total += self.target.calibrate(scores, self.outcomes[tested], self.groups[tested]).loss
        return total

    def _scores(
        self, z: np.ndarray, fit: np.ndarray, test: np.ndarray, handling: Handling
    ) -> np.ndarray:
        x = batch_effects.corrected(z[fit], self.batches[fit], handling.batch_correction)
        outcomes, target = self.outcomes[fit], self.target
        scale = target.effect_sizes(x, outcomes)
        scale /= np.linalg.norm(scale) or 1
        ridge = Ridge(0.3).fit(x * scale, target.linear(outcomes), target.weights(outcomes))
        return ridge.predict(z[test] * scale).reshape(len(test), -1)
