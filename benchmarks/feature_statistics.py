"""statistics.csv: false discoveries on simulated cohorts, agreement with limma, and speed.

python benchmarks/feature_statistics.py [COHORTS_FOLDER]    # the folder needs Rscript with limma
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.datamodules.table import TableDataModule
from mslight.evaluate.splits import Fold
from mslight.statistics.features import feature_statistics

TRIALS, FEATURES = 30, 500
DESIGNS = {
    "two classes": {},
    "8 against 52": {"share": 8 / 60},
    "paired": {"paired": 1.0},
    "half paired": {"paired": 0.5},
    "four classes": {"classes": 4},
    "value": {"target": "regression"},
    "survival": {"target": "survival"},
}
LIMMA = """
y <- as.matrix(read.csv("y.csv")); units <- read.csv("units.csv", colClasses = "character")
design <- model.matrix(if (length(unique(units$batch)) > 1) ~ batch + case else ~ case, units)
fit <- limma::eBayes(limma::lmFit(t(y), design)); last <- ncol(design)
write.csv(data.frame(change = fit$coefficients[, last], p = fit$p.value[, last]), "limma.csv")
"""


def simulate(rng, features=FEATURES, patients=60, share=0.5, paired=0.0, classes=2, **settings):
    """One to three replicates, batches and age that go with the outcome, and gaps where faint.

    The first tenth of the features differ.
    """
    label = (
        (np.arange(patients) < share * patients) * 1 if classes == 2 else np.arange(patients) % 4
    )
    twice = np.flatnonzero(rng.random(patients) < paired)
    person, label = np.r_[np.arange(patients), twice], np.r_[label, 1 - label[twice]]
    outcome = label + rng.normal(0, 0.3, len(label)) if settings else (label == 1) * 1.0
    batch = (rng.random(len(label)) < 0.3 + 0.4 * (label == 1)) + 2 * rng.integers(
        2, size=len(label)
    )
    age = (rng.normal(size=patients) + outcome[:patients])[person]
    spread = 0.5 * np.sqrt(5 / rng.chisquare(5, features))
    logs = rng.normal(size=(patients, features))[person] * rng.uniform(0, 1.5, features)
    logs = (logs + rng.normal(size=logs.shape)) * spread + rng.normal(20, 2, features)
    logs += rng.normal(0, 0.7, (4, features))[batch] + age[:, None] * rng.normal(0, 0.2, features)
    logs[:, : features // 10] += outcome[:, None] * rng.choice([-1.2, 1.2], features // 10)
    unit = np.arange(len(label)).repeat(rng.integers(1, 4, len(label)))
    logs = (
        logs[unit] + rng.normal(0, 0.25, (len(unit), features)) + rng.normal(0, 0.3, (len(unit), 1))
    )
    logs[logs + rng.normal(0, 0.5, logs.shape) < 18] = np.nan
    time = rng.exponential(np.exp(-2 * outcome))
    columns = {"patient": person, "label": label, "batch": batch, "age": age, "value": outcome}
    sheet = pd.DataFrame(columns | {"time": time.clip(max=1), "event": (time < 1) * 1}).iloc[unit]
    ids = [f"s{n}" for n in range(len(unit))]
    with tempfile.TemporaryDirectory() as folder:
        sheet.assign(sample=ids).to_csv(f"{folder}/s.csv", index=False)
        table = pd.DataFrame((2**logs).round().T, columns=ids).add_prefix("f", axis=0)
        table.to_csv(f"{folder}/t.csv", index_label="feature")
        return served(f"{folder}/s.csv", f"{folder}/t.csv", covariates=["age"], **settings)


def served(samples, table, **settings):
    data = TableDataModule(samples=samples, table=table, **settings)
    cohort = data.read()
    return cohort, data.for_fold(cohort, Fold.of(cohort.labelled)).presentation


def false_discoveries():
    for name, design in DESIGNS.items():
        rates = []
        for seed in range(TRIALS):
            table = feature_statistics(*simulate(np.random.default_rng(seed), **design)).table
            real, found = table["feature"].str[1:].astype(int) < FEATURES // 10, table["q"] < 0.05
            rates.append(((found & ~real).sum() / max(found.sum(), 1), found[real].mean()))
        (false, power), error = np.mean(rates, 0), np.std(rates, 0)[0] / np.sqrt(TRIALS)
        print(f"{name}: false discoveries {false:.1%} ± {error:.1%}, power {power:.0%}")


def against_limma(folder):
    """limma is given the same normalised logs, averaged by patient."""
    cohort, shown = served(folder / "samples.csv", next(folder.glob("table*")))
    ours, frame = feature_statistics(cohort, shown).table.set_index("feature"), cohort.frame
    names, by = (
        cohort.measured.features["feature"],
        frame.groupby(["group", "label"]).ngroup().to_numpy(),
    )
    units = frame.assign(case=(frame["label"] == cohort.target.positive) * 1).groupby(by).first()
    with tempfile.TemporaryDirectory() as work:
        pd.DataFrame(shown.logs()[cohort.labelled]).groupby(by).mean().to_csv(
            f"{work}/y.csv", index=False
        )
        units.to_csv(f"{work}/units.csv")
        subprocess.run(["Rscript", "-e", LIMMA], cwd=work, check=True, capture_output=True)
        theirs = pd.read_csv(f"{work}/limma.csv").set_index(names)
    change = (ours["log2_fold_change"] - theirs["change"]).abs()
    p = (np.log10(ours["p_level"]) - np.log10(theirs["p"])).abs()
    print(
        f"{folder.name}: {p.count()} of limma's {theirs['p'].count()} features; largest difference "
        f"{change.max():.0e} in log2 fold change, {p.max():.0e} in log10 p"
    )


def main(folder=None):
    for name in ("alzheimer_csf", "ovarian_glycans", "lcms_qc", "urine_sex") if folder else ():
        against_limma(Path(folder, name))
    false_discoveries()
    large = simulate(np.random.default_rng(0), features=30_000, patients=100)
    start = time.process_time()
    feature_statistics(*large)
    print(f"{large[1].prepared.values.shape}: {time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
