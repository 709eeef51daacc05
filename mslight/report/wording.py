"""Results in plain words, for the page and the terminal."""

import math
from dataclasses import dataclass

from mslight.errors import listing
from mslight.evaluate.intervals import Estimate
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role, Scored

_ROLES = {
    Role.NETWORK: "Network",
    Role.NEURAL_PART: "Neural network alone",
    Role.CLASSICAL_PART: "Classical part alone",
    Role.TOP_TEN: "Network, top ten features",
    Role.ONE_TABLE: "Network on {} alone",
    Role.MARKER: "{} alone",
    Role.COVARIATES: "Covariates alone",
}
_BASELINES = {
    "logistic": "Logistic regression",
    "plsda": "PLS-DA",
    "svm": "SVM",
    "forest": "Random forest",
    "xgboost": "XGBoost",
    "mlp": "MLP",
    "ridge": "Ridge regression",
    "cox": "Penalised Cox",
    "boosted_cox": "Boosted Cox",
}
POOLED_GAP = 0.05  # AUC; a pooled score this far below the headline is said beside it
ABOVE_CHANCE = 0.1  # of the way from chance to perfect calls


def model_title(model: Scored) -> str:
    if model.role in _ROLES:
        return _ROLES[model.role].format(model.subject)
    view, _, method = model.name.partition("_")
    if model.name not in _BASELINES and method in _BASELINES:
        return f"{_BASELINES[method]} ({view})"
    return _BASELINES.get(model.name, model.name.replace("_", " ").capitalize())


def title(results: Results, name: str) -> str:
    return model_title(results.model(name))


def number(value: float, sign: str = "") -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:{sign}z.{0 if abs(value) >= 1000 else 2}f}"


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
    details = [_score(results), *_panel(results), *_added_value(results)]
    details += [*_against_baselines(results), *_parts(results)]
    if test := results.permutation:
        details.append(
            f"Against {len(test.scores)} runs with labels shuffled between patients, "
            f"{title(results, test.model)} has p = "
            f"{test.p_value(results.score(test.model).value):.3f}."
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
    return Verdict("good", f"The model {_task(results)} in {where}.", details)


def heading(results: Results) -> str:
    names = results.target.names
    own = {"regression": "A predicted value", "survival": "Time to an event"}
    return own.get(
        results.target.kind, " vs ".join(names) if len(names) < 6 else f"{len(names)} classes"
    )


def _task(results: Results) -> str:
    target = results.target
    others = [name for name in target.names if name != target.positive]
    classes = f"{target.positive} from {others[0]}" if len(others) == 1 else "the classes apart"
    own = {"regression": "predicts the value", "survival": "ranks the risk of the event"}
    return own.get(target.kind, f"tells {classes}")


def _weakness(results: Results) -> str:
    score, scorer, scores = (
        results.score(results.lead),
        results.leading,
        results.scores[results.lead],
    )
    if math.isnan(score.value):
        lack = "one class" if scorer.metric == "auc" else "too few outcomes"
        return f"This cohort has {lack}, so it gives no {results.title}."
    if not score.low > scorer.chance:
        return f"There is no clear evidence that the model {_task(results)}."
    if "balanced_accuracy" not in scores:
        return ""
    chance = 1 / len(results.target.names)
    if not scores["balanced_accuracy"]["value"] > chance + ABOVE_CHANCE * (1 - chance):
        return "The model ranks patients, but its calls are near chance."
    if scorer.pooled.value < score.value - 2 * POOLED_GAP:
        return "The model ranks patients within a fold, but no one threshold serves all folds."
    return ""


def _score(results: Results) -> str:
    scores, lead, scorer = results.scores[results.lead], results.lead, results.leading
    text = f"{results.title} {estimate(results.score(lead))}"
    text += f", where {scorer.chance:g} is chance and 1 is perfect."
    if lead != results.named(Role.NETWORK) and len(results.models) > 1:
        text = f"{title(results, lead)}: {text}"
    mean, pooled = scores[scorer.metric], scores[f"{scorer.metric}_pooled"]
    if mean["folds"] < (folds := scorer.design.folds) and folds > 1:
        text += (
            f" Only {mean['folds']} of {folds} test folds have outcomes that differ, and so a "
            f"score; pooled over all folds it is {estimate(pooled)}."
        )
    elif pooled["value"] < mean["value"] - POOLED_GAP:
        text += f" That is the mean over folds; pooled, it is {estimate(pooled)}."
    if "mae" in scores:
        text += f" On average it is {scores['mae']['value']:.3g} off."
    if "sensitivity" in scores:
        found, cleared = scores["sensitivity"]["value"], scores["specificity"]["value"]
        if not math.isnan(found + cleared):
            text += f" It finds {found:.0%} of the {results.target.positive} class"
            text += f" and clears {cleared:.0%} of the rest."
    return text


def _panel(results: Results) -> list[str]:
    if results.panel is None or (name := results.named(Role.PANEL)) is None:
        return []
    markers = results.panel.features
    text = f"The panel has {len(markers)} markers: {listing(markers, 8)}."
    if results.lead == name:
        return [f"{text} For that score, they were chosen anew in each fold."]
    return [
        f"{text} Chosen anew in each fold, such a panel scores {estimate(results.score(name))}."
    ]


def _added_value(results: Results) -> list[str]:
    if not results.added_value:
        return []
    name = results.lead if results.lead in results.added_value else next(iter(results.added_value))
    gain, covariates = results.added_value[name], listing(results.subgroups.columns, 6)
    alone, both = results.score_of(Role.COVARIATES), results.score_of(Role.WITH_COVARIATES, name)
    return [
        f"The {name} {'adds' if gain.low > 0 else 'is not shown to add'} to {covariates}: from "
        f"{number(alone.value)} to {number(both.value)}, a gain of {estimate(gain, '+')}."
    ]


def calibration(results: Results) -> str:
    found = results.leading.calibration()
    parts = [f"{name} is {number(value)}" for name, value in found.items() if not math.isnan(value)]
    ideal = "1 and 0" if len(parts) == 2 else "1"
    return (
        f"The calibration {' and the '.join(parts)}; honest predictions give {ideal}."
        if parts
        else ""
    )


def _against_baselines(results: Results) -> list[str]:
    if (best := results.best_baseline) is None or results.external:
        return []
    gap = results.differences[best]
    unclear = "not clearly different from"
    standing = "ahead of" if gap.low > 0 else "behind" if gap.high < 0 else unclear
    return [
        f"The network is {standing} the best baseline ({title(results, best)}, "
        f"{number(results.score(best).value)}): the difference is {estimate(gap, '+')}."
    ]


def _parts(results: Results) -> list[str]:
    if (classical := results.named(Role.CLASSICAL_PART)) is None:
        return []
    return [
        "The network is a stack. Its neural part alone scores "
        f"{number(results.score_of(Role.NEURAL_PART).value)}, and adds "
        f"{estimate(results.differences[classical], '+')} to its classical part."
    ]
