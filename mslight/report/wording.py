"""Results in plain words, for the page and the terminal."""

import math
from dataclasses import dataclass

from mslight.evaluate.results import DIRECT, NETWORK, TOP_TEN, Results

_NAMES = {
    NETWORK: "Network",
    DIRECT: "Network, direct path only",
    TOP_TEN: "Network, top ten features",
    "logistic": "Logistic regression",
    "plsda": "PLS-DA",
    "svm": "SVM",
    "forest": "Random forest",
    "xgboost": "XGBoost",
    "mlp": "MLP",
    "covariates": "Covariates alone",
}


def model_name(name: str) -> str:
    source, _, method = name.partition("_")
    if source == "marker":
        return f"{method} alone"
    return _NAMES.get(name) or (
        f"{_NAMES[method]} ({source})" if method in _NAMES else name.replace("_", " ").capitalize()
    )


def number(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}z.2f}"


def estimate(score: dict[str, float], sign: str = "") -> str:
    value, low, high = (number(score[key], sign) for key in ("value", "low", "high"))
    return value if math.isnan(score["value"]) else f"{value} ({low} to {high})"


@dataclass
class Verdict:
    tone: str  # good, unsure or bad
    headline: str
    details: list[str]


def verdict(results: Results) -> Verdict:
    score, codes = results.auc(results.lead), {finding.code for finding in results.findings}
    others = [name for name in results.classes if name != results.positive]
    task = f"{results.positive} from {others[0]}" if len(others) == 1 else "the classes apart"
    details = [_score(results), *_against_baselines(results), *_branch(results)]
    if test := results.extras.get("permutation"):
        details.append(
            f"Against {len(test['aucs'])} runs with labels shuffled between patients, "
            f"{model_name(test['model'])} has p = {test['p']:.3f}."
        )
    if results.external:
        if "duplicate_samples" in codes:
            return Verdict("bad", "This is no validation: the model knows these samples.", details)
        details.append("This is a validation only if none of these patients was in training.")
    if math.isnan(score["value"]):
        return Verdict("unsure", "This cohort has one class, so it gives no AUC.", details)
    if "batch_confounded" in codes:
        headline = (
            f"This score is not evidence about {' or '.join(results.classes)}: "
            "the classes were not measured alike."
        )
        return Verdict("bad", headline, details)
    if not score["low"] > 0.5:
        return Verdict(
            "unsure", f"There is no clear evidence that the model tells {task}.", details
        )
    if results.unusual > 0.2:
        headline = f"Unreliable: {results.unusual:.0%} of samples are unlike the training data."
        return Verdict("unsure", headline, details)
    if not results.scores[results.lead]["balanced_accuracy"]["value"] > 0.55:
        return Verdict(
            "unsure", "The model ranks patients, but its calls are near chance.", details
        )
    if "duplicate_samples" in codes:
        headline = f"The model seems to tell {task}, but check the duplicate samples first."
        return Verdict("unsure", headline, details)
    if "too_few_patients" in codes:
        return Verdict("unsure", f"The model tells {task} here, but patients are few.", details)
    where = "this cohort" if results.external else "patients that it had not seen"
    return Verdict("good", f"The model tells {task} in {where}.", details)


def _score(results: Results) -> str:
    scores, lead = results.scores[results.lead], results.lead
    text = f"AUC {estimate(results.auc(lead))}, where 0.5 is chance and 1 is perfect."
    if lead != NETWORK:
        text = f"{model_name(lead)}: {text}"
    found, cleared = scores["sensitivity"]["value"], scores["specificity"]["value"]
    if not math.isnan(found + cleared):
        text += f" It finds {found:.0%} of the {results.positive} class"
        text += f" and clears {cleared:.0%} of the rest."
    folds = results.units[lead].groupby(["repeat", "fold"]).ngroups
    if folds > 1 and (scored := scores["auc"]["folds"]) < folds:
        text += (
            f" Only {scored} of {folds} test folds have two classes, and so an AUC; pooled over "
            f"all folds it is {estimate(scores['auc_pooled'])}."
        )
    return text


def _against_baselines(results: Results) -> list[str]:
    if (best := results.best_baseline) is None:
        return []
    gap = results.differences[best]
    unclear = "not clearly different from"
    standing = "ahead of" if gap["low"] > 0 else "behind" if gap["high"] < 0 else unclear
    return [
        f"The network is {standing} the best baseline ({model_name(best)}, "
        f"{number(results.auc(best)['value'])}): the difference is {estimate(gap, '+')}."
    ]


def _branch(results: Results) -> list[str]:
    if DIRECT not in results.differences:
        return []
    gates = results.extras["gates"]
    if not any(gates) or abs(results.differences[DIRECT]["value"]) < 0.005:
        return [
            "All of the network's accuracy comes from its direct path, a regression on the "
            "values. Its neural branch added nothing to the AUC."
        ]
    return [
        f"The neural branch was used in {sum(map(bool, gates))} of {len(gates)} folds, and added "
        f"{estimate(results.differences[DIRECT], '+')} AUC to the network's direct path, a "
        "regression on the values."
    ]
