"""The figures that every method's report has. Curves pool the held-out patients of all folds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_curve, roc_curve

from mslight.evaluate.intervals import Estimate
from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.results import Results
from mslight.evaluate.roles import Role
from mslight.evaluate.scorer import TITLES, Scorer
from mslight.figure import GREY, LINES, Picture, colour, shorten, subplots
from mslight.methods.library import short_titles
from mslight.report.wording import estimate, title
from mslight.targets import balanced_weights

FOR_DASHBOARDS = ("roc", "confusion", "kaplan_meier")  # they show no ids
_LOSSES = {"train_loss": "Training", "val_loss": "Validation", "held_out_loss": "Held out"}
DRAWS = 400  # for the band of a ROC curve
MOST_CURVES = 7  # with more classes, the hardest are drawn
MOST_COUNTED = 12  # classes whose confusion matrix has room for its counts


def intervals(names: list[str], scores: list[Estimate], lead: str, scorer: type[Scorer]) -> Figure:
    figure, axis = subplots(size=(8, 1 + 0.32 * len(names)))
    for place, (name, score) in enumerate(zip(names, scores, strict=True)):
        shade = colour(0) if name == lead else GREY
        axis.plot([score.low, score.high], [place, place], color=shade, linewidth=2)
        axis.plot(score.value, place, "o", color=shade)
    axis.axvline(scorer.chance, color=GREY, linestyle=":")
    axis.set_yticks(range(len(names)), [shorten(name, 60) for name in names], fontsize=9)
    axis.set(
        xlabel=f"{TITLES[scorer.metric]}, with its 95% interval", ylim=(len(names) - 0.5, -0.5)
    )
    axis.set_xlim(right=1.01)
    return figure


def models(results: Results) -> Picture:
    names = [title(results, name) for name in results.scores]
    scores = [results.score(name) for name in results.scores]
    figure = intervals(names, scores, title(results, results.lead), type(results.leading))
    numbers = pd.DataFrame(scores, pd.Index(names, name="model")).reset_index()
    return Picture("models", "All models, on the same held-out patients.", figure, numbers)


class Curve(NamedTuple):
    """One class against the rest: its `auc`, and each scored unit's `truth`, `p` and `patient`."""

    name: str
    truth: np.ndarray
    p: np.ndarray
    patient: np.ndarray
    auc: Estimate


def _curves(results: Results) -> list[Curve]:
    """Each class against the rest, or the lead beside its rival."""
    assert isinstance(lead := results.leading, ClassScorer)
    if len(lead.classes) > 2:
        areas = lead.auc_by_class()
        hardest = sorted(areas, key=lambda name: areas[name].value)[:MOST_CURVES]
        lines = [(name, lead.frame, name, areas[name]) for name in sorted(hardest)]
    else:
        network = results.named(Role.NETWORK)
        rival = results.best_baseline if results.lead == network else network
        lines = [
            (title(results, name), results.scorers[name].frame, lead.positive, results.score(name))
            for name in (results.lead, rival)
            if name
        ]
    found = [
        Curve(
            shorten(name, 28),
            np.array(f["label"] == c),
            np.array(f[f"p_{c}"]),
            np.array(f["patient"]),
            auc,
        )
        for name, f, c, auc in lines
    ]
    return [curve for curve in found if 0 < curve.truth.mean() < 1]


def roc_band(curve: Curve, alarms: np.ndarray) -> np.ndarray:
    """(2, point): the ends of the sensitivity's 95% interval at each share of false alarms.

    It is a Bayesian bootstrap of patients, so no draw lacks a class.
    """
    order, patient = np.argsort(-curve.p), pd.factorize(curve.patient)[0]
    cuts = np.flatnonzero(np.diff(curve.p[order], append=-1))  # tied patients are called together
    truth, draws = curve.truth[order], []
    for weight in np.random.default_rng(0).exponential(size=(DRAWS, patient.max() + 1)):
        own = weight[patient[order]]
        x, y = (np.r_[0, np.cumsum(own * side)[cuts]] for side in (~truth, truth))
        draws.append(np.interp(alarms, x / x[-1], y / y[-1]))
    return np.quantile(draws, [0.025, 0.975], axis=0)


def _which(results: Results) -> str:
    return f" The {MOST_CURVES} hardest classes." if len(results.target.names) > MOST_CURVES else ""


def _square(
    x: str, y: str, lines: dict[str, tuple[Any, Any]], **style: Any
) -> tuple[Figure, Any, pd.DataFrame]:
    figure, axis = subplots(size=(4.4, 4))
    drawn = [
        axis.plot(*xy, color=colour(i), linestyle=LINES[i % len(LINES)], **style)[0]
        for i, xy in enumerate(lines.values())
    ]
    axis.set(xlabel=x, ylabel=y, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axis.legend(drawn, list(lines), fontsize=8, frameon=False)
    curves = [pd.DataFrame({"curve": name, x: xy[0], y: xy[1]}) for name, xy in lines.items()]
    return figure, axis, pd.concat(curves or [pd.DataFrame(columns=["curve", x, y])])


def roc(results: Results) -> Picture:
    curves, many = _curves(results), len(results.target.names) > 2
    lines = {c.name: roc_curve(c.truth, c.p)[:2] for c in curves}
    figure, axis, numbers = _square("1 − specificity", "Sensitivity", lines)
    names = [f"{shorten(c.name, 20)}: {estimate(c.auc)}" for c in curves]
    count = f"AUC, n = {results.leading.frame['patient'].nunique():,} patients"
    style = {"fontsize": 7 if many else 8, "title_fontsize": 8, "frameon": False}
    axis.legend(axis.lines, names, title=count, loc="lower right", **style)
    axis.plot([0, 1], [0, 1], ":", color=GREY)
    alarms = np.linspace(0, 1, 201)
    for index, curve in enumerate(curves if many else curves[:1]):
        low, high = roc_band(curve, alarms)
        axis.fill_between(
            alarms, low, high, color=colour(index), alpha=0.06 if many else 0.15, lw=0
        )
        band = {"curve": f"{curve.name}, band", "1 − specificity": alarms, "low": low, "high": high}
        numbers = pd.concat([numbers, pd.DataFrame(band)])
    pooled = "" if results.external else " The curve pools the folds, and the AUC is their mean."
    return Picture(
        "roc", f"ROC, with a pointwise 95% band.{pooled}{_which(results)}", figure, numbers
    )


def precision_recall(results: Results) -> Picture:
    lines = {
        name: precision_recall_curve(truth, p)[1::-1] for name, truth, p, *_ in _curves(results)
    }
    figure, _, numbers = _square(
        "Recall (sensitivity)", "Precision (PPV)", lines, drawstyle="steps-post"
    )
    return Picture(
        "precision_recall", "Precision and recall, at this cohort's prevalence.", figure, numbers
    )


def calibration(results: Results) -> Picture:
    lines = {}
    for name, truth, p, *_ in _curves(results):
        labels = results.scorers[results.lead].frame["label"].to_numpy()
        weights = balanced_weights(labels)
        bins = np.array_split(np.argsort(p), int(np.clip(len(p) // 15, 2, 8)))
        x, y = ([np.average(v[b], weights=weights[b]) for b in bins] for v in (p, truth))
        lines[name] = (x, y)
    figure, axis, numbers = _square("Predicted probability", "Observed share", lines, marker="o")
    axis.plot([0, 1], [0, 1], ":", color=GREY)
    caption = (
        "Calibration, with classes weighted equally: honest probabilities follow the diagonal."
    )
    return Picture("calibration", caption, figure, numbers)


def confusion(results: Results) -> Picture:
    assert isinstance(lead := results.leading, ClassScorer)
    frame, classes, many = lead.frame, lead.classes, len(lead.classes) > MOST_COUNTED
    counts = confusion_matrix(lead.labels, lead.called, labels=range(len(classes)))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    figure, axis = subplots(size=(2 + 0.15 * len(classes),) * 2 if many else (4.4, 4))
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        shade = "white" if shares[row, column] > 0.55 else "black"
        if count or not many:
            size = 5 if many else 10
            axis.text(column, row, str(count), ha="center", va="center", color=shade, size=size)
    names = [shorten(name, 24 if many else 16) for name in classes]
    axis.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0)
    axis.tick_params(labelsize=7 if many else 10)
    axis.set_yticks(range(len(names)), names)
    axis.set(xlabel="Called", ylabel="True class")
    repeated = ", counted once per repeat" if frame["repeat"].nunique() > 1 else ""
    numbers = pd.DataFrame(counts, classes, classes).add_prefix("called_").reset_index(names="true")
    return Picture("confusion", f"Patients by true and called class{repeated}.", figure, numbers)


def net_benefit(truth: np.ndarray, risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Vickers and Elkin: cases found per patient, less false alarms at the threshold's odds."""
    acted = risk >= thresholds[:, None]
    return (acted & truth).mean(axis=1) - (acted & ~truth).mean(axis=1) * thresholds / (
        1 - thresholds
    )


def decision_curve(results: Results) -> Picture:
    thresholds, target = np.arange(1, 96) / 100, results.target
    k, lead = target.names.index(target.positive), results.leading
    truth, shares = lead.labels == k, np.bincount(lead.labels, minlength=len(target.names))
    lines = {}
    both = results.named(Role.WITH_COVARIATES, results.lead)
    for name in (results.lead, both, results.named(Role.COVARIATES)):
        if name:
            odds = results.scorers[name].p * (shares if results.balanced else 1) + 1e-300
            lines[shorten(title(results, name), 28)] = net_benefit(
                truth, odds[:, k] / odds.sum(axis=1), thresholds
            )
    lines["Act on everyone"] = net_benefit(truth, np.ones(len(truth)), thresholds)
    curves = {name: (thresholds, benefit) for name, benefit in lines.items()}
    figure, axis, numbers = _square("Threshold probability", "Net benefit", curves)
    axis.axhline(0, color=GREY, linewidth=0.8)
    axis.set_ylim(-0.1 * truth.mean() - 0.01, 1.15 * truth.mean() + 0.01)
    caption = (
        f"Decision curve, at the cohort's share of {target.positive} ({truth.mean():.0%}). A model "
        "helps where it lies above both acting on everyone and on no one (zero)."
    )
    return Picture("decision_curve", caption, figure, numbers)


def prevalence(results: Results) -> Picture:
    scores = results.scores[results.lead]
    share = np.geomspace(0.001, 0.9, 200)
    figure, axis = subplots(size=(4.4, 4))

    def predictive(end: str) -> tuple[np.ndarray, np.ndarray]:
        found, cleared = scores["sensitivity"][end], scores["specificity"][end]
        hits, clear = found * share, cleared * (1 - share)
        with np.errstate(invalid="ignore"):
            return hits / (hits + 1 - share - clear), clear / (clear + share - hits)

    ends = zip(*map(predictive, ("value", "low", "high")), strict=True)
    for index, (name, (value, low, high)) in enumerate(zip(("PPV", "NPV"), ends, strict=True)):
        axis.plot(share, value, color=colour(index), label=name)
        axis.fill_between(share, low, high, color=colour(index), alpha=0.15, linewidth=0)
    axis.set(
        xscale="log",
        xlabel=f"Prevalence of {shorten(results.target.positive)}",
        ylabel="Share of the calls that are right",
        ylim=(-0.02, 1.02),
    )
    axis.set_xlim(share[0], share[-1])  # with one class, there are no curves to go by
    axis.set_xticks([0.001, 0.01, 0.1, 0.5], ["0.1%", "1%", "10%", "50%"])
    axis.legend(frameon=False)
    caption = (
        "How often a positive (PPV) or negative (NPV) call is right, by prevalence. Bands use "
        "the ends of the intervals of sensitivity and specificity."
    )
    return Picture("prevalence", caption, figure)


def learning(results: Results) -> Picture:
    figure, axis = subplots(size=(4.4, 4))
    for index, (key, name) in enumerate(_LOSSES.items()):
        for number, logged in enumerate(results.network.curves if results.network else []):
            if points := [(each["epoch"] + 1, each[key]) for each in logged if key in each]:
                style = {"color": colour(index), "alpha": 0.6, "label": None if number else name}
                axis.plot(*np.transpose(points), ".-", ms=2, **style)
    axis.set(xlabel="Epoch", ylabel="Loss", ylim=(0, None))
    axis.legend(frameon=False)
    return Picture("learning", "Learning curves of the network, a line per fold.", figure)


def importance(top: pd.DataFrame) -> Picture:
    figure, axis = subplots(size=(8, 1.4 + 0.24 * len(top)))
    directions = sorted(set(top["direction"]))
    bars = [
        axis.barh(part.index, part["importance"], xerr=part["sd"], color=colour(i), ecolor=GREY)
        for i, part in enumerate(top[top["direction"] == name] for name in directions)
    ]
    axis.set_yticks(top.index, short_titles(top, 54), fontsize=8)
    axis.set(xlabel="Importance", ylim=(len(top) - 0.4, -0.6))
    names = [shorten(direction) or "constant" for direction in directions]
    figure.legend(bars, names, loc="outside lower center", ncols=3, fontsize=8, frameon=False)
    return Picture("importance", "The leading features; lines span one SD over folds.", figure, top)
