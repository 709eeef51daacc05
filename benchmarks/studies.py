"""The other real figures of docs/accuracy.md and docs/biomarkers.md.

python benchmarks/studies.py ../shared/data/cohorts outputs/studies [NAME...]
"""

import sys
import tarfile
from pathlib import Path

import pandas as pd
from accuracy import files, train


def liver(cohorts: Path, output: Path) -> list[str]:
    """Its peak lists unpacked, and liver cancer against all other people."""
    folder, source = output / "liver", cohorts / "liver_glycan_plates"
    if not folder.exists():
        with tarfile.open(source / "peaks.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        sheet = pd.read_csv(source / "samples.csv").query("label != 'QC'")
        sheet["label"] = sheet["label"].where(sheet["label"] == "HCC", "not HCC")
        sheet.to_csv(folder / "samples.csv", index=False)
    return [f"data.samples={folder / 'samples.csv'}"]


def studies(cohorts: Path, output: Path) -> dict[str, list[str]]:
    fluids = cohorts / "diabetes_three_fluids"
    tables = ",".join(str(fluids / f"{name}.csv.gz") for name in ("plasma", "urine", "saliva"))
    two = "baselines=[logistic,xgboost]"
    return {
        "alzheimer_by_site": [*files(cohorts, "alzheimer_csf"), "cv=batch", two],
        "covid_by_site": [*files(cohorts, "covid_swab_sites"), "cv=batch", two],
        "colorectal_split": [*files(cohorts, "colorectal_srm"), "cv=fixed", "panel.size=5", two],
        "mrsa_split": [*files(cohorts, "mrsa_peaks"), "cv=fixed", two],
        "liver_by_plate": [*liver(cohorts, output), "cv=batch", "data.covariates=[AFP]", two],
        "three_fluids": [f"data.samples={fluids / 'samples.csv'}", f"data.table=[{tables}]",
                         "data.covariates=[age,sex,BMI]", "baselines=[logistic]"],
        "kidney_value": [*files(cohorts, "kidney_egfr"), "target=regression",
                         "data.columns.value=eGFR", "data.covariates=[label]"],
        "ovarian_survival": [*files(cohorts, "ovarian_survival"), "target=survival"],
    }  # fmt: skip


def main(cohorts: Path, output: Path, names: list[str]) -> None:
    for name, words in studies(cohorts, output).items():
        if names and name not in names:
            continue
        metrics = train(output / name, *words)
        values = {
            m: {k: v["value"] for k, v in each.items()} for m, each in metrics["models"].items()
        }
        shown = "^(auc|r2|c_index|mae|balanced)"
        print(name, [finding["code"] for finding in metrics["findings"]])
        print(pd.DataFrame(values, dtype=float).T.filter(regex=shown).round(3).to_string())
        print(metrics["added_value"], metrics["tables"], end="\n\n", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
