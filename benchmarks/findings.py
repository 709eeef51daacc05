"""Each finding's false alarms on sound simulated cohorts, and its power on faulty ones.

python benchmarks/findings.py [COHORTS]
"""

import sys

import numpy as np
import pandas as pd
from cohorts import Population, fit, validate

from mslight.calls.novelty import Novelty
from mslight.evaluate.batches import transfer
from mslight.evaluate.confounding import batch_confounded
from mslight.evaluate.duplicates import duplicate_samples
from mslight.evaluate.shift import TrainingProfile
from mslight.evaluate.splits import KFold, LeaveBatchOut


def raises(code, results):
    return any(finding.code == code for finding in results.all_findings)


def confounded(rng, patients, faulty):
    """Faulty: batches with the classes at 20:80 and 80:20."""
    _, labels, frame = Population(rng, 0).draw(patients)
    side = rng.random(patients) < (0.2 + 0.6 * labels if faulty else 0.5)
    batch = 2 * rng.integers(rng.integers(1, 4), size=patients) + side
    return bool(batch_confounded(frame.assign(batch=batch.astype(str)), rng.permutation(patients)))


def duplicates(rng, patients, faulty):
    """Faulty: 2 to 6 replicates of each patient, under ids of their own."""
    x, _, frame = Population(rng, 0.7).draw(patients, rng.integers(2, 7) if faulty else 1)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    return bool(duplicate_samples(z, frame.assign(group=frame.index))[1])


def _batches(rng, patients):
    population = Population(rng, 0.7)
    x, labels, frame = population.draw(patients)
    batch = np.argsort(labels, kind="stable").argsort() % rng.integers(2, 5)
    x += rng.normal(0, 0.1, (4, x.shape[1])).astype("f4")[batch]
    return population, x, labels, frame.assign(batch=batch.astype(str)), batch


def batch_left_out(rng, patients, faulty):
    """With cv=batch. Faulty: one batch is shifted by the whole difference between the classes."""
    population, x, labels, frame, batch = _batches(rng, patients)
    x[batch == 0] -= faulty * population.means[1]
    found, _ = validate(x, labels, frame, population.target, LeaveBatchOut(seed=0), {"network": 2})
    return raises("fails_in_batch", found)


def batch_mixed(rng, patients, faulty):
    """With cv=kfold. Faulty: each batch has the signal in features of its own."""
    population, x, labels, frame, batch = _batches(rng, patients)
    x += 0.7 * population.means[labels]
    for number in range(4 * faulty):
        x[batch == number] = np.roll(x[batch == number], 10 * number, axis=1)
    target = population.target
    quick = transfer(frame, target, lambda train, test: fit(x[train], labels[train], 2)(x[test]))
    found, _ = validate(x, labels, frame, target, KFold(seed=0), {"network": 2}, transfer=quick)
    return raises("fails_in_batch", found)


def near_chance(rng, patients, faulty):
    """Three classes. Faulty: two are the same."""
    population = Population(rng, 1.5, classes=3)
    population.means[2] = population.means[1] * (1 if faulty else -1)
    found, _ = validate(
        *population.draw(patients), population.target, KFold(seed=0), {"network": 2}
    )
    return raises("class_near_chance", found)


def baseline(rng, patients, faulty):
    """Against three baselines. Faulty: the network leans on the features with the least effect."""
    population = Population(rng, 0.7)
    powers = {"network": -1 if faulty else 2, "a": 1, "b": 3, "c": 4}
    found, _ = validate(*population.draw(patients), population.target, KFold(seed=0), powers)
    return raises("baseline_wins", found)


def shifted(rng, patients, faulty):
    """30 new patients, in any mix of the classes. Faulty: a tenth of the features moved by 1 SD."""
    population = Population(rng, 0.7)
    x, labels, frame = population.draw(patients)
    mean, spread, nothing = x.mean(axis=0), x.std(axis=0), np.zeros(x.shape, bool)
    z = (x - mean) / spread
    effects = population.target.effect_sizes(z, labels) ** 2
    profile = TrainingProfile.fit(z, nothing, frame, effects, np.ones(x.shape[1], bool))
    novelty, _ = Novelty.fit(z, labels, frame["group"].to_numpy())
    population.shares = np.array([share := rng.random(), 1 - share])
    new = (population.draw(30)[0] - mean) / spread
    new[:, rng.permutation(x.shape[1])[: x.shape[1] // 10]] += faulty
    unlike, names = (novelty(new) > 1).sum() >= 6, np.arange(x.shape[1])
    return bool(profile.cohort_shifted(new, nothing[:30], np.arange(30), names, unlike))


CHECKS = {
    "batch_confounded": confounded,
    "duplicate_samples": duplicates,
    "fails_in_batch, cv=batch": batch_left_out,
    "fails_in_batch, cv=kfold": batch_mixed,
    "class_near_chance": near_chance,
    "baseline_wins": baseline,
    "cohort_shifted": shifted,
}


def rate(check, faulty, count):
    seeds = range(count)
    return np.mean([check(np.random.default_rng(s), (40, 100, 200)[s % 3], faulty) for s in seeds])


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 150
    rates = {n: [rate(c, False, count), rate(c, True, count // 2)] for n, c in CHECKS.items()}
    print(pd.DataFrame(rates, ["false alarms", "power"]).T.round(3))
