"""Results in plain words, for the page and the terminal."""

import math
from dataclasses import dataclass

import pandas as pd

from mslight.calls.caller import CALLED, STATUSES, UNCERTAIN
from mslight.errors import listing
from mslight.evaluate.intervals import Estimate
from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role, Scored
from mslight.methods.library import short_titles
from mslight.study.external import describe_outside
from mslight.targets import Target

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
MANY_REFUSED = 0.2  # share of the patients
HALF_FOUND = 0.5  # a class that is found less often is named in the headline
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
    details = [_score(results), *describe_outside(results.outside), *sure_calls(results)]
    details += [*_panel(results), *_added_value(results)]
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
        return Verdict(
            "unsure", doubts[0].headline + _accuracy(results), [doubts[0].message, *details]
        )
    where = "this cohort" if results.external else "patients that it had not seen"
    return Verdict("good", f"The model {_task(results)} in {where}.{_accuracy(results)}", details)


def _accuracy(results: Results) -> str:
    """With three or more classes, a sentence on how many calls are right, and the worst class."""
    scorer = results.leading
    if not isinstance(scorer, ClassScorer) or len(scorer.classes) < 3 or not scorer.answered.any():
        return ""
    recalls = {name: scorer.recall(k) for k, name in enumerate(scorer.classes)}
    name, worst = min(
        ((n, r) for n, r in recalls.items() if r.value >= 0), key=lambda x: x[1].value
    )
    text = f" Its accuracy is {results.scores[results.lead]['accuracy']['value']:.0%}"
    if worst.value == 1:
        return f"{text}."
    found = f"{round(worst.value * worst.trials)} of {worst.trials:.0f}"
    return f"{text}, and its worst class is {name}, with {found} found."


def _finds_every_class(results: Results) -> bool:
    scorer = results.leading
    if not isinstance(scorer, ClassScorer) or len(scorer.classes) < 3:
        return True
    return not any(scorer.recall(k).value < HALF_FOUND for k in range(len(scorer.classes)))


def count_calls(calls: pd.DataFrame, target: Target) -> str:
    """Such as `12 called (7 case, 5 control), 3 uncertain, 1 unknown`."""
    parts = []
    for status in STATUSES:
        if len(own := calls[calls["status"] == status]):
            parts.append(f"{len(own)} {status}")
            if status == CALLED and target.has_classes:
                counts = own["predicted"].value_counts().items()
                parts[-1] += f" ({listing(f'{count} {name}' for name, count in counts)})"
    return ", ".join(parts)


def sure_calls(results: Results) -> list[str]:
    """How many patients get a sure call, and how often it is right; or how intervals do."""
    if not (found := results.sureness):
        return []
    sentences, at = [], f"At {100 * found.confidence:g}% confidence"
    if found.right is not None:
        sure, unsure = (found.statuses.get(status, 0) for status in (CALLED, UNCERTAIN))
        right = f", and {found.right} of those ({found.right / sure:.0%}) are right" if sure else ""
        sentences.append(
            f"{at}, {sure} of {found.patients} patients get a sure call{right}."
            + (f" {unsure} {'is' if unsure == 1 else 'are'} uncertain." if unsure else "")
        )
    if found.width is not None:
        sentences.append(
            f"{at}, a patient's interval is {found.width:.3g} wide, and holds the value for "
            f"{found.covered['all']:.0%}."
        )
    if found.without_call:
        which = "Figures about calls" if results.target.has_classes else "The scores"
        sentences.append(
            f"{found.without_call} of {found.patients} patients get no call. "
            f"{which} leave them out."
        )
    return sentences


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
    if (calls := results.sureness) and calls.without_call > MANY_REFUSED * calls.patients:
        return (
            f"The model gives no call to {calls.without_call} of these {calls.patients} patients."
        )
    if not score.low > scorer.chance:
        return f"There is no clear evidence that the model {_task(results)}."
    if "balanced_accuracy" not in scores:
        return ""
    chance = 1 / len(results.target.names)
    if not scores["balanced_accuracy"]["value"] > chance + ABOVE_CHANCE * (1 - chance):
        return "The model ranks patients, but its calls are near chance."
    if scorer.pooled.value < score.value - 2 * POOLED_GAP:
        return "The model ranks patients within a fold, but no one threshold serves all folds."
    if not _finds_every_class(results) and not any(f.headline for f in results.all_findings):
        return f"The model does not find every class.{_accuracy(results)}"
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
    text += _accuracy(results)
    if "sensitivity" in scores:
        found, cleared = scores["sensitivity"]["value"], scores["specificity"]["value"]
        if not math.isnan(found + cleared):
            text += f" It finds {found:.0%} of the {results.target.positive} class"
            text += f" and clears {cleared:.0%} of the rest."
    return text


def _panel(results: Results) -> list[str]:
    if results.panel is None or (name := results.named(Role.PANEL)) is None:
        return []
    markers = short_titles(results.panel.table.drop_duplicates("feature"), 60)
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
