"""One training run, from the sheet to the result files."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.cache import file_digest
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError, listing
from mslight.evaluate import checks
from mslight.evaluate.baselines import Baseline
from mslight.evaluate.batches import transfer
from mslight.evaluate.importance import METHODS, importance_table
from mslight.evaluate.results import NETWORK, Results
from mslight.evaluate.shift import TrainingProfile
from mslight.evaluate.splits import MIN_PATIENTS, Fold, with_validation
from mslight.io.files import write_csv, write_json
from mslight.models.base import Classifier
from mslight.progress import say, track
from mslight.report.page import write_report
from mslight.report.terminal import show_results
from mslight.study import folds as steps
from mslight.study import processes
from mslight.study.dashboards import Dashboard, open_dashboard
from mslight.study.inputs import input_paths
from mslight.study.methods import describe_importance, describe_methods
from mslight.study.network import fit_network
from mslight.study.output import FINISHED, RESULTS, Progress, claim, publish
from mslight.study.permutation import permuted_auc
from mslight.study.quiet import quiet
from mslight.study.recipe import Recipe
from mslight.study.record import fingerprint, write_record
from mslight.study.saved import save_model
from mslight.study.screening import confounders, screen, subgroups


def run_study(recipe: Recipe) -> None:
    """The whole run, in each of the job's processes. Only the first one writes."""
    first = processes.rank() == 0
    with quiet(), claim(recipe.output, RESULTS) if first else nullcontext():
        with open_dashboard(recipe if first else None) as dashboard:
            study = Study(recipe, dashboard)
            study.train_networks()
            if not first:
                return
            results = study.finish()
            dashboard.results(results)
        show_results(results, recipe.output)


class Study:
    def __init__(self, recipe: Recipe, dashboard: Dashboard) -> None:
        self.recipe, self.dashboard = recipe, dashboard
        self.data = data = recipe.data()
        self._check_options()
        data.device, data.output = processes.device(recipe.trainer), recipe.output
        data.load()
        self._check_cohort()
        data.fit(data.labelled)  # for the checks alone; each fold fits anew
        self.findings = screen(data) + checks.features_named(recipe.data.keywords.get("features"))
        self.folds = recipe.cv.split(data.cohort(), recipe.val_size)
        self.notes = [*data.notes, *recipe.cv.notes]
        self._check_choices()
        self.checksums = {
            str(path): file_digest(path)
            for path in [*input_paths(recipe.config).values(), *data.input_files()]
        }
        first = processes.rank() == 0
        self.progress = Progress(
            recipe.output, fingerprint(recipe.config, self.checksums), recipe.resume, first
        )
        self._introduce()

    def _check_options(self) -> None:
        importance = self.recipe.importance
        if importance["method"] not in METHODS:
            raise InputError(f"importance.method is one of {listing(METHODS)}.")
        if importance["top_ten"] and type(self.data).keep_only is CohortDataModule.keep_only:
            raise InputError("importance.top_ten needs a table of features. Set it to false.")

    def _check_cohort(self) -> None:
        counts = self.data.cohort().groupby("label")["patient"].nunique()
        if few := [c for c in self.data.classes if counts.get(c, 0) < MIN_PATIENTS]:
            raise InputError(
                f"{self.data.samples}: too_few_patients: a class needs at least {MIN_PATIENTS} "
                f"patients, and {listing(f'{c!r} has {counts.get(c, 0)}' for c in few)}. Check "
                "the labels' spelling, add patients, or choose classes with data.classes=[a,b]."
            )

    def _check_choices(self) -> None:
        baselines = steps.choose_baselines(self.data, self.recipe.baselines)
        portable = [NETWORK, *(name for name, baseline in baselines.items() if baseline.portable)]
        self.savable = portable
        if self.recipe.save == "svm" or self.recipe.model.keywords.get("direct") == "kernel":
            self.notes.append("The saved model holds the training samples' standardised values.")
        if self.recipe.save not in portable:
            raise InputError(f"save={self.recipe.save} is not one of {listing(portable, 30)}.")
        if self.recipe.permutation["model"] not in [NETWORK, *baselines]:
            raise InputError(f"permutation.model is one of {listing([NETWORK, *baselines], 30)}.")

    def _step(self, name: str, compute: Callable[[], Any]) -> Any:
        done = self.progress.done
        return done[name] if name in done else self.progress.keep(name, compute())

    def _introduce(self) -> None:
        cohort = self.data.cohort()
        counts = cohort.groupby("label")["patient"].nunique()
        say(
            f"{'Simulated data: ' if self.recipe.demo else ''}{len(cohort)} samples from "
            f"{cohort['patient'].nunique()} patients "
            f"({listing(f'{name} {count}' for name, count in counts.items())}). "
            f"The positive class is {self.data.positive}."
        )
        for note in self.notes:
            say(note)
        if self.progress.done:
            say(f"Resuming after {len(self.progress.done)} finished steps.")
        if self.findings:  # said now, while stopping still saves time
            say(f"! {listing({f.code: f for f in self.findings})}: details follow the scores.")

    def train_networks(self) -> None:
        """All the work in which every process takes part."""
        recipe, data = self.recipe, self.data
        self.networks = []
        for fold in track(self.folds, "Training networks"):
            report = partial(self.dashboard.epoch, fold.name)
            for epoch in self.progress.done.get(f"network-{fold.name}", {}).get("epochs", ()):
                report(epoch)
            work = partial(steps.network_fold, recipe, data, fold, report)
            self.networks.append(self._step(f"network-{fold.name}", work))
        count = recipe.permutation["count"]
        shared = recipe.permutation["model"] == NETWORK or processes.rank() == 0
        self.permuted = [
            self._step(f"permutation-{n}", partial(permuted_auc, recipe, data, n))
            for n in track(range(count * shared), "Permuting labels")
        ]
        train, val = with_validation(data.cohort(), recipe.val_size, recipe.cv.seed)
        self.everyone = Fold(train, val, test=train[:0])
        self.final: Classifier | Baseline
        for fold in track([self.everyone] * (recipe.save == NETWORK), "Refitting on all samples"):
            data.use(fold)
            report = partial(self.dashboard.epoch, fold.name)
            self.final, _ = fit_network(recipe, data, steps.fold_seed(recipe, fold), report)

    def finish(self) -> Results:
        """Baselines, scores and files."""
        recipe, data = self.recipe, self.data
        baselines = [
            self._step(f"baselines-{f.name}", partial(steps.baseline_fold, recipe, data, f))
            for f in track(self.folds, "Tuning baselines")
        ]
        self.transfer = transfer(data.cohort(), data.classes, partial(steps.quick_fold, data))
        data.use(self.everyone)
        if recipe.save != NETWORK:
            seed = steps.fold_seed(recipe, self.everyone)
            self.final = steps.fit_baseline(data.baselines()[recipe.save], data, seed)
        parts = zip(self.folds * 2, self.networks + baselines, strict=True)
        results = self._results(pd.concat([steps.prediction_rows(data, *part) for part in parts]))
        with publish(recipe.output) as folder:
            self._write(results, folder)
        self.progress.finish()
        return results

    def _results(self, predictions: pd.DataFrame) -> Results:
        recipe, data, rows = self.recipe, self.data, self.data.labelled
        order = pd.factorize(predictions["model"])[0].argsort(kind="stable")
        rankings = np.array([r for fold in self.networks for r in fold["rankings"]], float)
        importance = importance_table(
            data.features(), rankings, data.values(rows), data.labels[rows], data.classes
        )
        importance = data.arrange_importance(importance)
        results = Results(
            predictions.iloc[order].reset_index(drop=True),
            data.cohort(),
            data.classes,
            data.positive,
            lead=recipe.save,
            validation=recipe.cv.describe(),
            subgroups=subgroups(data),
            confounders=confounders(data),
            findings=self.findings + checks.too_few_patients(data.cohort()),
            notes=self.notes,
            simulated=recipe.demo,
            kind=data.kind,
            transfer=self.transfer,
            methods=describe_methods(recipe, data, self.networks[0]["network"]),
            curves={f.name: n["epochs"] for f, n in zip(self.folds, self.networks, strict=True)},
            importance=importance,
            importance_method=describe_importance(recipe),
            inputs=data.pictures(rows),
            feature_pictures=data.importance_pictures(importance),
        )
        validation = pd.DataFrame([fold["validation"] for fold in self.networks], dtype=float)
        results.extras["validation"] = validation.mean().to_dict()
        if recipe.model.keywords.get("direct"):
            results.extras["gates"] = [fold["gate"] for fold in self.networks]
        results.extras["savable"] = self.savable
        if self.permuted:
            results.extras["permutation"] = self._permutation_test(results)
        return results

    def _permutation_test(self, results: Results) -> dict[str, Any]:
        name, permuted = self.recipe.permutation["model"], np.array(self.permuted, float)
        lower = (permuted < results.auc(name).value - 1e-12).sum()
        return {"model": name, "p": 1 - lower / (len(permuted) + 1), "aucs": permuted}

    def _write(self, results: Results, folder: Path) -> None:
        recipe = self.recipe
        assert results.importance is not None
        marked = {"data": "simulated"} if recipe.demo else {}
        write_csv(results.predictions, folder / "predictions.csv")
        write_csv(steps.split_rows(self.data, self.folds), folder / "splits.csv")
        write_csv(results.importance.assign(**marked), folder / "importance.csv")
        write_record(recipe.config, self.checksums, folder)
        data, rows = self.data, self.data.labelled
        distances = np.concatenate([fold["distances"] for fold in self.networks])
        importance = np.mean([r for fold in self.networks for r in fold["rankings"]], axis=0)
        profile = TrainingProfile.fit(
            data.values(rows), data.missing(rows), data.cohort(), importance, distances
        )
        save_model(folder / "model", recipe, data, self.final, results, profile)
        write_report(results, folder)
        write_json(results.metrics(), folder / FINISHED)
