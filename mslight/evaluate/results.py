"""Held-out predictions, scored: the content of metrics.json, and all that the report shows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from mslight.errors import listing
from mslight.evaluate.batches import Transfer, fails_in_batch
from mslight.evaluate.checks import Finding
from mslight.evaluate.intervals import Estimate
from mslight.evaluate.metrics import Scorer, units
from mslight.figure import Picture

FORMAT = 2
NETWORK, ALONE = "network", "network_alone"
DIRECT, TOP_TEN = "network_direct_only", "network_top_ten"
NOTABLE = 0.01  # AUC
NEAR_CHANCE, WEAK = 0.6, 0.7  # AUC; a weak pair is named only if its interval reaches 0.5


@dataclass
class Results:
    """The fields are explained beside them; all scores are worked out from `predictions`."""

    predictions: pd.DataFrame  # predictions.csv
    cohort: pd.DataFrame  # sample, patient, group, label, batch
    classes: list[str]
    positive: str
    lead: str  # the saved model
    validation: str  # how the predictions were held out
    subgroups: pd.DataFrame  # by sample: the user's covariates
    confounders: list[str]  # which of batch and order the sheet let us check
    findings: list[Finding]  # those made before scoring
    notes: list[str]
    simulated: bool
    kind: str  # of data
    transfer: Transfer | None = None
    savable: list[str] = field(default_factory=list)  # the models that `save` may name
    balanced: bool = True  # whether the probabilities assume that classes are equally common
    threshold: float | None = None  # for calling the positive class
    external: bool = False  # a saved model on another cohort
    methods: str = ""
    curves: list[list[dict[str, float]]] = field(default_factory=list)  # what each fold logged
    importance: pd.DataFrame | None = None
    importance_method: str = ""
    inputs: list[Picture] = field(default_factory=list)
    feature_pictures: list[Picture] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)  # further entries of metrics.json

    @cached_property
    def samples(self) -> dict[str, pd.DataFrame]:
        """Each model's predictions, with each sample's group and batch."""
        known = self.predictions.merge(self.cohort[["sample", "group", "batch"]], on="sample")
        return dict(iter(known.groupby("model", sort=False)))

    @cached_property
    def _test_share(self) -> float:
        tested = self.samples[self.lead].groupby(["repeat", "fold"])["group"].nunique()
        return tested.mean() / self.cohort["group"].nunique()

    def scorer(self, samples: pd.DataFrame, by_patient: bool = True) -> Scorer:
        frame = units(samples, self.classes) if by_patient else samples
        return Scorer(frame, self.classes, self.positive, self.threshold, self._test_share)

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        return {name: self.scorer(samples) for name, samples in self.samples.items()}

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        return {name: scorer.summary() for name, scorer in self.scorers.items()}

    @cached_property
    def per_sample(self) -> dict[str, dict[str, dict[str, float]]]:
        return {
            n: self.scorer(rows, by_patient=False).summary() for n, rows in self.samples.items()
        }

    @cached_property
    def by_batch(self) -> dict[str, Scorer]:
        """The saved model in each batch, if there are several."""
        batches = dict(iter(self.samples[self.lead].query("batch != ''").groupby("batch")))
        return {name: self.scorer(rows) for name, rows in batches.items() if len(batches) > 1}

    @cached_property
    def differences(self) -> dict[str, Estimate]:
        """The network's AUC minus each other model's, on the same patients."""
        if (network := self.scorers.get(NETWORK)) is None:
            return {}
        return {
            name: network.design.difference(network.headline, other.headline)
            for name, other in self.scorers.items()
            if name != NETWORK
        }

    def auc(self, model: str) -> Estimate:
        """The mean over folds; pooled if no fold has two classes."""
        return self.scorers[model].design.interval(self.scorers[model].headline)

    @property
    def best_baseline(self) -> str | None:
        baselines = [name for name in self.differences if not name.startswith(NETWORK)]
        return min(baselines, key=lambda name: self.differences[name].value, default=None)

    @cached_property
    def within_batches(self) -> Estimate:
        """The AUC among patients of one batch, which the batch cannot flatter."""
        samples = self.samples[self.lead]
        scorer = self.scorer(samples.assign(fold=samples["batch"]))
        design = replace(self.scorers[self.lead].design, patients=scorer.patients)
        return design.interval(scorer.fold_mean_auc)

    @cached_property
    def all_findings(self) -> list[Finding]:
        """The worst first."""
        failing = fails_in_batch(self.by_batch, self.scorers[self.lead])
        failing = failing or (self.transfer.findings() if self.transfer else [])
        found = [*failing, *map(self._tempered, self.findings), *self._classes_near_chance()]
        found += self._baseline_wins()
        return sorted(found, key=lambda finding: finding.tone != "bad")

    def _tempered(self, finding: Finding) -> Finding:
        """Batches of unequal class mix flatter a score, but void it only if nothing is left."""
        by_batch = finding.code == "batch_confounded" and finding.message.startswith("Batch")
        if not by_batch or not (within := self.within_batches).low > 0.5:
            return finding
        return Finding(
            finding.code,
            f"{finding.message} Among patients of one batch, the AUC is {within.value:.2f}.",
            "The model seems to work, but the classes were not measured alike.",
        )

    def _classes_near_chance(self) -> list[Finding]:
        pairs = self.scorers[self.lead].auc_by_pair() if len(self.classes) > 2 else {}
        near = [
            f"{first} from {second} (AUC {auc.value:.2f})"
            for (first, second), auc in sorted(pairs.items(), key=lambda pair: pair[1].value)
            if auc.value < NEAR_CHANCE or (auc.value < WEAK and auc.low <= 0.5)
        ]
        if not near:
            return []
        message = f"The mean over classes hides that the model does not tell {listing(near, 5)}."
        headline = f"The model tells some classes apart, but not {near[0]}."
        return [Finding("class_near_chance", message, headline)]

    def _baseline_wins(self) -> list[Finding]:
        if (best := self.best_baseline) is None or self.lead == best:
            return []
        gap = self.differences[best]
        if not (gap.value < -NOTABLE and gap.high < 0):
            return []
        message = (
            f"{best} scores {-gap.value:.2f} AUC above the network (95% interval "
            f"{-gap.high:.2f} to {-gap.low:.2f}), so prefer it."
        )
        if best in self.savable:
            message += f" Train with save={best}."
        return [Finding("baseline_wins", message)]

    def _batch_metrics(self) -> dict[str, Any]:
        found = {}
        for name, scorer in self.by_batch.items():
            summary = scorer.summary()
            found[name] = {
                "patients": scorer.frame.groupby("label")["patient"].nunique().to_dict(),
                "auc": summary["auc_pooled"],
                **{key: summary[key] for key in ("sensitivity", "specificity", "brier")},
                "calibration": scorer.calibration(),
            }
        return found

    def metrics(self) -> dict[str, Any]:
        lead = self.scorers[self.lead]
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
            "auc_by_class": lead.auc_by_class(),
            "auc_by_pair": [
                {"classes": pair, **auc._asdict()} for pair, auc in lead.auc_by_pair().items()
            ],
            "calibration": lead.calibration(),
            "batches": self._batch_metrics(),
            "batches_left_out": self.transfer and vars(self.transfer),
            "findings": [finding.record() for finding in self.all_findings],
            "notes": self.notes,
            **self.extras,
        }
