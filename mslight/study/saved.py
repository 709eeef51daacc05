"""The saved model: JSON and safetensors, from which no code is run."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError

from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.evaluate.baselines import Baseline
from mslight.evaluate.metrics import call_columns
from mslight.evaluate.results import FORMAT, NETWORK, Results
from mslight.evaluate.shift import TrainingProfile, fingerprints
from mslight.evaluate.threshold import choose_threshold
from mslight.io.files import plain, sha256, write_json
from mslight.io.sheet import read_sheet
from mslight.models.base import Classifier
from mslight.study import processes
from mslight.study.inputs import without_private
from mslight.study.quiet import quiet
from mslight.study.recipe import Recipe

# The only classes that a model may name, unless the user trusts more. Saved models hold these
# names: a class that moves needs a migration.
OWN_CLASSES = (
    "mslight.datamodules.table.TableDataModule",
    "mslight.datamodules.barcode.BarcodeDataModule",
    "mslight.datamodules.gel.GelDataModule",
    "mslight.datamodules.swath.SwathDataModule",
    "mslight.datamodules.tma.TMADataModule",
    "mslight.models.alexnet.BarcodeNet",
    "mslight.models.encoder_head.EncoderHead",
    "mslight.models.mlp.MLP",
    "mslight.models.mlp.IndependentMLP",
    "mslight.models.mnet.MNet",
)


def save_model(
    folder: Path,
    recipe: Recipe,
    data: CohortDataModule,
    model: Classifier | Baseline,
    results: Results,
    profile: TrainingProfile,
) -> None:
    folder.mkdir()
    held_out = results.predictions[results.predictions["model"] == results.lead]
    scores = held_out[f"p_{data.positive}"].to_numpy()
    positive = (held_out["label"] == data.positive).to_numpy()
    options = {k: v for k, v in recipe.data.keywords.items() if k not in data.TRAINING_ONLY}
    arrays: dict[str, np.ndarray] = {}
    content = {
        "format": FORMAT,
        "mslight": version("mslight"),
        "simulated": recipe.demo,
        "name": recipe.save,
        "classes": data.classes,
        "positive": data.positive,
        "findings": [finding.code for finding in results.all_findings],
        "columns": dict(data.columns or {}),
        "data": _describe(recipe.data, options),
        "state": _store_arrays(data.state(), arrays),
        "profile": _store_arrays(asdict(profile), arrays),
        "held_out": _store_arrays(
            {"scores": np.sort(scores), "positive": positive[scores.argsort()]}, arrays
        ),
    }
    if isinstance(model, Classifier):
        content["model"] = _describe(recipe.model, recipe.model.keywords | data.shapes)
        weights = {k: v.detach().cpu().contiguous().clone() for k, v in model.state_dict().items()}
        (folder / "network.safetensors").write_bytes(safetensors.torch.save(weights))
    else:
        content["model"] = model.save(folder)
    (folder / "preprocessing.safetensors").write_bytes(safetensors.numpy.save(arrays))
    content["files"] = {file.name: sha256(file) for file in sorted(folder.iterdir())}
    write_json(content | {"checksum": _checksum(plain(content))}, folder / "model.json")


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _verify(content: dict[str, Any], folder: Path) -> None:
    if content.pop("checksum") != _checksum(content):
        raise ValueError("model.json was changed")
    for name, digest in content["files"].items():
        if sha256(folder / name) != digest:
            raise ValueError(f"{name} was changed")


def _profile_of_format_1(content: dict[str, Any]) -> TrainingProfile:
    if content["classes"] != sorted(content["classes"]):
        raise ValueError("its classes are out of order")
    sums, nothing = content["fingerprints"], np.zeros(1)
    counts = np.array([len(sums)])
    return TrainingProfile(
        content["novelty_limit"], fingerprints(sums), nothing[None], counts, nothing, nothing, 1
    )


def _describe(factory: partial, options: dict[str, Any]) -> dict[str, Any]:
    name = f"{factory.func.__module__}.{factory.func.__qualname__}"
    return {"class": name, "options": without_private(options)}


def _store_arrays(content: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`content` with each array moved to `arrays`, and a reference left in its place."""
    if isinstance(content, np.ndarray):
        key = str(len(arrays))
        arrays[key] = np.array(content, order="C")
        return {"$array": key}
    if isinstance(content, dict):
        return {key: _store_arrays(value, arrays) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_store_arrays(value, arrays) for value in content]
    return content


def load_model(folder: str | Path, trust: Sequence[str] = ()) -> "SavedModel":
    """Open a run's `model` folder. `trust` names classes of your own that it may use."""
    return SavedModel(Path(folder), trust)


class SavedModel:
    def __init__(self, folder: Path, trust: Sequence[str]) -> None:
        self.folder = folder / "model" if (folder / "model" / "model.json").exists() else folder
        self.trusted = (*OWN_CLASSES, *trust)
        try:
            self._read()
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"{folder} is not a whole mslight model ({type(error).__name__}: {error}). "
                "Give the model folder of a finished run, with all its files."
            ) from None

    def _read(self) -> None:
        text = (self.folder / "model.json").read_text(encoding="utf-8")
        if (number := json.loads(text)["format"]) > FORMAT:
            raise InputError(f"{self.folder} has format {number}. Upgrade mslight to open it.")
        if number > 1 or "checksum" in json.loads(text):
            _verify(json.loads(text), self.folder)
        arrays = safetensors.numpy.load_file(self.folder / "preprocessing.safetensors")
        self.content = content = json.loads(
            text, object_hook=lambda found: arrays[found["$array"]] if "$array" in found else found
        )
        self.profile = (
            TrainingProfile(**content["profile"]) if number > 1 else _profile_of_format_1(content)
        )
        self.name, self.simulated = content["name"], content["simulated"]
        self.classes, self.positive = content["classes"], content["positive"]
        self.data_class = self._class(content["data"]["class"])
        self.network: Classifier | None = None
        if self.name == NETWORK:
            kind = self._class(content["model"]["class"])
            network = kind(**without_private(content["model"]["options"]) | kind.OFFLINE)
            network.load_state_dict(
                safetensors.torch.load_file(self.folder / "network.safetensors")
            )
            self.network = network

    def _class(self, name: str) -> Any:
        if name not in self.trusted:
            raise InputError(
                f"{self.folder} needs the class {name!r}, which is not part of mslight. "
                "If it is your own code, allow it with trust=[NAME]."
            )
        module, _, attribute = name.rpartition(".")
        try:
            return getattr(import_module(module), attribute)
        except ImportError as error:
            raise InputError(f"{name} cannot be imported ({error}). Run from its folder.") from None

    def measure(
        self,
        samples: str | Path,
        accelerator: str = "auto",
        output: Path | None = None,
        **options: Any,
    ) -> CohortDataModule:
        """New samples, prepared as in training. `options` are `data` keys, such as `table`."""
        headers = {header.casefold() for header in read_sheet(samples).frame}
        remembered = {
            r: h for r, h in self.content["columns"].items() if str(h).casefold() in headers
        }
        if remembered.get("patient") == "sample" and "patient" in headers:
            del remembered["patient"]  # true of the training cohort, not of this one
        named = {
            role: h for role, h in (options.pop("columns", None) or {}).items() if h is not None
        }
        given = {key: value for key, value in options.items() if value is not None}
        saved = without_private(self.content["data"]["options"])
        try:
            data = self.data_class(samples=samples, columns=remembered | named, **saved | given)
        except TypeError as error:
            raise InputError(f"This model does not take that input: {error}") from None
        data.classes, data.positive, data.output = self.classes, self.positive, output
        data.device = processes.device({"accelerator": accelerator, "devices": 1})
        data.may_lack = self.profile.reliance.any()
        try:
            data.restore(self.content["state"])
        except KeyError as error:
            raise InputError(
                f"{self.folder} is not a whole mslight model: {error} is lost."
            ) from None
        data.load("predict")
        if len(self.profile.gaps) == 1:
            nothing = np.zeros(len(data.features()))
            self.profile = replace(
                self.profile, means=nothing[None], gaps=nothing + 1, reliance=nothing
            )
        if not len(data.study):
            raise InputError(f"{samples} has only QC injections and blanks. Add the samples.")
        return data

    def threshold(self, sensitivity: float | None, specificity: float | None) -> float | None:
        """From the training cohort's held-out predictions; never from the new samples."""
        if sensitivity is None and specificity is None:
            return None
        held_out = self.content["held_out"]
        return choose_threshold(held_out["scores"], held_out["positive"], sensitivity, specificity)

    def classify(self, data: CohortDataModule, threshold: float | None = None) -> pd.DataFrame:
        rows, extra = data.study, dict[str, Any]()
        if self.network is None:
            baseline = data.baselines()[self.name].load(self.folder, self.content["model"])
            probabilities = baseline.predict(rows)
        else:
            logits = self.network.to(data.device).logits(data, rows)
            probabilities = self.network.probabilities(logits)
            extra = self.network.calls(logits, self.classes)
        probabilities[self.profile.lacks_too_much(data.missing(rows))] = np.nan
        calls = call_columns(probabilities, self.classes, self.positive, threshold).assign(**extra)
        calls.insert(0, "sample", data.sheet.text("sample")[rows])
        unusual = self.profile.novelty(data.values(rows))
        return calls.assign(novelty=unusual.round(3), unlike_training=unusual > 1)

    def predict(
        self,
        samples: str | Path,
        table: str | Path | None = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """predictions.csv for a sheet of new samples."""
        threshold = self.threshold(sensitivity, specificity)
        with quiet():
            return self.classify(self.measure(samples, table=table, **options), threshold)
