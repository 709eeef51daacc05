"""Held-out predictions, scored: the content of metrics.json, and all that the report shows."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mslight.errors import listing
from mslight.evaluate.batches import TOLERATED, Transfer, fails_in_batch
from mslight.evaluate.checks import Finding, Refusals
from mslight.evaluate.confounding import Confounding
from mslight.evaluate.intervals import UNDEFINED, Estimate
from mslight.evaluate.metrics import ClassScorer
from mslight.evaluate.roles import RIVALS, Role, Scored
from mslight.evaluate.scorer import TITLES, Scorer, Summary, units
from mslight.evaluate.scorers import scorer_for
from mslight.evaluate.shift import Shift
from mslight.evaluate.sureness import Sureness
from mslight.figure import Picture
from mslight.statistics.features import Statistics
from mslight.targets import Target

FORMAT = 3
NOTABLE = 0.01  # in the headline score
NEAR_CHANCE, WEAK = 0.6, 0.7  # AUC; a weak pair is named only if its interval reaches 0.5


@dataclass(frozen=True)
class PanelResult:
    """A panel fitted to the whole cohort.

    Args:
        table: panel.csv.
        features: Its markers.
        chosen: The share of folds that chose each feature, the most chosen first.
        sizes_in_folds: How many markers each fold chose.
        by_size: Score against size, as `Formula.by_size`.
    """

    table: pd.DataFrame
    features: list[str]
    chosen: dict[str, float]
    sizes_in_folds: list[int]
    by_size: dict[str, list[float]]


@dataclass(frozen=True)
class NetworkResult:
    """How the network was trained, and what it uses.

    Args:
        curves: What each fold logged.
        validation: By metric, its mean score on held-out patients of the training parts.
        shares: In a stack, each member's mean share of the weight.
        importance: importance.csv.
        importance_method: A phrase that says what that measures.
        table_shares: With several tables, each one's share of the importance.
        pictures: Of the important features.
    """

    curves: list[list[dict[str, float]]]
    validation: dict[str, float]
    shares: dict[str, float]
    importance: pd.DataFrame
    importance_method: str
    table_shares: dict[str, float]
    pictures: list[Picture]


@dataclass(frozen=True)
class PermutationTest:
    """The `scores` of a `model` in validations with labels shuffled between patients."""

    model: str
    scores: list[float]

    def p_value(self, score: float) -> float:
        lower = (np.array(self.scores) < score - 1e-12).sum()
        return float(1 - lower / (len(self.scores) + 1))


@dataclass
class Results:
    """The fields are explained beside them; all scores are worked out from `predictions`."""

    predictions: pd.DataFrame  # predictions.csv
    cohort: pd.DataFrame  # sample, patient, group, label, batch
    target: Target
    models: list[Scored]
    lead: str  # the name of the saved model
    validation: str = ""  # how the predictions were held out
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)  # covariates as text, by sample
    confounders: list[str] = field(default_factory=list)  # which of batch and order were checked
    confounding: list[Confounding] = field(default_factory=list)
    shift: Shift | None = None  # of a new cohort, from the training one
    findings: list[Finding] = field(default_factory=list)  # others that were made before scoring
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    kind: str = ""  # of data
    flow: dict[str, int] = field(default_factory=dict)  # of the sheet's rows
    covariates: pd.DataFrame | None = None  # by sample, as the sheet gives them
    missing: dict[str, float] = field(default_factory=dict)  # shares of the values
    transfer: Transfer | None = None
    network: NetworkResult | None = None
    panel: PanelResult | None = None
    permutation: PermutationTest | None = None
    statistics: Statistics | None = None
    learning_curve: pd.DataFrame | None = None  # patients, value, low, high
    per_pixel: Summary | None = None  # the scores of held-out maps
    sureness: Sureness | None = None
    refusals: Refusals | None = None  # with three or more classes
    outside: dict[str, dict[str, int]] = field(default_factory=dict)  # calls, by a foreign label
    savable: list[str] = field(default_factory=list)  # the models that `save` may name
    balanced: bool = True  # whether the probabilities assume that classes are equally common
    threshold: float | None = None  # for calling the positive class
    external: bool = False  # a saved model on another cohort
    methods: str = ""
    inputs: list[Picture] = field(default_factory=list)

    def model(self, name: str) -> Scored:
        return next(model for model in self.models if model.name == name)

    def named(self, role: Role, subject: str = "") -> str | None:
        """The name of the model with that role, if the run has one."""
        found = (m.name for m in self.models if (m.role, m.subject) == (role, subject))
        return next(found, None)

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
        if (own := self.named(Role.NETWORK)) is None:
            return {}
        network = self.scorers[own]
        return {
            name: network.design.difference(network.headline, other.headline)
            for name, other in self.scorers.items()
            if name != own
        }

    def score(self, model: str) -> Estimate:
        """The mean over folds; pooled if no fold has a score."""
        return self.scorers[model].design.interval(self.scorers[model].headline)

    def score_of(self, role: Role, subject: str = "") -> Estimate:
        name = self.named(role, subject)
        return UNDEFINED if name is None else self.score(name)

    @property
    def best_baseline(self) -> str | None:
        baselines = [model.name for model in self.models if model.role in RIVALS]
        return min(baselines, key=lambda name: self.differences[name].value, default=None)

    @cached_property
    def added_value(self) -> dict[str, Estimate]:
        """By model: its score together with the covariates, less theirs alone."""
        if (covariates := self.named(Role.COVARIATES)) is None:
            return {}
        alone = self.scorers[covariates]
        return {
            model.subject: alone.design.difference(
                self.scorers[model.name].headline, alone.headline
            )
            for model in self.models
            if model.role is Role.WITH_COVARIATES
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
        found = [
            *failing,
            *([self.shift.finding(self._calls_hold())] if self.shift else []),
            *(each.finding(self._within_batches(each)) for each in self.confounding),
            *self.findings,
            *self._classes_near_chance(),
            *self._baseline_wins(),
        ]
        return sorted(found, key=lambda finding: finding.tone != "bad")

    def _calls_hold(self) -> bool:
        """A shift spoils the threshold sooner than the ranking, so the calls must hold too."""
        lead: Any = self.leading
        recalls_hold = all(
            lead.recall(k).value > max(expected - TOLERATED, 1 / len(self.target.names))
            for k, expected in enumerate(lead.expected_recalls())
        )
        return recalls_hold and self.score(self.lead).low > lead.chance

    def _within_batches(self, confounding: Confounding) -> str:
        """Batches of unequal class mix flatter a score, but void it only if nothing is left."""
        if confounding.by_batch and (within := self.within_batches).low > self.leading.chance:
            return f"Within a batch, the {self.title} is {within.value:.2f}."
        return ""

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
            "positive": self.target.positive if lead.target.has_positive else None,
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
            **self._optional_metrics(),
        }

    def _optional_metrics(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if network := self.network:
            tables = {
                table: {"model": self.named(Role.ONE_TABLE, table), "importance": share}
                for table, share in network.table_shares.items()
            }
            found |= {"validation": network.validation, "shares": network.shares, "tables": tables}
        if self.panel:
            found["panel"] = {k: v for k, v in asdict(self.panel).items() if k != "table"}
        if test := self.permutation:
            p, key = test.p_value(self.score(test.model).value), f"{self.leading.metric}s"
            found["permutation"] = {"model": test.model, "p": p, key: test.scores}
        if self.learning_curve is not None:
            found["learning_curve"] = self.learning_curve.to_dict("records")
        if self.sureness:
            found["calls"] = asdict(self.sureness)
        if self.refusals:
            unseen = dict(zip(self.target.names, self.refusals.unseen, strict=True))
            found["unknown"] = {"known": self.refusals.known, "unseen": unseen}
        if self.outside:
            found["outside_labels"] = self.outside
        if self.per_pixel:
            found["per_pixel"] = self.per_pixel
        return found
