"""Results in plain words, for the page and the terminal."""

import math
from dataclasses import dataclass

from mslight.evaluate.intervals import Estimate
from mslight.evaluate.results import ALONE, DIRECT, NETWORK, TOP_TEN, Results

_NAMES = {
    NETWORK: "Network",
    ALONE: "Neural network alone",
    DIRECT: "Classical part alone",
    TOP_TEN: "Network, top ten features",
    "logistic": "Logistic regression",
    "plsda": "PLS-DA",
    "svm": "SVM",
    "forest": "Random forest",
    "xgboost": "XGBoost",
    "mlp": "MLP",
    "covariates": "Covariates alone",
}
POOLED_GAP = 0.05  # AUC; a pooled score this far below the headline is said beside it
ABOVE_CHANCE = 0.1  # of the way from chance to perfect calls


def model_name(name: str) -> str:
    source, _, method = name.partition("_")
    if source == "marker":
        return f"{method} alone"
    return _NAMES.get(name) or (
        f"{_NAMES[method]} ({source})" if method in _NAMES else name.replace("_", " ").capitalize()
    )


def number(value: float, sign: str = "") -> str:
    return "n/a" if math.isnan(value) else f"{value:{sign}z.2f}"


def estimate(score: Estimate | dict[str, float], sign: str = "") -> str:
    ends = score if isinstance(score, Estimate) else [score[key] for key in Estimate._fields]
    value, low, high = (number(end, sign) for end in ends)
    return value if math.isnan(ends[0]) else f"{value} ({low} to {high})"


@dataclass
class Verdict:
    tone: str  # good, unsure or bad
    headline: str
    details: list[str]


def verdict(results: Results) -> Verdict:
    """The worst true story first."""
    details = [_score(results), *_against_baselines(results), *_parts(results)]
    if test := results.extras.get("permutation"):
        details.append(
            f"Against {len(test['aucs'])} runs with labels shuffled between patients, "
            f"{model_name(test['model'])} has p = {test['p']:.3f}."
        )
    if results.external:
        details.append("This is a validation only if none of these patients was in training.")
    doubts = [finding for finding in results.all_findings if finding.headline]
    details = [finding.message for finding in doubts if finding.tone == "bad"] + details
    if doubts and doubts[0].tone == "bad":
        return Verdict("bad", doubts[0].headline, details)
    if weakness := _weakness(results):
        return Verdict("unsure", weakness, details)
    if doubts:
        return Verdict("unsure", doubts[0].headline, [doubts[0].message, *details])
    where = "this cohort" if results.external else "patients that it had not seen"
    return Verdict("good", f"The model tells {_task(results)} in {where}.", details)


def _task(results: Results) -> str:
    others = [name for name in results.classes if name != results.positive]
    return f"{results.positive} from {others[0]}" if len(others) == 1 else "the classes apart"


def _weakness(results: Results) -> str:
    score, scorer = results.auc(results.lead), results.scorers[results.lead]
    if math.isnan(score.value):
        return "This cohort has one class, so it gives no AUC."
    if not score.low > 0.5:
        return f"There is no clear evidence that the model tells {_task(results)}."
    chance = 1 / len(results.classes)
    accuracy = results.scores[results.lead]["balanced_accuracy"]["value"]
    if not accuracy > chance + ABOVE_CHANCE * (1 - chance):
        return "The model ranks patients, but its calls are near chance."
    if scorer.pooled_auc.value < score.value - 2 * POOLED_GAP:
        return "The model ranks patients within a fold, but no one threshold serves all folds."
    return ""


def _score(results: Results) -> str:
    scores, lead = results.scores[results.lead], results.lead
    text = f"AUC {estimate(results.auc(lead))}, where 0.5 is chance and 1 is perfect."
    if lead != NETWORK:
        text = f"{model_name(lead)}: {text}"
    folds, pooled = results.scorers[lead].design.folds, scores["auc_pooled"]
    if folds > 1 and (scored := scores["auc"]["folds"]) < folds:
        text += (
            f" Only {scored} of {folds} test folds have two classes, and so an AUC; pooled over "
            f"all folds it is {estimate(pooled)}."
        )
    elif pooled["value"] < scores["auc"]["value"] - POOLED_GAP:
        text += f" That is the mean over folds; pooled, it is {estimate(pooled)}."
    found, cleared = scores["sensitivity"]["value"], scores["specificity"]["value"]
    if not math.isnan(found + cleared):
        text += f" It finds {found:.0%} of the {results.positive} class"
        text += f" and clears {cleared:.0%} of the rest."
    return text


def _against_baselines(results: Results) -> list[str]:
    if (best := results.best_baseline) is None:
        return []
    gap = results.differences[best]
    unclear = "not clearly different from"
    standing = "ahead of" if gap.low > 0 else "behind" if gap.high < 0 else unclear
    return [
        f"The network is {standing} the best baseline ({model_name(best)}, "
        f"{number(results.auc(best).value)}): the difference is {estimate(gap, '+')}."
    ]


def _parts(results: Results) -> list[str]:
    if DIRECT not in results.differences:
        return []
    return [
        f"It is a stack. Its neural network alone scores {number(results.auc(ALONE).value)}, and "
        f"adds {estimate(results.differences[DIRECT], '+')} to its classical part."
    ]
