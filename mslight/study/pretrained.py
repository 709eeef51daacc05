"""Weights learnt without labels, with the axes that they were learnt on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import ValidationError

from mslight.arguments import convert
from mslight.calls.seen import Fingerprints
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.estimators.base import stable_name
from mslight.evaluate.results import FORMAT
from mslight.methods.base import Context
from mslight.study.migrate import upgrade_pretrained
from mslight.study.store import DAMAGE, read_content, write_content


@dataclass(frozen=True)
class Pretrained:
    """What `mslight-pretrain` saves.

    Args:
        data: The name of its DataModule.
        axes: What a labelled cohort must be measured on, for the weights to fit it.
        preprocessing: With `fingerprints`, knows its samples again.
        fingerprints: A one-way hash of each.
        count: How many there were.
        weights: By name.
    """

    data: str
    axes: Any
    preprocessing: Any
    fingerprints: Fingerprints
    count: int
    weights: dict[str, np.ndarray]

    @classmethod
    def of(cls, data: CohortDataModule, weights: dict[str, torch.Tensor]) -> Self:
        rows, arrays = data.fold.training, {k: v.float().numpy() for k, v in weights.items()}
        values, axes = data.uncorrected.values[rows], data.cohort.measured.axes
        prints = Fingerprints.fit(values, data.cohort.groups[rows], np.ones(values.shape[1], bool))
        return cls(stable_name(type(data)), axes, data.preprocessing, prints, len(rows), arrays)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        write_content({"format": FORMAT, "pretrained": self}, folder)

    @classmethod
    def load(cls, folder: Path, data: CohortDataModule) -> Self:
        """For the DataModule `data`, which need not have read anything."""
        try:
            saved = upgrade_pretrained(read_content(folder, FORMAT))
        except DAMAGE:
            raise InputError(
                f"model.weights={folder} is not the whole model folder of mslight-pretrain."
            ) from None
        kinds = {
            "axes": data.Axes,
            "preprocessing": data.Preprocessing,
            "fingerprints": Fingerprints,
        }
        if saved["data"] == stable_name(type(data)):
            with suppress(ValidationError):  # as between one table and several
                return cls(
                    **saved | {key: convert(saved[key], kind) for key, kind in kinds.items()}
                )
        raise InputError(f"{folder} was pretrained on other data. Give the same experiment.")

    def state(self) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in self.weights.items()}

    def view_of(self, data: CohortDataModule, context: Context) -> np.ndarray:
        """The values (row, feature) of a labelled cohort, as pretraining would have made them."""
        same = context.axes is self.axes
        cohort = data.cohort if same else data.read(replace(context, axes=self.axes))
        return self.preprocessing(cohort.measured).values[cohort.labelled]

    def note(self, values: np.ndarray) -> str:
        """Whether the weights saw samples that are now tested, from `view_of` them."""
        lead = f"The network started from weights pretrained on {self.count:,} unlabelled samples"
        if not len(self.fingerprints.hashes):
            return f"{lead}. If those include this cohort's, it saw test patients without labels."
        if seen := self.fingerprints.match(values).sum():
            return f"{lead}, {seen:,} of them this cohort's: it saw test patients without labels."
        return f"{lead}, none of them this cohort's."
