"""The report's tables, as frames of text."""

import pandas as pd

from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role
from mslight.evaluate.scorer import TITLES, Scorer
from mslight.report.wording import estimate, number, title

MOST_LEVELS = 30
_BESIDE = ("balanced_accuracy", "brier", "mae")  # the headline, where models are compared


def _title(metric: str) -> str:
    name, _, rest = metric.partition("_")
    if metric.endswith("_pooled"):
        return f"{TITLES[metric.removesuffix('_pooled')]}, folds pooled"
    return f"F1, {rest}" if name == "f1" else TITLES[metric]


def models(results: Results) -> pd.DataFrame:
    rows = []
    for name, scores in results.scores.items():
        gap = results.differences.get(name)
        rows.append(
            {
                "Model": title(results, name) + (" (saved)" if name == results.lead else ""),
                results.title: estimate(results.score(name)),
                "Network minus this": estimate(gap, "+") if gap else "",
                **{TITLES[m]: estimate(scores[m]) for m in _BESIDE if m in scores},
            }
        )
    return pd.DataFrame(rows)


def added_value(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Model": title(results, name),
            "Covariates alone": estimate(results.score_of(Role.COVARIATES)),
            "Measurements alone": estimate(results.score(name)),
            "Both": estimate(results.score_of(Role.WITH_COVARIATES, name)),
            "Gain over the covariates": estimate(gain, "+"),
        }
        for name, gain in results.added_value.items()
    )


def sources(results: Results) -> pd.DataFrame:
    assert results.network is not None
    return pd.DataFrame(
        {
            "Table": model.subject,
            f"{results.title} alone": estimate(results.score(model.name)),
            "All tables minus this": estimate(results.differences[model.name], "+"),
            "Share of the importance": f"{results.network.table_shares[model.subject]:.0%}",
        }
        for model in results.models
        if model.role is Role.ONE_TABLE
    )


def metrics(results: Results) -> pd.DataFrame:
    by_patient, by_sample = results.scores[results.lead], results.per_sample[results.lead]
    rows = [
        (_title(key), estimate(score), estimate(by_sample[key]))
        for key, score in by_patient.items()
        if key in ("f1_micro", "f1_macro") or key[:3] != "f1_" or len(results.target.names) < 8
    ]
    table = pd.DataFrame(rows, columns=["Metric", "By patient", "By sample"])
    return table.iloc[:, :2] if table["By patient"].equals(table["By sample"]) else table


def _scores_row(scorer: Scorer) -> dict[str, str]:
    scores, calibration = scorer.summary(), scorer.calibration()
    counts = scorer.frame.groupby("label")["patient"].nunique()
    return {
        "Patients": ", ".join(f"{count} {name}" for name, count in counts.items())
        if len(scorer.target.predicted) in (2, 3, 4)
        else str(scorer.frame["patient"].nunique()),
        TITLES[scorer.metric]: estimate(scores[f"{scorer.metric}_pooled"]),
        **{TITLES[metric]: number(scores[metric]["value"]) for metric in scorer.shown},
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
    assert isinstance(scorer := results.leading, ClassScorer)
    pairs = sorted(scorer.auc_by_pair().items(), key=lambda pair: pair[1].value)
    rows = []
    for k, (name, auc) in enumerate(scorer.auc_by_class().items()):
        pair, apart = next(each for each in pairs if name in each[0])
        found, other = number(scorer.recall(k).value), pair[1 - pair.index(name)]
        rows.append((name, estimate(auc), found, other, estimate(apart)))
    columns = ["Class", "AUC against the rest", "Share found", "Nearest class", "AUC against it"]
    return pd.DataFrame(rows, columns=columns)


def sureness(results: Results) -> pd.DataFrame:
    table = pd.DataFrame({"Class": results.target.names})
    if results.sureness:
        covered = table["Class"].map(results.sureness.covered)
        table["Among its patients' candidates"] = covered.map("{:.0%}".format, na_action="ignore")
    if results.refusals:
        table["Refused if it is unseen"] = [f"{share:.0%}" for share in results.refusals.unseen]
    return table.fillna("n/a")


def worst(results: Results) -> pd.DataFrame:
    frame = results.scorers[results.lead].frame.groupby(["patient", "label"])
    means = frame[results.target.predicted].mean()
    own = [means.at[key, f"p_{key[1]}"] for key in means.index]
    table = means.index.to_frame(index=False, name=["Patient", "Class"]).assign(
        own=own, Likeliest=[column[2:] for column in means.idxmax(axis=1)]
    )
    table = table.nsmallest(10, "own")
    return table.assign(own=table["own"].map(number)).rename(
        columns={"own": "Probability of own class"}
    )


def largest_errors(results: Results) -> pd.DataFrame:
    means = results.leading.frame.groupby(["patient", "value"])["predicted"].mean().reset_index()
    worst = means.loc[(means["value"] - means["predicted"]).abs().nlargest(10).index]
    shown = worst.assign(
        **{name: worst[name].map("{:.4g}".format) for name in ("value", "predicted")}
    )
    return shown.rename(columns=str.capitalize)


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
