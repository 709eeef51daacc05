"""One patient's call: unknown classes, candidates and calibration. docs/calls.md has the figures.

python benchmarks/calls.py unknown SHEET...     # of spectra, with three or more classes
python benchmarks/calls.py simulated [COHORTS]  # candidates, with replicates and rare classes
python benchmarks/calls.py real ../shared/data/cohorts outputs/calls [SHEET_OF_SPECTRA...]
"""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import DESIGNED_ON, KEPT_OUT, files
from cohorts import Population

import mslight
from mslight.calls.held_out import fewest_patients
from mslight.calls.novelty import Novelty
from mslight.cohort import Cohort, Measurements
from mslight.datamodules.base import CohortDataModule
from mslight.datamodules.spectra import SpectraDataModule
from mslight.estimators.ridge import Ridge
from mslight.evaluate.splits import Fold, fold_numbers
from mslight.io.sheet import Sheet
from mslight.study.folds import own_evidence
from mslight.targets import by_unit


def refused(data, cohort, sides):
    """The share of samples that are unknown, with each of the `sides` left out in turn."""
    rows, shares = cohort.labelled, []
    for side in np.unique(sides):
        training, test = rows[sides != side], rows[sides == side]
        values = data.for_fold(cohort, Fold.of(training)).uncorrected.values
        novelty, _ = Novelty.fit(values[training], cohort.labels[training], cohort.groups[training])
        shares.append(np.mean(novelty(values[test]) > 1))
    return np.mean(shares)


def known_refused(data, cohort):
    labels, groups = cohort.labels[cohort.labelled], cohort.groups[cohort.labelled]
    return refused(data, cohort, fold_numbers(labels, groups, 5, 1))


def unknown(*sheets):
    for sheet in sheets:
        cohort = (data := SpectraDataModule(sheet)).read()
        unseen = refused(data, cohort, cohort.labels[cohort.labelled])
        print(
            f"{sheet}: {unseen:.1%} of unseen classes, {known_refused(data, cohort):.1%} of known"
        )


def simulated_cohort(seed):
    """A row for each class: whether it is among the candidates of 600 fresh patients."""
    rng = np.random.default_rng(seed)
    classes, patients, replicates = 2 + seed % 3, rng.choice([40, 80, 200]), rng.integers(1, 4)
    population = Population(rng, rng.choice([0.35, 0.7, 1.2]), classes)
    rare = max(rng.choice([0.05, 0.1, 0.25]), 4 / patients)
    population.shares = np.r_[[(1 - rare) / (classes - 1)] * (classes - 1), rare]
    x, labels, frame = population.draw(patients, replicates)
    population.shares = np.full(classes, 1 / classes)
    fresh, truth, who = population.draw(600, replicates)
    sheet = Sheet(Path(), pd.DataFrame({"sample": np.arange(len(x) + len(fresh))}, dtype=str))
    measured = Measurements(sheet=sheet, table=np.vstack([x, fresh]), features=pd.DataFrame())
    groups = np.r_[frame["group"], patients + who["group"]]
    cohort = Cohort(measured, population.target, np.r_[labels, truth], groups)
    data = CohortDataModule("").for_fold(cohort, Fold.of(np.arange(len(x))))
    model = Ridge().fit(data, seed)
    evidence, p = own_evidence(model, data), model.predict(data, len(x) + np.arange(len(fresh)))
    means, own = by_unit(p, truth, who["group"].to_numpy())
    alone, sets = evidence.samples.candidates(p, 0.9), evidence.patients.candidates(means, 0.9)
    return [
        {
            "enough patients": evidence.patients.patients(k) >= fewest_patients(0.9),
            "rare": k == classes - 1,
            "by sample": alone[truth == k, k].mean(),
            "by patient": sets[own == k, k].mean(),
            "candidates": sets[own == k].sum(axis=1).mean(),
        }
        for k in range(classes)
    ]


def simulated(count=300):
    rows = pd.DataFrame(row for seed in range(int(count)) for row in simulated_cohort(seed))
    by_kind = rows.groupby(["enough patients", "rare"])
    print(by_kind.mean().round(3).assign(classes=by_kind.size()))


def real(cohorts, output, *spectra):
    """Each experiment as it comes, with logistic regression as its one baseline."""
    runs = {
        name: ["experiment=table", *files(Path(cohorts), name)] for name in DESIGNED_ON + KEPT_OUT
    }
    runs |= {Path(s).parent.name: ["experiment=spectra", f"data.samples={s}"] for s in spectra}
    rows = {}
    for name, words in runs.items():
        options = ["baselines=[logistic]", "report=false", "resume=true", f"output={output}/{name}"]
        with redirect_stdout(sys.stderr):
            metrics = mslight.train([*words, *options]).metrics
        model, calls = mslight.load_model(f"{output}/{name}"), metrics["calls"]
        data = model.data(**dict(word.removeprefix("data.").split("=") for word in words[1:]))
        sure = calls["statuses"].get("called", 0)
        rows[name] = {
            "slope": metrics["calibration"]["slope"],
            "covered": np.mean(list(calls["covered"].values())),
            "worst class": min(calls["covered"].values()),
            "sure": sure / sum(calls["statuses"].values()),
            "right": calls["right"] / sure,
            "unknown": known_refused(data, data.read()),
        }
        print(name, rows[name], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.agg(["median", "mean"])]).round(3).to_string())


if __name__ == "__main__":
    {"unknown": unknown, "simulated": simulated, "real": real}[sys.argv[1]](*sys.argv[2:])
