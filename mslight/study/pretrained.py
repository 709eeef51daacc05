"""Weights learnt without labels, with the axes that they were learnt on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from mslight.arguments import convert
from mslight.datamodules.base import CohortDataModule
from mslight.errors import InputError
from mslight.estimators.base import stable_name
from mslight.evaluate.results import FORMAT
from mslight.evaluate.shift import known, recognisable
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
    fingerprints: np.ndarray
    count: int
    weights: dict[str, np.ndarray]

    @classmethod
    def of(cls, data: CohortDataModule, weights: dict[str, torch.Tensor]) -> Self:
        rows, arrays = data.fold.training, {k: v.float().numpy() for k, v in weights.items()}
        prints, axes = recognisable(data.as_new.values[rows]), data.cohort.measured.axes
        return cls(stable_name(type(data)), axes, data.preprocessing, prints, len(rows), arrays)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        write_content({"format": FORMAT, "pretrained": self}, folder)

    @classmethod
    def load(cls, folder: Path, kind: type[CohortDataModule]) -> Self:
        try:
            saved = upgrade_pretrained(read_content(folder, FORMAT))
        except DAMAGE:
            raise InputError(
                f"model.weights={folder} is not the whole model folder of mslight-pretrain."
            ) from None
        if saved["data"] != stable_name(kind):
            raise InputError(f"{folder} was pretrained on other data. Give the same experiment.")
        fitted = {"axes": kind.Axes, "preprocessing": kind.Preprocessing}
        return cls(**saved | {key: convert(saved[key], each) for key, each in fitted.items()})

    def state(self) -> dict[str, torch.Tensor]:
        return {name: torch.tensor(array) for name, array in self.weights.items()}

    def note(self, data: CohortDataModule) -> str:
        """Whether the weights saw samples that are now tested."""
        lead = f"The network started from weights pretrained on {self.count:,} unlabelled samples"
        if not len(self.fingerprints):
            return f"{lead}. If those include this cohort's, it saw test patients without labels."
        values = self.preprocessing(data.cohort.measured).values[data.cohort.labelled]
        if seen := known(values, self.fingerprints).sum():
            return f"{lead}, {seen:,} of them this cohort's: it saw test patients without labels."
        return f"{lead}, none of them this cohort's."
