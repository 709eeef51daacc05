"""Saving a model with its preprocessing, and using it on new samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from mslight.arguments import convert
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.estimators.base import Estimator, load_estimator, save_estimator, stable_name
from mslight.evaluate.results import FORMAT, Results
from mslight.evaluate.shift import TrainingProfile
from mslight.evaluate.splits import Fold
from mslight.evaluate.threshold import choose_threshold
from mslight.io.sheet import read_sheet
from mslight.methods.base import Context
from mslight.methods.library import Names, named, names_of
from mslight.quiet import quiet
from mslight.study import processes
from mslight.study.inputs import without_private
from mslight.study.migrate import upgrade_model
from mslight.study.store import DAMAGE, Registry, read_content, write_content
from mslight.targets import Classes, Survival, Target, Value


@dataclass(frozen=True)
class About:
    """What a saved model says of itself.

    Args:
        mslight: The version that trained it.
        simulated: Whether that was on simulated data.
        name: Its name among the run's models.
        target: What it predicts.
        findings: The codes that its run raised.
        profile: What it knows of its training cohort.
        scores: The held-out probabilities of the positive class, in ascending order.
        positive: Which of them belong to that class.
        names: What a library said of its features.
    """

    mslight: str
    simulated: bool
    name: str
    target: Annotated[Classes | Value | Survival, Field(discriminator="kind")]
    findings: list[str]
    profile: TrainingProfile
    scores: np.ndarray
    positive: np.ndarray
    names: Names = field(default_factory=dict)


def ranked(held_out: pd.DataFrame, target: Target) -> dict[str, Any]:
    """`About.scores` and `About.positive`. Without classes there is no threshold to choose."""
    if (column := f"p_{target.positive}") not in held_out:
        return {"scores": np.zeros(0), "positive": np.zeros(0, bool)}
    rows = held_out.sort_values(column)
    return {
        "scores": rows[column].to_numpy(),
        "positive": (rows["label"] == target.positive).to_numpy(),
    }


def save_model(
    folder: Path,
    data: CohortDataModule,
    model: Estimator,
    results: Results,
    profile: TrainingProfile,
) -> None:
    target: Any = data.cohort.target
    about = About(
        version("mslight"),
        results.simulated,
        results.lead,
        target,
        [finding.code for finding in results.all_findings],
        profile,
        **ranked(results.samples[results.lead], target),
        names=names_of(data.cohort.measured.features),
    )
    keys = [f.name for f in fields(data.settings) if f.name not in data.settings.training_only]
    settings = without_private({key: getattr(data.settings, key) for key in keys})
    axes = data.cohort.measured.axes
    SavedModel(about, type(data), settings, axes, data.preprocessing, model).save(folder)


def load_model(folder: str | Path, trust: Sequence[str] = ()) -> "SavedModel":
    """Open a run's `model` folder. `trust` names classes of your own that it may use."""
    folder = Path(folder)
    folder = folder / "model" if (folder / "model" / "model.json").exists() else folder
    try:
        content = read_content(folder, FORMAT)
        if "pretrained" in content:
            raise InputError(f"{folder} has seen no labels. Train with model.weights={folder}.")
        content = upgrade_model(content, folder)
        classes = Registry(list(trust))
        kind = classes.find(content["data"])
        return SavedModel(
            convert(content["about"], About),
            kind,
            content["settings"],
            convert(content["axes"], kind.Axes),
            convert(content["preprocessing"], kind.Preprocessing),
            load_estimator(folder, content["estimator"], classes),
        )
    except InputError:
        raise
    except DAMAGE as error:
        cause = " ".join(str(error).split()[:30])
        raise InputError(
            f"{folder} is not a whole mslight model ({type(error).__name__}: {cause}). "
            "Give the model folder of a finished run, with all its files as they were."
        ) from None


@dataclass(frozen=True)
class SavedModel:
    """A model with all that it needs to call new samples. `load_model` opens one.

    Args:
        about: What it says of itself.
        data: The DataModule that measures new samples.
        settings: The `data` keys that it remembers.
        axes: What they are measured on.
        preprocessing: As fitted to the training cohort.
        estimator: The model itself.
    """

    about: About
    data: type[CohortDataModule]
    settings: dict[str, Any]
    axes: Any
    preprocessing: Any
    estimator: Estimator

    def save(self, folder: Path) -> None:
        folder.mkdir()
        content = vars(self) | {
            "data": stable_name(self.data),
            "estimator": save_estimator(self.estimator, folder),
        }
        write_content({"format": FORMAT, **content}, folder)

    def measure(
        self,
        samples: str | Path,
        accelerator: str = "auto",
        output: Path | None = None,
        **given: Any,
    ) -> CohortDataModule:
        """New samples, prepared as in training. `given` are `data` keys, such as `table`."""
        given = {key: value for key, value in given.items() if value is not None}
        columns = self._columns(samples, given.get("columns") or {})
        data = self.data(samples, **without_private(self.settings) | given | {"columns": columns})
        device = processes.device({"accelerator": accelerator, "devices": 1})
        cohort = data.read(Context("predict", self.about.target, self.axes, output, device))
        if not len(cohort.study):
            raise InputError(f"{samples} has only QC injections and blanks. Add the samples.")
        if self.about.names:
            cohort = replace(cohort, measured=named(cohort.measured, self.about.names))
        self.preprocessing.check(cohort.measured)
        return data.on(cohort, Fold.of(cohort.study[:0], cohort.study), self.preprocessing).but(
            device=device
        )

    def _columns(self, samples: str | Path, named: dict[str, str | None]) -> dict[str, str]:
        """The training sheet's headers, where the new sheet has them too."""
        headers = {header.casefold() for header in read_sheet(samples).frame}
        trained = (self.settings.get("columns") or {}).items()
        remembered = {role: h for role, h in trained if h and str(h).casefold() in headers}
        if remembered.get("patient") == "sample" and "patient" in headers:
            del remembered["patient"]  # true of the training cohort, not of this one
        return remembered | {role: header for role, header in named.items() if header is not None}

    def threshold(self, sensitivity: float | None, specificity: float | None) -> float | None:
        """From the training cohort's held-out predictions; never from the new samples."""
        if sensitivity is None and specificity is None:
            return None
        if len(self.about.target.predicted) == 1:
            raise InputError("This model calls no classes, so it has no sensitivity to set.")
        return choose_threshold(self.about.scores, self.about.positive, sensitivity, specificity)

    def classify(self, data: CohortDataModule, threshold: float | None = None) -> pd.DataFrame:
        rows, target, profile = data.fold.test, self.about.target, self.about.profile
        probabilities = self.estimator.predict(data, rows)
        probabilities[profile.lacks_too_much(data.prepared.gaps(rows))] = np.nan
        calls = target.calls(probabilities, threshold)
        calls = calls.assign(**self.estimator.extra_columns(data, rows))
        calls.insert(0, "sample", data.cohort.sheet.text("sample")[rows])
        novelty = profile.novelty(data.prepared.values[rows])
        return calls.assign(novelty=novelty.round(3), unlike_training=novelty > 1)

    def embeddings(self, data: CohortDataModule) -> pd.DataFrame:
        """embeddings.csv."""
        if (vectors := self.estimator.embed(data, data.fold.test)) is None:
            raise InputError(f"embeddings=true needs a network, and this is {self.about.name}.")
        samples = pd.Index(data.cohort.sheet.text("sample")[data.fold.test], name="sample")
        return pd.DataFrame(vectors, samples).add_prefix("e").reset_index()

    def predict(
        self,
        samples: str | Path,
        table: str | Path | list | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        **given: Any,
    ) -> pd.DataFrame:
        """predictions.csv for a sheet of new samples."""
        threshold = self.threshold(sensitivity, specificity)
        with quiet():
            return self.classify(self.measure(samples, table=table, **given), threshold)
