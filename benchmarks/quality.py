"""False alarms and power of quality.csv: faults are planted in simulated and real cohorts.

python benchmarks/quality.py [COHORTS_FOLDER]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from mslight.datamodules.table import TableDataModule
from mslight.evaluate.splits import Fold
from mslight.methods.base import Context
from mslight.quality.review import review

REAL = ("lcms_qc", "alzheimer_csf", "ovarian_glycans", "urine_sex", "colorectal_srm", "kidney_egfr",
        "covid_swab_sites", "arcene", "breast_er")  # fmt: skip
FAULTS = ("a fifth of the signal", "half the features lost", "a third of the features off", "swap")


def simulate(rng):
    """Duplicates or triplicates in three batches, with correlated, heavy-tailed logs and gaps."""
    patients, features, copies = rng.choice([20, 60]), rng.choice([50, 400]), rng.choice([2, 3])
    who = np.arange(patients).repeat(copies)
    own = rng.normal(size=(patients, 4)) @ rng.normal(0, 0.25, (4, features))
    own += 0.5 * rng.standard_t(5, own.shape)
    own[::2, : features // 10] += 1
    batch = rng.integers(3, size=len(who))
    logs = own[who] + rng.normal(0, 0.4, (3, features))[batch] + rng.normal(20, 2, features)
    logs += rng.normal(0, 0.3, (len(who), 1))
    logs += rng.normal(0, 0.2, logs.shape) * rng.lognormal(0, 0.15, (len(who), 1))
    logs[logs + rng.normal(0, 0.5, logs.shape) < 17.5] = np.nan
    ids = [f"s{n}" for n in range(len(who))]
    sheet = pd.DataFrame({"sample": ids, "patient": who, "label": who % 2, "batch": batch})
    return sheet, pd.DataFrame(2**logs, ids).add_prefix("f")


def prepared(samples, table):
    data = TableDataModule(samples=samples, table=table)
    cohort = data.read(Context("prepare"))
    return cohort, data.for_fold(cohort, Fold.of(cohort.study)).presentation


def flags(sheet, table):
    with tempfile.TemporaryDirectory() as folder:
        sheet.to_csv(f"{folder}/s.csv", index=False)
        table.to_csv(f"{folder}/t.csv", index_label="sample", float_format="%.6g")
        return review(*prepared(f"{folder}/s.csv", f"{folder}/t.csv")).study["flag"] != ""


def planted(sheet, table, rng):
    """By fault, whether each sample that got it is flagged. A patient gets at most one."""
    study = sheet[sheet.get("role", pd.Series("", sheet.index)).isin(["", "sample"])]
    firsts = rng.permutation(study.drop_duplicates("patient").index)
    twinned = [row for row in firsts[3:] if (study["patient"] == study["patient"][row]).sum() > 1]
    values, (weak, lost, off) = table.to_numpy().copy(), firsts[:3]
    values[weak] /= 5
    values[lost, ~(values[lost] > np.nanmedian(values[lost][values[lost] > 0]))] = np.nan
    moved = rng.random(values.shape[1]) < 1 / 3
    spread = pd.DataFrame(np.log2(np.where(values > 0, values, np.nan))).std().fillna(0).to_numpy()
    values[off, moved] *= 2 ** (4 * spread[moved] * rng.choice([-1, 1], moved.sum()))
    swapped = twinned[:2] if len(twinned) > 5 else []
    values[swapped] = values[swapped[::-1]]
    found = flags(sheet, pd.DataFrame(values, table.index, table.columns))
    return {
        k: found[rows].tolist()
        for k, rows in zip(FAULTS, ([weak], [lost], [off], swapped), strict=True)
    }


def show(name, alarms, trials):
    power = {k: [hit for trial in trials for hit in trial[k]] for k in FAULTS}
    found = "; ".join(f"{k} {sum(hits)}/{len(hits)}" for k, hits in power.items() if hits)
    print(f"{name}: flagged as given {sum(alarms)}/{len(alarms)} ({np.mean(alarms):.1%}); {found}")


def main(folder=None, seed=0):
    rng = np.random.default_rng(int(seed))
    cohorts = [simulate(rng) for _ in range(40)]
    alarms = [flag for cohort in cohorts for flag in flags(*cohort)]
    show("simulated", alarms, [planted(*cohort, rng) for cohort in cohorts])
    for name in REAL if folder else ():
        own = Path(folder, name)
        cohort, shown = prepared(own / "samples.csv", next(own.glob("table*")))
        sheet = cohort.sheet.frame.reset_index(drop=True)
        logs = shown.measured_logs()[:, :600]
        table = pd.DataFrame(np.exp2(logs + 10), sheet["sample"]).add_prefix("f")
        alarms = review(cohort, shown).study["flag"] != ""
        show(name, alarms, [planted(sheet, table, rng) for _ in range(5)])


if __name__ == "__main__":
    main(*sys.argv[1:])
