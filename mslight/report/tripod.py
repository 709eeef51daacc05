"""What TRIPOD+AI (Collins and others, BMJ 2024) asks a paper to report."""

import pandas as pd

from mslight.evaluate.results import Results

MOST_LEVELS = 8


def flow(results: Results) -> pd.DataFrame:
    tested = results.samples[results.lead]
    steps = results.flow | {
        "Samples analysed": len(results.cohort),
        "Patients analysed": results.cohort["patient"].nunique(),
        "Patients tested": tested["patient"].nunique(),
    }
    return pd.DataFrame(steps.items(), columns=["Step", "Count"])


def participants(results: Results) -> pd.DataFrame:
    """By class, and by side where the sheet splits the cohort. A patient counts once in a class."""
    cohort = results.cohort.set_index("sample")
    groups = dict(iter(cohort.groupby("label")))
    if set(cohort["split"]) == {"train", "test"}:
        names = {"train": "Discovery", "test": "Validation"}
        groups = {
            f"{names[side]}: {name}": rows[rows["split"] == side]
            for side in names
            for name, rows in groups.items()
        }
    outcomes = cohort[[column for column in results.target.columns if column != "label"]]
    batches = cohort[["batch"] if cohort["batch"].nunique() > 1 else []]
    described = pd.concat([outcomes, results.covariates, batches], axis=1).loc[cohort.index]
    columns = {}
    for name, rows in (groups | {"All": cohort}).items():
        once = rows.drop_duplicates(["patient", "label"]).index
        columns[name] = {"Patients": rows["patient"].nunique(), "Samples": len(rows)}
        for header, column in described.items():
            columns[name] |= _summary(str(header), column, once)
    return pd.DataFrame(columns).rename_axis("").reset_index()


def _summary(header: str, column: pd.Series, rows: pd.Index) -> dict[str, str]:
    own = column[rows]
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2:
        middle, low, high = own.quantile([0.5, 0.25, 0.75])
        found = {f"{header}, median (quartiles)": f"{middle:.4g} ({low:.4g} to {high:.4g})"}
    else:
        levels = sorted(column.value_counts().index[:MOST_LEVELS])
        shown = {f"{each:g}" if isinstance(each, float) else each: own == each for each in levels}
        found = {f"{header}: {n}": f"{has.sum()} ({has.mean():.0%})" for n, has in shown.items()}
    return found | ({f"{header}: not given": str(own.isna().sum())} if column.isna().any() else {})


def missingness(results: Results) -> str:
    shares = results.missing
    if not shares.get("values"):
        return "No value in use was missing."
    by_class = ", ".join(
        f"{share:.1%} in {key[3:]}" for key, share in shares.items() if key[:3] == "in_"
    )
    return (
        f"Of the values in use, {shares['values']:.1%} were missing and filled in ({by_class}). "
        f"The worst sample lacks {shares['worst_sample']:.0%}, and the worst feature "
        f"{shares['worst_feature']:.0%}."
    )


def checklist(results: Results) -> pd.DataFrame:
    """Each item's number and topic, what this report gives, and what only the authors know."""
    covariates = results.subgroups.columns.size > 0
    model = "panel.csv and model/" if results.panel is not None else "model/"
    updated = results.external and len(results.scores) > 1
    items = [
        ("1-4", "Title, abstract, background, aims", "", "All, with the intended use and users"),
        ("5", "Data", "The files, in config.yaml" * (not results.external), "Source and dates"),
        ("6", "Participants", "", "Setting, eligibility and treatments"),
        ("7", "Data preparation", "Methods", "What was done before the export"),
        ("8", "Outcome", "The classes or values", "Definition, timing, assessors and blinding"),
        ("9", "Predictors", "Methods; features", "How and when measured, and blinding"),
        ("10", "Sample size", "Would more patients help?", "Why it is enough"),
        ("11", "Missing data", "The cohort; methods",
         "Why values are missing, and why any patient was left out"),
        ("12", "Analysis", "Methods" + "; scores by batch" * bool(results.by_batch),
         "Why this design and model, and how centres were compared"),
        ("13", "Class imbalance", "How good is it?", ""),
        ("14", "Fairness", "Scores by subgroup" * covariates, "Which groups matter, and why"),
        ("15", "Model output", "How good is it?", "Why this threshold suits the use"),
        ("16", "Training against evaluation", "Methods", "Differences in setting and eligibility"),
        ("17-19", "Ethics, openness, patients", "", "Approval, funding, protocol, sharing"),
        ("20a-b", "Flow and characteristics", "The cohort", "Those excluded before the sheet"
         + "; name age and sex in data.covariates" * (not covariates)),
        ("20c", "Evaluation against training data", "Moved features" * bool(results.shift),
         "How the patients compare with those of training"),
        ("21", "Numbers analysed", "The cohort" + "; splits.csv" * (not results.external), ""),
        ("22", "The model itself", model, "Where others can get it"),
        ("23", "Performance", "Scores with intervals; calibration"
         + "; scores by subgroup" * covariates + "; by batch" * bool(results.by_batch),
         "Scores for the key subgroups" + ", named in data.covariates" * (not covariates)
         + "; differences between centres"),
        ("24", "Model updating", "Recalibrated scores" * updated, "Any other updating"),
        ("25-27", "Interpretation, limits, usability", "The findings", "All else"),
    ]  # fmt: skip
    rows = [
        (
            number,
            topic,
            "Authors" if not given else "Partly" if to_add else "Covered",
            given,
            to_add,
        )
        for number, topic, given, to_add in items
    ]
    return pd.DataFrame(
        rows, columns=["Item", "Topic", "State", "In this report", "For the authors to add"]
    )
