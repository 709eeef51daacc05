"""From format 2 to 3: the estimators, which now name their own files."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

Content = dict[str, Any]


def is_recalibrated(estimator: Content) -> bool:
    """Recalibration made a stack of one member."""
    return estimator["class"] == "Stack" and len(estimator["saved"]["members"]) == 1


def from_format_2(estimator: Content, folder: Path) -> Content:
    kind, saved = estimator["class"], dict(estimator["saved"])
    if is_recalibrated(estimator):
        ((name, member),) = saved["members"].items()
        own = {"estimator": from_format_2(member, folder), "slope": saved["weights"][name]}
        return {"class": "Calibrated", "saved": own | {"bias": saved["bias"]}}
    if kind == "Stack":
        saved["members"] = {
            name: from_format_2(each, folder) for name, each in saved["members"].items()
        }
    elif kind == "Network":
        saved["file"] = "network.safetensors"
        if saved["model"] == "SwathEnsemble":
            saved |= _peaks_apart(dict(saved["arguments"]), saved["origin"])
        if saved["model"] == "AttentionNet":  # it knew no limit
            state = safetensors.torch.load_file(folder / saved["file"])
            limit = torch.full_like(state["network.log_sharpness"], torch.inf)
            saved["state"] = state | {"network.usual_limit": limit}
    elif kind == "Boosted":
        saved["files"] = [f"trees_{number}.json" for number in range(len(saved["columns"]))]
    elif kind == "Tuned":
        saved["balanced"] = True
    return {"class": kind, "saved": saved}


def _peaks_apart(arguments: Content, origin: np.ndarray) -> Content:
    """A run's peaks and vectors were one flat input."""
    shape = arguments.pop("run_shape") or arguments["input_shape"]
    peaks = math.prod(arguments["input_shape"]) - math.prod(shape)
    arguments |= {"input_shape": shape, "n_peaks": peaks}
    return {"arguments": arguments, "origin": origin.ravel()[peaks:].reshape(shape)}
