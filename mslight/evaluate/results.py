"""Held-out predictions, scored: the content of metrics.json, and all that the report shows."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from mslight.evaluate.checks import Finding
from mslight.evaluate.metrics import Scorer, units
from mslight.figure import Picture

FORMAT = 1
NETWORK, DIRECT, TOP_TEN = "network", "network_direct_only", "network_top_ten"
NOTABLE = 0.01  # AUC


@dataclass
class Results:
    predictions: pd.DataFrame  # predictions.csv
    cohort: pd.DataFrame  # sample, patient, label
    classes: list[str]
    positive: str
    lead: str  # the saved model
    validation: str  # how the predictions were held out
    subgroups: pd.DataFrame  # by sample: batch, and the user's covariates
    confounders: list[str]  # which of batch and order the sheet let us check
    findings: list[Finding]
    notes: list[str]
    simulated: bool
    kind: str  # of data
    unusual: float = 0.0  # share of an external cohort that is unlike the training data
    threshold: float | None = None  # for calling the positive class
    external: bool = False  # a saved model on another cohort
    methods: str = ""
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)  # fold: epochs
    importance: pd.DataFrame | None = None
    importance_method: str = ""
    inputs: list[Picture] = field(default_factory=list)
    feature_pictures: list[Picture] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)  # further entries of metrics.json

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.predictions["patient"], self.classes, self.positive, self.threshold)

    @cached_property
    def units(self) -> dict[str, pd.DataFrame]:
        return dict(iter(units(self.predictions, self.classes).groupby("model", sort=False)))

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        return {name: self.scorer.summary(frame) for name, frame in self.units.items()}

    @cached_property
    def per_sample(self) -> dict[str, dict[str, dict[str, float]]]:
        by_model = self.predictions.groupby("model", sort=False)
        return {name: self.scorer.summary(frame) for name, frame in by_model}

    @cached_property
    def differences(self) -> dict[str, dict[str, float]]:
        """The network's AUC minus each other model's, on the same resampled patients."""
        if NETWORK not in self.units:
            return {}
        others = {name: frame for name, frame in self.units.items() if name != NETWORK}
        return {n: self.scorer.difference(self.units[NETWORK], f) for n, f in others.items()}

    def auc(self, model: str) -> dict[str, float]:
        """The mean over folds; pooled if no fold has two classes."""
        scores = self.scores[model]
        return scores["auc"] if scores["auc"]["folds"] else scores["auc_pooled"]

    @property
    def best_baseline(self) -> str | None:
        baselines = [name for name in self.differences if name not in (DIRECT, TOP_TEN)]
        return min(baselines, key=lambda name: self.differences[name]["value"], default=None)

    @cached_property
    def all_findings(self) -> list[Finding]:
        best = self.best_baseline
        if best is None or not (gap := self.differences[best])["value"] < -NOTABLE:
            return self.findings
        message = (
            f"{best} scores {-gap['value']:.2f} AUC above the network (95% interval "
            f"{-gap['high']:.2f} to {-gap['low']:.2f}), "
            + ("which chance could explain." if gap["high"] >= 0 else "so prefer it.")
        )
        return [*self.findings, Finding("baseline_wins", message)]

    def metrics(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "simulated": self.simulated,
            "classes": self.classes,
            "positive": self.positive,
            "saved_model": self.lead,
            "threshold": self.threshold,
            "models": self.scores,
            "per_sample": self.per_sample,
            "auc_differences": self.differences,
            "findings": [asdict(finding) for finding in self.all_findings],
            "notes": self.notes,
            **self.extras,
        }
