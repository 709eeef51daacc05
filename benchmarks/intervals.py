"""How often do the 95% intervals cover the score on fresh patients? On simulated cohorts.

python benchmarks/intervals.py [COHORTS]

The truth is the AUC, on 1,000 fresh patients, of the model fitted to the whole cohort.
"""

import sys

import numpy as np
import pandas as pd
from cohorts import Population, fit, validate

from mslight.evaluate.scorers import quick_score
from mslight.evaluate.splits import KFold

SIZES, EFFECTS = (20, 40, 80, 160, 400), (0, 0.35, 0.7)
POWERS = {"network": 2, "other": 0}


def one(seed):
    rng = np.random.default_rng(seed)
    patients, effect = SIZES[seed % 5], EFFECTS[seed % 3]
    population = Population(rng, effect, share=rng.choice([0.5, 0.5, 0.3]))
    replicates = int(rng.integers(1, 4 if patients < 400 else 3))
    x, labels, frame = population.draw(patients, replicates)
    results, _ = validate(x, labels, frame, population.target, KFold(seed=seed), POWERS)
    fresh, truth, who = population.draw(1000, replicates)
    own, other = (
        quick_score(population.target, fit(x, labels, p)(fresh), truth, who["group"].to_numpy())
        for p in POWERS.values()
    )
    score, gap = results.score("network"), results.differences["other"]
    return {
        "patients": patients,
        "signal": effect > 0,
        "AUC covered": score.low <= own <= score.high,
        "difference covered": gap.low <= own - other <= gap.high,
        "width": score.high - score.low,
    }


if __name__ == "__main__":
    rows = pd.DataFrame(one(seed) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 600))
    for key in ("patients", "signal"):
        print(rows.groupby(key)[list(rows.columns[2:])].mean().round(3), end="\n\n")
    print(rows.iloc[:, 2:].mean().round(3).to_string())
