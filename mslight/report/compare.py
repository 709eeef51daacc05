"""Ranking finished runs in one table and one figure."""

from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mslight.errors import InputError, listing
from mslight.evaluate import paired
from mslight.evaluate.intervals import Estimate
from mslight.evaluate.scorer import TITLES, Scorer, units
from mslight.evaluate.scorers import SCORERS
from mslight.figure import Picture
from mslight.io.files import write_csv, write_text
from mslight.progress import say
from mslight.report.figures import intervals
from mslight.report.terminal import show_table
from mslight.report.wording import estimate
from mslight.study.inputs import without_private
from mslight.study.output import claim, publish
from mslight.study.record import read_record, settings
from mslight.study.run import Run
from mslight.targets import Classes, Survival, Target, Value

_UNIT = ["repeat", "fold", "patient"]


class _Entry:
    """One model of one run."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self.run = Run(folder)
        self.metrics = self.run.metrics
        self.model = model or self.metrics["saved_model"]
        if self.model not in (models := self.metrics["models"]):
            raise InputError(f"{folder} has no model {self.model}. It has {listing(models, 30)}.")
        scores = models[self.model]
        self.kind = SCORERS[self.metrics.get("target", "classification")]
        metric = self.kind.metric
        self.score = pd.Series(
            scores[metric if scores[metric]["folds"] else f"{metric}_pooled"], dtype=float
        )
        config = settings(read_record(folder))
        if config["demo"]:  # each job simulates into its own folder
            config["data"] = without_private(config["data"])
        self.settings = pd.json_normalize(config).iloc[0].map(str)

    @cached_property
    def scorer(self) -> Scorer:
        rows, target = self.run.predictions.query("model == @self.model"), self._target()
        rows = rows.assign(group=rows["patient"], label=rows.get("label", ""))
        return self.kind(units(rows, target).sort_values([*_UNIT, *target.columns]), target)

    def _target(self) -> Target:
        if "classes" in self.metrics:
            return Classes(names := self.metrics["classes"], self.metrics["positive"] or names[0])
        return (Value if self.metrics["target"] == Value.kind else Survival)([""], "", 0)

    @cached_property
    def tested(self) -> set[tuple]:
        return set(self.scorer.frame[[*_UNIT, *self.scorer.target.columns]].itertuples(index=False))

    @cached_property
    def test_to_train(self) -> float:
        tested = self.run.splits.drop_duplicates(["repeat", "fold", "patient"])["part"] == "test"
        return tested.sum() / (~tested).sum()


def _p_value(first: _Entry, second: _Entry) -> float:
    if first.tested != second.tested:
        return np.nan
    a, b = first.scorer, second.scorer
    gaps = np.array([x.value - y.value for x, y in zip(a.by_fold, b.by_fold, strict=True)])
    if np.isfinite(gaps).sum() < 2:
        return paired.interval_test(a.design.difference(a.pooled, b.pooled))
    return paired.corrected_t_test(gaps, first.test_to_train)


def _ranking(entries: list[_Entry]) -> pd.DataFrame:
    """Each run against the best. The best was picked by looking, so all pairs are corrected for."""
    p = np.array([_p_value(a, b) for a, b in combinations(entries, 2)])
    against_best = slice(len(entries) - 1)
    corrected = paired.holm(p, np.isfinite(p).sum())
    table = pd.DataFrame(
        {
            "rank": np.arange(len(entries)) + 1,
            "run": [str(entry.run.output) for entry in entries],
            "model": [entry.model for entry in entries],
            entries[0].kind.metric: [entry.score["value"] for entry in entries],
            **{end: [entry.score[end] for entry in entries] for end in ("low", "high")},
            "difference": [entry.score["value"] - entries[0].score["value"] for entry in entries],
            "same_splits": [entry.tested == entries[0].tested for entry in entries],
            "p": np.r_[np.nan, p[against_best]],
            "p_holm": np.r_[np.nan, corrected[against_best]],
            "findings": [" ".join(f["code"] for f in e.metrics["findings"]) for e in entries],
            "simulated": [entry.metrics["simulated"] for entry in entries],
        }
    )
    chosen = pd.DataFrame([entry.settings for entry in entries]).reset_index(drop=True)
    return table.join(chosen.loc[:, chosen.nunique() > 1])


def _cautions(table: pd.DataFrame) -> list[str]:
    cautions = [
        f"The best of {len(table)} runs is optimistic: it was picked on the patients that score "
        "it. Confirm it on new patients before you quote it.",
        "p tests each run against the best on the same splits: by a t-test corrected for folds "
        "that share training patients, or on one test set by DeLong's variance. p_holm allows "
        "for all pairs of runs.",
    ]
    if len(unpaired := table["run"][~table["same_splits"]]):
        cautions.append(f"Not tested, as their splits differ from the best's: {listing(unpaired)}.")
    if "data.samples" in table:
        cautions.append("The runs have different sheets. Scores of different cohorts rank nothing.")
    for code in ("fails_in_batch", "batch_confounded", "duplicate_samples", "features_named"):
        if len(flagged := table["run"][table["findings"].str.contains(code)]):
            cautions.append(f"{code}: see the reports of {listing(flagged)}.")
    return ["Simulated data."] * bool(table["simulated"].any()) + cautions


def _labels(table: pd.DataFrame) -> list[str]:
    """A run's folder, with the settings that differ if they are few."""
    varied = list(table.columns[table.columns.get_loc("simulated") + 1 :])
    rows: list[dict[str, Any]] = table.to_dict("records")
    return [
        " ".join([row["run"], *(f"{key}={row[key]}" for key in varied if len(varied) <= 3)])
        for row in rows
    ]


def compare_runs(folders: list[Path], model: str | None, output: Path) -> None:
    entries = sorted((_Entry(f, model) for f in folders), key=lambda entry: -entry.score["value"])
    if len({entry.kind for entry in entries}) > 1:
        raise InputError("These runs have different targets, so their scores rank nothing.")
    table, kind = _ranking(entries), entries[0].kind
    cautions, labels = _cautions(table), _labels(table)
    figure = intervals(labels, [Estimate(*entry.score[:3]) for entry in entries], labels[0], kind)
    figure.suptitle(
        "Simulated data. " * bool(table["simulated"].any())
        + "The best of many runs is optimistic.",
        fontsize=9,
    )
    with claim(output, ["comparison.csv"]), publish(output) as folder:
        write_csv(table, folder / "comparison.csv")
        Picture("comparison", "", figure).save(folder)
        write_text("\n".join([*cautions, ""]), folder / "notes.txt")
    rows = [
        [label, estimate(entry.score.to_dict()), "" if np.isnan(p) else f"{p:.3f}"]
        for label, entry, p in zip(labels, entries, table["p_holm"], strict=True)
    ]
    show_table(["Run", f"{TITLES[kind.metric]} (95% interval)", "p_holm"], rows)
    for caution in cautions:
        say(caution)
    say(f"Table and figure: {output}")
