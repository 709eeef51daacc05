"""One training run: read, measure, split, fit each fold, and score."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from mslight.cache import file_digest
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Estimator, Logged, fit_once
from mslight.estimators.panel import check_size
from mslight.evaluate import checks, screening
from mslight.evaluate.batches import transfer
from mslight.evaluate.importance import importance_table
from mslight.evaluate.results import NetworkResult, PermutationTest, Results
from mslight.evaluate.roles import RIVALS
from mslight.evaluate.splits import Fold, with_validation
from mslight.io.files import write_csv
from mslight.methods.base import Context
from mslight.methods.library import with_names
from mslight.progress import rank, say, track
from mslight.statistics.features import feature_statistics
from mslight.study import folds, learning_curve, processes
from mslight.study.description import describe_importance, describe_methods
from mslight.study.entries import entries
from mslight.study.final import final_model, held_out_calls
from mslight.study.folds import FoldResult, ModelResult
from mslight.study.inputs import input_paths
from mslight.study.maps import write_maps
from mslight.study.output import own_folder
from mslight.study.panels import panel_result
from mslight.study.permutation import permuted_score
from mslight.study.recipe import PANEL, Placement, Recipe
from mslight.study.record import fingerprint, write_record
from mslight.study.steps import Steps

T = TypeVar("T")
Task = Callable[[int | None], T]  # takes its worker's number


class Study:
    """Call `fit` in each of the job's processes, then `score` and `write` in the first.

    Args:
        recipe: What to do.
        log: Is told a fold's name and what its network logs.
    """

    def __init__(self, recipe: Recipe, log: Callable[[str, Logged], None]) -> None:
        self.recipe, self.log, trainer = recipe, log, recipe.training.trainer
        device, precision = processes.device(trainer), trainer.get("precision", "32-true")
        axes = recipe.data.axes_after(recipe.pretrained.axes) if recipe.pretrained else None
        context = Context(axes=axes, output=recipe.output, device=device, precision=precision)
        cohort = recipe.data.read(context)
        screening.refuse_too_few(cohort)
        whole = recipe.data.for_fold(cohort, Fold.of(cohort.labelled))
        self.cohort, self.findings = screening.screen(cohort, whole.uncorrected)
        self.findings += checks.features_named(getattr(recipe.data.settings, "features", None))
        self.splits = recipe.cv.split(self.cohort.frame, recipe.val_size)
        self.notes = [*cohort.measured.notes, *self.splits.notes]
        if recipe.pretrained:
            before = recipe.pretrained.view_of(whole, context)
            further = whole.prepared.values.shape[1] - before.shape[1]
            self.notes.append(recipe.pretrained.note(before))
            self.recipe = recipe = replace(recipe, further_features=further)
        self.confounding = screening.confounding(self.cohort)
        self.entries = entries(recipe, whole, Placement())
        self.savable = [name for name, entry in self.entries.items() if entry.savable]
        self._check_choices(whole)
        files = [*input_paths(recipe.config).values(), *cohort.measured.files()]
        self.checksums = {str(path): file_digest(path) for path in files}
        mark = fingerprint(recipe.config, self.checksums)
        self.steps = Steps(recipe.output, mark, recipe.resume, writes=rank() == 0)
        self._introduce()

    def _check_choices(self, whole: CohortDataModule) -> None:
        recipe = self.recipe
        independent = [name for name, entry in self.entries.items() if entry.independent]
        if recipe.panel:
            check_size(recipe.panel, whole)
        elif recipe.save == PANEL:
            raise InputError("save=panel needs panel.size, such as 5 or auto.")
        if recipe.save not in self.savable:
            raise InputError(f"save={recipe.save} is not one of {listing(self.savable, 30)}.")
        if recipe.permutation.model not in independent:
            raise InputError(f"permutation.model is one of {listing(independent, 30)}.")
        if recipe.importance.top_ten and not whole.prepared.inputs_follow_values:
            raise InputError("importance.top_ten needs a table of features. Set it to false.")
        if recipe.cv.jobs > 1 and processes.is_distributed(recipe.training.trainer, recipe.cv.jobs):
            raise InputError("cv.jobs gives each fold one device, and DDP all. Choose one of them.")
        if self.entries[recipe.save].build({}).holds_samples():
            self.notes.append(
                "The saved model holds the training samples' standardised values. Share it only "
                "as you would share those."
            )

    def _introduce(self) -> None:
        frame, target = self.cohort.frame, self.cohort.target
        counts = frame.groupby("label")["patient"].nunique()
        say(
            f"{'Simulated data: ' if self.recipe.demo else ''}{len(frame)} samples from "
            f"{frame['patient'].nunique()} patients "
            f"({listing(f'{name}: {count}' for name, count in counts.items())})."
            + (f" The positive class is {target.positive}." if target.has_positive else "")
        )
        for note in self.notes:
            say(note)
        if self.steps.earlier:
            say(f"Resuming after {len(self.steps.earlier)} finished steps.")
        if findings := [*(each.finding() for each in self.confounding), *self.findings]:
            # Said now, while stopping still saves time.
            say(f"! {listing({f.code: f for f in findings})}: details follow the scores.")

    def _run(self, tasks: dict[str, Task[T]], kind: type[T], description: str) -> list[T]:
        """Each task's result, from an earlier start of this run if that finished it."""
        done = {name: self.steps.result(name, kind) for name in tasks if name in self.steps}
        names = [name for name in tasks if name not in done]
        results = processes.side_by_side([tasks[name] for name in names], self.recipe.cv.jobs)
        for name, result in zip(names, track(results, description, len(names)), strict=True):
            self.steps.keep(name, result)
            done[name] = result
        return [done[name] for name in tasks]

    def _placement(self, fold: Fold, live: bool) -> Placement:
        """`live` fits log their curves as they train, and the others afterwards."""
        folder = self.recipe.output / "checkpoints"
        if rank() == 0 and self.recipe.training.callbacks:
            folder = own_folder(self.recipe.output, "checkpoints")
        return Placement(None, folder / fold.name, partial(self.log, fold.name) if live else None)

    def fit(self) -> None:
        """Fit and test each fold, and then fit the model that is saved to the whole cohort."""
        recipe, cohort, splits = self.recipe, self.cohort, self.splits.folds
        live = {fold.name: recipe.cv.jobs == 1 and fold.name not in self.steps for fold in splits}
        tasks: dict[str, Task[FoldResult]] = {
            fold.name: partial(
                folds.run_fold, recipe, cohort, fold, self._placement(fold, live[fold.name])
            )
            for fold in splits
        }
        self.folds = self._run(tasks, FoldResult, "Training and testing")
        for fold, result in zip(splits, self.folds, strict=True):
            for logged in () if live[fold.name] else result.network.curves:
                self.log(fold.name, logged)
        permutations: dict[str, Task[float]] = {
            f"permutation-{number}": partial(permuted_score, recipe, cohort, number)
            for number in range(recipe.permutation.count)
        }
        self.permuted = self._run(permutations, float, "Permuting labels")
        smaller = learning_curve.smaller_folds(recipe, cohort, splits)
        parts: dict[str, Task[ModelResult]] = {
            f"curve-{number}": partial(learning_curve.predict_fold, recipe, cohort, fold)
            for number, fold in enumerate(smaller)
        }
        found = self._run(parts, ModelResult, "Training on fewer patients")
        self.smaller = list(zip(smaller, found, strict=True))
        train, val = with_validation(cohort.frame, recipe.val_size, recipe.cv.seed)
        self.whole = recipe.serve(cohort, Fold(train, val, test=train[:0]))
        wanted = dict.fromkeys([recipe.save, *([PANEL] if recipe.panel else [])])
        fitted = {name: self._fit_whole(name) for name in wanted}
        self.final, self.panel = fitted[recipe.save], fitted.get(PANEL)

    def _fit_whole(self, name: str) -> Estimator:
        whole = self.whole
        entry = entries(self.recipe, whole, self._placement(whole.fold, live=True))[name]
        return fit_once(entry.build({}), whole, self.recipe.fold_seed(whole.fold))

    def score(self) -> Results:
        recipe, cohort, shown = self.recipe, self.cohort, self.whole.presentation
        models, validation = [e.scored for e in self.entries.values()], self.splits.description
        rivals = [model.name for model in models if model.role in RIVALS]
        network = self.folds[0].network.description
        statistics = feature_statistics(cohort, shown)
        results = Results(
            folds.prediction_rows(cohort, self.splits.folds, self.folds),
            cohort.frame,
            cohort.target,
            models,
            lead=recipe.save,
            validation=validation,
            subgroups=screening.subgroups(cohort.sheet, recipe.data.settings.covariates),
            confounders=screening.confounders(cohort.sheet),
            confounding=self.confounding,
            findings=self.findings + checks.too_few_patients(cohort.frame),
            notes=self.notes,
            simulated=recipe.demo,
            kind=cohort.measured.kind,
            transfer=transfer(
                cohort.frame, cohort.target, partial(folds.quick_fold, recipe, cohort)
            ),
            flow=cohort.flow,
            covariates=screening.covariates(cohort.sheet, recipe.data.settings.covariates),
            missing=screening.missingness(cohort, shown.prepared),
            network=self._network_result(),
            statistics=statistics,
            savable=self.savable,
            balanced=self.final.assumes_equal_classes(),
            methods=describe_methods(recipe, shown.describe(), network, validation, rivals),
            inputs=shown.pictures(cohort.labelled),
        )
        if recipe.learning_curve:
            results.learning_curve = learning_curve.curve(results, self.splits.folds, self.smaller)
        if self.permuted:
            results.permutation = PermutationTest(recipe.permutation.model, self.permuted)
        if self.panel and (formula := self.panel.as_formula()):
            in_folds = [fold.models[PANEL].markers for fold in self.folds]
            panel = panel_result(formula, cohort.target, in_folds)
            table = panel.table.join(statistics.table.set_index("feature")["detected"], "feature")
            results.panel = replace(panel, table=with_names(table, cohort.measured.features))
            results.methods += f" The panel was {self.panel.summary().description}."
        tested = list(zip(self.splits.folds, self.folds, strict=True))
        if calls := held_out_calls(cohort, recipe.save, tested, recipe.confidence):
            statuses, results.sureness = calls
            own = results.predictions.index[results.predictions["model"] == recipe.save]
            results.predictions = results.predictions.join(statuses.set_axis(own))
        self.saved = final_model(self.final, self.whole, results, tested)
        return results

    @property
    def _rankings(self) -> np.ndarray:
        return np.vstack([fold.rankings for fold in self.folds])

    def _network_result(self) -> NetworkResult:
        cohort, shown, ranking = self.cohort, self.whole.presentation, self._rankings.mean(axis=0)
        table = importance_table(self._rankings, shown.prepared.values, cohort)
        table = shown.arrange(table, cohort)
        totals = {n: max(ranking[mask].sum(), 0) for n, mask in shown.prepared.sources().items()}
        whole = sum(totals.values()) or 1
        return NetworkResult(
            curves=[fold.network.curves for fold in self.folds],
            validation=_means([fold.validation for fold in self.folds]),
            shares=_means([fold.network.shares for fold in self.folds]),
            importance=table,
            importance_method=describe_importance(self.recipe.importance, cohort.target),
            table_shares={n: total / whole for n, total in totals.items() if len(totals) > 1},
            pictures=shown.feature_pictures(table, cohort),
        )

    def write(self, results: Results, folder: Path) -> None:
        """All result files but the report and metrics.json."""
        assert results.network is not None and results.statistics is not None
        marked = {"data": "simulated"} if self.recipe.demo else {}
        write_csv(results.predictions, folder / "predictions.csv")
        write_csv(folds.split_rows(self.cohort, self.splits.folds), folder / "splits.csv")
        write_csv(results.network.importance.assign(**marked), folder / "importance.csv")
        write_csv(results.statistics.table.assign(**marked), folder / "statistics.csv")
        self.whole.presentation.export_features(folder, results.network.importance)
        if results.panel:
            write_csv(results.panel.table.assign(**marked), folder / "panel.csv")
        located = [fold.located for fold in self.folds]
        for note in write_maps(folder, self.whole, results.samples[results.lead], located, results):
            results.notes.append(note)
            say(note)
        write_record(self.recipe.config, self.checksums, folder)
        self.saved.save(folder / "model")


def _means(by_fold: list[dict[str, float]]) -> dict[str, float]:
    return pd.DataFrame(by_fold, dtype=float).mean().to_dict()
