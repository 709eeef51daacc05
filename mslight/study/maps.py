"""Where in each sample a call comes from, for the methods that can show it."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mslight.datamodules.base import CohortDataModule
from mslight.estimators.base import Estimator
from mslight.evaluate.results import Results
from mslight.targets import Classes


def locate(model: Estimator, data: CohortDataModule) -> dict[str, Any]:
    """What the method keeps of a fitted model's view of the fold's test rows."""
    return data.presentation.locate(data.fold.test, partial(model.predict_pixels, data))


def first_seen(located: list[dict[str, Any]]) -> dict[str, Any]:
    """A sample that several folds tested is taken as the first of them saw it."""
    return {name: found for fold in reversed(located) for name, found in fold.items()}


def write_maps(
    folder: Path,
    data: CohortDataModule,
    calls: pd.DataFrame,
    located: list[dict[str, Any]],
    results: Results | None,
) -> list[str]:
    """Write the maps, add their pictures and scores to `results`, and give the notes."""
    if not isinstance(data.cohort.target, Classes):
        return []
    calls = calls.drop_duplicates("sample")
    maps = data.presentation.export_maps(folder, calls, first_seen(located), data.cohort.target)
    if results is None:
        return maps.notes
    results.inputs = [*results.inputs, *maps.pictures]
    if maps.pixels is None:
        return maps.notes
    tested = results.samples[results.lead].drop_duplicates("sample")
    pixels = tested[["sample", "repeat", "fold", "group", "label"]].merge(maps.pixels, on="sample")
    scorer = results.scorer(pixels, by_patient=False)
    results.per_pixel = scorer.summary()
    auc = scorer.design.interval(scorer.headline)
    score = f"AUC per pixel: {auc.value:.2f} (95% interval {auc.low:.2f} to {auc.high:.2f})."
    return [*maps.notes, score]
