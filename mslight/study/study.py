"""One training run: read, measure, split, fit each fold, and score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cache import file_digest
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.estimators.base import Estimator, importance
from mslight.estimators.panel import Panel
from mslight.estimators.training import Logged
from mslight.evaluate import checks, screening
from mslight.evaluate.batches import transfer
from mslight.evaluate.importance import importance_table
from mslight.evaluate.results import NETWORK, ON_TABLE, PANEL, Results
from mslight.evaluate.shift import TrainingProfile, distance
from mslight.evaluate.splits import Fold, with_validation
from mslight.io.files import write_csv
from mslight.methods.base import Context
from mslight.progress import rank, say, track
from mslight.study import folds, processes
from mslight.study.description import describe_importance, describe_methods
from mslight.study.inputs import input_paths
from mslight.study.maps import write_maps
from mslight.study.output import Progress, own_folder
from mslight.study.panels import panel_record, panel_table
from mslight.study.permutation import permuted_score
from mslight.study.recipe import Recipe
from mslight.study.record import fingerprint, write_record
from mslight.study.saved import save_model

Task = Callable[[int | None], Any]  # takes its worker's number


class Study:
    """Call `fit` in each of the job's processes, then `score` and `write` in the first.

    Args:
        recipe: What to do.
        log: Is told a fold's name and what its network logs.
    """

    def __init__(self, recipe: Recipe, log: Callable[[str, Logged], None]) -> None:
        self.recipe, self.log, trainer = recipe, log, recipe.training.trainer
        device, precision = processes.device(trainer), trainer.get("precision", "32-true")
        axes = recipe.pretrained.axes if recipe.pretrained else None
        context = Context(axes=axes, output=recipe.output, device=device, precision=precision)
        cohort = recipe.data.read(context)
        screening.refuse_too_few(cohort)
        whole = recipe.data.on(cohort, Fold.of(cohort.labelled))
        self.cohort, self.findings = screening.screen(cohort, whole.as_new)
        self.findings += checks.features_named(getattr(recipe.data.settings, "features", None))
        self.splits = recipe.cv.split(self.cohort.frame, recipe.val_size)
        self.notes = [*cohort.measured.notes, *self.splits.notes]
        self.notes += [recipe.pretrained.note(whole)] if recipe.pretrained else []
        self.baselines, self.savable = recipe.choose_baselines(whole), recipe.savable(whole)
        self._check_choices(whole)
        files = [*input_paths(recipe.config).values(), *cohort.measured.files()]
        self.checksums = {str(path): file_digest(path) for path in files}
        mark = fingerprint(recipe.config, self.checksums)
        self.progress = Progress(recipe.output, mark, recipe.resume, writes=rank() == 0)
        self._introduce()

    def _check_choices(self, whole: CohortDataModule) -> None:
        recipe, models = self.recipe, {NETWORK: self.recipe.network(), **self.baselines}
        if isinstance(panel := models.get(PANEL), Panel):
            panel.sizes(whole)
        elif recipe.save == PANEL:
            raise InputError("save=panel needs panel.size, such as 5 or auto.")
        if recipe.save not in self.savable:
            raise InputError(f"save={recipe.save} is not one of {listing(self.savable, 30)}.")
        if recipe.permutation.model not in models:
            raise InputError(f"permutation.model is one of {listing(models, 30)}.")
        if recipe.importance.top_ten and not whole.prepared.inputs_follow_values:
            raise InputError("importance.top_ten needs a table of features. Set it to false.")
        if recipe.cv.jobs > 1 and processes.is_distributed(recipe.training.trainer):
            raise InputError("cv.jobs gives each fold one device, and DDP all. Choose one of them.")
        if models[recipe.save].holds_samples():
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
            + (f" The positive class is {target.positive}." if len(target.predicted) > 1 else "")
        )
        for note in self.notes:
            say(note)
        if self.progress.done:
            say(f"Resuming after {len(self.progress.done)} finished steps.")
        if self.findings:  # said now, while stopping still saves time
            say(f"! {listing({f.code: f for f in self.findings})}: details follow the scores.")

    def _run(self, tasks: dict[str, Task], description: str) -> list[Any]:
        """Each task's result, from an earlier start of this run if that finished it."""
        open_tasks = {name: task for name, task in tasks.items() if name not in self.progress.done}
        results = processes.side_by_side(list(open_tasks.values()), self.recipe.cv.jobs)
        for name, result in zip(
            open_tasks, track(results, description, len(open_tasks)), strict=True
        ):
            self.progress.keep(name, result)
        return [self.progress.done[name] for name in tasks]

    def _recording(self, fold: Fold, live: bool) -> dict[str, Any]:
        checkpoints = self.recipe.output / "checkpoints" / fold.name
        if rank() == 0 and self.recipe.training.callbacks:
            checkpoints = own_folder(self.recipe.output, "checkpoints") / fold.name
        return {
            "checkpoints": checkpoints,
            "report": partial(self.log, fold.name) if live else None,
        }

    def fit(self) -> None:
        """All the work that every process takes part in, so that none waits long for another."""
        recipe, cohort = self.recipe, self.cohort
        steps = {f"network-{fold.name}": fold for fold in self.splits.folds}
        live = {step: recipe.cv.jobs == 1 and step not in self.progress.done for step in steps}
        tasks: dict[str, Task] = {
            step: partial(
                folds.network_fold, recipe, cohort, fold, **self._recording(fold, live[step])
            )
            for step, fold in steps.items()
        }
        self.networks = self._run(tasks, "Training networks")
        for (step, fold), found in zip(steps.items(), self.networks, strict=True):
            for logged in () if live[step] else found["curves"]:
                self.log(fold.name, logged)
        self.permuted = self._permute() if recipe.permutation.model == NETWORK else []
        train, val = with_validation(cohort.frame, recipe.val_size, recipe.cv.seed)
        self.whole = recipe.serve(cohort, final := Fold(train, val, test=train[:0]))
        if recipe.save == NETWORK:
            network = recipe.network(**self._recording(final, live=True))
            self.final: Estimator = network.fit(self.whole, recipe.fold_seed(final))

    def _permute(self) -> list[float]:
        numbers = range(self.recipe.permutation.count)
        task = partial(permuted_score, self.recipe, self.cohort)
        return self._run(
            {f"permutation-{n}": partial(task, n) for n in numbers}, "Permuting labels"
        )

    def score(self) -> Results:
        recipe, cohort, splits = self.recipe, self.cohort, self.splits.folds
        task = partial(folds.baseline_fold, recipe, cohort)
        baselines = self._run(
            {f"baselines-{f.name}": partial(task, f) for f in splits}, "Tuning baselines"
        )
        self.permuted = self._permute()
        if recipe.save != NETWORK:
            self.final = self.baselines[recipe.save].fit(
                self.whole, recipe.fold_seed(self.whole.fold)
            )
        parts = zip(splits * 2, self.networks + baselines, strict=True)
        predictions = pd.concat(
            [rows for part in parts for rows in folds.prediction_rows(cohort, *part)]
        )
        by_model = pd.factorize(predictions["model"])[0].argsort(kind="stable")
        results = self._results(predictions.iloc[by_model].reset_index(drop=True))
        for key in ("validation", "shares"):
            means = pd.DataFrame([fold[key] for fold in self.networks], dtype=float).mean()
            results.extras[key] = means.to_dict()
        if recipe.panel:
            self._add_panel(results, [fold["markers"] for fold in baselines])
        results.extras["tables"] = self._tables()
        if self.permuted:
            name, permuted = recipe.permutation.model, np.array(self.permuted, float)
            lower = (permuted < results.score(name).value - 1e-12).sum()
            p = 1 - lower / (len(permuted) + 1)
            results.extras["permutation"] = {
                "model": name,
                "p": p,
                f"{results.leading.metric}s": permuted,
            }
        return results

    def _add_panel(self, results: Results, in_folds: list[list[str]]) -> None:
        seed = self.recipe.fold_seed(self.whole.fold)
        panel = (
            self.final if self.recipe.save == PANEL else self.baselines[PANEL].fit(self.whole, seed)
        )
        assert isinstance(panel, Panel)
        results.panel = panel_table(panel.formula, self.cohort.target, in_folds)
        results.extras["panel"] = panel_record(panel.formula, panel.curve, in_folds)
        results.methods += f" The panel was {panel.describe()}."

    def _tables(self) -> dict[str, dict[str, Any]]:
        """Of several tables: the model that has each alone, and its share of the importance."""
        ranking, sources = self._rankings.mean(axis=0), self.whole.prepared.sources()
        totals = {name: max(ranking[mask].sum(), 0) for name, mask in sources.items()}
        return {
            name: {"model": ON_TABLE + name, "importance": total / (sum(totals.values()) or 1)}
            for name, total in totals.items()
            if len(totals) > 1
        }

    @property
    def _rankings(self) -> np.ndarray:
        return np.array([ranking for fold in self.networks for ranking in fold["rankings"]], float)

    def _results(self, predictions: pd.DataFrame) -> Results:
        recipe, cohort, shown = self.recipe, self.cohort, self.whole.presentation
        importance = shown.arrange(
            importance_table(self._rankings, shown.prepared.values, cohort), cohort
        )
        model, validation = self.networks[0]["description"], self.splits.description
        return Results(
            predictions,
            cohort.frame,
            cohort.target,
            lead=recipe.save,
            validation=validation,
            subgroups=screening.subgroups(cohort.sheet, recipe.data.settings.covariates),
            confounders=screening.confounders(cohort.sheet),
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
            savable=self.savable,
            balanced=self.final.balanced,
            methods=describe_methods(
                recipe,
                shown.describe(),
                model,
                validation,
                [name for name in self.baselines if name != PANEL],
            ),
            curves=[fold["curves"] for fold in self.networks],
            importance=importance,
            importance_method=describe_importance(recipe.importance, cohort.target),
            inputs=shown.pictures(cohort.labelled),
            feature_pictures=shown.feature_pictures(importance, cohort),
        )

    def write(self, results: Results, folder: Path) -> None:
        """All result files but the report and metrics.json."""
        assert results.importance is not None
        marked = {"data": "simulated"} if self.recipe.demo else {}
        write_csv(results.predictions, folder / "predictions.csv")
        write_csv(folds.split_rows(self.cohort, self.splits.folds), folder / "splits.csv")
        write_csv(results.importance.assign(**marked), folder / "importance.csv")
        if results.panel is not None:
            write_csv(results.panel.assign(**marked), folder / "panel.csv")
        located = [fold["located"] for fold in self.networks]
        for note in write_maps(folder, self.whole, results.samples[results.lead], located, results):
            results.notes.append(note)
            say(note)
        write_record(self.recipe.config, self.checksums, folder)
        data = self.whole.narrowed(needs) if (needs := self.final.needs()) else self.whole
        save_model(folder / "model", data, self.final, results, self._profile(data))

    def _profile(self, data: CohortDataModule) -> TrainingProfile:
        rows, prepared = self.cohort.labelled, data.as_new
        reliance = self._rankings.mean(axis=0)
        distances = np.concatenate([fold["distances"] for fold in self.networks])
        if self.final.needs():
            reliance = importance(self.final, data, rows, "integrated_gradients")
            distances = distance(prepared.values[rows])
        values, gaps = prepared.values[rows], prepared.gaps(rows)
        return TrainingProfile.fit(values, gaps, self.cohort.frame, reliance, distances)
