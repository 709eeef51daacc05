"""Saving a model with its preprocessing, and using it on new samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import torch

from mslight.arguments import checked_arguments, convert
from mslight.calls.caller import CONFIDENCE, CallOptions
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.estimators.base import Estimator, load_estimator, save_estimator, stable_name
from mslight.evaluate.results import FORMAT
from mslight.evaluate.splits import Fold
from mslight.io.memory import as_table, is_anndata
from mslight.io.sheet import Sheet, read_sheet
from mslight.methods.base import Context
from mslight.methods.library import named
from mslight.quiet import quiet
from mslight.study.about import About
from mslight.study.calling import Assessment, Calls, assess, caller_for, make_calls
from mslight.study.inputs import without_private
from mslight.study.migrate import upgrade_model
from mslight.study.store import DAMAGE, Registry, checksum_of, read_content, write_content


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
        parts = kind("", **content["settings"])  # they depend on the number of tables
        return SavedModel(
            convert(content["about"], About),
            kind,
            content["settings"],
            convert(content["axes"], parts.Axes),
            convert(content["preprocessing"], parts.Preprocessing),
            load_estimator(folder, content["estimator"], classes),
            folder,
            checksum_of(folder),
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
        folder: Where it was loaded from.
        checksum: Of all its files there.
    """

    about: About
    data: type[CohortDataModule]
    settings: dict[str, Any]
    axes: Any
    preprocessing: Any
    estimator: Estimator
    folder: Path | None = None
    checksum: str = ""

    @classmethod
    def of(cls, about: About, data: CohortDataModule, estimator: Estimator) -> Self:
        """From an `estimator` that was fitted to what `data` serves."""
        keys = [f.name for f in fields(data.settings) if f.name not in data.settings.training_only]
        settings = without_private({key: getattr(data.settings, key) for key in keys})
        if isinstance(getattr(data.settings, "table", None), list):
            settings["table"] = []  # that there are several, and not their paths
        axes = data.cohort.measured.axes
        return cls(about, type(data), settings, axes, data.preprocessing, estimator)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        content = {
            key: value for key, value in vars(self).items() if key not in ("folder", "checksum")
        } | {
            "data": stable_name(self.data),
            "estimator": save_estimator(self.estimator, folder),
        }
        write_content({"format": FORMAT, **content}, folder)

    def measure(
        self,
        samples: Any,
        accelerator: str = "auto",
        output: Path | None = None,
        **given: Any,
    ) -> CohortDataModule:
        """New samples, prepared as in training. `given` are `data` keys, such as `table`."""
        given = {key: value for key, value in given.items() if value is not None}
        columns = self._columns(samples, given.get("columns") or {})
        settings: dict[str, Any] = without_private(self.settings) | given | {"columns": columns}
        if "table" in self.settings and not isinstance(as_table(given.get("table")), list):
            settings["table"] = [given.get("table")]
        data = self.data(samples, **settings)
        if not isinstance(self.preprocessing, data.Preprocessing):
            raise InputError("This model takes one table. Give data.table=FILE, with no brackets.")
        device = _device(accelerator)
        cohort = data.read(Context("predict", self.about.target, self.axes, output, device))
        if not len(cohort.study):
            raise InputError(f"{samples} has only QC injections and blanks. Add the samples.")
        if self.about.names:
            cohort = replace(cohort, measured=named(cohort.measured, self.about.names))
        self.preprocessing.check(cohort.measured)
        return data.for_fold(
            cohort, Fold.of(cohort.study[:0], cohort.study), self.preprocessing
        ).replace(device=device)

    def read_sheet(self, samples: Any) -> Sheet:
        """A sheet of new samples, as `measure` reads it."""
        return read_sheet(samples, self._columns(samples, {}))

    def _columns(self, samples: Any, named: dict[str, str | None]) -> dict[str, str]:
        """The training sheet's headers, where the new sheet has them too."""
        headers = {header.casefold() for header in read_sheet(samples).frame}
        trained = (self.settings.get("columns") or {}).items()
        remembered = {role: h for role, h in trained if h and str(h).casefold() in headers}
        if remembered.get("patient") == "sample" and "patient" in headers:
            del remembered["patient"]  # true of the training cohort, not of this one
        return remembered | {role: header for role, header in named.items() if header is not None}

    def call(
        self, data: CohortDataModule, options: CallOptions, assessment: Assessment | None = None
    ) -> Calls:
        """The calls for what `measure` gave; from the model's own assessment, or a given one."""
        assessment = assessment or assess(self.about, self.estimator, data)
        caller = caller_for(self.about, self.estimator, options, assessment.evidence)
        calls = make_calls(caller, assessment, data.cohort, data.fold.test)
        columns = self.estimator.extra_columns(data, data.fold.test)
        return replace(calls, samples=calls.samples.assign(**columns))

    def embeddings(self, data: CohortDataModule) -> pd.DataFrame:
        """embeddings.csv."""
        if (vectors := self.estimator.embed(data, data.fold.test)) is None:
            raise InputError(f"embeddings=true needs a network, and this is {self.about.name}.")
        samples = pd.Index(data.cohort.sheet.text("sample")[data.fold.test], name="sample")
        return pd.DataFrame(vectors, samples).add_prefix("e").reset_index()

    def predict(
        self,
        samples: Any,
        table: Any = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        *,
        confidence: float = CONFIDENCE,
        prevalence: float | Mapping[str, float] | None = None,
        by_patient: bool = False,
        **given: Any,
    ) -> pd.DataFrame:
        """Call new samples.

        Args:
            samples: Their sheet: a file, a DataFrame or AnnData, which is also the table.
            table: Their table, if the model reads one: a file, a DataFrame, an array or AnnData.
                Several come in a list, or in a dict by name.
            sensitivity: Call the positive class at the threshold that reaches this share of it.
            specificity: Or at that which clears this share of the others.
            confidence: How often the candidates, or a value's interval, should hold the truth.
            prevalence: The positive class's share where the model is used, or each class's by
                name. Probabilities are then risks at that place.
            by_patient: Give a row for each patient, not for each sample.
            given: Other `data` keys, such as `spectra`.

        Returns:
            The content of predictions.csv, or of patients.csv.
        """
        options = call_options(
            confidence=confidence,
            sensitivity=sensitivity,
            specificity=specificity,
            prevalence=prevalence,
        )
        table = samples if table is None and is_anndata(samples) else table
        with quiet():
            calls = self.call(self.measure(samples, table=table, **given), options)
        return calls.patients if by_patient else calls.samples


def _device(accelerator: str) -> str:
    if accelerator in ("gpu", "cuda") and not torch.cuda.is_available():
        raise InputError(f"accelerator={accelerator} asks for a GPU, and there is none.")
    return "cuda:0" if accelerator != "cpu" and torch.cuda.is_available() else "cpu"


def call_options(**given: Any) -> CallOptions:
    """From a user's values, which are checked. A command's other keys are passed over."""
    own = {field.name: given[field.name] for field in fields(CallOptions)}
    return CallOptions(**checked_arguments(CallOptions, own, ""))
