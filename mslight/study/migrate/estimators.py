"""From format 2 to 3: the estimators, which now name their own files."""

from pathlib import Path
from typing import Any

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
        if saved["model"] == "AttentionNet":  # it knew no limit
            state = safetensors.torch.load_file(folder / saved["file"])
            limit = torch.full_like(state["network.log_sharpness"], torch.inf)
            saved["state"] = state | {"network.usual_limit": limit}
    elif kind == "Boosted":
        saved["files"] = [f"trees_{number}.json" for number in range(len(saved["columns"]))]
    elif kind == "Tuned":
        saved["balanced"] = True
    return {"class": kind, "saved": saved}
