"""All that one training run is asked to do, as plain typed values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mslight.datamodules.base import CohortDataModule
from mslight.evaluate.splits import Scheme
from mslight.models.base import Classifier


@dataclass
class Recipe:
    """conf/train.yaml explains each field."""

    data: partial[CohortDataModule]
    model: partial[Classifier]
    cv: Scheme
    trainer: dict[str, Any]
    logger: Callable[..., Any] | None
    val_size: float
    patience: int | None
    baselines: list[str] | None
    save: str
    importance: dict[str, Any]
    permutation: dict[str, Any]
    seed: int
    output: Path
    resume: bool
    demo: bool
    sweep: Path | None  # the folder that this job's sweep shares
    config: dict[str, Any]  # resolved, for the record
