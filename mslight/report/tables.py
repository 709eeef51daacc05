"""The report's tables, as frames of text."""

import pandas as pd

from mslight.evaluate.metrics import Scorer
from mslight.evaluate.results import Results
from mslight.report.wording import estimate, model_name, number

MOST_LEVELS = 30
_METRICS = {
    "auc": "AUC", "auc_pooled": "AUC, folds pooled", "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy", "sensitivity": "Sensitivity",
    "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "youden": "Youden's J",
    "brier": "Brier score (lower is better)", "log_loss": "Log loss (lower is better)",
}  # fmt: skip


def cohort(results: Results) -> pd.DataFrame:
    by_class = results.cohort.groupby("label")
    counts = by_class[["patient", "sample"]].nunique().reset_index()
    table = counts.set_axis(["Class", "Patients", "Samples"], axis=1)
    tested = results.samples[results.lead].groupby("label")["patient"].nunique()
    return table.assign(**{"Patients tested": table["Class"].map(tested).fillna(0).astype(int)})


def models(results: Results) -> pd.DataFrame:
    rows = []
    for name, scores in results.scores.items():
        gap = results.differences.get(name)
        rows.append(
            {
                "Model": model_name(name) + " (saved)" * (name == results.lead),
                "AUC": estimate(results.auc(name)),
                "Network minus this": estimate(gap, "+") if gap else "",
                "Balanced accuracy": estimate(scores["balanced_accuracy"]),
                "Brier score": estimate(scores["brier"]),
            }
        )
    return pd.DataFrame(rows)


def metrics(results: Results) -> pd.DataFrame:
    by_patient, by_sample = results.scores[results.lead], results.per_sample[results.lead]
    rows = [
        (_METRICS.get(key, f"F1, {key[3:]}"), estimate(score), estimate(by_sample[key]))
        for key, score in by_patient.items()
    ]
    return pd.DataFrame(rows, columns=["Metric", "By patient", "By sample"])


def _scores_row(scorer: Scorer) -> dict[str, str]:
    scores, calibration = scorer.summary(), scorer.calibration()
    counts = scorer.frame.groupby("label")["patient"].nunique()
    return {
        "Patients": ", ".join(f"{count} {name}" for name, count in counts.items()),
        "AUC": estimate(scores["auc_pooled"]),
        "Sensitivity": number(scores["sensitivity"]["value"]),
        "Specificity": number(scores["specificity"]["value"]),
        "Brier score": number(scores["brier"]["value"]),
        "Calibration slope": number(calibration["slope"]),
        "Intercept": number(calibration["intercept"], "+"),
    }


def batches(results: Results) -> pd.DataFrame:
    scorers = [*results.by_batch.items(), ("All, pooled", results.scorers[results.lead])]
    return pd.DataFrame({"Batch": name, **_scores_row(scorer)} for name, scorer in scorers)


def subgroups(results: Results) -> pd.DataFrame:
    samples, rows = results.samples[results.lead], []
    for header, column in results.subgroups.items():
        levels = samples["sample"].map(column)
        for level in sorted(levels.value_counts().index[:MOST_LEVELS]):
            scores = _scores_row(results.scorer(samples[levels == level]))
            rows.append({"Subgroup": f"{header}: {level or 'not given'}", **scores})
    return pd.DataFrame(rows)


def classes(results: Results) -> pd.DataFrame:
    """Each class against the rest, and against the one that it is least told from."""
    scorer = results.scorers[results.lead]
    pairs = sorted(scorer.auc_by_pair().items(), key=lambda pair: pair[1].value)
    rows = []
    for k, (name, auc) in enumerate(scorer.auc_by_class().items()):
        pair, apart = next(each for each in pairs if name in each[0])
        found, other = number(scorer.recall(k).value), pair[1 - pair.index(name)]
        rows.append((name, estimate(auc), found, other, estimate(apart)))
    columns = ["Class", "AUC against the rest", "Share found", "Nearest class", "AUC against it"]
    return pd.DataFrame(rows, columns=columns)


def worst(results: Results) -> pd.DataFrame:
    frame = results.scorers[results.lead].frame.drop(columns=["model", "repeat", "fold", "group"])
    means = frame.groupby(["patient", "label"]).mean()
    own = [means.at[key, f"p_{key[1]}"] for key in means.index]
    table = means.index.to_frame(index=False, name=["Patient", "Class"]).assign(
        own=own, Likeliest=[column[2:] for column in means.idxmax(axis=1)]
    )
    table = table.nsmallest(10, "own")
    return table.assign(own=table["own"].map(number)).rename(
        columns={"own": "Probability of own class"}
    )


def features(top: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "Rank": top["rank"],
            "Feature": top["feature"],
            "Importance": top["importance"].map("{:#.2g}".format),
            "Direction": top["direction"],
            "In the top ten": top["top_ten"].map("{:.0%}".format),
        }
    )
    annotations = top.loc[:, "sd":].iloc[:, 1:].dropna(axis=1, how="all")
    for name, column in annotations.items():
        shown = column.map(
            lambda v: "" if pd.isna(v) else f"{v:.7g}" if isinstance(v, float) else v
        )
        table[name] = shown
    return table.iloc[:, :8]
