"""Held-out predictions, scored: the content of metrics.json, and all that the report shows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from mslight.errors import listing
from mslight.evaluate.batches import TOLERATED, Transfer, fails_in_batch
from mslight.evaluate.checks import Finding
from mslight.evaluate.intervals import Estimate
from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.scorer import TITLES, Scorer, Summary, units
from mslight.evaluate.scorers import scorer_for
from mslight.evaluate.shift import UNCHECKED
from mslight.figure import Picture
from mslight.targets import Target

FORMAT = 3
NETWORK, ALONE = "network", "network_alone"
DIRECT, TOP_TEN = "network_direct_only", "network_top_ten"
ON_TABLE = "network_on_"
PANEL, COVARIATES, WITH_COVARIATES = "panel", "covariates", "_with_covariates"
NOTABLE = 0.01  # in the headline score
NEAR_CHANCE, WEAK = 0.6, 0.7  # AUC; a weak pair is named only if its interval reaches 0.5


@dataclass
class Results:
    """The fields are explained beside them; all scores are worked out from `predictions`."""

    predictions: pd.DataFrame  # predictions.csv
    cohort: pd.DataFrame  # sample, patient, group, label, batch
    target: Target
    lead: str  # the saved model
    validation: str  # how the predictions were held out
    subgroups: pd.DataFrame  # by sample: the user's covariates
    confounders: list[str]  # which of batch and order the sheet let us check
    findings: list[Finding]  # those made before scoring
    notes: list[str]
    simulated: bool
    kind: str  # of data
    flow: dict[str, int] = field(default_factory=dict)  # of the sheet's rows
    covariates: pd.DataFrame | None = None  # by sample, as the sheet gives them
    missing: dict[str, float] = field(default_factory=dict)  # shares of the values
    transfer: Transfer | None = None
    panel: pd.DataFrame | None = None  # panel.csv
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
        """Each model's predictions, with each sample's group, batch and stratum."""
        about = self.cohort[["sample", "group", "batch", "label"]]
        known = self.predictions.drop(columns="label", errors="ignore").merge(about, on="sample")
        return dict(iter(known.groupby("model", sort=False)))

    @cached_property
    def _test_share(self) -> float:
        tested = self.samples[self.lead].groupby(["repeat", "fold"])["group"].nunique()
        return tested.mean() / self.cohort["group"].nunique()

    def scorer(self, samples: pd.DataFrame, by_patient: bool = True) -> Scorer:
        frame = units(samples, self.target) if by_patient else samples
        return scorer_for(frame, self.target, self.threshold, self._test_share)

    @property
    def leading(self) -> Scorer:
        return self.scorers[self.lead]

    @property
    def title(self) -> str:
        """Of the headline score."""
        return TITLES[self.leading.metric]

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        return {name: self.scorer(samples) for name, samples in self.samples.items()}

    @cached_property
    def scores(self) -> dict[str, Summary]:
        return {name: scorer.summary() for name, scorer in self.scorers.items()}

    @cached_property
    def per_sample(self) -> dict[str, Summary]:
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
        """The network's score minus each other model's, on the same patients."""
        if (network := self.scorers.get(NETWORK)) is None:
            return {}
        return {
            name: network.design.difference(network.headline, other.headline)
            for name, other in self.scorers.items()
            if name != NETWORK
        }

    def score(self, model: str) -> Estimate:
        """The mean over folds; pooled if no fold has a score."""
        return self.scorers[model].design.interval(self.scorers[model].headline)

    @property
    def best_baseline(self) -> str | None:
        baselines = [name for name in self.differences if not name.startswith((NETWORK, PANEL))]
        return min(baselines, key=lambda name: self.differences[name].value, default=None)

    @cached_property
    def added_value(self) -> dict[str, Estimate]:
        """By model: its score together with the covariates, less theirs alone."""
        return {
            name.removesuffix(WITH_COVARIATES): both.design.difference(
                both.headline, self.scorers[COVARIATES].headline
            )
            for name, both in self.scorers.items()
            if name.endswith(WITH_COVARIATES)
        }

    @cached_property
    def within_batches(self) -> Estimate:
        """The score among patients of one batch, which the batch cannot flatter."""
        samples = self.samples[self.lead]
        scorer = self.scorer(samples.assign(fold=samples["batch"]))
        design = replace(self.leading.design, patients=scorer.patients)
        return design.interval(scorer.fold_mean)

    @cached_property
    def all_findings(self) -> list[Finding]:
        """The worst first."""
        failing = fails_in_batch(self.by_batch, self.leading, self.transfer)
        found = [*failing, *map(self._tempered, self.findings), *self._classes_near_chance()]
        found += self._baseline_wins()
        return sorted(found, key=lambda finding: finding.tone != "bad")

    def _tempered(self, finding: Finding) -> Finding:
        """A finding that was made without the scores, in their light."""
        if finding.code == "cohort_shifted":
            return self._shift_checked(finding)
        if finding.code == "batch_confounded" and finding.message.startswith("Batch"):
            return self._confounding_checked(finding)
        return finding

    def _shift_checked(self, finding: Finding) -> Finding:
        """A shift spoils the threshold sooner than the ranking, so the calls must hold too."""
        lead: Any = self.leading
        calls_hold = all(
            lead.recall(k).value > max(expected - TOLERATED, 1 / len(self.target.names))
            for k, expected in enumerate(lead.expected_recalls())
        )
        if not (calls_hold and self.score(self.lead).low > lead.chance):
            return finding
        return Finding(
            finding.code,
            finding.message.replace(UNCHECKED, "Quote this cohort's figures, not training's."),
            "The model works in this cohort, although its values have moved.",
        )

    def _confounding_checked(self, finding: Finding) -> Finding:
        """Batches of unequal class mix flatter a score, but void it only if nothing is left."""
        if not (within := self.within_batches).low > self.leading.chance:
            return finding
        return Finding(
            finding.code,
            f"{finding.message} Within a batch, the {self.title} is {within.value:.2f}.",
            "The model seems to work, but the classes were not measured alike.",
        )

    def _classes_near_chance(self) -> list[Finding]:
        if not isinstance(self.leading, ClassScorer) or len(self.target.names) < 3:
            return []
        pairs = self.leading.auc_by_pair()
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
        if (best := self.best_baseline) is None or self.lead == best or self.external:
            return []
        gap = self.differences[best]
        if not (gap.value < -NOTABLE and gap.high < 0):
            return []
        message = (
            f"{best} scores {-gap.value:.2f} {self.title} above the network (95% interval "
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
                scorer.metric: summary[f"{scorer.metric}_pooled"],
                **{key: summary[key] for key in scorer.shown},
                "calibration": scorer.calibration(),
            }
        return found

    def _class_metrics(self) -> dict[str, Any]:
        if not isinstance(lead := self.leading, ClassScorer):
            return {}
        pairs = lead.auc_by_pair().items()
        return {
            "classes": self.target.names,
            "positive": self.target.positive,
            "threshold": self.threshold,
            "auc_by_class": lead.auc_by_class(),
            "auc_by_pair": [{"classes": pair, **auc._asdict()} for pair, auc in pairs],
        }

    def metrics(self) -> dict[str, Any]:
        lead = self.leading
        return {
            "format": FORMAT,
            "simulated": self.simulated,
            "target": self.target.kind,
            "saved_model": self.lead,
            **self._class_metrics(),
            "models": self.scores,
            "per_sample": self.per_sample,
            f"{lead.metric}_differences": self.differences,
            "added_value": self.added_value,
            "missing": self.missing,
            "calibration": lead.calibration(),
            "batches": self._batch_metrics(),
            "batches_left_out": self.transfer and vars(self.transfer),
            "findings": [finding.record() for finding in self.all_findings],
            "notes": self.notes,
            **self.extras,
        }
