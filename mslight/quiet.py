"""Keeping libraries' known tips out of the terminal. Any other warning is shown."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_KNOWN = (
    r".*does not have many workers",
    r"GPU available but not used",
    r"The `srun` command is available",
    r"You defined a `validation_step` but have no `val_dataloader`",
    r"You passed in a `val_dataloader` but have no `validation_step`",  # in pretraining
    r"Found \d+ module\(s\) in eval mode",  # frozen layers
    r"The number of training batches .* is smaller than the logging interval",
    r"Checkpoint directory .* exists and is not empty",
    r"Experiment logs directory .* exists and is not empty",  # of a resumed run
    r"No (positive|negative) samples in targets",  # a validation part that lacks a class
    r"Metric `\w+` will save all targets and predictions in buffer",
    r"`isinstance\(treespec, LeafSpec\)` is deprecated",
    r"hdf5plugin is missing",
)


@contextmanager
def quiet() -> Iterator[None]:
    if os.environ.get("MSLIGHT_VERBOSE"):
        yield
        return
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        with warnings.catch_warnings():
            for message in _KNOWN:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        logging.disable(before)
