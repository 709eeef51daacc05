"""Would more patients help, and how many does a validation need?"""

import numpy as np
import pandas as pd

from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.results import Results
from mslight.figure import GREY, Picture, colour, subplots
from mslight.statistics import sample_size

MARGINS = (0.1, 0.05, 0.025)
METHODS = {
    "classification": "The AUC's is by Hanley and McNeil (Radiology 1982;143:29), and the others' "
    "by Buderer (Academic Emergency Medicine 1996;3:895). A score above 0.95 counts as 0.95.",
    "regression": "The method is that of Archer and others (Statistics in Medicine 2021;40:133), "
    "with R² taken as between 0.1 and 0.8.",
    "survival": "The C-index is treated as the AUC of those with an event against the others "
    "(Hanley and McNeil, Radiology 1982;143:29), which is only a guide.",
}


def validation_sizes(results: Results) -> pd.DataFrame:
    """The patients needed for each score and margin; with more classes, for the neediest one."""
    lead, target, score = results.leading, results.target, results.score(results.lead).value
    shares = results.cohort.drop_duplicates(["patient", "label"])["label"].value_counts(True)
    needs: list[tuple] = []
    if not isinstance(lead, ClassScorer):
        if "event" in target.columns:
            events = results.cohort.drop_duplicates("patient")["event"].mean()
            needs = [(results.title, sample_size.for_auc, score, np.clip(events, 0.01, 0.5))]
        else:
            needs = [(results.title, sample_size.for_r2, score)]
    elif len(target.names) == 2:
        share, scores = shares.get(target.positive, 0), results.scores[results.lead]
        needs = [
            ("AUC", sample_size.for_auc, score, share),
            ("Sensitivity", sample_size.for_recall, scores["sensitivity"]["value"], share),
            ("Specificity", sample_size.for_recall, scores["specificity"]["value"], 1 - share),
        ]
    else:
        areas = lead.auc_by_class().items()
        needs = [(f"AUC of {n}", sample_size.for_auc, a.value, shares[n]) for n, a in areas]
    rows = [
        (name, f"{given[0]:.2f}", *(size(*given, margin) for margin in MARGINS))
        for name, size, *given in needs
        if np.isfinite(given).all() and all(0 < share < 1 for share in given[1:])
    ]
    table = pd.DataFrame(
        rows, columns=["Score", "Expected", *(f"Patients for ±{m}" for m in MARGINS)]
    )
    return table if len(target.names) == 2 else table.sort_values(table.columns[-1])[-1:]


def learning_curve(results: Results) -> Picture:
    assert (curve := results.learning_curve) is not None
    figure, axis = subplots(size=(6, 3.6))
    reach = [curve["value"] - curve["low"], curve["high"] - curve["value"]]
    axis.errorbar(
        curve["patients"], curve["value"], reach, marker="o", color=colour(0), ecolor=GREY
    )
    axis.axhline(results.leading.chance, linestyle=":", color=GREY)
    axis.set(xlabel="Training patients", ylabel=f"Held-out {results.title}", xlim=(0, None))
    caption = (
        "The saved model's recipe, trained on parts of each fold's patients and tested on the same "
        "held-out ones, with 95% intervals. If it still rises at the right, more would help."
    )
    return Picture("learning_curve", caption, figure, curve)
